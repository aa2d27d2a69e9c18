"""The fluid in a feed: its temperature, its density and its mass flux between two pressures."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lrejax.campaign.flow.bins import Bins, unit_of
from lrejax.campaign.flow.feeds import Passage
from lrejax.campaign.flow.results import Z90
from lrejax.components.fluid.flow_laws import mass_flux
from lrejax.errors import InputError
from lrejax.telemetry.run import Channel
from lrejax.thermo import fluids
from lrejax.thermo.stored import as_liquid, usual_temperature
from lrejax.units import STANDARD_ATMOSPHERE, convert, standard_spelling

# K: how well a temperature is known if it was measured or given, if it is the engine file's, and if neither.
MEASURED, FROM_FILE, ASSUMED = 1.0, 3.0, 7.0
# K: below the first, the weather does not matter. Nitrous oxide may be chilled as far as the second.
_CRYOGENIC, _CHILLED = 150.0, 253.0
# A thermometer further than this share from the fluid's usual temperature is unplugged.
_PLAUSIBLE = 0.25
# A standard volume's own unit, and the temperature (K) at which it is counted.
_STANDARD_VOLUMES = {"slpm": ("L/min", 273.15), "scfm": ("ft^3/min", 288.71)}


def flux_of(fluid: Any, upstream: Any, downstream: Any, temperature: Any) -> np.ndarray:
    """`mass_flux` as a vector. JAX compiles for each length, so it is given only powers of two."""
    count = np.size(upstream)
    padded = (np.resize(x, max(1024, 1 << count.bit_length())) for x in (upstream, downstream, temperature))
    return np.asarray(mass_flux(fluid, *padded))[:count]


@dataclass(frozen=True)
class Stream:
    """`temperature` is in K, with its standard `deviation`. NaN stands for the fluid's usual one."""

    fluid: Any
    temperature: float
    deviation: float

    @property
    def name(self) -> str:
        return str(self.fluid.propellant.name)

    @property
    def temperature_step(self) -> float:
        """One standard deviation, away from the nearer change of phase."""
        return -self.deviation if isinstance(self.fluid, fluids.VolatileLiquid) else self.deviation

    def settled(self, pressure: float, logged: float) -> "Stream":
        """With the best temperature there is: one given, the `logged` one, the engine's, or the usual one.

        A liquid that can boil at the supply's `pressure` is taken to be about to, though it may be chilled.
        """
        usual = float(usual_temperature(self.fluid, pressure))
        if self.deviation > MEASURED and abs(logged - usual) < _PLAUSIBLE * usual:
            return Stream(self.fluid, logged, MEASURED)
        if np.isfinite(self.temperature):
            liquid = float(as_liquid(self.fluid, pressure, self.temperature))
            return replace(self, temperature=liquid) if self.deviation > MEASURED else self
        if usual < _CRYOGENIC:
            return Stream(self.fluid, usual, FROM_FILE)
        chill = (usual - _CHILLED) / Z90 * isinstance(self.fluid, fluids.VolatileLiquid)
        return Stream(self.fluid, usual, max(self.deviation, chill))

    def density(self, pressure: float) -> float:
        return float(fluids.density(self.fluid, pressure, self.temperature))

    def flux(self, passage: Passage, upstream: Any, downstream: Any, warmer: Any = 0.0) -> np.ndarray:
        """kg/(s m²). A venturi's area is its throat's, where the pressure is lowest."""
        temperature = np.broadcast_to(self.temperature + warmer, np.shape(upstream))
        if passage.recovery is not None:
            chokes = isinstance(self.fluid, fluids.VolatileLiquid | fluids.PerfectGas)
            vapor = 0.0 if chokes else np.asarray(self.fluid.vapor_pressure(temperature))
            downstream = np.maximum(upstream - (upstream - downstream) / (1 - passage.recovery), vapor)
        return flux_of(self.fluid, upstream, downstream, temperature)

    def mass_flow(self, bins: Bins, meter: Channel, pressure: float) -> np.ndarray:
        """A meter's readings in kg/s. One that counts volume does so at `pressure`."""
        values, unit = bins.mean(meter), standard_spelling(unit_of(meter))
        if unit in _STANDARD_VOLUMES:
            volume, standard = _STANDARD_VOLUMES[unit]
            density = float(fluids.density(self.fluid, STANDARD_ATMOSPHERE, standard))
            return convert(values, volume, "m^3/s") * density
        try:
            return convert(values, unit, "kg/s")
        except InputError:
            try:
                return convert(values, unit, "m^3/s") * self.density(pressure)
            except InputError:
                raise InputError(
                    f"'{meter.name}' is in {unit}, which is no flow. Give its scale in a channel map."
                ) from None
