"""Dormand and Prince's explicit step of order 5, for many problems side by side."""

from collections.abc import Callable, Iterable

import diffrax
import jax.numpy as jnp
from jax import Array

_TABLEAU = diffrax.Dopri5.tableau
# Hairer's weights for the term that raises the Hermite cubic to order 4.
_QUARTIC = (
    -12715105075 / 11282082432,
    0.0,
    87487479700 / 32700410799,
    -10690763975 / 1880347072,
    701980252875 / 199316789632,
    -1453857185 / 822651844,
    69997945 / 29380423,
)


def dormand_prince(
    field: Callable[[Array, Array], Array], t0: Array, t1: Array, state: Array, rates: Array
) -> tuple[Array, Array]:
    """The four terms of the step's cubic with a fifth, of weight s²(1 - s)², and the step's error."""
    length, stages = t1 - t0, [rates]

    def combined(weights: Iterable[float]) -> Array:
        return length * sum(weight * stage for weight, stage in zip(weights, stages, strict=True) if weight)

    for share, weights in zip(_TABLEAU.c, _TABLEAU.a_lower, strict=True):
        change = combined(weights)
        stages.append(field(t0 + share * length, state + change))
    bend = length * stages[0] - change
    twist = change - length * stages[-1] - bend
    return jnp.stack([state, state + change, bend, twist, combined(_QUARTIC)]), combined(_TABLEAU.b_error)
