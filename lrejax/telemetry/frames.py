"""A run's channels, matched by name and unit, as rows on one clock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lrejax.errors import InputError
from lrejax.telemetry.finding import Finding
from lrejax.telemetry.run import Channel, Run
from lrejax.telemetry.signals import present
from lrejax.units import Measure

BLOCK_VALUES = 25_000
"""Long logs are read in blocks of about this many numbers, which stay in the processor's cache."""

MOST_THINNESS = 25

HOLD_INTERVALS = 2.5
"""A reading stands for this many of its channel's sampling intervals, and is missing after that."""


@dataclass(frozen=True)
class Signal:
    """A channel as a detector knows it. `interval` is the usual time between its readings.

    `gauge` and `ambient` are as in `Measure`.
    """

    name: str
    unit: str
    interval: float
    gauge: bool | None = None
    ambient: float | None = None

    def to_json(self) -> dict[str, object]:
        """As the files of detectors and classifiers hold it."""
        return {key: getattr(self, key) for key in ("name", "unit", "interval", "gauge", "ambient")}

    def change_from(self, source: Measure, log: str = "") -> tuple[float, float]:
        """The scale and offset that bring readings to it. One with no unit is taken to be in the other's."""
        # The first formats stored the unit alone, even of a sensor in psia that was tared.
        gauge = source.gauge if self.gauge is None and self.unit == source.unit else self.gauge
        target = Measure(self.unit or source.unit, gauge, self.ambient)
        try:
            zero, one = replace(source, unit=source.unit or self.unit).to(target, np.array([0.0, 1.0]))
        except InputError as error:
            where = f" of {log}" if log else ""
            raise InputError(
                f"Channel '{self.name}'{where} is in '{source.unit}', but the good runs have it in "
                f"'{self.unit}'. Correct its unit in a channel map."
            ) from error
        return float(one - zero), float(zero)


@dataclass(frozen=True, eq=False)
class Frames:
    """`values[row, channel]`, NaN where missing, at `time` seconds on the log's clock.

    `phase` is the time on the good runs' common clock if `aligned`, and since the log began if not.
    """

    time: np.ndarray
    phase: np.ndarray
    values: np.ndarray
    aligned: bool = False

    def __len__(self) -> int:
        return len(self.time)

    def head(self, rows: int) -> "Frames":
        return replace(self, time=self.time[:rows], phase=self.phase[:rows], values=self.values[:rows])


@dataclass(frozen=True, eq=False, repr=False)
class Band:
    """Where the good runs lie, on the checked log's clock and in its units: at most 3,000 points."""

    time: np.ndarray
    low: np.ndarray
    centre: np.ndarray
    high: np.ndarray

    def __repr__(self) -> str:
        return f"<Band of {len(self.time):,} points, from {self.time[0]:g} to {self.time[-1]:g} s>"


def usual_interval(time: np.ndarray) -> float:
    """The median step. On a short log `np.median` would spend most of its time in checks."""
    head = time[:100_000]
    steps = np.sort(head[1:] - head[:-1])
    return float(steps[len(steps) // 2] + steps[(len(steps) - 1) // 2]) / 2 if len(steps) else np.inf


def reading_times(channel: Channel) -> np.ndarray:
    return present(channel).time


def common_clock(channels: Sequence[Channel]) -> np.ndarray:
    """The fastest channel's times, extended by the others' where they start earlier or end later."""
    clocks = {id(channel.time): channel.time for channel in channels if len(channel.time)}
    if not clocks:
        return np.empty(0)
    clock, *others = sorted(clocks.values(), key=usual_interval)
    for other in others:
        if other[0] < clock[0] or other[-1] > clock[-1]:
            clock = np.concatenate([other[other < clock[0]], clock, other[other > clock[-1]]])
    return clock


class Table:
    """Reads the `signals` of a run as frames: rows in the signals' units, each the mean of `stride` rows.

    A slower channel holds its last reading, so that no frame depends on a later sample. Only a log
    with fewer rows than frames, by the factor `thinness`, is interpolated.
    """

    def __init__(self, run: Run, signals: Sequence[Signal], frame_interval: float) -> None:
        self.signals = signals
        self.channels = _matching_channels(run, signals)
        changes = [signal.change_from(run.measure(signal.name), run.name) for signal in signals]
        self.scale, self.offset = np.array(changes).T
        self.clock = common_clock(self.channels)
        self.interval = usual_interval(self.clock)
        self.stride = min(max(1, round(frame_interval / self.interval)), len(self.clock))
        self.time = self.clock[self.stride - 1 :: self.stride]
        self.thinness = (
            self.interval / frame_interval if 1.3 < self.interval / frame_interval < np.inf else 1.0
        )
        if self.thinness > MOST_THINNESS:
            raise InputError(
                f"{run.name} has a row every {self.interval:.3g} s, too few to compare with good runs that "
                f"have one every {frame_interval:.3g} s. Check the unit of its time column."
            )
        if self.thinness > 1:
            rows = np.arange(len(self.clock))
            self.time = np.interp(np.arange(0, rows[-1], 1 / self.thinness), rows, self.clock)
        intervals = np.array([usual_interval(reading_times(channel)) for channel in self.channels])
        self._holds, self._slow = HOLD_INTERVALS * np.minimum(intervals, 1e300), slow_channels(intervals)

    def read(self, start: int, stop: int) -> np.ndarray:
        """The frames from `start` up to `stop`."""
        stop = min(stop, len(self.time))
        if self.thinness == 1:
            return block_means(self._rows(start * self.stride, stop * self.stride), self.stride)
        position = np.arange(start, stop) / self.thinness
        left = np.minimum(position.astype(int), len(self.clock) - 2)
        values, share = self._rows(left[0], left[-1] + 2), (position - left)[:, None]
        return (1 - share) * values[left - left[0]] + share * values[left - left[0] + 1]

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[slice, np.ndarray]]:
        stop = len(self.time) if stop is None else stop
        size = max(16, BLOCK_VALUES // (len(self.channels) * self.stride))
        for first in range(start, stop, size):
            last = min(first + size, stop)
            yield slice(first, last), self.read(first, last)

    def frames(self) -> Frames:
        values = np.concatenate([block for _, block in self.blocks()])
        return Frames(self.time, self.time - self.clock[0], values)

    def masked(self) -> Iterator[Finding]:
        """A finding for each channel that lacks readings which the good runs had."""
        for channel, signal in zip(self.channels, self.signals, strict=True):
            missing = ~np.isfinite(channel.values)
            is_slower_channel = signal.interval > 1.5 * usual_interval(channel.time)
            if missing.any() and not is_slower_channel:
                count, times = int(missing.sum()), channel.time[missing]
                yield Finding(
                    "masked",
                    "warning" if count > 0.01 * len(missing) else "info",
                    (channel.name,),
                    float(times[0]),
                    float(times[-1]),
                    f"{channel.name} lacks {count} of its {len(missing)} readings, which were not scored.",
                    {"samples": count},
                )

    def _rows(self, start: int, stop: int) -> np.ndarray:
        columns = [self._column(index, slice(start, stop)) for index in range(len(self.channels))]
        values, fresh = (np.stack(part, axis=1) for part in zip(*columns, strict=True))
        return usable(values * self.scale + self.offset, fresh, self._slow)

    def _column(self, index: int, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """A channel's latest reading at each row, and whether it was taken at that row."""
        channel, hold = self.channels[index], self._holds[index]
        if channel.time is self.clock and (known := np.isfinite(channel.values[rows])).all():
            return channel.values[rows], known
        times = self.clock[rows]
        near = slice(*np.searchsorted(channel.time, [times[0] - hold, times[-1]], "right"))
        valid = np.isfinite(channel.values[near])
        known_times = np.append(-np.inf, channel.time[near][valid])
        last = np.searchsorted(known_times, times, "right") - 1
        age = times - known_times[last]
        values = np.where(age <= hold, np.append(np.nan, channel.values[near][valid])[last], np.nan)
        return values, age < 0.99 * self.interval


def slow_channels(intervals: np.ndarray) -> np.ndarray:
    return intervals > 1.01 * intervals.min()


def usable(latest: np.ndarray, fresh: np.ndarray, slow: np.ndarray) -> np.ndarray:
    """The `latest` readings that may be scored: the `fresh` ones, and those of `slow` channels.

    An old reading beside a fresh one would break the relation between them. A blank row repeats the last.
    """
    if not fresh.all():
        is_blank = ~(fresh & ~slow).any(axis=-1, keepdims=True)
        latest = np.where(fresh | slow | is_blank, latest, np.nan)
    return np.clip(latest, -1e30, 1e30)  # so that squares stay finite


def _matching_channels(run: Run, signals: Sequence[Signal]) -> list[Channel]:
    lacking = [
        f"'{signal.name}'"
        for signal in signals
        if signal.name not in run.channels or not np.isfinite(run[signal.name].values).any()
    ]
    if lacking:
        raise InputError(
            f"{run.name} has no readings of {', '.join(lacking)}, which the detector learnt from. "
            "Rename the log's channel in a channel map, or learn again without it."
        )
    return [run[signal.name] for signal in signals]


def block_means(values: np.ndarray, size: int) -> np.ndarray:
    """The mean of each whole block of `size` rows, over the values that are not NaN."""
    if size == 1:
        return values
    blocks = values[: len(values) // size * size].reshape(-1, size, values.shape[1])
    return mean_of_known(blocks, axis=1)


def mean_of_known(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """`np.nanmean`, but NaN without a warning where nothing is known."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(known, values, 0.0).sum(axis) / known.sum(axis)


def bridged(values: np.ndarray) -> np.ndarray:
    """`[..., row, channel]` with straight lines across each gap, and level ones beyond the ends."""
    values, rows = values.copy(), np.arange(values.shape[-2])
    for place in np.argwhere(np.isnan(values).any(axis=-2)):
        column = values.swapaxes(-1, -2)[tuple(place)]
        known = ~np.isnan(column)
        column[:] = np.interp(rows, rows[known], column[known]) if known.any() else 0.0
    return values


def least_spread(values: np.ndarray) -> np.ndarray:
    """The scatter that each channel has from its resolution alone. Never zero, even for a constant."""
    ordered = np.sort(values[:: max(1, len(values) // 20_000)], axis=0)
    size = np.nan_to_num(np.fmax.reduce(np.abs(ordered), axis=0))
    steps = np.diff(ordered, axis=0)
    resolution = np.where(steps > 1e-9 * size, steps, np.inf).min(axis=0, initial=np.inf)
    constant = np.where(size > 0, 1e-6 * size, 1e-12)
    return np.where(np.isfinite(resolution), np.maximum(resolution / np.sqrt(12), 1e-9 * size), constant)
