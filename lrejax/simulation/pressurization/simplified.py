"""The bang-bang cycle from the ideal gas law alone: Eq. 32 to 34 of the paper."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from lrejax.engine.engine import Engine


class Cycle(NamedTuple):
    """The rates (Pa/s) are both positive in a cycle. The `period` (s) is infinite if there is none."""

    rise_rate: Array
    fall_rate: Array
    period: Array


def simplified_cycle(
    *,
    gas_flow: Any,
    drain_rate: Any,
    temperature: Any,
    volume: Any,
    pressure: Any,
    band: Any,
    gas_constant: Any,
    warming: Any = 0.0,
) -> Cycle:
    """The first cycle of an ullage that gets `gas_flow` (kg/s) with the valve open, and none with it shut.

    The ullage's `volume` grows at `drain_rate` (m³/s), and its `temperature` at `warming` (K/s). All are SI,
    and arrays broadcast. The first four are the inputs of the paper's study.
    """
    fall = jnp.asarray(pressure * (drain_rate / volume - warming / temperature))
    rise = gas_constant * temperature * gas_flow / volume - fall
    cycles = (rise > 0) & (fall > 0)
    period = band / jnp.where(cycles, rise, 1) + band / jnp.where(cycles, fall, 1)
    return Cycle(rise, fall, jnp.where(cycles, period, jnp.inf))


def cycle_inputs(plant: Engine) -> dict[str, Any]:
    """The arguments of `simplified_cycle` for a plant at its first moment."""
    parts = plant.design.network.assemble(plant.parameters, settled=True).components
    tank, solenoid = parts["fuel_tank"], parts["solenoid"]
    return {
        "gas_flow": sum(line.open_flow for line in tank.attached("downstream")),
        "drain_rate": tank.flow / tank.liquid_density,
        "temperature": solenoid.upstream.temperature,
        "volume": tank.ullage_volume,
        "pressure": solenoid.set_point,
        "band": solenoid.band,
        "gas_constant": tank.pressurant.gas_constant,
    }
