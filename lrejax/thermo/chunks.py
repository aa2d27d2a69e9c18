"""Running a function of many points in chunks that fit the processor's cache."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

CHUNK = 256


def in_chunks(function: Callable[[Any], Any], points: Any) -> Any:
    """Maps vectors of points to arrays with points last, for `points` whose leaves share any one shape."""
    shape, size = (first := jax.tree.leaves(points)[0]).shape, first.size
    count = max(-(-size // CHUNK), 1)
    width = -(-size // count)

    def join(pieces: Array) -> Array:
        leading = pieces.shape[1:-1]
        return (
            jnp.moveaxis(pieces, 0, -2).reshape(*leading, count * width)[..., :size].reshape(leading + shape)
        )

    return jax.tree.map(
        join, jax.lax.map(function, jax.tree.map(lambda x: jnp.resize(x, (count, width)), points))
    )


def widened_by_vmap(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`function(constants, points)`, for which `vmap` adds points instead of a slow leading axis.

    It cannot be differentiated.
    """
    wrapped = jax.custom_batching.custom_vmap(function)

    @wrapped.def_vmap
    def _(size: int, batched: list, constants: Any, points: Any) -> tuple[Any, Any]:
        points = jax.tree.map(
            lambda x, has: x if has else jnp.broadcast_to(x, (size, *x.shape)), points, batched[1]
        )
        results = in_chunks(lambda chunk: wrapped(constants, chunk), points)
        return jax.tree.map(lambda x: jnp.moveaxis(x, -2, 0), results), jax.tree.map(lambda _: True, results)

    return wrapped
