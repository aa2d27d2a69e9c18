"""The IRVSSM as a numpyro model and guide, and its losses as a classifier and as a detector."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
from jax import Array
from numpyro.contrib.control_flow import scan
from numpyro.infer import TraceMeanField_ELBO

from lrejax.learning.irvssm import Irvssm, spread_of
from lrejax.learning.networks import Network
from lrejax.learning.training import Examples, Schedule, fit_network

RELEVANCE_PENALTY = 0.05
"""On the entropy of the relevance, in place of the sparse prior of classical relevance determination."""


def _states(network: Irvssm, normal: Callable[..., tuple[Array, Array]], *rows: Array) -> Array:
    def step(state: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
        mean, spread = normal(state, *row)
        state = numpyro.sample("z", dist.Normal(mean, spread).to_event(2)).astype(mean.dtype)
        return state, state

    return scan(step, jnp.zeros((rows[0].shape[1], network.latent), rows[0].dtype), rows)[1]


def model(network: Irvssm, sensors: Array, context: Array, observed: Array, shares: Array) -> None:
    """p(z | s) p(x | z). `observed` is one-hot labels or the sensors, and `shares` weighs each of them."""
    emitted = network.emit(_states(network, network.prior, context), sensors)
    if network.carry is None:
        emission, observed = dist.Categorical(logits=emitted), observed.argmax(axis=-1)
    else:
        emission = dist.Normal(emitted, spread_of(network.carry[1])).to_event(1)
    numpyro.factor("x", (shares * emission.log_prob(observed)).sum())


def guide(network: Irvssm, sensors: Array, context: Array, observed: Array, shares: Array) -> None:
    """q(z | x, h)."""
    _states(network, network.posterior, context, observed)


def negative_elbo(
    network: Irvssm, sensors: Array, context: Array, observed: Array, shares: Array, key: Array
) -> Array:
    """For each time and example, from one draw of z, with the KL divergence of each step in closed form."""
    elbo = TraceMeanField_ELBO().loss(key, {}, model, guide, network, sensors, context, observed, shares)
    return elbo / shares.size


def _with_fixed_rates(network: Irvssm) -> Irvssm:
    return network._replace(rates=jax.lax.stop_gradient(network.rates))


class StateSpaceClassifier(Network):
    """A run's class is read from the last tenth of its frames."""

    parts: Irvssm

    def __call__(self, frames: Array) -> Array:
        return _verdict(self.parts.predict(frames))

    def over_time(self, frames: Array) -> Array:
        return self.parts.predict(frames)

    def attention(self, frames: Array) -> Array | None:
        if self.parts.relevance is None:
            return None
        return jnp.broadcast_to(self.parts.weights() / len(frames), frames.shape)

    def loss(self, batch: Examples, key: Array) -> Array:
        """The guide sees the label, so the ELBO alone trains the prior slowly. Cross-entropy is added."""
        network, sensors, labels = _with_fixed_rates(self.parts), batch.inputs.swapaxes(0, 1), batch.targets.T
        context, shares = network.context(sensors), batch.weights * (labels >= 0)
        logits = network.predict(sensors, context)
        observed = jax.nn.one_hot(labels, logits.shape[-1], dtype=sensors.dtype)
        by_frame = optax.softmax_cross_entropy(logits, observed)
        by_run = optax.softmax_cross_entropy(_verdict(logits), observed[-1])
        return (
            negative_elbo(network, sensors, context, observed, shares, key)
            + (shares * by_frame).mean()
            + (batch.weights * by_run).mean()
            + RELEVANCE_PENALTY * jax.scipy.special.entr(network.weights() + 1e-9).sum()
        )


def _verdict(logits: Array) -> Array:
    return logits[-max(1, len(logits) // 10) :].mean(axis=0)


def _prediction_loss(network: Irvssm, batch: Examples, key: Array) -> Array:
    """A sequence's first row has nothing before it, and is not scored."""
    network, sensors = _with_fixed_rates(network), batch.inputs.swapaxes(0, 1)
    context = network.context(sensors)
    shares = jnp.ones_like(sensors[..., 0]).at[0].set(0)
    errors = optax.huber_loss(network.predict(sensors, context), sensors)[1:].mean()
    return negative_elbo(network, sensors, context, sensors, shares, key) / sensors.shape[-1] + errors


def train_predictor(sequences: np.ndarray) -> Irvssm:
    """Learns to predict each row of `sequences[example, time, sensor]` from those before, in one epoch."""
    network = Irvssm.untrained(sequences.shape[2], None, np.random.default_rng(0), latent=8)
    before, after = sequences[:, :-1], sequences[:, 1:]
    network.carry[0] = (before * after).sum(axis=(0, 1)) / ((before**2).sum(axis=(0, 1)) + 1)
    unused: Any = np.zeros(len(sequences), np.float32)
    examples = Examples(sequences.astype(np.float32), unused, unused)
    schedule = Schedule(epochs=1, batch=16, learning_rate=0.005)
    trained, _ = fit_network(network, _prediction_loss, examples, None, schedule)
    return jax.tree.map(lambda layer: np.asarray(layer, float), trained)
