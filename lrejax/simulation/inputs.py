"""Measured channels as SI values of an engine's quantities."""

from typing import Any

import numpy as np

from lrejax.engine.definition import at
from lrejax.engine.engine import Engine, as_schedule, is_traced
from lrejax.errors import InputError
from lrejax.telemetry.run import Channel
from lrejax.units import STANDARD_ATMOSPHERE, convert, is_gauge


def in_si(engine: Engine, path: str, channel: Channel) -> tuple[np.ndarray, np.ndarray]:
    """The times and values of a channel's good samples, in the unit of `path`. A bare number is SI."""
    unit = engine.unit(path)
    good = np.isfinite(channel.values)
    with at(f"channel '{channel.name}' as {path}"):
        if not good.any():
            raise InputError("It holds no readings.")
        values = convert(np.asarray(channel.values[good], float), channel.unit or unit, unit)
    return channel.time[good], values + gauge_zero(engine, path, channel)


def gauge_zero(engine: Engine, path: str, channel: Channel) -> float:
    """The absolute pressure at which a gauge channel reads zero, and zero for any other channel."""
    absolute = engine.unit(path) == "Pa" and not path.endswith(("_drop", "_rise"))
    if not (absolute and (channel.gauge or is_gauge(channel.unit))):
        return 0.0
    return STANDARD_ATMOSPHERE if is_traced(ambient := engine["ambient.pressure"]) else float(ambient)


def as_input(engine: Engine, path: str, source: Any) -> tuple[Any, Any]:
    """A `Channel`, or a pair of times and SI values, as the points of an input."""
    engine.design.network.parameter(path)
    if not isinstance(source, Channel) and not (isinstance(source, tuple | list) and len(source) == 2):
        raise InputError(f"The input for {path} must be a channel of a run, or a pair of times and values.")
    points = in_si(engine, path, source) if isinstance(source, Channel) else source
    with at(path):
        return as_schedule(*points)
