"""Hydrogen, oxygen, methane, nitrogen and nitrous oxide as real fluids: liquid, boiling and gas."""

import functools
from dataclasses import dataclass
from importlib import resources

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array

from lrejax.errors import InputError
from lrejax.storage import load_archive
from lrejax.thermo.boiling import Boiling, bounded, lagging
from lrejax.thermo.interface import LOWEST_GAMMA, Properties, floats, smooth_floor
from lrejax.thermo.reactants import Propellant, count_atoms
from lrejax.thermo.splines import Spline, pchip, root_of_magnitude

FORMAT = 1
TABLES = {"H2": "hydrogen", "O2": "oxygen", "CH4": "methane", "N2": "nitrogen", "N2O": "nitrous_oxide"}
LOWEST_PRESSURE, HIGHEST_PRESSURE, HIGHEST_TEMPERATURE = 10.0, 70e6, 1000.0
_ONSET_CELLS = 96


@dataclass(frozen=True)
class Axis:
    """A table's coordinate, uniform in 1/(value − pole): the cells are finest at the low end."""

    low: float
    high: float
    pole: float
    cells: int

    def __call__(self, value: Array) -> Array:
        stretch = self.cells * (self.high - self.pole) / (self.high - self.low)
        return stretch - stretch * (self.low - self.pole) / (value - self.pole)


class RealFluid:
    """A pure fluid from splines fitted to CoolProp. Make one with `real_fluid`.

    Inside the dome the phases are a homogeneous mixture. The single-phase surface blends into that mixture
    just inside the dome's edge, so a barely subcooled liquid keeps its own density and stiffness.
    """

    def __init__(self, propellant: Propellant, table: str) -> None:
        with resources.as_file(resources.files("lrejax.thermo") / "data" / f"{table}.npz") as path:
            header, arrays = load_archive(path, "fluid table", FORMAT)
        self.propellant = propellant
        self.critical_pressure: float = header["critical_pressure"]
        self.critical_temperature: float = header["critical_temperature"]
        self.triple_temperature: float = header["triple_temperature"]
        self._pressure, self._enthalpy, self._temperature, self._boiling = (
            Axis(*header["axes"][name]) for name in ("pressure", "enthalpy", "temperature", "boiling")
        )
        self._dome_start, self._dome_step = header["dome_roots"]
        self._surface, self._liquid, self._vapor = (
            Spline(arrays[name].astype(float)) for name in ("surface", "liquid", "vapor")
        )
        self._dome, self._boiling_curve = Spline.through(arrays["dome"]), Spline.through(arrays["boiling"])
        self._dome_nodes = arrays["dome"]
        temperatures, enthalpies = arrays["saturated_liquid"]
        if not temperatures[0] <= (stored := propellant.reactant.temperature) <= temperatures[-1]:
            raise InputError(
                f"{propellant.name} is no liquid at {stored:g} K. "
                f"Give its reactant a temperature from {temperatures[0]:.1f} to {temperatures[-1]:.1f} K."
            )
        self._zero = float(np.interp(stored, temperatures, enthalpies))

    def _saturated(self, pressure: Array) -> list[Array]:
        return self._dome((root_of_magnitude(pressure, 0.0, 3) - self._dome_start) * (1 / self._dome_step))

    @functools.partial(jax.jit, static_argnums=0)
    def properties(
        self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike = 0.0
    ) -> Properties:
        pressure, enthalpy = floats(pressure, enthalpy)
        pressure, enthalpy = smooth_floor(pressure, LOWEST_PRESSURE, 20.0), enthalpy + self._zero
        tabled = jax.lax.clamp(self._enthalpy.low, enthalpy, self._enthalpy.high)
        density, coldness, sound_squared = self._surface(self._pressure(pressure), self._enthalpy(tabled))
        # Past the table's end the fluid must still yield to pressure, or a solver's trial step is singular.
        density += 1e-5 * jnp.maximum(pressure - self._pressure.high, 0.0)
        boils_at, per_latent_heat, volume, work, boiling_coldness, sharpness = self._saturated(pressure)
        quality = jax.lax.clamp(0.0, (enthalpy - boils_at) * per_latent_heat, 1.0)
        depth = jax.lax.clamp(0.0, sharpness * quality * (1 - quality), 1.0)
        boiling = depth * depth * depth * (10 + depth * (6 * depth - 15))
        single = 1 - boiling
        return Properties(
            density=single * density + boiling / (volume + quality * work / pressure),
            temperature=1 / (single * coldness + boiling * boiling_coldness),
            gamma=smooth_floor(single * density * sound_squared / pressure, LOWEST_GAMMA, 0.02),
        )

    @functools.partial(jax.jit, static_argnums=0)
    def phases(self, pressure: ArrayLike, enthalpy: ArrayLike) -> tuple[Array, Array, Array, Array]:
        """The vapour's share of the mass, the liquid's and the vapour's densities, and the latent heat."""
        pressure, enthalpy = floats(pressure, enthalpy)
        pressure = smooth_floor(pressure, LOWEST_PRESSURE, 20.0)
        boils_at, per_latent_heat, volume, work, *_ = self._saturated(pressure)
        quality = jax.lax.clamp(0.0, (enthalpy + self._zero - boils_at) * per_latent_heat, 1.0)
        return quality, 1 / volume, 1 / (volume + work / pressure), 1 / per_latent_heat

    @functools.partial(jax.jit, static_argnums=0)
    def covers(self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike = 0.0) -> Array:
        """Positive pressures up to 70 MPa, and from the triple point's temperature to 1,000 K.

        Below the triple point's pressure, a fluid may boil colder than that: it is taken not to freeze.
        """
        pressure, enthalpy = floats(pressure, enthalpy)
        temperature = self.properties(pressure, enthalpy).temperature
        thawed = (temperature >= self.triple_temperature) | (
            self.vapor_pressure(temperature) > 0.2 * pressure
        )
        inside = (pressure > 0) & (pressure <= HIGHEST_PRESSURE) & (temperature <= HIGHEST_TEMPERATURE)
        return inside & thawed & (enthalpy + self._zero >= self._enthalpy.low)

    @functools.partial(jax.jit, static_argnums=0, static_argnames="vapor")
    def enthalpy(self, pressure: ArrayLike, temperature: ArrayLike, *, vapor: bool = False) -> Array:
        """Below the critical temperature this is the liquid's enthalpy, or with `vapor` the vapour's.

        At a pressure where that phase cannot exist, it is that phase's at saturation.
        """
        pressure, temperature = floats(pressure, temperature)
        temperature = jnp.maximum(temperature, self._temperature.low)
        saturated = (jnp.minimum if vapor else jnp.maximum)(pressure, self.vapor_pressure(temperature))
        pressure = jnp.where(temperature < self.critical_temperature, saturated, pressure)
        table = self._vapor if vapor else self._liquid
        (scaled,) = table(self._pressure(jnp.maximum(pressure, 0.0)), self._temperature(temperature))
        return scaled * (temperature - self._temperature.pole) - self._zero

    @functools.partial(jax.jit, static_argnums=0)
    def vapor_pressure(self, temperature: ArrayLike) -> Array:
        """Above the critical temperature, this is the critical pressure."""
        temperature = jnp.clip(jnp.asarray(temperature, float), self._boiling.low, self._boiling.high)
        return jnp.exp(self._boiling_curve(self._boiling(temperature))[0])

    @functools.cached_property
    def _onset(self) -> tuple[float, float, Spline]:
        """ln p and the swelling of `boiling` over the enthalpy at saturation, with its first node and step.

        Past the critical enthalpy a fluid would condense, not boil. That lags further still, so the swelling
        fades to nothing at the vapour's highest enthalpy.
        """
        liquid, per_latent_heat, volume, work = self._dome_nodes[:, :4].T
        pressure = (self._dome_start + self._dome_step * np.arange(len(liquid))) ** 8
        quality = (np.gradient(liquid, pressure) - volume) * pressure * per_latent_heat
        swelling = bounded(lagging(self.propellant, quality, work / (pressure * volume)))
        critical, dry = liquid[-1] + 0.5 / per_latent_heat[-1], np.max(liquid + 1 / per_latent_heat)
        top = np.log(self.critical_pressure)
        nodes, step = np.linspace(liquid[0], (3 * dry - critical) / 2, _ONSET_CELLS + 1, retstep=True)
        known = np.vstack(
            [np.column_stack([np.log(pressure), swelling]), (top, swelling[-1]), (top, 0), (top, 0)]
        )
        values = pchip(np.append(liquid, [critical, dry, 2 * dry - critical]), known, nodes)
        return nodes[0] - self._zero, step, Spline.through(values)

    def boiling(self, pressure: ArrayLike, enthalpy: ArrayLike) -> Boiling:
        """Where the isentrope meets the saturation curve. Vapour that is there already is in its density."""
        first, step, curve = self._onset
        pressure, enthalpy = floats(pressure, enthalpy)
        drop = jnp.maximum(pressure - jnp.exp(curve((enthalpy - first) / step)[0]), 0)
        onset, swelling = curve(
            (enthalpy - drop / self.properties(pressure, enthalpy).density - first) / step
        )
        return Boiling(jnp.exp(onset), jnp.maximum(swelling, 0), 0.0)


def table_of(propellant: Propellant) -> str | None:
    atoms = count_atoms(propellant.reactant.formula)
    return next((table for formula, table in TABLES.items() if count_atoms(formula) == atoms), None)


@functools.cache
def real_fluid(propellant: Propellant) -> RealFluid:
    """The tables of a propellant whose formula is H2 (parahydrogen), O2, CH4, N2 or N2O."""
    if (table := table_of(propellant)) is not None:
        return RealFluid(propellant, table)
    raise InputError(f"{propellant.name} has no real-fluid table. LH2, LOX, CH4, LN2 and N2O have one.")
