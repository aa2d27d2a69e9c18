"""Training in float32: `fit_network` with early stopping and checkpoints, and `descend` inside `jit`."""

import functools
import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from lrejax import storage
from lrejax.errors import SolveError

FORMAT = 1
LEAST_STEPS = 8
"""Few examples are gone through again, until an epoch has this many steps."""

CHECKPOINT_SECONDS = 5.0
Tree = TypeVar("Tree")
_ADAM = optax.chain(optax.clip_by_global_norm(2.0), optax.scale_by_adam(), optax.add_decayed_weights(0.01))


class Examples(NamedTuple):
    """`inputs[example, frame, sensor]`, the class or -1 at each `[example, frame]`, `weights[example]`."""

    inputs: Any
    targets: Any
    weights: Any


class Schedule(NamedTuple):
    """The rate falls to zero over `epochs`. Training stops `patience` epochs after the best one."""

    epochs: int = 80
    batch: int = 32
    learning_rate: float = 0.005
    patience: int = 20


class Epoch(NamedTuple):
    """The last two are on the validation examples, and NaN where there are none."""

    loss: float
    validation_loss: float
    validation_accuracy: float


class _State(NamedTuple):
    vector: Any
    moments: Any
    best: Any


@functools.partial(jax.jit, static_argnames=("loss", "structure", "shapes"))
def _step(
    vector: Array,
    moments: Any,
    batch: Examples,
    rate: Array,
    seed: Array,
    *,
    loss: Any,
    structure: Any,
    shapes: Any,
) -> tuple[Array, Any, Array]:
    """Weights travel as one vector, which makes Adam a single loop and a checkpoint three arrays."""
    _, unravel = ravel_pytree(jax.tree.unflatten(structure, [jnp.zeros(s, np.float32) for s in shapes]))
    value, gradient = jax.value_and_grad(lambda v: loss(unravel(v), batch, jax.random.key(seed)))(vector)
    change, moments = _ADAM.update(gradient, moments, vector)
    return vector - rate * change, moments, value


def descend(start: Array, gradient: Callable[[Array, Array], Array], rate: Any, steps: Any) -> Array:
    """Adam as one traced loop, for networks so small that a call from Python would cost more than a step.

    `gradient` takes the step's index and the weights. `rate` is a number, or a function of that index.
    """
    adam = optax.adam(rate)

    def step(index: Array, state: tuple[Array, Any]) -> tuple[Array, Any]:
        change, moments = adam.update(gradient(index, state[0]), state[1])
        return state[0] + change, moments

    return jax.lax.fori_loop(0, steps, step, (start, adam.init(start)))[0]


def fit_network(
    network: Tree,
    loss: Callable[[Tree, Examples, Array], Array],
    examples: Examples,
    validate: Callable[[Tree], tuple[float, float]] | None,
    schedule: Schedule,
    seed: int = 0,
    checkpoint: storage.PathLike | None = None,
    progress: Callable[[float], Any] = float,
) -> tuple[Tree, list[Epoch]]:
    """The network of the epoch with the least validation loss, or of the last, and every epoch's figures.

    `validate` gives a loss and an accuracy. `progress` is told the share done. A `checkpoint` of the same job
    is resumed, with the result of an unbroken run, and it is removed at the end.
    Raises `SolveError` if the loss is no longer a number.
    """
    leaves, structure = jax.tree.flatten(network)
    shapes = tuple(np.shape(leaf) for leaf in leaves)
    step = functools.partial(_step, loss=loss, structure=structure, shapes=shapes)

    def rebuilt(vector: Any) -> Tree:
        parts = np.split(np.asarray(vector), np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1])
        return jax.tree.unflatten(structure, [p.reshape(s) for p, s in zip(parts, shapes, strict=True)])

    start = np.concatenate([np.ravel(leaf) for leaf in leaves])
    job = hashlib.sha256(
        b"".join([repr((schedule, seed)).encode(), *(a.tobytes() for a in (start, *examples))])
    )
    state, history = _resumed(checkpoint, job.hexdigest(), _State(start, _ADAM.init(start), start))
    saved = time.monotonic()
    while len(history) < schedule.epochs and _since_best(history) < schedule.patience:
        state, mean = _epoch(step, state, examples, schedule, seed, len(history))
        history.append(Epoch(mean, *(validate(rebuilt(state.vector)) if validate else (np.nan, np.nan))))
        if _since_best(history) == 0:
            state = state._replace(best=state.vector)
        if checkpoint is not None and time.monotonic() - saved >= CHECKPOINT_SECONDS:
            arrays = {str(index): np.asarray(leaf) for index, leaf in enumerate(jax.tree.leaves(state))}
            facts = {"job": job.hexdigest(), "history": history}
            storage.save_archive(checkpoint, "training checkpoint", FORMAT, facts, arrays)
            saved = time.monotonic()
        progress(len(history) / schedule.epochs)
    if checkpoint is not None:
        Path(checkpoint).unlink(missing_ok=True)
    return rebuilt(state.best), history


def _epoch(
    step: Callable[..., Any], state: _State, examples: Examples, schedule: Schedule, seed: int, epoch: int
) -> tuple[_State, float]:
    random, count = np.random.default_rng([seed, epoch]), len(examples.inputs)
    steps = max(LEAST_STEPS, count // schedule.batch)
    order = np.resize(random.permutation(count), (steps, schedule.batch))
    done = (epoch + np.arange(steps) / steps) / schedule.epochs
    rates = (schedule.learning_rate * (1 + np.cos(np.pi * done)) / 2).astype(np.float32)
    vector, moments, losses = state.vector, state.moments, []
    for rows, rate, noise in zip(order, rates, random.integers(2**31, size=steps), strict=True):
        vector, moments, value = step(vector, moments, Examples(*(a[rows] for a in examples)), rate, noise)
        losses.append(value)
    if not (np.isfinite(mean := float(np.mean(losses))) and np.isfinite(np.asarray(vector)).all()):
        raise SolveError(
            f"The training loss turned NaN in epoch {epoch + 1}. "
            f"Lower the learning rate from {schedule.learning_rate:g}."
        )
    return state._replace(vector=vector, moments=moments), mean


def _since_best(history: list[Epoch]) -> int:
    losses = np.array([epoch.validation_loss for epoch in history])
    return 0 if np.isnan(losses).all() else len(losses) - 1 - int(np.nanargmin(losses))


def _resumed(checkpoint: storage.PathLike | None, job: str, fresh: _State) -> tuple[_State, list[Epoch]]:
    if checkpoint is None or not Path(checkpoint).exists():
        return fresh, []
    facts, arrays = storage.load_archive(checkpoint, "training checkpoint", FORMAT)
    if facts["job"] != job:
        return fresh, []
    state = jax.tree.unflatten(jax.tree.structure(fresh), [arrays[str(k)] for k in range(len(arrays))])
    return state, [Epoch(*epoch) for epoch in facts["history"]]
