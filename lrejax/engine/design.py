"""Everything about an engine that is fixed once its file is read."""

import contextlib
import functools
import math
from collections.abc import Mapping, Sequence

import jax
import numpy as np

from lrejax.compiler.kept import digest
from lrejax.compiler.recipes import source_digest
from lrejax.engine.definition import Definition, Value, at, parse
from lrejax.engine.network import Network, checked
from lrejax.engine.parts import read_parts
from lrejax.engine.segments import divided
from lrejax.engine.sensors import read_sensor, spread
from lrejax.engine.sizing import size
from lrejax.engine.trainables import Trainables
from lrejax.errors import InputError
from lrejax.runtime import cache_folder
from lrejax.storage import load_archive, save_archive
from lrejax.units import to_si

Schedule = tuple[np.ndarray, np.ndarray]


class Design:
    """`parameters` and `point` (states and outputs) are the sized engine's, before the file's `[set]`.

    A design is the static part of an `Engine`, so compiled code is shared by all engines made from it.
    """

    # Where a vehicle carries its copies of `engine`.
    mounts: Sequence[str] = ()

    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self.definition = self._parse(text)
        definition = self.definition
        self.network = network = self._connect()
        self.trainables = Trainables(network.parts)
        self.schedules = {
            path: _schedule(network, path, knots) for path, knots in definition.schedules.items()
        }
        self.controls = dict(_control(network, *pair) for pair in definition.controls.items())
        self.adjustments = {}
        for path, value in definition.set.items():
            with at(f"set.{path}"):
                self.adjustments[path] = checked("It", network.parameter(path), value)
        with at("firing"):
            is_stated = "duration" in definition.firing.model_fields_set
            self.duration = to_si(definition.firing.duration, "s")
            self.duration = self.duration if is_stated else max(self.duration, sequence_end(self.schedules))
            self.times = sample_times(self.duration, definition.firing.rate)
        self.parameters, self.point = self._size()
        self.sensors = {
            name: read_sensor(name, entry, network, self.point) for name, entry in definition.sensors.items()
        }
        self.unit_scatter = self._scatter("unit", definition.scatter.unit)
        self.run_scatter = self._scatter("run", definition.scatter.run)

    def __repr__(self) -> str:
        return f"Design({self.name!r})"

    @property
    def engine(self) -> "Design":
        """The engine that it is, or that it carries."""
        return self

    @functools.cached_property
    def identity(self) -> str | None:
        """It changes with the file and with lrejax's equations. With a user's own kinds there is none."""
        if not self.network.is_built_in:
            return None
        return digest(
            self._sources(), source_digest("components", "engine", "thermo", "units.py"), jax.__version__
        )

    def _sources(self) -> tuple[str, ...]:
        return (self.text,)

    def _parse(self, text: str) -> Definition:
        return parse(text)

    def _connect(self) -> Network:
        return Network(divided(read_parts(self.definition), self.definition))

    def _size(self) -> tuple[dict[str, float], dict[str, float]]:
        path = cache_folder() / "sized" / f"{self.identity}.npz"
        with contextlib.suppress(InputError, OSError):
            kept, _ = load_archive(path, "sized engine", 1)
            return kept["parameters"], kept["point"]
        targets = dict(_target(self.network, *pair) for pair in self.definition.design.items())
        parameters, point = size(self.network, targets)
        if self.identity is not None:
            with contextlib.suppress(InputError, OSError):
                save_archive(
                    path, "sized engine", 1, {"parameters": parameters, "point": point}, {}, cached=True
                )
        return parameters, point

    def _scatter(self, level: str, table: dict[str, Value]) -> dict[str, float]:
        deviations = {}
        for path, value in table.items():
            with at(f"scatter.{level}.{path}"):
                parameter, whole = self.network.parameter(path), self.parameters[path]
                deviations[path] = spread(value, parameter.unit, whole)
                if isinstance(value, float) and parameter.unit == "m^2" and 0 < whole < value:
                    raise InputError(f'{value:g} m^2 is more than the area. Write a share as "2 %".')
        return deviations


MOST_SAMPLES = 2_000_000
_TAIL_OFF = 0.7  # s


def sequence_end(schedules: Mapping[str, Schedule]) -> float:
    """When the last valve that a schedule shuts has shut, and the engine has tailed off."""
    shutting = (
        times[np.flatnonzero(factors)[-1] + 1]
        for path, (times, factors) in schedules.items()
        if path.endswith(".command") and factors.any() and not factors[-1]
    )
    return float(max(shutting, default=0.0)) + _TAIL_OFF


def sample_times(duration: Value, rate: Value) -> np.ndarray:
    seconds, per_second = to_si(duration, "s"), to_si(rate, "Hz")
    if min(seconds, per_second) <= 0 or not 1 <= seconds * per_second <= MOST_SAMPLES:
        raise InputError(f"The duration and the rate must give from 1 to {MOST_SAMPLES:,} samples.")
    return np.arange(math.floor(seconds * per_second + 1e-9) + 1) / per_second


def _target(network: Network, path: str, value: Value) -> tuple[str, float]:
    with at(f"design.{path}"):
        if (stored := network.output(path)) in network.parameters:
            raise InputError(f"{stored} is a parameter. Give it under its component.")
        if (number := to_si(value, network.outputs[stored])) <= 0:
            raise InputError("A design figure must be above zero.")
        return stored, number


def _control(network: Network, output: str, parameter: str) -> tuple[str, str]:
    with at(f"controls.{output}"):
        network.parameter(parameter)
        return network.output(output), parameter


def _schedule(network: Network, path: str, knots: list[tuple[Value, Value]]) -> Schedule:
    with at(f"schedules.{path}"):
        parameter = network.parameter(path)
        times, factors = np.array([(to_si(time, "s"), to_si(factor, "")) for time, factor in knots]).T
        if np.any(np.diff(times) <= 0):
            raise InputError("Its times must rise. Write a step as a short ramp.")
        if path in network.given:
            for factor in factors:
                checked("Each factor times the parameter", parameter, float(factor * network.given[path]))
        return times, factors
