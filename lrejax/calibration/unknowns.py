"""What a fit looks for, each with its prior and bounds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lrejax.calibration.placing import is_unlit, timing_paths
from lrejax.calibration.points import PointCase
from lrejax.calibration.settings import PRIORS
from lrejax.components import Chamber
from lrejax.engine.definition import Value, at
from lrejax.engine.engine import Engine
from lrejax.engine.sensors import Sensor, amount, spread
from lrejax.errors import InputError, unknown_name
from lrejax.inference.alignment import Alignment, curve_paths
from lrejax.inference.cases import Case
from lrejax.inference.matching import injectors, paths_by_role, run_scatter
from lrejax.inference.ringing import is_ringing_bench, moment
from lrejax.telemetry.roles import CHAMBER_PRESSURE, THRUST

MOST_FREE = 64

Prior = Value | tuple[Value | None, Value]
Bounds = tuple[Value | None, Value | None]


class Unknown(NamedTuple):
    """A normal prior, cut off at bounds. `scale` is the size of a large change, whatever the prior is.

    By `kind`, it is:
    - "value": a parameter that all runs share, and "condition": one of the run number `case`;
    - "drift": a parameter's change per second, as a share of it, and "sensor_drift": that of a reading;
    - "shift": the time on a run's clock at which its schedules start;
    - "offset": what a sensor adds in one run, and "bias": the same for an input, within its stated bias;
    - "gain": the share by which the model's output is wrong in every run, and "cold_gain": in an unlit one.

    One that is `timing` shows only in starts and shutdowns. One that is `held` needs no slope.
    """

    kind: str
    name: str
    mean: float
    prior: float
    scale: float
    low: float = -math.inf
    high: float = math.inf
    case: int | None = None
    timing: bool = False
    held: bool = False


def sensor_of(engine: Engine, path: str) -> Sensor | None:
    return next((sensor for sensor in engine.design.sensors.values() if sensor.path == path), None)


def reference(engine: Engine, path: str) -> float:
    """The size of a parameter. For one that is zero, it is what a fault of size one would make it."""
    name, _, key = path.partition(".")
    modes = engine.design.network.parts[name].kind.failure_modes.values()
    per = next((mode.per for mode in modes if mode.parameter == key and mode.per), 1.0)
    return abs(float(engine[path])) or (float(engine[f"{name}.{per}"]) if isinstance(per, str) else per)


def duration(cases: Sequence[Case]) -> float:
    """The longest time that is fitted in one run."""
    return float(max(np.ptp(case.time[case.fitted]) for case in cases))


def drift_of(path: str, cases: Sequence[Case], kind: str = "drift") -> Unknown:
    if not duration(cases) or not all(case.run.timed for case in cases):
        raise InputError("A drift takes a firing, or a log with several steady stretches.")
    return Unknown(kind, path, 0.0, PRIORS.drift / duration(cases), PRIORS.drift / duration(cases))


def _delay_prior(engine: Engine) -> float:
    return moment(engine) if is_ringing_bench(engine) else PRIORS.delay


def _parameter(engine: Engine, path: str, prior: Prior | None, bounds: Bounds | None) -> Unknown:
    declared, unit = engine.design.network.parameter(path), engine.unit(path)
    value, size = float(engine[path]), reference(engine, path)
    scale = _delay_prior(engine) if path.endswith("delay") else PRIORS.value * size
    with at(path):
        centre, width = prior if isinstance(prior, tuple | list) else (None, prior)
        mean = value if centre is None else amount(centre, unit, size)
        usual = scale * (PRIORS.efficiency if path.endswith(".efficiency") else 1)
        deviation = usual if width is None else spread(width, unit, mean or size)
        if not deviation > 0 or not declared.admits(mean):
            raise InputError(f"Its prior needs a width above zero, and a mean that is {declared.range}.")
        low, high = (
            default if end is None or end == default else amount(end, unit, size)
            for end, default in zip(bounds or (None, None), (-math.inf, math.inf), strict=True)
        )
        low, high = max(low, declared.low + (not declared.closed) * 1e-6 * scale), min(high, declared.high)
        if not low < high:
            raise InputError(
                f"Its bounds must go from low to high, and leave values that are {declared.range}."
            )
        if (
            not low - PRIORS.contradiction * deviation <= mean <= high + PRIORS.contradiction * deviation
            and prior
        ):
            raise InputError(
                f"Its prior, {mean:.4g} ± {deviation:.2g}, contradicts its bounds, "
                f"{low:.4g} to {high:.4g} {unit}."
            )
    return Unknown("value", path, mean, deviation, scale, low, high)


def _timing(engine: Engine, path: str) -> Unknown:
    """A delay is near where the logs put it, and a speed or a volume within a factor of the file's."""
    unknown = _parameter(engine, path, None, None)
    if unknown.low > 0 or path.endswith("max_rate"):
        unknown = unknown._replace(
            low=unknown.mean / PRIORS.timing_bounds, high=unknown.mean * PRIORS.timing_bounds
        )
    return unknown._replace(prior=PRIORS.timing * unknown.scale, timing=True)


def _default_free(engine: Engine) -> list[str]:
    """What differs between units, or else the injectors' areas and the quality of combustion."""
    parts = engine.design.network.parts
    usual = [f"{name}.area" for name in injectors(engine)]
    return list(engine.design.unit_scatter) or usual + [
        f"{n}.efficiency" for n, x in parts.items() if x.is_a(Chamber)
    ]


def _of_runs(
    engine: Engine, cases: Sequence[Case], alignments: Sequence[Alignment], fits_timing: bool
) -> Iterator[Unknown]:
    """Each start's shift in time, and how wrong the outputs of a cold flow are.

    With logged commands, the valves' delays stand for the first start's shift.
    """
    roled = paths_by_role(engine)
    for place, (case, alignment) in enumerate(zip(cases, alignments, strict=False)):
        if alignment.start == "rest" and (place or not (case.commands and fits_timing)):
            delay = _delay_prior(engine)
            prior = min(PRIORS.jitter, delay) if case.commands else delay
            yield Unknown("shift", "", 0.0, prior, delay / 2, case=place, timing=bool(case.commands))
        for path in case.measured if is_unlit(alignment) else ():
            error = PRIORS.cold_flow[path in (roled.get(CHAMBER_PRESSURE), roled[THRUST])]
            if error == PRIORS.cold_flow[0] and all(map(is_unlit, alignments)):
                continue
            yield Unknown("cold_gain", path, 0.0, error, error, case=place)


def _offsets(engine: Engine, cases: Sequence[Case], names: Sequence[str]) -> Iterator[Unknown]:
    known = dict.fromkeys(name for case in cases for name in case.channels.values())
    for name in set(names) - {"*", *known}:
        raise unknown_name("matched channel", name, known)
    for place, case in enumerate(cases):
        for path, values in (case.measured | {path: x for path, (_, x) in case.inputs.items()}).items():
            scale = PRIORS.offset * float(np.nanmax(np.abs(values))) or 1.0
            if case.channels[path] in names or ("*" in names and path in case.measured):
                yield Unknown("offset", path, 0.0, scale, scale, case=place)
            elif path in case.inputs and (sensor := sensor_of(engine, path)) and sensor.bias:
                yield Unknown("bias", path, 0.0, sensor.bias, scale, case=place)


def choose_unknowns(
    engine: Engine,
    cases: Sequence[Case],
    alignments: Sequence[Alignment],
    *,
    free: Sequence[str] | None,
    drift: Sequence[str],
    per_run: Sequence[str],
    priors: Mapping[str, Prior],
    bounds: Mapping[str, Bounds],
    offsets: Sequence[str],
) -> list[Unknown]:
    """All but the gains that runs share.

    What `[scatter.run]` lists and no channel gives is a condition too.
    """
    design = engine.design
    driven = {*cases[0].inputs, *(design.controls.get(path) for path in cases[0].inputs)}
    for path in sorted({*(free or ()), *drift, *per_run, *priors, *bounds} & driven):
        raise InputError(f"{path} is driven by a channel, so it cannot be fitted.")
    for path in sorted({*(free or ()), *drift} & {*per_run}):
        raise InputError(f"{path} cannot both be shared by the runs and differ between them.")
    delays = [path.replace(".command", ".delay") for case in cases for path in case.commands]
    fits_timing = free is None or not all(engine[path] for path in delays)
    if free is None:
        pairs = zip(alignments, cases, strict=False)
        curves = [path for alignment, case in pairs for path in curve_paths(alignment, case.inputs)]
        free = [path for path in (*_default_free(engine), *curves) if path not in {*driven, *per_run}]
    stated = (path for path in (*priors, *bounds) if path not in per_run and path not in design.run_scatter)
    shared = dict.fromkeys([*free, *drift, *stated])
    if not 1 <= len({*shared, *per_run}) <= MOST_FREE:
        raise InputError(f"Name from 1 to {MOST_FREE} parameters to fit.")

    unknowns = [_parameter(engine, path, priors.get(path), bounds.get(path)) for path in shared]
    timing = [path for path in timing_paths(engine, cases) if fits_timing and path not in {*shared, *per_run}]
    unknowns += [_timing(alignments[0].engine, path) for path in timing]
    if any(map(is_unlit, alignments)):
        mists = [path for path in design.parameters if path.endswith(".evaporation") and path not in shared]
        unknowns += [_parameter(engine, path, 0.5, None) for path in mists]
    unknowns += [drift_of(path, cases) for path in dict.fromkeys(drift)]
    has_schedules = not isinstance(cases[0], PointCase) and cases[0].ignition is not None
    scattered = {
        path: width
        for path, width in (run_scatter(engine) if len(alignments) > 1 else design.run_scatter).items()
        if width
        and path not in {*shared, *driven, *per_run, *timing}
        and (has_schedules or not path.endswith(".delay"))
    }
    for path in (*dict.fromkeys(per_run), *scattered):
        unknown = _parameter(engine, path, priors.get(path, scattered.get(path)), bounds.get(path))
        unknowns += [unknown._replace(kind="condition", case=place) for place in range(len(cases))]
    return [*unknowns, *_offsets(engine, cases, offsets), *_of_runs(engine, cases, alignments, fits_timing)]
