"""What `steady` and `simulate` return."""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lrejax.components.base import Scalar
from lrejax.engine.design import Design
from lrejax.engine.faults import Fault
from lrejax.errors import unknown_name
from lrejax.simulation.status import Status


class Result(eqx.Module):
    """Outputs in SI by path. Where the status is a failure they are NaN, with zero derivatives."""

    outputs: dict[str, Array]
    status: Status
    design: Design = eqx.field(static=True)

    def __getitem__(self, path: str) -> Array:
        if (stored := self.design.network.aliases.get(path, path)) not in self.outputs:
            raise unknown_name("output", path, self.paths)
        return self.outputs[stored]

    @property
    def paths(self) -> list[str]:
        """Every path that can be read, in the order of the engine's file."""
        network = self.design.network
        known = dict.fromkeys([*network.outputs, *network.aliases, *self.outputs])
        order = {name: place for place, name in enumerate(["", *network.parts])}
        readable = (path for path in known if network.aliases.get(path, path) in self.outputs)
        return sorted(readable, key=lambda path: order[path.rpartition(".")[0]])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.design.name!r}, {len(self.outputs)} outputs, {self.status!r})"


class SteadyPoint(Result):
    """A parameter that a hold has freed is among its outputs."""


class Firing(Result):
    """Each output has a value for each `time`. After a redline shutdown they are NaN."""

    time: Array
    faults: tuple[Fault, ...]
    steps: Array

    def to_pandas(self) -> Any:
        """The true values, indexed by time."""
        import pandas as pd

        columns = {path: np.asarray(self[path]) for path in self.paths}
        return pd.DataFrame(columns, index=pd.Index(np.asarray(self.time), name="time"))


def or_design(design: Design, parameters: Mapping[str, Scalar], trusted: Scalar) -> dict[str, Scalar]:
    """A failed member is evaluated at the design point, so that no NaN reaches a shared gradient."""
    return {
        path: lax.select(trusted, x, np.float64(design.parameters[path])) for path, x in parameters.items()
    }


def or_nan(values: Sequence[Scalar], trusted: Scalar) -> list[Scalar]:
    return [lax.select(trusted, jnp.asarray(value, float), np.float64(np.nan)) for value in values]


def chosen_outputs(design: Design, outputs: Sequence[str] | None) -> tuple[str, ...]:
    network = design.network
    return tuple(network.outputs if outputs is None else dict.fromkeys(map(network.output, outputs)))
