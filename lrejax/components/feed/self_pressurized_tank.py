"""A tank whose propellant, such as nitrous oxide, is pushed out by its own vapour."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lrejax.components.base import Scalar
from lrejax.components.declarations import output, parameter, state
from lrejax.components.feed.finite_tank import FiniteTank
from lrejax.components.feed.pressurant import escaping
from lrejax.thermo.fluids import Propellant, real_fluid
from lrejax.thermo.splines import polynomial

# The saturation curve is used between these shares of the critical temperature.
_COLDEST, _WARMEST = 0.6, 0.99
_VAPOR_GAMMA = 1.3


class Saturation(NamedTuple):
    pressure: Scalar
    liquid_density: Scalar
    vapor_density: Scalar
    liquid_enthalpy: Scalar
    vapor_enthalpy: Scalar


@functools.cache
def _curve(propellant: Propellant) -> np.ndarray:
    """Polynomials in √(1 - T/T_c) through the real-fluid tables, which are slow to differentiate twice."""
    fluid = real_fluid(propellant)
    roots = np.linspace(np.sqrt(1 - _WARMEST), np.sqrt(1 - _COLDEST), 256)
    with jax.core.eval_context():
        temperature = fluid.critical_temperature * (1 - roots**2)
        pressure = fluid.vapor_pressure(temperature)
        enthalpies = [fluid.enthalpy(pressure, temperature, vapor=vapor) for vapor in (False, True)]
        densities = [fluid.properties(pressure, enthalpy).density for enthalpy in enthalpies]
        return np.polyfit(roots, np.transpose([*np.log([pressure, *densities]), *enthalpies]), 6).T


def saturation(propellant: Propellant, temperature: Scalar) -> Saturation:
    root = jnp.sqrt(jnp.clip(1 - temperature / real_fluid(propellant).critical_temperature, 1e-3, 0.5))
    values = [polynomial(row, root) for row in _curve(propellant)]
    return Saturation(*map(jnp.exp, values[:3]), *values[3:])


class SelfPressurizedTank(FiniteTank, kind="self_pressurized_tank"):
    """Liquid and vapour stay saturated at one temperature, which falls as liquid boils to fill the room.

    dm/dt = -ṁ_l - ṁ_leak,   dU(m, T)/dt = Q_wall - ṁ_l h_l - ṁ_leak h_v
    """

    load = parameter("kg", "Propellant on board, liquid and vapour")
    mass = state("kg", "mass balance", settled=lambda tank: tank.load)

    coldest = _COLDEST

    @functools.cached_property
    def _saturated(self) -> Saturation:
        return saturation(self.fluid.propellant, self.temperature)

    @property
    def _vapor(self) -> Saturation:
        return self._saturated

    @functools.cached_property
    def _leak(self) -> Scalar:
        return escaping(
            self.leak_area, self._vapor.pressure, self._vapor.vapor_density, _VAPOR_GAMMA, self.ambient
        )

    def _liquid_volume(self, mass: Scalar, at: Saturation) -> Scalar:
        return (mass - self.volume * at.vapor_density) / (at.liquid_density - at.vapor_density)

    def _energy(self, mass: Scalar, temperature: Scalar) -> Scalar:
        at = saturation(self.fluid.propellant, temperature)
        liquid = self._liquid_volume(mass, at) * at.liquid_density
        return liquid * at.liquid_enthalpy + (mass - liquid) * at.vapor_enthalpy - at.pressure * self.volume

    @functools.cached_property
    def liquid_volume(self) -> Scalar:
        return self._liquid_volume(self.mass, self._saturated)

    @property
    def initial_room(self) -> Scalar:
        """Liquid expands as it warms, so this tank may also fill up later."""
        return self.ullage_volume

    @output("m^3")
    def ullage_volume(self) -> Scalar:
        return self.volume - self.liquid_volume

    @output("kg")
    def liquid_mass(self) -> Scalar:
        return self.liquid_volume * self._saturated.liquid_density

    @output("Pa")
    def ullage_pressure(self) -> Scalar:
        return self._vapor.pressure

    @output("kg/m^3")
    def density(self) -> Scalar:
        return self._saturated.liquid_density

    def rates(self) -> dict[str, Scalar]:
        at, leak = self._saturated, self._leak
        gained = self.heat_from_wall - self.flow * at.liquid_enthalpy - leak * at.vapor_enthalpy
        per_mass, per_kelvin = jax.grad(self._energy, (0, 1))(self.mass, self.temperature)
        return {
            "drawn": self.flow,
            "mass": -self.flow - leak,
            "temperature": (gained + per_mass * (self.flow + leak)) / per_kelvin,
            "wall_temperature": self.wall_rate(self.heat_from_wall),
        }

    def at_rest(self) -> dict[str, Scalar]:
        return {name: getattr(self, name) for name in ("mass", "temperature", "wall_temperature")}

    def curve_limits(self, temperature: Scalar) -> dict[str, Scalar]:
        critical = real_fluid(self.fluid.propellant).critical_temperature
        low, high = self.coldest * critical, _WARMEST * critical
        inside = (temperature >= low) & (temperature <= high)
        return {f"lies outside its saturation curve, {low:.0f} to {high:.0f} K": inside}

    def limits(self) -> dict[str, Scalar]:
        return self.curve_limits(self.temperature) | super().limits()
