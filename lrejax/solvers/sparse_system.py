"""A system of equations with its exact sparse Jacobian, both as kernels."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrejax.solvers.graph import Graph, Operation
from lrejax.solvers.kernel import Kernel, rows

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
        return jnp.stack(self._equations(*rows(unknowns), *parameters))

    def linearize(
        self, unknowns: Array, parameters: Iterable[Array]
    ) -> tuple[Array, SparseMatrix, list[Array]]:
        """The equations, their Jacobian and the further results."""
        results = self._linearized(*rows(unknowns), *parameters)
        count = len(self._graph.outputs)
        return jnp.stack(results[: self.size]), SparseMatrix(results[count:]), results[self.size : count]

    @functools.cached_property
    def pattern(self) -> Pattern:
        depends = {number: {number} for number in range(self.size)}
        for operation in self._graph.operations:
            reached = set().union(*(depends.get(number, ()) for number in operation.inputs))
            depends |= {n: reached for n in operation.outputs if self._carries_derivative(operation, n)}
        equations = enumerate(self._graph.outputs[: self.size])
        return tuple((row, column) for row, number in equations for column in sorted(depends.get(number, ())))

    def _carries_derivative(self, operation: Operation, output: int) -> bool:
        flat = operation.name in ("floor", "sign", "stop_gradient")
        return self._graph.types[output].dtype == np.float64 and not flat

    def _with_entries(self, *arguments: Array) -> list[Array]:
        """Forward differentiation that carries, for each value, only the derivatives that are not zero."""
        values = self._graph.constants | dict(enumerate(arguments))
        slopes = {number: _Slope(_ONE, {number: _ONE}) for number in range(self.size)}
        for operation in self._graph.operations:
            inputs = [values[number] for number in operation.inputs]
            values.update(zip(operation.outputs, operation.apply(*inputs), strict=True))
            moving = {
                place: slopes[number] for place, number in enumerate(operation.inputs) if number in slopes
            }
            for place, output in enumerate(operation.outputs):
                if moving and self._carries_derivative(operation, output):
                    slopes[output] = _chain(operation, place, inputs, moving)
        outputs = self._graph.outputs
        gradients = {row: slopes[outputs[row]].expanded() for row in {row for row, _ in self.pattern}}
        return [
            *(values[number] for number in outputs),
            *(gradients[row][column] for row, column in self.pattern),
        ]


class _Slope(NamedTuple):
    """A gradient as `factor` times a shared one, so that a chain of one variable costs one product a link."""

    factor: Any
    gradient: Gradient

    def expanded(self) -> Gradient:
        return {column: _times(self.factor, value) for column, value in self.gradient.items()}


def _times(first: Any, second: Any) -> Any:
    return second if first is _ONE else first if second is _ONE else first * second


def _chain(operation: Operation, place: int, inputs: list[Any], moving: dict[int, _Slope]) -> _Slope:
    """The slope of one result of an operation, from those of its inputs."""
    terms: dict[int, _Slope] = {}
    for position, (factor, gradient) in moving.items():
        factor = _pushed(operation, place, inputs, position, factor)
        if id(gradient) in terms:
            factor = factor + terms[id(gradient)].factor
        terms[id(gradient)] = _Slope(factor, gradient)
    if len(terms) == 1:
        return terms.popitem()[1]
    total: Gradient = {}
    for term in terms.values():
        total |= {
            column: total[column] + x if column in total else x for column, x in term.expanded().items()
        }
    return _Slope(_ONE, total)


def _pushed(operation: Operation, place: int, inputs: list[Any], position: int, tangent: Any) -> Any:
    def varied(x: Array) -> Array:
        return operation.apply(*inputs[:position], x, *inputs[position + 1 :])[place]

    if any(np.shape(x) for x in inputs):
        return jax.jvp(varied, (inputs[position],), (tangent * jnp.ones_like(inputs[position]),))[1]
    if operation.name in ("add", "add_any", "sub"):
        return -tangent if position and operation.name == "sub" else tangent
    if operation.name == "mul":
        return _times(inputs[1 - position], tangent)
    return jax.jvp(varied, (inputs[position],), (tangent,))[1]
