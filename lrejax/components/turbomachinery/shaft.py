"""A shaft or a motor, and what the pumps and turbines on it share."""

import jax.numpy as jnp

from lrejax.components.base import Component, Scalar
from lrejax.components.declarations import FailureMode, optional, output, parameter, port, rated, state

# A steady point this far below the design speed is propellant running through a stalled turbopump.
_STALL = 0.2


class Drive(Component):
    """What a pump turns with."""

    speed: Scalar


class Motor(Drive, kind="motor"):
    """An electric motor whose controller holds its speed, which is fixed, scheduled or measured."""

    speed = parameter("rad/s", "Speed", low=-float("inf"), shown=True)

    failure_modes = {"speed_loss": FailureMode("speed", -1, "The motor falls short of its speed")}

    @output("W")
    def power(self) -> Scalar:
        return sum(rotor.work for rotor in self.attached("shaft"))


class Shaft(Drive, kind="shaft"):
    """J dω/dt = turbine torque - pump torque - friction. Friction is linear in speed, or constant."""

    friction = parameter(
        "", "Share of the rated torque that bearings and seals take", 0.01, high=1.0, closed=True
    )
    friction_speed = optional("rad/s", "Speed above which friction is constant, as that of rubbing seals is")
    speed = state("rad/s", "power balance")

    failure_modes = {
        "bearing_wear": FailureMode("friction", 1, "Bearings take a further share of the torque", per=1.0)
    }

    @rated("rad/s")
    def rated_speed(self) -> Scalar:
        """Design speed"""
        return self.speed

    @rated("N*m")
    def rated_torque(self) -> Scalar:
        """Torque of the turbines at the design point"""
        return sum(rotor.shaft_torque for rotor in self.attached("shaft") if rotor.drives)

    @rated("kg*m^2")
    def inertia(self) -> Scalar:
        """Of everything that turns with it; by default the rated torque gives the rated speed in 0.2 s"""
        return 0.2 * self.rated_torque / self.rated_speed

    @output("N*m")
    def friction_torque(self) -> Scalar:
        reference = self.rated_speed
        if self.friction_speed is not None:
            reference = jnp.sqrt(self.speed**2 + self.friction_speed**2)
        return self.friction * self.rated_torque * self.speed / reference

    def balances(self) -> dict[str, Scalar]:
        return {"speed": sum(rotor.shaft_torque for rotor in self.attached("shaft")) - self.friction_torque}

    def rates(self) -> dict[str, Scalar]:
        return {"speed": self.balances()["speed"] / self.inertia}

    def steady_limits(self) -> dict[str, Scalar]:
        return {"stalls: its turbine is too weak for its pumps": self.speed > _STALL * self.rated_speed}

    def estimate(self, flow: float) -> dict[str, Scalar]:
        return {"speed": 2000.0}


class Rotor(Component):
    """A pump or turbine. Its `torque` is what it gives its shaft if it `drives`, and else what it takes."""

    shaft = port(Drive, "The shaft or the motor that it turns with")
    gear_ratio = parameter("", "Its speed over the shaft's", 1.0)

    drives: bool
    torque: Scalar

    @output("rad/s")
    def speed(self) -> Scalar:
        return self.gear_ratio * self.shaft.speed

    @rated("rad/s")
    def rated_speed(self) -> Scalar:
        """Speed at the rated point of its map"""
        return self.speed

    @output("W")
    def power(self) -> Scalar:
        return self.torque * self.speed

    @property
    def shaft_torque(self) -> Scalar:
        return self.torque * (self.gear_ratio if self.drives else -self.gear_ratio)

    @property
    def work(self) -> Scalar:
        return -self.power if self.drives else self.power
