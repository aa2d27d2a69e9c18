"""Runs a graph of scalar operations over arrays in a few vectorised loops.

XLA compiles one loop per result and repeats in each the work that results share. For an engine's
Jacobian and its factorisation that is hundreds of loops, over ten times slower to compile and to run
than one. Its only loop with many results is the reduction of many operands, so each stretch of the graph
becomes the combining function of a reduction over two copies of its inputs.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lrejax.solvers.graph import Graph, Operation, run

# LLVM stops vectorising a loop at 250 loads and stores, and compile time grows faster than this number.
MOST_OPERANDS = 60
_EMPTY, _INPUTS, _RESULTS = np.float64(0), np.float64(1), np.float64(2)


@dataclass(frozen=True)
class Stretch:
    """Consecutive operations: all on scalars, or all touching arrays (a table look-up)."""

    operations: Sequence[Operation]
    inputs: Sequence[int]
    outputs: Sequence[int]
    scalar: bool


def plan_stretches(graph: Graph) -> list[Stretch]:
    phases = _phases(graph)
    ordered = sorted(graph.operations, key=lambda operation: -phases[operation.outputs])
    last_use = {number: place for place, operation in enumerate(ordered) for number in operation.inputs}
    last_use |= dict.fromkeys(graph.outputs, len(ordered))
    stretches: list[Stretch] = []
    for phase, group in itertools.groupby(enumerate(ordered), lambda item: phases[item[1].outputs]):
        stretches += _cut(list(group), last_use, graph, scalar=phase % 2 == 0)
        if not stretches[-1].scalar:
            # XLA would move the look-ups' strided reads into the next loops, which then do not vectorise.
            found = [number for number in stretches[-1].outputs if not graph.types[number].shape]
            parts = (found[first : first + MOST_OPERANDS] for first in range(0, len(found), MOST_OPERANDS))
            stretches += [Stretch([], part, part, scalar=True) for part in parts]
    return stretches


def _phases(graph: Graph) -> dict[tuple[int, ...], int]:
    """Counts back from the results, even for scalar operations and odd for others, each as late as it can."""
    phases = {}
    wanted_by: dict[int, int] = {}
    for operation in reversed(graph.operations):
        on_arrays = any(graph.types[number].shape for number in operation.inputs + operation.outputs)
        phase = max(wanted_by.get(number, 0) for number in operation.outputs)
        phases[operation.outputs] = phase = phase + (phase + on_arrays) % 2
        for number in operation.inputs:
            wanted_by[number] = max(wanted_by.get(number, 0), phase)
    return phases


def _cut(
    placed: list[tuple[int, Operation]], last_use: dict[int, int], graph: Graph, scalar: bool
) -> Iterator[Stretch]:
    operations: list[Operation] = []
    inputs: set[int] = set()
    live: set[int] = set()
    for place, operation in placed:
        operations.append(operation)
        inputs.update(n for n in operation.inputs if n not in live and n not in graph.constants)
        live = {n for n in (*live, *operation.outputs) if last_use.get(n, -1) > place}
        if place == placed[-1][0] or (scalar and max(len(inputs), len(live)) >= MOST_OPERANDS):
            yield Stretch(operations, sorted(inputs), sorted(live), scalar)
            operations, inputs, live = [], set(), set()


def run_stretches(graph: Graph, stretches: Sequence[Stretch], arguments: Sequence[Array]) -> list[Array]:
    """The graph's results for every element of the broadcast arguments."""
    shape = jnp.broadcast_shapes(*(argument.shape for argument in arguments))
    values: dict[int, Any] = dict(enumerate(arguments))
    for stretch in stretches:
        inputs = [values[number] for number in stretch.inputs]
        loop = _scalar_loop if stretch.scalar else _array_loop
        values.update(zip(stretch.outputs, loop(graph, stretch, inputs, shape), strict=True))
    values |= graph.constants
    return [jnp.broadcast_to(values[number], shape).astype(float) for number in graph.outputs]


def _as_type(value: Any, dtype: Any) -> Any:
    return value if value.dtype == dtype else value.astype(dtype)


def _evaluate(graph: Graph, stretch: Stretch, *inputs: Array) -> list[Array]:
    typed = {n: _as_type(x, graph.types[n].dtype) for n, x in zip(stretch.inputs, inputs, strict=False)}
    values = run(stretch.operations, graph.constants | typed)
    return [values[number] for number in stretch.outputs]


def _array_loop(graph: Graph, stretch: Stretch, inputs: list[Array], shape: tuple[int, ...]) -> list[Array]:
    function = functools.partial(_evaluate, graph, stretch)
    for size in reversed(shape):
        function = jax.vmap(function, axis_size=size)
    whole = (shape + graph.types[number].shape for number in stretch.inputs)
    return function(*map(jnp.broadcast_to, inputs, whole))


def _scalar_loop(graph: Graph, stretch: Stretch, inputs: list[Array], shape: tuple[int, ...]) -> list[Array]:
    width = max(len(inputs), len(stretch.outputs))

    def combine(left: Sequence[Array], right: Sequence[Array]) -> tuple[Array, ...]:
        # An element is empty, or holds the inputs, or holds their results. Any order of combining the
        # copies ends in the results, as a reduction requires, and the compiler folds the choices away.
        filled = lax.ne(right[0], _EMPTY)
        content, *chosen = (lax.select(filled, *pair) for pair in zip(right, left, strict=True))
        pending = lax.eq(content, _INPUTS)
        results = [_as_type(result, np.float64) for result in _evaluate(graph, stretch, *chosen)]
        results += [_EMPTY] * (width - len(results))
        merged = (lax.select(pending, *pair) for pair in zip(results, chosen, strict=True))
        return (lax.select(pending, _RESULTS, content), *merged)

    def doubled(column: Any) -> Array:
        rank = len(shape) + 1
        return lax.broadcast_in_dim(
            _as_type(column, np.float64), (2, *shape), range(rank - column.ndim, rank)
        )

    operands = (doubled(_INPUTS), *map(doubled, inputs), *[doubled(_EMPTY)] * (width - len(inputs)))
    reduced = lax.reduce(operands, (_EMPTY,) * len(operands), combine, (0,))
    # Without the barrier StableHLO tries to prune the unused results, which takes exponential time.
    return list(lax.optimization_barrier(reduced)[1 : 1 + len(stretch.outputs)])
