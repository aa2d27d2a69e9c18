import jax
import jax.numpy as jnp
import numpy as np

from lrejax.compiler.closures import closure_of


def test_a_function_is_read_anew_and_compiles_once():
    traces = []
    apply = jax.jit(lambda closure, x: (traces.append(1), closure(x))[1])
    gains = {}

    def law(x):
        return gains["outer"] * jax.nn.relu(gains["inner"] @ x)

    for gain in (2.0, 3.0):
        gains.update(outer=gain, inner=np.array([gain, 1.0]))
        assert apply(closure_of(law, [(2,)]), np.ones(2)) == gain * (gain + 1)
    slope = jax.grad(lambda gain: closure_of(lambda x: gain * x.sum(), [(2,)])(np.ones(2)))(5.0)
    assert (len(traces), slope) == (1, 2)


def test_functions_that_differ_only_deep_within_are_told_apart():
    def law(weights, offset):
        inner = jax.jit(lambda x: (weights * x).sum())
        return closure_of(lambda x: jax.lax.cond(x > 0, lambda x: inner(x) + offset, jnp.abs, x), [()])

    apply = jax.jit(lambda closure: closure(np.float64(1)))
    cases = [(np.ones(2), 1.0), (np.full(2, 2.0), 1.0), (np.ones(2), 1 + 2.0**-40)]
    assert [apply(law(*case)) for case in cases] == [3, 5, 3 + 2.0**-40]
