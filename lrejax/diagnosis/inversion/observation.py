"""A log as a diagnosis sees it: cleaned channels, each as a share of its design value."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from lrejax.calibration.cases import EVERYTHING, MOST_INPUT_POINTS, make_case
from lrejax.calibration.matching import series
from lrejax.diagnosis.hypothesis import Hypothesis
from lrejax.diagnosis.inversion.glitches import clean, noise_of, spikes_of
from lrejax.diagnosis.inversion.twin import POINTS
from lrejax.engine.engine import Engine
from lrejax.engine.sensors import Sensor
from lrejax.errors import InputError
from lrejax.telemetry.run import Run

FEWEST_SAMPLES = 20
_QUIETEST, _LEAP = 1e-4, 0.5
_VALVE_TIME = 0.25  # s


@dataclass(frozen=True)
class Signal:
    """`values` and `noise` are shares of the sensor's `scale`. `clipped` are the times at a limit."""

    sensor: Sensor
    channel: str
    time: np.ndarray
    values: np.ndarray
    noise: float
    clipped: np.ndarray


@dataclass(frozen=True, eq=False)
class Observation:
    """Its times are the log's less `origin`. `lead` is the signal that best shows the power level.

    `overrun` is how much later than the engine's schedules it cut off, if by more than a fault would cause.
    """

    start: str
    signals: tuple[Signal, ...]
    lead: int
    inputs: dict[str, tuple[np.ndarray, np.ndarray]]
    glitches: tuple[Hypothesis, ...]
    notes: tuple[str, ...]
    span: tuple[float, float]
    origin: float = 0.0
    overrun: float = 0.0

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        return tuple(signal.sensor for signal in self.signals)

    def counted_from(
        self, origin: float, earliest: float = -math.inf, latest: float = math.inf
    ) -> "Observation":
        """The same log on a clock that starts at `origin`, between two times of that clock."""
        return replace(
            self,
            signals=tuple(replace(s, time=s.time - origin, clipped=s.clipped - origin) for s in self.signals),
            inputs={path: (time - origin, values) for path, (time, values) in self.inputs.items()},
            span=(max(self.span[0] - origin, earliest), min(self.span[1] - origin, latest)),
            origin=origin,
        )


def scale(sensor: Sensor) -> float:
    """What a sensor's faults and errors are shares of."""
    return abs(sensor.design_value) or (sensor.high if math.isfinite(sensor.high) else 1.0)


def sensor_on(engine: Engine, path: str) -> Sensor:
    """The engine's own sensor on an output, or else an ordinary one."""
    value = engine.design.point[path]
    ordinary = Sensor(
        path,
        path,
        engine.unit(path),
        value,
        3e-3 * abs(value),
        3e-3 * abs(value),
        0,
        -math.inf,
        math.inf,
        None,
    )
    return next((sensor for sensor in engine.design.sensors.values() if sensor.path == path), ordinary)


def as_points(time: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An input at the one length that all have, so that they share a compilation."""
    spare = MOST_INPUT_POINTS - time.size
    return np.append(time, time[-1] + 1e3 + np.arange(spare)), np.pad(values, (0, spare), mode="edge")


def _burn(time: np.ndarray, lead: np.ndarray) -> tuple[float, float]:
    """From soon after ignition to shortly before cut-off, or to the ends of a log that lacks them."""
    running = time[np.abs(lead) >= np.nanmax(np.abs(lead)) / 2]
    return running[0] + _VALVE_TIME * (running[0] > time[0]), running[-1] - _VALVE_TIME * (
        running[-1] < time[-1]
    )


def observe(
    engine: Engine,
    run: Run,
    inputs: Mapping[str, str],
    match: Mapping[str, str],
    only: Collection[str] | None = None,
) -> Observation:
    """`only` limits the outputs that are compared."""
    case = make_case(engine, run, inputs, match, EVERYTHING, None)
    channels = {
        path: run[case.channels[path]] for path in sorted(case.measured) if only is None or path in only
    }
    if not channels:
        raise InputError("It has none of the channels of the log under diagnosis.")
    recorded = np.unique(np.concatenate([c.time[np.isfinite(c.values)] for c in channels.values()]))
    lead = next(iter(case.measured))
    first, last = _burn(case.time, case.measured[lead])
    signals, glitches = [], []
    notes = [f"{case.channels[path]} drives {path}." for path in case.inputs]
    if unused := [name for name in run.channels if name not in case.channels.values()]:
        notes.append(f"Not matched to the model, and so not used: {', '.join(unused)}.")
    for path, channel in channels.items():
        sensor = sensor_on(engine, path)
        cleaned = clean(sensor.name, channel, recorded)
        if cleaned.channel is None or np.isfinite(cleaned.channel.values).sum() < FEWEST_SAMPLES:
            notes.append(
                f"{channel.name} is left out: it is constant, dead or under {FEWEST_SAMPLES} samples."
            )
            continue
        time, values = series(engine, path, Run.from_channels(run.name, [cleaned.channel]), channel.name)
        margin = 1e-6 * scale(sensor)
        limited = (
            (values <= sensor.low + margin)
            | (values >= sensor.high - margin)
            | np.isin(time, cleaned.clipped)
        )
        values = values / scale(sensor)
        loud = ~limited & (time >= first) & (time <= last)
        noise = max(noise_of(values[loud] if loud.sum() >= FEWEST_SAMPLES else values), _QUIETEST)
        lone, spikes = spikes_of(sensor.name, time, values, noise, (time >= first) & (time <= last))
        glitches += [*cleaned.faults, *([spikes] if spikes else [])]
        # The model's points cannot follow a leap between two of them, so it counts as clipped.
        reach = max(1, int(np.sum((time >= first) & (time <= last))) // POINTS)
        limited[~lone] |= ndimage.morphological_gradient(values[~lone], 2 * reach + 1) > _LEAP
        kept = ~lone & ~limited
        signals.append(Signal(sensor, channel.name, time[kept], values[kept], noise, time[limited & ~lone]))
    if not signals:
        raise InputError(
            f"None of its channels that {engine.name} models has {FEWEST_SAMPLES} samples that change."
        )
    paths = [signal.sensor.path for signal in signals]
    return Observation(
        "steady" if case.ignition is None else "rest",
        tuple(signals),
        paths.index(lead) if lead in paths else 0,
        {path: as_points(*line) for path, line in case.inputs.items()},
        tuple(glitches),
        tuple(notes),
        (float(recorded[0]), float(recorded[-1])),
    )
