"""The networks as classifiers: their inputs, their training and their calibration."""

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from lrejax.classification.baseline import pooled
from lrejax.classification.settings import STATE_SPACE, Settings
from lrejax.learning import networks
from lrejax.learning.blending import Blend, balanced_weights
from lrejax.learning.irvssm import Irvssm
from lrejax.learning.layers import softmax
from lrejax.learning.networks import Network
from lrejax.learning.training import Examples, Schedule, fit_network
from lrejax.storage import PathLike

FRAMES, STATE_SPACE_FRAMES, BATCH = 60, 40, 32
INPUT_NOISE = 0.3
_COMPARISONS: dict[str, Callable[..., Network]] = {
    "cnn": networks.Cnn,
    "cnn-svm": networks.CnnSvm,
    "cnn-lstm": networks.CnnThenLstm,
}


def design_of(name: str, settings: Settings, frames: int, duration: float) -> dict[str, int]:
    """The sizes that fix a network's shape. Both of the paper's settings are 60% of the run, by 10%."""
    frames = min(frames, STATE_SPACE_FRAMES if name in STATE_SPACE else FRAMES)
    window = 0.6 if settings.window is None else settings.window / duration
    stride = 0.1 if settings.stride is None else settings.stride / duration
    sizes = {"window": np.clip(round(window * frames), 2, frames), "stride": max(1, round(stride * frames))}
    return {"frames": frames, "latent": settings.latent} | {key: int(size) for key, size in sizes.items()}


def untrained(
    name: str, design: Mapping[str, int], sensors: int, classes: int, seed: int = 0, rates: Any = None
) -> Network:
    random = np.random.default_rng(seed)
    if name in STATE_SPACE:
        from lrejax.learning.irvssm_training import StateSpaceClassifier

        options = {"latent": design["latent"], "failure_rates": rates, **STATE_SPACE[name]}
        return StateSpaceClassifier(Irvssm.untrained(sensors, classes, random, **options))
    if name == "attention-bilstm":
        return networks.AttentionBiLstm(sensors, classes, random, design["window"], design["stride"])
    return _COMPARISONS[name](design["frames"], sensors, classes, random)


def with_weights(network: Network, weights: Mapping[str, np.ndarray]) -> Network:
    """`weights` are by their dotted attributes."""
    return eqx.tree_at(
        lambda n: [operator.attrgetter(name)(n) for name in weights], network, [*weights.values()]
    )


def network_inputs(departures: Any, frames: int) -> Any:
    """Large departures are compressed, so that small faults and large ones can be learnt together."""
    return departures.__array_namespace__().asinh(pooled(departures, frames)).astype(np.float32)


@functools.partial(jax.jit, static_argnames="method")
def _each(network: Network, inputs: Any, method: str) -> Any:
    return jax.vmap(getattr(network, method))(inputs)


def apply(network: Network, inputs: np.ndarray, method: str = "__call__") -> np.ndarray | None:
    """A method of the network for each of `inputs`, in batches of one compiled size."""
    padded = np.resize(inputs, (-(-len(inputs) // BATCH), BATCH, *inputs.shape[1:]))
    parts = [_each(network, batch, method) for batch in padded]
    return None if parts[0] is None else np.concatenate(parts, dtype=float)[: len(inputs)]


def logits_of(network: Network, inputs: np.ndarray) -> np.ndarray:
    return np.asarray(apply(network, inputs))


def _loss(network: Network, batch: Examples, key: Any) -> Any:
    """Added noise and biases keep a network from learning a few hundred runs by their own."""
    key, noise_key = jax.random.split(key)
    runs, frames, sensors = batch.inputs.shape
    noise = INPUT_NOISE * jax.random.normal(noise_key, (runs, frames + 1, sensors), np.float32)
    return network.loss(batch._replace(inputs=batch.inputs + noise[:, 1:] + noise[:, :1]), key)


@dataclass(frozen=True, eq=False)
class Neural:
    """`history[epoch]` holds the training loss, and the validation runs' loss and accuracy."""

    design: Mapping[str, int]
    network: Network
    blend: Blend
    history: np.ndarray

    @classmethod
    def learn(
        cls,
        network: Network,
        design: Mapping[str, int],
        inputs: np.ndarray,
        targets: np.ndarray,
        held: np.ndarray,
        settings: Settings,
        checkpoint: PathLike | None = None,
        progress: Callable[[float], Any] = float,
    ) -> Self:
        """`targets` is `[run, frame]`. The rows `held` stop the training and set the temperature."""
        used, truth = np.setdiff1d(np.arange(len(inputs)), held), targets[held, -1]
        examples = Examples(
            inputs[used], targets[used], balanced_weights(targets[used, -1]).astype(np.float32)
        )

        def validate(network: Network) -> tuple[float, float]:
            # The temperature is set afterwards, so one overconfident error must not stop the training.
            shares = softmax(logits_of(network, inputs[held]))
            entropy = -np.log(shares[np.arange(len(held)), truth] + 0.02)
            weights = balanced_weights(truth)
            return float(np.mean(weights * entropy)), float(np.mean(shares.argmax(axis=1) == truth))

        schedule = Schedule(settings.epochs, BATCH, settings.learning_rate)
        network, history = fit_network(
            network,
            _loss,
            examples,
            validate if len(held) else None,
            schedule,
            settings.seed,
            checkpoint,
            progress,
        )
        if isinstance(network, networks.CnnSvm):
            network = network.with_machines(examples)
        logits = logits_of(network, inputs[np.append(held, 0)])[:-1]
        blend = Blend.fit(logits[..., None], truth, np.ones(1), np.zeros(logits.shape[1]))
        return cls(design, network, blend, np.array(history))

    def probabilities(self, departures: np.ndarray) -> np.ndarray:
        inputs = network_inputs(departures, self.design["frames"])
        return self.blend.probabilities(logits_of(self.network, inputs)[..., None])

    def attention(self, departures: np.ndarray) -> np.ndarray | None:
        """`[run, frame, channel]` on the network's own frames."""
        return apply(self.network, network_inputs(departures, self.design["frames"]), "attention")

    def over_time(self, departures: np.ndarray) -> np.ndarray | None:
        """The probabilities `[run, frame, class]` on its own frames, with no temperature."""
        logits = apply(self.network, network_inputs(departures, self.design["frames"]), "over_time")
        return None if logits is None else softmax(logits)
