"""A Gaussian for each class, for more features than examples. NumPy alone.

Class k has the covariance λI + S + α Sₖ + mₖmₖᵀ/4. S is the scatter within all classes, and Sₖ its own.
mₖ leads from the good class's mean to its own, which lets a fault come in sizes that were never seen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

MOST_DIRECTIONS = 24
SIZE_SPREAD = 0.5


class Setting(NamedTuple):
    """λ and α."""

    ridge: float
    own: float


class Measures(NamedTuple):
    """The squared Mahalanobis `distances[example, class]`, and the log of `volumes[class]`.

    `sizes[example, class]` is 0 at the good class's mean and 1 at the class's own. With no mₖ it is 1.
    """

    distances: np.ndarray
    volumes: np.ndarray
    sizes: np.ndarray


def _principal(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of rowsᵀrows that are not zero, largest first, and their vectors as rows."""
    is_wide = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    kept = np.flatnonzero(values > max(1e-13 * values[-1], 1e-20))[::-1]
    values, vectors = values[kept], vectors.T[kept]
    return values, vectors @ rows / np.sqrt(values)[:, None] if is_wide else vectors


def _whitened(rows: np.ndarray, axes: np.ndarray, variances: np.ndarray, ridge: float) -> np.ndarray:
    return (rows - (rows @ axes.T * (1 - np.sqrt(ridge / (ridge + variances)))) @ axes) / np.sqrt(ridge)


@dataclass(frozen=True, eq=False)
class Gaussians:
    """`axes` and `variances` are those of S. The rest is after whitening by λI + S.

    A class spreads along its `directions[class, direction, feature]`, each as long as its deviation.
    """

    ridge: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    means: np.ndarray
    directions: np.ndarray

    @classmethod
    def fit_each(
        cls, features: np.ndarray, labels: np.ndarray, good: int | None, settings: Sequence[Setting]
    ) -> Iterator[Self]:
        """One model for each setting. `labels` count from 0, and each has an example."""
        members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        means = np.array([features[rows].mean(axis=0) for rows in members])
        within = features - means[labels]
        variances, axes = _principal(within / np.sqrt(len(within)))
        rays = SIZE_SPREAD * (means - means[good]) if good is not None else np.zeros_like(means)
        count = min(MOST_DIRECTIONS, max(map(len, members)) - 1) if any(s.own for s in settings) else 0
        spreads = np.zeros((len(members), count + 1, features.shape[1]))
        spreads[:, 0] = rays
        for spread, rows in zip(spreads, members if count else (), strict=False):
            values, vectors = (part[:count] for part in _principal(within[rows] / np.sqrt(len(rows))))
            spread[1 : len(values) + 1] = np.sqrt(values)[:, None] * vectors
        for ridge, own in settings:
            used = spreads * np.append(1, np.full(count, np.sqrt(own)))[:, None] if own else spreads[:, :1]
            directions = _whitened(used.reshape(-1, used.shape[2]), axes, variances, ridge)
            centres = _whitened(means, axes, variances, ridge)
            yield cls(np.array(ridge), axes, variances, centres, directions.reshape(used.shape))

    def measure(self, features: np.ndarray, missing: np.ndarray | None = None) -> Measures:
        """Features that are `missing[feature]` are integrated out."""
        points, means, directions = self._whiten(features), self.means, self.directions
        seen = 1.0
        if missing is not None and missing.any() and not missing.all():
            blind = np.linalg.qr(self._whiten(np.eye(len(missing))[missing]).T)[0]
            points, means, directions = (x - x @ blind @ blind.T for x in (points, means, directions))
            seen = 1 - missing.mean()
        classes, count, size = directions.shape
        factors = np.linalg.cholesky(directions @ directions.swapaxes(1, 2) + np.eye(count))
        along = (directions.reshape(-1, size) @ points.T).reshape(classes, count, -1)
        along -= directions @ means[:, :, None]
        sizes = 1 + SIZE_SPREAD * along[:, 0].T / ((directions[:, 0] ** 2).sum(axis=1) + 1e-12)
        along = np.linalg.inv(factors) @ along
        squares = (points**2).sum(axis=1)[:, None] - 2 * points @ means.T + (means**2).sum(axis=1)
        distances = np.maximum(squares - (along**2).sum(axis=1).T, 0) / seen
        return Measures(distances, np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1), sizes)

    def _whiten(self, rows: np.ndarray) -> np.ndarray:
        return _whitened(rows, self.axes, self.variances, float(self.ridge))
