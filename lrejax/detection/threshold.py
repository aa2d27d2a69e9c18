"""The alarm threshold, from the highest scores of good runs that the model had not seen."""

from collections.abc import Sequence

import numpy as np

from lrejax.detection.frames import Frames
from lrejax.detection.methods.base import Method

LARGEST_MARGIN = 1.5
"""How far above the worst held-out run the tail may be extrapolated."""

OUTLIER = 3.0
STRETCHES = 4


def held_out_peaks(method: type[Method], runs: Sequence[Frames]) -> np.ndarray:
    """Each run's highest score under a model learnt from other runs."""
    size = sum(run.values.size for run in runs)
    folds = min(len(runs), int(np.clip(2_000_000 // size, 4, 10)))
    peaks = np.empty(len(runs))
    for fold in range(folds):
        model = method.learn([run for index, run in enumerate(runs) if index % folds != fold])
        peaks[fold::folds] = [_peak(model, run) for run in runs[fold::folds]]
    return peaks


def forward_peaks(method: type[Method], run: Frames) -> np.ndarray:
    """The highest score in each stretch of a run's second half, under a model of what came before."""
    cuts = np.linspace(len(run) // 2, len(run), STRETCHES + 1).astype(int)
    return np.array(
        [_peak(method.learn([run.head(cuts[k])]), run.head(cuts[k + 1]), cuts[k]) for k in range(STRETCHES)]
    )


def _peak(model: Method, run: Frames, first: int = 0) -> float:
    scores = model.scorer()(run.phase, run.values)[first:]
    return float(np.fmax.reduce(scores, axis=None, initial=0.0))


def threshold_for(peaks: np.ndarray, false_alarm_rate: float) -> float:
    """The score that a fresh good run's peak passes with this probability.

    A fresh peak passes the k-th highest of n with probability k / (n + 1), whatever their distribution.
    Below 1 / (n + 1) the tail is taken as exponential, with the mean excess of the highest peaks.
    """
    ordered = np.sort(peaks)[::-1]
    rank = false_alarm_rate * (len(ordered) + 1)
    if rank >= 1:
        return float(np.interp(rank, np.arange(1, len(ordered) + 1), ordered))
    tail = min(len(ordered) - 1, max(3, len(ordered) // 4))
    excess = np.mean(ordered[:tail] - ordered[tail])
    extrapolated = ordered[tail] + excess * tail * (((tail + 1) / rank) ** (1 / tail) - 1)
    return float(np.clip(extrapolated, ordered[0], LARGEST_MARGIN * ordered[0]))


def outliers(peaks: np.ndarray, least_threshold: float) -> list[int]:
    """The runs, a tenth at most, that score so far above the rest that keeping them would blind the detector."""
    if len(peaks) < 5:
        return []
    order = np.argsort(-peaks)
    for count in range(max(1, len(peaks) // 10), 0, -1):
        if peaks[order[count - 1]] > OUTLIER * max(peaks[order[count]], least_threshold):
            return sorted(order[:count].tolist())
    return []
