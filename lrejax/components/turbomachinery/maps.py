"""Measured or published maps of pumps and turbines, as smooth functions that are finite at rest."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np

from lrejax.components.base import Scalar
from lrejax.errors import InputError
from lrejax.thermo.splines import Spline, pchip

_CELLS = 24
_Made = TypeVar("_Made")


def check_map(name: str, rows: np.ndarray) -> None:
    if np.any(np.diff(rows[:, 0]) <= 0):
        raise InputError(f"{name}: Its first column must rise.")
    if np.any(rows[rows[:, 0] != 0] <= 0) or np.any(rows < 0) or np.sum(rows[:, 0] > 0) < 2:
        raise InputError(f"{name}: It needs two rows above zero. Only a row that starts with 0 may hold a 0.")


def of_table(make: Callable[[np.ndarray], _Made]) -> Callable[[np.ndarray], _Made]:
    """Makes each table's function once, so that it is compiled once."""
    cached = functools.lru_cache(maxsize=256)(lambda rows: make(np.array(rows)))
    return lambda table: cached(tuple(map(tuple, table)))


class Curve:
    """A function of a ratio, such as flow over speed, that goes on along its tangents beyond its rows."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.low, self.high = float(x[0]), float(x[-1])
        values = pchip(x, y, np.linspace(self.low, self.high, _CELLS + 1))
        self._spline, self._scale = Spline.through(values[:, None]), _CELLS / (self.high - self.low)
        self._slopes = (np.diff(y) / np.diff(x))[[0, -1]]

    def __call__(self, ratio: Scalar) -> Scalar:
        """The value at the nearest ratio that it covers."""
        return self._spline((jnp.clip(ratio, self.low, self.high) - self.low) * self._scale)[0]

    def split(self, top: Scalar, bottom: Scalar) -> tuple[Scalar, Scalar, Scalar]:
        """For the ratio of these, of which `bottom` is at least 0: the value at the nearest covered ratio,
        the part of `top` that lies beyond that ratio, and that part times the slope there.
        """
        below, above = jnp.minimum(top - self.low * bottom, 0), jnp.maximum(top - self.high * bottom, 0)
        return self(top / (bottom + 1e-9)), below + above, self._slopes[0] * below + self._slopes[1] * above

    def covers(self, ratio: Scalar) -> Scalar:
        return (ratio >= self.low) & (ratio <= self.high)


class PumpMap:
    """Head and torque over the square of speed, against flow over speed, in the table's own units."""

    def __init__(self, rows: np.ndarray) -> None:
        flow, head, efficiency = rows.T
        moving = flow > 0
        self.head = Curve(flow, head)
        self.torque = Curve(flow[moving], (flow * head)[moving] / efficiency[moving])
        # The head that a stopped pump loses, over the square of its flow: the map's own curvature.
        curvature = -np.polyfit(flow, head, 2)[0] if len(flow) > 2 else 0.0
        self.resistance = max(curvature, 0.1 * head.max() / flow[-1] ** 2)


class FlowMap:
    """A turbine's effective area over its greatest, from lines of constant pressure ratio."""

    def __init__(self, rows: np.ndarray) -> None:
        ratios = np.unique(rows[:, 0])
        lines = [rows[rows[:, 0] == ratio, 1:] for ratio in ratios]
        if len(lines) < 2 or any(len(x) < 2 or np.any(np.diff(x[:, 0]) <= 0) for x in lines):
            raise InputError("flow_map: Give two or more pressure ratios, each at two or more rising speeds.")
        if np.any(rows[:, 0] < 1) or np.any(rows[:, 1] < 0) or np.any(rows[:, 2] <= 0):
            raise InputError(
                "flow_map: Pressure ratios are at least 1, speeds at least 0, and areas above 0."
            )
        self._low, self._high = rows[:, :2].min(axis=0), rows[:, :2].max(axis=0)
        pressures, speeds = np.linspace(self._low, self._high, _CELLS + 1).T
        areas = pchip(ratios, np.array([pchip(line[:, 0], line[:, 1], speeds) for line in lines]), pressures)
        self._spline = Spline.through(areas[..., None] / rows[:, 2].max())

    def __call__(self, pressure_ratio: Scalar, velocity_ratio: Scalar) -> Scalar:
        """It holds its value beyond the table."""
        point: Any = zip((pressure_ratio, velocity_ratio), self._low, self._high, strict=True)
        return self._spline(*(_CELLS * jnp.clip((x - low) / (high - low), 0, 1) for x, low, high in point))[0]


def _moving(rows: np.ndarray) -> np.ndarray:
    return rows[rows[:, 0] > 0].T


pump_map, flow_map = of_table(PumpMap), of_table(FlowMap)


@of_table
def speed_factor(rows: np.ndarray) -> Curve:
    return Curve(*_moving(rows))


@of_table
def turbine_torque(rows: np.ndarray) -> Curve:
    """Efficiency over the velocity ratio, to which torque per flow and jet speed is proportional."""
    ratio, efficiency = _moving(rows)
    return Curve(ratio, efficiency / ratio)
