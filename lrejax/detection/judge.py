"""A method's statistics into channel scores and alarms, the same way offline and in a stream."""

import numpy as np

from lrejax.detection.methods.base import Method


class Judge:
    """Takes one run's frames, block after block. `limits` are `[statistic, channel]`."""

    def __init__(self, model: Method, limits: np.ndarray) -> None:
        self._scorer, self._release, self._weights = model.scorer(), model.release, 1 / limits[:, None]
        self._alarming = np.zeros(limits.shape[1], bool)

    def __call__(self, phase: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores `[row, channel]`, NaN for a missing value, and whether each row is in alarm."""
        statistics = self._scorer(phase, values)
        statistics *= self._weights
        missing = np.isnan(values)
        scores = np.where(missing, np.nan, np.fmax.reduce(statistics, initial=0.0))
        return scores, self._held(scores) | missing.all(axis=1)

    def _held(self, scores: np.ndarray) -> np.ndarray:
        """A channel alarms from when its score passes 1 until it has fallen to the method's `release`."""
        raised = scores > 1
        if not (raised.any() or self._alarming.any()):
            return np.zeros(len(scores), bool)
        rows = np.arange(1, len(scores) + 1)[:, None]
        last_raised = np.maximum.accumulate(np.where(raised, rows, self._alarming - 1))
        last_cleared = np.maximum.accumulate(np.where(scores > self._release, -1, rows))
        alarming = last_raised > last_cleared
        self._alarming = alarming[-1]
        return alarming.any(axis=1)
