"""Each sensor's zero, from what it reads before the engine starts.

At rest there is no thrust and no flow, and whatever lies behind a shut valve is at the ambient pressure. So
those readings tare the channels, and tell a gauge pressure from an absolute one.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from scipy import ndimage

from lrejax.engine.engine import Engine
from lrejax.inference.matching import Series, sensor_on, series
from lrejax.inference.settings import CLEANING
from lrejax.simulation.inputs import gauge_zero
from lrejax.telemetry.run import Channel, Run
from lrejax.telemetry.signals import robust_spread
from lrejax.units import convert

_FEWEST_SAMPLES = 3


def resting_value(engine: Engine, path: str) -> float | None:
    """What an output is before the start, or None where that depends on the hardware."""
    name, _, key = path.rpartition(".")
    if key in ("thrust", "flow", "volume_flow"):
        return 0.0
    is_vented = key == "pressure" and engine.design.network.parts[name].facts.get("flooded") is False
    return float(engine["ambient.pressure"]) if is_vented and path not in engine.parameters else None


def _rests(
    lines: Mapping[str, Series], scales: Mapping[str, float], ambient: float
) -> dict[str, tuple[float, float]]:
    """Each line's stretch before the start, or before a purge that moves it sooner. Some logs have none."""
    starts, levels = {}, []
    for path, (time, values) in lines.items():
        smooth = ndimage.median_filter(values, 5, mode="mirror")
        moved = smooth - smooth[0] > CLEANING.starting * scales[path]
        if moved.any():
            starts[path] = float(time[np.argmax(moved)])
        # A channel that only rises from its first reading, and far, rested there whatever its zero.
        is_lowest = smooth[0] - smooth.min() < 0.1 * np.ptp(smooth) and np.ptp(smooth) > scales[path] / 2
        levels.append(0.0 if is_lowest else (smooth[0] - ambient * path.endswith("pressure")) / scales[path])
    if not starts or np.median(levels) > CLEANING.resting:
        return {}
    first, start = min(time[0] for time, _ in lines.values()), float(np.median([*starts.values()]))
    ends = {path: min(start, starts.get(path, start)) for path in lines}
    return {
        path: (max(first, end - CLEANING.tare_time), max((first + end) / 2, end - 1.0))
        for path, end in ends.items()
    }


def _offset(line: Series, rest: tuple[float, float]) -> tuple[float, float] | None:
    """The mean reading at rest and its standard error, if it holds still."""
    values = line[1][(line[0] >= rest[0]) & (line[0] <= rest[1])]
    if values.size < _FEWEST_SAMPLES:
        return None
    level, noise = float(np.median(values)), robust_spread(np.diff(values)) / np.sqrt(2)
    creep = np.ptp([np.median(half) for half in np.array_split(values, 2)])
    return level, float(np.hypot(1.25 * noise / np.sqrt(values.size), creep))


def is_undeclared(engine: Engine, path: str, channel: Channel) -> bool:
    """Whether it is a pressure that could be gauge or absolute."""
    zeros = (gauge_zero(engine, path, x) for x in (channel, replace(channel, gauge=True)))
    return channel.gauge is None and next(zeros) != next(zeros)


def zeroed(
    engine: Engine, run: Run, channels: Mapping[str, str], untared: Collection[str] = ()
) -> tuple[Run, list[str]]:
    """The run with those of its `channels`, by path, tared and declared gauge or absolute; and notes on it.

    A pressure that does not rest at the ambient, such as a tank's, is gauge if all those that do are.
    """
    resting = {path: value for path in channels if (value := resting_value(engine, path)) is not None}
    lines = {path: series(engine, path, run, channels[path]) for path in resting}
    scales, ambient = (
        {path: sensor_on(engine, path).scale for path in resting},
        float(engine["ambient.pressure"]),
    )
    if not (rests := _rests(lines, scales, ambient)):
        return run, []
    offsets = {path: found for path, line in lines.items() if (found := _offset(line, rests[path]))}
    undeclared = [path for path, name in channels.items() if is_undeclared(engine, path, run[name])]
    # One that is purged from the log's first sample cannot say.
    vented = (path for path in undeclared if path in offsets and offsets[path][0] < ambient + CLEANING.purged)
    votes = {path: offsets[path][0] < ambient / 2 for path in vented}
    gauge = {path: votes.get(path, all(votes.values())) for path in undeclared if votes}
    changed = {channels[path]: replace(run[channels[path]], gauge=value) for path, value in gauge.items()}
    notes = []
    if taken := [channels[path] for path, is_gauge in gauge.items() if is_gauge]:
        notes.append(f"Taken as gauge pressures, from the readings at rest: {', '.join(taken)}.")
    for path, (level, error) in offsets.items():
        offset, name = level + ambient * gauge.get(path, False) - resting[path], channels[path]
        least = max(CLEANING.least_tare * scales[path], 3 * np.hypot(error, sensor_on(engine, path).bias / 3))
        if (
            name in untared
            or not least
            < abs(offset)
            < (np.inf if path == "thrust" else CLEANING.largest_tare) * scales[path]
        ):
            continue
        channel, unit = changed.get(name, run[name]), run[name].unit or engine.unit(path)
        own = float(np.diff(convert(np.array([0.0, offset]), engine.unit(path), unit))[0])
        changed[name] = replace(channel, values=channel.values - own)
        notes.append(f"{name} is tared by {own:.3g} {unit}, from its reading at rest.")
    return replace(run, channels={**run.channels, **changed}), notes
