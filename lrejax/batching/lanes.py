"""Solvers that run many problems side by side, and that `vmap` reaches without a batched loop.

A solver here takes arrays whose last axis, the lanes, holds one problem each, or has length 1 for a value
that all share. That axis is contiguous, so its loops vectorise, and a loop ends when `any` lane says so.
`across_lanes` presents it as a function of one problem: `vmap` then adds lanes, which run in chunks.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from lrejax.batching.chunking import in_chunks, on_cpu
from lrejax.compiler.kernel import Kernel, sum_to_shape
from lrejax.compiler.native import machine

# A CPU is fastest while a chunk stays in its cache; a GPU needs many lanes to be busy at all.
CPU_LANES, GPU_LANES = 144, 65_536
# The most working memory of a chunk, in bytes.
_CPU_MEMORY, _GPU_MEMORY = 2**30, 2**32
# The most lanes and numbers in the results of a fused chunk. A loop over chunks is slow to compile.
_FUSED_LANES, _FUSED_RESULTS = 2**13, 2**22


@dataclass(frozen=True, eq=False)
class Task:
    """`solve` maps a list of arrays to a list of arrays of `types` (those of one problem).

    A task that is linear in its arguments after the first `known` has a `transpose`, which takes the known
    ones and the cotangents. `scratch` is the working memory per lane in bytes, where it is large. Its
    chunks are then as long as memory allows. They are long too if it is `fused`: if `repeat` can compile its
    loops for a CPU, so that no lane waits for another.
    """

    solve: Callable[..., Sequence[Array]]
    types: Sequence[jax.ShapeDtypeStruct]
    known: int = 0
    transpose: "Task | None" = None
    scratch: int = 0
    fused: bool = False


def across_lanes(task: Task, *arguments: Array) -> list[Array]:
    """Solves one problem. `task.solve` must not close over traced values."""
    results = _lanes.bind(*(jnp.asarray(argument)[..., None] for argument in arguments), task=task)
    return [result[..., 0] for result in results]


def in_each_lane(function: Callable[..., Any], *statics: Any) -> Callable[..., Any]:
    """`function(*statics, *pytrees)` of one problem as a kernel, for arrays that end in the lanes."""

    def apply(*trees: Any) -> Any:
        leaves, structure = jax.tree.flatten(trees)
        types = tuple(jax.ShapeDtypeStruct(leaf.shape[:-1], leaf.dtype) for leaf in leaves)
        kernel, results = _kernel_of(function, statics, structure, types)
        computed = iter(kernel(*leaves))
        return jax.tree.map(lambda result: next(computed).astype(result.dtype), results)

    return apply


@functools.lru_cache(maxsize=128)
def _kernel_of(function: Callable[..., Any], statics: Any, structure: Any, types: Any) -> tuple[Kernel, Any]:
    @jax.jit
    def of_floats(*leaves: Array) -> Any:
        typed = (leaf.astype(kind.dtype) for leaf, kind in zip(leaves, types, strict=True))
        return function(*statics, *structure.unflatten(typed))

    shapes = [kind.shape for kind in types]
    results = of_floats.eval_shape(*(jax.ShapeDtypeStruct(shape, float) for shape in shapes))
    return Kernel(lambda *leaves: jax.tree.leaves(of_floats(*leaves)), shapes), results


def _place_of_largest(values: Array) -> Array:
    sizes = jnp.where(jnp.isnan(values), jnp.inf, jnp.abs(values))
    return jnp.where(sizes == sizes.max(), np.arange(len(values)), len(values)).min()


# As a kernel, since XLA's argmax over a leading axis is slow on a CPU.
place_of_largest = in_each_lane(_place_of_largest)


def _width(arguments: Sequence[Any]) -> int:
    return jnp.broadcast_shapes(*(argument.shape[-1:] for argument in arguments))[0]


def _in_chunks(*arguments: Array, task: Task) -> Sequence[Array]:
    size, memory = (CPU_LANES, _CPU_MEMORY) if on_cpu() else (GPU_LANES, _GPU_MEMORY)
    if task.scratch:
        size = max(1, min(GPU_LANES, memory // task.scratch))
    elif task.fused and on_cpu() and machine.is_used():
        size = max(size, min(_FUSED_LANES, _FUSED_RESULTS // sum(result.size for result in task.types)))
    return in_chunks(task.solve, arguments, _result_types(*arguments, task=task), size)


def _result_types(*types: Any, task: Task) -> list[Any]:
    return [jax.core.ShapedArray((*result.shape, _width(types)), result.dtype) for result in task.types]


def _batch(_: Any, arguments: Sequence[Array], axes: Sequence[int | None], *, task: Task) -> tuple:
    pairs = list(zip(arguments, axes, strict=True))
    if all(axis is None for axis in axes):
        return _lanes.bind(*arguments, task=task), [None] * len(task.types)
    moved = [x[..., None] if axis is None else jnp.moveaxis(x, axis, -1) for x, axis in pairs]
    grid = jnp.broadcast_shapes(*(x.shape[-2:] for x in moved))
    spread = [x if x.shape[-2:] == (1, 1) else jnp.broadcast_to(x, x.shape[:-2] + grid) for x in moved]
    results = _lanes.bind(*(lax.collapse(x, x.ndim - 2) for x in spread), task=task)
    return [x.reshape(x.shape[:-1] + grid) for x in results], [x.ndim for x in results]


def _transpose(cotangents: Sequence[Any], *arguments: Any, task: Task) -> list[Array | None]:
    if task.transpose is None:
        raise NotImplementedError("Take a firing's second derivative in forward mode, as jax.hessian does.")
    pulled = _lanes.bind(
        *arguments[: task.known], *map(ad.instantiate_zeros, cotangents), task=task.transpose
    )
    return [None] * task.known + [
        sum_to_shape(cotangent, argument.aval.shape) if ad.is_undefined_primal(argument) else None
        for argument, cotangent in zip(arguments[task.known :], pulled, strict=True)
    ]


def _jvp(primals: Sequence[Array], tangents: Sequence[Any], *, task: Task) -> tuple[list, list]:
    """Forward through the task's own loops, which is what a second derivative of a firing takes."""
    moving = [place for place, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero)]

    def push(*arguments: Array) -> Sequence[Array]:
        given, lanes = dict(enumerate(arguments[: len(primals)])), _width(arguments)
        own, changes = (
            {place: jnp.broadcast_to(x, (*x.shape[:-1], lanes)) for place, x in zip(moving, row, strict=True)}
            for row in ([given[place] for place in moving], arguments[len(primals) :])
        )
        return jax.jvp(lambda own: list(task.solve(*(given | own).values())), [own], [changes])[1]

    pushed = Task(push, task.types, scratch=2 * task.scratch)
    changes = _lanes.bind(*primals, *(tangents[place] for place in moving), task=pushed)
    return _lanes.bind(*primals, task=task), changes


_lanes = Primitive("lrejax_lanes")
_lanes.multiple_results = True
_lanes.def_impl(jax.jit(_in_chunks, static_argnames="task"))
_lanes.def_abstract_eval(_result_types)
mlir.register_lowering(_lanes, mlir.lower_fun(_in_chunks, multiple_results=True))
ad.primitive_jvps[_lanes] = _jvp
ad.primitive_transposes[_lanes] = _transpose
batching.fancy_primitive_batchers[_lanes] = _batch
