"""`RedlineWatch`: alarms from lines of text, on the redlines of a channel map."""

from collections.abc import Callable, Iterable

import numpy as np

from lrejax.detection.live import QUIET_FRAMES, Alarm, Troubles
from lrejax.detection.live_rows import RowReader
from lrejax.errors import InputError
from lrejax.telemetry.channel_map import ChannelMap

PERSISTENCE = 3
"""So many readings in a row must agree, so that a spike neither breaks a redline nor arms one."""

_SILENCE = 2.0  # s with no reading, after which a channel is lost
_USUAL_INTERVAL = 0.01  # s, for rows with no time


def has_redlines(settings: ChannelMap) -> bool:
    return any(entry.redline for entry in settings.channels.values())


class RedlineWatch:
    """As `Watch`, with no detector. An alarm's `score` is the reading, in the channel's unit.

    High limits always hold. A low one that is broken at rest holds once its channel has passed it. With the
    map's `armed`, all low limits hold only between those times after the first channel does so.
    """

    def __init__(self, settings: ChannelMap, note: Callable[[str], None] = lambda message: None) -> None:
        if not has_redlines(settings):
            raise InputError("The channel map has no redline to watch.")
        self.channels = [name for name, entry in settings.channels.items() if entry.redline]
        self._settings, self.troubles = settings, Troubles(note)
        self._reader = RowReader(self.channels, _USUAL_INTERVAL, settings, self.troubles.report)
        count = len(self.channels)
        # A side is -1 below the low limit, 1 above the high one, 0 between, and NaN until it is known.
        self._side, self._latest = np.full(count, np.nan), np.full(count, np.nan)
        self._agreeing, self._quiet = np.zeros(count, int), np.full((2, count), QUIET_FRAMES)
        self._passed = np.zeros(count, bool)
        self._limits: np.ndarray | None = None
        self._started: float | None = None
        self.rows = self.alarms = 0

    def unarmed(self) -> list[str]:
        """The channels whose low limit has never held."""
        idle = ~self._passed if self._settings.redlines.armed is None else self._started is None
        has_low = (
            np.isfinite(self._limits[0]) if self._limits is not None else np.zeros(len(self.channels), bool)
        )
        return np.compress(idle & has_low, self.channels).tolist()

    def feed(self, lines: Iterable[str]) -> list[Alarm]:
        """The alarms that begin in these lines."""
        times, rows = self._reader.read(lines)
        if not len(times):
            return []
        if self._limits is None:
            entries, units = self._settings.channels, self._reader.units
            self._limits = np.transpose([entries[name].limits(name, units[name]) for name in self.channels])
        low, high = self._limits
        sides = np.where(np.isnan(rows), np.nan, 1.0 * (rows > high) - (rows < low))
        alarms = self.troubles.losses(self.channels, times, rows, _SILENCE)
        for time, row, side in zip(times.tolist(), rows, sides, strict=True):
            alarms += [
                Alarm("redline", time, float(row[i]), (self.channels[i],)) for i in self._breaches(time, side)
            ]
        self.rows, self.alarms = self.rows + len(times), self.alarms + len(alarms)
        return sorted(alarms, key=lambda alarm: alarm.time)

    def _breaches(self, time: float, side: np.ndarray) -> np.ndarray:
        """The channels whose alarm begins with this row."""
        known = ~np.isnan(side)
        self._agreeing = np.where(known, self._agreeing * (side == self._latest) + 1, self._agreeing)
        self._latest = np.where(known, side, self._latest)
        before, self._side = self._side, np.where(self._agreeing >= PERSISTENCE, self._latest, self._side)
        self._passed |= self._side >= 0
        if self._started is None and np.any((before < 0) & (self._side >= 0)):
            self._started = time
        armed: np.ndarray | bool = self._passed
        if (window := self._settings.redlines.armed) is not None:
            armed = self._started is not None and window[0] <= time - self._started <= window[1]
        broken = np.array([self._side > 0, (self._side < 0) & armed])
        begins = broken & (self._quiet >= QUIET_FRAMES)
        self._quiet = np.where(broken, 0, self._quiet + 1)
        return np.flatnonzero(begins.any(axis=0))
