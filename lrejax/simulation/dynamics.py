"""`dynamics`: an engine's equations with no solver attached."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrejax.compiler.kernel import Kernel
from lrejax.engine.caching import jit_per_design, per_design
from lrejax.engine.design import Design
from lrejax.engine.engine import Engine
from lrejax.engine.faults import Fault
from lrejax.errors import InputError
from lrejax.runtime import require_64_bit, settings
from lrejax.simulation.equations import as_state, driven, refuse_switches, state_scales
from lrejax.simulation.firing import Integration, checked_faults, for_diffrax
from lrejax.simulation.inputs import Inputs, is_constant, with_inputs
from lrejax.simulation.results import Result, chosen_outputs
from lrejax.simulation.status import Status
from lrejax.simulation.steady import steady, steady_model
from lrejax.units import to_si

# Of the solver, within one call of `step`. A gradient sets aside memory for all of them.
_MOST_STEPS = 2000


class Dynamics(eqx.Module):
    """A state `y` is a vector in the order of `states`, each of order one: `y * scales` is SI.

    So one tolerance suits them all, which stock implicit solvers need. All else is SI, and `t` is in seconds.

    `inputs` maps parameters' paths to values, functions of (t, y), channels, or pairs of times and values.
    Parameters that it leaves out keep the engine's value or schedule.
    """

    engine: Engine
    faults: tuple[Fault, ...]

    def __repr__(self) -> str:
        return f"Dynamics({self.engine.name!r}, {len(self.states)} states)"

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(path.replace("._", ".") for path in self.engine.design.network.states)

    @property
    def guess(self) -> Array:
        """The state at the design point."""
        design = self.engine.design
        return jnp.array([design.point[path] for path in design.network.states]) / self.scales

    @property
    def scales(self) -> Array:
        """The unit of each state, in SI: its value at the design point, or else a typical size."""
        return jnp.asarray(state_scales(self.engine.design))

    def state(self, source: Result | Literal["rest", "steady"]) -> Array:
        """The state at rest or at a steady point, or a row for each time of a firing."""
        if isinstance(source, str) and source in ("rest", "steady"):
            return (
                self.state(steady(self.engine)) if source == "steady" else _at_rest(self.engine, self.faults)
            )
        if not isinstance(source, Result) or source.state is None:
            raise InputError("Give 'rest', 'steady', or a steady point or a firing with all of its outputs.")
        if list(source.design.network.states) != list(self.engine.design.network.states):
            raise InputError(f"{source.design.name} has other states than {self.engine.name}.")
        return source.state / self.scales

    def vector_field(self, t: Any, y: Array, inputs: Mapping[str, Any] | None = None) -> Array:
        """dy/dt. It checks no limit or redline."""
        refuse_switches(self.engine.design)
        return _rates(*self._at(t, y, inputs))

    def outputs(
        self, t: Any, y: Array, inputs: Mapping[str, Any] | None = None, paths: Sequence[str] | None = None
    ) -> dict[str, Array]:
        """The outputs at these `paths`, or all of them. A failed state gives NaN, with zero derivatives."""
        design = self.engine.design
        network, stored = design.network, chosen_outputs(design, paths)
        values = dict(zip(stored, _outputs(*self._at(t, y, inputs), paths=stored), strict=True))
        known = (alias for alias, path in network.aliases.items() if path in values)
        return {path: values[network.output(path)] for path in paths or [*stored, *known]}

    def residual(self, y: Array, inputs: Mapping[str, Any] | None = None) -> Array:
        """The balances that `steady` solves, each of order one. No schedule or fault acts on them."""
        if not all(map(is_constant, (inputs or {}).values())):
            raise InputError("A steady point takes only constant inputs.")
        return _residual(self.engine.set(inputs or {}), as_state(self.engine.design, y))

    def step(
        self,
        t: Any,
        y: Array,
        inputs: Mapping[str, Any] | None,
        dt: Any,
        *,
        tolerance: float | None = None,
        max_steps: int = _MOST_STEPS,
    ) -> Array:
        """The state `dt` later, by as many steps of the tuned solver as `tolerance` needs.

        A failure raises `SolveError`. Under `jit`, `vmap` or `scan`, and after a redline, the state is NaN.
        """
        engine, given = with_inputs(self.engine, inputs)
        how = Integration.chosen(engine, given, None, tolerance, max_steps, brief=True)
        times = _as_time(t), as_state(engine.design, y), _as_time(dt)
        state, status = _step[how.solver is None](engine, self.faults, given.traced(engine), *times, how=how)
        return self.guess if status.rejects_draw() else state

    def linearize(
        self, t: Any, y: Array, inputs: Mapping[str, Any] | None = None, outputs: Sequence[str] | None = None
    ) -> tuple[Array, Array, Array, Array]:
        """A, B, C and D: the derivatives of the rates and of the `outputs`, by the state and by the inputs.

        B and D have a column for each constant input, in order. A function's feedback is in A and C.
        """
        inputs = dict(inputs or {})
        held = {path: value for path, value in inputs.items() if is_constant(value)}
        engine = self.engine.set(held)

        def both(y: Array, u: Array) -> tuple[Array, Array]:
            moved = inputs | dict(zip(held, u, strict=True))
            read = self.outputs(t, y, moved, outputs)
            return self.vector_field(t, y, moved), jnp.array([read[path] for path in outputs or read])

        point = as_state(engine.design, y), jnp.array([engine[path] for path in held], float)
        (a, b), (c, d) = jax.jacfwd(both, (0, 1))(*point)
        return a, b, c, d

    def _at(self, t: Any, y: Array, inputs: Mapping[str, Any] | None) -> tuple[Any, ...]:
        t, y = _as_time(t), as_state(self.engine.design, y)
        engine, given = with_inputs(self.engine, inputs)
        parameters = engine.parameters | given.fed_back(t, y)
        return dataclasses.replace(engine, parameters=parameters), self.faults, given._replace(laws={}), t, y


def dynamics(engine: Engine, *, faults: Sequence[Fault] | Fault = ()) -> Dynamics:
    """The equations of an engine as a pytree, for diffrax, optimistix or a loop of your own."""
    require_64_bit()
    if engine.design.mounts:
        raise InputError(f"{engine.name} is a vehicle, which `simulate` flies. Use the file of its engine.")
    return Dynamics(engine, checked_faults(faults, engine))


def _as_time(time: Any) -> Array:
    if np.ndim(time):
        raise InputError("A time is one number of seconds. For several, use jax.vmap or lax.scan.")
    return jnp.asarray(to_si(time, "s") if isinstance(time, str) else time, float)


@jit_per_design
def _at_rest(engine: Engine, faults: tuple[Fault, ...]) -> Array:
    return driven(engine, faults, Inputs({}, {})).first_state(jnp.zeros(()), "rest")[0] / state_scales(
        engine.design
    )


@jit_per_design
def _rates(engine: Engine, faults: tuple[Fault, ...], inputs: Inputs, t: Array, y: Array) -> Array:
    problem, scales = driven(engine, faults, inputs), state_scales(engine.design)
    y = y * scales
    if settings.plain_jax:  # A debugger and a search for NaN then see the components' own lines.
        return jnp.stack(problem.model.rates(list(y), problem.arguments(t, y))[:-1]) / scales
    return problem.rates(t, y) / scales


def _read(engine: Engine, faults: tuple[Fault, ...], inputs: Inputs, t: Array, y: Array, paths: tuple) -> Any:
    problem = driven(engine, faults, inputs)
    y, trusted = y * problem.model.scales, jnp.isfinite(y).all()
    return problem.model.reader(paths, True)[0](trusted, y, *problem.arguments(t, y))


_outputs = jit_per_design(_read, static_argnames="paths")


@per_design
def _balances(design: Design) -> Kernel:
    network, trainables, weights = design.network, design.trainables, steady_model(design, ()).weights
    count = len(design.parameters)

    def balances(y: Array, *arguments: Array) -> list[Array]:
        states = dict(zip(network.states, y * state_scales(design), strict=True))
        values = dict(zip(design.parameters, arguments, strict=False)) | trainables.values(arguments[count:])
        assembly = network.assemble(values | {path: states[path] for path in network.unknowns}, settled=True)
        found = assembly.collect("balances")
        rows = {
            path: (states[path] - assembly[path]) / x
            for path, x in zip(states, state_scales(design), strict=True)
        }
        rows |= {path: weight * found[path] for path, weight in zip(network.unknowns, weights, strict=True)}
        return [jnp.stack(list(rows.values()))]

    return Kernel(balances, [(len(network.states),), *[()] * count, *trainables.shapes])


@jit_per_design
def _residual(engine: Engine, y: Array) -> Array:
    parameters = (engine.parameters[path] for path in engine.design.parameters)
    return _balances(engine.design)(y, *parameters, *jax.tree.leaves(engine.arrays))[0]


class _Step(NamedTuple):
    state: Array
    status: Status


def _advance(
    engine: Engine, faults: tuple[Fault, ...], inputs: Inputs, t: Array, y: Array, dt: Array, how: Integration
) -> _Step:
    problem = driven(engine, faults, inputs)
    y = y * problem.model.scales
    refusal = problem.misuse(jnp.stack([t, t + dt]), y)
    states, status, _ = how.follow(problem, t, y, (t + dt)[None], refusal)
    return _Step(jnp.where(status.ok, states[:, 0] / problem.model.scales, np.nan), status)


_step = {True: jit_per_design(_advance, static_argnames="how"), False: for_diffrax(_advance)}
