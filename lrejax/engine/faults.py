"""A fault is numbers, not structure, so a batch of different faults is one compilation."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from lrejax.engine.design import Design
from lrejax.engine.engine import Engine, is_traced
from lrejax.engine.sensors import SENSOR_QUANTITIES
from lrejax.errors import InputError
from lrejax.runtime import in_log_density
from lrejax.units import to_si

# A step has no derivative with respect to its time, so every onset takes at least this long (s).
SHORTEST_RAMP = 1e-3
_PATHS: dict[int, str] = {}


def code_of(path: str) -> int:
    """The number that stands for a path, whichever engine it is meant for."""
    code = int.from_bytes(hashlib.sha256(path.encode()).digest()[:6])
    _PATHS[code] = path
    return code


class Fault(eqx.Module):
    """From `onset` (s), over `ramp` (s), a parameter becomes `factor` times its value, plus `offset` (SI).

    With a `period` it is intermittent: present for the first half of each period. A fault on a `delay`
    moves the commands that come after its onset. Every field may be traced, or be an array for `vmap`.
    """

    code: Any
    factor: Any
    offset: Any
    onset: Any
    ramp: Any
    period: Any

    def __init__(
        self,
        path: str,
        *,
        factor: Any = 1.0,
        offset: Any = 0.0,
        onset: Any = 0.0,
        ramp: Any = 0.01,
        period: Any = math.inf,
    ) -> None:
        numbers = jnp if is_traced(factor, offset, onset, ramp, period) or in_log_density() else np
        times = (to_si(time, "s") if isinstance(time, str) else time for time in (onset, ramp, period))
        fields = numbers.broadcast_arrays(*(numbers.asarray(x, float) for x in (factor, offset, *times)))
        self.factor, self.offset, self.onset, self.ramp, self.period = fields
        self.code = np.full(self.factor.shape, code_of(path))
        if numbers is np and not (np.isfinite(fields[:4]).all() and np.all(self.ramp >= 0)):
            raise InputError(f"The fault on {path} needs finite numbers, and a ramp that is not negative.")
        if numbers is np and not np.all(self.period > 2 * np.maximum(self.ramp, SHORTEST_RAMP)):
            raise InputError(f"The period of the fault on {path} must be over twice its ramp.")

    def __repr__(self) -> str:
        if is_traced(self.code):
            return "Fault(traced)"
        if np.ndim(self.code):
            paths = list(dict.fromkeys(_PATHS.get(int(code), "") for code in np.ravel(self.code)))
            return (
                f"Fault({np.size(self.code)} stacked, on {', '.join(paths[:3])}{', ...' * (len(paths) > 3)})"
            )
        if is_traced(self):
            return f"Fault({self.path!r}, traced)"
        usual = {"factor": 1.0, "offset": 0.0, "onset": 0.0, "ramp": 0.01, "period": math.inf}
        given = (f", {key}={x!r}" for key in usual if (x := float(getattr(self, key))) != usual[key])
        return f"Fault({self.path!r}{''.join(given)})"

    @property
    def path(self) -> str:
        return _PATHS.get(int(self.code), "")

    @staticmethod
    def stack(faults: Sequence["Fault"]) -> "Fault":
        """Different faults as one with a leading axis, for `vmap` or `batch`."""
        numbers = jnp if is_traced(faults) else np
        return jax.tree.map(lambda *fields: numbers.stack(fields), *faults)

    def index_in(self, paths: Sequence[str]) -> Any:
        """Where its path lies among these, or -1."""
        matches = jnp.asarray(self.code)[..., None] == np.array([code_of(path) for path in paths])
        return jnp.where(matches.any(axis=-1), matches.argmax(axis=-1), -1)


def sensor_paths(design: Design) -> list[str]:
    return [f"{name}.sensor.{quantity}" for name in design.sensors for quantity in SENSOR_QUANTITIES]


def check_faults(faults: Sequence[Fault], engine: Engine) -> None:
    """Names what is wrong with any fault that is not traced. A traced one shows in the status instead."""
    for fault in faults:
        if not isinstance(fault, Fault) or np.ndim(fault.code):
            raise InputError("Give a list of single faults. Pass a stack through jax.vmap or lrejax.batch.")
        if is_traced(fault.code) or fault.path in sensor_paths(engine.design):
            continue
        value = engine[fault.path]
        if not is_traced(fault, value) and value == 0 and fault.factor != 1:
            raise InputError(f"{fault.path} is zero, so a factor does nothing. Give an offset.")
