"""The clock and the rows of the engine's speed cases."""

import statistics
import time

import jax
import numpy as np


def on_gpu():
    return jax.default_backend() != "cpu"


def timed(function):
    """Seconds and the result. On one core that is CPU time, which other work on the machine hardly moves."""
    clock = time.perf_counter if on_gpu() else time.process_time
    start = clock()
    result = jax.block_until_ready(function())
    return clock() - start, result


def median_time(function, repeats):
    return statistics.median(timed(function)[0] for _ in range(repeats))


def compiled_batch(function, draws):
    """The vmapped function as a call without arguments, its result, and its compile time."""
    draws = jax.device_put(draws)
    seconds, compiled = timed(lambda: jax.jit(jax.vmap(function)).lower(draws).compile())
    return lambda: compiled(draws), jax.block_until_ready(compiled(draws)), seconds


def draw(engine, paths, count, spread):
    return np.asarray(engine.flatten(paths)[0]) * np.random.default_rng(0).uniform(
        1 - spread, 1 + spread, (count, len(paths))
    )


def row(case, peer, seconds, peer_seconds, compile_seconds, **more):
    return {
        "case": case,
        "peer": peer,
        "ratio": peer_seconds / seconds,
        "compile_seconds": compile_seconds,
        "seconds_per_item": seconds,
        "peer_seconds_per_item": peer_seconds,
        "device": jax.devices()[0].device_kind,
        **more,
    }
