"""How much room propellant takes when it enters a chamber and does not burn."""

from typing import Any

import jax.numpy as jnp

from lrejax.components.base import Scalar
from lrejax.components.fluid.flow_laws import smooth_step
from lrejax.thermo.fluids import CombustionGas, Liquid, PerfectGas

# K: a wall boils a liquid fully once it is this much warmer than the boiling point.
_WALL_SUPERHEAT = 30.0


def unlit_flow_work(source: Any, chamber: Any) -> Scalar:
    """p/ρ in J/kg, at the chamber's pressure, of the fluid from the node `source`.

    A gas keeps its own. A liquid flashes to its boiling point T_b, which leaves the share
    x = 1 - exp(-c_p (T - T_b)/L) as vapour. If the wall is warmer than T_b, the chamber's `evaporation` is
    the share of the rest that boils too. Then p/ρ = x R T_b + p/ρ_liquid.
    """
    if isinstance(source.fluid, CombustionGas | PerfectGas):
        return source.pressure / source.density
    liquid = source.fluid.propellant
    constant = liquid.reactant.gas_constant
    boiling = liquid.boiling_point(chamber.pressure)
    latent = constant * liquid.boiling_slope * liquid.reactant.temperature
    left = jnp.exp(-liquid.specific_heat / latent * jnp.maximum(source.properties.temperature - boiling, 0))
    warm = smooth_step((chamber.wall_temperature - boiling) / _WALL_SUPERHEAT)
    work = (1 - left * (1 - chamber.evaporation * warm)) * constant * boiling
    if not isinstance(source.fluid, Liquid):
        work = jnp.maximum(work, source.pressure * (1 / source.density - 1 / liquid.density))
    return work + chamber.pressure / liquid.density
