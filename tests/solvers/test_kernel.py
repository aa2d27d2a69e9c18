import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lrejax.solvers import kernel_loops
from lrejax.solvers.kernel import Kernel

TABLE = np.linspace(1, 2, 24).reshape(8, 3)


def function(a, b, c):
    row = jnp.take(TABLE, jnp.floor(4 * a).astype(int), axis=0, mode="clip")
    shared = jnp.exp(-a * b) * row[0] + row[2] * c
    chain = [shared, b]
    for _ in range(12):
        chain.append(jnp.sqrt(1 + chain[-1] ** 2) / (2 + chain[-2] ** 2))
    return [sum(chain), jnp.where((a > 0.5) & (b > 0.2), shared, -c), b, 3.0]


def plain(*arguments):
    return jnp.vectorize(lambda *x: tuple(jnp.asarray(y, float) for y in function(*x)))(*arguments)


@pytest.fixture(params=[4, 60], ids=["cut into many loops", "one loop"])
def kernel(request, monkeypatch):
    monkeypatch.setattr(kernel_loops, "MOST_OPERANDS", request.param)
    return Kernel(function, 3)


@pytest.mark.parametrize("shapes", [((), (), ()), ((1501,), (1,), ()), ((37, 1), (1, 41), (41,))])
def test_gives_what_the_function_gives(kernel, shapes):
    arguments = [np.random.default_rng(seed).random(shape) for seed, shape in enumerate(shapes)]
    np.testing.assert_allclose(kernel(*arguments), plain(*arguments), rtol=1e-13)


@pytest.mark.parametrize("transform", [jax.jacfwd, jax.jacrev, jax.hessian])
def test_derivatives_under_vmap_are_the_functions(transform):
    points, kernel = np.random.default_rng(0).random((5, 2)), Kernel(function, 3)

    def derivative(f):
        return jax.jit(jax.vmap(transform(lambda x: jnp.stack(f(x[0], x[1], np.array([0.3, 0.7]))))))(points)

    np.testing.assert_allclose(derivative(kernel), derivative(plain), rtol=1e-11, atol=1e-14)


def test_a_nan_stays_in_its_own_element():
    result = Kernel(function, 3)(np.array([0.1, np.nan, 0.9]), 0.5, 0.5)[0]
    assert np.isnan(result).tolist() == [False, True, False]
