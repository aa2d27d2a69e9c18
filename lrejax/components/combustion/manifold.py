"""What injectors share: a manifold that must fill before it sprays."""

import functools

from lrejax.components.base import Branch, Scalar
from lrejax.components.declarations import output, rated, state
from lrejax.thermo.fluids import RealFluid, VolatileLiquid

# Gas in the elements resists this much, beside liquid.
_DRY_RESISTANCE = 0.1
# Reversed flow fades over about this pressure drop (Pa).
REVERSAL = 2e4


class Manifold(Branch):
    """It holds what it takes in and does not deliver. Its elements are wetted as `fill`⁸."""

    fill = state("", "priming", settled=lambda manifold: 1.0, scale=1.0)

    @rated("m^3")
    def manifold_volume(self) -> Scalar:
        """Volume to prime; by default what the design flow fills in 30 ms"""
        held = self.inlet.fluid
        # Its capacity is that for the liquid, of which a real fluid fed as a gas would need seconds' worth.
        return 0.03 * self.intake / (held.propellant if isinstance(held, RealFluid) else self.inlet).density

    @functools.cached_property
    def wetted(self) -> Scalar:
        return self.fill**8

    @property
    def resistance(self) -> Scalar:
        """Of the elements, as a share of what it is once they are wetted."""
        return _DRY_RESISTANCE + (1 - _DRY_RESISTANCE) * self.wetted

    @functools.cached_property
    def _capacity(self) -> Scalar:
        held = self.inlet.fluid
        liquid = self.inlet if isinstance(held, VolatileLiquid) else held.propellant
        return self.manifold_volume * liquid.density

    @output("kg")
    def mass(self) -> Scalar:
        return self.fill * self._capacity

    def rates(self) -> dict[str, Scalar]:
        return super().rates() | {"fill": (self.intake - self.flow) / self._capacity}
