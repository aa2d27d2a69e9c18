"""The two-stage search: a grid over fusion weight and subset length, and a tuned network in each cell."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import optuna

from lrejax.errors import InputError
from lrejax.learning.perceptron import Training
from lrejax.rootcause.checkpoint import Checkpoint, fingerprint
from lrejax.rootcause.dependence import relevance
from lrejax.rootcause.models import MEMBERS, Model, TrainingSets, response_of
from lrejax.rootcause.selection import select

# Optuna's sampler holds Python's lock for half of a trial, so a third thread would only wait.
_THREADS = 2


@dataclass(frozen=True)
class Grid:
    """The fusion weights, subset lengths and Optuna's trials in each cell: by default the paper's."""

    weights: tuple[float, ...] = tuple(step / 10 for step in range(11))
    lengths: tuple[int, ...] = tuple(range(2, 16))
    trials: int = 200

    def __post_init__(self) -> None:
        if not (self.weights and all(0 <= weight <= 1 for weight in self.weights)):
            raise InputError("A grid needs fusion weights from 0 to 1.")
        if min(self.lengths, default=0) < 1 or self.trials < 1:
            raise InputError("A grid needs subset lengths and a number of trials, each at least 1.")

    def limited(self, features: int, has_knowledge: bool) -> "Grid":
        lengths = sorted({min(length, features) for length in self.lengths})
        return Grid(
            tuple(sorted(set(self.weights))) if has_knowledge else (0.0,), tuple(lengths), self.trials
        )


QUICK = Grid((0.0, 0.2, 0.4, 0.6, 0.8, 1.0), (2, 3, 4, 5, 6, 8), 10)


@dataclass(frozen=True, eq=False)
class Problem:
    """`values` is (engines, features). `relative` makes each error a share of its outcome."""

    values: np.ndarray
    outcome: np.ndarray
    relative: bool
    knowledge: np.ndarray
    redundancy: np.ndarray

    @property
    def error_weights(self) -> np.ndarray:
        return self.outcome**-2 if self.relative else np.ones(len(self.outcome))

    def among(self, columns: np.ndarray) -> "Problem":
        between = self.redundancy[np.ix_(columns, columns)]
        return Problem(self.values[:, columns], self.outcome, self.relative, self.knowledge[columns], between)

    def losses(self, predicted: np.ndarray) -> np.ndarray:
        return self.error_weights * (predicted - self.outcome) ** 2

    def relevance(self, rows: np.ndarray) -> np.ndarray:
        return relevance(self.values[rows], response_of(self.outcome[rows], self.relative))

    def model(self, subset: np.ndarray, counts: np.ndarray, training: Training, seed: int) -> Model:
        """Trained on each engine as many times as `counts` says, for all the networks or for each."""
        columns = np.stack([self.values.T[subset]] * MEMBERS)
        counts = np.broadcast_to(counts, (MEMBERS, len(self.outcome)))
        return TrainingSets(columns, self.outcome, counts, self.relative).model(training, seed)


@dataclass(frozen=True, eq=False)
class Search:
    """`errors` is (weights, lengths). As the least of many tries, each is lower than new engines would give.

    The best cell has this `weight`, `subset` and `training`. `tuned` counts the distinct subsets.
    """

    grid: Grid
    errors: np.ndarray
    weight: float
    subset: np.ndarray
    training: Training
    tuned: int


def root_mean(losses: np.ndarray) -> float:
    return float(np.sqrt(losses.mean()))


def folds(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """(count, engines) masks that share out the engines in the mask `rows` at random."""
    labels = np.full(len(rows), -1)
    labels[rows] = np.random.default_rng(seed).permutation(rows.sum()) % count
    return labels == np.arange(count)[:, None]


def tune(error: Callable[[Training], float], trials: int, seed: int) -> Training:
    """The settings with the least error that Optuna's tree-structured Parzen estimator finds."""

    def objective(trial: optuna.Trial) -> float:
        training = Training(
            depth=trial.suggest_int("depth", 1, 2),
            width=8 * 2 ** trial.suggest_int("doublings", 0, 2),
            learning_rate=trial.suggest_float("learning_rate", 0.005, 0.1, log=True),
            steps=trial.suggest_int("steps", 40, 300, log=True),
            penalty=trial.suggest_float("penalty", 1e-4, 0.1, log=True),
        )
        tried.append(training)
        return error(training)

    tried: list[Training] = []
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, trials // 2), multivariate=True)
    study = optuna.create_study(sampler=sampler)
    study.enqueue_trial({"depth": 1, "doublings": 0, "learning_rate": 0.03, "steps": 100, "penalty": 0.02})
    study.optimize(objective, n_trials=trials)
    return tried[study.best_trial.number]


def _cells_by_subset(orders: np.ndarray, grid: Grid) -> list[list[tuple[int, int]]]:
    cells: dict[frozenset[int], list[tuple[int, int]]] = {}
    for row, column in itertools.product(range(len(grid.weights)), range(len(grid.lengths))):
        cells.setdefault(frozenset(orders[row, : grid.lengths[column]]), []).append((row, column))
    return list(cells.values())


def search(
    problem: Problem,
    rows: np.ndarray,
    grid: Grid,
    seed: int = 0,
    checkpoint: Checkpoint | None = None,
    advance: Callable[[int], None] = lambda trials: None,
) -> Search:
    """The best cell for the engines in the mask `rows`. The outcomes of the others have no effect.

    A cell is scored by cross-validation, and each fold selects its own features: a subset chosen on all the
    rows would carry their chance correlations into the validation. Cells that end in one subset are tuned
    once, at the middle of their weights.
    """
    checkpoint, held = checkpoint or Checkpoint(), folds(rows, MEMBERS, seed)
    data = np.array([problem.relevance(seen) for seen in (rows, *(rows & ~held))])
    weights = np.array(grid.weights)
    orders = select(data[:, None], problem.knowledge, weights, problem.redundancy, max(grid.lengths))
    groups = _cells_by_subset(orders[0], grid)
    middles = [cells[(len(cells) - 1) // 2] for cells in groups]

    def tune_cell(cell: tuple[int, int]) -> tuple[float, Training]:
        columns = problem.values.T[np.sort(orders[1:, cell[0], : grid.lengths[cell[1]]])]
        sets = TrainingSets(columns, problem.outcome, rows & ~held, problem.relative)

        def error(training: Training) -> float:
            return root_mean(problem.losses((sets.predictions(training, seed) * held).sum(axis=0))[rows])

        key = fingerprint(columns, problem.outcome, problem.relative, held, grid.trials, seed)
        if (training := checkpoint.get(key)) is None:
            checkpoint.put(key, training := tune(error, grid.trials, seed))
        return error(training), training

    errors, results = np.empty((len(grid.weights), len(grid.lengths))), []
    verbosity, pool = optuna.logging.get_verbosity(), ThreadPoolExecutor(_THREADS)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        for cells, result in zip(groups, pool.map(tune_cell, middles), strict=True):
            errors[tuple(np.transpose(cells))] = result[0]
            results.append(result)
            advance(len(cells) * grid.trials)
    finally:
        pool.shutdown(cancel_futures=True)
        optuna.logging.set_verbosity(verbosity)
    best = int(np.argmin([error for error, _ in results]))
    row, column = middles[best]
    subset = orders[0, row, : grid.lengths[column]]
    return Search(grid, errors, grid.weights[row], subset, results[best][1], len(groups))
