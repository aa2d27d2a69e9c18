"""A liquid of constant stiffness and specific heat."""

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array

from lrejax.thermo.boiling import Boiling, bounded, lagging
from lrejax.thermo.interface import LOWEST_GAMMA, Properties
from lrejax.thermo.reactants import Propellant


class Liquid:
    """A propellant that neither boils nor expands with heat: right for storables and short cold lines."""

    def __init__(self, propellant: Propellant) -> None:
        self.propellant = propellant
        self._temperature = propellant.reactant.temperature
        # The stored state is at 1 bar, unless the liquid needs far more than that to exist.
        self._pressure = propellant.vapor_pressure if propellant.vapor_pressure > 2e5 else 1e5

    def properties(
        self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike = 0.0
    ) -> Properties:
        pressure, enthalpy = jnp.broadcast_arrays(pressure, enthalpy)
        liquid, rise = self.propellant, pressure - self._pressure
        return Properties(
            density=liquid.density + rise * (liquid.density / liquid.bulk_modulus),
            temperature=self._temperature + (enthalpy - rise / liquid.density) / liquid.specific_heat,
            # ρc² is the bulk modulus plus the rise in pressure.
            gamma=LOWEST_GAMMA + liquid.bulk_modulus / jnp.sqrt(pressure * pressure + 1e4),
        )

    def covers(self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike = 0.0) -> Array:
        """Where the density is within a factor of two of the stored liquid's, above absolute zero.

        A negative pressure passes: it stands for the brief cavity of a water hammer.
        """
        density, temperature, _ = self.properties(pressure, enthalpy)
        return (
            (density > self.propellant.density / 2)
            & (density < self.propellant.density * 2)
            & (temperature > 0)
        )

    def enthalpy(self, pressure: ArrayLike, temperature: ArrayLike) -> Array:
        heat = self.propellant.specific_heat * (jnp.asarray(temperature) - self._temperature)
        return heat + (pressure - self._pressure) / self.propellant.density

    def vapor_pressure(self, temperature: ArrayLike) -> Array:
        """Clausius and Clapeyron's law through the propellant's own vapour pressure."""
        ratio = jnp.maximum(jnp.asarray(temperature) / self._temperature, 0.1)
        return self.propellant.vapor_pressure * jnp.exp(self.propellant.boiling_slope * (1 - 1 / ratio))

    def boiling(self, pressure: ArrayLike, enthalpy: ArrayLike) -> Boiling:
        """With an ideal vapour and a constant latent heat, which is right well below the critical point."""
        liquid, temperature = self.propellant, self.properties(pressure, enthalpy).temperature
        constant, onset = liquid.reactant.gas_constant, self.vapor_pressure(temperature)
        quality = (
            liquid.specific_heat / constant * (temperature / (liquid.boiling_slope * self._temperature)) ** 2
        )
        expansion = liquid.density * constant * temperature / onset
        return Boiling(onset, bounded(lagging(self.propellant, quality, expansion)), expansion * quality)
