"""Calls compiled operations from a JAX program, on arrays whose last axes are a batch."""

import itertools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrejax.compiler.graph import Graph, Operation, Shape, as_float, spread
from lrejax.compiler.native.assembly import Assembly
from lrejax.compiler.native.instructions import WIDEST
from lrejax.compiler.native.machine import install, machine
from lrejax.compiler.native.translation import Translation

# An inner loop shorter than this costs more to set up than it saves in memory.
_SHORTEST_LOOP = WIDEST
_RUN = """
declare void @lrejax_each_vector(ptr, ptr, ptr)
define internal ptr @run(ptr %frame, ptr %plan) #0 {
  call void @lrejax_each_vector(ptr %frame, ptr %plan, ptr @scope0)
  ret ptr null
}"""


class Native:
    """`operations` as machine code, from the graph's `inputs` to its `outputs`. One serves any batch.

    Its results are floats, whatever they are in the graph.
    """

    def __init__(
        self, graph: Graph, operations: Sequence[Operation], inputs: Sequence[int], outputs: Sequence[int]
    ) -> None:
        self._takes, self._gives = ([graph.types[n].shape for n in numbers] for numbers in (inputs, outputs))
        translation, places = Translation(), itertools.count()
        program = translation.program
        arguments = [
            translation.typed(graph.types[n], lambda: program("input", next(places))) for n in inputs
        ]
        values = translation.run(graph, operations, dict(zip(inputs, arguments, strict=True)), outputs)
        program.scopes[0].results = translation.floats(values, [graph.types[n] for n in outputs])
        self._counts = [next(places), len(program.scopes[0].results), len(translation.tables)]
        self._tables = [padded(table) for table in translation.tables]
        assembly = Assembly(program, first_result=self._counts[0], first_table=sum(self._counts[:2]))
        self._target, self._scratch = (
            install(assembly.text + _RUN, machine().width),
            8 * WIDEST * assembly.size,
        )
        self._workspace = jax.ShapeDtypeStruct((sum(self._counts[:2]) + assembly.size, WIDEST), float)

    def __call__(self, arguments: Sequence[Array], batch: Shape) -> Sequence[Array]:
        """Each argument has its own shape and then one that broadcasts to `batch`. Results have all of it."""
        types = [jax.ShapeDtypeStruct(shape + batch, float) for shape in self._gives]
        if not math.prod(batch) or not self._counts[1]:
            return [jnp.zeros(result.shape) for result in types]
        pairs = list(zip(map(as_float, arguments), self._takes, strict=True))
        sizes = [((1,) * len(batch) + x.shape[len(own) :])[x.ndim - len(own) :] for x, own in pairs]
        cut = _inner_axes(batch, sizes)
        streams, buffers = [], []
        for (argument, own), size in zip(pairs, sizes, strict=True):
            if not _fits(size, batch, cut):
                argument, size = spread(argument, own, batch), batch
            buffers.append(argument.ravel() if argument.ndim > 1 else argument)  # so that calls share it
            streams.append(_streams(len(buffers), own, size, cut))
        first = 1 + len(buffers) + len(self._tables)
        streams += [_streams(first + place, own, batch, cut) for place, own in enumerate(self._gives)]
        streams += [[number, 0, 0, 0] for number in range(1 + len(buffers), first)]
        head = [
            math.prod(batch[:cut]),
            math.prod(batch[cut:]),
            *self._counts,
            first + len(types),
            self._scratch,
        ]
        plan = np.concatenate([head, *streams]).astype(np.int64)
        return jax.ffi.ffi_call(self._target, [*types, self._workspace])(plan, *buffers, *self._tables)[:-1]


def padded(table: np.ndarray) -> np.ndarray:
    """See `row.ll`."""
    return np.pad(table.ravel(), (0, WIDEST))


def _fits(size: Shape, batch: Shape, cut: int) -> bool:
    """Whether an argument has all or none of each loop's axes."""
    return all(size[axes] == batch[axes] or math.prod(size[axes]) == 1 for axes in (np.s_[:cut], np.s_[cut:]))


def _inner_axes(batch: Shape, sizes: Sequence[Shape]) -> int:
    """Where the axes of the inner loop begin: as early as leaves the fewest arguments to be spread out."""
    cuts = [0, *(cut for cut in range(1, len(batch)) if math.prod(batch[cut:]) >= _SHORTEST_LOOP)]
    return min(cuts, key=lambda cut: sum(not _fits(size, batch, cut) for size in sizes))


def _streams(buffer: int, own: Shape, size: Shape, cut: int) -> list[int]:
    """See `runtime.ll`."""
    outer, inner = math.prod(size[:cut]), math.prod(size[cut:])
    strides = [8 * inner * (outer > 1), 8 * (inner > 1)]
    return [x for row in range(math.prod(own)) for x in (buffer, 8 * row * outer * inner, *strides)]
