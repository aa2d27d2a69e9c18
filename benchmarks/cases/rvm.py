"""A swarm's worth of relevance vector fits to sin(x)/x, each at its own kernel width, against fastrvm."""

import jax
import numpy as np
from fastrvm import RVR
from timing import median_time, row, timed

from lrejax.learning.rvm import fit_rvm


def compare(points, swarm, repeats, widths=(1.5, 5)):
    x, fresh, widths = np.linspace(-10, 10, points), np.linspace(-9.9, 9.9, 500), np.geomspace(*widths, swarm)
    y = np.sinc(x / np.pi) + np.random.default_rng(0).uniform(-0.1, 0.1, points)
    fit_all = jax.jit(lambda x, y, widths: jax.lax.map(lambda width: fit_rvm(x, y, width), widths))
    compile_seconds, compiled = timed(lambda: fit_all.lower(x, y, widths).compile())
    squares = (x[:, None] - x) ** 2

    def theirs():
        """The peer's fastest form, with kernels from distances that are ready."""
        kernels = (np.exp(squares * -(width**-2)) for width in widths)
        return [RVR(kernel="precomputed", fit_intercept=True).fit(kernel, y) for kernel in kernels]

    ours, bases = compiled(x, y, widths), np.exp(-(((fresh[:, None] - x) / widths[:, None, None]) ** 2))
    own = np.einsum("wfp,wp->wf", bases, ours.weights) + np.asarray(ours.bias)[:, None]
    peer = [
        b[:, m.relevance_] @ np.ravel(m.dual_coef_) + m.intercept_
        for b, m in zip(bases, theirs(), strict=True)
    ]
    error, peer_error = (np.sqrt(np.mean((np.array(p) - np.sinc(fresh / np.pi)) ** 2)) for p in (own, peer))
    assert error < 1.1 * peer_error, (error, peer_error)
    seconds, peer_seconds = (
        median_time(f, repeats) / swarm for f in (lambda: compiled(x, y, widths), theirs)
    )
    name = f"fastrvm, {points} points, widths {widths[0]:g} to {widths[-1]:g}"
    return row("rvm", name, seconds, peer_seconds, compile_seconds, error=error, peer_error=peer_error)


def run(quick):
    """The last has kernels too narrow for a low rank."""
    repeats = 3 if quick else 7
    wide = [compare(points, swarm, repeats) for points, swarm in ((100, 20), (500, 20), (2000, 3))]
    return [*wide, compare(800, 4, repeats, (0.4, 0.6))]
