"""A tank whose liquid is pushed out by gas. Without a supply of gas it blows down."""

import functools

import jax.numpy as jnp

from lrejax.components.base import Scalar
from lrejax.components.declarations import optional, output, parameter, rated, state
from lrejax.components.feed.finite_tank import HEEL, LEAST_ULLAGE, FiniteTank
from lrejax.components.feed.pressurant import GasSpace
from lrejax.errors import InputError

_TROUTON = 88.0  # J/(mol K), the usual entropy of boiling


class PressurizedTank(FiniteTank, GasSpace, kind="pressurized_tank"):
    """The ullage is a well-mixed real gas and the propellant's vapour, which is taken to be ideal.

    dU/dt = Σ ṁ h + ṁ_v c_pv T_l - p ṁ_l/ρ_l - Q_wall - Q_liquid,   ṁ_v = (p_sat(T_l) - p_v) V / (R_v T τ)

    The ullage starts saturated and at the liquid's temperature.
    """

    initial_pressure = parameter("Pa", "Absolute pressure of the ullage before the firing")
    load = optional("kg", "Liquid on board")
    initial_ullage = optional("m^3", "Volume above the liquid, in place of a load", closed=True)
    dry_conductance = parameter("W/K", "Between the ullage and the wall", 0.0, closed=True)
    surface_conductance = parameter("W/K", "Between the ullage and the liquid", 0.0, closed=True)
    evaporation_time = parameter("s", "τ: time in which the vapour nears saturation", 300.0)
    vapor_gamma = parameter("", "Ratio of the vapour's specific heats", 1.2, low=1.0)

    liquid_mass = state("kg", "liquid balance", settled=lambda tank: tank.initial_liquid)
    gas_mass = state("kg", "gas balance", settled=lambda tank: tank.initial_gas)
    vapor_mass = state("kg", "vapour balance", settled=lambda tank: tank.initial_vapor)
    _energy = state(
        "J", "ullage's energy balance", settled=lambda tank: tank.energy(tank.initial_temperature)
    )

    @rated("kg/m^3")
    def liquid_density(self) -> Scalar:
        """Density of the liquid in the tank"""
        pressure = self.initial_pressure
        return self.fluid.properties(
            pressure, self.fluid.enthalpy(pressure, self.initial_temperature)
        ).density

    @output("kg/m^3")
    def density(self) -> Scalar:
        return self.liquid_density

    @functools.cached_property
    def initial_room(self) -> Scalar:
        if (self.load is None) == (self.initial_ullage is None):
            raise InputError(f"components.{self.name}: Give either its load or its initial_ullage.")
        return self.initial_ullage if self.load is None else self.volume - self.load / self.liquid_density

    @property
    def initial_liquid(self) -> Scalar:
        return (self.volume - self.initial_room) * self.liquid_density

    @functools.cached_property
    def _initial_vapor_pressure(self) -> Scalar:
        return self.fluid.vapor_pressure(self.initial_temperature)

    @property
    def initial_gas(self) -> Scalar:
        partial = jnp.maximum(self.initial_pressure - self._initial_vapor_pressure, 1.0)
        return self.ullage_volume * self.pressurant.density(partial, self.initial_temperature)

    @property
    def initial_vapor(self) -> Scalar:
        density = self._initial_vapor_pressure / (self._vapor_constant * self.initial_temperature)
        return self.ullage_volume * density

    @property
    def _vapor_constant(self) -> float:
        return self.fluid.propellant.reactant.gas_constant

    @property
    def _vapor_heat(self) -> Scalar:
        """At constant volume."""
        return self._vapor_constant / (self.vapor_gamma - 1)

    @functools.cached_property
    def liquid_volume(self) -> Scalar:
        return self.liquid_mass / self.liquid_density

    @output("m^3")
    def ullage_volume(self) -> Scalar:
        return jnp.maximum(self.volume - self.liquid_volume, LEAST_ULLAGE / 2 * self.volume)

    @functools.cached_property
    def gas_density(self) -> Scalar:
        return self.gas_mass / self.ullage_volume

    def energy(self, temperature: Scalar) -> Scalar:
        """Of the ullage, were it at this temperature."""
        gas = self.gas_mass * self.pressurant.energy(self.gas_density, temperature)
        return gas + self.vapor_mass * self._vapor_heat * temperature

    @output("K")
    def ullage_temperature(self) -> Scalar:
        capacity = self.gas_mass * self.pressurant.specific_heat + self.vapor_mass * self._vapor_heat
        return (self._energy - self.energy(0.0)) / capacity

    @output("Pa")
    def vapor_pressure(self) -> Scalar:
        """The vapour's share of the ullage's pressure."""
        return self.vapor_mass * self._vapor_constant * self.ullage_temperature / self.ullage_volume

    @output("Pa")
    def ullage_pressure(self) -> Scalar:
        return self.pressurant.pressure(self.gas_density, self.ullage_temperature) + self.vapor_pressure

    @property
    def gas_pressure(self) -> Scalar:
        return self.ullage_pressure

    @output("kg/s")
    def evaporation(self) -> Scalar:
        shortfall = self.fluid.vapor_pressure(self.temperature) - self.vapor_pressure
        per_pascal = self.ullage_volume / (self._vapor_constant * self.ullage_temperature)
        return self.wet * shortfall * per_pascal / self.evaporation_time

    @property
    def _latent_heat(self) -> Scalar:
        """J/kg at the liquid's temperature."""
        liquid = self.fluid.propellant
        reference = liquid.reactant.temperature
        growth = self.vapor_gamma * self._vapor_heat - liquid.specific_heat
        molar = liquid.latent_heat or _TROUTON * reference
        return molar / liquid.reactant.molar_mass + growth * (self.temperature - reference)

    def rates(self) -> dict[str, Scalar]:
        mass, room = self.gas_mass + self.vapor_mass, self.ullage_volume
        leaking = self.escape(self.leak_area, mass / room) / mass
        to_wall = self.dry_conductance * (self.ullage_temperature - self.wall_temperature)
        to_liquid = self.surface_conductance * (self.ullage_temperature - self.temperature)
        gains = self.enthalpy_gain + self.evaporation * self.vapor_gamma * self._vapor_heat * self.temperature
        losses = to_wall + to_liquid + leaking * (self._energy + self.ullage_pressure * room)
        warming = to_liquid + self.heat_from_wall - self.evaporation * self._latent_heat
        # The last drop would have no heat capacity.
        liquid = jnp.maximum(self.liquid_mass, HEEL * self.volume * self.liquid_density)
        return {
            "drawn": self.flow,
            "liquid_mass": -self.flow - self.evaporation,
            "gas_mass": self.gas_gain - leaking * self.gas_mass,
            "vapor_mass": self.evaporation - leaking * self.vapor_mass,
            "_energy": gains - losses - self.ullage_pressure * self.flow / self.liquid_density,
            "temperature": warming / (liquid * self.fluid.propellant.specific_heat),
            "wall_temperature": self.wall_rate(self.heat_from_wall - to_wall),
        }

    def at_rest(self) -> dict[str, Scalar]:
        names = ("liquid_mass", "gas_mass", "vapor_mass", "_energy", "temperature", "wall_temperature")
        return {name: getattr(self, name) for name in names}

    def limits(self) -> dict[str, Scalar]:
        calm = self.initial_pressure > self._initial_vapor_pressure
        return super().limits() | {"starts below its propellant's vapour pressure": calm}
