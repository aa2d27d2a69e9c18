"""A cavitating venturi."""

import functools

from lrejax.components.base import Scalar
from lrejax.components.declarations import parameter
from lrejax.components.fluid.flow_laws import boils, liquid_flux, smooth_minimum, spray_flux
from lrejax.components.fluid.orifice import Orifice
from lrejax.thermo.fluids import PerfectGas, RealFluid

# Pa: keeps the law smooth in a line that is still near vacuum.
_MARGIN = 2e4


class Venturi(Orifice, kind="venturi"):
    """While its throat cavitates, ṁ = A √(2ρ(p_in - p_vapour)) whatever the pressure downstream.

    Otherwise it is an orifice whose diffuser wins back the share `recovery` of the drop to the throat.
    Nitrous oxide and real fluids choke by the flashing law instead, which holds up to saturation and beyond.
    """

    recovery = parameter(
        "", "Share of the drop to the throat that the diffuser recovers", 0.85, high=0.99, closed=True
    )

    @functools.cached_property
    def _flux(self) -> Scalar:
        held = self.inlet.fluid
        flashes = "yes" if self.flashes == "auto" and isinstance(held, RealFluid) else self.flashes
        if isinstance(held, PerfectGas) or boils(held, flashes):
            return self.directed(spray_flux(self.inlet, self.pressure_drop / (1 - self.recovery), flashes))
        pressure = self.inlet.pressure
        # Liquid that arrives already flashing, as in a start in vacuum, chokes at about half its pressure.
        vapor = self.inlet.fluid.vapor_pressure(self.inlet.temperature)
        throat = smooth_minimum(vapor, pressure / 2 - _MARGIN, _MARGIN / 2)
        drop = smooth_minimum(
            pressure - throat, self.pressure_drop / (1 - self.recovery), pressure / 20 + _MARGIN / 2
        )
        return self.directed(liquid_flux(self.inlet.density, drop))
