"""Forward differentiation that carries, for each value of a graph, only the derivatives that are not zero."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrejax.compiler.derivatives import plus, pushed, smooth_results, times
from lrejax.compiler.graph import Graph, Operation, Type

Pattern = tuple[tuple[int, int], ...]
Gradient = dict[int, int]
_FLOAT = Type(())


def pattern_of(graph: Graph, size: int) -> Pattern:
    """Where the first `size` results depend on the first `size` arguments, as (row, column)."""
    depends = {number: {number} for number in range(size)}
    for operation in graph.operations:
        reached = set().union(*(depends.get(number, ()) for number in operation.inputs))
        depends |= {operation.outputs[place]: reached for place in smooth_results(graph, operation)}
    equations = enumerate(graph.outputs[:size])
    return tuple((row, column) for row, number in equations for column in sorted(depends.get(number, ())))


class _Slope(NamedTuple):
    """A gradient as `factor` times a shared one, so that a chain of one variable costs one product a link.

    The factor has its value's type. A float has one slope, and any other value a list of them to be summed.
    """

    factor: int
    gradient: Gradient


class SparseJacobian:
    """Adds to a graph that is being built the derivatives of its values by some of them, the `unknowns`."""

    def __init__(self, graph: Graph, unknowns: Sequence[int]) -> None:
        self._graph, self._one = graph, graph.constant(np.ones(()))
        self._slopes = {
            number: [_Slope(self._one, {column: self._one})] for column, number in enumerate(unknowns)
        }
        for operation in list(graph.operations):
            moving = {place: self._slopes[n] for place, n in enumerate(operation.inputs) if n in self._slopes}
            if moving and (places := smooth_results(graph, operation)):
                for place, terms in zip(places, self._chain(operation, places, moving), strict=True):
                    output = operation.outputs[place]
                    self._slopes[output] = [self._joined(terms)] if graph.types[output] == _FLOAT else terms

    def entries(self, equations: Sequence[int], pattern: Pattern) -> list[int]:
        rows = {row: self._expanded(self._slopes[equations[row]][0]) for row in {row for row, _ in pattern}}
        return [rows[row][column] for row, column in pattern]

    def _expanded(self, slope: _Slope) -> Gradient:
        return {column: times(self._graph, slope.factor, value) for column, value in slope.gradient.items()}

    def _joined(self, terms: list[_Slope]) -> _Slope:
        if len(terms) == 1:
            return terms[0]
        total: Gradient = {}
        for term in map(self._expanded, terms):
            total |= {
                column: plus(self._graph, total[column], x) if column in total else x
                for column, x in term.items()
            }
        return _Slope(self._one, total)

    def _chain(
        self, operation: Operation, places: list[int], moving: dict[int, list[_Slope]]
    ) -> list[list[_Slope]]:
        """The slopes of the results at some places: one for each gradient that the inputs have."""
        shared: dict[int, tuple[Gradient, dict[int, int]]] = {}
        for position, slopes in moving.items():
            for factor, gradient in slopes:
                shared.setdefault(id(gradient), (gradient, {}))[1][position] = factor
        rows = [
            [_Slope(x, gradient) for x in pushed(self._graph, operation, factors, places)]
            for gradient, factors in shared.values()
        ]
        return [list(terms) for terms in zip(*rows, strict=True)]
