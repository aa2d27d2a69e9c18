"""Keeping a step in view for as long as it lasts.

The difference between two trailing averages sees a step only while it passes through them, and sees the
recovery as a second step. So the level before a step is remembered: the step keeps its score until the
channel is over halfway back or could have drifted as far, and the way back is not counted.
"""

from dataclasses import dataclass

import numpy as np

TRIGGER = 4.0
KEPT_SHARE = 0.5


@dataclass
class _Step:
    """`travel` sums the distance from `base` over `age` rows. After release, `quiet` rows remain."""

    base: float
    sign: float
    peaks: np.ndarray
    age: int = 0
    travel: float = 0.0
    quiet: int | None = None


class StepMemory:
    """Follows a step by the average of `window` rows, and forgets it `quiet` rows after its release.

    In n rows a channel may move by `least + trend * n + random_walk * sqrt(n)` with no step at all.
    """

    def __init__(
        self, window: int, quiet: int, least: np.ndarray, trend: np.ndarray, random_walk: np.ndarray
    ) -> None:
        self._window, self._quiet = window, quiet
        self._drifts = np.stack([least, trend, random_walk], axis=1)
        self._steps: dict[int, _Step] = {}

    def hold(
        self,
        changes: np.ndarray,
        recent: np.ndarray,
        earlier: np.ndarray,
        spreads: np.ndarray,
        level: np.ndarray,
    ) -> np.ndarray:
        """The size of `changes[window, row, channel]`, `(recent - earlier) / spreads`, with steps held."""
        sizes = np.abs(changes)
        spreads = np.broadcast_to(spreads, changes.shape)
        for channel in {*np.flatnonzero((sizes > TRIGGER).any(axis=0).any(axis=0)).tolist(), *self._steps}:
            row = 0
            while row < changes.shape[1]:
                rest = np.s_[:, row:, channel]
                size = self._unless_recovering(channel, changes[rest], recent[rest], spreads[rest])
                step = self._steps.get(channel)
                if step is not None and step.quiet is None:
                    used = self._follow(channel, size, level[row:, channel], recent[rest], spreads[rest])
                else:
                    used = self._wait(channel, size, changes[rest], earlier[rest])
                sizes[:, row : row + used, channel] = size[:, :used]
                row += used
        return sizes

    def _unless_recovering(
        self, channel: int, changes: np.ndarray, recent: np.ndarray, spreads: np.ndarray
    ) -> np.ndarray:
        """A change against a remembered step counts only for how far it overshoots the old level."""
        size, step = np.abs(changes), self._steps.get(channel)
        if step is not None:
            rows = np.s_[:, : step.quiet]
            overshoot = np.clip(step.sign * (step.base - recent[rows]) / spreads[rows], 0, size[rows])
            size[rows] = np.where(step.sign * changes[rows] < 0, overshoot, size[rows])
        return size

    def _wait(self, channel: int, size: np.ndarray, changes: np.ndarray, earlier: np.ndarray) -> int:
        """Counts the rows before the next step, and starts it."""
        triggered = np.flatnonzero((size > TRIGGER).any(axis=0))
        if len(triggered):
            row = int(triggered[0])
            window = int(np.nanargmax(size[:, row]))
            # The next window's earlier average is steadier, and further from the step.
            bases = earlier[window : window + 2, row]
            base, sign = bases[~np.isnan(bases)][-1], np.sign(changes[window, row])
            self._steps[channel] = _Step(base, sign, np.zeros(len(size)))
            return row
        if (step := self._steps.get(channel)) is not None and step.quiet is not None:
            step.quiet -= size.shape[1]
            if step.quiet <= 0:
                del self._steps[channel]
        return size.shape[1]

    def _follow(
        self, channel: int, size: np.ndarray, level: np.ndarray, recent: np.ndarray, spreads: np.ndarray
    ) -> int:
        """Raises `size` to its peak so far while the step lasts, and counts those rows."""
        step, (least, trend, random_walk) = self._steps[channel], self._drifts[channel]
        distance = np.nan_to_num(step.sign * (level - step.base))
        age, travel = step.age + np.arange(1, len(level) + 1), step.travel + np.cumsum(distance)
        needed = np.maximum(KEPT_SHARE * travel / age, least + trend * age + random_walk * np.sqrt(age))
        needed = np.maximum(needed, 2 * spreads[:3][-1])
        is_clearly_back = (step.sign * (recent - step.base) + 3 * spreads < needed).any(axis=0)
        released = np.flatnonzero((age > self._window) & (distance < needed) | (age > 3) & is_clearly_back)
        size[:] = np.fmax(np.fmax.accumulate(size, axis=1), step.peaks[:, None])
        if len(released):
            step.quiet = self._quiet
            return int(released[0])
        step.age, step.travel, step.peaks = int(age[-1]), float(travel[-1]), size[:, -1]
        return len(level)
