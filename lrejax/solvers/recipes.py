"""Lowered programs kept on disk under a name, so that a later process does not trace them again.

JAX's cache of compiled code is keyed on the lowered program, and lowering an engine takes half as long as
compiling it.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np

from lrejax.runtime import CACHE_BYTES, cache_folder
from lrejax.storage import atomic


def digest(*trees: Any) -> str:
    """A short name for the structure and the values of some pytrees of arrays, numbers and text."""
    leaves, structure = jax.tree.flatten(trees)
    total = hashlib.sha256(str(structure).encode())
    for leaf in leaves:
        if isinstance(leaf, np.ndarray | jax.Array):
            total.update(f"{leaf.dtype}{leaf.shape}".encode() + leaf.tobytes())
        else:
            total.update(f"{leaf!r},".encode())
    return total.hexdigest()[:24]


@functools.cache
def source_digest(*names: str) -> str:
    """Of the code and the tables in these packages or files of lrejax."""
    total = hashlib.sha256()
    for place in (Path(__file__).parents[1] / name for name in names):
        for path in sorted([place, *place.rglob("*")]):
            if path.suffix in (".py", ".npz", ".json"):
                total.update(path.read_bytes())
    return total.hexdigest()


def skeleton(tree: Any) -> Any:
    """A pytree's structure as one of zeros, which survives being stored, as JAX's own form of it does not."""
    return jax.tree.map(lambda _: 0, tree)


def _settings() -> Any:
    """What a lowered program depends on, besides its function."""
    options = {
        name: str(value) for name, value in jax.config.values.items() if not re.search("cache|log", name)
    }
    return jax.__version__, eqx.__version__, jax.default_backend(), jax.local_device_count(), options


@dataclass(frozen=True)
class Recipe:
    """A traceable `function`, and an `identity` that changes whenever what it computes does.

    `statics` are the objects, other than plain values, in the static fields of its results. Programs are
    kept only for a recipe with an identity, and only after `keep_compilations`.
    """

    function: Callable[..., Any]
    identity: str | None = None
    statics: tuple[object, ...] = ()

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    @property
    def _is_kept(self) -> bool:
        caching = (
            jax.config.values[f"jax_{x}"] for x in ("compilation_cache_dir", "enable_compilation_cache")
        )
        return self.identity is not None and all(caching)

    def run(self, *arguments: Any) -> Any:
        """`jax.jit(function)(*arguments)`, for use outside any JAX transformation."""
        return self.compiled(jax.jit(self.function), "alone", arguments)(*arguments)

    def compiled(self, jitted: Any, form: str, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        """`jitted`, which is the function in the named `form`, for arguments like these."""
        if not self._is_kept:
            return jitted
        return self.remembered(form, arguments, lambda: _exported(jitted, arguments), _revived)

    def remembered(
        self,
        form: str,
        arguments: tuple[Any, ...],
        make: Callable[[], Any],
        finish: Callable[[Any], Any] = lambda value: value,
    ) -> Any:
        """`finish` of what `make()` gives, or gave before for this `form` and arguments of these types."""
        types = jax.tree.map(lambda leaf: repr(jax.typeof(leaf)), arguments)
        name, memory = digest(self.identity, form, types, _settings()), _memory(self)
        path = cache_folder() / "lowered" / name
        # A file that is missing, damaged or cannot be written costs only time.
        if name not in memory and self._is_kept:
            with contextlib.suppress(Exception):
                memory[name] = finish(_read(path, self.statics))
        if name not in memory:
            memory[name] = finish(made := make())
            if self._is_kept:
                with contextlib.suppress(OSError):
                    _write(path, made, self.statics)
        return memory[name]


def _exported(jitted: Any, arguments: tuple[Any, ...]) -> tuple[bytearray, Any]:
    """The program from leaves to leaves, and the skeleton of its results."""
    leaves, structure = jax.tree.flatten(arguments)
    flat = jax.jit(lambda *leaves: jax.tree.leaves(jitted(*jax.tree.unflatten(structure, leaves))))
    return jax.export.export(flat)(*leaves).serialize(), skeleton(jitted.eval_shape(*arguments))


def _revived(exported: tuple[bytearray, Any]) -> Callable[..., Any]:
    program, structure = jax.jit(jax.export.deserialize(exported[0]).call), jax.tree.structure(exported[1])
    return lambda *arguments: jax.tree.unflatten(structure, program(*jax.tree.leaves(arguments)))


@functools.lru_cache(maxsize=32)
def _memory(_: Recipe) -> dict[str, Any]:
    return {}


def _read(path: Path, statics: tuple[object, ...]) -> Any:
    class Reader(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return statics[place]

    os.utime(path)
    with path.open("rb") as file:
        return Reader(file).load()


def _write(path: Path, value: Any, statics: tuple[object, ...]) -> None:
    """The folder is the user's alone, since a pickle is code. The files used longest ago make room."""
    places = {id(static): place for place, static in enumerate(statics)}

    class Writer(pickle.Pickler):
        def persistent_id(self, candidate: object) -> int | None:
            return places.get(id(candidate))

    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with atomic(path) as scratch, scratch.open("wb") as file:
        Writer(file).dump(value)
    room = CACHE_BYTES
    for kept in sorted(path.parent.iterdir(), key=lambda kept: -kept.stat().st_mtime):
        if (room := room - kept.stat().st_size) < 0:
            kept.unlink()
