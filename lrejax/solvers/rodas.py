"""Rodas4 (Hairer and Wanner), a Rosenbrock method of order 4 for stiff systems, as a diffrax solver.

A step factorises one matrix and solves six linear systems; it has no Newton iteration to fail.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import lu_factor, lu_solve

from lrejax.solvers.sparse_lu import SparseLU

_GAMMA = 0.25
_TIMES = np.array([0, 0.386, 0.21, 0.63, 1, 1])
_TIME_SLOPES = np.array([0.25, -0.1043, 0.1035, -0.0362, 0, 0])
_LAST = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950]
_POINTS = [
    [],
    [1.544],
    [0.9466785280815826, 0.2557011698983284],
    [3.314825187068521, 2.896124015972201, 0.9986419139977817],
    _LAST,
    [*_LAST, 1],
]
_COUPLINGS = [
    [],
    [-5.6688],
    [-2.430093356833875, -0.2063599157091915],
    [-0.1073529058151375, -9.594562251023355, -20.47028614809616],
    [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160],
    [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054],
]
_DENSE_OUTPUT = [
    [10.12623508344586, -7.487995877610167, -34.80091861555747, -7.992771707568823, 1.025137723295662],
    [-0.6762803392801253, 6.087714651680015, 16.43084320892478, 24.76722511418386, -6.594389125716872],
]


def _padded(rows: list[list[float]]) -> np.ndarray:
    return np.array([np.pad(row, (0, 6 - len(row))) for row in rows])


def _combine(weights: Any, stages: Array) -> Array:
    return sum((weights[i] * stages[i] for i in range(1, len(weights))), weights[0] * stages[0])


def cubic_weights(share: Array) -> list[Array]:
    """What multiplies each of the four terms of a step's `cubic`, at a share of the step."""
    return [1 - share, share, share * (1 - share), share**2 * (1 - share)]


class RodasInterpolation(diffrax.AbstractLocalInterpolation):
    t0: Array  # type: ignore[misc]  # diffrax declares both ends as abstract variables
    t1: Array  # type: ignore[misc]
    cubic: Array

    def evaluate(self, t0: Any, t1: Any = None, left: bool = True) -> Array:
        if t1 is not None:
            return self.evaluate(t1) - self.evaluate(t0)
        length = jnp.where(self.t1 == self.t0, 1, self.t1 - self.t0)
        return _combine(cubic_weights((t0 - self.t0) / length), self.cubic)


class Rodas4(diffrax.AbstractAdaptiveSolver):
    """For a state that is one vector. The Jacobian is dense, unless `sparse` gives a `SparseLU`.

    In that case the solver's state is the rates and their `SparseMatrix` at the start of the step, which
    the caller supplies, and further axes of the state and the times are independent problems. The times
    then have no derivative.
    """

    term_structure: ClassVar = diffrax.ODETerm
    interpolation_cls: ClassVar = RodasInterpolation
    sparse: SparseLU | None = None

    def order(self, terms: Any) -> int:
        return 4

    def error_order(self, terms: Any) -> int:
        return 4

    def init(self, terms: Any, t0: Any, t1: Any, y0: Array, args: Any) -> None:
        return None

    def func(self, terms: Any, t0: Any, y0: Array, args: Any) -> Array:
        return terms.vf(t0, y0, args)

    def step(
        self, terms: Any, t0: Any, t1: Any, y0: Array, args: Any, solver_state: Any, made_jump: Any
    ) -> tuple[Array, Array, dict[str, Array], Any, Any]:
        length = t1 - t0
        if self.sparse is None:  # In diffrax's loop, a member that has finished takes steps of no length.
            length = jnp.where(length == 0, 1, length)
        # The sign of the control is the direction of time, which diffrax has taken out of t0 and t1.
        direction = jnp.sign(terms.contr(t0, t1))

        def field(t: Array, y: Array) -> Array:
            return direction * terms.vf(t, y, args)

        rates, solve = self._linearize(field, t0, y0, 1 / (_GAMMA * length), solver_state)
        nudge = (t0 + jnp.maximum(1e-5 * length, 1e-13 * jnp.abs(t0))) - t0

        @jax.checkpoint
        def stage(carry: tuple[Array, Array], row: tuple[Array, ...]) -> tuple[tuple[Array, Array], None]:
            stages, drift = carry
            index, time, time_slope, point, coupling = row
            # The first stage's rates are known, so its evaluation finds their derivative in time instead.
            first = index == 0
            value = field(t0 + jnp.where(first, nudge, time * length), y0 + _combine(point[:5], stages))
            drift = jnp.where(first, (value - rates) / nudge, drift)
            right = jnp.where(first, rates, value) + _combine(coupling[:5], stages) / length
            return (stages.at[index].set(-solve(right + time_slope * length * drift)), drift), None

        tableau = (np.arange(6), _TIMES, _TIME_SLOPES, _padded(_POINTS), _padded(_COUPLINGS))
        (stages, _), _ = lax.scan(stage, (jnp.zeros((6, *y0.shape)), jnp.zeros_like(y0)), tableau)
        y1 = y0 + _combine([*_LAST, 1, 1], stages)
        cubic = jnp.stack([y0, y1, *(_combine(row, stages) for row in _DENSE_OUTPUT)])
        return y1, stages[5], {"cubic": cubic}, solver_state, diffrax.RESULTS.successful

    def _linearize(
        self, field: Callable, t: Array, y: Array, shift: Array, given: Any
    ) -> tuple[Array, Callable[[Array], Array]]:
        """The rates, and a function that solves with J - shift I."""
        if self.sparse is not None:
            rates, jacobian = given
            return rates, self.sparse.elimination.solver(jacobian.entries, shift)
        factors = lu_factor(jax.jacfwd(field, 1)(t, y) - shift * jnp.eye(y.size))
        return field(t, y), lambda right: lu_solve(factors, right)
