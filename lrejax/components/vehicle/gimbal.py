"""An engine on a hinge, and its actuator."""

import functools
import math

import jax.numpy as jnp

from lrejax.components.base import Component, Scalar
from lrejax.components.declarations import FailureMode, output, parameter, port, state
from lrejax.components.fluid.flow_laws import rate_limited
from lrejax.components.vehicle.airframe import Airframe
from lrejax.components.vehicle.autopilot import Autopilot
from lrejax.components.vehicle.rotations import Vector


class Gimbal(Component, kind="gimbal"):
    """It swings about the radius that it stands on, and follows δ = δ_roll + δ_yaw cos θ + δ_pitch sin θ.

    In a file that names an `engine`, that engine's firing gives the last three parameters.
    """

    airframe = port(Airframe, "The vehicle that it pushes")
    autopilot = port(Autopilot, "The autopilot that steers it")
    azimuth = parameter("rad", "θ: its place around the axis, from y toward z", low=-math.inf)
    radius = parameter("m", "Its distance from the axis", closed=True)
    max_angle = parameter("rad", "Travel to either side", 0.14, high=1.0, closed=True)
    max_rate = parameter("rad/s", "Fastest swing", 0.3, closed=True)
    time_constant = parameter("s", "Lag of the actuator", 0.05)
    offset = parameter("rad", "Error in the actuator's zero", 0.0, low=-math.inf)
    vacuum_thrust = parameter("N", "Thrust without the air's pressure", closed=True, shown=True)
    flow = parameter("kg/s", "Propellant that it draws", low=-math.inf, shown=True)
    exit_area = parameter("m^2", "Of its nozzles", closed=True)

    angle = state("rad", "actuator", settled=lambda gimbal: 0.0, scale=0.1)

    failure_modes = {
        "slow": FailureMode("max_rate", -1, "The actuator loses a share of its speed; at size 1 it sticks"),
        "off_center": FailureMode("offset", 1, "The actuator's zero shifts, by the size in radians", per=1.0),
    }

    @output("N")
    def thrust(self) -> Scalar:
        return jnp.maximum(self.vacuum_thrust - self.airframe.air.pressure * self.exit_area, 0)

    @functools.cached_property
    def mixing(self) -> dict[str, Scalar]:
        return {"roll": 1.0, "yaw": jnp.cos(self.azimuth), "pitch": jnp.sin(self.azimuth)}

    @property
    def arm(self) -> Vector:
        """From the centre of mass."""
        return (
            -self.airframe.center_of_mass,
            self.radius * self.mixing["yaw"],
            self.radius * self.mixing["pitch"],
        )

    @functools.cached_property
    def force(self) -> Vector:
        sideways = self.thrust * jnp.sin(self.angle)
        return (
            self.thrust * jnp.cos(self.angle),
            sideways * self.mixing["pitch"],
            -sideways * self.mixing["yaw"],
        )

    def rates(self) -> dict[str, Scalar]:
        demand = sum(weight * self.autopilot.demand(channel) for channel, weight in self.mixing.items())
        goal = jnp.clip(demand + self.offset, -self.max_angle, self.max_angle)
        return {"angle": rate_limited((goal - self.angle) / self.time_constant, self.max_rate)}
