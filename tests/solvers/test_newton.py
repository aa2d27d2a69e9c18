import jax
import jax.numpy as jnp
import lineax as lx
import numpy as np
import optimistix as optx
import pytest

from lrejax.solvers.continuation import Continuation
from lrejax.solvers.newton import DampedNewton
from lrejax.solvers.sparse_lu import Elimination, SparseLU
from lrejax.solvers.sparse_system import SparseSystem


def equations(y, p):
    return [
        jnp.exp(y[1]) - p[0],
        jnp.arctan(y[0] - 2) + 0.1 * y[1] * y[2],
        y[2] ** 3 + y[2] - jnp.maximum(y[1], 0),
    ]


def with_arrays_and_other_types(y, p):
    return [
        jnp.linalg.solve(jnp.array([[2 + y[0], y[1]], [y[1] * y[2], 3]]), jnp.array([y[0], p[0]]))[1],
        (y[1] * jnp.exp(1j * y[2])).imag,
        2 * y[0].astype(np.float32) + y[2].astype(np.float32),
    ]


@pytest.mark.parametrize("equations", [equations, with_arrays_and_other_types])
def test_the_sparse_jacobian_is_jaxs(equations):
    system, y, p = SparseSystem(equations, 3, [()]), jnp.array([0.3, 0.4, 0.5]), jnp.array([2.0])
    dense = np.zeros((3, 3))
    dense[tuple(np.transpose(system.pattern))] = system.linearize(y, p)[1].entries
    np.testing.assert_allclose(dense, jax.jacfwd(lambda y: jnp.stack(equations(y, p)))(y), rtol=1e-14)
    assert len(system.pattern) == np.count_nonzero(dense)


@pytest.mark.parametrize("seed", range(2))
def test_sparse_lu_agrees_with_the_stock_solver_and_so_does_its_gradient(seed):
    random = np.random.default_rng(seed)
    matrix = random.permutation(random.normal(size=(9, 9)) * (random.random((9, 9)) < 0.25) + 2 * np.eye(9))
    sparse = SparseLU(Elimination(tuple(map(tuple, np.argwhere(matrix).tolist())), 9, matrix))

    def solve(vector, solver):
        return lx.linear_solve(lx.MatrixLinearOperator(jnp.asarray(matrix)), vector, solver).value

    vector = jnp.asarray(random.normal(size=9))
    np.testing.assert_allclose(solve(vector, sparse), solve(vector, lx.LU()), rtol=1e-11)
    np.testing.assert_allclose(jax.jacrev(solve)(vector, sparse), np.linalg.inv(matrix), atol=1e-11)


def test_damped_newton_finds_the_stock_root_from_where_plain_newton_diverges():
    def solve(solver, start):
        return optx.root_find(
            lambda y, p: jnp.stack(equations(y, p)), solver, jnp.array(start), (2.0,), throw=False
        )

    stock = optx.Newton(1e-12, 1e-12)
    assert solve(stock, [-3.0, 0, 0]).result != optx.RESULTS.successful
    np.testing.assert_allclose(
        solve(DampedNewton(), [-3.0, 0, 0]).value, solve(stock, [2.0, 0.5, 0.5]).value, rtol=1e-10
    )


def test_continuation_stays_on_its_branch_and_finds_where_it_ends():
    """y³ - 3y = c has three roots for |c| < 2, and the upper branch folds at c = -2."""
    system = SparseSystem(lambda y, p: [y[0] ** 3 - 3 * y[0] - (2 + p[1] * (p[0] - 2))], 1, [(), ()])
    continuation = Continuation(system, np.array([2.0]), np.array([[9.0]]))
    search = jax.vmap(lambda c: continuation.search([c]))(jnp.array([0.0, 970.0, -6.0]))
    np.testing.assert_allclose(search.root[:2, 0], [np.sqrt(3), 10], rtol=1e-10)
    np.testing.assert_allclose(search.reached, [1, 1, 0.5], atol=0.01)
