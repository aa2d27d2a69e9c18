"""An injector, with a manifold that must fill before it sprays."""

import functools

import jax.numpy as jnp

from lrejax.components.base import Scalar
from lrejax.components.combustion.manifold import REVERSAL, Manifold
from lrejax.components.declarations import FailureMode, output, parameter
from lrejax.components.fluid.flow_laws import smooth_maximum, spray_flux
from lrejax.components.fluid.orifice import Orifice


class Injector(Manifold, Orifice, kind="injector"):
    """The share `fill`⁸ of what enters the manifold leaves it, so it primes abruptly as it nears full.

    What it holds also dribbles out, which shows once the feed stops. A chamber pressure above the feed's
    pushes the manifold's liquid back, and no more.
    """

    drain_time = parameter("s", "Time constant with which the manifold empties", 0.3)

    failure_modes = Orifice.failure_modes | {"erosion": FailureMode("area", 1, "The elements wear wider")}

    @functools.cached_property
    def _flux(self) -> Scalar:
        return spray_flux(self.inlet, self.pressure_drop, self.flashes)

    @functools.cached_property
    def intake(self) -> Scalar:
        flow = self.area * self._flux / jnp.sqrt(self.resistance)
        forward = (1 + self.pressure_drop / jnp.sqrt(self.pressure_drop**2 + REVERSAL**2)) / 2
        return flow * (self.fill + (1 - self.fill) * forward)

    @output("kg/s")
    def flow(self) -> Scalar:
        if self.settled:
            return self.intake
        dribble = self.mass / self.drain_time
        return smooth_maximum(self.intake * self.wetted, dribble, jnp.abs(dribble) / 2 + 1e-12)

    def steady_limits(self) -> dict[str, Scalar]:
        return {"would flow backward": self.pressure_drop > -1.0}

    def dead_ends(self) -> dict[str, Scalar]:
        return {"stops flowing": self.pressure_drop > self.inlet.pressure / 100}
