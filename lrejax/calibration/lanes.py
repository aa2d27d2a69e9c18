"""One run of the engine as a function of numbers alone, so that every fit of it shares one compilation."""

import dataclasses
import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrejax.engine.engine import Engine
from lrejax.engine.faults import Fault, code_of
from lrejax.simulation.firing import simulate
from lrejax.simulation.sensing import lagged
from lrejax.simulation.steady import steady

_TOLERANCE = 1e-5


class Plan(NamedTuple):
    """What the compiled code depends on. `start` is "rest", "steady" or "points"."""

    start: str
    paths: tuple[str, ...]
    inputs: tuple[str, ...]
    max_steps: int | None


class Lane(NamedTuple):
    """`settings` holds the parameters, a rate of drift for each, the shift, and each input's offset.

    Only the rates at the places `drifting` count. `time` and `knots` are on the schedules' clock, as is
    `origin`, when the drifts are zero. `knots` and `levels` have a row for each input.
    """

    settings: Any
    drifting: Any
    time: Any
    origin: Any
    knots: Any
    levels: Any


def _drifted(lane: Lane, sizes: Array, time: Array) -> Array:
    """The parameters at a time. One with a size above zero drifts by shares of that, not of itself."""
    values, rates = lane.settings[: len(sizes)], lane.settings[len(sizes) : 2 * len(sizes)]
    change = rates * (time - lane.origin)
    return jnp.where(sizes > 0, values + sizes * change * (time >= lane.origin), values * (1 + change))


def _with(engine: Engine, values: Array) -> Engine:
    return dataclasses.replace(engine, parameters=dict(zip(engine.design.parameters, values, strict=True)))


def _points(plan: Plan, engine: Engine, sizes: Array, lane: Lane) -> tuple[Array, Any]:
    def point(time: Array, levels: Array) -> tuple[Array, Any]:
        given = dict(zip(plan.inputs, levels - lane.settings[2 * len(sizes) + 1 :], strict=True))
        hold = {path: given.pop(path) for path in plan.inputs if path not in engine.parameters}
        found = steady(_with(engine, _drifted(lane, sizes, time)).set(given), hold=hold, outputs=plan.paths)
        return jnp.stack([found[path] for path in plan.paths]), found.status

    outputs, status = jax.vmap(point)(lane.time, lane.levels.T)
    return outputs, jax.tree.map(lambda leaf: leaf[jnp.argmax(status.cause > 0)], status)


def _firing(plan: Plan, engine: Engine, sizes: Array, lane: Lane) -> tuple[Array, Any]:
    first, last = (_drifted(lane, sizes, lane.time[end]) for end in (0, -1))
    codes = jnp.array([code_of(path) for path in engine.design.parameters])

    def drift(place: Array) -> Fault:
        # As a fault, a drift can be on any parameter without another compilation.
        adds = sizes[place] > 0
        factor = jnp.where(adds, 1.0, last[place] / jnp.where(adds, 1.0, first[place]))
        onset = jnp.where(adds, lane.origin, lane.time[0])
        offset = adds * (last[place] - first[place])
        fault = Fault("", factor=factor, offset=offset, onset=onset, ramp=lane.time[-1] - onset)
        return eqx.tree_at(lambda fault: fault.code, fault, codes[place])

    shift, offsets = lane.settings[2 * len(sizes)], lane.settings[2 * len(sizes) + 1 :]
    schedules = {path: (knots + shift, factors) for path, (knots, factors) in engine.schedules.items()}
    firing = simulate(
        dataclasses.replace(_with(engine, first), schedules=schedules),
        lane.time,
        faults=[drift(place) for place in lane.drifting],
        inputs={path: (lane.knots[i], lane.levels[i] - offsets[i]) for i, path in enumerate(plan.inputs)},
        start="rest" if plan.start == "rest" else "steady",
        outputs=plan.paths,
        tolerance=_TOLERANCE,
        max_steps=plan.max_steps,
        redlines=False,
    )
    lags = {sensor.path: sensor.lag for sensor in engine.design.sensors.values()}
    outputs = jnp.stack([firing[path] for path in plan.paths], axis=1)
    return lagged(lane.time, outputs, np.array([lags.get(path, 0.0) for path in plan.paths])), firing.status


def run_lane(plan: Plan, engine: Engine, sizes: Array, lane: Lane) -> tuple[Array, Any]:
    """Outputs of shape (samples, paths), as sensors with their lags would give them, and the status."""
    return (_points if plan.start == "points" else _firing)(plan, engine, sizes, lane)


@functools.partial(jax.jit, static_argnames="plan")
def run_lanes(plan: Plan, engine: Engine, sizes: Array, lanes: Lane) -> tuple[Array, Any]:
    return jax.vmap(functools.partial(run_lane, plan, engine, sizes))(lanes)
