"""`repeat`: a solver's loop, in which each of many problems goes on until it has finished."""

import functools
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, mlir

from lrejax.compiler.graph import Shape, trace_types
from lrejax.compiler.native import cuda, machine
from lrejax.compiler.native.loops import FusedLoop
from lrejax.runtime import garbage_uncollected, require_64_bit, settings

_log = logging.getLogger(__name__)
# A record is traced with so many rows, whatever it has, so that all of them share one machine code.
_TRACED_ROWS = 64


def repeat(
    going: Callable[[Any], Array],
    body: Callable[..., tuple[Any, Sequence[Array]]],
    carry: Any,
    given: Any,
    *,
    read: Sequence[Array] = (),
    records: Sequence[Shape] = (),
    wanted: int | None = None,
) -> tuple[Any, list[Array]]:
    """Applies `body(carry, given, read, records)`, which gives the next carry and records, while `going`.

    The arrays of `carry` and `given` end in the lanes' axis, which has length 1 where all share a value.
    Those to `read` begin with it. So do the `records`, arrays of floats with these shapes for each lane,
    which hold nothing but what the body writes. The body must treat each lane on its own, close over no
    traced value, and not ask how many rows a record has. If only the first `wanted` arrays of the last carry
    are needed, the others are None.

    On a CPU the whole loop is one compiled function. Otherwise, or if it holds what only XLA knows, it is
    XLA's, and goes on for every lane until the last has finished. What finished lanes write must do no harm.
    It has derivatives in forward mode, and cannot be mapped.
    """
    (carried, structure), (fixed, form) = jax.tree.flatten(carry), jax.tree.flatten(given)
    as_carry = functools.partial(jax.tree.unflatten, structure)

    def flat(carried: list, fixed: list, read: list, records: list) -> tuple[list, list]:
        after, written = body(as_carry(carried), jax.tree.unflatten(form, fixed), read, records)
        return jax.tree.leaves(after), list(written)

    counts = len(carried), len(fixed), len(read)
    loop = _Loop(lambda x: going(as_carry(x)), flat, counts, tuple(records), wanted or len(carried))
    results = _repeat.bind(*carried, *fixed, *read, loop=loop)
    last = [x if place < loop.wanted else None for place, x in enumerate(results[: len(carried)])]
    return as_carry(last), results[len(carried) :]


@dataclass(frozen=True, eq=False)
class _Loop:
    """As `repeat`, for lists of arrays. `counts` are the numbers that are carried, given and read."""

    going: Callable[[list], Array]
    body: Callable[..., tuple[list, list]]
    counts: tuple[int, int, int]
    records: tuple[Shape, ...]
    wanted: int

    def split(self, arguments: Sequence[Any]) -> list[list[Any]]:
        """Into those three groups, and any that are left."""
        ends = [0, *itertools.accumulate(self.counts), len(arguments)]
        return [list(arguments[first:end]) for first, end in itertools.pairwise(ends)]

    def lanes(self, arguments: Sequence[Any]) -> int:
        carried, given, read, _ = self.split(arguments)
        return jnp.broadcast_shapes(*{x.shape[-1:] for x in carried + given}, *(x.shape[:1] for x in read))[0]

    def fused(self, arguments: Sequence[Any]) -> FusedLoop:
        def once(*arguments: Array) -> list[Array]:
            carried, records = self.body(*self.split(arguments))
            return [self.going(carried), *carried, *records]

        carried, given, read, _ = self.split(arguments)
        types = [jax.ShapeDtypeStruct((*x.shape[:-1], 1), x.dtype) for x in carried + given]
        shapes = [x.shape[1:] for x in read] + [(_TRACED_ROWS, *shape[1:]) for shape in self.records]
        types += [jax.ShapeDtypeStruct((1, *shape), float) for shape in shapes]
        return FusedLoop(trace_types(once, types).opened(), (*self.counts, len(self.records)))


def _result_types(*types: Any, loop: _Loop) -> list[Any]:
    lanes = loop.lanes(types)
    carried = [jax.core.ShapedArray((*x.shape[:-1], lanes), x.dtype) for x in loop.split(types)[0]]
    return carried + [jax.core.ShapedArray((lanes, *shape), jnp.float64) for shape in loop.records]


def _through_xla(*arguments: Array, loop: _Loop) -> list[Array]:
    (carried, given, read, _), lanes = loop.split(arguments), loop.lanes(arguments)

    def once(before: tuple[list, list]) -> tuple[list, list]:
        after, records = loop.body(before[0], given, read, before[1])
        going = loop.going(before[0])
        return [jnp.where(going, *pair) for pair in zip(after, before[0], strict=True)], records

    carried = [jnp.broadcast_to(x, (*x.shape[:-1], lanes)) for x in carried]
    records = [jnp.zeros((lanes, *shape)) for shape in loop.records]
    carried, records = lax.while_loop(lambda now: loop.going(now[0]).any(), once, (carried, records))
    return carried + records


def _for_cpu(fused: FusedLoop, lanes: int) -> tuple[str, int]:
    width = 1 if lanes == 1 else machine.machine().width
    return machine.install(fused.assembly("lanes"), width), width


def _for_gpu(fused: FusedLoop, lanes: int) -> tuple[str, int]:
    return cuda.install(fused, lanes), 1


@garbage_uncollected()
def _fused(on_gpu: bool, *arguments: Array, loop: _Loop) -> list[Array]:
    require_64_bit()
    lanes = loop.lanes(arguments)
    if not lanes or (on_gpu and not settings.gpu_kernel) or not machine.is_used():
        return _through_xla(*arguments, loop=loop)
    try:
        fused = loop.fused(arguments)
        target, width = (_for_gpu if on_gpu else _for_cpu)(fused, lanes)
    except NotImplementedError as error:
        _log.info("A loop is left to XLA: %s", error)
        return _through_xla(*arguments, loop=loop)
    going = jnp.broadcast_to(loop.going(loop.split(arguments)[0]), (lanes,))
    return fused(target, width, going, arguments, loop.wanted, loop.records)


def _jvp(primals: Sequence[Array], tangents: Sequence[Any], *, loop: _Loop) -> tuple[list, list]:
    """A loop that also carries the tangent of each float, and records those of the records."""
    (carried, given, read, _), changes = loop.split(primals), loop.split(tangents)
    floats = {i: ad.instantiate_zeros(x) for i, x in enumerate(changes[0]) if carried[i].dtype == jnp.float64}
    moving = {i: x for i, x in enumerate(changes[1]) if not isinstance(x, ad.Zero)}
    seen = [i for i, x in enumerate(changes[2]) if not isinstance(x, ad.Zero)]

    def both(carry: tuple, given: tuple, read: Sequence[Array], records: Sequence[Array]) -> tuple:
        groups, count = (carry[0], given[0], read[: loop.counts[2]]), len(loop.records)
        tangents = (carry[1], given[1], dict(zip(seen, read[loop.counts[2] :], strict=True)))

        def moved(chosen: tuple, records: list) -> tuple:
            whole = (
                [some.get(i, x) for i, x in enumerate(group)]
                for some, group in zip(chosen, groups, strict=True)
            )
            after, records = loop.body(*whole, records)
            return ({i: after[i] for i in floats}, records), after

        chosen = tuple({i: group[i] for i in some} for some, group in zip(tangents, groups, strict=True))
        (_, own), (change, theirs), after = jax.jvp(
            moved, (chosen, list(records[:count])), (tangents, list(records[count:])), has_aux=True
        )
        return (after, change), own + theirs

    (after, change), records = repeat(
        lambda carry: loop.going(carry[0]),
        both,
        (carried, floats),
        (given, moving),
        read=[*read, *(changes[2][i] for i in seen)],
        records=2 * loop.records,
    )
    zeros = (ad.Zero(jax.typeof(x).to_tangent_aval()) for x in after)
    count = len(loop.records)
    return after + records[:count], [change.get(i, zero) for i, zero in enumerate(zeros)] + records[count:]


def _run_now(*arguments: Array, loop: _Loop) -> list[Array]:
    if jax.config.values["jax_disable_jit"]:
        return _through_xla(*arguments, loop=loop)
    with jax.debug_nans(False), jax.debug_infs(False):  # as for a kernel
        return jax.jit(functools.partial(_repeat.bind, loop=loop))(*arguments)


_repeat = Primitive("lrejax_repeat")
_repeat.multiple_results = True
_repeat.def_impl(_run_now)
_repeat.def_abstract_eval(_result_types)
mlir.register_lowering(_repeat, mlir.lower_fun(_through_xla, multiple_results=True))
for _platform in ("cpu", "cuda"):
    _lowered = functools.partial(_fused, _platform == "cuda")
    mlir.register_lowering(_repeat, mlir.lower_fun(_lowered, multiple_results=True), platform=_platform)
ad.primitive_jvps[_repeat] = _jvp
