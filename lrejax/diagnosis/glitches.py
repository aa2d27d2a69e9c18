"""Sensor faults that show sample by sample, with no model: freezing, dropouts and spikes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special

from lrejax.telemetry.hypothesis import Hypothesis
from lrejax.telemetry.quality.sensor_checks import check_sensor
from lrejax.telemetry.quality.spikes import bad_samples
from lrejax.telemetry.run import Channel
from lrejax.telemetry.signals import stretches

_FEWEST_MISSING, _FEWEST_SPIKES, _SPIKE_WINDOW = 3, 3, 9
# Any long log has a few bad samples. A smaller share of them than this is no fault.
_RAREST = 1e-3
# A spike is so many times the noise. A shutdown's own are over so many seconds after the engine last runs.
_OVER_NOISE, _SHUTDOWN = 6.0, 0.6


@dataclass(frozen=True)
class Cleaned:
    """A channel without the samples that say nothing of the engine. `clipped` are times at a limit."""

    channel: Channel | None
    clipped: np.ndarray
    faults: tuple[Hypothesis, ...]


def _first_of_many(times: np.ndarray, span: np.ndarray) -> tuple[float, tuple[float, float]]:
    """When a stream of random events began: before the first, by about their usual spacing."""
    spacing = (span[-1] - times[0]) / times.size
    onset, earliest = np.maximum(times[0] - spacing * np.array([0.7, 3]), span[0]).tolist()
    return onset, (earliest, float(times[0]))


def _dropout(name: str, channel: Channel, recorded: np.ndarray) -> Hypothesis | None:
    """`recorded` are the times at which the log holds other readings."""
    good = np.isfinite(channel.values)
    places = np.flatnonzero(good)
    # A slow sensor in a fast table is empty as a habit.
    stride = max(1, int(np.median(np.diff(places)))) if places.size > 1 else 1
    due = np.arange(places[0], good.size, stride)
    missing = channel.time[due[~ndimage.maximum_filter1d(good, 2 * stride - 1)[due]]]
    missing = missing[np.isin(missing, recorded)]
    if missing.size < _FEWEST_MISSING:
        return None
    chances = int(np.isin(channel.time[due][channel.time[due] >= missing[0]], recorded).sum())
    spacings = np.diff(np.searchsorted(channel.time, [channel.time[0], *missing]))
    is_habit = spacings.max() <= spacings[1:].min() + stride + 1 and missing.size > 10
    if is_habit or missing.size < _RAREST * chances:
        return None
    low, size, high = special.betaincinv(missing.size - 0.5, chances - missing.size + 0.5, [0.05, 0.5, 0.95])
    return Hypothesis(
        f"{name}.dropout",
        "sensor",
        1.0,
        float(size),
        (float(low), float(high)),
        *_first_of_many(missing, recorded),
    )


def spikes_of(
    name: str, time: np.ndarray, values: np.ndarray, noise: float, running: np.ndarray
) -> tuple[np.ndarray, Hypothesis | None]:
    """Which samples measure nothing. `values` and `noise` are shares of the design value.

    They are a fault if they begin while the engine is `running`, and stand alone in a quiet stretch. None
    counts in a start or a shutdown, where a valve sends real spikes up its line.
    """
    outliers = bad_samples(Channel("", time, values), 1, _OVER_NOISE)
    if not (outliers & running).any():
        return outliers, None
    level = ndimage.median_filter(values, _SPIKE_WINDOW, mode="mirror")
    heights, change = np.abs(values - level), ndimage.morphological_gradient(level, 2 * _SPIKE_WINDOW + 1)
    counted = running | (time > time[running][-1] + _SHUTDOWN)
    lone = outliers & counted & (change < np.maximum(4 * noise, heights / 10))
    # Any log may have a bad sample or two. Two of one height have one cause.
    fewest = _FEWEST_SPIKES - (lone.any() and np.ptp(heights[lone]) < 4 * noise and heights[lone].max() < 1)
    first = np.argmax(lone)
    if not running[first] or len(stretches(lone)) < max(fewest, _RAREST * counted[first:].sum()):
        return outliers, None
    size, error = float(heights[lone].mean()), 1.645 * 1.1 * noise / np.sqrt(lone.sum())
    interval = (size - error, size + error)
    return outliers, Hypothesis(
        f"{name}.spikes", "sensor", 1.0, size, interval, *_first_of_many(time[lone], time[counted])
    )


def clean(name: str, channel: Channel, recorded: np.ndarray) -> Cleaned:
    """`name` is the sensor's. A dead channel comes back as None."""
    values, clipped = channel.values.astype(float), np.zeros(channel.values.shape, bool)
    faults = [fault for fault in [_dropout(name, channel, recorded)] if fault]
    # A valve's position would be excused as a command, but here it is a measured output.
    for finding in check_sensor(replace(channel, name="", role=None)):
        if finding.kind == "dead":
            return Cleaned(None, channel.time[:0], ())
        # A sensor that freezes on a high sample looks clipped, but a clipped one comes and goes.
        held = values[(channel.time >= finding.start) & (channel.time <= finding.end)]
        is_stuck = finding.kind == "clipped" and finding.end == channel.time[-1] and np.ptp(held) == 0
        if finding.kind == "clipped" and not is_stuck:
            clipped |= values == finding.figures["limit"]
        if finding.start is not None and (finding.kind == "frozen" or is_stuck):
            values[(channel.time > finding.start) & (channel.time <= finding.end)] = np.nan
            step = float(np.median(np.diff(channel.time)))
            moment = (finding.start, finding.start + step)
            faults.append(Hypothesis(f"{name}.freeze", "sensor", 1.0, 1.0, (1.0, 1.0), finding.start, moment))
    return Cleaned(replace(channel, values=values), channel.time[clipped], tuple(faults))
