"""Flow through a restriction, written so that it and its derivatives are finite for any pressures."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from lrejax.components.base import Branch, Node, Scalar
from lrejax.thermo import stored
from lrejax.thermo.boiling import Boiling
from lrejax.thermo.fluids import Liquid, PerfectGas, Properties, RealFluid, StoredFluid, VolatileLiquid
from lrejax.thermo.real import real_fluid, table_of
from lrejax.thermo.volatile import saturation_fits

# Below this pressure drop (Pa) flow is linear in it, where a square root would have an infinite slope.
LAMINAR_DROP = 1e3
# No absolute pressure falls below about half of this (Pa).
PRESSURE_FLOOR = 200.0
# On the way to a throat, the Mach number squared is about this times Δp/(γp): 2 in a liquid, 3 in a gas.
_MACH_SLOPE = 2.7
# A liquid expands as (p + p_∞) vⁿ = constant with this n, and a gas with p_∞ = 0.
_TAIT_EXPONENT = 7.0


def signed_root(value: Scalar, width: Scalar = LAMINAR_DROP) -> Scalar:
    """sign(value) √|value|, made linear within `width` of zero."""
    return value / jnp.sqrt(jnp.sqrt(value * value + width * width))


def smooth_minimum(first: Scalar, second: Scalar, width: Scalar) -> Scalar:
    """The smaller of the two, exactly so once they are `width` apart."""
    overlap = jnp.maximum(width - jnp.abs(first - second), 0)
    return jnp.minimum(first, second) - overlap * overlap / (4 * width)


def smooth_maximum(first: Scalar, second: Scalar, width: Scalar) -> Scalar:
    return -smooth_minimum(-first, -second, width)


def smooth_step(share: Scalar) -> Scalar:
    """0 up to a share of 0, and 1 from a share of 1."""
    share = jnp.clip(share, 0, 1)
    return share * share * (3 - 2 * share)


def rate_limited(wanted: Scalar, most: Scalar) -> Scalar:
    """The speed of an actuator, which never passes ±`most`."""
    return wanted * most / jnp.sqrt(most**2 + wanted**2 + 1e-12)


def liquid_flux(density: Scalar, drop: Scalar) -> Scalar:
    """Bernoulli's mass flow per area."""
    return jnp.sqrt(2 * density) * signed_root(drop)


def gas_flux(pressure: Scalar, density: Scalar, gamma: Scalar, drop: Scalar) -> Scalar:
    """Isentropic mass flow per area, from the upstream state. It chokes, and tends to Bernoulli's law.

    With π the pressure ratio, no lower than the critical (2/(γ+1))^(γ/(γ-1)), the flux squared is
    2ρp γ/(γ-1) π^(2/γ) (1 - π^((γ-1)/γ)).
    """
    exponent = (gamma - 1) / gamma
    critical = jnp.log(2 / (gamma + 1)) / exponent
    logarithm = jnp.maximum(jnp.log(jnp.clip(1 - jnp.abs(drop) / pressure, 1e-9, 1 - 1e-5)), critical)
    ratio, cooling = jnp.exp(logarithm), jnp.exp(exponent * logarithm)
    expansion = ratio / cooling * jnp.sqrt((1 - cooling) / (exponent * (1 - ratio)))
    choked = pressure * (1 - ratio)
    return expansion * liquid_flux(density, jnp.where(logarithm > critical, drop, jnp.sign(drop) * choked))


def flashing_flux(
    pressure: Scalar, density: Scalar, boiling: Boiling, drop: Scalar, gamma: Scalar | None = None
) -> Scalar:
    """Mass flow per area of a fluid that boils once its pressure falls below its vapour pressure p_v.

    The phases move together. At a share δ below p_v the fluid has swollen to 1 + aδ² times its volume, so the
    flux is √(2ρΔp)/(1 + aδ²), and it chokes at the δ where that is greatest. Fluid that arrives below p_v has
    boiled in equilibrium on its way, and is thinner by Leung's ω law. With a `gamma` it also expands as
    a stiffened gas, so that one law runs from a cold liquid past the critical point to a gas.
    """
    onset = smooth_minimum(boiling.pressure, pressure, pressure / 100)
    thinning = 1 + boiling.omega * (boiling.pressure / onset - 1)
    swelling, subcooling = boiling.swelling, pressure / onset - 1
    # The flux is greatest where 3aδ² + 2 `slope` δ = `margin`, which is 1 - M² at the onset.
    slope = 2 * swelling * subcooling
    margin: Scalar = 1.0
    if gamma is not None:
        mach = _MACH_SLOPE * onset / (gamma * pressure)
        slope, margin = slope + mach / 2, jnp.maximum(1 - mach * subcooling, 0)
    limit = onset * (subcooling + margin / (slope + jnp.sqrt(slope**2 + 3 * swelling * margin)))
    felt = jnp.clip(drop, -limit, limit)
    below = jnp.maximum(jnp.abs(felt) / onset - subcooling, 0)
    if gamma is None:
        return liquid_flux(density / thinning, felt) / (1 + swelling * below**2)
    exponent = smooth_minimum(gamma, _TAIT_EXPONENT, 1.0)
    return gas_flux(pressure * gamma / exponent, density, exponent, felt) / (1 + swelling * below**2)


def boils(held: Any, flashes: str = "auto") -> bool:
    """Whether a fluid boils in a passage whose `flashes` is "yes", "no" or "auto": for nitrous oxide only."""
    if not isinstance(held, Liquid | RealFluid) or flashes == "no":
        return False
    real_volatile = isinstance(held, RealFluid) and held.propellant.reactant.formula in saturation_fits()
    return flashes == "yes" or isinstance(held, VolatileLiquid) or real_volatile


def _flux(
    held: Any, pressure: Scalar, enthalpy: Scalar, state: Properties, drop: Scalar, flashes: str
) -> Scalar:
    if boils(held, flashes):
        gamma = None if isinstance(held, Liquid) else state.gamma
        return flashing_flux(pressure, state.density, held.boiling(pressure, enthalpy), drop, gamma)
    if isinstance(held, Liquid):
        return liquid_flux(state.density, drop)
    return gas_flux(pressure, state.density, state.gamma, drop)


def flux(branch: Branch, flashes: str = "auto") -> Scalar:
    """Mass flow per effective area through a branch, in kg/(s m²), from whichever side is upstream."""
    drop, inlet, outlet = branch.pressure_drop, branch.inlet, branch.outlet
    state = inlet.properties._replace(density=inlet.density)
    if branch.mixes_back:
        behind = outlet.properties._replace(density=outlet.density)
        state = Properties(*(jnp.where(drop >= 0, *pair) for pair in zip(state, behind, strict=True)))
    pressure = jnp.maximum(inlet.pressure, outlet.driving_pressure)
    return branch.directed(_flux(inlet.fluid, pressure, inlet.enthalpy, state, drop, flashes))


def spray_flux(inlet: Node, drop: Scalar, flashes: str = "auto") -> Scalar:
    """As `flux`, of the inlet's fluid whichever way it goes. A real fluid boils, or keeps its density."""
    if not (isinstance(inlet.fluid, PerfectGas) or boils(inlet.fluid, flashes)):
        return liquid_flux(inlet.density, drop)
    state = inlet.properties._replace(density=inlet.density)
    return _flux(inlet.fluid, inlet.pressure - jnp.minimum(drop, 0), inlet.enthalpy, state, drop, flashes)


def mass_flux(
    fluid: str | StoredFluid,
    upstream_pressure: ArrayLike,
    downstream_pressure: ArrayLike,
    temperature: ArrayLike | None = None,
    *,
    flashes: bool = False,
) -> Array:
    """Flow per effective area (CdA) through an orifice, valve or injector, in kg/(s m²). Arrays broadcast.

    Pressures are absolute, in Pa, and `temperature` is the upstream one, in K. Left out, it is the fluid's
    own, or nitrous oxide's boiling point where that is lower. A gas chokes, and nitrous oxide flashes.
    With `flashes` any liquid does, as in a nozzle or a long hole, and a cryogen is a real fluid at any state.
    """
    held = stored.fluid(fluid)
    if flashes and type(held) is Liquid and table_of(held.propellant):
        held = real_fluid(held.propellant)
    upstream, downstream = (jnp.asarray(x, float) for x in (upstream_pressure, downstream_pressure))
    temperature = stored.checked_temperature(held, upstream, temperature)
    return _mass_flux(held, "yes" if flashes else "auto", upstream, downstream, temperature)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _mass_flux(
    held: StoredFluid, flashes: str, upstream: Array, downstream: Array, temperature: Array
) -> Array:
    pressure = jnp.maximum(jnp.maximum(upstream, downstream), PRESSURE_FLOOR)
    enthalpy = held.enthalpy(pressure, temperature)
    return _flux(
        held, pressure, enthalpy, held.properties(pressure, enthalpy), upstream - downstream, flashes
    )
