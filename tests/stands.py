"""Logs as other teams' stands write them: many kinds of engine, logger and column, with a known truth."""

from typing import NamedTuple

import numpy as np

from lrejax import Channel, Run
from lrejax.telemetry.roles import guess_role

from .firings import AMBIENT, fed, ramp

PRESSURE_UNITS = {"bar": 1.0, "psi": 14.5038, "kPa": 100.0, "Pa": 1e5, "MPa": 0.1}


class Log(NamedTuple):
    """`burn` is its (start, end) on the run's clock, or None."""

    run: Run
    burn: tuple[float, float] | None
    description: str


def _curve(generator, kind):
    """Thrust over its peak, against the share of the burn that has passed."""
    rise = generator.uniform(0.01, 0.12)
    knots = {
        "neutral": ([0, rise, 0.85, 1], [0, 1, 0.9, 0]),
        "progressive": ([0, rise, 0.75, 0.9, 1], [0, 0.45, 1, 0.15, 0]),
        "regressive": ([0, rise, 0.4, 0.8, 1], [0, 1, 0.8, 0.25, 0]),
        "triangle": ([0, 0.2, 0.5, 0.8, 1], [0, 0.2, 1, 0.2, 0]),
        "hybrid": ([0, rise / 2, 0.55, 0.6, 0.8, 1], [0, 1, 0.7, 0.3, 0.1, 0]),
    }
    return lambda share: np.interp(share, *knots[kind])


def _decoys(generator, time, shape, start, end):
    noise = generator.standard_normal((4, time.size))
    span = end - start
    columns = {
        "temperature": 20 + 40 * ramp(time, start + 0.3 * span, 3 * span + 5) + 0.2 * noise[0],
        "thrust_integral": np.cumsum(shape) * 3.0,
        "battery": 12.4 - 0.001 * time - 0.4 * ((time > start - 1) & (time < start)) + 0.01 * noise[1],
        "thrust spare": 0.2 + 0.1 * (time > generator.uniform(*time[[0, -1]])) + 0.002 * noise[2],
        "aux": 512 + 3 * noise[3],
        "sample": np.arange(time.size) % 256.0,
        "armed": 1.0 * ((time > start - 2) & (time < end + 2)),
    }
    return {name: (values, "") for name, values in columns.items() if generator.random() < 0.35}


def _motor(generator):
    """A solid or hybrid motor on a load cell, at times with a pressure."""
    kind = generator.choice(["neutral", "progressive", "regressive", "triangle", "hybrid", "idle"])
    span, rate = generator.choice([0.8, 1.5, 3, 6, 12]), generator.choice([10, 20, 80, 500])
    before, after = generator.choice([0.02, 2, 10, 100, 600], 2, p=[0.15, 0.3, 0.3, 0.15, 0.1])
    rate = min(rate, 50_000 / (before + span + after))
    time = np.arange(0, max(before + span + after, 20 / rate), 1 / rate)
    shape = 0 * time if kind == "idle" else _curve(generator, kind)((time - before) / span)
    peak, noise = 10 ** generator.uniform(1.3, 3.7), generator.choice([0.001, 0.004, 0.015])
    shift = 0 if kind == "idle" else generator.choice([0, 0, -0.04, 0.03, 0.15])
    force = shape + shift * ramp(time, before + 0.8 * span, 0.2 * span) * (after > 1)
    force += generator.choice([0, 0.05]) * time / 600 + noise * generator.standard_normal(time.size)
    force = np.minimum(force, generator.choice([9, 9, 9, 0.8]))
    columns = {"thrust": (peak * force, "N")}
    if generator.random() < 0.4:
        columns["thrust"] = (
            np.round(generator.choice([-1, 1]) * 2e5 * force + generator.uniform(-8e6, 8e6)),
            "",
        )
    if generator.random() < 0.4:
        unit = generator.choice(list(PRESSURE_UNITS))
        bars = 40 * (shape + noise / 2 * generator.standard_normal(time.size)) + generator.choice(
            [0, AMBIENT]
        )
        columns["chamber pressure"] = (bars * PRESSURE_UNITS[unit], unit)
    lit = time[shape > 0.1]
    burn = (lit[0] - 0.5 / rate, lit[-1] + 0.5 / rate) if lit.size else None
    return time, columns | _decoys(generator, time, shape, before, before + span), burn, kind


def _liquid(generator):
    """A pressure-fed engine, lit or not, with absolute pressures."""
    is_lit, unit = generator.random() < 0.6, generator.choice(list(PRESSURE_UNITS))
    run = fed(
        lambda t: is_lit + 0 * t,
        level=generator.uniform(12, 25),
        rate=generator.choice([50, 200]),
        seed=generator.integers(9999),
        tank=lambda t: 1 - 0.1 * ramp(t, 2, 6),
    )
    columns = {
        name: (c.values, c.unit) if c.unit != "bar" else ((c.values + AMBIENT) * PRESSURE_UNITS[unit], unit)
        for name, c in run.channels.items()
    }
    time = run["pc"].time
    decoys = _decoys(generator, time, run["thrust"].values, 2, 8) if is_lit else {}
    return time, columns | decoys, (2, 8.1) if is_lit else None, "liquid" if is_lit else "cold flow"


def named_run(time, columns, timed=True):
    """`columns` has the values and the unit of each name. Roles are guessed, as reading a file does."""
    roles = {name: guess_role(name, unit) for name, (_, unit) in columns.items()}
    channels = {
        name: Channel(name, time, values, unit, roles[name], role_guessed=roles[name] is not None)
        for name, (values, unit) in columns.items()
    }
    return Run("log", channels, timed=timed)


def unseen_log(seed):
    """Its names are kept, kept without units, replaced by tags with units, or stripped of both."""
    generator = np.random.default_rng(seed)
    time, columns, burn, kind = (_motor if generator.random() < 0.6 else _liquid)(generator)
    naming = generator.choice(["named", "no units", "tags", "stripped"])
    timed, origin = generator.random() < 0.85, generator.choice([0, 3726.5, 1.7e9])
    clock = time + origin if timed else np.arange(time.size, dtype=float)
    written = {}
    for number, name in enumerate(generator.permutation(list(columns)).tolist()):
        values, unit = columns[name]
        if generator.random() < 0.2 and time.size > 200:
            values = values.copy()
            values[generator.choice(time.size, 3)] = generator.choice([-9999, 999999, np.nan])
        name = name if naming in ("named", "no units") else f"ch{number}"
        written[name] = values, str(unit) if naming in ("named", "tags") else ""
    run = named_run(clock, written, bool(timed))
    return Log(run, burn and tuple(np.interp(burn, time, clock)), f"{seed}: {kind}, {naming}")


def outcome(result, burn):
    if result.verdict == "not_reviewed":
        return "declined"
    if not (result.burns and burn):
        return "wrong" if result.burns or burn else "right"
    start, end, length = result.burns[0].span[0], result.burns[-1].span[1], burn[1] - burn[0]
    return "right" if abs(start - burn[0]) <= length / 10 and abs(end - burn[1]) <= length / 4 else "wrong"
