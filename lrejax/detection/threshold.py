"""Alarm limits, from the highest scores of good runs that the model had not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lrejax.detection.methods.averages import highest
from lrejax.detection.methods.base import Faulty, Method
from lrejax.errors import InputError
from lrejax.telemetry.frames import Frames

STRETCHES = 4
MARGIN = 1.15
"""With too few runs for the rate, no limit is nearer than this to a held-out run."""

LARGEST_MARGIN = 1.5
"""How far above the worst held-out run the tail may be extrapolated."""

OUTLIER = 3.0

MOST_LEARNT = 200
"""A model gains little from more runs than this. Any number of them help to set its limits."""


def sample(runs: Sequence[Frames]) -> Sequence[Frames]:
    """The runs to learn a model from. They are drawn, since every k-th may be of one kind."""
    if len(runs) <= MOST_LEARNT:
        return runs
    return [runs[index] for index in np.sort(np.random.default_rng(0).permutation(len(runs))[:MOST_LEARNT])]


def held_out_peaks(
    whole: Method, runs: Sequence[Frames], faults: Sequence[Faulty]
) -> list[Mapping[str, np.ndarray]]:
    """Each run's highest value of each statistic on each channel, under a model learnt from other runs."""
    if len(runs) >= 2 * MOST_LEARNT:  # `whole` saw only a sample, and the others hold a second one.
        seen = set(map(id, sample(runs)))
        second = whole.relearn(sample([run for run in runs if id(run) not in seen]), faults)
        return [run_peaks(second if id(run) in seen else whole, run) for run in runs]
    size = sum(run.values.size for run in runs)
    folds = min(len(runs), whole.most_folds, int(np.clip(2_000_000 // size, 4, 10)))
    peaks: dict[int, Mapping[str, np.ndarray]] = {}
    for fold in range(folds):
        others = [run for index, run in enumerate(runs) if index % folds != fold]
        model = whole.relearn(sample(others), faults)
        peaks |= {index: run_peaks(model, runs[index]) for index in range(fold, len(runs), folds)}
    return [peaks[index] for index in range(len(runs))]


def forward_peaks(whole: Method, run: Frames, faults: Sequence[Faulty]) -> list[Mapping[str, np.ndarray]]:
    """The same for each stretch of one run's second half, under a model of what came before."""
    cuts = np.linspace(len(run) // 2, len(run), STRETCHES + 1).astype(int)
    models = (whole.relearn([run.head(cut)], faults) for cut in cuts[:-1])
    return [run_peaks(model, run.head(cuts[k + 1]), cuts[k]) for k, model in enumerate(models)]


def run_peaks(model: Method, run: Frames, first: int = 0) -> Mapping[str, np.ndarray]:
    """Every method's scorer is first called here, so this is where a user's own is checked."""
    names, scorer = model.statistics, model.scorer()
    peaks = np.zeros((len(names), run.values.shape[1]))
    for start in range(0, len(run), 2000):
        scores = scorer(run.phase[start : start + 2000], values := run.values[start : start + 2000])
        if np.shape(scores) != (wanted := (len(names), *values.shape)):
            raise InputError(
                f"The scorer of {type(model).__name__} must give an array [statistic, row, channel], here "
                f"{wanted}, and gave the shape {np.shape(scores)}."
            )
        peaks = np.fmax(peaks, highest(scores[:, max(0, first - start) :], 1))
    return dict(zip(names, peaks, strict=True))


def _gumbel_limits(highest: np.ndarray, rate: float) -> np.ndarray:
    """From `highest[run, statistic]`, by the median and the 90th percentile, which outliers leave alone."""
    middle, high = np.quantile(highest, [0.5, 0.9], axis=0)
    # Statistics overlap, so they count as fewer independent chances than there are of them.
    gumbel = -np.log(-np.log([0.5, 0.9, 1 - rate / np.sqrt(highest.shape[1])]))
    # A narrow tail among many statistics is likely to be luck.
    relative = (high - middle) / np.maximum(middle, 1e-12)
    width = np.maximum(high - middle, middle * np.median(relative))
    limits = middle + width * (gumbel[2] - gumbel[0]) / (gumbel[1] - gumbel[0])
    return np.minimum(limits, LARGEST_MARGIN * highest.max(axis=0))


@dataclass(frozen=True, eq=False)
class Peaks:
    """`values[run, statistic, channel]` of held-out runs, and the method's `usual_limit`."""

    values: np.ndarray
    usual_limit: float

    @classmethod
    def of(cls, model: Method, peaks: Sequence[Mapping[str, np.ndarray]], channels: int) -> "Peaks":
        """A statistic that the models of fewer runs did not have is given the highest of the others."""
        rows = [
            [run.get(name, np.max(list(run.values()), axis=0)) for name in model.statistics] for run in peaks
        ]
        return cls(np.reshape(rows, (len(peaks), len(model.statistics), channels)), model.usual_limit)

    def limits(self, rate: float) -> np.ndarray:
        """`[statistic, channel]` limits, any of which a fresh good run passes with probability `rate`.

        Each statistic's limit comes from a Gumbel tail fitted to its peaks. With enough runs, all are
        then scaled together by rank: a fresh peak passes the k-th highest of n with probability
        k / (n + 1), whatever their distribution. With fewer, a run beyond the fitted tail widens only
        the limits that it passed, so that one odd moment in one channel does not blind the rest.
        """
        count = len(self.values)
        least = self.usual_limit * (0.5 + 5 / max(count, 10))
        highest = self.values.max(axis=2)
        fitted = np.maximum(_gumbel_limits(highest, rate), least)
        if rate * (count + 1) < 1:
            return np.maximum(fitted[:, None], MARGIN * self.values.max(axis=0))
        ordered = np.sort((highest / fitted).max(axis=1))[::-1]
        factor = np.interp(rate * (count + 1), np.arange(1, count + 1), ordered)
        return np.tile(np.maximum(factor * fitted, least)[:, None], self.values.shape[2])

    def stretch_limits(self) -> np.ndarray:
        """Limits from stretches of one run, which are too alike to show a tail."""
        return np.maximum(self.usual_limit, MARGIN * self.values.max(axis=0))

    def left_out_scores(self, rate: float) -> np.ndarray:
        """Each run's highest score, against limits set without it."""
        scores, folds = np.empty(len(self.values)), min(len(self.values), 100)
        for fold in range(folds):
            others = Peaks(np.delete(self.values, np.s_[fold::folds], axis=0), self.usual_limit)
            scores[fold::folds] = (self.values[fold::folds] / others.limits(rate)).max(axis=(1, 2))
        return scores

    def outliers(self) -> list[int]:
        """The runs, a tenth at most, so far above the rest that keeping them would blind the detector."""
        if len(self.values) < 5:
            return []
        highest = self.values.max(axis=(1, 2))
        order = np.argsort(-highest)
        for count in range(max(1, len(order) // 10), 0, -1):
            if highest[order[count - 1]] > OUTLIER * max(highest[order[count]], self.usual_limit):
                return sorted(order[:count].tolist())
        return []
