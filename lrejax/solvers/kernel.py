"""`Kernel`: a function of many scalars as one elementwise JAX operation with many results."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from lrejax.solvers.chunking import in_chunks, on_cpu
from lrejax.solvers.graph import Graph
from lrejax.solvers.kernel_loops import plan_stretches, run_stretches

Mask = tuple[bool, ...]
# Elements per pass on a CPU, so that the values between loops stay in its cache.
_CHUNK = 256


class Kernel:
    """Applies `function`, from `arity` float scalars to a list of them, to arrays that broadcast.

    It gives what the function would, under any JAX transformation. Its derivatives are kernels too.
    """

    def __init__(self, function: Callable[..., Sequence[Any]], arity: int) -> None:
        self.function = lambda *scalars: [jnp.asarray(result, float) for result in function(*scalars)]
        self.arity = arity
        self.tangent = functools.cache(self._tangent)
        self.transpose = functools.cache(self._transpose)
        self.compiled = jax.jit(self._run)

    def __call__(self, *arguments: Any) -> list[Array]:
        return _kernel.bind(*(jnp.asarray(argument, float) for argument in arguments), kernel=self)

    @functools.cached_property
    def graph(self) -> Graph:
        return Graph(self.function, self.arity, differentiable=False)

    def _run(self, *arguments: Array) -> list[Array]:
        run = functools.partial(run_stretches, self.graph, plan_stretches(self.graph))
        shape = jnp.broadcast_shapes(*(argument.shape for argument in arguments))
        if not on_cpu() or math.prod(shape) <= 4 * _CHUNK or self.arity == 1:
            return run(arguments)
        axis = next(axis for axis in range(-len(shape), 0) if shape[axis] > 1)
        whole = jax.ShapeDtypeStruct((len(self.graph.outputs), *shape), float)
        size = max(1, _CHUNK * shape[axis] // math.prod(shape))
        return list(in_chunks(lambda *chunk: [jnp.stack(run(chunk))], arguments, [whole], axis, size)[0])

    def _tangent(self, moving: Mask) -> "Kernel":
        """Takes the arguments, then the tangents of the moving ones."""

        def tangent(*scalars: Array) -> Sequence[Array]:
            primals = scalars[: self.arity]
            held = self._holding(moving, _picked(primals, moving, False))
            return jax.jvp(held, _picked(primals, moving), scalars[self.arity :])[1]

        return Kernel(tangent, self.arity + sum(moving))

    def _transpose(self, linear: Mask, seeded: Mask) -> "Kernel":
        """Takes the arguments that are not `linear`, then the cotangents of the `seeded` results."""
        known = self.arity - sum(linear)

        def transpose(*scalars: Array) -> Sequence[Array]:
            held = self._holding(linear, scalars[:known])
            _, pull = jax.vjp(lambda *x: _picked(held(*x), seeded), *[np.float64(0)] * sum(linear))
            return pull(scalars[known:])

        return Kernel(transpose, known + sum(seeded))

    def _holding(self, free: Mask, others: Sequence[Array]) -> Callable[..., Sequence[Array]]:
        def held(*scalars: Array) -> Sequence[Array]:
            sources = {True: iter(scalars), False: iter(others)}
            return self.function(*(next(sources[flag]) for flag in free))

        return held


def _picked(items: Iterable[Any], mask: Mask, wanted: bool = True) -> tuple[Any, ...]:
    return tuple(item for item, flag in zip(items, mask, strict=True) if flag == wanted)


def sum_to_shape(array: Array, shape: tuple[int, ...]) -> Array:
    """The transpose of broadcasting from `shape`."""
    array = array.sum(range(array.ndim - len(shape)))
    return array.sum([axis for axis, size in enumerate(shape) if size == 1], keepdims=True)


def _result_types(*types: Any, kernel: Kernel) -> list[Any]:
    shape = jnp.broadcast_shapes(*(argument.shape for argument in types))
    return [jax.core.ShapedArray(shape, np.float64)] * len(kernel.graph.outputs)


def _jvp(primals: Sequence[Array], tangents: Sequence[Any], *, kernel: Kernel) -> tuple[list, list]:
    moving = tuple(not isinstance(tangent, ad.Zero) for tangent in tangents)
    return kernel(*primals), kernel.tangent(moving)(*primals, *_picked(tangents, moving))


def _transpose(cotangents: Sequence[Any], *arguments: Any, kernel: Kernel) -> list[Array | None]:
    linear = tuple(map(ad.is_undefined_primal, arguments))
    seeded = tuple(not isinstance(cotangent, ad.Zero) for cotangent in cotangents)
    if not any(seeded):
        return [None] * len(arguments)
    transposed = kernel.transpose(linear, seeded)
    pulled = iter(transposed(*_picked(arguments, linear, False), *_picked(cotangents, seeded)))
    return [
        sum_to_shape(next(pulled), argument.aval.shape) if flag else None
        for argument, flag in zip(arguments, linear, strict=True)
    ]


def _batch(_: Any, arguments: Sequence[Array], axes: Sequence[int | None], *, kernel: Kernel) -> tuple:
    pairs = list(zip(arguments, axes, strict=True))
    if all(axis is None for axis in axes):
        results = kernel(*arguments)
        return results, [None] * len(results)
    rank = max(x.ndim - (axis is not None) for x, axis in pairs)
    aligned = (
        x if axis is None else jnp.expand_dims(jnp.moveaxis(x, axis, 0), range(1, rank + 2 - x.ndim))
        for x, axis in pairs
    )
    results = kernel(*aligned)
    return results, [0] * len(results)


_kernel = Primitive("lrejax_kernel")
_kernel.multiple_results = True
_kernel.def_impl(lambda *arguments, kernel: kernel.compiled(*arguments))
_kernel.def_abstract_eval(_result_types)
mlir.register_lowering(_kernel, mlir.lower_fun(_kernel.impl, multiple_results=True))
ad.primitive_jvps[_kernel] = _jvp
ad.primitive_transposes[_kernel] = _transpose
batching.fancy_primitive_batchers[_kernel] = _batch


_copy = Kernel(lambda x: [x * 1.0], 1)


def rows(array: Array) -> list[Array]:
    """The rows of an array, as arguments for a kernel.

    It is computed once, first. XLA would otherwise compute each row inside the kernel's loops, whose many
    further reads keep them from vectorising.
    """
    return list(_copy(array)[0]) if len(array) else []
