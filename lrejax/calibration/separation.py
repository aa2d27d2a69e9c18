"""Which unknowns the data cannot tell from which."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components

# In the priors' standard deviations: a direction is loose above this error, and an unknown belongs to the
# loose directions if they give it this much, and most of its variance.
_LOOSE, _SHARE = 0.25, 0.1
_LINKED = 0.2


@dataclass(frozen=True)
class Combination:
    """A product of parameters to the `powers`, which the data fix to the relative `error`."""

    powers: dict[str, float]
    error: float

    def __str__(self) -> str:
        factors = (name if power == 1 else f"{name}^{power:.2g}" for name, power in self.powers.items())
        return f"{' × '.join(factors)} (± {self.error:.1%})"


@dataclass(frozen=True)
class Group:
    """Unknowns that trade against one another, of which the data fix only `determined` combinations.

    One alone is simply not seen. `combinations` are given where all members are positive parameters.
    """

    parameters: tuple[str, ...]
    determined: int
    combinations: tuple[Combination, ...] = ()


def _combinations(
    titles: Sequence[str], fixed: np.ndarray, covariance: np.ndarray, shares: np.ndarray
) -> Iterator[Combination]:
    """The `fixed` directions, recombined so that each has a parameter of its own."""
    rows = fixed.T / shares
    pivots = linalg.qr(rows, pivoting=True)[2][: len(rows)]
    for pivot, row in zip(pivots, np.linalg.solve(rows[:, pivots], rows), strict=True):
        others = {title: float(power) for title, power in zip(titles, row, strict=True) if abs(power) >= 0.02}
        error = float(np.sqrt((row * shares) @ covariance @ (row * shares)))
        yield Combination({titles[pivot]: 1.0} | others | {titles[pivot]: 1.0}, error)


def find_groups(titles: Sequence[str], covariance: np.ndarray, shares: np.ndarray) -> Iterator[Group]:
    """`covariance` counts the priors' standard deviations, which are `shares` of the values, or NaN."""
    variances, directions = np.linalg.eigh(covariance)
    loose = (directions * np.where(variances > _LOOSE**2, variances, 0)) @ directions.T
    members = np.flatnonzero(np.diag(loose) > np.maximum(_SHARE**2, np.diag(covariance) / 2))
    spread = np.sqrt(np.diag(loose)[members])
    count, labels = connected_components(
        np.abs(loose[np.ix_(members, members)]) > _LINKED * np.outer(spread, spread)
    )
    for label in range(count):
        group = members[labels == label]
        names, own = [titles[place] for place in group], covariance[np.ix_(group, group)]
        variances, directions = np.linalg.eigh(own)
        fixed = directions[:, :-1][:, variances[:-1] < _LOOSE**2]
        if not fixed.size:
            yield from (Group((name,), 0) for name in names)
        else:
            products = (
                () if np.isnan(shares[group]).any() else _combinations(names, fixed, own, shares[group])
            )
            yield Group(tuple(names), fixed.shape[1], tuple(products))
