"""`Engine`: sized hardware as an immutable pytree, and how to load, change and save it."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrejax.compiler.kept import digest
from lrejax.components import KINDS
from lrejax.engine.catalog import engine_text
from lrejax.engine.definition import FORMAT, at
from lrejax.engine.design import Design
from lrejax.engine.network import checked
from lrejax.engine.parts import Part
from lrejax.engine.vehicle import VehicleDesign, mounted_engine
from lrejax.errors import InputError
from lrejax.runtime import in_log_density, require_64_bit
from lrejax.storage import PathLike, write_text


def is_traced(*values: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


class Engine(eqx.Module):
    """`parameters` maps each path to its SI value. A schedule is (times, factors on its parameter).

    `arrays` holds, by path, the arrays of what its components have declared `trainable`.
    """

    parameters: dict[str, Any]
    schedules: dict[str, tuple[Any, Any]]
    design: Design = eqx.field(static=True)
    arrays: dict[str, Any] = eqx.field(default_factory=dict)

    def __check_init__(self) -> None:
        if missing := self.design.trainables.initial.keys() - self.arrays.keys():
            raise InputError(f"{min(missing)} is trainable, which this use of an engine does not support.")

    @property
    def name(self) -> str:
        return self.design.name

    def __repr__(self) -> str:
        return f"Engine({self.name!r}, {len(self.parameters)} parameters)"

    def __getitem__(self, path: str) -> Any:
        if path in self.arrays:
            return self.design.trainables.whole(path, self.arrays[path])
        self.design.network.parameter(path)
        return self.parameters[path]

    def unit(self, path: str) -> str:
        """The SI unit of a parameter or an output."""
        return self.design.network.unit(path)

    def set(self, changes: Mapping[str, Any]) -> "Engine":
        """The same engine with some parameters changed, each to an SI scalar or to text such as "27 psi".

        A trainable takes an array or a module like its own. Nothing is sized again. A traced value outside
        its bounds shows in the status of a result.
        """
        parameters, arrays = dict(self.parameters), dict(self.arrays)
        for path, value in changes.items():
            if path in arrays:
                arrays[path] = self.design.trainables.checked(path, value)
                continue
            parameter = self.design.network.parameter(path)
            if np.ndim(value):
                raise InputError(f"{path} takes one value. For a batch, use jax.vmap or lrejax.batch.")
            traced = is_traced(value) or (isinstance(value, Array) and in_log_density())
            parameters[path] = (
                jnp.asarray(value, float) if traced else np.float64(checked(path, parameter, value))
            )
        return dataclasses.replace(self, parameters=parameters, arrays=arrays)

    def schedule(self, path: str, times: Any, factors: Any) -> "Engine":
        """The same engine with a parameter multiplied, in firings, by a line through these points."""
        self.design.network.parameter(path)
        with at(path):
            return dataclasses.replace(self, schedules=self.schedules | {path: as_schedule(times, factors)})

    def flatten(self, paths: Sequence[str]) -> tuple[Array, np.ndarray, np.ndarray]:
        """Some parameters as a vector, with its lower and upper bounds, for any optimiser."""
        declared = [self.design.network.parameter(path) for path in paths]
        bounds = np.array([(parameter.low, parameter.high) for parameter in declared]).T
        return jnp.array([self.parameters[path] for path in paths]), bounds[0], bounds[1]

    def unflatten(self, paths: Sequence[str], vector: Any) -> "Engine":
        return self.set(dict(zip(paths, vector, strict=True)))

    def save(self, path: PathLike, comment: str = "") -> None:
        if trained := self.design.trainables.changed(self.arrays):
            raise InputError(
                f"An engine file cannot hold the arrays of {trained[0]}. "
                "Save this engine with equinox.tree_serialise_leaves."
            )
        write_text(path, self.to_toml(comment), "engine file")

    def to_toml(self, comment: str = "") -> str:
        """The engine's file again, with its schedules, and its changed parameters under `[set]`."""
        import tomlkit

        document = tomlkit.parse(self.design.text)
        document["format"] = FORMAT
        document.pop("set", None)
        if not all(
            np.array_equal(x, self.design.schedules.get(key, ())) for key, x in self.schedules.items()
        ):
            document["schedules"] = {key: np.transpose(x).tolist() for key, x in self.schedules.items()}
        changed = tomlkit.table()
        for path in self.design.trainables.changed(self.arrays):
            comment += f"\n{path} is left out. Its digest is {digest(jax.tree.leaves(self.arrays[path]))}."
        for line in comment.splitlines():
            changed.add(tomlkit.comment("".join(filter(str.isprintable, line))))
        changed.update(
            {key: float(x) for key, x in self.parameters.items() if x != self.design.parameters[key]}
        )
        document["set"] = changed
        return tomlkit.dumps(document)


def as_schedule(times: Any, values: Any) -> tuple[Any, Any]:
    numbers = jnp if is_traced(times, values) else np
    times, values = numbers.asarray(times, float), numbers.asarray(values, float)
    if times.ndim != 1 or times.shape != values.shape or not times.size:
        raise InputError("A schedule is two lists of one length: times, and values.")
    if numbers is np and not (np.all(np.diff(times) > 0) and np.isfinite([times, values]).all()):
        raise InputError("A schedule's times must rise, and its values must be finite.")
    return times, values


@functools.lru_cache(maxsize=32)
def _last_made(*recipe: Any) -> list[Design]:
    return []


def _design(make: Callable[..., Design], *arguments: Any) -> Design:
    """Loading a file again shares its compiled code, unless it has a user's kind, which may change."""
    made = _last_made(make, *arguments)
    if not made or not made[0].network.is_built_in or any(map(_is_replaced, made[0].network.parts.values())):
        made[:] = [make(*arguments)]
    return made[0]


def _is_replaced(part: Part) -> bool:
    return not issubclass(part.kind, KINDS.get(part.kind.kind, ()))


def load_engine(source: PathLike) -> Engine:
    """Reads and sizes a built-in engine, or the TOML file at a path. `InputError` names what is wrong."""
    require_64_bit()
    text = engine_text(source)
    with at(str(source)), jax.core.eval_context():
        if (mounted := mounted_engine(source, text)) is None:
            design = _design(Design, Path(source).stem, text)
        else:
            with at(f"engine {mounted}"):
                engine = _design(Design, Path(mounted).stem, engine_text(mounted))
            design = _design(VehicleDesign, Path(source).stem, text, engine)
    parameters = {path: np.float64(value) for path, value in (design.parameters | design.adjustments).items()}
    return Engine(parameters, dict(design.schedules), design, dict(design.trainables.initial))
