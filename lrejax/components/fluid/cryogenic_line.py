"""A warm pipe that a cryogen chills along its length."""

import functools
import itertools
import math
from typing import Any

import jax.numpy as jnp

from lrejax.components.base import Branch, Scalar
from lrejax.components.declarations import FailureMode, optional, output, parameter, state
from lrejax.components.fluid.chain import with_segments
from lrejax.components.fluid.flow_laws import LAMINAR_DROP, flux, liquid_flux
from lrejax.components.fluid.volume import Volume
from lrejax.components.fluid.wall_heat import METALS, film_coefficient
from lrejax.thermo.transport import transport

# kg/(s m²): the least mass flux that heat transfer feels.
_STIRRING = 0.1
_ROUGH_FRICTION = 0.015


class _Segment(Volume):
    """The fluid in one length of the `line`, inside its wall."""

    line: "CryogenicLine"
    wall_temperature: Scalar

    @functools.cached_property
    def heat(self) -> Scalar:
        line = self.line
        if self.settled:
            return line.heat_leak / line.segments
        mass_flux = jnp.sqrt(((self.inflow + self.outflow) / (2 * line.section)) ** 2 + _STIRRING**2)
        film = line.film_factor * film_coefficient(self, self.wall_temperature, mass_flux, line.bore)
        area = math.pi * line.bore * line.length / line.segments
        return film * area * (self.wall_temperature - self.temperature)


class _Link(Branch):
    """The stretch of the `line` between the middles of two segments, or between one and an end."""

    line: "CryogenicLine"

    def friction(self, side: Any, density: Scalar, length: Scalar) -> Scalar:
        """f L/D, by Colebrook's law, which is explicit once the pressure drop is known."""
        line = self.line
        viscosity, _ = transport(side.fluid.propellant, side.temperature, side.density)
        drop = jnp.sqrt(self.pressure_drop**2 + LAMINAR_DROP**2)
        karman = line.bore / viscosity * jnp.sqrt(2 * density * drop * line.bore / length)
        inverse_root = -2 / math.log(10) * jnp.log(line.roughness / (3.7 * line.bore) + 2.51 / (karman + 10))
        return length / (line.bore * inverse_root**2) + line.loss_coefficient * length / line.length

    @functools.cached_property
    def flow(self) -> Scalar:
        line, ends = self.line, [node for node in (self.inlet, self.outlet) if isinstance(node, _Segment)]
        length = line.length / line.segments * len(ends) / 2
        density = sum(node.density for node in ends) / len(ends)
        losses = self.friction(ends[0], density, length)
        if len(ends) == 1:
            return line.section * flux(self) / jnp.sqrt(1 + losses)
        # Fluid that thins on its way must be accelerated.
        losses += 2 * jnp.maximum(self.inlet.density - self.outlet.density, 0) / density
        return line.section * liquid_flux(density / losses, self.pressure_drop)


class CryogenicLine(Branch, kind="cryogenic_line"):
    """A pipe that starts warm and full of gas. Its segments are volumes inside a wall that stores heat.

    Liquid boils on a film of vapour until the wall is cold, and that vapour's friction holds the flow back.
    The phases move together. A steady point has it chilled.
    """

    length = parameter("m", "Of the pipe")
    bore = parameter("m", "Its inside diameter")
    wall_thickness = parameter("m", "Of the pipe")
    roughness = parameter("m", "Of its inside; by default a drawn tube's", 1.5e-6, closed=True)
    loss_coefficient = parameter("", "K, summed over its bends and fittings", 0.0, closed=True)
    initial_temperature = optional("K", "Of the wall and its gas before the start; by default the air's")
    heat_leak = parameter("W", "Through the insulation", 0.0, closed=True)
    film_factor = parameter("", "On the correlations' heat transfer; fitted to a level copper line", 0.5)

    choices = {"wall": METALS}
    segmented = True
    failure_modes = {
        "blockage": FailureMode(
            "loss_coefficient", 1, "It loses 100 velocity heads times the size", per=100.0
        ),
        "insulation_loss": FailureMode("heat_leak", 1, "More heat comes in from outside"),
    }

    segments: int
    wall: str

    @classmethod
    @functools.cache
    def of(cls, count: int) -> type["CryogenicLine"]:
        def chilled(place: int) -> Scalar:
            return lambda line: line._nodes[place].temperature

        states = {}
        for place in range(1, count + 1):
            states[f"_pressure_{place}"] = state("Pa", "mass balance")
            states[f"_enthalpy_{place}"] = state("J/kg", "energy balance", scale=1e6)
            states[f"wall_temperature_{place}"] = state("K", "wall's heat balance", chilled(place))
        return with_segments(cls, count, states)

    @staticmethod
    def rough_area(length: float, bore: float) -> float:
        """Of an orifice that resists about as much."""
        return math.pi / 4 * bore**2 / math.sqrt(2 + _ROUGH_FRICTION * length / bore)

    @functools.cached_property
    def section(self) -> Scalar:
        return math.pi / 4 * self.bore**2

    @functools.cached_property
    def _nodes(self) -> list[Any]:
        """The inlet, the segments and the outlet."""
        shared = {"line": self, "settled": self.settled, "fluid": self.inlet.fluid}
        shared |= {"oxidizer_fraction": self.inlet.oxidizer_fraction}
        shared |= {"volume": self.section * self.length / self.segments}
        nodes = [self.inlet]
        for place in range(1, self.segments + 1):
            own = {"_pressure": f"_pressure_{place}", "enthalpy": f"_enthalpy_{place}"}
            own |= {} if self.settled else {"wall_temperature": f"wall_temperature_{place}"}
            nodes.append(_Segment(self.name, **shared, **{key: getattr(self, x) for key, x in own.items()}))
        return [*nodes, self.outlet]

    @functools.cached_property
    def _links(self) -> list[_Link]:
        links = [_Link(self.name, line=self, inlet=a, outlet=b) for a, b in itertools.pairwise(self._nodes)]
        for segment, (entering, leaving) in zip(self._nodes[1:-1], itertools.pairwise(links), strict=True):
            segment.neighbours = [("outlet", entering), ("inlet", leaving)]
        return links

    @property
    def _segments(self) -> list[_Segment]:
        return [link.outlet for link in self._links[:-1]]

    @property
    def sources(self) -> tuple[Any, Any]:
        return self._segments[-1], self._segments[0]

    @output("kg/s")
    def intake(self) -> Scalar:
        return self._links[0].flow

    @output("kg/s")
    def flow(self) -> Scalar:
        return self._links[-1].flow

    @output("kg")
    def mass(self) -> Scalar:
        return sum(segment.mass for segment in self._segments)

    @output("K")
    def wall_temperature(self) -> Scalar:
        """Of the last segment."""
        return getattr(self, f"wall_temperature_{self.segments}")

    @output("K")
    def exit_temperature(self) -> Scalar:
        return self._segments[-1].temperature

    @output("J/kg")
    def exit_enthalpy(self) -> Scalar:
        return self._segments[-1].enthalpy

    def _gathered(self, method: str) -> dict[str, Scalar]:
        return {
            f"_{key.lstrip('_')}_{place}": value
            for place, segment in enumerate(self._segments, 1)
            for key, value in getattr(segment, method)().items()
        }

    def rates(self) -> dict[str, Scalar]:
        rates, metal = self._gathered("rates"), METALS[self.wall]
        mass = metal.density * math.pi * (self.bore + self.wall_thickness) * self.wall_thickness * self.length
        for place, segment in enumerate(self._segments, 1):
            gain = self.heat_leak - self.segments * segment.heat
            rates[f"wall_temperature_{place}"] = gain / (mass * metal.specific_heat(segment.wall_temperature))
        return rates

    def balances(self) -> dict[str, Scalar]:
        return self._gathered("balances")

    def at_rest(self) -> dict[str, Scalar]:
        warm = self.ambient.temperature if self.initial_temperature is None else self.initial_temperature
        pressure = (
            self.outlet.source.pressure if getattr(self.outlet, "flooded", False) else self.ambient.pressure
        )
        enthalpy = self.inlet.fluid.enthalpy(pressure, warm, vapor=True)
        own = {"_pressure": pressure, "_enthalpy": enthalpy, "wall_temperature": warm}
        return {f"{key}_{place}": x for key, x in own.items() for place in range(1, self.segments + 1)}

    def limits(self) -> dict[str, Scalar]:
        each = [segment.limits() for segment in self._segments]
        return {words: functools.reduce(jnp.logical_and, [x[words] for x in each]) for words in each[0]}

    def estimate(self, flow: float) -> dict[str, Scalar]:
        guess, step = {}, self.pressure_drop / (self.segments + 1)
        for place in range(1, self.segments + 1):
            guess[f"_pressure_{place}"] = self.inlet.pressure - place * step
            guess[f"_enthalpy_{place}"] = self.inlet.enthalpy
        return guess
