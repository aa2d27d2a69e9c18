"""Whether the data supports a conclusion: the outer test, and how stable the selection is."""

from collections.abc import Callable
from dataclasses import dataclass

import equinox as eqx
import numpy as np
from scipy import stats

from lrejax.rootcause.models import Model
from lrejax.rootcause.search import Problem, Search, folds, root_mean
from lrejax.rootcause.selection import select

OUTER_FOLDS, SIGNIFICANCE, RESAMPLES = 5, 0.01, 100
# Per cell, so that the five searches of the test together cost what one full search does.
OUTER_TRIALS = 40


@dataclass(frozen=True, eq=False)
class Verdict:
    """`predicted` and `constant` are for each engine, from a search and a fit that never saw its outcome."""

    predicted: np.ndarray
    constant: np.ndarray
    test_rmse: float
    constant_rmse: float
    p_value: float

    @property
    def supported(self) -> bool:
        return self.p_value < SIGNIFICANCE


def outer_test(problem: Problem, search_on: Callable[[np.ndarray], Search], seed: int) -> Verdict:
    """Repeats the search without each fifth of the engines, and predicts that fifth.

    The rival is the best constant under the same measure of error. The p-value is that of a one-sided paired
    t-test on each engine's squared errors.
    """
    predicted, constant = np.empty((2, len(problem.outcome)))
    for held in folds(np.ones(len(problem.outcome), bool), OUTER_FOLDS, seed + 1):
        best = search_on(~held)
        model = problem.model(best.subset, ~held, best.training, seed)
        predicted[held] = np.asarray(_predict(model, problem.values[:, best.subset]))[held]
        constant[held] = np.average(problem.outcome[~held], weights=problem.emphasis[~held])
    losses, constant_losses = problem.losses(predicted), problem.losses(constant)
    gains = constant_losses - losses
    p_value = float(stats.ttest_1samp(gains, 0, alternative="greater").pvalue) if np.ptp(gains) else 1.0
    return Verdict(predicted, constant, root_mean(losses), root_mean(constant_losses), p_value)


_predict = eqx.filter_jit(Model.__call__)


def stability(problem: Problem, best: Search, seed: int) -> np.ndarray:
    """The share of random halves of the fleet that select each feature, at the best weight and length.

    Halves scatter about the whole as bootstrap samples do, without the repeated rows that would fool a
    nearest-neighbour estimate.
    """
    random, (engines, features) = np.random.default_rng(seed), problem.values.shape
    data = [problem.relevance(random.permutation(engines) < engines // 2) for _ in range(RESAMPLES)]
    chosen = select(np.array(data), problem.knowledge, best.weight, problem.redundancy, len(best.subset))
    return np.bincount(chosen.ravel(), minlength=features) / RESAMPLES
