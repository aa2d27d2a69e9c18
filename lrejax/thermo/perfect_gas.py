"""A gas that is fed as a gas, such as oxygen or nitrogen from a bottle."""

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array

from lrejax.thermo.interface import Properties, floats, smooth_floor
from lrejax.thermo.reactants import Propellant

_COLDEST = 10.0  # K: a floor for a solver's trial steps


class PerfectGas:
    """p = ρRT, with a constant specific heat."""

    def __init__(self, propellant: Propellant) -> None:
        self.propellant = propellant
        self._constant = propellant.reactant.gas_constant
        self._gamma = propellant.specific_heat / (propellant.specific_heat - self._constant)

    def properties(
        self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike = 0.0
    ) -> Properties:
        pressure, enthalpy = floats(pressure, enthalpy)
        warmed = self.propellant.reactant.temperature + enthalpy / self.propellant.specific_heat
        temperature = smooth_floor(warmed, _COLDEST, 0.01)
        return Properties(pressure / (self._constant * temperature), temperature, self._gamma + 0 * pressure)

    def covers(self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike = 0.0) -> Array:
        return jnp.asarray(pressure) > 0

    def enthalpy(self, pressure: ArrayLike, temperature: ArrayLike) -> Array:
        rise = jnp.asarray(temperature) - self.propellant.reactant.temperature
        return self.propellant.specific_heat * rise + 0 * pressure
