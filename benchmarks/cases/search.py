"""Tuning one cell of the root-cause search, against Optuna with scikit-learn's networks.

Both have the same sampler, settings, folds and full-batch Adam steps. Only lrejax skips cells that repeat a
subset, and that saving is not counted here.
"""

import warnings

import numpy as np
import optuna
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from timing import row, timed

from lrejax.rootcause.models import MEMBERS, TrainingSets
from lrejax.rootcause.search import folds, root_mean, tune


def run(quick):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.simplefilter("ignore", ConvergenceWarning)
    trials, random = 30 if quick else 200, np.random.default_rng(0)
    table = random.normal(size=(124, 6))
    target = np.tanh(2 * table[:, 0]) + table[:, 1] ** 2 / 3 + table[:, 2] / 2 + random.normal(0, 0.4, 124)
    target = (target - target.mean()) / target.std()
    held = folds(np.ones(124, bool), MEMBERS, 0)
    sets = TrainingSets(np.stack([table.T] * MEMBERS), target, ~held, relative=False)

    def ours(training):
        return root_mean(((sets.predictions(training, 0) * held).sum(axis=0) - target) ** 2)

    def theirs(training):
        predicted = np.empty(124)
        for fold in held:
            network = MLPRegressor(
                hidden_layer_sizes=(training.width,) * training.depth,
                activation="tanh",
                alpha=training.penalty * (~fold).sum(),
                batch_size=(~fold).sum(),
                learning_rate_init=training.learning_rate,
                max_iter=training.steps,
                n_iter_no_change=training.steps,
                shuffle=False,
                random_state=0,
            )
            predicted[fold] = network.fit(table[~fold], target[~fold]).predict(table[fold])
        return root_mean((predicted - target) ** 2)

    first, _ = timed(lambda: tune(ours, trials, 0))
    seconds, best = timed(lambda: tune(ours, trials, 0))
    peer_seconds, peer_best = timed(lambda: tune(theirs, trials, 0))
    error, peer_error = ours(best), theirs(peer_best)
    np.testing.assert_allclose(error, peer_error, rtol=0.1)
    times = seconds / trials, peer_seconds / trials, first - seconds
    return [row("search", "Optuna with scikit-learn", *times, error=error, peer_error=peer_error)]
