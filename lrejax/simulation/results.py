"""What `steady` and `simulate` return."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lrejax.components.base import Scalar
from lrejax.engine.design import Design
from lrejax.engine.faults import Fault
from lrejax.errors import InputError, unknown_name
from lrejax.simulation.status import Status


class Result(eqx.Module, Mapping[str, Array]):  # type: ignore[misc]  # equality is the module's
    """A mapping from paths to outputs in SI. After a failure they are NaN, with zero derivatives.

    `state` is for `Dynamics.state`. A result that is limited to some outputs has none.
    """

    outputs: dict[str, Array]
    status: Status
    design: Design = eqx.field(static=True)
    state: Array | None = eqx.field(default=None, kw_only=True)

    def __getitem__(self, path: str) -> Array:
        if path not in self:
            raise unknown_name("output", str(path), self.paths)
        return self.outputs[self.design.network.aliases.get(path, path)]

    def __contains__(self, path: Any) -> bool:
        return self.design.network.aliases.get(path, path) in self.outputs

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)

    def get(self, path: str, default: Any = None) -> Any:
        return self[path] if path in self else default  # noqa: SIM401 (this is `get`)

    @property
    def paths(self) -> list[str]:
        """Every path that can be read, in the order of the engine's file."""
        network = self.design.network
        known = dict.fromkeys([*network.outputs, *network.aliases, *self.outputs])
        order = {name: place for place, name in enumerate(["", *network.parts])}
        return sorted(filter(self.__contains__, known), key=lambda path: order[path.rpartition(".")[0]])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.design.name!r}, {len(self.outputs)} outputs, {self.status!r})"

    def delivered(self) -> Self:
        """The result for the caller. A failure that is not traced raises, or rejects NumPyro's draw."""
        if not self.status.rejects_draw():
            return self
        # NumPyro refuses NaN as a distribution's parameter, so the impossible draw gets the design's values.
        usual = self.design.parameters | self.design.point
        outputs = {path: jnp.where(jnp.isnan(x), usual[path], x) for path, x in self.outputs.items()}
        return dataclasses.replace(self, outputs=outputs)

    def to_xarray(self) -> Any:
        """A variable for each path, with its unit. The axes of a batch are `member`, `member_2` and so on."""
        import xarray as xr

        members = ["member", *(f"member_{n}" for n in range(2, 9))][: np.ndim(self.status.cause)]
        times = self._coordinates(members)
        axes, unit = [*members, *["time"] * bool(times)], self.design.network.unit
        variables = {path: (axes, np.asarray(x), {"units": unit(path)}) for path, x in self.items()}
        status = {"status": (members, np.array(self.status.message))}
        return xr.Dataset(variables, times | status, {"engine": self.design.name})

    def to_pandas(self) -> Any:
        """A column for each path, with a row for each member and time. One steady point is a `Series`."""
        import pandas as pd

        table = self.to_xarray()
        if not table.sizes:
            return pd.Series({path: float(value) for path, value in self.items()}, name=self.design.name)
        return (table if "member" in table.sizes else table.drop_vars("status")).to_dataframe()

    def _coordinates(self, members: list[str]) -> dict[str, Any]:
        return {}

    def _units(self, paths: Sequence[str]) -> dict[str, str]:
        """Of the `paths` to plot: by default those that the engine's sensors read, or else all."""
        sensed = [sensor.path for sensor in self.design.sensors.values() if sensor.path in self]
        usual = sensed if sensed and len(self.outputs) > 2 * len(sensed) else list(self.outputs)
        return {path: self.design.network.unit(path) for path in paths or usual}


class SteadyPoint(Result):
    """A parameter that a hold has freed is among its outputs."""

    def plot(self, *paths: str) -> Any:
        """A plotly figure of these outputs, or of those that the sensors read, with a panel for each unit."""
        from lrejax.telemetry.plots import levels

        return levels(self.design.name, self, self._units(paths))


class Firing(Result):
    """Each output has a value for each `time`. After a redline shutdown they are NaN."""

    time: Array
    faults: tuple[Fault, ...]
    steps: Array

    def plot(self, *paths: str) -> Any:
        """A plotly figure of these outputs, or of those that the sensors read, with a panel for each unit."""
        from lrejax.telemetry.plots import traces

        units = self._units(paths)
        return traces(self.design.name, {path: (self.time, self[path]) for path in units}, units)

    def _coordinates(self, members: list[str]) -> dict[str, Any]:
        rows = np.reshape(self.time, (-1, np.shape(self.time)[-1]))
        if (rows == rows[0]).all():
            return {"time": ("time", np.asarray(rows[0]), {"units": "s"})}
        return {"own_time": ([*members, "time"], np.asarray(self.time), {"units": "s"})}


def or_design(design: Design, parameters: Mapping[str, Scalar], trusted: Scalar) -> dict[str, Scalar]:
    """A failed member is evaluated at the design point, so that no NaN reaches a shared gradient."""
    return {
        path: lax.select(trusted, x, np.float64(design.parameters[path])) for path, x in parameters.items()
    }


def or_nan(values: Sequence[Scalar], trusted: Scalar) -> list[Scalar]:
    return [lax.select(trusted, jnp.asarray(value, float), np.float64(np.nan)) for value in values]


def chosen_outputs(design: Design, outputs: Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(outputs, str):
        raise InputError(f"Give the outputs as a list: ['{outputs}'].")
    network = design.network
    return tuple(network.outputs if outputs is None else dict.fromkeys(map(network.output, outputs)))
