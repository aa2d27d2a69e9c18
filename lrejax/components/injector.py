"""A liquid injector, with a manifold that must fill before it sprays."""

import functools

import jax.numpy as jnp

from lrejax.components.base import Scalar
from lrejax.components.declarations import FailureMode, output, parameter, rated, state
from lrejax.components.flow_laws import liquid_flux, smooth_maximum
from lrejax.components.orifice import Orifice

# Gas in the elements resists this much, beside liquid.
_DRY_RESISTANCE = 0.1
# An empty manifold shuts against reversed flow over about this pressure drop (Pa).
_REVERSAL = 2e4


class Injector(Orifice, kind="injector"):
    """The share `fill`⁸ of what enters the manifold leaves it, so it primes abruptly as it nears full.

    What it holds also dribbles out, which shows once the feed stops. A chamber pressure above the feed's
    pushes the manifold's liquid back, and no more.
    """

    drain_time = parameter("s", "Time constant with which the manifold empties", 0.3)
    fill = state("", "priming", settled=lambda injector: 1.0, scale=1.0)

    failure_modes = Orifice.failure_modes | {"erosion": FailureMode("area", 1, "The elements wear wider")}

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
        forward = (1 + self.pressure_drop / jnp.sqrt(self.pressure_drop**2 + _REVERSAL**2)) / 2
        return flow * (self.fill + (1 - self.fill) * forward)

    @output("kg")
    def mass(self) -> Scalar:
        return self.fill * self.manifold_volume * self.inlet.fluid.propellant.density

    @output("kg/s")
    def flow(self) -> Scalar:
        if self.settled:
            return self.intake
        dribble = self.mass / self.drain_time
        return smooth_maximum(self.intake * self._wetted, dribble, jnp.abs(dribble) / 2 + 1e-12)

    def rates(self) -> dict[str, Scalar]:
        return {
            "fill": (self.intake - self.flow) / (self.manifold_volume * self.inlet.fluid.propellant.density)
        }

    def steady_limits(self) -> dict[str, Scalar]:
        return {"would flow backward": self.pressure_drop > -1.0}

    def estimate(self, flow: float) -> dict[str, Scalar]:
        return {"area": flow / liquid_flux(self.inlet.density, self.pressure_drop)}
