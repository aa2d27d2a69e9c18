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

# A plain tank's liquid cools to its boiling point. So one that pressurises itself is given as this much
# warmer than its file has it (K), and then boils at whatever pressure is logged. It stays under the critical.
_WARMER, _UNDER_CRITICAL = 8.0, 1.0
_PLAIN_KEYS = ("pressure", "temperature", "flow", "drawn")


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
        file["components"][name] = {"kind": "tank", "pressure": pressure, **held}
    file |= {key: kept(file[key]) for key in ("design", "schedules")}
    file["scatter"] = {level: kept(table) for level, table in file["scatter"].items()}
    file["sensors"] = {name: x for name, x in file["sensors"].items() if stays(x.get("path", name))}
    return Design(design.name, tomlkit.dumps(file))


def with_logged_tanks(
    engine: Engine, run: Run, inputs: Mapping[str, str], outputs: Mapping[str, str]
) -> Engine:
    """The engine with a plain tank for each whose `pressure` the run holds, unless `outputs` has it."""
    parts = engine.design.network.parts
    finite = [name for name, part in parts.items() if part.is_a(FiniteTank)]
    if not finite or engine.design.mounts or not any(part.is_a(Chamber) for part in parts.values()):
        return engine
    logged = match_channels(engine, run, {**inputs, **outputs}).keys() - outputs.keys()
    if not (tanks := tuple(name for name in finite if f"{name}.pressure" in logged)):
        return engine
    design = _with_plain_tanks(engine.design, tanks)
    values = {path: engine.parameters.get(path, np.float64(x)) for path, x in design.parameters.items()}
    for name in tanks:
        warmer = engine[f"{name}.initial_temperature"] + _WARMER * parts[name].is_a(SelfPressurizedTank)
        critical = parts[name].facts["fluid"].propellant.liquid_range[1]
        values[f"{name}.temperature"] = np.minimum(warmer, critical - _UNDER_CRITICAL)
    schedules = {path: line for path, line in engine.schedules.items() if path in values}
    return Engine(values, schedules, design, engine.arrays)
