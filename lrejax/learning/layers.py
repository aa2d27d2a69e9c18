"""Layers as functions of plain arrays, in NumPy or JAX. A layer is `[inputs + 1, outputs]`, its bias last."""

from collections.abc import Callable
from typing import Any

import numpy as np


def draw(random: np.random.Generator, inputs: int, outputs: int, gain: float = 1.0) -> Any:
    weights = random.normal(0, gain / np.sqrt(inputs), (inputs, outputs))
    return np.vstack([weights, np.zeros(outputs)]).astype(np.float32)


def draw_gates(random: np.random.Generator, inputs: int, size: int) -> Any:
    """The layer of an LSTM, whose cells start by remembering for 3 to 400 steps."""
    gates = draw(random, inputs + size, 4 * size)
    keep = np.linspace(0.3, 3, size)
    gates[-1, size : 3 * size] = np.append(-keep / 2, keep)
    return gates


def dense(layer: Any, inputs: Any) -> Any:
    return inputs @ layer[:-1] + layer[-1]


def softmax(logits: Any) -> Any:
    xp = logits.__array_namespace__()
    shares = xp.exp(logits - xp.max(logits, axis=-1, keepdims=True))
    return shares / xp.sum(shares, axis=-1, keepdims=True)


def scan(step: Callable[[Any, Any], tuple[Any, Any]], state: Any, inputs: Any) -> Any:
    """The outputs of `state, output = step(state, row)` for each row of `inputs`."""
    if not isinstance(inputs, np.ndarray):
        import jax

        return jax.lax.scan(step, state, inputs)[1]
    outputs = []
    for row in inputs:
        state, output = step(state, row)
        outputs.append(output)
    return np.stack(outputs)


def lstm(gates: Any, inputs: Any) -> Any:
    """`[time, ..., input]` to the hidden states `[time, ..., size]`."""
    size = gates.shape[1] // 4
    driven, recurrent = dense(gates[size:], inputs), gates[:size]
    xp = driven.__array_namespace__()

    def step(state: tuple[Any, Any], drive: Any) -> tuple[tuple[Any, Any], Any]:
        opened = xp.tanh(drive + state[0] @ recurrent)
        new, *others = (opened[..., k * size : (k + 1) * size] for k in range(4))
        admit, keep, show = ((gate + 1) / 2 for gate in others)  # a sigmoid, by way of tanh
        memory = keep * state[1] + admit * new
        output = show * xp.tanh(memory)
        return (output, memory), output

    return scan(step, (xp.zeros_like(driven[0, ..., :size]),) * 2, driven)
