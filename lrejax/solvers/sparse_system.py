"""A system of equations with its exact sparse Jacobian, both as kernels."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrejax.solvers.graph import Graph, Operation
from lrejax.solvers.kernel import Kernel

Pattern = tuple[tuple[int, int], ...]
Gradient = dict[int, Any]
_ONE = np.float64(1)


class SparseMatrix(NamedTuple):
    """The entries of a matrix at the (row, column) places of a pattern that the solver knows."""

    entries: Sequence[Array]


class SparseSystem:
    """`function(unknowns, parameters)` gives one equation per unknown, then any further results.

    It is written for lists of scalars. The methods take arrays with the unknowns or the parameters along
    the first axis, and any further axes as a batch.
    """

    def __init__(self, function: Callable[[Any, Any], Sequence[Any]], size: int, parameters: int) -> None:
        self.size = size
        self.function = function
        self._graph = Graph(
            lambda *x: [jnp.asarray(result, float) for result in function(x[:size], x[size:])],
            size + parameters,
            differentiable=True,
        )
        self._equations = Kernel(lambda *x: function(x[:size], x[size:])[:size], size + parameters)
        self._linearized = Kernel(self._with_entries, size + parameters)

    def __call__(self, unknowns: Array, parameters: Iterable[Array]) -> Array:
        return jnp.stack(self._equations(*unknowns, *parameters))

    def linearize(
        self, unknowns: Array, parameters: Iterable[Array]
    ) -> tuple[Array, SparseMatrix, list[Array]]:
        """The equations, their Jacobian and the further results."""
        results = self._linearized(*unknowns, *parameters)
        count = len(self._graph.outputs)
        return jnp.stack(results[: self.size]), SparseMatrix(results[count:]), results[self.size : count]

    @functools.cached_property
    def pattern(self) -> Pattern:
        depends = {number: {number} for number in range(self.size)}
        for operation in self._graph.operations:
            reached = set().union(*(depends.get(number, ()) for number in operation.inputs))
            depends |= {n: reached for n in operation.outputs if self._carries_derivative(operation, n)}
        rows = enumerate(self._graph.outputs[: self.size])
        return tuple((row, column) for row, number in rows for column in sorted(depends.get(number, ())))

    def _carries_derivative(self, operation: Operation, output: int) -> bool:
        flat = operation.name in ("floor", "sign", "stop_gradient")
        return self._graph.types[output].dtype == np.float64 and not flat

    def _with_entries(self, *arguments: Array) -> list[Array]:
        """Forward differentiation that carries, for each value, only the derivatives that are not zero."""
        values = self._graph.constants | dict(enumerate(arguments))
        gradients: dict[int, Gradient] = {number: {number: _ONE} for number in range(self.size)}
        for operation in self._graph.operations:
            inputs = [values[number] for number in operation.inputs]
            values.update(zip(operation.outputs, operation.apply(*inputs), strict=True))
            slopes = [gradients.get(number, {}) for number in operation.inputs]
            for place, output in enumerate(operation.outputs):
                if any(slopes) and self._carries_derivative(operation, output):
                    gradients[output] = _chain(operation, place, inputs, slopes)
        outputs = self._graph.outputs
        entries = [gradients[outputs[row]][column] for row, column in self.pattern]
        return [*(values[number] for number in outputs), *entries]


def _chain(operation: Operation, place: int, inputs: list[Any], slopes: list[Gradient]) -> Gradient:
    """The gradient of one result of an operation, from the gradients of its inputs."""
    if operation.name in ("add", "add_any") and np.shape(inputs[0]) == np.shape(inputs[1]):
        left, right = slopes
        return left | right | {column: left[column] + right[column] for column in left if column in right}
    gradient: Gradient = {}
    for position, slope in enumerate(slopes):
        if slope:
            push = _pushforward(operation, place, inputs, position)
            for column, value in slope.items():
                gradient[column] = gradient[column] + push(value) if column in gradient else push(value)
    return gradient


def _pushforward(operation: Operation, place: int, inputs: list[Any], position: int) -> Callable[[Any], Any]:
    def push(tangent: Any) -> Array:
        def varied(x: Array) -> Array:
            return operation.apply(*inputs[:position], x, *inputs[position + 1 :])[place]

        return jax.jvp(varied, (inputs[position],), (tangent,))[1]

    if any(np.shape(x) for x in inputs):
        return push
    if operation.name == "sub":
        return jax.lax.neg if position else lambda tangent: tangent
    partial = inputs[1 - position] if operation.name == "mul" else push(_ONE)
    return lambda tangent: partial if tangent is _ONE else partial * tangent
