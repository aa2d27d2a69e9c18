"""Whether the data supports a conclusion: the outer test, and how stable the selection is."""

from collections.abc import Callable
from dataclasses import dataclass

import equinox as eqx
import numpy as np
from scipy import stats

from lrejax.rootcause.confounding import Confounding
from lrejax.rootcause.models import Model
from lrejax.rootcause.search import Problem, Search, folds, root_mean
from lrejax.rootcause.selection import select

OUTER_FOLDS, SIGNIFICANCE, RESAMPLES = 5, 0.01, 100
# Per cell, so that the five searches of the test together cost what one full search does.
OUTER_TRIALS = 40
LARGEST_GAIN = 3.0
"""As a multiple of the 90th percentile of the gains' sizes."""


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """`predicted` and `constant` are for each engine, from a search and a fit that never saw its outcome.

    `confounders` names the batches and build orders with which the target varies. `overall_p_value` takes no
    account of them, and `p_value` does.
    """

    predicted: np.ndarray
    constant: np.ndarray
    test_rmse: float
    constant_rmse: float
    p_value: float
    overall_p_value: float
    confounders: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Verdict: {'supported' if self.supported else 'not supported'}, p = {self.p_value:.2g}>"

    @property
    def supported(self) -> bool:
        return self.p_value < SIGNIFICANCE


def outer_test(
    problem: Problem, search_on: Callable[[np.ndarray], Search], seed: int, confounding: Confounding
) -> Verdict:
    """Repeats the search without each fifth of the engines, and predicts that fifth.

    The rival is the best constant under the same measure of error. The overall p-value is that of a one-sided
    paired t-test on each engine's squared errors. Where batches or a drift confound the target, a model that
    beats the constant is tested within them instead, and batches are held out whole.
    """
    count, batches = len(problem.outcome), confounding.batches
    labels = np.arange(count) if batches is None else batches.labels
    predicted, constant = np.empty((2, count))
    for held in folds(np.ones(labels.max() + 1, bool), OUTER_FOLDS, seed + 1)[:, labels]:
        best = search_on(~held)
        model = problem.model(best.subset, ~held, best.training, seed)
        predicted[held] = np.asarray(_predict(model, problem.values[:, best.subset]))[held]
        constant[held] = np.average(problem.outcome[~held], weights=problem.error_weights[~held])
    losses, constant_losses = problem.losses(predicted), problem.losses(constant)
    p_value = overall = _p_of_gains(constant_losses - losses)
    if confounding.confounders and losses.mean() < constant_losses.mean():
        p_value = confounding.p_value(predicted, problem.outcome)
    names = tuple(dict.fromkeys(each.name for each in confounding.confounders))
    return Verdict(
        predicted, constant, root_mean(losses), root_mean(constant_losses), p_value, overall, names
    )


def _p_of_gains(gains: np.ndarray) -> float:
    """One huge gain would swell the deviation and hide a real cause. Capping it can only lower the mean."""
    gains = np.minimum(gains, LARGEST_GAIN * np.quantile(np.abs(gains), 0.9))
    return float(stats.ttest_1samp(gains, 0, alternative="greater").pvalue) if np.ptp(gains) else 1.0


_predict = eqx.filter_jit(Model.__call__)


def stability(problem: Problem, best: Search, seed: int, candidates: np.ndarray) -> np.ndarray:
    """The share of random halves of the fleet that select each feature, at the best weight and length.

    Halves scatter about the whole as bootstrap samples do, without the repeated rows that would fool a
    nearest-neighbour estimate.
    """
    random, (engines, features) = np.random.default_rng(seed), problem.values.shape
    problem = problem.among(candidates)
    data = [problem.relevance(random.permutation(engines) < engines // 2) for _ in range(RESAMPLES)]
    chosen = select(np.array(data), problem.knowledge, best.weight, problem.redundancy, len(best.subset))
    return np.bincount(candidates[chosen].ravel(), minlength=features) / RESAMPLES
