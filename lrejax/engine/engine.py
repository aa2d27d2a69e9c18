"""`Engine`: sized hardware as an immutable pytree, and how to load, change and save it."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrejax.engine.catalog import engine_text
from lrejax.engine.definition import FORMAT, at
from lrejax.engine.design import Design
from lrejax.engine.network import checked
from lrejax.engine.vehicle import VehicleDesign, mounted_engine
from lrejax.errors import InputError
from lrejax.runtime import require_64_bit
from lrejax.storage import PathLike, write_text


def is_traced(*values: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


class Engine(eqx.Module):
    """`parameters` maps each path to its SI value. A schedule is (times, factors on its parameter)."""

    parameters: dict[str, Any]
    schedules: dict[str, tuple[Any, Any]]
    design: Design = eqx.field(static=True)

    @property
    def name(self) -> str:
        return self.design.name

    def __repr__(self) -> str:
        return f"Engine({self.name!r}, {len(self.parameters)} parameters)"

    def __getitem__(self, path: str) -> Any:
        self.design.network.parameter(path)
        return self.parameters[path]

    def unit(self, path: str) -> str:
        """The SI unit of a parameter or an output."""
        return self.design.network.unit(path)

    def set(self, changes: Mapping[str, Any]) -> "Engine":
        """The same engine with some parameters changed, each to an SI scalar or to text such as "27 psi".

        Nothing is sized again. A traced value outside its bounds shows in the status of a result.
        """
        parameters = dict(self.parameters)
        for path, value in changes.items():
            parameter = self.design.network.parameter(path)
            if np.ndim(value):
                raise InputError(f"{path} takes one value. For a batch, use jax.vmap or lrejax.batch.")
            traced = is_traced(value)
            parameters[path] = (
                jnp.asarray(value, float) if traced else np.float64(checked(path, parameter, value))
            )
        return dataclasses.replace(self, parameters=parameters)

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
        write_text(path, self.to_toml(comment))

    def to_toml(self, comment: str = "") -> str:
        """The engine's file again, with its schedules, and its changed parameters under `[set]`."""
        import tomlkit

        document = tomlkit.parse(self.design.text)
        document["format"] = FORMAT
        document.pop("set", None)
        for key, knots in self.schedules.items():
            if not np.array_equal(knots, self.design.schedules.get(key, ())):
                document["schedules"] = {
                    name: np.transpose(pair).tolist() for name, pair in self.schedules.items()
                }
                break
        changed = tomlkit.table()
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


_design = functools.lru_cache(maxsize=32)(Design)
_vehicle = functools.lru_cache(maxsize=32)(VehicleDesign)


def load_engine(source: PathLike) -> Engine:
    """Reads and sizes a built-in engine, or the TOML file at a path. `InputError` names what is wrong."""
    require_64_bit()
    text = engine_text(source)
    with at(str(source)), jax.core.eval_context():
        if (mounted := mounted_engine(source, text)) is None:
            design = _design(Path(source).stem, text)
        else:
            with at(f"engine {mounted}"):
                engine = _design(Path(mounted).stem, engine_text(mounted))
            design = _vehicle(Path(source).stem, text, engine)
    parameters = {path: np.float64(value) for path, value in (design.parameters | design.adjustments).items()}
    return Engine(parameters, dict(design.schedules), design)
