"""What an engine's instruments measure, and how badly."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from lrejax.engine.definition import SensorEntry, Value, at
from lrejax.engine.network import Network
from lrejax.errors import InputError
from lrejax.units import to_si

# What a fault can change in a sensor, under the path NAME.sensor.QUANTITY, with its healthy value.
SENSOR_QUANTITIES = {"offset": 0.0, "gain": 1.0, "frozen": 0.0, "dropout": 0.0, "spikes": 0.0}


@dataclass(frozen=True)
class Sensor:
    """`noise` (per sample) and `bias` (per firing) are standard deviations. All values are SI."""

    name: str
    path: str
    unit: str
    design_value: float
    noise: float
    bias: float
    lag: float
    low: float
    high: float
    rate: float | None

    @property
    def scale(self) -> float:
        """What its faults and errors are shares of: the top of its range, if it normally reads zero."""
        return abs(self.design_value) or (self.high if math.isfinite(self.high) else 1.0)


def amount(value: Value, unit: str, whole: float) -> float:
    """A value in SI, where "2 %" is that share of `whole`."""
    if isinstance(value, str) and value.rstrip().endswith("%"):
        return to_si(value, "") * abs(whole)
    return to_si(value, unit)


def spread(value: Value, unit: str, whole: float) -> float:
    """As `amount`, for a difference: "2 degC" is 2 K."""
    number = amount(value, unit, whole)
    if isinstance(value, str) and unit == "K" and "%" not in value:
        number -= to_si("0 " + value.lstrip("+-0123456789.eE "), unit)
    if number < 0:
        raise InputError(f"{value} must not be negative.")
    return number


def read_sensor(name: str, entry: SensorEntry, network: Network, point: Mapping[str, float]) -> Sensor:
    with at(f"sensors.{name}"):
        path = network.output(entry.path or name)
        unit, whole = network.outputs[path], point[path]
        low, high = (
            (amount(end, unit, whole) for end in entry.range) if entry.range else (-math.inf, math.inf)
        )
        rate = None if entry.rate is None else to_si(entry.rate, "Hz")
        if low >= high or (rate is not None and rate <= 0):
            raise InputError("A range goes from low to high, and a rate is above zero.")
        if 0 < 100 * high < whole:
            raise InputError(f"Its range ends at {high:g} {unit}, and it reads {whole:.3g}. Give the unit.")
        noise, bias = (spread(value, unit, whole) for value in (entry.noise, entry.bias))
        return Sensor(name, path, unit, whole, noise, bias, spread(entry.lag, "s", 0), low, high, rate)
