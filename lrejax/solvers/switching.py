"""Steps that end on the events of a system with switches, so that event times have derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from lrejax.solvers.kernel import Kernel
from lrejax.solvers.stepping import Stepper

# A step may end this far (s) from an event. Newton's correction covers the rest, to second order.
_LANDING = 1e-4


class Switch(NamedTuple):
    """`guard(*states, *parameters)` is negative until the event, and negative again just after it.

    `reset(time, *states, *parameters)` gives the states after it.
    """

    guard: Kernel
    reset: Kernel


@dataclass(frozen=True)
class SwitchingStepper(Stepper):
    """Refuses a step in which a guard reaches zero, even if only in its interior, and aims at that root."""

    switches: Sequence[Switch] = ()

    def _step(self, at: Callable, t0: Array, t1: Array, state: Array) -> tuple[Array, Array, Array]:
        for switch in self.switches:
            state = self._throw(switch, at, t0, state)
        return super()._step(at, t0, t1, state)

    def _throw(self, switch: Switch, at: Callable, time: Array, state: Array) -> Array:
        """The state after the switch where it is due, as if it had been thrown at the guard's root.

        The shift by `delay` is tiny, but its derivative is what carries that of the event's time.
        """
        held, parameters = lax.stop_gradient((state, at(time)))
        before = self.system(held, parameters)
        slope = lax.stop_gradient(_guard(switch, at, time, held, before)[1])
        (guard,) = switch.guard(*state, *at(time))
        due = guard + _LANDING * jnp.maximum(slope, 0) >= 0
        # A guard that starts out positive has no root to go back to.
        landed = jnp.abs(guard) < 4 * _LANDING * slope
        delay = jnp.where(landed, -guard / jnp.where(landed, slope, 1), 0)
        thrown = jnp.stack(switch.reset(time + delay, *state, *at(time)))
        after = self.system(lax.stop_gradient(thrown), parameters)
        return jnp.where(due, thrown + (before - after) * delay, state)

    def _share(self, at: Callable, t0: Array, t1: Array, cubic: Array) -> Array:
        length = t1 - t0
        first, last, bend, twist = lax.stop_gradient(cubic)
        share = jnp.ones_like(t0)
        for switch in self.switches:
            g0, slope0 = _guard(switch, at, t0, first, (last - first + bend) / length)
            g1, slope1 = _guard(switch, at, t1, last, (last - first - bend - twist) / length)
            (root,) = _first_root(*lax.stop_gradient((g0, slope0 * length, g1, slope1 * length)))
            share = jnp.where((1 - root) * length > _LANDING, jnp.minimum(share, root), share)
        return share


def _guard(switch: Switch, at: Callable, time: Array, state: Array, rates: Array) -> tuple[Array, Array]:
    """A guard and its derivative in time."""

    def along(time: Array, state: Array) -> Array:
        return switch.guard(*state, *at(time))[0]

    return jax.jvp(along, (time, state), (jnp.ones_like(time), rates))


def _root_of_hermite(g0: Any, slope0: Any, g1: Any, slope1: Any) -> list[Any]:
    """The first place in (0, 1] at which the cubic with these ends rises through zero, or 1."""
    square, cube = 3 * (g1 - g0) - 2 * slope0 - slope1, 2 * (g0 - g1) + slope0 + slope1

    def value(x: Any) -> Any:
        return g0 + x * (slope0 + x * (square + x * cube))

    # The cubic has at most one peak. If that reaches zero the first root lies before it.
    root = jnp.sqrt(jnp.maximum(square * square - 3 * cube * slope0, 0))
    peak = jnp.where(square < 0, slope0 / (root - square), -(root + square) / (3 * cube))
    grazes = (peak > 0) & (peak < 1) & (value(peak) >= 0)
    low, high = 0.0, jnp.where(grazes, peak, 1.0)
    for _ in range(12):
        middle = (low + high) / 2
        below = value(middle) < 0
        low, high = jnp.where(below, middle, low), jnp.where(below, high, middle)
    secant = low + (high - low) * value(low) / (value(low) - value(high))
    return [jnp.where((g0 < 0) & (grazes | (g1 > 0)), secant, 1.0)]


_first_root = Kernel(_root_of_hermite, 4)
