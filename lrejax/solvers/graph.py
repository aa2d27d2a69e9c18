"""A traced function as a flat list of operations, which `fusion` and `sparse_jacobian` rearrange."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.extend import core

_CALLS = {"jit": "jaxpr", "pjit": "jaxpr", "closed_call": "call_jaxpr"}
_CUSTOM_DERIVATIVES = {"custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


@dataclass(frozen=True)
class Operation:
    """`inputs` and `outputs` number the graph's values; `apply` returns a list."""

    name: str
    apply: Callable[..., Sequence[Any]]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Graph:
    """`function`, from `arity` float scalars to a list of scalars, without repeated or unused operations.

    Values 0 to `arity` - 1 are its arguments. A function with a custom derivative stays one operation
    if `differentiable`, and is opened up like any other call if not.
    """

    def __init__(self, function: Callable[..., Sequence[Any]], arity: int, *, differentiable: bool) -> None:
        scalar = jax.ShapeDtypeStruct((), np.float64)
        self.types: list[Any] = [scalar] * arity
        self.constants: dict[int, Any] = {}
        self.operations: list[Operation] = []
        self._opened = _CALLS if differentiable else _CALLS | _CUSTOM_DERIVATIVES
        self._seen: dict[Any, Any] = {}
        traced = jax.make_jaxpr(function)(*[scalar] * arity)
        self.outputs = self._inline(traced, range(arity))
        self.operations = needed_for(self.operations, self.outputs)
        del self._seen

    def _new(self, value_type: Any) -> int:
        self.types.append(value_type)
        return len(self.types) - 1

    def _constant(self, value: Any, value_type: Any) -> int:
        array = np.asarray(value, value_type.dtype)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._seen:
            self._seen[key] = self._new(value_type)
            self.constants[self._seen[key]] = array
        return self._seen[key]

    def _inline(self, closed: Any, arguments: Iterable[int]) -> list[int]:
        jaxpr = closed.jaxpr
        numbers = dict(zip(jaxpr.invars, arguments, strict=True))
        for variable, value in zip(jaxpr.constvars, closed.consts, strict=True):
            numbers[variable] = self._constant(value, variable.aval)

        def number(atom: Any) -> int:
            return self._constant(atom.val, atom.aval) if isinstance(atom, core.Literal) else numbers[atom]

        for equation in jaxpr.eqns:
            inputs = tuple(map(number, equation.invars))
            if body := self._opened.get(equation.primitive.name):
                outputs = self._inline(equation.params[body], inputs)
            else:
                outputs = self._record(equation, inputs)
            numbers.update(zip(equation.outvars, outputs, strict=True))
        return [number(atom) for atom in jaxpr.outvars]

    def _record(self, equation: Any, inputs: tuple[int, ...]) -> list[int]:
        name = equation.primitive.name
        if name == "convert_element_type" and self.types[inputs[0]].dtype == equation.params["new_dtype"]:
            return list(inputs)
        key = (name, inputs, tuple(equation.params.items()))
        if key not in self._seen:
            self._seen[key] = [self._new(variable.aval) for variable in equation.outvars]
            self.operations.append(Operation(name, _applier(equation), inputs, tuple(self._seen[key])))
        return self._seen[key]


def _applier(equation: Any) -> Callable[..., Sequence[Any]]:
    primitive = equation.primitive
    if primitive.name in _CUSTOM_DERIVATIVES:
        return lambda *inputs: primitive.bind(*inputs, **primitive.get_bind_params(equation.params))
    if primitive.multiple_results:
        return lambda *inputs: primitive.bind(*inputs, **equation.params)
    return lambda *inputs: [primitive.bind(*inputs, **equation.params)]


def needed_for(operations: Sequence[Operation], wanted: Iterable[int]) -> list[Operation]:
    needed = set(wanted)
    kept = []
    for operation in reversed(operations):
        if not needed.isdisjoint(operation.outputs):
            needed.update(operation.inputs)
            kept.append(operation)
    return kept[::-1]


def run(operations: Iterable[Operation], values: dict[int, Any]) -> dict[int, Any]:
    """Applies the operations in order, adding their results to `values`."""
    for operation in operations:
        results = operation.apply(*(values[number] for number in operation.inputs))
        values.update(zip(operation.outputs, results, strict=True))
    return values
