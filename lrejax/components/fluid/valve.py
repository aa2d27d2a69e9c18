"""A valve and its actuator."""

import jax.numpy as jnp

from lrejax.components.base import Scalar
from lrejax.components.control.controller import Loop
from lrejax.components.control.cutoff import Cutoff
from lrejax.components.declarations import FailureMode, optional, output, parameter, port, state
from lrejax.components.fluid.flow_laws import rate_limited
from lrejax.components.fluid.orifice import Orifice


class Valve(Orifice, kind="valve"):
    """An orifice of area A x (1 - c + c x) at the position x, which lags its command at a limited rate."""

    command = parameter("", "Commanded position, from 0 (shut) to 1", 1.0, high=1.0, closed=True, shown=True)
    delay = parameter("s", "How much later than its schedule the command arrives", 0.0, low=-float("inf"))
    closing_delay = optional("s", "How much later again it closes than it opens", low=-float("inf"))
    time_constant = parameter("s", "Lag of the actuator", 0.01)
    max_rate = parameter("1/s", "Fastest travel, in strokes per second", 50.0, closed=True)
    curvature = parameter(
        "", "c: 0 for an area linear in position, 1 for its square", 0.0, high=1.0, closed=True
    )
    deadband = parameter(
        "", "Share of its travel before anything passes; x counts from there", 0.0, high=0.9, closed=True
    )
    exponent = optional("", "n, for an area that goes as x^n instead, as a ball valve's does", low=1.0)
    response = parameter("", "Share of its demand that the actuator follows", 1.0, high=1.0, closed=True)
    controller = port(Loop, "A controller that adds to the command", required=False)
    cutoff = port(Cutoff, "A cutoff that overrides the command once it trips", required=False)
    cutoff_delay = optional("s", "From the trip to this valve's command; by default 0", closed=True)
    cutoff_position = optional("", "Where the cutoff sends it; by default 0, shut", high=1.0, closed=True)
    position = state("", "actuator", settled=lambda valve: valve.settled_position(), scale=1.0)

    failure_modes = {
        "blockage": FailureMode("area", -1, "The valve is partly blocked"),
        "stays_shut": FailureMode("response", -1, "It falls short of its command; at size 1 it stays shut"),
        "late": FailureMode("delay", 1, "Commands arrive late, by the size in seconds", per=1.0),
        "slow": FailureMode("max_rate", -1, "The actuator loses a share of its speed; at size 1 it sticks"),
    }

    @property
    def target(self) -> Scalar:
        """Where it is told to go, before a controller's trim."""
        return self.command

    def settled_position(self) -> Scalar:
        return self.response * (self.target + (0 if self.controller is None else self.controller.trim))

    @property
    def opening(self) -> Scalar:
        past = (self.position - self.deadband) / (1 - self.deadband)
        if self.exponent is not None:
            return jnp.exp(self.exponent * jnp.log(jnp.maximum(past, 1e-30)))
        # A steady point may pass the stop, so that its limit names the valve that has run out of travel.
        position = jnp.maximum(past, jnp.minimum(self.position, 0) if self.settled else 0)
        return position * (1 - self.curvature + self.curvature * position)

    @output("kg/s")
    def flow(self) -> Scalar:
        return self.area * self.opening * self._flux

    def rates(self) -> dict[str, Scalar]:
        demand = self.target
        if self.controller is not None:
            demand = jnp.clip(demand + self.controller.trim, 0, 1)
        if self.cutoff is not None:
            delay, safe = (0.0 if x is None else x for x in (self.cutoff_delay, self.cutoff_position))
            demand += self.cutoff.reached(delay) * (safe - demand)
        wanted = (self.response * demand - self.position) / self.time_constant
        return {"position": rate_limited(wanted, self.max_rate)}

    def at_rest(self) -> dict[str, Scalar]:
        return {"position": self.response * self.command}

    def steady_limits(self) -> dict[str, Scalar]:
        within = (self.position >= 0) & (self.position <= self.response)
        return {"would have to move beyond its travel": within}

    def estimate(self, flow: float) -> dict[str, Scalar]:
        return {"area": flow / (self.opening * self._flux)}
