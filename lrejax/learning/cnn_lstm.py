"""A convolution over time, an LSTM and a linear layer, which predict the next row from the last few.

Training uses JAX, in float32. A trained network is plain arrays, and predicts with NumPy alone.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lrejax.learning.layers import dense, lstm

WINDOW, KERNEL, STRIDE = 9, 3, 2
FEATURES = 16
POOL, BATCH = 4096, 32


class CnnLstm(NamedTuple):
    """Each layer is `[inputs + 1, outputs]`, with its bias in the last row."""

    convolution: Any
    gates: Any
    readout: Any

    def __call__(self, windows: Any) -> Any:
        """`[example, WINDOW, channel]` to `[example, channel]`, in NumPy or JAX."""
        xp = windows.__array_namespace__()
        starts = range(0, WINDOW - KERNEL + 1, STRIDE)
        patches = xp.stack([windows[:, start : start + KERNEL].reshape(len(windows), -1) for start in starts])
        # Stored networks have the inputs' rows first, and `lstm` takes the recurrent ones first.
        gates = xp.concatenate([self.gates[FEATURES:-1], self.gates[:FEATURES], self.gates[-1:]])
        return dense(self.readout, lstm(gates, xp.maximum(dense(self.convolution, patches), 0))[-1])


@functools.cache
def _trainer() -> Callable[..., CnnLstm]:
    import jax
    import optax
    from jax.flatten_util import ravel_pytree

    from lrejax.learning.training import descend

    def train(network: CnnLstm, windows: Any, targets: Any, steps: Any) -> CnnLstm:
        start, unravel = ravel_pytree(network)

        def gradient(index: Any, weights: Any) -> Any:
            x, y = (jax.lax.dynamic_slice_in_dim(a, index * BATCH % POOL, BATCH) for a in (windows, targets))
            return jax.grad(lambda vector: optax.huber_loss(unravel(vector)(x), y).mean())(weights)

        return unravel(descend(start, gradient, lambda k: (0.02 * (1 - k / steps)).astype(np.float32), steps))

    return jax.jit(train)


def train_cnn_lstm(series: np.ndarray, ends: np.ndarray, steps: int) -> CnnLstm:
    """Learns to predict the rows `ends` of `series[row, channel]`, each from the `WINDOW` before it."""
    random, channels = np.random.default_rng(0), series.shape[1]
    shapes = (KERNEL * channels, FEATURES), (2 * FEATURES, 4 * FEATURES), (FEATURES, channels)
    layers = (random.normal(0, 0.5 / np.sqrt(m), (m + 1, n)).astype(np.float32) for m, n in shapes)
    examples = series[random.choice(ends, POOL)[:, None] + np.arange(-WINDOW, 1)].astype(np.float32)
    trained = _trainer()(CnnLstm(*layers), examples[:, :-1], examples[:, -1], steps)
    return CnnLstm(*(np.asarray(layer, float) for layer in trained))
