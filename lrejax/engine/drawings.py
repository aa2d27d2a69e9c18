"""Hardware as it is drawn: diameters, lengths and flow coefficients, turned into effective sizes."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from lrejax.components import Branch, Component, InjectorValve, Leak, Line, Nozzle, Orifice, Valve, Volume
from lrejax.components.declarations import Declaration
from lrejax.engine.definition import Value, at
from lrejax.errors import InputError
from lrejax.units import to_si

# m² for a Kv of 1, which passes 1 m³/h of water at 1 bar, and for a Cv of 1: a US gallon a minute at 1 psi.
_KV = 1 / 3600 / math.sqrt(2 * 1e5 / 999.1)
_CV = 3.785411784e-3 / 60 / math.sqrt(2 * 6894.757 / 999.0)
_SMALL = ("diameter", "throat_diameter", "bore", "wall_thickness", "area", "throat_area", "injector_area")


class Dimension(NamedTuple):
    """One with no `default` must be given."""

    unit: str
    meaning: str
    default: float | None = None
    high: float = math.inf


class Drawing(NamedTuple):
    """A way to give a component's `parameters`: `sizes` takes the `dimensions` in order, and returns them."""

    kind: type | tuple[type, ...]
    parameters: tuple[str, ...]
    dimensions: dict[str, Dimension]
    sizes: Callable[..., tuple[float, ...]]


def _circle(diameter: float) -> float:
    return math.pi / 4 * diameter**2


def _holes(diameter: float, coefficient: float, count: float) -> tuple[float]:
    if count != int(count):
        raise InputError(f"The number of holes must be whole, not {count:g}.")
    return (count * coefficient * _circle(diameter),)


def _pipe(
    length: float, bore: float, friction: float, losses: float, wall: float, modulus: float
) -> tuple[float, ...]:
    """Darcy and Weisbach: Δp = (f L/D + K) ρv²/2. A thin wall stretches by D/(E e), and one of 0 is rigid."""
    section = _circle(bore)
    area = section / math.sqrt(friction * length / bore + losses)
    return area, length / section, length * section, bore / (modulus * wall) if wall else 0.0


_HOLES = {
    "diameter": Dimension("m", "Of each hole"),
    "discharge_coefficient": Dimension("", "About 0.6 for a sharp edge, and 0.8 for a long hole", high=1.0),
    "holes": Dimension("", "How many", 1.0),
}
_PIPE = {
    "length": Dimension("m", "Of the pipe"),
    "bore": Dimension("m", "Its inside diameter"),
    "friction_factor": Dimension("", "Darcy's", 0.02),
    "loss_coefficient": Dimension("", "K, summed over its entry, bends and fittings", 0.0),
    "wall_thickness": Dimension("m", "0 for a rigid wall", 0.0),
    "wall_modulus": Dimension("Pa", "Young's; by default stainless steel's", 193e9),
}
_THROAT = {
    "throat_diameter": Dimension("m", "Of the throat"),
    "discharge_coefficient": Dimension("", "Of the throat", 1.0, high=1.0),
}
_CYLINDER = {"diameter": Dimension("m", "Of a cylinder"), "length": Dimension("m", "Of a cylinder")}
# Each is taken up where the file gives one of its dimensions. An exit follows its throat.
_DRAWINGS = (
    Drawing(InjectorValve, ("injector_area",), _HOLES, _holes),
    Drawing((Orifice, Leak), ("area",), _HOLES, _holes),
    Drawing(Valve, ("area",), {"cv": Dimension("", "US gal/min of water at 1 psi")}, lambda x: (x * _CV,)),
    Drawing(Valve, ("area",), {"kv": Dimension("", "m³/h of water at 1 bar")}, lambda x: (x * _KV,)),
    Drawing(Line, ("area", "inertance", "volume", "distensibility"), _PIPE, _pipe),
    Drawing(Nozzle, ("throat_area",), _THROAT, lambda diameter, share: (share * _circle(diameter),)),
    Drawing(Volume, ("volume",), _CYLINDER, lambda diameter, length: (length * _circle(diameter),)),
)
_EXIT = Dimension("m", "Of the exit, where the throat's size is given")


def _drawings(kind: type[Component]) -> list[Drawing]:
    """Those of a kind, less any with a key that the kind or an earlier drawing has taken."""
    taken, found = set(kind.declared(Declaration)), []
    for drawing in _DRAWINGS:
        if issubclass(kind, drawing.kind) and taken.isdisjoint(drawing.dimensions):
            taken |= drawing.dimensions.keys()
            found.append(drawing)
    return found


def dimensions(kind: type[Component]) -> dict[str, tuple[Dimension, str]]:
    """Each key that a file may give in place of a parameter, with the parameter that it sets."""
    keys = {key: (x, way.parameters[0]) for way in _drawings(kind) for key, x in way.dimensions.items()}
    return keys | ({"exit_diameter": (_EXIT, "area_ratio")} if issubclass(kind, Nozzle) else {})


def _read(key: str, dimension: Dimension, entries: dict[str, Value]) -> float:
    if key not in entries:
        if dimension.default is None:
            raise InputError(f"Its {key} is missing. {dimension.meaning}.")
        return dimension.default
    with at(key):
        number = to_si(entries.pop(key), dimension.unit)
        if not (0 < number < 1e13 and number <= dimension.high) and number != dimension.default:
            most = f" and at most {dimension.high:g}" * (dimension.high < math.inf)
            raise InputError(f"It must be above 0{most}, not {number:g}.")
    return number


def _put(entries: dict[str, Value], parameter: str, size: float, key: str) -> None:
    if parameter in entries:
        raise InputError(f"Its {parameter} is given twice: {key} sets it too. Keep one.")
    entries[parameter] = size


def as_sizes(kind: type[Component], table: Mapping[str, Value]) -> dict[str, Value]:
    """A component's table, with what is drawn replaced by the parameters that it sets."""
    entries = dict(table)
    for key in _SMALL if issubclass(kind, Branch | Volume) else ():
        if isinstance(size := entries.get(key), float) and size >= 1:
            raise InputError(f"{key}: A bare number is SI, so {size:g} is too large. Give its unit.")
    for drawing in _drawings(kind):
        if given := [key for key in drawing.dimensions if key in entries]:
            sizes = drawing.sizes(*(_read(key, x, entries) for key, x in drawing.dimensions.items()))
            for parameter, size in zip(drawing.parameters, sizes, strict=True):
                _put(entries, parameter, size, given[0])
    if "exit_diameter" in entries and issubclass(kind, Nozzle):
        if "throat_area" not in entries or (throat := to_si(entries["throat_area"], "m^2")) <= 0:
            raise InputError("An exit_diameter needs a throat_diameter. Otherwise give the area_ratio.")
        _put(entries, "area_ratio", _circle(_read("exit_diameter", _EXIT, entries)) / throat, "exit_diameter")
    return entries
