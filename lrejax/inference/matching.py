"""Which channel of a log measures which quantity of an engine."""

import math
import re
from collections.abc import Collection, Mapping

import numpy as np

from lrejax.components import Injector, Nozzle, Tank
from lrejax.engine.engine import Engine
from lrejax.engine.sensors import Sensor
from lrejax.errors import InputError
from lrejax.inference.settings import CLEANING, ERROR
from lrejax.simulation.inputs import in_si
from lrejax.telemetry import roles
from lrejax.telemetry.run import Run

Series = tuple[np.ndarray, np.ndarray]


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip().casefold()


def side_of(engine: Engine, node: str) -> str:
    return "oxidizer" if engine.design.network.parts[node].facts.get("oxidizer_fraction") else "fuel"


def paths_by_role(engine: Engine) -> dict[str, str]:
    """The output that each role stands for, in the engine's main chamber and its feeds."""
    parts, point = engine.design.network.parts, engine.design.point
    paths = {roles.THRUST: "thrust"}
    nozzles = [name for name, part in parts.items() if part.is_a(Nozzle)]
    chamber = (
        parts[max(nozzles, key=lambda name: point[f"{name}.thrust"])].ports["inlet"] if nozzles else None
    )
    if chamber is not None:
        paths[roles.CHAMBER_PRESSURE] = f"{chamber}.pressure"
    for name, part in parts.items():
        feeds = part.is_a(Injector) and part.ports["outlet"] == chamber
        node = part.ports["inlet"] if feeds else name
        side = side_of(engine, node)
        if feeds:
            paths[f"{side}_injector_pressure"] = f"{node}.pressure"
        elif part.is_a(Tank):
            paths |= {f"{side}_tank_pressure": f"{name}.pressure", f"{side}_flow": f"{name}.flow"}
    return paths


def match_channels(engine: Engine, run: Run, stated: Mapping[str, str]) -> dict[str, str]:
    """A channel's name by path: as `stated`, else by the name of a sensor or an output, else by its role."""
    network = engine.design.network
    by_name = {plain(path): network.output(path) for path in (*network.outputs, *network.aliases)}
    by_name |= {plain(name): sensor.path for name, sensor in engine.design.sensors.items()}
    matched = {path: run[name].name for path, name in stated.items()}
    for name in run.channels:
        if name not in matched.values() and plain(name) in by_name:
            matched.setdefault(by_name[plain(name)], name)
    for role, path in paths_by_role(engine).items():
        channels = run.with_role(role)
        if len(channels) == 1 and channels[0].name not in matched.values():
            matched.setdefault(path, channels[0].name)
    return {network.as_metered(path, run[name].unit): name for path, name in matched.items()}


def series(engine: Engine, path: str, run: Run, name: str) -> Series:
    """A channel in SI. One with no unit is refused where its numbers cannot be SI."""
    time, values = in_si(engine, path, run[name])
    expected = abs(engine.design.point.get(path, engine.design.parameters.get(path, 0)))
    highest, unit = np.quantile(np.abs(values), 0.999), engine.unit(path)
    if (
        expected
        and not run[name].unit
        and not CLEANING.plausible[0] < highest / expected < CLEANING.plausible[1]
    ):
        raise InputError(
            f"Channel '{name}' has no unit and reaches {highest:.4g}, where {path} is about "
            f"{expected:.4g} {unit}. Give its unit in a channel map."
        )
    return time, values


def pair_channels(
    engine: Engine, run: Run, inputs: Mapping[str, str], outputs: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """The name of the channel for each path, and which of those paths drive the model."""
    network = engine.design.network
    for path in inputs:
        network.parameter(path)
    channels = match_channels(
        engine, run, {**inputs, **{network.output(path): name for path, name in outputs.items()}}
    )
    tanks = [name for name, part in network.parts.items() if part.is_a(Tank)]
    driving = [
        path
        for path in channels
        if path in inputs or (path in network.parameters and path.split(".")[0] in tanks)
    ]
    channels = {
        path: name for path, name in channels.items() if path in driving or path not in network.parameters
    }
    if len(channels) == len(driving):
        raise InputError(
            f"None of its channels is an output of {engine.name}. Name one after a sensor or an output, "
            "give it a role in a channel map, or match it to a path."
        )
    return channels, driving


def leading_path(engine: Engine, paths: Collection[str]) -> str:
    """The output that best shows whether the engine burns."""
    leading = (paths_by_role(engine).get(role) for role in (roles.CHAMBER_PRESSURE, roles.THRUST))
    return next((path for path in leading if path is not None and path in paths), next(iter(paths)))


def run_scatter(engine: Engine) -> dict[str, float]:
    """How parameters vary from firing to firing.

    Where the file says nothing, the propellants' temperatures do.
    """
    tanks = (name for name, part in engine.design.network.parts.items() if part.is_a(Tank))
    paths = (path for name in tanks if (path := f"{name}.temperature") in engine.parameters)
    return engine.design.run_scatter or dict.fromkeys(paths, ERROR.temperature_scatter)


def sensor_on(engine: Engine, path: str) -> Sensor:
    """The engine's own sensor on an output, or else an ordinary one."""
    for sensor in engine.design.sensors.values():
        if sensor.path == path:
            return sensor
    value = engine.design.point[path]
    error = ERROR.unlisted_sensor * abs(value)
    return Sensor(path, path, engine.unit(path), value, error, error, 0, -math.inf, math.inf, None)
