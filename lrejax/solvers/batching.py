"""`batch`: `vmap` for large batches, in chunks and on every device."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lrejax.errors import InputError
from lrejax.solvers.chunking import on_cpu
from lrejax.solvers.lanes import CPU_LANES

# Members per device and chunk: as many as keep the results under so many bytes, and at most so many.
_CPU_LIMITS, _GPU_LIMITS = (2**25, 2**14), (2**31, 2**20)


@functools.lru_cache(maxsize=32)
def _compiled(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any], Any]:
    mesh = Mesh(jax.local_devices(), ("members",))
    split = PartitionSpec("members")
    sharded = jax.shard_map(jax.vmap(function), mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
    return jax.jit(function), jax.jit(sharded), NamedSharding(mesh, split)


def chunks(function: Callable[..., Any], *arguments: Any, size: int | None = None) -> Iterator[Any]:
    """Yields the results of `batch` a chunk at a time, as NumPy arrays. `size` is members per device."""
    leaves, structure = jax.tree.flatten(arguments)
    lengths = {np.shape(leaf)[:1] for leaf in leaves}
    if len(lengths) != 1 or lengths <= {(), (0,)}:
        raise InputError("Every array of a batch needs the same, non-empty first axis.")
    ((count,),), devices = lengths, jax.local_device_count()
    single, compiled, sharding = _compiled(function)
    if size is None:
        member = (jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype) for leaf in leaves)
        results = jax.tree.leaves(single.eval_shape(*jax.tree.unflatten(structure, member)))  # type: ignore[attr-defined]
        room, most = _CPU_LIMITS if on_cpu() else _GPU_LIMITS
        fitting = room // sum(result.size * result.dtype.itemsize for result in results)
        size = min(max(fitting // CPU_LANES, 1) * CPU_LANES, most)
    step = min(size, -(-count // devices)) * devices

    def launch(first: int) -> Any:
        # The last chunk repeats its last member, so that every chunk has the compiled shape.
        members = (
            slice(first, first + step)
            if first + step <= count
            else np.arange(first, first + step).clip(max=count - 1)
        )
        return compiled(
            *jax.tree.unflatten(structure, jax.device_put([leaf[members] for leaf in leaves], sharding))
        )

    upcoming = launch(0)
    for first in range(0, count, step):
        current, upcoming = upcoming, launch(first + step) if first + step < count else None
        yield jax.tree.map(lambda result, kept=count - first: np.asarray(result)[:kept], current)


def batch(function: Callable[..., Any], *arguments: Any, size: int | None = None) -> Any:
    """`jax.vmap(function)(*arguments)` as NumPy arrays, with working memory for one chunk only.

    Each chunk is split over the devices, which after `lrejax.use_cores()` are the CPU's cores. Calls with
    the same function object share one compilation. It is for use outside `jit` and `grad`.
    """
    parts = list(chunks(function, *arguments, size=size))
    return jax.tree.map(lambda *pieces: np.concatenate(pieces), *parts)
