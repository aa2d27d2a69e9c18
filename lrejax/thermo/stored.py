"""Which fluid stands for a propellant in tanks and lines, and the states in which it can be stored."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array

from lrejax.errors import InputError
from lrejax.thermo.liquid import Liquid
from lrejax.thermo.perfect_gas import PerfectGas
from lrejax.thermo.reactants import PROPELLANTS, Propellant, Reactant, propellant
from lrejax.thermo.real import RealFluid
from lrejax.thermo.volatile import VolatileLiquid, saturation_fits

StoredFluid = Liquid | PerfectGas | RealFluid


def stored_fluid(substance: Propellant) -> StoredFluid:
    """A new fluid each time: a network tells fluids apart by identity."""
    if substance.gaseous:
        return PerfectGas(substance)
    volatile = substance in PROPELLANTS and substance.reactant.formula in saturation_fits()
    return VolatileLiquid(substance) if volatile else Liquid(substance)


_shared = functools.cache(stored_fluid)


def fluid(given: str | StoredFluid) -> StoredFluid:
    """A built-in fluid by name: any propellant, "water", "nitrogen" or "GOX"."""
    return _shared(propellant(given)) if isinstance(given, str) else given


def as_liquid(held: StoredFluid, pressure: ArrayLike, temperature: ArrayLike) -> Any:
    """The temperature, or a volatile liquid's boiling point where that is lower."""
    return (
        jnp.minimum(temperature, held.boiling_point(pressure))
        if isinstance(held, VolatileLiquid)
        else temperature
    )


def usual_temperature(held: StoredFluid, pressure: ArrayLike) -> Any:
    """That at which the fluid is defined, if it is still a liquid there."""
    return as_liquid(held, pressure, held.propellant.reactant.temperature)


def phase_limits(held: StoredFluid, temperature: Any) -> dict[str, Any]:
    """Conditions on the temperature, each under words that name the state in which it fails."""
    name, (freezing, critical) = held.propellant.name, held.propellant.liquid_range
    if isinstance(held, PerfectGas):
        return {
            f"{name} below its critical point, {critical:g} K, where it can condense": temperature > critical
        }
    limits = {f"frozen {name}: it melts at {freezing:g} K": temperature >= freezing} if freezing else {}
    if isinstance(held, Liquid) and critical < np.inf:
        formula = held.propellant.reactant.formula
        gas = "".join(
            f" (the gas is {x.name})" for x in PROPELLANTS if x.gaseous and x.reactant.formula == formula
        )
        limits[f"supercritical {name}: it is no liquid above {critical:g} K{gas}"] = temperature < critical
    return limits


def checked_temperature(held: StoredFluid, pressure: ArrayLike, temperature: ArrayLike | None) -> Any:
    """The temperature, or the usual one. Gaps (NaN) and traced values pass unchecked."""
    if temperature is None:
        return usual_temperature(held, pressure)
    if not isinstance(temperature, jax.core.Tracer):
        temperature = np.asarray(temperature, float)
        for words, holds in phase_limits(held, temperature).items():
            if (wrong := temperature[~holds & ~np.isnan(temperature)]).size:
                raise InputError(f"At {wrong[0]:g} K this is {words}.")
    return temperature


def sensible_heat(given: str | Reactant | Propellant, temperature: ArrayLike) -> Array:
    """J/kg that take a propellant from the temperature at which it is defined to this one."""
    if isinstance(given, Reactant):
        raise InputError(
            f"{given.formula} has no specific heat. Give its enthalpy at its temperature instead."
        )
    held = fluid(given) if isinstance(given, str) else stored_fluid(given)
    defined = held.propellant.reactant.temperature
    return held.enthalpy(0.0, checked_temperature(held, 0.0, temperature)) - held.enthalpy(0.0, defined)


def density(given: str | StoredFluid, pressure: ArrayLike, temperature: ArrayLike | None = None) -> Array:
    """kg/m³ at absolute pressures (Pa) and temperatures (K), which broadcast."""
    held, pressure = fluid(given), jnp.asarray(pressure, float)
    return _density(held, pressure, checked_temperature(held, pressure, temperature))


@functools.partial(jax.jit, static_argnums=0)
def _density(held: StoredFluid, pressure: Array, temperature: Array) -> Array:
    return held.properties(pressure, held.enthalpy(pressure, temperature)).density
