"""What every fluid of an engine offers.

`enthalpy` is in J/kg above the propellants' reference state, so stored propellant is near zero and a
mixture's is the sum by mass. `oxidizer_fraction` is the oxidiser's share of the mass. Every method is
elementwise, and its values and derivatives stay finite outside the range that `covers` accepts.
"""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array

LOWEST_GAMMA = 1.05


class Properties(NamedTuple):
    density: Array
    temperature: Array
    gamma: Array  # the isentropic exponent, ρc²/p, kept above LOWEST_GAMMA


class Fluid(Protocol):
    def properties(
        self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike
    ) -> Properties: ...

    def covers(self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike) -> Array: ...


def floats(*values: ArrayLike) -> list[Array]:
    return jnp.broadcast_arrays(*(jnp.asarray(value, float) for value in values))


def smooth_floor(value: Array, floor: float, width: float) -> Array:
    """max(value, floor) with a rounded corner. It lies width²/(4 × distance from the corner) too high."""
    excess = value - floor
    return floor + 0.5 * (excess + jnp.sqrt(excess * excess + width * width))
