"""What one stretch of a steady process cannot show: how far its slow channels will move later.

A stretch holds few independent samples of slow movement, and such movement has heavy tails. So a channel's
limits widen with its `slow_part` s. A channel of white noise has s = 0, and keeps them.
"""

from collections.abc import Sequence

import numpy as np

from lrejax.telemetry.frames import Frames, block_means, mean_of_known

LEVEL_DRIFT = 2.0
"""In as long again, a level may move by this many times s, in the channel's standard deviations."""

INFLATION = 2.0
"""The scatter of its changes and relations, beyond white noise's, is multiplied by 1 + INFLATION × s."""

AFTERMATH = 0.3
"""An upset may leave channels displaced by this share of its own highest score."""

WIDEST = 4.0
"""No upset widens a limit by more than this factor, so a second large fault still shows."""


def slow_part(runs: Sequence[Frames]) -> np.ndarray:
    """The deviation of each channel's means over sixteenths of the run, as a share of its own deviation.

    Twice the variance that white noise gives them is taken off. It is zero for a firing, and for several
    runs, which show their differences themselves.
    """
    values = runs[0].values
    if len(runs) > 1 or runs[0].aligned:
        return np.zeros(values.shape[1])
    values, rows = values - np.fmin.reduce(values), max(1, len(values) // 16)
    values = values - mean_of_known(values)
    slow, whole = (np.nan_to_num(mean_of_known(each**2)) for each in (block_means(values, rows), values))
    return np.sqrt(np.clip(slow / np.maximum(whole, 1e-300) - 2 / rows, 0, 1))


def widened(spreads: np.ndarray, white: np.ndarray, slow: np.ndarray) -> np.ndarray:
    """`spreads` with their variance beyond `white` raised, so that a sudden step shows much as before."""
    return np.sqrt(spreads**2 + ((1 + INFLATION * slow) ** 2 - 1) * np.maximum(spreads**2 - white, 0))


class Aftermath:
    """Lets an alarm end with its cause, though a temperature or a mounting has not yet settled back.

    Takes `scores[statistic, row, channel]`, block after block. The highest so far fades by a factor of e in
    `rows`, and a score that is small beside it is held against a wider `limit`. A `slow` channel remembers
    any channel's upset, and the others their own. A process with no slow channel remembers nothing.
    """

    def __init__(self, slow: np.ndarray, rows: float, limit: float) -> None:
        self._slow, self._rows, self._limit, self._peak = slow, rows, limit, np.zeros(len(slow))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        if not self._slow.any():
            return scores
        age = np.arange(1, scores.shape[1] + 1)[:, None] / self._rows
        logs = np.log(np.fmax.reduce(scores, initial=1.0))
        logs = np.where(self._slow, logs.max(axis=1, keepdims=True), logs)
        peaks = np.maximum(np.maximum.accumulate(logs + age), self._peak) - age
        self._peak = peaks[-1]
        widening = np.clip(AFTERMATH * np.exp(peaks) / self._limit, 1, WIDEST)
        return np.where(scores < widening * self._limit, scores / widening, scores)
