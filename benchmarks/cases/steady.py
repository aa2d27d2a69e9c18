"""Operating points of `gas_generator`, with 24 parameters at ±10%, each from the design point."""

import tempfile

import numpy as np
from peers.by_hand import VARIED, ByHand, python_ops
from scipy.optimize import root
from timing import compiled_batch, draw, median_time, on_gpu, row, timed

import lrejax


def scipy_loop(engine, draws):
    """As users write it: Python equations, scaled, under MINPACK's hybrid method with differences."""
    model = ByHand(engine, python_ops(engine))
    design = np.array([engine.design.point[name] for name in model.unknowns])
    scales, nominal = model.scales(engine, model.unknowns), np.array(engine.flatten(VARIED)[0]).tolist()

    def balances(unknowns, varied):
        return np.array(model(None, (design + scales * (unknowns - 1)).tolist(), varied))

    start = np.ones(len(design))
    weights = 1e-6 / np.abs([balances(start + step, nominal) for step in 1e-6 * np.eye(len(start))]).max(
        axis=0
    )
    speed = model.unknowns.index("shaft.speed")
    return lambda: [
        design[speed] * root(lambda x, p=p: weights * balances(x, p), start, tol=1e-9).x[speed]
        for p in draws.tolist()
    ]


def run(quick):
    engine, repeats = lrejax.load_engine("gas_generator"), 3 if quick else 7
    draws = draw(engine, VARIED, 2**20 if on_gpu() else 2**13 if quick else 2**15, 0.1)

    def speed(vector):
        return lrejax.steady(engine.unflatten(VARIED, vector), outputs=["shaft.speed"])["shaft.speed"]

    ours, speeds, compile_seconds = compiled_batch(speed, draws)
    seconds = median_time(ours, repeats) / len(draws)
    loop = scipy_loop(engine, draws[:32])
    np.testing.assert_allclose(loop(), speeds[:32], rtol=1e-7)
    rows = [row("steady", "SciPy root, in a loop", seconds, median_time(loop, repeats) / 32, compile_seconds)]
    try:
        from peers.casadi_model import Steady
    except ModuleNotFoundError:
        return rows
    with tempfile.TemporaryDirectory() as folder:
        peer, some = Steady(engine), draws[:8192]
        solve = peer.compile(folder)
        roots = solve(some)[:, peer.names.index("shaft.speed")]
        np.testing.assert_allclose(
            engine.design.point["shaft.speed"] * np.exp(roots), speeds[: len(some)], rtol=1e-7
        )
        pairs = [
            (timed(ours)[0] / len(draws), timed(lambda: solve(some))[0] / len(some)) for _ in range(repeats)
        ]
    return [*rows, row("steady", "CasADi, generated C", *np.median(pairs, axis=0), compile_seconds)]
