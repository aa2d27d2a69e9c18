"""A parameter's value in each member of a study, from the seed, its path and the member's index alone."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from scipy.special import ndtr, ndtri

from lrejax.engine.definition import at
from lrejax.engine.engine import Engine
from lrejax.engine.network import checked
from lrejax.engine.scatter import ACCEPTED_DEVIATIONS
from lrejax.engine.sensors import spread
from lrejax.errors import InputError

Values = Callable[[np.ndarray], np.ndarray]


def sampler(engine: Engine, path: str, given: Any, count: int, seed: int) -> Values:
    """From the rising indices of some members to their SI values."""
    engine.design.network.parameter(path)
    with at(path):
        if isinstance(given, np.ndarray | jax.Array):
            if given.shape != (count,):
                raise InputError(f"An array needs a value for each of the {count:,} members.")
            return np.asarray(given, float).__getitem__
        quantile = _quantile(engine, path, given)

    def draw(indices: np.ndarray) -> np.ndarray:
        stream = np.random.PCG64([seed, *path.encode()]).advance(int(indices[0]))
        shares = np.random.Generator(stream).random(indices[-1] + 1 - indices[0])
        return np.asarray(quantile(shares[indices - indices[0]]), float)

    return draw


def _quantile(engine: Engine, path: str, given: Any) -> Values:
    parameter, value = engine.design.network.parameter(path), float(engine[path])
    if function := getattr(given, "ppf", None) or getattr(given, "icdf", None):
        return function
    if isinstance(given, str | float | int):
        deviation, tail = spread(given, parameter.unit, value), ndtr(-ACCEPTED_DEVIATIONS)
        return lambda shares: np.clip(
            value + deviation * ndtri(tail + (1 - 2 * tail) * shares), parameter.low, parameter.high
        )
    if isinstance(given, tuple | list) and len(given) == 2:
        low, high = (checked("Each end", parameter, end) for end in given)
        return lambda shares: low + (high - low) * shares
    raise InputError('Give a spread such as "2 %", two ends, a SciPy distribution or a NumPy array.')
