"""`Closure`: a user's function as an argument of compiled code.

`jit` would know it by its identity. Each new lambda would compile again, and a change to a variable that an
old one reads would go unseen.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax.extend import core

from lrejax.compiler.graph import Graph, Operation, Shape, Type, jaxpr_of, run


@dataclass(frozen=True)
class _Program:
    """From the values at the numbers `given`, to the one at `result`."""

    operations: list[Operation] = field(compare=False)
    given: tuple[int, ...]
    result: int
    identity: Hashable = None

    def __call__(self, *values: Any) -> Any:
        return run(self.operations, dict(zip(self.given, values, strict=True)))[self.result]


class Closure(eqx.Module):
    """The numbers that the function reads are leaves. Functions with the same operations compare equal."""

    constants: list[Any]
    program: _Program = eqx.field(static=True)

    def __call__(self, *arguments: Any) -> Any:
        return self.program(*self.constants, *arguments)


class _WithTracers(Graph):
    def _literal(self, value: Any, dtype: Any) -> int:
        return self.constant(value) if isinstance(value, jax.core.Tracer) else super()._literal(value, dtype)


def closure_of(function: Callable[..., Any], shapes: Sequence[Shape]) -> Closure:
    """The function as it computes now, from floats of these shapes to one array."""
    graph = _WithTracers(map(Type, shapes))
    (result,) = graph.inline(jaxpr_of(lambda *x: function(*x), map(Type, shapes)), graph.arguments)
    program = _Program(graph.operations, (*graph.constants, *graph.arguments), result)
    constants = list(graph.constants.values())
    jaxpr = jaxpr_of(lambda *x: program(*x), [graph.types[number] for number in program.given])
    return Closure(constants, replace(program, identity=(str(jaxpr), *_unprinted(jaxpr))))


def _unprinted(jaxpr: Any) -> Iterator[Hashable]:
    """The constants within inner functions, which a jaxpr's text leaves out."""
    yield from map(id, getattr(jaxpr, "consts", ()))
    for equation in jaxpr.eqns:
        yield from (np.asarray(x.val).tobytes() for x in equation.invars if isinstance(x, core.Literal))
        for inner in jax.tree.leaves(equation.params):
            yield from _unprinted(inner) if hasattr(inner, "eqns") else ()
