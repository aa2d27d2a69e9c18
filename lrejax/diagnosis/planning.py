"""What a test could show, before it is fired: the Fisher information of each fault in each sensor."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from lrejax.components import Ambient, Leak
from lrejax.diagnosis.nuisance import Nuisance
from lrejax.diagnosis.observing import SILENT
from lrejax.diagnosis.settings import ANSWER, EFFECT
from lrejax.diagnosis.signatures import Library, courses_of, is_whole, linearise, searched_faults, size_range
from lrejax.diagnosis.simulator import SUDDEN, Candidate, Simulator, Trial
from lrejax.engine.engine import Engine
from lrejax.engine.sensors import Sensor
from lrejax.errors import InputError
from lrejax.inference.alignment import Alignment
from lrejax.inference.bins import Bins
from lrejax.inference.discrepancy import Discrepancy, covariance_of
from lrejax.inference.matching import paths_by_role, sensor_on
from lrejax.inference.observation import Observation, Signal
from lrejax.simulation.sensing import chosen_sensors
from lrejax.telemetry import roles

# Faults are run at these sizes, and compared at the middle one.
SIZES = (0.01, 0.03, 0.1, 0.3, 0.6)
_MIDDLE, _QUIETEST, _MOST_ADVICE = 2, 1e-4, 5
# One propellant alone can raise a chamber's pressure, but leaves it under this share of its temperature.
_COLD = 1 / 3
_MEASURABLE = ("pressure", "temperature", "flow", "speed", "position", "thrust")


@dataclass(frozen=True)
class Prospect:
    """`smallest` is None where no size up to 60% would be found. `look_alikes` are at a size of 10%."""

    fault: str
    smallest: float | None
    look_alikes: tuple[str, ...]


@dataclass(frozen=True)
class Advice:
    """The faults of 10% that a sensor on `path` would newly reveal, and those that it would single out."""

    path: str
    reveals: tuple[str, ...]
    separates: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    """For hardware faults that come suddenly at `onset`. The best `advice` is first."""

    onset: float
    faults: tuple[Prospect, ...]
    advice: tuple[Advice, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def _candidates(engine: Engine, present: Sequence[Sensor]) -> list[Sensor]:
    network, measured = engine.design.network, {sensor.path for sensor in present}
    own = [sensor.path for sensor in engine.design.sensors.values()]
    others = [
        path
        for path in network.outputs
        for name, _, key in [path.rpartition(".")]
        if key in _MEASURABLE and engine.design.point[path]
        if not name
        or not (key == "thrust" or network.parts[name].is_a(Leak) or network.parts[name].is_a(Ambient))
    ]
    return [
        sensor_on(engine, path)
        for path in dict.fromkeys(own + others)
        if path not in {*measured, *network.parameters}
    ]


def _even_bins(simulator: Simulator, times: np.ndarray) -> Bins:
    signals = []
    for sensor in simulator.sensors:
        own = times[:: max(1, round(1 / (np.median(np.diff(times)) * sensor.rate))) if sensor.rate else 1]
        noise = max(sensor.noise / sensor.scale, _QUIETEST)
        signals.append(Signal(sensor, sensor.name, own, np.zeros(own.size), noise, own[:0]))
    span = times[0], times[-1]
    return Bins(Observation(Alignment(simulator.engine, simulator.start, 0.0, span), tuple(signals), 0, span))


def _require_burn(simulator: Simulator, readings: np.ndarray) -> None:
    engine, point = simulator.engine, simulator.engine.design.point
    peaks = {sensor.path: row.max() for sensor, row in zip(simulator.sensors, readings, strict=True)}
    chamber = paths_by_role(engine).get(roles.CHAMBER_PRESSURE, "").removesuffix(".pressure")
    pressure, temperature = f"{chamber}.pressure", f"{chamber}.temperature"
    if not {pressure, temperature} <= peaks.keys():
        return
    is_idle = peaks[pressure] - engine["ambient.pressure"] < SILENT * point[pressure]
    if is_idle or peaks[temperature] < _COLD * point[temperature]:
        raise InputError(
            f"{engine.name} never lights in this firing: {chamber} reaches {peaks[pressure] / 1e5:.3g} bar "
            f"and {peaks[temperature]:.0f} K, where it runs at {point[pressure] / 1e5:.3g} bar and "
            f"{point[temperature]:.0f} K. Check its schedules and settings, or plan from a steady start."
        )


def _information(
    simulator: Simulator, library: Library, bins: Bins, onset: float | None
) -> tuple[float, np.ndarray]:
    """The onset, and the products of the faults' effects by size, channel, fault and fault.

    Each channel is left to find the nuisance parameters by itself, so that channels add. That loses little,
    since a fault is measured against the same firing before it.
    """
    nuisance = Nuisance(simulator.engine, simulator.sensors, ())
    linear = linearise(simulator, nuisance, {}, bins.observation.span, np.zeros(nuisance.simulated))
    readings = bins.average(linear.times, linear.readings[None])[0]
    _require_burn(simulator, linear.readings)
    if onset is None:
        paths, roled = [sensor.path for sensor in simulator.sensors], paths_by_role(simulator.engine)
        lead = readings[paths.index(path) if (path := roled.get(roles.CHAMBER_PRESSURE, "")) in paths else 0]
        onset = float(np.round(np.mean(bins.centres[lead >= lead.max() / 2]), 1))
    slopes = np.concatenate(
        [bins.average(linear.times, linear.nuisance), nuisance.channel_patterns(readings)]
    )
    noise = bins.observation.noise
    alone = covariance_of(bins, readings, Discrepancy(noise, np.full(noise.size, _QUIETEST))).blocks
    precisions = np.linalg.inv(
        np.linalg.inv(alone) + np.einsum("pcb,pcd->cbd", slopes, slopes, optimize=True)
    )
    trials = [
        Trial({}, 0.0, (Candidate(*item, size, onset, SUDDEN),)) for size in SIZES for item in library.items()
    ]
    effects = bins.average(bins.times, simulator(bins.times, trials)) - readings
    effects = effects.reshape(len(SIZES), len(library), *readings.shape).swapaxes(1, 2)
    # A fault at which the model fails is taken to grow from the last size at which it ran.
    for row in range(len(SIZES)):
        grown = effects[row - 1] * SIZES[row] / SIZES[row - 1] if row else 0
        effects[row] = np.where(np.isnan(effects[row]), grown, effects[row])
    return onset, effects @ precisions @ effects.swapaxes(2, 3)


def _smallest(strengths: np.ndarray) -> float | None:
    """The size at which the effect, known in standard errors at each of `SIZES`, reaches `ANSWER.seen`."""
    if strengths[0] >= ANSWER.seen:
        return float(SIZES[0] * ANSWER.seen / strengths[0])
    rising = np.log(np.maximum.accumulate(strengths).clip(1e-9))
    return (
        float(np.exp(np.interp(np.log(ANSWER.seen), rising, np.log(SIZES))))
        if strengths.max() >= ANSWER.seen
        else None
    )


def _compare(products: np.ndarray, library: Library) -> tuple[np.ndarray, np.ndarray]:
    """Whether each fault is seen, and whether each other, at its best size, passes for it."""
    own = np.diagonal(products, axis1=1, axis2=2)
    weights = 1 / (1 + EFFECT.guessed[0] ** 2 * own)
    across, theirs = np.einsum("cf,cfg->fg", weights, products), weights.T @ own
    low, high = np.array([size_range(fault) for fault in library.values()]).T / SIZES[_MIDDLE]
    best = np.clip(across / theirs.clip(1e-12), low, high)
    distances = np.sum(weights * own, axis=0)[:, None] - 2 * best * across + best**2 * theirs
    paths, seen = np.array([fault.path for fault in library.values()]), own.sum(axis=0) >= ANSWER.seen**2
    return seen, (distances < ANSWER.apart**2) & seen[:, None] & (paths[:, None] != paths)


def plan(
    engine: Engine,
    sensors: Sequence[str] | None = None,
    *,
    onset: float | None = None,
    times: Any = None,
    start: Literal["rest", "steady"] = "rest",
) -> Plan:
    """The smallest size of each fault that these sensors would find, its look-alikes, and what to add.

    `times` and `start` are as in `simulate`, and `onset` is by default the middle of the burn.
    """
    times, present = (
        np.asarray(engine.design.times if times is None else times, float),
        chosen_sensors(engine, sensors and list(dict.fromkeys(sensors))),
    )
    if onset is not None and not times[0] <= onset < times[-1]:
        raise InputError(f"The onset must lie within the firing, from {times[0]:g} to {times[-1]:g} s.")
    candidates = _candidates(engine, present)
    simulator = Simulator(engine, (*present, *candidates), start, {})
    # A tank's pressure that is measured drives the model, and is not diagnosed.
    library = searched_faults(Simulator(engine, present, start, {}))
    library = {name: fault for name, fault in library.items() if fault.path not in {s.path for s in present}}
    library = {
        name: fault
        for name, fault in library.items()
        if not is_whole(fault) and "sudden" in courses_of(fault)
    }
    onset, products = _information(simulator, library, _even_bins(simulator, times), onset)
    names, now = np.array(list(library)), list(range(len(present)))
    hardware = np.array([fault.kind == "hardware" for fault in library.values()])
    strengths = np.sqrt(np.einsum("scff->fs", products[:, now]).clip(0))
    seen, alike = _compare(products[_MIDDLE, now], library)
    prospects = [
        Prospect(str(names[row]), _smallest(strengths[row]), tuple(names[alike[row]].tolist()))
        for row in np.flatnonzero(hardware)
    ]
    advice: dict[tuple, Advice] = {}
    for row, sensor in enumerate(candidates, len(present)):
        then_seen, then_alike = _compare(products[_MIDDLE, [*now, row]], library)
        gains = (then_seen & ~seen, alike.any(axis=1) & ~then_alike.any(axis=1))
        reveals, separates = (tuple(names[hardware & gain].tolist()) for gain in gains)
        if reveals or separates:
            advice.setdefault((reveals, separates), Advice(sensor.path, reveals, separates))
    best = sorted(advice.values(), key=lambda item: -len(item.reveals) - len(item.separates))
    return Plan(onset, tuple(prospects), tuple(best[:_MOST_ADVICE]))
