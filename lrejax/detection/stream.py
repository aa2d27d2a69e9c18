"""A detector applied to rows as they arrive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lrejax.detection.frames import HOLD_INTERVALS, Signal, mean_of_known, slow_channels, unit_change, usable
from lrejax.detection.methods.base import Scorer, channel_scores
from lrejax.errors import InputError


@dataclass(frozen=True)
class Reading:
    """The scores at one time, 1 being the threshold. `score` is NaN if no channel has a reading."""

    time: float
    score: float
    channel_scores: dict[str, float]

    @property
    def alarm(self) -> bool:
        return not self.score <= 1


class Stream:
    """Scores one run row by row in constant memory. `Detector.stream` makes one."""

    def __init__(
        self,
        signals: Sequence[Signal],
        scorer: Scorer,
        limits: np.ndarray,
        stride: int,
        start: float | None,
        units: Mapping[str, str],
    ) -> None:
        self._names = [signal.name for signal in signals]
        changes = [unit_change(units.get(s.name, ""), s.unit, f"Channel '{s.name}'") for s in signals]
        self._scale, self._offset = np.array(changes).T
        intervals = np.array([signal.interval for signal in signals])
        self._holds, self._slow = HOLD_INTERVALS * intervals, slow_channels(intervals)
        self._scorer, self._limits, self._stride, self._start = scorer, limits, stride, start
        self._time = -np.inf
        self._latest = np.full(len(signals), np.nan)
        self._latest_time = np.full(len(signals), -np.inf)
        self._pending: list[np.ndarray] = []

    def push(self, time: float, row: Mapping[str, float]) -> Reading | None:
        """Scores a row, which holds every learnt channel: NaN for one with no reading at this time.

        A detector that learnt from very long logs scores the mean of several rows, and gives None
        for all but the last of them. A refused row leaves the stream as it was.
        """
        if lacking := [f"'{name}'" for name in self._names if name not in row]:
            raise InputError(f"The row at {time} s lacks {', '.join(lacking)}. Give NaN for no reading.")
        if not self._time < time < np.inf:
            raise InputError(f"The row at {time} s does not come after the one at {self._time} s.")
        values = np.array([row[name] for name in self._names], float) * self._scale + self._offset
        self._time = time
        self._start = time if self._start is None else self._start
        known = np.isfinite(values)
        self._latest[known], self._latest_time[known] = values[known], time
        latest = np.where(time - self._latest_time <= self._holds, self._latest, np.nan)
        self._pending.append(usable(latest, known, self._slow))
        if len(self._pending) < self._stride:
            return None
        frame = self._pending[0] if self._stride == 1 else mean_of_known(np.array(self._pending))
        self._pending.clear()
        (scores,) = channel_scores(self._scorer, self._limits, np.array([time - self._start]), frame[None])
        by_channel = dict(zip(self._names, scores.tolist(), strict=True))
        return Reading(time, float(np.fmax.reduce(scores)), by_channel)
