"""Relevance vector regression (Tipping, 2001) by the sequential method of Tipping and Faul.

The targets t have covariance σ²C, with C = I + Φ diag(γ) Φᵀ: each basis function's prior variance γ is
relative to the noise. Adding, re-estimating and deleting one are then the same rank-one update of
ΦᵀC⁻¹Φ, ΦᵀC⁻¹t and tᵀC⁻¹t, and the best σ² is tᵀC⁻¹t / n at every step. C is never factorised, and
of the matrix only the rows that steps need are formed, each once. A wide kernel on many points has a
low rank, and those rows then come from its pivoted Cholesky factor, with no n by n matrix at all.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from lrejax.errors import InputError
from lrejax.learning import swarm

MOST_POINTS = 4000
MOST_STEPS, PAGE = 384, 8
BOLD_STEPS = 10
"""While little is explained the misfit overstates the noise, so these first steps take a tenth of it."""

LEAST_GAIN = 0.01
"""The search ends when no step raises the log of the marginal likelihood by this much."""

FEW_POINTS, MOST_RANK, RANK_TOLERANCE = 400, 96, 1e-11
"""From so many points a factor is tried, of at most this rank. It is used if it errs by no more than this."""


def _exponents(inputs: ArrayLike, centres: ArrayLike, width: ArrayLike) -> Array:
    """Cut off at −80, below which single precision would be subnormal, and slow."""
    x, y = (jnp.reshape(points, (jnp.shape(points)[0], -1)) for points in (inputs, centres))
    squares = sum((a[:, None] - b) ** 2 for a, b in zip(x.T, y.T, strict=True))
    return -jnp.minimum(squares * jnp.asarray(width) ** -2.0, 80.0)


def kernel(inputs: ArrayLike, centres: ArrayLike, width: ArrayLike) -> Array:
    """exp(−‖x − y‖² / width²), for points along the first axis."""
    exponents = _exponents(inputs, centres, width).astype(np.float32)  # far faster than double precision
    return jnp.exp(exponents).astype(float)


def _pivoted_cholesky(inputs: Array, width: ArrayLike, rank: int) -> tuple[Array, Array]:
    """L, as `[rank, point]`, with LᵀL near the kernel's matrix, and whether it is within `RANK_TOLERANCE`."""

    def add(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        factor, left, count = state
        pivot = left.argmax()
        row = jnp.exp(_exponents(inputs[pivot][None], inputs, width)[0]) - factor[:, pivot] @ factor
        row /= jnp.sqrt(left[pivot])
        return factor.at[count].set(row), left - row**2, count + 1

    start = jnp.zeros((rank, len(inputs))), jnp.ones(len(inputs)), jnp.array(0)
    factor, left, _ = lax.while_loop(lambda s: (s[1].max() > RANK_TOLERANCE) & (s[2] < rank), add, start)
    return factor, left.max() <= RANK_TOLERANCE


class Rvm(NamedTuple):
    """`weights` has an entry for each training point, and is zero but for the relevance vectors.

    `converged` is False if the search ran out of steps.
    """

    centres: Array
    width: Array
    weights: Array
    bias: Array
    noise: Array
    converged: Array

    @property
    def relevance_vectors(self) -> Array:
        return self.centres[self.weights != 0]

    def __call__(self, inputs: ArrayLike) -> Array:
        return kernel(inputs, self.centres, self.width) @ self.weights + self.bias


class _State(NamedTuple):
    """Each step takes factor · row · rowᵀ from ΦᵀC⁻¹Φ, whose diagonal is `sparsity`. Steps come in pages.

    `latest[function]` is the step that last chose it, or -1.
    """

    rows: Array
    factors: Array
    sparsity: Array
    quality: Array
    misfit: Array
    prior: Array
    latest: Array
    gain: Array
    steps: Array


def _best_change(state: _State, allowed: Array, noise: Array) -> tuple[Array, Array, Array]:
    """The basis function that gains most by a new prior variance, that variance, and the gain."""
    sparsity, prior = state.sparsity, state.prior
    # With its own term taken out of C, a function's sparsity and quality are divided by `rest`.
    rest, fit = 1 - prior * sparsity, state.quality**2 / noise
    best = jnp.where(allowed & (sparsity > 1e-9), jnp.maximum(fit - sparsity * rest, 0) / sparsity**2, 0.0)
    growth = 1 + (best - prior) * sparsity
    gains = (fit * (best - prior) / growth).astype(np.float32) - jnp.log(growth.astype(np.float32))
    # A function that should go does, however little that gains.
    gains = jnp.where(growth > 0, gains / 2 + 2 * LEAST_GAIN * ((best == 0) & (prior > 0)), 0.0)
    chosen = jnp.argmax(gains)
    return chosen, best[chosen], gains[chosen]


def _step(state: _State, gram_row: Callable[[Array], Array], used: Array, noise: Array) -> _State:
    """`gram_row` gives a row of ΦᵀΦ, with the points weighted by `used`."""
    rows, factors, sparsity, quality, misfit, prior, latest, _, steps = state
    chosen, best, gain = _best_change(state, jnp.append(used.astype(bool), True), noise)

    since = jnp.maximum(latest[chosen], 0)

    def updated(page: Array, row: Array) -> Array:
        later = page * PAGE + jnp.arange(PAGE) >= since
        return row - (later * factors[page] * rows[page, :, chosen]) @ rows[page]

    # Most steps return to a function, whose row then needs only the updates made since.
    row = lax.cond(latest[chosen] < 0, lambda: gram_row(chosen), lambda: rows[since // PAGE, since % PAGE])
    row = lax.fori_loop(since // PAGE, (steps + PAGE - 1) // PAGE, updated, row)
    change = jnp.where(gain > LEAST_GAIN, best - prior[chosen], 0.0)
    factor, place = change / (1 + change * row[chosen]), (steps // PAGE, steps % PAGE)
    return _State(
        rows.at[place].set(row),
        factors.at[place].set(factor),
        sparsity - factor * row**2,
        quality - factor * row * quality[chosen],
        misfit - factor * quality[chosen] ** 2,
        jnp.where((jnp.arange(len(prior)) == chosen) & (change != 0), best, prior),
        latest.at[chosen].set(steps),
        jnp.where(steps < BOLD_STEPS, np.inf, gain),
        steps + 1,
    )


@jax.jit
def fit_rvm(
    inputs: ArrayLike,
    targets: ArrayLike,
    width: ArrayLike,
    used: ArrayLike | None = None,
    least_noise: ArrayLike = 0.0,
) -> Rvm:
    """Fits the points that `used` marks, or all. The noise is never taken as less than `least_noise`.

    `used` may also weigh the points: the variance of a point's noise is divided by its weight.
    """
    marked = jnp.ones(jnp.shape(targets), bool) if used is None else jnp.asarray(used)
    count, functions = jnp.count_nonzero(marked), len(marked) + 1
    mean = jnp.where(marked, marked * jnp.asarray(targets), 0).sum() / marked.sum()
    centred = jnp.where(marked, targets - mean, 0)
    points, weighted = jnp.asarray(inputs), marked * centred
    misfit = weighted @ centred
    floor = jnp.maximum(least_noise**2, 1e-6 * misfit / count + 1e-300)

    def search(gram_row: Callable[[Array], Array], sparsity: Array, quality: Array) -> Rvm:
        def step(state: _State) -> _State:
            noise = jnp.where(state.steps < BOLD_STEPS, 0.1, 1.0) * state.misfit / count
            return _step(state, gram_row, marked, jnp.maximum(noise, floor))

        start = _State(
            rows=jnp.zeros((MOST_STEPS // PAGE, PAGE, functions)),
            factors=jnp.zeros((MOST_STEPS // PAGE, PAGE)),
            sparsity=sparsity,
            quality=quality,
            misfit=misfit,
            prior=jnp.zeros(functions),
            latest=jnp.full(functions, -1),
            gain=jnp.array(np.inf, np.float32),
            steps=jnp.array(0),
        )
        end = lax.while_loop(
            lambda state: (state.gain > LEAST_GAIN) & (state.steps < MOST_STEPS), step, start
        )
        weights, noise = end.prior * end.quality, jnp.sqrt(jnp.maximum(end.misfit / count, floor))
        return Rvm(
            points, jnp.asarray(width), weights[:-1], mean + weights[-1], noise, end.gain <= LEAST_GAIN
        )

    def in_full() -> Rvm:
        """The last function is the bias: a kernel of infinite width."""
        widths = jnp.full((functions, 1), width, float).at[-1].set(np.inf)
        basis = kernel(jnp.concatenate([points, points[:1]]), points, widths)
        return search(
            lambda k: basis @ (basis[k] * marked), (basis**2 * marked).sum(axis=1), basis @ weighted
        )

    def in_low_rank() -> Rvm:
        """Φ = AᵀB, where B is the factor with a row of ones for the bias."""
        left, right = jax.scipy.linalg.block_diag(factor, 1.0), jnp.vstack([factor, jnp.ones(len(points))])
        inner = (right * marked) @ right.T @ left
        return search(lambda k: left[:, k] @ inner, (left * inner).sum(axis=0), right @ weighted @ left)

    if len(points) < FEW_POINTS:
        return in_full()
    factor, is_exact = _pivoted_cholesky(points, width, min(MOST_RANK, len(points) // 6))
    return lax.cond(is_exact, in_low_rank, in_full)


@functools.partial(jax.jit, static_argnames="folds")
def held_out_errors(
    inputs: Array,
    targets: Array,
    widths: Array,
    folds: int = 5,
    least_noise: ArrayLike = 0.0,
    used: ArrayLike = True,
) -> Array:
    """Each width's root-mean-square error under cross-validation, in which points take the folds in turn."""

    def squares(width: Array, fold: Array) -> Array:
        held = jnp.arange(len(targets)) % folds == fold
        model = fit_rvm(inputs, targets, width, ~held * used, least_noise)
        return jnp.where(held, model(inputs) - targets, 0) ** 2 * used

    # One after another: under vmap, every fit would take as many steps as the slowest.
    errors = lax.map(
        lambda width: lax.map(lambda fold: squares(width, fold), jnp.arange(folds)).sum(), widths
    )
    return jnp.sqrt(errors / len(targets))


def fit_apso_rvm(
    inputs: ArrayLike,
    targets: ArrayLike,
    widths: tuple[float, float],
    *,
    particles: int = 20,
    steps: int = 100,
    folds: int = 5,
    least_noise: float = 0.0,
    used: ArrayLike = True,
    seed: int = 0,
) -> Rvm:
    """The RVM whose kernel width, between the two `widths`, a swarm finds to cross-validate best.

    `used` weighs the points, as in `fit_rvm`.
    """
    x, y = np.asarray(inputs, float), np.asarray(targets, float)
    if y.shape != x.shape[:1] or not 2 * folds <= len(y) <= MOST_POINTS:
        raise InputError(f"Give one target for each input, and from {2 * folds} to {MOST_POINTS:,} of them.")
    if not (np.isfinite(x).all() and np.isfinite(y).all() and 0 < widths[0] <= widths[1]):
        raise InputError("Give finite inputs and targets, and two positive widths, the smaller first.")

    weights = np.broadcast_to(used, y.shape)

    def errors(logarithms: np.ndarray) -> Array:
        return held_out_errors(x, y, np.exp(logarithms[:, 0]), folds, least_noise, weights)

    best = swarm.minimize(errors, np.log(widths[0]), np.log(widths[1]), particles, steps, seed)
    return fit_rvm(x, y, float(np.exp(best.position[0])), weights, least_noise)
