"""A solver's whole loop as one compiled function, which a JAX program calls once for all of its members."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrejax.compiler.graph import Graph, Shape, as_float
from lrejax.compiler.native.assembly import Assembly
from lrejax.compiler.native.calls import padded
from lrejax.compiler.native.control import SolverTranslation
from lrejax.compiler.native.indexing import Stored
from lrejax.compiler.native.instructions import written

# A given array of more elements than this stays in memory.
_MOST_VARIABLES = 64
# So many vectors share each instruction that is fetched. With more, their slots would outgrow the cache.
_VECTORS = 2


class FusedLoop:
    """`graph` is one pass of a loop for one member. It raises `NotImplementedError` if it cannot be fused.

    Its arguments are, in the numbers that `counts` gives: what is carried, what is given, the arrays that it
    reads and the blank records that it writes. The first two have the lanes last and the others first. It
    gives whether to go on, what is carried, and the records. The code serves records of any number of rows.
    """

    def __init__(self, graph: Graph, counts: Sequence[int]) -> None:
        self._carried, self._given, self._read, self._count = np.cumsum(counts).tolist()
        self._kinds = kinds = graph.types[: self._count]
        translation = SolverTranslation(graph)
        program, scope = translation.program, translation.scope
        self._stored = [
            place
            for place, kind in enumerate(kinds[self._carried :], self._carried)
            if place >= self._given or (kind.size > _MOST_VARIABLES and kind.dtype == np.float64)
        ]
        arguments: list[Any] = []
        for place, kind in enumerate(kinds):
            if place in self._stored:
                whole = np.empty(kind.shape, np.int8)
                table, first = translation.table(object()), program.variable(program.scopes[0])
                rows = program.variable(program.scopes[0]) if place >= self._read else None
                arguments.append(Stored(table, first, whole, whole, rows))
            else:
                home = scope if place < self._carried else program.scopes[0]
                arguments.append(translation.typed(kind, functools.partial(program.variable, home)))
        going, *results = translation.apply(graph, arguments)
        flag = program.select(program.both(translation.mask, going.item()), program.zero, program.one)
        carried = [translation.loaded(result) for result in results[: self._carried]]
        scope.results = [flag, *translation.floats(carried, kinds[: self._carried])]
        translation.finish()
        self._tables = [padded(table) for table in translation.tables[len(self._stored) :]]
        self._assembly = Assembly(program, driven=scope)
        self._streams = len(translation.tables) + len(program.scopes[0].variables) + 2 * len(scope.variables)
        # The plan, what is given, the flag, what is carried in and out, the tables, and the slots.
        self.buffers = 3 + 2 * self._count - self._read + self._carried + len(translation.tables)

    def assembly(self, driver: str) -> str:
        """With a `driver`: "lanes" for a CPU, or "thread" for one member."""
        own = (
            written(driver)
            .replace("$SLOTS", str(self._assembly.size))
            .replace("$STREAMS", str(self._streams))
        )
        return "\n".join([self._assembly.text, written("members"), own])

    def __call__(
        self,
        target: str,
        width: int,
        going: Array,
        arguments: Sequence[Array],
        wanted: int,
        shapes: Sequence[Shape],
    ) -> list[Array]:
        """What is carried at the end, of which only the first `wanted` arrays are filled, and the records.

        `target` runs the assembly, in vectors of `width`. `shapes` are those of a member's records.
        """
        lanes, kinds = len(going), self._kinds
        carried = [jax.ShapeDtypeStruct((*kind.shape[:-1], lanes), float) for kind in kinds[: self._carried]]
        records = [jax.ShapeDtypeStruct((lanes, *shape), float) for shape in shapes]
        given: list[Any] = []
        tables = []
        for place, kind in enumerate(kinds[self._carried : self._read], self._carried):
            if place not in self._stored:
                given.append(arguments[place])
            else:
                tables.append(
                    jnp.moveaxis(arguments[place], -1, 0) if place < self._given else arguments[place]
                )
                given.append(kind.size * jnp.arange(len(tables[-1]), dtype=float))
        for shape in shapes:
            given += [math.prod(shape) * jnp.arange(lanes, dtype=float), np.array([float(shape[0])])]

        # Buffers are numbered through the plan and the other arguments, and on through the results.
        buffers = [*given, going, *arguments[: self._carried], *tables, *self._tables]
        first_table, first_result = len(given) + self._carried + 2, len(buffers) + 1
        first_record = first_result + len(carried)
        numbers = [*range(first_table, first_result)]
        numbers[len(tables) : len(tables)] = range(first_record, first_record + len(records))
        fixed, flag = self._assembly.variables[:2]
        brought = _streams(given, 1, fixed)
        groups = [
            [(number, 0, 0, 0) for number in numbers],
            [stream for stream in brought if not stream[2]],
            [stream for stream in brought if stream[2]]
            + _streams([going, *arguments[: self._carried]], len(given) + 1, flag),
            _streams(carried[:wanted], first_result, flag + 1),
        ]
        vectors = min(_VECTORS, -(-lanes // width))
        workspace = jax.ShapeDtypeStruct((vectors, self._assembly.size, width), float)
        head = [
            lanes,
            *np.cumsum([len(group) for group in groups]),
            flag,
            first_record + len(records),
            self._assembly.size,
            len(workspace),
        ]
        plan = np.concatenate([head, *(stream for group in groups for stream in group)]).astype(np.int64)
        results = jax.ffi.ffi_call(target, [*carried, *records, workspace])(plan, *map(as_float, buffers))
        types = [*kinds[: self._carried], *kinds[self._read :]]
        return [result.astype(kind.dtype) for result, kind in zip(results[:-1], types, strict=True)]


def _streams(arrays: Sequence[Any], buffer: int, slot: int) -> list[tuple[int, int, int, int]]:
    """See `members.ll`. The arrays lie from this buffer on, and their variables from this slot on."""
    rows = [
        (number, 8 * row * array.shape[-1], 8 * (array.shape[-1] > 1))
        for number, array in enumerate(arrays, buffer)
        for row in range(math.prod(array.shape[:-1]))
    ]
    return [(*row, place) for place, row in enumerate(rows, slot)]
