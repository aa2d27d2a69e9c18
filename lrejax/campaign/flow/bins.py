"""A feed's channels in SI, as means over short bins of time, with their zeros settled at rest."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lrejax.errors import InputError
from lrejax.telemetry.quality.sensor_checks import check_sensor
from lrejax.telemetry.run import Channel
from lrejax.telemetry.signals import present, robust_spread, sample_interval
from lrejax.units import STANDARD_ATMOSPHERE, convert, is_gauge

# s: long enough to average out a turbine meter's pulses, and short beside a test.
SHORTEST_BIN = 0.05
MOST_BINS, FEWEST_BINS = 200_000, 8
# A vented sensor reads the ambient within this many Pa, plus this share of its highest reading.
_VENTED = 0.3e5, 0.05
# Pa: the air at any test site.
_PLAUSIBLE_AIR = 0.6e5, 1.1e5


class Bins:
    """Each bin holds a sample of the slowest channel. A clipped or frozen stretch is missing."""

    def __init__(self, channels: Iterable[Channel]) -> None:
        known = [present(channel) for channel in channels]
        slowest = max(map(sample_interval, known))
        self._start, end = max(c.time[0] for c in known), min(c.time[-1] for c in known)
        self.width = max(SHORTEST_BIN, 1.5 * slowest, (end - self._start) / MOST_BINS)
        if (count := int((end - self._start) / self.width)) < FEWEST_BINS:
            raise InputError("Its flow and its pressures are logged together for too short a time.")
        self.time = self._start + self.width * (np.arange(count) + 0.5)

    def mean(self, channel: Channel, unit: str = "") -> np.ndarray:
        """In `unit`, or else as logged. NaN in a bin with no sample."""
        channel = present(channel)
        place = np.floor((channel.time - self._start) / self.width).astype(int)
        kept = (place >= 0) & (place < self.time.size)
        for found in check_sensor(channel):
            if found.kind in ("clipped", "frozen") and found.start is not None and found.end is not None:
                kept &= (channel.time < found.start) | (channel.time > found.end)
        counts = np.bincount(place[kept], minlength=self.time.size)
        sums = np.bincount(place[kept], channel.values[kept], self.time.size)
        means = np.where(counts, sums / np.maximum(counts, 1), np.nan)
        return convert(means, unit_of(channel), unit) if unit else means


def unit_of(channel: Channel) -> str:
    if not channel.unit:
        raise InputError(f"'{channel.name}' has no unit. Give it one in a channel map.")
    return channel.unit


def noise_of(values: np.ndarray) -> float:
    """The standard deviation of one bin about its neighbours."""
    steps = np.diff(values)
    return robust_spread(steps[np.isfinite(steps)]) / np.sqrt(2)


def filled(values: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(values.size), known, values[known]) if known.size else np.zeros_like(values)


@dataclass(frozen=True, eq=False)
class Pressure:
    """Absolute, in Pa. `deviation` is the standard deviation of its zero."""

    values: np.ndarray
    deviation: float = 0.0


def _at_rest(values: np.ndarray, rest: np.ndarray) -> float:
    """The lowest level that it holds, since the other propellant may flow for some of this one's rest."""
    resting = values[rest & np.isfinite(values)]
    parts = np.array_split(resting, int(np.clip(resting.size // 10, 1, 5)))
    if not resting.size:
        return np.nan
    levels = np.array([np.median(part) for part in parts])
    return float(np.median(levels[levels <= levels.min() + 3 * noise_of(resting)]))


def absolute_pressures(
    bins: Bins, taps: Iterable[Channel], flowing: np.ndarray, rest: np.ndarray, stated: float | None
) -> tuple[dict[str, Pressure], float, list[str]]:
    """Each sensor's pressure by name, the ambient's, and the sensors that may be either gauge or absolute.

    A sensor that is open to the air at rest reads the ambient then, which settles its zero. The others are
    as their units say, or else as those that are open.
    """
    channels = {tap.name: tap for tap in taps}
    read = {name: bins.mean(tap, "Pa") for name, tap in channels.items()}
    levels = {name: float(np.median(filled(values)[flowing])) for name, values in read.items()}
    zeros = {}
    for name, values in read.items():
        zero, level = _at_rest(values, rest), levels[name]
        is_open = level - zero > 0.1 * abs(level) or level < 0.5 * max(levels.values())
        if is_open and zero < STANDARD_ATMOSPHERE + _VENTED[0] + _VENTED[1] * level:
            zeros[name] = zero
    declared = {
        name: is_gauge(tap.unit) if tap.gauge is None else tap.gauge for name, tap in channels.items()
    }
    air = [
        z
        for name, z in zeros.items()
        if declared[name] is False and _PLAUSIBLE_AIR[0] < z < _PLAUSIBLE_AIR[1]
    ]
    ambient = stated if stated is not None else float(np.median(air or STANDARD_ATMOSPHERE))
    seen = {zero < STANDARD_ATMOSPHERE / 2 for zero in zeros.values()}
    pressures, unsettled = {}, []
    for name, values in read.items():
        gauge = True if declared[name] is None and levels[name] < ambient / 2 else declared[name]
        if name in zeros:
            pressures[name] = Pressure(values - zeros[name] + ambient)
        elif gauge is None and len(seen) != 1:
            # Halfway between the two readings, with an interval that reaches both.
            pressures[name] = Pressure(values + ambient / 2, ambient / 3)
            unsettled.append(name)
        else:
            pressures[name] = Pressure(values + ambient * (min(seen) if gauge is None else gauge))
    return pressures, ambient, unsettled
