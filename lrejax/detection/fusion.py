"""The weights of "Anomaly Detection Method for Rocket Engines Based on Convex Optimized Information Fusion".

They minimise α wᵀQw − (1 − α) gᵀw, with w ≥ 0 and Σw = 1. Q is the covariance of the normalised channels
within a good run, and g their rise after a fault.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrejax.errors import SolveError

ALPHAS = np.linspace(0, 1, 11)


class Sweep(NamedTuple):
    """The `weights[alpha, channel]` for each of `ALPHAS`, and the fused signal's rise over its scatter."""

    weights: np.ndarray
    signal_to_noise: np.ndarray


def quadratic_program(
    quadratic: np.ndarray, linear: np.ndarray, low: float | np.ndarray = 0.0, high: float | np.ndarray = 1.0
) -> np.ndarray:
    """Minimises wᵀ quadratic w + linearᵀw, with Σw = 1 and low ≤ w ≤ high, by an interior-point method."""
    import clarabel
    from scipy import sparse

    count, settings = len(linear), clarabel.DefaultSettings()
    settings.verbose = False
    ones = np.ones(count)
    solution = clarabel.DefaultSolver(
        sparse.csc_matrix(np.triu(2 * quadratic)),
        linear,
        sparse.csc_matrix(np.vstack([ones, -np.eye(count), np.eye(count)])),
        np.concatenate([[1.0], -low * ones, high * ones]),
        [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(2 * count)],
        settings,
    ).solve()
    if solution.status not in (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved):
        raise SolveError(
            f"No fusion weights exist ({solution.status}). Check that their bounds allow a sum of 1."
        )
    return np.clip(solution.x, low, high)


def step_weights(count: int) -> np.ndarray:
    """The paper's c for `count` steps after an onset: they sum to 1, and fall evenly from near 2 / count."""
    return 2 * np.arange(count, 0, -1) / (count * (count + 1))


def rise(faults: Sequence[np.ndarray]) -> np.ndarray:
    """The paper's g = Σ c ΔL, from each faulty run's `[row, channel]`, starting at its last good row.

    Each run's is divided by its first c, which makes it a mean rise, whatever the rate and the length.
    """
    steps = [(step_weights(len(rows) - 1), np.diff(rows, axis=0)) for rows in faults]
    return np.mean([c @ changes / c[0] for c, changes in steps], axis=0)


def signal_to_noise(weights: np.ndarray, covariance: np.ndarray, rises: np.ndarray) -> np.ndarray:
    return weights @ rises / np.sqrt(((weights @ covariance) * weights).sum(axis=-1))


def sweep(covariance: np.ndarray, rises: np.ndarray, least: float = 0.0) -> Sweep:
    """Both terms are scaled to be 1 at equal weights, so that α means the same for any data."""
    quadratic, linear = covariance / covariance.mean(), rises / max(rises.mean(), 1e-300)
    weights = np.array(
        [quadratic_program(alpha * quadratic, (alpha - 1) * linear, least) for alpha in ALPHAS]
    )
    return Sweep(weights, signal_to_noise(weights, covariance, rises))


def fisher_direction(covariance: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """The weights of either sign with the best signal-to-noise ratio, their sizes summing to 1."""
    direction = np.linalg.solve(covariance, rises)
    return direction / max(np.abs(direction).sum(), 1e-300)
