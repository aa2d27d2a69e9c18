"""Lining a log up with the engine's schedules, whatever its clock and the length of its burn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lrejax.components import Valve
from lrejax.engine.design import sequence_end
from lrejax.engine.engine import Engine
from lrejax.errors import SolveError
from lrejax.inference.commands import Command, commanded_clock, driven, end_levels, passes
from lrejax.inference.forward import POINTS, fire_as_scheduled
from lrejax.inference.matching import Series
from lrejax.inference.settings import TIMING
from lrejax.inference.zeros import resting_value

# The levels of a line whose dwelling at a low reading may be a purge.
_UNTHROTTLED = np.ones(2)


@dataclass(frozen=True, eq=False)
class Alignment:
    """The engine's clock reads zero at `origin` on the log's. `span` is what is modelled, on the engine's.

    `engine` has the schedules as the log ran them, with a shutdown that is `overrun` later than the file's.
    From a "steady" `start` they are not used.
    """

    engine: Engine
    start: str
    origin: float
    span: tuple[float, float]
    overrun: float = 0.0
    note: str = ""


def curve_paths(alignment: Alignment, inputs: Mapping[str, Series]) -> tuple[str, ...]:
    """The parameters of the curve of each valve that its schedule, or one of the `inputs`, throttles."""
    engine, paths = alignment.engine, []
    for path, (time, values) in {**(engine.schedules if alignment.start == "rest" else {}), **inputs}.items():
        name, _, key = path.partition(".")
        if key != "command" or not engine.design.network.parts[name].is_a(Valve):
            continue
        shares = np.interp(np.linspace(time[0], time[-1], POINTS), time, values / (values.max() or 1))
        if np.ptp(time) * np.mean(np.abs(shares - 0.5) < 0.4) > TIMING.throttling:
            shape = "exponent" if f"{name}.exponent" in engine.parameters else "curvature"
            paths += [f"{name}.{shape}", f"{name}.deadband"]
    return tuple(paths)


def _moments(time: np.ndarray, rise: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
    """When a reading passes half its rise, when it last does, and when it has all but died.

    `levels` are the shares of its peak at which it starts and stops, by default as it shows them.
    """
    start, stop = end_levels((time, rise)) if levels is None else levels
    up, down, low = (np.abs(rise) >= x * np.abs(rise).max() for x in (start / 2, stop / 2, TIMING.dead))
    last = np.flatnonzero(down)[-1]
    # What stirs it again once it has died is a purge.
    dead = last + np.argmin(np.append(low[last + 1 :], False))
    return time[[np.argmax(up), last, dead]]


def _may_be_purged(rises: Mapping[str, Series], paths: Sequence[str], cutoff: float) -> set[str]:
    """The pressures among `paths` that fall below half at the lead's cut-off.

    None, if each keeps the drop that it had over the lead, as it does when a flame goes out behind venturis.
    """

    def level(path: str, start: float) -> float:
        return float(np.median(np.interp(np.linspace(start, start + TIMING.moved), *rises[path])))

    lead, before = next(iter(rises)), cutoff - TIMING.shutdown
    drops = {
        x: level(x, before) - level(lead, before) for x in paths if x != lead and x.endswith(".pressure")
    }
    kept = (level(x, cutoff + TIMING.moved) > TIMING.kept_drop * drop for x, drop in drops.items())
    if lead.endswith(".pressure") and all(kept):
        return set()
    return {x for x in drops if _moments(*rises[x], _UNTHROTTLED)[1] < cutoff + TIMING.moved}


def _shutdown(engine: Engine, start: float, end: float) -> float:
    """The first point of the schedules that belongs to the shutdown of a burn between these times."""
    earliest = max(end - TIMING.shutdown, (start + end) / 2)
    return float(
        min(
            (t for times, _ in engine.schedules.values() for t in times if earliest <= t <= end),
            default=earliest,
        )
    )


def _overrun(engine: Engine, shutdown: float, overrun: float) -> Engine:
    """The engine with the points of its schedules from `shutdown` on so much later."""
    if not overrun:
        return engine
    schedules = {}
    for path, (times, factors) in engine.schedules.items():
        kept = (times >= shutdown) | (times < shutdown + overrun)
        schedules[path] = (times + overrun * (times >= shutdown))[kept], factors[kept]
    return replace(
        engine,
        schedules={
            path: line if line[0].size else engine.schedules[path] for path, line in schedules.items()
        },
    )


class _Timetable:
    """When the channels rise and fall, in the log and in the model with the file's values for its inputs."""

    def __init__(
        self, engine: Engine, rises: Mapping[str, Series], inputs: Sequence[str], end: float
    ) -> None:
        times, paths = np.linspace(0, end, POINTS), list(rises)
        readings, message = fire_as_scheduled(engine, paths, inputs, times)
        if np.isnan(readings).any():
            raise SolveError(f"{engine.name} cannot be fired: {message}")
        readings -= np.array([[resting_value(engine, path) or 0.0] for path in paths])
        levels = [end_levels((times, row)) for row in readings]
        own = np.array([_moments(times, *pair) for pair in zip(readings, levels, strict=True)])
        self.cutoff, self.shuts_down = float(own[0, 1]), bool(own[0, 2] < end)
        self.shutdown = _shutdown(engine, own[0, 0], self.cutoff)
        # Channels that rise and fall with the lead vote, so that no one sensor's fault sets the clock.
        idle = np.abs(readings[:, 0]) < TIMING.dead * np.abs(readings).max(axis=1)
        idle &= np.array([np.abs(rise).max() for _, rise in rises.values()]) > 2 * TIMING.dead * np.abs(
            readings
        ).max(axis=1)
        voters = np.flatnonzero(idle & (np.abs(own - own[0])[:, ::2].max(axis=1) < TIMING.moved / 2))
        chosen = voters if voters.size >= 3 else np.array([0])
        lines, logged = (
            [rises[paths[row]] for row in chosen],
            np.array([_moments(*x, level) for x, level in zip(rises.values(), levels, strict=True)]),
        )
        purged = _may_be_purged(rises, [paths[row] for row in voters], float(logged[0, 1]))
        for row in (row for row in voters if paths[row] in purged):
            logged[row, 2] = min(logged[row, 2], logged[0, 2] + TIMING.moved / 2 + own[row, 2] - own[0, 2])
        self.by_ignition, _, self.by_cutoff = np.median((logged - own)[chosen], axis=0).tolist()
        self.last = float(np.median(logged[chosen, 2]))
        # Propellant that flows on well after the chamber has died was not cut off.
        for row in voters:
            if self.last + TIMING.moved < logged[row, 2] < rises[paths[row]][0][-1] - TIMING.moved / 2:
                self.by_cutoff, self.last = float((logged - own)[row, 2]), float(logged[row, 2])
        later = np.concatenate([time[time > self.last][:1] for time, _ in lines])
        gap = max(TIMING.moved / 2, 5 * np.median(np.diff(lines[0][0])))
        # A record that ends or breaks off with the engine running says only that it had not cut off.
        self.has_cutoff = bool(later.size and later.min() - self.last <= gap)


def _before_cutoff(engine: Engine, rises: Mapping[str, Series]) -> float:
    """When the mainstage ends, or infinity if most channels that would show a cut-off show none."""
    lines = [line for path, line in rises.items() if resting_value(engine, path) is not None]
    stopping = [(time, rise) for time, rise in lines if _moments(time, rise)[2] < time[-1]]
    if 2 * len(stopping) <= len(lines):
        return np.inf
    # Propellant that flows on well after the chamber has died was not cut off.
    halves = np.array(
        [_moments(*line, _UNTHROTTLED if row else None)[1] for row, line in enumerate(stopping)]
    )
    typical = np.argsort(halves)[halves.size // 2]
    time, rise = stopping[typical if halves[typical] > halves[0] + TIMING.moved else 0]
    first, half, _ = _moments(time, rise)
    recent = np.abs(rise)[(time >= max(first, half - 3 * TIMING.shutdown)) & (time <= half)]
    return float(time[np.abs(rise) >= 0.95 * np.median(recent)][-1] - _valve_time(half - first))


def _after_start(time: np.ndarray, rise: np.ndarray) -> float:
    """When the mainstage begins."""
    half, last, _ = _moments(time, rise)
    # A prestage or a propellant's lead may pass half the rise, and dwell there.
    main = np.median(np.abs(rise)[(time >= half) & (time <= last)])
    half = max(half, float(time[np.abs(rise) >= TIMING.part_power[1] * main][0]))
    early = np.abs(rise)[(time >= half) & (time <= min(last, half + TIMING.shutdown))]
    return float(time[np.abs(rise) >= 0.95 * np.median(early)][0] + _valve_time(last - half))


def _valve_time(burn: float) -> float:
    return min(TIMING.valve_time, TIMING.valve_share * burn)


def _by_commands(
    engine: Engine, rises: Mapping[str, Series], inputs: Sequence[str], commands: Mapping[str, Command]
) -> list[Alignment]:
    """A valve whose delay the file does not state may take any time to answer."""
    origin, overrun = commanded_clock(engine, commands)
    shutdown = max((t[-1] for path, (t, _) in engine.schedules.items() if path in commands), default=0.0)
    stated = driven(_overrun(engine, shutdown - TIMING.shutdown, overrun), commands, origin)
    time, rise = next(iter(rises.values()))
    shut = np.fmax.reduce([passes(command.line)[1] for command in commands.values()])
    end = (
        float(np.fmin(np.fmax(_moments(time, rise)[2], shut), shut + TIMING.tail_off))
        - origin
        + TIMING.tail_off
    )
    # With no schedule in the file, the whole of the logged burn overruns it.
    overrun = overrun if shutdown else float(np.nan_to_num(shut - origin))
    lag = _Timetable(stated, rises, inputs, end).by_ignition - origin
    delays = [path.replace(".command", ".delay") for path in commands]
    lagging = stated.set({path: engine[path] + lag for path in delays})
    is_stated = any(engine[path] for path in delays)
    engines = [stated, lagging] if is_stated or abs(lag) < TIMING.moved / 2 else [lagging]
    engines = engines[:1] if abs(lag) < TIMING.punctual else engines
    return [
        Alignment(x, "rest", origin, (-TIMING.margin, end - TIMING.tail_off / 2), overrun) for x in engines
    ]


def alignments(
    engine: Engine,
    lines: Mapping[str, Series],
    inputs: Sequence[str],
    commands: Mapping[str, Command],
    from_rest: bool,
) -> list[Alignment]:
    """The ways to put a log on the engine's clock, the plainest first. The first of its SI `lines` leads."""
    rises = {path: (t, x - (resting_value(engine, path) or 0.0)) for path, (t, x) in lines.items()}
    if commands:
        return _by_commands(engine, rises, inputs, commands)
    lead, end = (
        next(iter(rises.values())),
        max(float(engine.design.times[-1]), sequence_end(engine.schedules)),
    )
    first, running = float(lead[0][0]), _before_cutoff(engine, rises)
    if from_rest and not engine.schedules:
        first = _after_start(*lead)
    mainstage = Alignment(engine, "steady", first, (0.0, running - first))
    if not engine.schedules:
        note = "Neither the engine's file nor the log has its valve sequence, so only the mainstage is used."
        return [replace(mainstage, note=note * from_rest)]
    if not from_rest and np.isinf(mainstage.span[1]):
        return [mainstage]
    table = _Timetable(engine, rises, inputs, end)

    def moved(origin: float, overrun: float, last: float = np.inf, note: str = "") -> Alignment:
        span = -TIMING.margin, min(end + overrun + TIMING.margin, last - origin)
        if abs(overrun) > TIMING.punctual:
            note = f"The burn's length is not the file's: the shutdown is moved by {overrun:+.2f} s."
        return Alignment(_overrun(engine, table.shutdown, overrun), "rest", origin, span, overrun, note)

    origin = table.by_ignition
    if not from_rest:
        # It opens in mid-burn, and only its cut-off can say how far the start had come.
        return [moved(table.by_cutoff, 0.0)] * (table.shuts_down and first > table.by_cutoff) + [mainstage]
    if not table.shuts_down:
        return [replace(moved(origin, 0.0), span=(-TIMING.margin, running - origin))]
    if not table.has_cutoff:
        overrun = table.last - origin - table.shutdown
        return [moved(origin, overrun * (table.last - origin > table.cutoff + TIMING.moved), table.last)]
    overrun = table.by_cutoff - origin
    if any(
        np.any((t >= table.shutdown + overrun) & (t < table.shutdown)) for t, _ in engine.schedules.values()
    ):
        note = f"It cuts off at {table.last:.6g} s, too early for the engine's shutdown to be moved there."
        return [moved(origin, 0.0, note=note)]
    stretched = [moved(origin, overrun)] * (abs(overrun) > TIMING.punctual)
    # A fault may have moved the ignition. If the clock is the sequence's own, the cut-off then says so.
    punctual = moved(float(np.median([origin, table.by_cutoff, 0])), 0.0)
    return [punctual, *stretched] if abs(overrun) < TIMING.moved else stretched
