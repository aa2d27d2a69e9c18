"""The components of an engine file, checked and connected, each with the fluid that it holds."""

import graphlib
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from lrejax.components import (
    KINDS,
    Ambient,
    Branch,
    Chamber,
    Component,
    Node,
    Shaft,
    Starter,
    Tank,
    Valve,
    Volume,
)
from lrejax.components.declarations import Parameter, Port, Table
from lrejax.components.feed.boiling_tank import BoilingTank
from lrejax.components.feed.finite_tank import FiniteTank
from lrejax.engine.definition import Definition, OwnPropellant, Value, at
from lrejax.engine.drawings import as_sizes, dimensions
from lrejax.engine.tables import take_tables
from lrejax.errors import InputError, unknown_name
from lrejax.thermo import fluids
from lrejax.units import to_si

_ROLES = ("oxidizer", "fuel")
_SYNONYMS = (
    ("discharge_coefficient", "cd"),
    ("area", "cda"),
    ("aluminium", "aluminum"),
    ("stainless_steel", "stainless"),
)
_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)


@dataclass
class Part:
    """`ports` name other parts, or an output's path. `facts` and `links` are what the network tells it."""

    kind: type[Component]
    entries: dict[str, Value]
    ports: dict[str, str] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)

    def is_a(self, kind: type) -> bool:
        return issubclass(self.kind, kind)

    @property
    def carries_flow(self) -> bool:
        return issubclass(self.kind, Branch) and not self.kind.normally_closed


def read_parts(definition: Definition) -> dict[str, Part]:
    tables: dict[str, dict[str, Value]] = {"ambient": {}} | definition.components
    parts = {}
    for name, table in tables.items():
        with at(f"components.{name}"):
            parts[name] = _read_part(name, {"kind": "ambient"} | table if name == "ambient" else table)
    for name in parts:
        _connect(name, parts)
    for name in parts:
        with at(f"components.{name}"):
            _check_attachments(name, parts)
    _assign_fluids(definition, parts)
    for part in parts.values():
        part.links["ambient"] = "ambient"
        part.facts |= part.tables | {
            key: part.entries.get(key, next(iter(words))) for key, words in part.kind.choices.items()
        }
    return parts


def _spelled(word: str, known: Collection[str], what: str) -> str:
    """The one of the `known` words that this stands for, in any letter case."""
    folded = word.lower().replace(" ", "_")
    alike = next((group for group in _SYNONYMS if folded in group), ())
    for spelling in (word, folded, *alike):
        if spelling in known:
            return spelling
    raise unknown_name(what, word, known)


def _read_part(name: str, table: dict[str, Value]) -> Part:
    entries = dict(table)
    if not _NAME.fullmatch(name):
        raise InputError("A name is letters, digits and underscores, and starts with a letter.")
    if "kind" not in entries:
        raise InputError(f"It needs a `kind`: one of {', '.join(sorted(KINDS))}.")
    if (kind := KINDS.get(spelling := str(entries.pop("kind")).lower())) is None:
        raise unknown_name("kind", spelling, sorted(KINDS))
    options = ["propellant"] * issubclass(kind, Tank) + ["gas"] * issubclass(kind, Chamber)
    options += ["segments"] * kind.segmented
    known = [*kind.declared(Parameter), *kind.declared(Port), *options, *kind.choices, *dimensions(kind)]
    known += kind.declared(Table)
    given, entries = entries, {_spelled(key, known, "key"): x for key, x in entries.items()}
    if len(entries) < len(given):
        raise InputError("One of its keys is given twice, in two spellings. Keep one.")
    for key in entries.keys() & kind.choices.keys():
        entries[key] = _spelled(str(entries[key]), kind.choices[key], key)
    tables = take_tables(kind, entries)
    return Part(kind, as_sizes(kind, entries), tables=tables)


def _connect(name: str, parts: dict[str, Part]) -> None:
    part = parts[name]
    for key, port in part.kind.declared(Port).items():
        with at(f"components.{name}.{key}"):
            if key not in part.entries:
                if port.required:
                    raise InputError(f"This port is not connected. {port.meaning} must be named.")
                continue
            part.ports[key] = target = str(part.entries[key])
            if port.accepts is None:
                continue
            fitting = [other for other in parts if parts[other].is_a(port.accepts)]
            if target not in parts:
                raise unknown_name("component", target, fitting)
            if target not in fitting:
                remedy = " Two branches meet in a volume." if port.accepts is Node else ""
                wanted = f"not one of {', '.join(fitting)}"
                if not fitting:
                    wanted = f"and this port takes a {port.accepts.__name__.lower()}"
                raise InputError(f"'{target}' is a {parts[target].kind.kind}, {wanted}.{remedy}")
    if part.is_a(Branch) and (
        part.ports["inlet"] == part.ports["outlet"] or parts[part.ports["inlet"]].is_a(Ambient)
    ):
        raise InputError(f"components.{name}.inlet: It must be a tank or a volume other than its outlet.")


def _check_attachments(name: str, parts: dict[str, Part]) -> None:
    def attached(port: str) -> list[Part]:
        return [part for part in parts.values() if part.ports.get(port) == name and part.carries_flow]

    part = parts[name]
    if part.is_a(Volume) and not attached("outlet"):
        raise InputError("Nothing flows into it. Make it the outlet of a branch.")
    if (part.is_a(Volume) or part.is_a(Tank)) and not attached("inlet"):
        raise InputError("Nothing flows out of it. Make it the inlet of a branch.")
    drives = {getattr(rotor.kind, "drives", None) for rotor in attached("shaft")}
    if part.is_a(Shaft) and drives != {True, False}:
        raise InputError('A shaft needs a turbine and a pump. An electric pump takes kind = "motor".')


def flow_order(parts: dict[str, Part]) -> list[str]:
    """The nodes from the tanks downstream. Flow that returns to a pump's inlet is passed over."""
    feeds = {name: _feeders(name, parts) for name, part in parts.items() if part.is_a(Node)}
    while True:
        try:
            return list(graphlib.TopologicalSorter(feeds).static_order())
        except graphlib.CycleError as error:
            loop = error.args[1]
            entry = next((i for i in range(1, len(loop)) if set(feeds[loop[i]]) - set(loop)), None)
            if entry is None:
                raise InputError(f"components.{loop[0]}: No tank feeds the loop through it.") from error
            feeds[loop[entry]].remove(loop[entry - 1])


def _feeders(name: str, parts: dict[str, Part]) -> list[str]:
    return [
        part.ports["inlet"] for part in parts.values() if part.carries_flow and part.ports["outlet"] == name
    ]


def _propellant(entry: OwnPropellant | str) -> fluids.Propellant:
    if isinstance(entry, str):
        return fluids.propellant(entry)
    reactant = fluids.Reactant(entry.formula, to_si(entry.enthalpy, "J/mol"), to_si(entry.temperature, "K"))
    units = {"density": "kg/m^3", "bulk_modulus": "Pa", "specific_heat": "J/(kg*K)", "vapor_pressure": "Pa"}
    units |= {"viscosity": "Pa*s", "conductivity": "W/(m*K)"}
    given = entry.model_dump(exclude_none=True)
    figures: dict[str, Any] = {key: to_si(given[key], unit) for key, unit in units.items() if key in given}
    return fluids.Propellant(entry.name, reactant, **figures)


def _stored_fluids(definition: Definition) -> dict[str, Any]:
    stored = {}
    for role in set(definition.propellants.real_fluids) - set(_ROLES):
        raise InputError(f"propellants.real_fluids: {unknown_name('propellant', role, _ROLES)}")
    for role in _ROLES:
        with at(f"propellants.{role}"):
            if (entry := getattr(definition.propellants, role)) is not None:
                real = role in definition.propellants.real_fluids
                stored[role] = (fluids.real_fluid if real else fluids.stored_fluid)(_propellant(entry))
    if [held.propellant.reactant.side for held in stored.values()] == ["fuel", "oxidizer"]:
        raise InputError("propellants: The oxidizer is a fuel, and the fuel an oxidizer. Swap them.")
    return stored


def _tank_facts(part: Part, stored: dict[str, Any], burns: bool) -> dict[str, Any]:
    """A tank holds one of `[propellants]`, or on a flow bench any built-in fluid."""
    if (name := str(part.entries.get("propellant", "")).lower()) in _ROLES and name not in stored:
        raise InputError(f"propellants.{name}: This key is missing.")
    if not name or (burns and name not in _ROLES):
        bench = "" if burns else ', or the name of a fluid such as "water"'
        raise InputError(f'A tank needs propellant = "oxidizer" or "fuel"{bench}.')
    held = stored.get(name) or fluids.fluid(name)
    if isinstance(held, fluids.PerfectGas) and part.is_a(FiniteTank):
        raise InputError(f"A {part.kind.kind} holds a liquid. Feed {held.propellant.name} from a tank.")
    if part.is_a(BoilingTank):
        held = fluids.real_fluid(held.propellant)
    return {"fluid": held, "oxidizer_fraction": float(name == "oxidizer"), "flooded": True}


def _chamber_gas(definition: Definition, part: Part, stored: dict[str, Any]) -> fluids.CombustionGas:
    for role in (role for role in _ROLES if role not in stored):
        raise InputError(f"propellants.{role}: This key is missing.")
    measured = None
    if (name := part.entries.get("gas")) is not None:
        if name not in definition.gases:
            raise unknown_name("gas", str(name), definition.gases)
        units = {"mixture_ratio": "", "temperature": "K", "gas_constant": "J/(kg*K)", "gamma": ""}
        with at(f"gases.{name}"):
            columns = definition.gases[str(name)].model_dump()
            measured = fluids.MeasuredGas(
                **{key: tuple(to_si(x, units[key]) for x in columns[key]) for key in units}
            )
    return fluids.combustion_gas(stored["oxidizer"].propellant, stored["fuel"].propellant, measured)


def _main_valves(parts: dict[str, Part]) -> set[str]:
    """The last valve on each way to a chamber. It is shut before a start, if no schedule says which is."""
    valves, reached = set(), {name for name, part in parts.items() if part.is_a(Chamber)}
    for node in reversed(flow_order(parts)):
        for name, part in parts.items():
            if node in reached and part.carries_flow and part.ports["outlet"] == node:
                if part.is_a(Valve):
                    valves.add(name)
                else:
                    reached.add(part.ports["inlet"])
    return valves


def _assign_fluids(definition: Definition, parts: dict[str, Part]) -> None:
    stored = _stored_fluids(definition)
    shut = set()
    for path, ((_, first), *_) in definition.schedules.items():
        with at(f"schedules.{path}"):
            if path.endswith(".command") and to_si(first, "") == 0:
                shut.add(path.split(".")[0])
    shut = shut or _main_valves(parts)
    for name in flow_order(parts):
        part = parts[name]
        with at(f"components.{name}"):
            if part.is_a(Ambient):
                part.facts = {"fluid": None}
            elif part.is_a(Tank):
                part.facts = _tank_facts(part, stored, any(x.is_a(Chamber) for x in parts.values()))
                part.links = {"source": name}
            else:
                own = _chamber_gas(definition, part, stored) if part.is_a(Chamber) else None
                _fill_volume(name, parts, own, shut)
    for name, part in parts.items():
        if part.is_a(Branch) or part.is_a(Starter):
            _check_mixing(name, parts)


def _fill_volume(name: str, parts: dict[str, Part], own: fluids.CombustionGas | None, shut: set[str]) -> None:
    feeds = {
        key: parts[part.ports["inlet"]]
        for key, part in parts.items()
        if part.carries_flow and part.ports["outlet"] == name
    }
    feeds = {key: node for key, node in feeds.items() if node.facts}
    gases = [
        node.facts["fluid"]
        for node in feeds.values()
        if isinstance(node.facts["fluid"], fluids.CombustionGas)
    ]
    first, part = next(iter(feeds.values())), parts[name]
    part.links = {"source": first.links["source"]}
    if own is not None or gases:
        part.facts = {"fluid": own or gases[0], "flooded": False}
    else:
        flooded = any(node.facts["flooded"] and key not in shut for key, node in feeds.items())
        part.facts = first.facts | {"flooded": flooded}


def _check_mixing(name: str, parts: dict[str, Part]) -> None:
    ports = parts[name].ports
    arriving = parts[ports["inlet"]].facts["fluid"] if "inlet" in ports else None
    held = parts[ports["outlet"]].facts["fluid"]
    if held is not None and held is not arriving and not isinstance(held, fluids.CombustionGas):
        raise InputError(
            f"components.{name}.outlet: '{ports['outlet']}' holds another fluid. "
            "Propellants and gas meet only in a chamber or a gas generator, or downstream of one."
        )
