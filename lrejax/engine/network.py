"""The connected parts as one set of equations, with a dotted path for every quantity."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax

from lrejax.components import Component, Nozzle
from lrejax.components.base import Scalar
from lrejax.components.declarations import Alias, Declaration, Output, Parameter, Port, State
from lrejax.components.fluid.wave_line import WaveLine
from lrejax.components.totals import Totals
from lrejax.engine.definition import Value, at
from lrejax.engine.parts import Part
from lrejax.errors import InputError, unknown_name
from lrejax.units import convert, standard_spelling, to_si


def path_of(name: str, quantity: str) -> str:
    return f"{name}.{quantity}" if name else quantity


def checked(path: str, parameter: Parameter, value: Value) -> float:
    """A value for a parameter, in SI and within its bounds."""
    number = to_si(value, parameter.unit)
    if not parameter.admits(number):
        raise InputError(f"{path} must be {parameter.range}, not {number:g}.")
    return number


def _is_volume_flow(unit: str) -> bool:
    """A flow at standard conditions, as in scfm, counts mass."""
    if standard_spelling(unit) in ("", "kg/s", "g/s", "lb/s", "scfm", "slpm"):
        return False
    try:
        return convert(1.0, unit, "m^3/s") > 0
    except InputError:
        return False


class Network:
    """`given` holds the parameters that the file states or that have defaults. `outputs` maps to units."""

    def __init__(self, parts: dict[str, Part]) -> None:
        self.parts = parts
        self.states: dict[str, State] = {}
        self.outputs: dict[str, str] = {}
        self.aliases: dict[str, str] = {}
        self.parameters: dict[str, Parameter] = {}
        self.given: dict[str, float] = {}
        self._list_quantities("", Part(Totals, {}))
        for name, part in parts.items():
            self._list_quantities(name, part)
        for name, part in parts.items():
            self._read_parameters(name, part)
        self.unknowns = [path for path, state in self.states.items() if state.formula is None]

    def _list_quantities(self, name: str, part: Part) -> None:
        for key, declared in part.kind.declared(Declaration).items():
            path = path_of(name, key)
            if isinstance(declared, State):
                if declared.needs is not None and declared.needs not in part.entries:
                    continue
                if (state := part.kind.adapt(declared, part.facts.get("fluid"))) is None:
                    continue
                self.states[path] = state
            if isinstance(declared, Alias):
                self.aliases[path] = path_of(part.ports[declared.port], declared.quantity)
            elif getattr(declared, "shown", isinstance(declared, Output | State) and key[0] != "_"):
                self.outputs[path] = declared.unit

    def _read_parameters(self, name: str, part: Part) -> None:
        for key, port in part.kind.declared(Port).items():
            if port.accepts is None and key in part.ports:
                with at(f"components.{name}.{key}"):
                    part.ports[key] = self.output(part.ports[key])
        for key, parameter in part.kind.declared(Parameter).items():
            path = path_of(name, key)
            if parameter.unit in part.ports:
                parameter = dataclasses.replace(parameter, unit=self.outputs[part.ports[parameter.unit]])
            with at(f"components.{path}"):
                if key in part.entries:
                    self.given[path] = checked("It", parameter, part.entries[key])
                elif parameter.source == "default":
                    self.given[path] = parameter.default
                elif parameter.source == "required":
                    raise InputError(f"This key is missing: {parameter.meaning.lower()}.")
            if path in self.given or parameter.source != "optional":
                self.parameters[path] = parameter
        if part.is_a(Nozzle):
            part.facts["built"] = {"area_ratio": self.given[f"{name}.area_ratio"]}

    def output(self, path: str) -> str:
        """The path under which an output is stored."""
        if (stored := self.aliases.get(path, path)) not in self.outputs:
            raise unknown_name("output", path, [*self.outputs, *self.aliases])
        return stored

    def parameter(self, path: str) -> Parameter:
        if path not in self.parameters:
            if self.aliases.get(path, path) in self.outputs:
                raise InputError(f"{path} is an output, and only a parameter can be changed.")
            raise unknown_name("parameter", path, self.parameters)
        return self.parameters[path]

    def as_metered(self, path: str, unit: str) -> str:
        """The output that a channel in this unit measures: for a flow in gpm or L/s, that by volume."""
        name, _, key = path.rpartition(".")
        if key != "flow" or not _is_volume_flow(unit):
            return path
        leaving = [x for x, part in self.parts.items() if part.carries_flow and part.ports["inlet"] == name]
        by_volume = f"{leaving[0] if len(leaving) == 1 else name}.volume_flow"
        return by_volume if by_volume in self.outputs else path

    def unit(self, path: str) -> str:
        return self.parameters[path].unit if path in self.parameters else self.outputs[self.output(path)]

    def equation(self, state: str) -> str:
        return f"the {self.states[state].meaning} of {state.split('.')[0]}"

    @property
    def is_built_in(self) -> bool:
        """Whether all of its kinds are lrejax's own."""
        return all(part.kind.__module__.startswith("lrejax.") for part in self.parts.values())

    @property
    def has_waves(self) -> bool:
        return any(part.is_a(WaveLine) for part in self.parts.values())

    @property
    def has_segments(self) -> bool:
        return any(hasattr(part.kind, "segments") for part in self.parts.values())

    def for_arrays(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """A function that assembles it, for many points along a last axis.

        The built-in kinds take arrays as they are, which is quicker. A user's are written for scalars.
        """
        return function if self.is_built_in else jax.vmap(function, -1)

    def assemble(self, values: Mapping[str, Scalar], *, settled: bool) -> "Assembly":
        return Assembly(self, values, settled)


class Assembly:
    """The components at given values of parameters and states. Those left out follow their formulas."""

    def __init__(self, network: Network, values: Mapping[str, Scalar], settled: bool) -> None:
        self.network = network
        self.components: dict[str, Any] = {
            name: part.kind(name, settled=settled, **part.facts) for name, part in network.parts.items()
        }
        self.components[""] = Totals("", parts=list(self.components.values()), settled=settled)
        for path, value in values.items():
            name, _, key = path.rpartition(".")
            setattr(self.components[name], key, value)
        for name, part in network.parts.items():
            self._connect(self.components[name], part)

    def _connect(self, component: Component, part: Part) -> None:
        for key, target in (part.links | part.ports).items():
            if target not in self.components:
                component.readings[key] = functools.partial(self.__getitem__, target)
                continue
            setattr(component, key, self.components[target])
            if key in part.ports:
                self.components[target].neighbours.append((key, component))

    def __getitem__(self, path: str) -> Scalar:
        name, _, key = path.rpartition(".")
        return getattr(self.components[name], key)

    def collect(self, method: str, separator: str = ".") -> dict[str, Scalar]:
        """What a method such as `rates` returns for every component, each key after its component's name."""
        return {
            f"{name}{separator}{key}": value
            for name, component in self.components.items()
            for key, value in getattr(component, method)().items()
        }
