"""What tanks share whose pressure follows from what they hold."""

import functools

from lrejax.components.base import Scalar
from lrejax.components.declarations import FailureMode, output, parameter, rated, state
from lrejax.components.feed.tank import Tank
from lrejax.components.fluid.flow_laws import PRESSURE_FLOOR, smooth_step

# Shares of the capacity. The outlet uncovers over the last of the liquid; with less ullage a tank is full.
HEEL, LEAST_ULLAGE = 5e-3, 1e-3


class FiniteTank(Tank):
    """A subclass gives `ullage_pressure`, `liquid_volume` and `initial_room`, its ullage before the firing.

    As the outlet uncovers, the pressure that drives the feed fades, and the engine starves. Gas does not
    follow the liquid into the line.
    """

    volume = parameter("m^3", "Capacity")
    subcooling = None
    wall_capacity = parameter("J/K", "Heat capacity of the wall", 5e3)
    wetted_conductance = parameter("W/K", "Between the wall and the liquid", 0.0, closed=True)
    outer_conductance = parameter("W/K", "Between the wall and the surroundings", 0.0, closed=True)
    leak_area = parameter("m^2", "Effective area of a leak from the ullage", 0.0, closed=True)

    temperature = state("K", "liquid's heat balance", settled=lambda tank: tank.initial_temperature)
    wall_temperature = state("K", "wall's heat balance", settled=lambda tank: tank.initial_temperature)

    ullage_pressure: Scalar
    liquid_volume: Scalar
    initial_room: Scalar
    failure_modes = {
        "ullage_leak": FailureMode("leak_area", 1, "Gas escapes through a hole, in mm²", per=1e-6)
    }

    @rated("K")
    def initial_temperature(self) -> Scalar:
        """Of the liquid and the wall before the firing; by default that at which the propellant is defined"""
        return self.fluid.propellant.reactant.temperature

    @functools.cached_property
    def wet(self) -> Scalar:
        """1 until the outlet starts to uncover, and 0 when the liquid is gone."""
        return smooth_step(self.liquid_volume / (HEEL * self.volume))

    @output("Pa")
    def pressure(self) -> Scalar:
        """At the outlet."""
        return self.wet * self.ullage_pressure + (1 - self.wet) * PRESSURE_FLOOR

    @property
    def heat_from_wall(self) -> Scalar:
        """W into the liquid."""
        return self.wet * self.wetted_conductance * (self.wall_temperature - self.temperature)

    def wall_rate(self, lost: Scalar) -> Scalar:
        gained = self.outer_conductance * (self.ambient.temperature - self.wall_temperature)
        return (gained - lost) / self.wall_capacity

    def balances(self) -> dict[str, Scalar]:
        return {}

    def limits(self) -> dict[str, Scalar]:
        return {
            "is overfilled": self.initial_room > LEAST_ULLAGE * self.volume,
            "is empty": self.liquid_volume > 0,
        } | self.fluid_limits()
