"""A tank whose pressure is logged drives the model, whatever the file says of how it is pressurised.

Set points, loads and ullages change from test to test, and a file knows none of them to a percent.
"""

import tomllib
from collections.abc import Collection, Mapping

import numpy as np

from lrejax.components import Chamber, Tank
from lrejax.components.feed.finite_tank import FiniteTank
from lrejax.components.feed.pressurant import GasSpace
from lrejax.components.feed.self_pressurized_tank import SelfPressurizedTank
from lrejax.engine.caching import per_design
from lrejax.engine.design import Design
from lrejax.engine.engine import Engine
from lrejax.inference.matching import match_channels
from lrejax.telemetry.run import Run
from lrejax.thermo.fluids import VolatileLiquid

# Nitrous oxide that a file has within this many kelvin of its boiling point pressurises itself.
_SATURATED = 2.5
_PLAIN_KEYS = ("pressure", "temperature", "flow", "drawn")


def is_saturated(design: Design, tank: str) -> bool:
    """Whether its liquid boils, so that its pressure on the day says how warm it is."""
    part = design.network.parts[tank]
    if part.is_a(FiniteTank) or not isinstance(held := part.facts["fluid"], VolatileLiquid):
        return part.is_a(SelfPressurizedTank)
    boiling = float(held.boiling_point(design.point[f"{tank}.pressure"]))
    return design.point[f"{tank}.temperature"] > boiling - _SATURATED


def _pressurising(design: Design, tanks: Collection[str]) -> set[str]:
    """The regulators and bottles that serve these tanks alone."""
    parts, gone = design.network.parts, set(tanks)
    while True:
        more = {name for name, part in parts.items() if part.ports.get("downstream") in gone}
        for name in (name for name, part in parts.items() if part.is_a(GasSpace) and not part.is_a(Tank)):
            users = {other for other, part in parts.items() if part.ports.get("upstream") == name}
            more |= {name} if users <= gone else set()
        if more <= gone:
            return gone - set(tanks)
        gone |= more


@per_design
def _with_plain_tanks(design: Design, tanks: tuple[str, ...]) -> Design:
    import tomlkit

    parts, gone = design.network.parts, _pressurising(design, tanks)

    def stays(path: str) -> bool:
        name, _, key = path.partition(".")
        return name not in gone and (name not in tanks or key in _PLAIN_KEYS)

    def kept(table: Mapping) -> dict:
        return {path: value for path, value in table.items() if stays(path)}

    file = design.definition.model_dump(exclude_none=True, exclude={"presets", "controls", "set"})
    file["components"] = {
        name: table
        for name, table in tomllib.loads(design.text)["components"].items()
        if name not in gone and stays(str(table.get("measured", "")))
    }
    for name in tanks:
        pressure, temperature = (design.point[f"{name}.{key}"] for key in _PLAIN_KEYS[:2])
        held = {"propellant": parts[name].entries["propellant"], "temperature": temperature}
        held |= {"subcooling": 0.0} if is_saturated(design, name) else {}
        file["components"][name] = {"kind": "tank", "pressure": pressure, **held}
    file |= {key: kept(file[key]) for key in ("design", "schedules")}
    file["scatter"] = {level: kept(table) for level, table in file["scatter"].items()}
    file["sensors"] = {name: x for name, x in file["sensors"].items() if stays(x.get("path", name))}
    return Design(design.name, tomlkit.dumps(file))


def with_logged_tanks(
    engine: Engine, run: Run, inputs: Mapping[str, str], outputs: Mapping[str, str]
) -> Engine:
    """The engine with a plain tank for each whose `pressure` the run holds, unless `outputs` has it.

    One that boils stays at its boiling point, unless it is plain already and its temperature is given.
    """
    parts = engine.design.network.parts
    if engine.design.mounts or not any(part.is_a(Chamber) for part in parts.values()):
        return engine
    logged = match_channels(engine, run, {**inputs, **outputs}).keys() - outputs.keys()

    def changes(name: str) -> bool:
        if parts[name].is_a(FiniteTank):
            return True
        is_told = f"{name}.temperature" in logged or f"{name}.subcooling" in engine.parameters
        is_as_filed = engine[f"{name}.temperature"] == engine.design.parameters[f"{name}.temperature"]
        return not is_told and is_as_filed and is_saturated(engine.design, name)

    tanks = tuple(
        x for x, part in parts.items() if part.is_a(Tank) and f"{x}.pressure" in logged and changes(x)
    )
    if not tanks:
        return engine
    design = _with_plain_tanks(engine.design, tanks)
    values = {path: engine.parameters.get(path, np.float64(x)) for path, x in design.parameters.items()}
    for name in tanks:
        if parts[name].is_a(FiniteTank):
            values[f"{name}.temperature"] = engine[f"{name}.initial_temperature"]
    schedules = {path: line for path, line in engine.schedules.items() if path in values}
    return Engine(values, schedules, design, engine.arrays)
