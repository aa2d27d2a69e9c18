"""`gas_generator` firings by the other ways that JAX has: diffrax's own loop, and lrejax's loop under XLA.

diffrax gets lrejax's compiled equations, and the loosest tolerance that is as accurate as lrejax's default.
"""

import diffrax
import jax.numpy as jnp
import optimistix as optx
from cases.transient import OUTPUTS, error, matched
from peers.by_hand import VARIED
from timing import compiled_batch, draw, median_time, on_gpu, row

import lrejax

# With its default root finder it takes several times the steps.
SOLVER = diffrax.Kvaerno4(root_finder=diffrax.with_stepsize_controller_tols(optx.Chord)())


def run(quick):
    engine, repeats = lrejax.load_engine("gas_generator"), 1 if quick else 3
    draws = draw(engine, VARIED, 2**14 if on_gpu() else 144, 0.03)

    def batch(members=draws, **options):
        def fire(vector):
            firing = lrejax.simulate(engine.unflatten(VARIED, vector), outputs=OUTPUTS, **options)
            return jnp.stack([firing[path][1:] for path in OUTPUTS])

        return compiled_batch(fire, members)

    ours, values, compile_seconds = batch()
    reference = batch(tolerance=1e-8)[1]
    seconds = median_time(ours, repeats) / len(draws)
    some = slice(None if on_gpu() else 8)
    stock, accuracy = matched(
        lambda tolerance: batch(draws[some], solver=SOLVER, tolerance=tolerance)[0],
        reference[some],
        error(values[some], reference[some]),
    )
    peer_seconds = median_time(stock, repeats) / len(draws[some])
    yield row("stock", "diffrax's Kvaerno4, under vmap", seconds, peer_seconds, compile_seconds, **accuracy)

    lrejax.use_plain_jax()
    try:
        plain, found, plain_compile_seconds = batch()
    finally:
        lrejax.use_plain_jax(False)
    assert error(found, reference) < 2 * error(values, reference)
    peer_seconds = median_time(plain, repeats) / len(draws)
    more = {"peer_compile_seconds": plain_compile_seconds}
    yield row("stock", "the same solver, compiled by XLA", seconds, peer_seconds, compile_seconds, **more)
