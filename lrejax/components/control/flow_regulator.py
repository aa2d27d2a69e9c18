"""A regulator that holds a liquid's flow at its command, and so sets an engine's thrust."""

import functools

import jax.numpy as jnp

from lrejax.components.base import Scalar
from lrejax.components.declarations import FailureMode, parameter
from lrejax.components.fluid.flow_laws import liquid_flux
from lrejax.components.fluid.valve import Valve

_FULL_TRAVEL = 1.2


class FlowRegulator(Valve, kind="flow_regulator"):
    """A metering valve behind a spool that takes up any drop beyond `metering_drop`.

    So the flow follows the position and hardly the pressures. With too little drop the spool is wide open,
    and it is a plain valve. The spool is taken to be much faster than the actuator. A controller moves
    it no further than 1, so give it a lower design command under one.
    """

    command = parameter(
        "", "Commanded position; 1 is the rated one", 1.0, high=_FULL_TRAVEL, closed=True, shown=True
    )
    metering_drop = parameter("Pa", "Drop that the spool holds across the metering valve")
    droop = parameter("", "Share of the excess drop that reaches the valve", 0.005, high=1.0, closed=True)

    choices = {}
    failure_modes = Valve.failure_modes | {
        "erosion": FailureMode("area", 1, "The metering valve wears wider"),
        "weak_spring": FailureMode("metering_drop", -1, "The spool holds a smaller drop"),
    }

    @functools.cached_property
    def _flux(self) -> Scalar:
        drop = self.pressure_drop
        held = drop / jnp.sqrt(jnp.sqrt(1 + (drop / self.metering_drop) ** 4))
        return self.directed(liquid_flux(self.inlet.density, held + self.droop * (drop - held)))

    def steady_limits(self) -> dict[str, Scalar]:
        return {
            "would have to move beyond its travel": (self.position >= 0) & (self.position <= _FULL_TRAVEL)
        }
