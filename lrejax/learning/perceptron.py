"""Small regression networks in float32, trained several at a time on whole tables."""

import functools
import itertools
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from lrejax.learning.training import descend


class Perceptron(eqx.Module):
    """tanh layers and one linear output. Each weight matrix is (outputs, inputs)."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def __call__(self, columns: Array) -> Array:
        """(inputs, rows) to (rows,). With rows last, the longest axis is the one that is vectorised."""
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            columns = jnp.tanh(weight @ columns + bias[:, None])
        return (self.weights[-1] @ columns)[0] + self.biases[-1][0]


class Training(NamedTuple):
    """Only `depth` and `width` need a compilation of their own. `penalty` multiplies the squared weights."""

    depth: int = 1
    width: int = 8
    learning_rate: float = 0.03
    steps: int = 100
    penalty: float = 0.01


@functools.lru_cache(maxsize=64)
def _untrained(members: int, sizes: tuple[int, ...], seed: int) -> Perceptron:
    random = np.random.default_rng(seed)

    def draw(scale: float, *shape: int) -> np.ndarray:
        return random.normal(0, scale, (members, *shape)).astype(np.float32)

    layers = list(itertools.pairwise(sizes))
    return Perceptron(
        tuple(draw((inputs + outputs) ** -0.5, outputs, inputs) for inputs, outputs in layers),  # type: ignore[misc]
        tuple(draw(0.5 * (outputs > 1), outputs) for _, outputs in layers),  # type: ignore[misc]
    )


def _train_one(
    network: Perceptron, columns: Array, target: Array, shares: Array, settings: Array
) -> tuple[Perceptron, Array]:
    learning_rate, steps, penalty = settings
    # One vector makes Adam's update a single loop, where each layer would otherwise have its own.
    start, unravel = ravel_pytree(network)
    penalised, _ = ravel_pytree(
        Perceptron(jax.tree.map(jnp.ones_like, network.weights), jax.tree.map(jnp.zeros_like, network.biases))
    )

    def error(vector: Array) -> Array:
        return shares @ (unravel(vector)(columns) - target) ** 2

    def gradient(_: Array, vector: Array) -> Array:
        return jax.grad(error)(vector) + 2 * penalty * penalised * vector

    trained = unravel(descend(start, gradient, learning_rate, steps.astype(jnp.int32)))
    return trained, trained(columns)


_train = jax.jit(jax.vmap(_train_one, in_axes=(0, 0, 0, 0, None)))


def train(
    columns: ArrayLike, targets: ArrayLike, shares: ArrayLike, training: Training, seed: int = 0
) -> tuple[Perceptron, Array]:
    """One network for each member, by full-batch Adam, stacked, and what each predicts for every row.

    `columns` is (members, inputs, rows), and the others are (members, rows). A member minimises its squared
    errors weighted by `shares`, so a share of zero holds a row out without changing any shape.
    """
    members, inputs, _ = np.shape(columns)
    networks = _untrained(members, (inputs, *[training.width] * training.depth, 1), seed)
    settings = np.array([training.learning_rate, training.steps, training.penalty], np.float32)
    return _train(networks, *(np.asarray(a, np.float32) for a in (columns, targets, shares)), settings)
