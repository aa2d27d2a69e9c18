"""A liquid injector, with a manifold that must fill before it sprays."""

import functools

import jax.numpy as jnp

from lrejax.components.base import Scalar
from lrejax.components.declarations import FailureMode, output, parameter, rated, state
from lrejax.components.flow_laws import liquid_flux
from lrejax.components.orifice import Orifice

# Gas in the elements resists this much, beside liquid.
_DRY_RESISTANCE = 0.1
# The manifold drains once its feed falls below this share of the design flow.
_TRICKLE = 0.02


class Injector(Orifice, kind="injector"):
    """The share `fill`⁸ of what enters the manifold leaves it, so it primes abruptly as it nears full.

    When the feed stops, what is left dribbles into the chamber. A chamber pressure above the feed's pushes
    the manifold's liquid back, and no more.
    """

    drain_time = parameter("s", "Time constant with which the manifold empties", 0.15)
    fill = state("", "priming", settled=lambda injector: 1.0, scale=1.0)

    failure_modes = Orifice.failure_modes | {"erosion": FailureMode("area", 1, "The elements wear wider")}

    @rated("kg/s")
    def rated_flow(self) -> Scalar:
        """Design flow"""
        return self.intake

    @rated("m^3")
    def manifold_volume(self) -> Scalar:
        """Volume to prime; by default what the design flow fills in 30 ms"""
        return 0.03 * self.intake / self.inlet.density

    @functools.cached_property
    def _wetted(self) -> Scalar:
        return self.fill**8

    @functools.cached_property
    def intake(self) -> Scalar:
        resistance = _DRY_RESISTANCE + (1 - _DRY_RESISTANCE) * self._wetted
        flow = self.area * liquid_flux(self.inlet.density / resistance, self.pressure_drop)
        return jnp.where(flow > 0, flow, flow * self.fill)

    @output("kg")
    def mass(self) -> Scalar:
        return self.fill * self.manifold_volume * self.inlet.fluid.propellant.density

    @output("kg/s")
    def flow(self) -> Scalar:
        if self.settled:
            return self.intake
        starved = jnp.clip(1 - self.intake / (_TRICKLE * self.rated_flow), 0, 1)
        draining = starved * starved * (3 - 2 * starved) * self.mass / self.drain_time
        return jnp.maximum(self.intake, 0) * self._wetted + draining

    def rates(self) -> dict[str, Scalar]:
        return {
            "fill": (self.intake - self.flow) / (self.manifold_volume * self.inlet.fluid.propellant.density)
        }

    def steady_limits(self) -> dict[str, Scalar]:
        return {"would flow backward": self.pressure_drop > -1.0}

    def estimate(self, flow: float) -> dict[str, Scalar]:
        return {"area": flow / liquid_flux(self.inlet.density, self.pressure_drop)}
