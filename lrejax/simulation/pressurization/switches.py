"""The times at which a solenoid toggled."""

import jax.numpy as jnp
from jax import Array

from lrejax.engine.engine import is_traced
from lrejax.errors import InputError
from lrejax.simulation.results import Firing


def switch_times(firing: Firing, count: int | None = None, *, valve: str = "solenoid") -> Array:
    """The times (s) of the first `count` toggles, by default of all; the first is an opening.

    They are the events' own times, not the samples', and have derivatives. Under `jit` or `vmap` the count
    must be given, and a toggle that did not happen is NaN. So is one that the samples are too far apart to
    hold, which raises instead where the firing is concrete.
    """
    toggles = firing[f"{valve}.toggles"]
    concrete = not is_traced(toggles)
    if count is None and not concrete:
        raise InputError("Give the count of switch times, which sets their shape under jit, vmap or grad.")
    numbers = jnp.arange(1, 1 + (int(jnp.nanmax(toggles, initial=0)) if count is None else count))
    sample = jnp.argmax(toggles >= numbers[:, None], axis=1)
    later = toggles[sample] - numbers
    if concrete and jnp.any(later > 1):
        raise InputError(f"{valve} toggled more than twice between two samples. Simulate at closer times.")
    opened, shut = (firing[f"{valve}.{name}"][sample] for name in ("last_opened", "last_shut"))
    return jnp.where((later >= 0) & (later <= 1), jnp.where(numbers % 2 == 1, opened, shut), jnp.nan)
