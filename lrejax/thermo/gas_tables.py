"""The node values of a combustion gas's tables, computed by the equilibrium solver and kept on disk."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array

from lrejax.errors import SolveError
from lrejax.thermo.caching import cached
from lrejax.thermo.combustion import Combustion, CombustionStatus, Feed, Pair, performance
from lrejax.thermo.equilibrium import Mixture, equilibrate, first_guess
from lrejax.thermo.expansion import ideal_exit_pressure
from lrejax.thermo.interface import LOWEST_GAMMA
from lrejax.thermo.reactants import MOLAR_GAS_CONSTANT, Reactant
from lrejax.thermo.species import LOWEST_TEMPERATURE
from lrejax.thermo.splines import root_of_magnitude
from lrejax.thermo.transport import VISCOSITY_EXPONENT, mixture_transport

FRACTION_CELLS, PRESSURE_CELLS = 160, 6
HIGHEST_PRESSURE = 60e6
_LOWEST_NODE = 5e3  # Pa: the chemistry at any lower pressure is this one's
_ROOTS = np.linspace(_LOWEST_NODE**0.125, HIGHEST_PRESSURE**0.125, PRESSURE_CELLS + 1)
# The solver needs a trace of every element.
FRACTIONS = np.linspace(0, 1, FRACTION_CELLS + 1).clip(1e-6, 1 - 1e-6)

COLDEST_REFERENCE = 600.0
_PROBE = 50.0  # K: slopes are secants over this far to either side
WARMING_RANGE = 400.0  # K: the gas constant and gamma follow their slopes for about this far
ENTHALPY_RANGE = 2e6  # J/kg: the same for the thrust coefficient
_AREA_SPREAD = 1.5


def coordinates(pressure: Array, oxidizer_fraction: Array) -> tuple[Array, Array]:
    root = root_of_magnitude(pressure, _LOWEST_NODE, 3)
    return oxidizer_fraction * FRACTION_CELLS, (root - _ROOTS[0]) * (1 / (_ROOTS[1] - _ROOTS[0]))


def saturate(value: Array, limit: float) -> Array:
    """Near zero this is value/limit, and it never passes ±1."""
    return value / jnp.sqrt(value * value + limit * limit)


def widening(area_ratio: Any, nominal: float) -> Any:
    """About half of ln(area_ratio/nominal), and bounded."""
    return (area_ratio - nominal) / (abs(area_ratio) + nominal)


def smooth_step(position: ArrayLike) -> np.ndarray:
    t = np.asarray(position).clip(0, 1)
    return t**3 * (10 - 15 * t + 6 * t**2)


def flow_function(gamma: np.ndarray) -> np.ndarray:
    """Vandenkerckhove's Γ, in c* = √(RT)/Γ."""
    return np.sqrt(gamma) * (2 / (gamma + 1)) ** ((gamma + 1) / (2 * (gamma - 1)))


def ideal_thrust_coefficient(gamma: np.ndarray, area_ratio: float) -> np.ndarray:
    """In vacuum, for a gas of constant `gamma`."""
    ratio = np.exp(jax.jit(ideal_exit_pressure)(gamma, area_ratio))
    speed = np.sqrt(2 * gamma / (gamma - 1) * (1 - ratio ** ((gamma - 1) / gamma)))
    return flow_function(gamma) * speed + ratio * area_ratio


def area_nodes(nominal: float) -> list[float]:
    middle = max(nominal, 1.01)
    return [max(middle / _AREA_SPREAD, 1.0), middle, middle * _AREA_SPREAD]


def through_area_nodes(nominal: float, coefficients: list[np.ndarray]) -> np.ndarray:
    """The quadratic in `widening` through thrust coefficients at `area_nodes`, terms along a last axis."""
    powers = np.vander([widening(node, nominal) for node in area_nodes(nominal)], increasing=True)
    return np.stack(coefficients, axis=-1) @ np.linalg.inv(powers).T


def _feed(enthalpy: ArrayLike, area_ratio: float) -> Feed:
    return Feed._make(np.broadcast_arrays(FRACTIONS[:, None], _ROOTS**8, enthalpy, np.float64(area_ratio)))


@jax.jit
def _heat_to_reference(pair: Pair, feed: Feed) -> tuple[Array, ...]:
    """The enthalpy that brings the products to the coldest reference state, and their frozen cp there."""
    products, adiabatic = pair.products, pair.conditions(jax.tree.map(jnp.ravel, feed))
    conditions = adiabatic._replace(target=jnp.full_like(adiabatic.target, COLDEST_REFERENCE))
    state, converged = equilibrate(
        products, "temperature", conditions, first_guess(products, conditions.elements)
    )
    mixture = Mixture(products, state, conditions)
    heat = jnp.where(converged, mixture.enthalpy - adiabatic.target, jnp.nan)
    return tuple(
        MOLAR_GAS_CONSTANT * x.reshape(feed.pressure.shape) for x in (heat, mixture.frozen_heat_capacity)
    )


class _Reference:
    """The states about which the tables are linear: adiabatic, or heated where that would be too cold."""

    def __init__(self, oxidizer: Reactant, fuel: Reactant) -> None:
        self.names, self.pair = f"{oxidizer.formula} and {fuel.formula}", Pair(oxidizer, fuel)
        heat, specific_heat = map(np.asarray, _heat_to_reference(self.pair, _feed(0.0, 1.0)))
        width = 100.0 * specific_heat
        self.enthalpy = np.maximum(heat, 0) + np.maximum(width - abs(heat), 0) ** 3 / (6 * width**2)
        self.gas = self.solve(0.0, 1.0)
        self.probe = _PROBE * self.gas.specific_heat

    def solve(self, heat: ArrayLike, area_ratio: float) -> Combustion:
        # Steam is taken to stay supersaturated, as it largely does in the short time of a nozzle.
        gas = jax.device_get(performance(self.pair, False, _feed(self.enthalpy + heat, area_ratio)))
        for status in (
            CombustionStatus.CHAMBER_OUT_OF_RANGE,
            CombustionStatus.NOT_CONVERGED,
            CombustionStatus.BAD_INPUT,
        ):
            if np.any(gas.status == status):
                raise SolveError(f"No table can be made for {self.names}. {status.message}")
        return gas


def _effective_gamma(gas: Combustion) -> np.ndarray:
    """The exponent with which the ideal formula gives the gas's c*."""
    gammas = np.linspace(LOWEST_GAMMA, 1.8, 2000)
    return np.interp(np.sqrt(gas.gas_constant * gas.temperature) / gas.cstar, flow_function(gammas), gammas)


def _gas_nodes(oxidizer: Reactant, fuel: Reactant) -> np.ndarray:
    reference = _Reference(oxidizer, fuel)
    gas, cold, hot = (
        reference.gas,
        reference.solve(-reference.probe, 1.0),
        reference.solve(reference.probe, 1.0),
    )
    rise = hot.temperature - cold.temperature
    heating = rise / (2 * reference.probe)
    gamma = _effective_gamma(gas)
    # These limits keep the gas constant positive and gamma above its floor at any enthalpy.
    constant_limit, gamma_limit = 0.5 * gas.gas_constant, 0.7 * (gamma - LOWEST_GAMMA)
    constant_slope = np.clip((hot.gas_constant - cold.gas_constant) / rise * WARMING_RANGE, 0, constant_limit)
    gamma_slope = (_effective_gamma(hot) - _effective_gamma(cold)) / rise * WARMING_RANGE
    fields = [
        gas.temperature,
        -reference.enthalpy * heating,
        heating,
        gas.gas_constant,
        constant_slope,
        gamma,
    ]
    return np.stack([*fields, np.clip(gamma_slope, -gamma_limit, gamma_limit)], axis=-1)


def _nozzle_nodes(oxidizer: Reactant, fuel: Reactant, nominal: float) -> np.ndarray:
    reference = _Reference(oxidizer, fuel)

    def coefficient(heat: ArrayLike, area_ratio: float) -> np.ndarray:
        gas = reference.solve(heat, area_ratio)
        ideal = ideal_thrust_coefficient(_effective_gamma(gas), area_ratio)
        # Below the species data the solver's answer is an extrapolation, which gives way to the ideal gas.
        trust = smooth_step(2 * np.asarray(gas.exit_temperature) / LOWEST_TEMPERATURE - 1)
        return np.where(trust > 0, ideal + trust * (gas.thrust_coefficient_vacuum - ideal), ideal)

    terms = through_area_nodes(nominal, [coefficient(0.0, node) for node in area_nodes(nominal)])
    change = coefficient(reference.probe, nominal) - coefficient(-reference.probe, nominal)
    adiabatic = smooth_step((reference.gas.temperature - COLDEST_REFERENCE) / 200)
    return np.dstack([terms, adiabatic * change / (2 * reference.probe) * ENTHALPY_RANGE])


def _transport_nodes(oxidizer: Reactant, fuel: Reactant) -> np.ndarray:
    reference = _Reference(oxidizer, fuel)
    gas, products = reference.gas, reference.pair.products
    temperature, shares = np.asarray(gas.temperature), jax.tree.map(np.asarray, gas.mole_fractions)
    viscosity, conductivity = mixture_transport(shares, temperature)
    # Graphite is left out. The gases' heat capacities are counted from it, so it is added back.
    *capacities, graphite = np.asarray(products.standard_state(jnp.log(temperature).ravel())[0])
    moles = np.stack([shares[name].ravel() for name in products.names])
    molar = np.average(capacities + np.outer(products.carbon_atoms, graphite), axis=0, weights=moles)
    specific_heat = gas.gas_constant * molar.reshape(temperature.shape)
    prandtl = viscosity * specific_heat / conductivity
    return np.stack([viscosity / temperature**VISCOSITY_EXPONENT, specific_heat, prandtl], axis=-1)


def gas_nodes(oxidizer: Reactant, fuel: Reactant) -> np.ndarray:
    """By oxidiser fraction and pressure: the reference temperature, the warming at zero enthalpy, 1/cp,
    the gas constant and its slope, and gamma and its slope. The slopes multiply the saturated warming.
    """
    return cached(_gas_nodes, oxidizer, fuel)


def transport_nodes(oxidizer: Reactant, fuel: Reactant) -> np.ndarray:
    """By oxidiser fraction and pressure, with the composition frozen: the viscosity over the temperature to
    the power `VISCOSITY_EXPONENT`, cp, and the Prandtl number.
    """
    return cached(_transport_nodes, oxidizer, fuel)


def nozzle_nodes(oxidizer: Reactant, fuel: Reactant, nominal: float) -> np.ndarray:
    """By oxidiser fraction and pressure: the vacuum thrust coefficient's three terms in `widening`, and its
    slope with the saturated enthalpy.
    """
    return cached(_nozzle_nodes, oxidizer, fuel, nominal)
