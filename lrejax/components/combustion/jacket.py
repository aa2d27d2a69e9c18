"""A regenerative cooling jacket."""

import functools

import jax.numpy as jnp

from lrejax.components.base import Scalar
from lrejax.components.declarations import FailureMode, output, parameter, port, rated, sized, state
from lrejax.components.fluid.volume import Volume


def _film(flow_share: Scalar) -> Scalar:
    """Forced convection goes as flow^0.8; a little is left when the flow stops."""
    return jnp.exp(0.4 * jnp.log(flow_share * flow_share + 1e-5))


class Jacket(Volume, kind="jacket"):
    """A volume of coolant behind a wall that stores heat: C dT_wall/dt = heat from the gas - heat given.

    Each side's conductance follows its flow to the power 0.8, as in the correlations of Bartz and of Dittus
    and Boelter. The passages' resistance is a branch of its own, before or after the jacket.
    """

    cools = port(Volume, "The chamber whose gas heats it")
    conductance = sized("W/K", "From the gas to the wall at the design flow")
    cooling_ratio = parameter("", "Conductance of the coolant's side over that of the gas's", 8.0)
    mixture_exponent = parameter(
        "", "Power of the gas's fuel share in its conductance", 0.0, low=-2.0, high=2.0
    )
    wall_temperature = state("K", "wall's heat balance")

    failure_modes = {"coating_loss": FailureMode("conductance", 1, "The wall takes more heat from the gas")}

    @rated("J/K")
    def heat_capacity(self) -> Scalar:
        """Of the wall; by default it gives the wall a time constant of 0.2 s"""
        return 0.2 * self.conductance * (1 + self.cooling_ratio)

    @rated("kg/s")
    def rated_flow(self) -> Scalar:
        """Design flow of coolant"""
        return self.inflow

    @rated("kg/s")
    def rated_gas_flow(self) -> Scalar:
        """Design flow through the chamber"""
        return self.cools.outflow

    @rated("")
    def rated_fuel_share(self) -> Scalar:
        """Fuel's share of the chamber's gas at the design point"""
        return 1 - self.cools.oxidizer_fraction

    @output("W")
    def heat_pickup(self) -> Scalar:
        """From the gas into the wall."""
        richness = jnp.clip((1 - self.cools.oxidizer_fraction) / self.rated_fuel_share, 0.2, 5.0)
        conductance = self.conductance * jnp.exp(self.mixture_exponent * jnp.log(richness))
        film = _film(self.cools.outflow / self.rated_gas_flow)
        return conductance * film * (self.cools.temperature - self.wall_temperature)

    @functools.cached_property
    def heat(self) -> Scalar:
        film = _film((self.inflow + self.outflow) / (2 * self.rated_flow))
        return self.cooling_ratio * self.conductance * film * (self.wall_temperature - self.temperature)

    def balances(self) -> dict[str, Scalar]:
        return super().balances() | {"wall_temperature": self.heat_pickup - self.heat}

    def rates(self) -> dict[str, Scalar]:
        return super().rates() | {"wall_temperature": (self.heat_pickup - self.heat) / self.heat_capacity}

    def at_rest(self) -> dict[str, Scalar]:
        wall = self.source.temperature if self.initial_temperature is None else self.initial_temperature
        return super().at_rest() | {"wall_temperature": wall}

    def estimate(self, flow: float) -> dict[str, Scalar]:
        gap = self.cools.temperature - self.temperature
        rise = self.enthalpy - self.attached("outlet")[0].inlet.enthalpy
        return {
            "conductance": flow * jnp.maximum(rise, 1e5) / gap,
            "wall_temperature": self.temperature + gap / (1 + self.cooling_ratio),
        }
