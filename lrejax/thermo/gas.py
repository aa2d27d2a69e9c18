"""The products of two propellants as an ideal gas, from smooth tables of their equilibrium."""

import functools
import math

import jax
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array

from lrejax.errors import InputError
from lrejax.thermo import gas_tables as tables
from lrejax.thermo.caching import cached
from lrejax.thermo.interface import Properties, floats, smooth_floor
from lrejax.thermo.measured import MeasuredGas
from lrejax.thermo.reactants import Propellant
from lrejax.thermo.species import HIGHEST_TEMPERATURE
from lrejax.thermo.splines import Spline
from lrejax.thermo.transport import VISCOSITY_EXPONENT

_COLDEST = 100.0  # K: the temperature given to propellant that has not burnt, unless its fuel is colder
_FRACTION_SLACK = 1 / tables.FRACTION_CELLS  # an integrator may overshoot 0 or 1 a little


class Nozzle:
    """The thrust coefficient of one gas, for area ratios within a factor of about 1.6 of `area_ratio`."""

    def __init__(self, nodes: np.ndarray, area_ratio: float) -> None:
        self.area_ratio, self._table = area_ratio, Spline.through(nodes)

    @functools.partial(jax.jit, static_argnums=0)
    def thrust_coefficient(
        self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike, area_ratio: ArrayLike
    ) -> Array:
        """In vacuum, with the composition shifting."""
        pressure, enthalpy, fraction, area_ratio = floats(pressure, enthalpy, oxidizer_fraction, area_ratio)
        nominal, slope, curvature, heating = self._table(*tables.coordinates(pressure, fraction))
        wider = tables.widening(area_ratio, self.area_ratio)
        return (
            nominal
            + wider * (slope + wider * curvature)
            + heating * tables.saturate(enthalpy, tables.ENTHALPY_RANGE)
        )


class CombustionGas:
    """Burnt gas at any oxidiser fraction from 0 to 1. Make one with `combustion_gas`.

    The temperature is linear in enthalpy, with equilibrium's cp. `gamma` is the exponent for which
    c* = √(RT)/Γ(γ) is that of shifting equilibrium.
    """

    def __init__(self, oxidizer: Propellant, fuel: Propellant, measured: MeasuredGas | None) -> None:
        self.oxidizer, self.fuel, self.measured = oxidizer, fuel, measured
        self._nozzles: dict[float, Nozzle] = {}
        nodes = tables.gas_nodes(oxidizer.reactant, fuel.reactant)
        self._overlay = None if measured is None else measured.overlay(nodes)
        if self._overlay is not None:
            values, weight = self._overlay
            nodes = nodes + weight * (values - nodes)
        self._table = Spline.through(nodes)

    @functools.partial(jax.jit, static_argnums=0)
    def properties(
        self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike
    ) -> Properties:
        pressure, enthalpy, fraction = floats(pressure, enthalpy, oxidizer_fraction)
        fields = self._table(*tables.coordinates(pressure, fraction))
        reference, offset, heating, constant, constant_slope, gamma, gamma_slope = fields
        warming = offset + heating * enthalpy
        # A floor above cold hydrogen's own temperature would let it drive a turbine for nothing.
        coldest = min(_COLDEST, self.fuel.reactant.temperature)
        temperature = smooth_floor(reference + warming, coldest, coldest / 5)
        shift = tables.saturate(warming, tables.WARMING_RANGE)
        density = pressure / ((constant + constant_slope * shift) * temperature)
        return Properties(density, temperature, gamma + gamma_slope * shift)

    @functools.partial(jax.jit, static_argnums=0)
    def covers(self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike) -> Array:
        """Positive pressures up to 60 MPa, and temperatures up to 6,000 K."""
        pressure, enthalpy, fraction = floats(pressure, enthalpy, oxidizer_fraction)
        inside = (
            (pressure > 0)
            & (pressure <= tables.HIGHEST_PRESSURE)
            & (abs(fraction - 0.5) < 0.5 + _FRACTION_SLACK)
        )
        return inside & (self.properties(pressure, enthalpy, fraction).temperature < HIGHEST_TEMPERATURE)

    @functools.cached_property
    def _transport(self) -> Spline:
        with jax.core.eval_context():
            return Spline.through(tables.transport_nodes(self.oxidizer.reactant, self.fuel.reactant))

    @functools.partial(jax.jit, static_argnums=0)
    def transport(
        self, pressure: ArrayLike, temperature: ArrayLike, oxidizer_fraction: ArrayLike
    ) -> tuple[Array, Array, Array]:
        """The viscosity (Pa s), cp (J/(kg K)) and Prandtl number, with the flame's composition frozen."""
        pressure, temperature, fraction = floats(pressure, temperature, oxidizer_fraction)
        viscosity, specific_heat, prandtl = self._transport(*tables.coordinates(pressure, fraction))
        return viscosity * temperature**VISCOSITY_EXPONENT, specific_heat, prandtl

    def nozzle(self, area_ratio: float) -> Nozzle:
        if not 1 <= (area_ratio := float(area_ratio)) < math.inf:
            raise InputError(f"A nozzle's area ratio must be at least 1, not {area_ratio:g}.")
        if area_ratio not in self._nozzles:
            with jax.core.eval_context():
                self._nozzles[area_ratio] = Nozzle(self._nozzle_nodes(area_ratio), area_ratio)
        return self._nozzles[area_ratio]

    def _nozzle_nodes(self, area_ratio: float) -> np.ndarray:
        nodes = tables.nozzle_nodes(self.oxidizer.reactant, self.fuel.reactant, area_ratio)
        if self._overlay is None:
            return nodes
        values, weight = self._overlay
        ideal = cached(_ideal_nozzle_nodes, values[:, 0, 5].tolist(), area_ratio)
        return nodes + weight * (ideal - nodes)


def _ideal_nozzle_nodes(gammas: list[float], area_ratio: float) -> np.ndarray:
    """As `nozzle_nodes`, for a constant gamma at each oxidiser fraction."""
    gamma = np.array(gammas)[:, None]
    coefficients = [tables.ideal_thrust_coefficient(gamma, node) for node in tables.area_nodes(area_ratio)]
    return np.dstack([tables.through_area_nodes(area_ratio, coefficients), np.zeros_like(gamma)])


_gases = functools.cache(CombustionGas)


def combustion_gas(
    oxidizer: Propellant, fuel: Propellant, measured: MeasuredGas | None = None
) -> CombustionGas:
    """The gas that two propellants burn to. Its table takes seconds to make, and is kept on disk."""
    # The table is a constant even where an engine is loaded inside a traced function.
    with jax.core.eval_context():
        return _gases(oxidizer, fuel, measured)
