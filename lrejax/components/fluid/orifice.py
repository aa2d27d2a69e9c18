"""A fixed restriction."""

import functools

from lrejax.components.base import Branch, Scalar
from lrejax.components.declarations import FailureMode, output, sized
from lrejax.components.fluid.flow_laws import flux


class Orifice(Branch, kind="orifice"):
    """ṁ = A √(2ρΔp) for a liquid. Nitrous oxide flashes, a gas expands isentropically, and both choke.

    With `flashes = "yes"` any liquid flashes, as it has time to in a nozzle or a long hole.
    """

    area = sized("m^2", "Effective flow area, CdA", closed=True)

    choices = {"flashes": ("auto", "yes", "no")}
    flashes: str
    failure_modes = {"blockage": FailureMode("area", -1, "The passage is partly blocked")}

    @functools.cached_property
    def _flux(self) -> Scalar:
        """Flow per area."""
        return flux(self, self.flashes)

    @output("kg/s")
    def flow(self) -> Scalar:
        return self.area * self._flux

    def estimate(self, flow: float) -> dict[str, Scalar]:
        return {"area": flow / self._flux}


class SonicNozzle(Orifice, kind="sonic_nozzle"):
    """An orifice that is meant to run choked, so that its flow ignores the pressure downstream."""
