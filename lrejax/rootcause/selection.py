"""Forward selection by a score that fuses knowledge with data, less the redundancy with what is chosen."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

SWITCH = 0.7


def fuse(data: ArrayLike, knowledge: ArrayLike, weight: ArrayLike) -> Array:
    """`weight` is the share of knowledge, except for a feature whose data score reaches `SWITCH`."""
    data = jnp.asarray(data)
    return jnp.where(data < SWITCH, weight * jnp.asarray(knowledge) + (1 - weight) * data, data)


def _forward(scores: Array, redundancy: Array, count: int) -> Array:
    def pick(state: tuple[Array, Array], chosen: Array) -> tuple[tuple[Array, Array], Array]:
        left, overlap = state
        best = jnp.argmax(left - overlap / jnp.maximum(chosen, 1))
        return (left.at[best].set(-jnp.inf), overlap + redundancy[best]), best

    return lax.scan(pick, (scores, jnp.zeros_like(scores)), jnp.arange(count))[1]


@functools.partial(jax.jit, static_argnames="count")
def _select(data: Array, knowledge: Array, weight: Array, redundancy: Array, count: int) -> Array:
    forward = jnp.vectorize(lambda scores: _forward(scores, redundancy, count), signature="(n)->(k)")
    return forward(fuse(data, knowledge, weight[..., None]))


def select(
    data: ArrayLike, knowledge: ArrayLike, weight: ArrayLike, redundancy: ArrayLike, count: int
) -> np.ndarray:
    """The first `count` features, in order. Scores are (..., features), and broadcast against `weight`."""
    return np.asarray(_select(*(np.asarray(a, float) for a in (data, knowledge, weight, redundancy)), count))
