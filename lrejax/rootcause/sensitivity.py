"""Sobol indices of any JAX function: Saltelli's design, one batch of evaluations, and a bootstrap."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrejax.batching.batch import batch
from lrejax.errors import InputError, SolveError
from lrejax.telemetry.tabular import Tabular

Bounds = Mapping[str, tuple[float, float]]

MOST_NUMBERS = 200_000_000
_NORMAL_95 = 1.959964


@dataclass(frozen=True, eq=False, repr=False)
class Sobol(Tabular):
    """Each array is (outputs, inputs). An `error` is half the width of the index's 95% interval.

    `first` is the share of an output's variance that an input causes alone, and `total` adds its
    interactions. They are estimates, and can stray outside [0, 1]. An output that does not vary has zeros.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    first: np.ndarray
    total: np.ndarray
    first_error: np.ndarray
    total_error: np.ndarray
    evaluations: int

    def __repr__(self) -> str:
        largest = (
            f"{name}: {self.inputs[row.argmax()]}" for name, row in zip(self.outputs, self.total, strict=True)
        )
        return f"<Sobol indices of {len(self.inputs)} inputs. The largest for {', '.join(largest)}>"

    def to_pandas(self) -> Any:
        """A row for each output and input."""
        import pandas as pd

        index = pd.MultiIndex.from_product([self.outputs, self.inputs], names=["output", "input"])
        names = ("first", "first_error", "total", "total_error")
        return pd.DataFrame({name: getattr(self, name).ravel() for name in names}, index)

    def plot(self) -> Any:
        """A plotly figure of the total indices, with their intervals."""
        bars = {"x": "input", "y": "total", "error_y": "total_error", "color": "output", "barmode": "group"}
        return self.to_pandas().reset_index().plot.bar(backend="plotly", **bars)


def sobol_design(bounds: Bounds, samples: int, seed: int = 0) -> np.ndarray:
    """SALib's `samples` × (inputs + 2) rows, uniform within the bounds."""
    from SALib.sample.sobol import sample

    if not bounds:
        raise InputError("Name at least one input to vary.")
    for name, (low, high) in bounds.items():
        if not -np.inf < low < high < np.inf:
            raise InputError(f"The range of {name} must rise from low to high, not {low:g} to {high:g}.")
    if samples < 16 or samples & (samples - 1):
        raise InputError(
            f"The number of samples must be a power of two from 16, such as 1024, not {samples}."
        )
    refuse_large(samples * (len(bounds) + 2), len(bounds))
    problem = {"num_vars": len(bounds), "names": list(bounds), "bounds": list(map(list, bounds.values()))}
    return sample(problem, samples, calc_second_order=False, seed=np.random.default_rng(seed))


def refuse_large(rows: int, columns: int) -> None:
    if rows * columns > MOST_NUMBERS:
        raise InputError(f"This takes over {MOST_NUMBERS:,} numbers. Use fewer samples, inputs or outputs.")


def refuse_failures(design: np.ndarray, inputs: Sequence[str], failed: np.ndarray, cause: str) -> None:
    """Dropping or filling a failed row would bias every index."""
    if failed.any():
        values = zip(inputs, design[failed.argmax()], strict=True)
        where = ", ".join(f"{name} = {value:.5g}" for name, value in values)
        raise SolveError(
            f"{failed.sum():,} of {len(design):,} points failed, so narrow the ranges. The first: {cause}\n"
            f"It is at {where}."
        )


def _indices(means: np.ndarray) -> np.ndarray:
    """Both kinds of index, side by side, from the means of the terms of `_terms`."""
    variance = means[..., -1:] - means[..., -2:-1] ** 2
    return means[..., :-2] / np.where(variance > 0, variance, np.inf)


def _terms(values: np.ndarray) -> np.ndarray:
    """Each sample's term of Saltelli's first-order and Jansen's total estimator, and of two moments."""
    a, mixed, b = values[..., :1], values[..., 1:-1], values[..., -1:]
    change = mixed - a
    return np.concatenate([b * change, change * change / 2, (a + b) / 2, (a * a + b * b) / 2], axis=-1)


def sobol_indices(
    values: np.ndarray,
    inputs: Sequence[str],
    outputs: Sequence[str],
    *,
    resamples: int = 1000,
    resolution: float = 1e-14,
    seed: int = 0,
) -> Sobol:
    """The indices from `values` (rows, outputs), computed anywhere on the rows of `sobol_design`.

    An output whose range is under `resolution` times its size is constant, since only rounding moves it.
    """
    values, width = np.asarray(values, float).reshape(len(values), -1), len(inputs) + 2
    if len(values) % width or values.shape[1] != len(outputs) or not np.isfinite(values).all():
        raise InputError(
            "The values must be finite, with a row for each of the design's and a column per output."
        )
    samples, by_output = len(values) // width, np.ascontiguousarray(values.T)
    middle, span = by_output.mean(axis=1, keepdims=True), np.ptp(by_output, axis=1, keepdims=True)
    scaled = (by_output - middle) / np.where(span > resolution * abs(middle), span, np.inf)
    # A resample is how often it draws each sample, so all their means are one matrix product.
    random, counts = np.random.default_rng(seed), np.empty((resamples, samples), np.float32)
    for row, draws in zip(counts, random.integers(samples, size=counts.shape, dtype=np.int32), strict=True):
        row[:] = np.bincount(draws, minlength=samples)
    counts /= samples
    estimates, errors = np.empty((2, len(outputs), 2 * len(inputs)))
    for index, output in enumerate(scaled):
        terms = _terms(output.reshape(samples, width))
        estimates[index] = _indices(terms.mean(axis=0))
        errors[index] = _NORMAL_95 * _indices(counts @ terms.astype(np.float32)).std(axis=0, ddof=1)
    (first, total), (first_error, total_error) = np.hsplit(estimates, 2), np.hsplit(errors, 2)
    return Sobol(tuple(inputs), tuple(outputs), first, total, first_error, total_error, len(values))


def sobol(function: Callable[..., Any], bounds: Bounds, *, samples: int = 1024, seed: int = 0) -> Sobol:
    """The indices of a JAX function whose inputs are independent and uniform within `bounds`.

    It takes a dictionary of scalars, named as in `bounds`, and returns a scalar, a vector or a dictionary
    of scalars. A result that is not finite raises `SolveError`, naming the point.
    """
    design = sobol_design(bounds, samples, seed)
    results = batch(function, dict(zip(bounds, design.T, strict=True)))
    if not isinstance(results, dict):
        columns = np.column_stack(results) if isinstance(results, tuple | list) else results
        columns = columns.reshape(len(design), -1).T
        results = {f"y{index}" if len(columns) > 1 else "y": column for index, column in enumerate(columns)}
    values = np.column_stack(list(results.values()))
    refuse_failures(design, list(bounds), ~np.isfinite(values).all(axis=1), "The result is not finite.")
    return sobol_indices(values, list(bounds), list(results), seed=seed)
