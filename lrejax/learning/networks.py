"""The 1DCNN-A-BiLSTM and the networks it is compared with. Each takes one run's `[frame, sensor]`.

From "Intelligent Fault Diagnosis of Liquid Rocket Engine via Interpretable LSTM". Convolutions are slices
and a matrix product, which on a CPU train several times faster than XLA's own.
"""

import abc
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from lrejax.learning.layers import dense, draw, draw_gates, lstm
from lrejax.learning.training import Examples

FILTERS, IMAGE_FILTERS, STATE, FEATURES = 32, 8, 32, 64
PARTS = 4
"""A window's features are the maxima over each of this many stretches of it."""


class Network(eqx.Module):
    @abc.abstractmethod
    def __call__(self, frames: Array) -> Array:
        """The logit of each class."""

    def loss(self, batch: Examples, key: Array) -> Array:
        errors = optax.softmax_cross_entropy_with_integer_labels(
            jax.vmap(self)(batch.inputs), batch.targets[:, -1]
        )
        return (batch.weights * errors).mean()

    def attention(self, frames: Array) -> Array | None:
        """The weight that it gives each `[frame, sensor]`, summing to 1, if it has such a thing."""
        return None

    def over_time(self, frames: Array) -> Array | None:
        """The logits `[frame, class]` from the frames so far, if it gives them."""
        return None


def _halved(values: Array, axis: int) -> Array:
    """Max pooling by two."""
    values = jnp.moveaxis(values, axis, 0)
    values = jnp.concatenate([values, values[-1:]]) if len(values) % 2 else values
    return jnp.moveaxis(jnp.maximum(values[::2], values[1::2]), 0, axis)


def _neighbours(values: Array, axis: int, width: int) -> Array:
    """Each place's `width` neighbours along an axis, side by side in the last."""
    padded = jnp.pad(values, [(width // 2,) * 2 if k == axis else (0, 0) for k in range(values.ndim)])
    shifted = [jax.lax.slice_in_dim(padded, k, k + values.shape[axis], axis=axis) for k in range(width)]
    return jnp.concatenate(shifted, axis=-1)


class TimeConvolutions(eqx.Module):
    """Two layers along time: `[frame, sensor]` to `[frame / 2, FILTERS]`."""

    first: Array
    second: Array

    def __init__(self, sensors: int, random: np.random.Generator) -> None:
        self.first, self.second = (
            draw(random, 3 * sensors, FILTERS, 1.4),
            draw(random, 3 * FILTERS, FILTERS, 1.4),
        )

    def __call__(self, frames: Array) -> Array:
        maps = _halved(jax.nn.relu(dense(self.first, _neighbours(frames, 0, 3))), 0)
        return jax.nn.relu(dense(self.second, _neighbours(maps, 0, 3)))


class ImageConvolutions(eqx.Module):
    """Two 3 by 3 layers over time and sensors alike: `[frame, sensor]` to `[frame / 4, feature]`."""

    first: Array
    second: Array

    def __init__(self, random: np.random.Generator) -> None:
        self.first = draw(random, 9, IMAGE_FILTERS, 1.4)
        self.second = draw(random, 9 * IMAGE_FILTERS, 2 * IMAGE_FILTERS, 1.4)

    @staticmethod
    def shape(frames: int, sensors: int) -> tuple[int, int]:
        return -(-frames // 4), -(-sensors // 2) * 2 * IMAGE_FILTERS

    def __call__(self, frames: Array) -> Array:
        def layer(weights: Array, maps: Array) -> Array:
            return jax.nn.relu(_halved(dense(weights, _neighbours(_neighbours(maps, 1, 3), 0, 3)), 0))

        maps = layer(self.second, _halved(layer(self.first, frames[..., None]), 1))
        return maps.reshape(len(maps), -1)


class AttentionBiLstm(Network):
    """Attention over sensors, convolutions, a bidirectional LSTM over sliding windows, attention over those.

    `window` and `stride` are in frames. All windows share the convolutions, which are computed once.
    """

    sensor_attention: Array
    convolutions: TimeConvolutions
    gates: Array
    time_attention: Array
    readout: Array
    window: int = eqx.field(static=True)
    stride: int = eqx.field(static=True)

    def __init__(
        self, sensors: int, classes: int, random: np.random.Generator, window: int, stride: int
    ) -> None:
        self.sensor_attention = draw(random, sensors, sensors, 0.0)
        self.convolutions = TimeConvolutions(sensors, random)
        self.gates = np.stack([draw_gates(random, PARTS * FILTERS, STATE) for _ in range(2)])  # type: ignore[assignment]
        self.time_attention, self.readout = draw(random, STATE, 1, 0.0), draw(random, STATE, classes)
        self.window, self.stride = window, stride

    def __call__(self, frames: Array) -> Array:
        _, by_window, states = self._attend(frames)
        return dense(self.readout, by_window @ states)

    def attention(self, frames: Array) -> Array:
        by_sensor, by_window, _ = self._attend(frames)
        starts, places = self._starts(len(frames))[:, None], np.arange(len(frames))
        inside = ((starts <= places) & (places < starts + self.window)).astype(np.float32)
        by_frame = by_window @ inside / np.maximum(inside.sum(axis=0), 1)
        return by_sensor * (by_frame / by_frame.sum())[:, None]

    def _starts(self, frames: int) -> np.ndarray:
        """The last window ends with the run."""
        return np.arange(frames - self.window, -1, -self.stride)[::-1]

    def _attend(self, frames: Array) -> tuple[Array, Array, Array]:
        by_sensor = jax.nn.softmax(dense(self.sensor_attention, frames))
        maps = self.convolutions(frames * by_sensor * frames.shape[1])
        inside = np.linspace(0, self.window - 1, PARTS * -(-self.window // (2 * PARTS))).round().astype(int)
        windows = maps[(self._starts(len(frames))[:, None] + inside) // 2]
        features = windows.reshape(len(windows), PARTS, -1, FILTERS).max(axis=2).reshape(len(windows), -1)
        forward, backward = jax.vmap(lstm)(self.gates, jnp.stack([features, features[::-1]]))
        states = forward + backward[::-1]
        return by_sensor, jax.nn.softmax(dense(self.time_attention, states)[:, 0]), states


class Cnn(Network):
    convolutions: ImageConvolutions
    readout: Array

    def __init__(self, frames: int, sensors: int, classes: int, random: np.random.Generator) -> None:
        self.convolutions = ImageConvolutions(random)
        self.readout = draw(random, int(np.prod(ImageConvolutions.shape(frames, sensors))), classes)

    def __call__(self, frames: Array) -> Array:
        return dense(self.readout, self.convolutions(frames).ravel())


class CnnThenLstm(Network):
    convolutions: ImageConvolutions
    gates: Array
    readout: Array

    def __init__(self, frames: int, sensors: int, classes: int, random: np.random.Generator) -> None:
        self.convolutions = ImageConvolutions(random)
        self.gates = draw_gates(random, ImageConvolutions.shape(frames, sensors)[1], STATE)
        self.readout = draw(random, STATE, classes)

    def __call__(self, frames: Array) -> Array:
        return dense(self.readout, lstm(self.gates, self.convolutions(frames))[-1])


class CnnSvm(Network):
    """Trained through a softmax layer, which `with_machines` then replaces by support vector machines.

    Each sets one class against the rest, with the kernel exp(−`sharpness` ‖x − `support`‖²).
    """

    convolutions: TimeConvolutions
    hidden: Array
    readout: Array
    support: Array
    sharpness: Array

    def __init__(self, frames: int, sensors: int, classes: int, random: np.random.Generator) -> None:
        self.convolutions = TimeConvolutions(sensors, random)
        self.hidden = draw(random, -(-frames // 4) * FILTERS, FEATURES, 1.4)
        self.readout = draw(random, FEATURES, classes)
        nothing: Any = np.zeros((0, FEATURES), np.float32), np.zeros((), np.float32)
        self.support, self.sharpness = nothing

    def features(self, frames: Array) -> Array:
        return jax.nn.relu(dense(self.hidden, _halved(self.convolutions(frames), 0).ravel()))

    def __call__(self, frames: Array) -> Array:
        features = self.features(frames)
        if len(self.support):
            features = jnp.exp(-self.sharpness * ((features - self.support) ** 2).sum(axis=1))
        return dense(self.readout, features)

    def with_machines(self, examples: Examples) -> "CnnSvm":
        from sklearn.svm import SVC

        features = np.asarray(jax.jit(jax.vmap(CnnSvm.features, (None, 0)))(self, examples.inputs))
        sharpness = 1 / (features.var(axis=0).sum() + 1e-6)
        readout = np.zeros((len(features) + 1, self.readout.shape[1]), np.float32)
        for label, column in enumerate(readout.T):
            machine = SVC(C=10, gamma=float(sharpness)).fit(
                features, examples.targets[:, -1] == label, examples.weights
            )
            column[machine.support_], column[-1] = machine.dual_coef_[0], machine.intercept_[0]
        used = readout[:-1].any(axis=1)
        parts = readout[np.append(used, True)], features[used], np.asarray(sharpness, np.float32)
        return eqx.tree_at(lambda n: (n.readout, n.support, n.sharpness), self, parts)
