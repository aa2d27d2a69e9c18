"""Roots that are connected to a known one, with their derivatives."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optimistix as optx
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from lrejax.batching.lanes import Task, across_lanes, place_of_largest
from lrejax.compiler.loop import repeat
from lrejax.solvers.newton import DampedNewton, NewtonState
from lrejax.solvers.sparse_lu import Elimination, SparseLU
from lrejax.solvers.sparse_system import SparseSystem

# How many times its tolerance another solver may leave of a residual.
_ROOT_MARGIN = 100
_PATIENCE = 12
_SMALLEST_STRIDE = 2.0**-8
_MOST_ITERATIONS = 400


class Search(NamedTuple):
    """`root` solves the system at the share `reached` of the way, which is 1 on success.

    `flag` is the system's further result there, and `strained` the equation that the target upsets most.
    """

    root: Array
    reached: Array
    flag: Array
    strained: Array


class _Path(NamedTuple):
    best: Search
    stride: Array
    trial: Array
    newton: NewtonState
    tries: Array
    iterations: Array


class Continuation:
    """Solves a `system` whose last parameter moves it from a known `root`, at 0, to the target, at 1.

    Newton goes straight for the target. Where that fails, it goes in strides that halve on failure, so the
    answer stays on the known root's branch of solutions, and a branch that ends is found to end.
    `sample` is the Jacobian at the known root.
    """

    def __init__(self, system: SparseSystem, root: np.ndarray, sample: np.ndarray) -> None:
        self.system, self.root = system, root
        self.linear_solver = SparseLU(Elimination(system.pattern, system.size, sample))
        self.newton = DampedNewton(linear_solver=self.linear_solver, system=system)
        shapes = [(root.shape, float), ((), float), ((), float), ((), int)]
        self._task = Task(
            self._follow, [jax.ShapeDtypeStruct(*shape) for shape in shapes], fused=system.fuses
        )

    def search(self, parameters: Sequence[Array], solver: Any = None) -> Search:
        """Takes every parameter but the last. The result has no derivatives.

        A `solver` of optimistix goes straight for the target.
        """
        parameters = lax.stop_gradient(list(parameters))
        if solver is None:
            return Search(*across_lanes(self._task, *parameters))
        known, target = jnp.asarray(self.root), [*parameters, jnp.ones(())]
        found: Any = optx.root_find(
            lambda x, given: self.system(x, given), solver, known, target, throw=False
        )
        residual, flag = self.system.evaluate(found.value, *target)
        # A least-squares solver also succeeds at a minimum that is no root.
        solved = jnp.all(jnp.abs(residual) < _ROOT_MARGIN * max(solver.atol, solver.rtol, 1e-9))
        strained = jnp.argmax(jnp.abs(self.system(known, target)))
        return Search(found.value, solved.astype(float), jnp.where(solved, flag, 0), strained)

    def differentiable(self, root: Array, parameters: Sequence[Array]) -> Array:
        """`root`, with the derivatives that the implicit function theorem gives it."""

        @jax.custom_jvp
        def attach(root: Array, *parameters: Array) -> Array:
            return root

        def attach_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
            root, given = attach(*primals), dict(enumerate(primals[1:]))
            moving = {i: x for i, x in enumerate(tangents[1:]) if not isinstance(x, SymbolicZero)}
            factors = self.linear_solver.init(self.system.linearize(root, primals[1:])[1], {})
            _, push = jax.jvp(
                lambda moved: self.system(root, (given | moved).values()),
                [{i: given[i] for i in moving}],
                [moving],
            )
            return root, -self.linear_solver.compute(factors, push, {})[0]

        attach.defjvp(attach_jvp, symbolic_zeros=True)
        return attach(root, *parameters)

    def _follow(self, *parameters: Array) -> Search:
        def going(path: _Path) -> Array:
            return (
                (path.best.reached < 1)
                & (path.stride >= _SMALLEST_STRIDE)
                & (path.iterations < _MOST_ITERATIONS)
            )

        def iterate(path: _Path, parameters: Sequence[Array], *unused: Any) -> tuple[_Path, list]:
            best = path.best
            aim = jnp.minimum(1, best.reached + path.stride)
            trial, newton, _ = self.newton.step(None, path.trial, (*parameters, aim), {}, path.newton, None)
            won = newton.converged
            lost = ~won & ((path.tries >= _PATIENCE) | (newton.damping < 0.02))
            root = jnp.where(won, trial, best.root)
            strained = jnp.where(path.iterations == 0, place_of_largest(newton.residual), best.strained)
            flag = jnp.where(won, newton.flag, best.flag)
            return _Path(
                best=Search(root, jnp.where(won, aim, best.reached), flag, strained),
                stride=jnp.where(
                    won, 1.5 * path.stride, jnp.where(lost, (aim - best.reached) / 2, path.stride)
                ),
                trial=jnp.where(won | lost, root, trial),
                newton=newton._replace(merit=jnp.where(won | lost, jnp.inf, newton.merit), residual=None),
                tries=jnp.where(won | lost, 0, path.tries + 1),
                iterations=path.iterations + 1,
            ), []

        zero = jnp.zeros(1)
        root = self.root[:, None] + zero
        best = Search(root, zero, zero, zero.astype(int))
        start = _Path(
            best,
            zero + 1,
            root,
            self.newton.start(root)._replace(residual=None),
            zero.astype(int),
            zero.astype(int),
        )
        return repeat(going, iterate, start, parameters, wanted=len(best))[0].best
