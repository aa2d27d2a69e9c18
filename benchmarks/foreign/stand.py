"""A test stand: fires batches of an engine, reads its sensors and writes its logs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .faults import KINDS, Fault, Unlisted, draw_faults
from .hardware import AMBIENT, STEP, follow

BATCH = 400  # firings at once
UNITS = {"bar": 1e5, "psi": 6894.757, "MPa": 1e6, "kPa": 1e3, "kN": 1e3, "rpm": np.pi / 30, "lbf": 4.448222}
# Rough combustion: each band's share of c* (1σ) and its time scale in seconds.
ROUGHNESS = ((0.012, 0.004), (0.004, 0.05), (0.0012, 0.8))
# A fault can be seen if it moves the sensors' means over WINDOW seconds by VISIBLE standard deviations of
# good firings. Among some 400 faults and onsets, a false alarm rate of 1% takes 4, and finding 97% 2 more.
WINDOW, VISIBLE, REFERENCE_FIRINGS = 0.5, 6.0, 60
HOP = 10  # samples between windows


@dataclass(frozen=True)
class Sensor:
    """`name` is lrejax's and `tag` the stand's. `rated` is the reading on the drawings, in SI.

    Errors are shares of `rated`. `noise` is per sample and `zero` per firing (1σ). `gain` is a fixed error of
    calibration, and `heat` the drift that a long firing would reach. `ringing` is a frequency in hertz.
    One that updates more slowly than the stand samples repeats each reading `hold` times.
    """

    name: str
    tag: str
    unit: str
    rated: float
    noise: float
    zero: float
    gain: float
    lag: float
    heat: float = 0.0
    gauge: bool = False
    ringing: float = 0.0
    hold: int = 1


@dataclass(frozen=True)
class Stand:
    """`engine(conditions, fault, roughness)` yields what the `sensors` are exposed to at each step.

    `conditions` are drawn from `scatter`, which has a mean and a deviation for each. `fault` holds each
    fault's present size, and `roughness` has a row for each step. `commands` gives each logged command as
    a function of time, and `rate` is the log's, in hertz.
    """

    name: str
    engine: Callable
    duration: float
    mainstage: tuple[float, float]
    scatter: dict[str, tuple[float, float]]
    sensors: tuple[Sensor, ...]
    commands: dict[str, Callable]
    listed: tuple[str, ...]
    unlisted: dict[str, Unlisted]
    rate: int = 200

    @property
    def engine_file(self):
        return Path(__file__).with_name(f"{self.name}.toml")

    @property
    def channel_map(self):
        return Path(__file__).with_name(f"{self.name}_channels.toml")

    @property
    def sensor_faults(self):
        """Not those of the tanks' sensors, which drive a model and are not compared with it."""
        names = [sensor.name for sensor in self.sensors if "tank" not in sensor.name]
        return tuple(f"{name}.{mode}" for name in names for mode in ("bias", "drift"))

    def column(self, field):
        return np.array([getattr(sensor, field) for sensor in self.sensors])


@dataclass(frozen=True)
class Firing:
    """`seed` fixes all but the faults. The sequence begins at `start` on the log's clock."""

    name: str
    seed: tuple[int, ...]
    start: float
    faults: tuple[Fault, ...] = ()

    def random(self, stream):
        return np.random.default_rng((*self.seed, stream))


def open_between(opens, shuts):
    return lambda time: (time >= opens) & (time < shuts)


def draw_firings(stand, kind, count, seed):
    """A firing depends on its kind, its index and the seed, and not on how many are drawn."""
    firings = []
    for index in range(count):
        key = (seed, *stand.name.encode(), KINDS.index(kind), index)
        random = np.random.default_rng((*key, 0))
        start = random.integers(stand.rate // 2, 3 * stand.rate) / stand.rate
        firings.append(Firing(f"{kind}_{index:03}", key, start, draw_faults(stand, kind, index, random)))
    return firings


def roughness(time, random):
    total = np.zeros(time.size)
    for share, scale in ROUGHNESS:
        knots = np.arange(-scale * random.random(), time[-1] + scale, scale)
        total += share * np.interp(time, knots, random.normal(size=knots.size))
    return total


def fault_courses(stand, firings, time, names):
    """For a first and a second fault of each firing, its place in `names` and its size at each step."""
    places, sizes = np.zeros((2, len(firings)), int), np.zeros((2, time.size, len(firings)), np.float32)
    for lane, firing in enumerate(firings):
        for slot, fault in enumerate(firing.faults):
            waveform = stand.unlisted.get(fault.name, Unlisted()).waveform(time, firing.random(3))
            places[slot, lane], sizes[slot, :, lane] = names.index(fault.name), fault.course(time) * waveform
    return places, sizes


def fire(stand, firings):
    """Readings with the sensors' lags and faults but no other error, by firing, sample and sensor."""
    if len(firings) > BATCH:
        return np.concatenate([fire(stand, firings[:BATCH]), fire(stand, firings[BATCH:])])
    time, lanes = np.arange(round(stand.duration / STEP)) * STEP, np.arange(len(firings))
    means, deviations = np.array(list(stand.scatter.values())).T
    draws = np.array([firing.random(1).normal(size=means.size).clip(-3, 3) for firing in firings])
    conditions = dict(zip(stand.scatter, (means + deviations * draws).T.copy(), strict=True))
    rough = np.array([roughness(time, firing.random(2)) for firing in firings]).T
    names = [*stand.listed, *stand.unlisted, *stand.sensor_faults]
    places, sizes = fault_courses(stand, firings, time, names)
    present = np.zeros((len(names), lanes.size))
    fault = dict(zip(names, present, strict=True))

    lags, (cell,) = stand.column("lag")[:, None], np.flatnonzero(stand.column("ringing"))
    frequency, deflection, speed = 2 * np.pi * stand.sensors[cell].ringing, 0.0, 0.0
    exposed, readings, samples = np.zeros((lags.size, lanes.size)), None, []
    for step, values in enumerate(stand.engine(conditions, fault, rough)):
        for row, value in zip(exposed, values, strict=True):
            row[:] = value
        # The engine on its load cell is a mass on a spring, with 4% of critical damping.
        speed += STEP * frequency * (frequency * (exposed[cell] - deflection) - 0.08 * speed)
        exposed[cell] = deflection = deflection + STEP * speed
        readings = follow(exposed if readings is None else readings, exposed, lags)
        if step % round(1 / (stand.rate * STEP)) == 0:
            samples.append([misread(*pair, fault) for pair in zip(stand.sensors, readings, strict=True)])
        present[:] = 0
        for place, size in zip(places, sizes, strict=True):
            present[place, lanes] += size[step]
    return np.array(samples).transpose(2, 0, 1)


def misread(sensor, reading, fault):
    """Strain gauges share one supply, so they all read low when it sags."""
    if sensor.ringing or sensor.name.endswith("pressure"):
        reading = reading - fault.get("excitation_sag", 0) * (reading - AMBIENT * sensor.gauge)
    shift = fault.get(f"{sensor.name}.bias", 0) + fault.get(f"{sensor.name}.drift", 0)
    return reading + shift * sensor.rated


def measure(stand, firing, readings):
    """The times on the sequence's clock, from the log's first sample, and what is recorded then, in SI."""
    random, rated, idle = firing.random(4), stand.column("rated"), round(firing.start * stand.rate)
    readings = np.pad(readings, ((idle, 0), (0, 0)), mode="edge") - AMBIENT * stand.column("gauge")
    time = (np.arange(len(readings)) - idle) / stand.rate
    start, end = stand.mainstage
    soak = (1 - np.exp(-(time.clip(start, end) - start) / 4)) * np.exp(-(time - end).clip(0) / 15)
    errors = (
        stand.column("zero") * random.normal(size=rated.size)
        + stand.column("heat") * random.normal(1, 0.25, rated.size) * soak[:, None]
        + stand.column("noise") * random.normal(size=readings.shape)
        + stand.column("noise") * 0.4 * np.sin(2 * np.pi * (49.97 * time[:, None] + random.random()))
    )
    resolution = 2 * rated / 4096  # 12 bits over twice the rated reading
    values = readings * (1 + stand.column("gain")) + rated * errors
    rows = np.arange(time.size)[:, None]
    values = np.take_along_axis(values, rows - rows % stand.column("hold"), axis=0)
    return time, np.round(values / resolution) * resolution


def write_log(stand, firing, readings, folder):
    time, values = measure(stand, firing, readings)
    values = values / [UNITS.get(sensor.unit, 1) for sensor in stand.sensors]
    commands = [command(time) for command in stand.commands.values()]
    titles = ["Time [s]", *(f"{sensor.tag} [{sensor.unit}]" for sensor in stand.sensors), *stand.commands]
    path, table = (
        Path(folder) / f"{firing.name}.csv",
        np.c_[time + firing.start, values, np.array(commands).T],
    )
    np.savetxt(path, table, "%.6g", ",", header=",".join(titles), comments="")
    return path


def window_means(stand, values):
    """Running means over mainstage, of an array by firing, sample and sensor."""
    start, end = (round(stand.rate * time) for time in stand.mainstage)
    return sliding_window_view(values[:, start:end], round(WINDOW * stand.rate), axis=1)[:, ::HOP].mean(
        axis=-1
    )


def good_covariance(stand):
    """Of the channels' window means in good firings, each taken from the firing's own first second.

    Every fault starts after that second, so a sensor's zero or the day's tank pressure does not hide it.
    """
    firings = draw_firings(stand, "good", REFERENCE_FIRINGS, seed=2**31)
    logs = [measure(stand, *pair) for pair in zip(firings, fire(stand, firings), strict=True)]
    means = window_means(stand, np.array([values[time >= 0] for time, values in logs]))
    first = round((1 - WINDOW) * stand.rate / HOP) + 1
    changes = means[:, 2 * first :] - means[:, :first].mean(axis=1, keepdims=True)
    return np.cov((changes - changes.mean(axis=0)).reshape(-1, len(stand.sensors)).T)


def visibility(stand, firings):
    """For each firing, how many standard deviations of good firings each of its faults moves the sensors.

    A fault's noise-free effect is the difference from the same firing without it. Its largest Mahalanobis
    distance in any window counts, or its RMS in one channel if that is more, as for an oscillation.
    """
    owners = [(index, fault) for index, firing in enumerate(firings) for fault in firing.faults]
    without = [
        replace(firings[index], faults=tuple(other for other in firings[index].faults if other is not fault))
        for index, fault in owners
    ]
    readings, ratios = fire(stand, [*firings, *without]), [[] for _ in firings]
    covariance = good_covariance(stand)
    for (index, _), sound in zip(owners, readings[len(firings) :], strict=True):
        effect = readings[index] - sound
        means, squares = window_means(stand, np.array([effect, effect**2]))
        distances = np.sum(means * np.linalg.solve(covariance, means.T).T, axis=1)
        ratios[index].append(np.sqrt(max(distances.max(), (squares / np.diag(covariance)).max())))
    return ratios
