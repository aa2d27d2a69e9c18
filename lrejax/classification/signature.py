"""The default classifier: Gaussians of each class in four views, blended on held-out runs.

The distance to the chosen class also tells a fault unlike any in training.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lrejax.classification.views import View
from lrejax.learning.blending import Blend
from lrejax.learning.gaussians import Gaussians, Setting

SETTINGS = tuple(Setting(ridge, own) for ridge in (1.0, 10.0, 100.0, 0.1, 1e-2, 1e-3) for own in (0.0, 1.0))
USUAL_WEIGHTS = np.array([[2.0, 0.3, 0.3], [2.0, 0.3, 0.3], [6.0, 0.3, 0.3], [3.0, 0.3, 0.1]])
"""Of each view's distance, volume and size, where no runs can be held out to set them."""

FOLDS, ENOUGH_HELD_OUT, LEAST_HELD_OUT = 5, 800, 4
UNKNOWN_RATE = 0.02
"""The share of runs of known classes that may be called unknown."""

UNIT_SPREAD = 1.0
"""Two units cannot show how far a third will lie. Its log distance may be off by this over (units − 1)."""


def folds_of(labels: np.ndarray, units: np.ndarray, seed: int) -> np.ndarray:
    """A fold for each run. A unit stays whole, and each class is dealt round the folds."""
    rarity = np.bincount(labels)[labels] * (labels.max() + 1) + labels
    rarest = np.full(units.max() + 1, rarity.max())
    np.minimum.at(rarest, units, rarity)
    order = np.lexsort([np.random.default_rng(seed).random(len(rarest)), rarest])
    return np.argsort(order)[units] % FOLDS


def _scores(distances: np.ndarray, volumes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`[run, class, 3]`. The logarithm gives the Gaussian the heavy tails of Student's t.

    The last score keeps a good run from passing for a fault of no size.
    """
    smallness = -np.log(np.clip(2 * sizes, 0.1, 1))
    return -np.stack(np.broadcast_arrays(np.log(distances + 1), volumes / (1 + volumes.std()), smallness), 2)


def _held_out_scores(
    features: np.ndarray,
    as_new: np.ndarray,
    labels: np.ndarray,
    good: int | None,
    parts: Sequence[tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    """`[setting, run, class, 3]` for the held-out runs of each (training, held-out) pair."""
    scores = [np.empty((len(SETTINGS), 0, labels.max() + 1, 3))]
    for used, held in parts:
        models = Gaussians.fit_each(features[used], labels[used], good, SETTINGS)
        scores.append(np.array([_scores(*model.measure(as_new[held])) for model in models]))
    return np.concatenate(scores, axis=1)


def split_parts(labels: np.ndarray, folds: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """(training, held-out) rows for each fold. A class that lies in one fold alone is never held out."""
    parts: list[tuple[np.ndarray, np.ndarray]] = []
    for fold in range(FOLDS):
        held = (folds == fold) & np.isin(labels, labels[folds != fold])
        if held.any() and sum(len(rows) for _, rows in parts) < ENOUGH_HELD_OUT:
            parts.append((np.flatnonzero(~held), np.flatnonzero(held)))
    return parts


class HeldOut(NamedTuple):
    """The `probabilities[run, class]` of the training `rows` that were held out, and which were unknown."""

    rows: np.ndarray
    probabilities: np.ndarray
    unknown: np.ndarray


@dataclass(frozen=True, eq=False)
class Signature:
    """`usual[class, view]` and `spread[view]` describe the log distances of held-out runs from their class.

    A run is unknown if, counted in those spreads, it lies beyond `limit` from the class it is given.
    """

    models: tuple[Gaussians, ...]
    blend: Blend
    usual: np.ndarray
    spread: np.ndarray
    limit: np.ndarray

    @classmethod
    def learn(
        cls,
        views: Sequence[View],
        as_new: Sequence[View],
        labels: np.ndarray,
        good: int | None,
        folds: np.ndarray,
        units: int,
        advance: Callable[[], object],
    ) -> tuple[Self, HeldOut]:
        """A run is held out `as_new`, and the `folds` hold so many `units`. Each view calls `advance`."""
        parts = split_parts(labels, folds)
        rows = np.concatenate([np.empty(0, int), *(held for _, held in parts)])
        classes, truth = np.arange(labels.max() + 1), labels[rows]
        models, chosen = [], []
        for view, new, weights in zip(views, as_new, USUAL_WEIGHTS, strict=True):
            scores = _held_out_scores(view.features, new.features, labels, good, parts)
            blends = (Blend.fit(each, truth, weights, 3.0 * (classes == good)) for each in scores)
            best = int(np.argmin([blend.loss for blend in blends]))
            models.append(next(Gaussians.fit_each(view.features, labels, good, [SETTINGS[best]])))
            chosen.append(scores[best])
            advance()
        scores = np.concatenate(chosen, axis=2)
        blend = Blend.fit(scores, truth, USUAL_WEIGHTS.ravel(), np.where(classes == good, 3.0, 0.5))
        if len(rows) >= LEAST_HELD_OUT:
            limits = _limits(-scores[np.arange(len(rows)), truth, ::3], truth, len(classes), units)
        else:
            limits = _limits_between_classes(models, views, labels)
        signature, probabilities = cls(tuple(models), blend, *limits), blend.probabilities(scores)
        unknown = signature.novelty(scores, probabilities.argmax(axis=1)) > 0
        return signature, HeldOut(rows, probabilities, unknown)

    def scores(self, views: Sequence[View]) -> np.ndarray:
        """`[run, class, 3 × view]`, for `blend` and `novelty`."""
        columns = []
        for model, (features, missing) in zip(self.models, views, strict=True):
            scores = _scores(*model.measure(features))
            for row in np.flatnonzero(missing.any(axis=1)):
                scores[row] = _scores(*model.measure(features[row : row + 1], missing[row]))[0]
            columns.append(scores)
        return np.concatenate(columns, axis=2)

    def novelty(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """How far beyond the limit each run lies from the class it is given. Above zero is unknown."""
        distances = -scores[np.arange(len(labels)), labels, ::3]
        return _combined((distances - self.usual[labels]) / self.spread) - self.limit


def _combined(standard: np.ndarray) -> np.ndarray:
    """Far in all views, or very far in one."""
    return standard.mean(axis=-1) + standard.max(axis=-1) / 2


def _limits(distances: np.ndarray, labels: np.ndarray, classes: int, units: int) -> tuple[np.ndarray, ...]:
    """From the log `distances[run, view]` of held-out runs to their own classes."""
    counts, middle = np.bincount(labels, minlength=classes)[:, None], np.median(distances, axis=0)
    sums = np.eye(classes)[labels].T @ distances
    # Each class counts four more runs, of the middle distance, and a run is judged without itself.
    sums, counts = sums + 4 * middle, counts + 4
    usual, without = sums / counts, (sums[labels] - distances) / (counts[labels] - 1)
    spread = np.sqrt(((distances - without) ** 2).mean(axis=0) + 0.05**2)
    standard = _combined((distances - without) / spread)
    shortfall = max(0.0, -np.log(UNKNOWN_RATE * (len(labels) + 1)))
    limit = np.quantile(standard, 1 - UNKNOWN_RATE, method="weibull") + shortfall * standard.std()
    return usual, np.hypot(spread, UNIT_SPREAD / (units - 1)), np.array(limit)


def _limits_between_classes(
    models: Sequence[Gaussians], views: Sequence[View], labels: np.ndarray
) -> tuple[np.ndarray, ...]:
    """With nothing held out, unknown is farther than any training run is from the nearest other class."""
    own = labels[:, None] == np.arange(labels.max() + 1)
    farthest = [
        np.log(np.where(own, np.inf, model.measure(view.features)[0]).min(axis=1).max() + 1)
        for model, view in zip(models, views, strict=True)
    ]
    return np.tile(farthest, (own.shape[1], 1)), np.ones(len(models)), np.array(1.0)
