"""What a model has learnt: Shapley values and partial dependence."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import comb

from lrejax.errors import InputError
from lrejax.telemetry.tabular import Tabular

if TYPE_CHECKING:
    import shap

Function = Callable[[Any], Any]

MOST_EXACT = 12
_PERMUTATIONS, _ROWS_AT_ONCE, _POINTS = 16, 2048, 25


@functools.cache
def _coalitions(features: int) -> tuple[np.ndarray, np.ndarray]:
    """Every subset as a mask, and what its worth adds to each feature's Shapley value."""
    masks = (np.arange(2**features)[:, None] >> np.arange(features)) % 2 == 1
    others = masks.sum(axis=1, keepdims=True) - masks
    return masks, np.where(masks, 1, -1) / (features * comb(features - 1, others))


@eqx.filter_jit(compiler_options={"xla_cpu_prefer_vector_width": 512})  # type: ignore[call-overload]
def _means(function: Function, rows: Any, background: Any, masks: Any, both: bool) -> list[Array]:
    """Of the results with each subset's features from a row, and the rest from one of the background.

    Over the background they are (rows, subsets). With `both`, those over the rows follow.
    """
    size = len(masks)
    while size > 1 and size * len(background) > _ROWS_AT_ONCE:
        size //= 2

    # The features come first and the rest is flat, since a short last axis would not be vectorised.
    others = jnp.tile(background.T, size)

    def of_subsets(some: Array) -> list[Array]:
        from_row = jnp.repeat(some.T, len(background), axis=1)

        def add(total: Array, row: Array) -> tuple[Array, Array]:
            results = 1.0 * function(jnp.where(from_row, row[:, None], others).T).reshape(size, -1)
            return total + results, results @ jnp.ones_like(results[0])

        total, sums = jax.lax.scan(add, jnp.zeros((size, len(background))), rows)
        return [sums.T / len(background), *[total / len(rows)] * both]

    means = jax.lax.map(of_subsets, masks.reshape(-1, size, masks.shape[1]))
    return [each.reshape(len(masks), -1).T for each in means]


def _worths(function: Function, rows: np.ndarray, background: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """(rows, subsets): the mean over the background, with each subset's features taken from the row.

    Two rows of the background mix to the same input under a subset and, swapped, under its complement. So
    where most of the background is to be explained, half of the subsets give the worths of all.
    """
    places = {row.tobytes(): place for place, row in enumerate(background)}
    own = np.array([places.get(row.tobytes(), -1) for row in rows])
    worths, pending = np.empty((len(rows), len(masks))), np.ones(len(rows), bool)
    if 2 * np.count_nonzero(own >= 0) > len(background):
        half = masks[: len(masks) // 2]
        first, complements = jax.device_get(_means(function, background, background, half, True))
        worths[:], pending = np.hstack([first, complements[:, ::-1]])[own], own < 0
    if pending.any():
        worths[pending] = _means(function, rows[pending], background, masks, False)[0]
    return worths


def shapley_values(
    function: Function, rows: np.ndarray, background: np.ndarray, seed: int = 0
) -> tuple[np.ndarray, float]:
    """The values (rows, features), and the mean over the background, which with them sums to each result."""
    if rows.ndim != 2 or background.shape[1:] != rows.shape[1:] or not (rows.size and background.size):
        raise InputError("The rows and the background must be tables with the same columns.")
    if rows.shape[1] <= MOST_EXACT:
        masks, weights = _coalitions(rows.shape[1])
        worths = _worths(function, rows, background, masks)
        return (worths - worths[:, :1]) @ weights, float(worths[0, 0])
    import shap

    compiled, size = eqx.filter_jit(function), (2 * rows.shape[1] + 1) * len(background)

    def predict(table: np.ndarray) -> np.ndarray:
        """Padded, since shap sends tables of many lengths and each would be compiled."""
        return np.asarray(compiled(np.pad(table, ((0, -len(table) % size), (0, 0)), "edge")))[: len(table)]

    masker = shap.maskers.Independent(background, max_samples=len(background))
    # shap seeds and draws from NumPy's global generator, which belongs to the user.
    state = np.random.get_state()
    try:
        explainer = shap.PermutationExplainer(predict, masker, seed=seed)
        result = explainer(rows, max_evals=_PERMUTATIONS * (2 * rows.shape[1] + 1), silent=True)
    finally:
        np.random.set_state(state)
    return result.values, float(result.base_values[0])


def as_explanation(values: np.ndarray, base: float, rows: np.ndarray, names: Sequence[str] | None) -> Any:
    import shap

    return shap.Explanation(values, np.full(len(rows), base), rows, feature_names=names and list(names))


def shapley(function: Function, rows: Any, background: Any = None, *, seed: int = 0) -> "shap.Explanation":
    """Each feature's share of each row's result, for a JAX function from (rows, features) to (rows,).

    A feature that is left out takes its values from `background`, by default the rows themselves. Up to
    `MOST_EXACT` features every subset is evaluated, and beyond that shap samples permutations.
    """
    names = list(map(str, rows.columns)) if hasattr(rows, "columns") else None
    if names and hasattr(background, "columns"):
        background = background[rows.columns]
    rows = np.asarray(rows, float)
    background = rows if background is None else np.asarray(background, float)
    return as_explanation(*shapley_values(function, rows, background, seed), rows, names)


@dataclass(frozen=True, eq=False, repr=False)
class Dependence(Tabular):
    """The mean prediction with one feature set to each of `points` on every row.

    `band` (2, points) holds 95% of the curves of refitted models. `spread` holds 95% of the single rows'
    curves, each moved to the mean's level, so it is wide where the feature interacts with others.
    """

    points: np.ndarray
    mean: np.ndarray
    band: np.ndarray
    spread: np.ndarray

    def __repr__(self) -> str:
        return f"<Dependence: from {self.mean[0]:.3g} to {self.mean[-1]:.3g}, over {len(self.points)} points>"

    def to_pandas(self) -> Any:
        """The mean and the ends of its `band`, with a row for each point."""
        import pandas as pd

        curves = {"mean": self.mean, "low": self.band[0], "high": self.band[1]}
        return pd.DataFrame(curves, pd.Index(self.points, name="point"))

    def plot(self) -> Any:
        """A plotly figure of those three curves."""
        return self.to_pandas().plot.line(backend="plotly")


def partial_dependence(function: Function, refits: Function, rows: np.ndarray, feature: int) -> Dependence:
    """`function` takes (..., features), and `refits` gives the same with a first axis of refitted models."""
    low, high = np.quantile(rows[:, feature], [0.01, 0.99])
    points = np.linspace(low, high, _POINTS)
    moved = np.repeat(rows[None], _POINTS, axis=0)
    moved[..., feature] = points[:, None]
    curves, others = (np.asarray(eqx.filter_jit(model)(moved)) for model in (function, refits))
    levelled = curves - curves.mean(axis=0) + curves.mean()
    ends = [0.025, 0.975]
    band, spread = np.quantile(others.mean(axis=2), ends, axis=0), np.quantile(levelled, ends, axis=1)
    return Dependence(points, curves.mean(axis=1), band, spread)
