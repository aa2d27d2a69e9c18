"""The engine's answer to a set of cases, as a differentiable function of the free parameters."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lrejax.calibration.cases import Case, half_rise
from lrejax.engine.engine import Engine
from lrejax.errors import InputError
from lrejax.simulation.firing import simulate
from lrejax.simulation.sensing import lagged

# One standard deviation of the prior: a share of a value, a share per window for a drift, and seconds.
PRIOR_SHARE, PRIOR_DRIFT, PRIOR_SECONDS = 0.2, 0.5, 0.1
_TOLERANCE = 1e-5


class Unknown(NamedTuple):
    """`kind` is "value", "drift" (a share of the value per second) or "shift" (of one run's schedules)."""

    kind: str
    name: str
    start: float
    prior: float
    low: float
    high: float


def _padded(values: np.ndarray, size: int, step: float = 0.0) -> np.ndarray:
    return np.append(values, values[-1] + step * np.arange(1, size - len(values) + 1))


class Model:
    """All cases run as one batch, padded to one length. Its variables count prior standard deviations."""

    def __init__(
        self, engine: Engine, cases: Sequence[Case], free: Sequence[str], drift: Sequence[str]
    ) -> None:
        self.engine, self.cases, self.drift = engine, cases, list(drift)
        self.paths = list(dict.fromkeys(path for case in cases for path in case.measured))
        self.start: Any = "steady" if cases[0].ignition is None else "rest"
        for case in cases:
            if case.inputs.keys() != cases[0].inputs.keys() or (case.ignition is None) != (
                cases[0].ignition is None
            ):
                raise InputError(
                    f"{case.run.name} and {cases[0].run.name} must have the same inputs, and both start "
                    "either before ignition or after it."
                )
        for path in {*free, *drift} & cases[0].inputs.keys():
            raise InputError(f"{path} is driven by a channel, so it cannot be fitted.")
        self.size = max(case.time.size for case in cases)
        self.unknowns = [self._value(path) for path in dict.fromkeys([*free, *drift])]
        longest = max(np.ptp(case.time[case.fitted]) for case in cases)
        self.unknowns += [
            Unknown("drift", path, 0.0, PRIOR_DRIFT / longest, -np.inf, np.inf) for path in drift
        ]
        if self.start == "rest":
            self.unknowns += [self._shift(case) for case in cases]
        self._evaluate = jax.jit(jax.jacfwd(self._twice, has_aux=True))

    def _value(self, path: str) -> Unknown:
        parameter, value = self.engine.design.network.parameter(path), float(self.engine[path])
        prior = (
            PRIOR_SECONDS if path.endswith(".delay") else PRIOR_SHARE * (abs(value) or self._reference(path))
        )
        return Unknown("value", path, value, prior, parameter.low, parameter.high)

    def _reference(self, path: str) -> float:
        """The size of a parameter that is zero: what a fault of size one would make it."""
        name, _, key = path.partition(".")
        modes = self.engine.design.network.parts[name].kind.failure_modes.values()
        per = next((mode.per for mode in modes if mode.parameter == key and mode.per), 1.0)
        return float(self.engine[f"{name}.{per}"]) if isinstance(per, str) else per

    @functools.cached_property
    def _own_firing(self) -> Any:
        return simulate(self.engine)

    def _shift(self, case: Case) -> Unknown:
        own = half_rise(
            np.asarray(self._own_firing.time), np.asarray(self._own_firing[next(iter(case.measured))])
        )
        return Unknown(
            "shift", case.run.name, (case.ignition or 0) - (own or 0), PRIOR_SECONDS, -np.inf, np.inf
        )

    def values(self, variables: Any) -> list[Any]:
        return [
            unknown.start + unknown.prior * x for unknown, x in zip(self.unknowns, variables, strict=True)
        ]

    def _of_kind(self, kind: str, variables: Any) -> list[tuple[str, Any]]:
        pairs = zip(self.unknowns, self.values(variables), strict=True)
        return [(unknown.name, value) for unknown, value in pairs if unknown.kind == kind]

    def engine_at(self, variables: Any) -> Engine:
        """A parameter that drifts has its value at the start of the fitted window."""
        return self.engine.set(dict(self._of_kind("value", variables)))

    def _twice(self, variables: Array) -> tuple[Array, tuple[Array, Any]]:
        engine, rates = self.engine_at(variables), dict(self._of_kind("drift", variables))
        lags = {sensor.path: sensor.lag for sensor in engine.design.sensors.values()}

        def fire(time: Any, origin: Any, shift: Array, inputs: dict[str, Any]) -> tuple[Array, Any]:
            ends = jnp.array([time[0], time[-1]])
            inputs = inputs | {
                path: (ends, engine[path] * (1 + rate * (ends - origin))) for path, rate in rates.items()
            }
            schedules = {
                path: (knots + shift, factors) for path, (knots, factors) in engine.schedules.items()
            }
            shifted = dataclasses.replace(engine, schedules=schedules)
            firing = simulate(
                shifted, time, inputs=inputs, start=self.start, outputs=self.paths, tolerance=_TOLERANCE
            )
            outputs = jnp.stack([firing[path] for path in self.paths], axis=1)
            return lagged(time, outputs, [lags.get(path, 0.0) for path in self.paths]), firing.status

        shifts = jnp.array(
            [shift for _, shift in self._of_kind("shift", variables)] or [0.0] * len(self.cases)
        )
        times = np.array([_padded(case.time, self.size) for case in self.cases])
        origins = np.array([case.time[case.fitted][0] for case in self.cases])
        outputs, status = jax.vmap(fire)(
            times, origins, shifts, {path: self._input(path) for path in self.cases[0].inputs}
        )
        return outputs, (outputs, status)

    def _input(self, path: str) -> tuple[np.ndarray, np.ndarray]:
        lines = [case.inputs[path] for case in self.cases]
        size = max(len(knots) for knots, _ in lines)
        return np.array([_padded(t, size, 1.0) for t, _ in lines]), np.array(
            [_padded(x, size) for _, x in lines]
        )

    def __call__(self, variables: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        """Outputs of shape (cases, samples, paths), their derivatives along a last axis, and the statuses."""
        jacobian, (outputs, status) = self._evaluate(variables)
        return np.asarray(outputs), np.asarray(jacobian), status

    def measured(self) -> np.ndarray:
        """The fitted samples in the shape of the outputs, and NaN elsewhere."""
        table = np.full((len(self.cases), self.size, len(self.paths)), np.nan)
        for rows, case in zip(table, self.cases, strict=True):
            for path, values in case.measured.items():
                rows[: values.size, self.paths.index(path)] = np.where(case.fitted, values, np.nan)
        return table
