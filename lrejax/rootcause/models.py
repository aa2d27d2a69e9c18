"""Networks that predict a fleet's outcome from some of its features, and how their error is measured."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from lrejax.learning.perceptron import Perceptron, Training, train

# Networks are trained this many at a time, on inputs padded to a multiple of the block, to share code.
MEMBERS, _INPUT_BLOCK = 4, 16
# In standard deviations. A wild reading must not carry a prediction with it.
_FURTHEST = 4.0
_NEAR_ZERO = 0.1


def is_relative(outcome: np.ndarray) -> bool:
    """Whether errors can be shares of the outcome. Near zero, a few engines would outweigh all the others."""
    sizes = outcome * np.sign(outcome[0])
    return bool(sizes.min() > _NEAR_ZERO * np.median(sizes) > 0)


def response_of(outcome: np.ndarray, relative: bool) -> np.ndarray:
    """The scale on which the outcome is correlated and learnt."""
    return np.log(np.abs(outcome)) if relative else outcome


class Model(eqx.Module):
    """The mean of several networks, from measurements (..., features) to the outcome, in the table's units.

    Every array has a first axis with one entry for each network. Where errors are `relative`, the networks
    give the logarithm of the outcome's size, and `factor` has its sign.
    """

    networks: Perceptron
    centres: np.ndarray
    scales: np.ndarray
    level: np.ndarray
    spread: np.ndarray
    factor: np.ndarray
    relative: bool = eqx.field(static=True)

    def each(self, rows: ArrayLike) -> Array:
        """What each network predicts: (networks, ...)."""
        rows = jnp.asarray(rows)
        columns = rows.reshape(-1, rows.shape[-1]).T

        def predict(member: Model) -> Array:
            inputs = ((columns - member.centres) / member.scales).clip(-_FURTHEST, _FURTHEST)
            change = member.spread * member.networks(inputs.astype(jnp.float32))
            if self.relative:
                return member.factor * jnp.exp(member.level) * jnp.exp(change.astype(jnp.float32))
            return member.level + change

        return jax.lax.map(predict, self).reshape(-1, *rows.shape[:-1])

    def __call__(self, rows: ArrayLike) -> Array:
        return self.each(rows).mean(axis=0)


class TrainingSets:
    """What each of `MEMBERS` networks learns from, scaled by the rows that it may see and by no others.

    `columns` is (members, features, rows), and `counts` (members, rows) is zero for a row held out. Relative
    errors are learnt on the logarithm: as weights they would leave the loudest engines almost unheard.
    """

    def __init__(self, columns: np.ndarray, outcome: np.ndarray, counts: np.ndarray, relative: bool) -> None:
        self.outcome, self.relative = outcome, relative
        seen = np.where(counts[:, None] > 0, columns, np.nan)
        self.centres, scales = np.nanmean(seen, axis=2, keepdims=True), np.nanstd(seen, axis=2, keepdims=True)
        self.scales = np.where(scales > 1e-13 * np.abs(self.centres), scales, np.inf)
        inputs = ((columns - self.centres) / self.scales).clip(-_FURTHEST, _FURTHEST).astype(np.float32)
        self.inputs = np.pad(inputs, ((0, 0), (0, -inputs.shape[1] % _INPUT_BLOCK), (0, 0)))
        self.shares, response = counts / counts.sum(axis=1, keepdims=True), response_of(outcome, relative)
        self.level = self._mean(response)
        self.spread = np.sqrt(self._mean((response - self.level) ** 2))
        self.targets = np.where(counts > 0, response - self.level, 0) / np.where(self.spread, self.spread, 1)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return (self.shares * values).sum(axis=1, keepdims=True)

    def _fit(self, training: Training, seed: int) -> tuple[Perceptron, np.ndarray, np.ndarray]:
        networks, outputs = train(self.inputs, self.targets, self.shares, training, seed)
        predicted = self.level + self.spread * np.asarray(outputs)
        if not self.relative:
            return networks, np.ones_like(self.level), predicted
        ratios = np.exp(predicted) / self.outcome
        least_error = self._mean(ratios) / self._mean(ratios**2)
        return networks, least_error, least_error * np.exp(predicted)

    def predictions(self, training: Training, seed: int) -> np.ndarray:
        """(members, rows), for the rows held out too."""
        return self._fit(training, seed)[2]

    def model(self, training: Training, seed: int) -> Model:
        networks, factor, _ = jax.device_get(self._fit(training, seed))
        unpadded = networks.weights[0][..., : self.centres.shape[1]]
        networks = Perceptron((unpadded, *networks.weights[1:]), networks.biases)
        return Model(networks, self.centres, self.scales, self.level, self.spread, factor, self.relative)
