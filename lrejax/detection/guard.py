"""A watch for channels that have always moved together and no longer do.

Methods that take each channel alone, or one sum of them, cannot see that while each stays in its range.
The guard stands beside such a method and leaves its scores and limits as they are. Its own limit is so
wide that it adds next to nothing to the false-alarm rate, so it finds only gross disagreement.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from lrejax.detection.methods.base import Scorer
from lrejax.detection.methods.redline import Persistence
from lrejax.detection.methods.relations import PARTS, apply_relations, learn_relations
from lrejax.detection.methods.residuals import FARTHEST, OnCourse, least_residual
from lrejax.detection.methods.spreads import seen_spreads
from lrejax.detection.methods.template import Template
from lrejax.detection.threshold import forward_peaks, held_out_peaks, sample
from lrejax.telemetry.frames import Frames

LOOSEST = 0.4
"""A relation counts if it predicts a channel to within this share of the channel's scatter."""


@dataclass(frozen=True, eq=False)
class Guard(OnCourse):
    """The score is each channel's distance from what the others predict, over `spread[bin, channel]`."""

    weights: np.ndarray
    spread: np.ndarray

    most_folds: ClassVar[int] = 4
    usual_limit: ClassVar[float] = 3.5

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        template = Template.learn(runs)
        series = [_standardised(template, run.phase, run.values) for run in runs]
        complete = [each[~np.isnan(each).any(axis=1)] for each in series]
        groups = complete if len(runs) > 1 else np.array_split(complete[0], PARTS)
        parts = [np.concatenate(groups[first::PARTS]) for first in range(min(PARTS, len(groups)))]
        weights, optimism = learn_relations(np.array([part.T @ part for part in parts]))
        rows = np.concatenate(parts)
        weights *= optimism**2 * ((rows @ weights) ** 2).sum(axis=0) < LOOSEST**2 * (rows**2).sum(axis=0)
        spread = seen_spreads(template, runs, (iter([_departures(each, weights)]) for each in series))[0]
        least = np.maximum(np.sqrt(least_residual(template) ** 2 @ weights**2), 0.01)
        return cls(**vars(template), weights=weights, spread=np.maximum(spread * optimism, least))

    def scorer(self) -> Scorer:
        persistent = Persistence(len(self.weights))

        def score(phase: np.ndarray, values: np.ndarray) -> np.ndarray:
            departures = _departures(_standardised(self, phase, values), self.weights)
            return persistent(np.abs(departures) / self.spread[self.nearest(phase, len(self.spread))])[None]

        return score


def learn_guard(runs: Sequence[Frames]) -> Guard | None:
    """A guard whose limit is 1. None without a close relation, or for one firing, which cannot show any."""
    if (len(runs) == 1 and runs[0].aligned) or not (guard := Guard.learn(sample(runs))).weights.any():
        return None
    peaks = held_out_peaks(guard, runs, ()) if len(runs) > 1 else forward_peaks(guard, runs[0], ())
    highest = max(guard.usual_limit, *(run["score"].max() for run in peaks))
    return replace(guard, spread=guard.spread * highest * (1.5 + 6 / max(len(runs), 4)))


def _standardised(template: Template, phase: np.ndarray, values: np.ndarray) -> np.ndarray:
    return template.standardised(phase, values, FARTHEST).round(7)


def _departures(standard: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A relation is trusted less the further its channels are from where it was learnt."""
    leverage = np.nan_to_num(standard) ** 2 @ np.minimum(weights**2, 1) / 9
    return apply_relations(standard, weights) / np.sqrt(1 + leverage)
