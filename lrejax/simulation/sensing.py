"""What the sensors make of a firing: lag, bias, noise, range and rate, and the sensors' own faults."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lrejax.batching.sharding import on_any_mesh
from lrejax.engine.engine import Engine, is_traced
from lrejax.engine.faults import Fault
from lrejax.engine.sensors import SENSOR_QUANTITIES, Sensor
from lrejax.errors import InputError, unknown_name
from lrejax.simulation.forcing import presence
from lrejax.simulation.results import Firing
from lrejax.telemetry.roles import guess_role, simulated_gauge
from lrejax.telemetry.run import Channel, Run

_SPIKE_SHARE = 0.02


def lagged(time: Array, values: Array, lags: Any) -> Array:
    """First-order lags of columns that are straight between samples, starting in equilibrium."""
    ratio = jnp.maximum(jnp.diff(time), 1e-12)[:, None] / np.maximum(lags, 1e-24)
    pushes = jnp.diff(values, axis=0) * jnp.expm1(-ratio) / ratio

    def advance(error: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        error = error * step[0] + step[1]
        return error, error

    _, errors = lax.scan(advance, jnp.zeros_like(values[0]), (jnp.exp(-ratio), pushes))
    return values + jnp.pad(errors, ((1, 0), (0, 0)))


def _is_fresh(time: Any, sensors: Sequence[Sensor], numbers: Any) -> Any:
    """Whether each sensor takes a new sample at each time."""
    rates = np.array([sensor.rate or 1e9 for sensor in sensors])
    ticks = numbers.floor((time - time[0])[:, None] * rates + 1e-6)
    return numbers.diff(ticks, axis=0, prepend=-1.0) > 0


def _held(values: Array, fresh: Array) -> Array:
    latest = lax.cummax(jnp.where(fresh, jnp.arange(len(values))[:, None], 0))
    return jnp.take_along_axis(values, latest, axis=0)


def _condition(time: Array, sensors: Sequence[Sensor], faults: Sequence[Fault]) -> dict[str, Any]:
    """Each quantity that a fault can change, by time and sensor."""
    condition: dict[str, Any] = dict(SENSOR_QUANTITIES)
    for fault in faults:
        share = presence(jax.tree.map(lambda field: field[None, None], fault), time)[0](time).T
        for quantity, value in condition.items():
            index = fault.index_in([f"{sensor.name}.sensor.{quantity}" for sensor in sensors])
            changed = value * (1 + (fault.factor - 1) * share) + fault.offset * share
            condition[quantity] = jnp.where(index == np.arange(len(sensors)), changed, value)
    return condition


@jax.jit(static_argnames="sensors")
def read_sensors(
    time: Array, truth: Mapping[str, Array], faults: Sequence[Fault], key: Array, sensors: tuple[Sensor, ...]
) -> dict[str, Array]:
    """The readings, by sensor name, of true values by path."""

    def each(quantity: str) -> np.ndarray:
        return np.array([getattr(sensor, quantity) for sensor in sensors])

    values = jnp.stack([truth[sensor.path] for sensor in sensors], axis=1)
    missing = jnp.isnan(values)
    condition = _condition(time, sensors, faults)
    bias_key, noise_key, chance_key = jax.random.split(key, 3)
    readings = (
        condition["gain"] * lagged(time, jnp.where(missing, 0, values), each("lag")) + condition["offset"]
    )
    readings += each("bias") * jax.random.normal(bias_key, (len(sensors),), float)
    readings += each("noise") * jax.random.normal(noise_key, values.shape, np.float32)
    if faults:
        chance = jax.random.uniform(chance_key, (2, *values.shape), np.float32)
        readings += condition["spikes"] * jnp.sign(chance[0] - _SPIKE_SHARE / 2) * (chance[0] < _SPIKE_SHARE)
        # In this form a wholly frozen reading repeats to its last digit.
        frozen = condition["frozen"]
        readings = (1 - frozen) * readings + frozen * _held(readings, frozen == 0)
        missing |= chance[1] < condition["dropout"]
    readings = jnp.where(missing, np.nan, jnp.clip(readings, each("low"), each("high")))
    return dict(zip(each("name").tolist(), _held(readings, _is_fresh(time, sensors, jnp)).T, strict=True))


def chosen_sensors(engine: Engine, names: Sequence[str] | None = None) -> tuple[Sensor, ...]:
    sensors = engine.design.sensors
    if not sensors:
        raise InputError(f"{engine.name} has no sensors. List some under [sensors] in its file.")
    for name in set(names or ()) - sensors.keys():
        raise unknown_name("sensor", name, sensors)
    return tuple(sensors[name] for name in names or sensors)


def sense(
    engine: Engine, firing: Firing, *, key: Array, sensors: Sequence[str] | None = None
) -> dict[str, Array]:
    """Each sensor's readings at the firing's times, in SI. It is traceable and differentiable.

    A sensor slower than the firing's samples holds its last reading. A missing sample is NaN.
    """
    if firing.time.ndim != 1:
        raise InputError("This is a batch of firings. Call sense inside the function that is vmapped.")
    chosen = chosen_sensors(engine, sensors)
    truth = {sensor.path: firing[sensor.path] for sensor in chosen}
    return on_any_mesh(lambda *given: read_sensors(*given, chosen), firing.time, truth, firing.faults, key)


def as_run(name: str, time: Any, readings: Mapping[str, Any], sensors: Sequence[Sensor]) -> Run:
    """One firing's readings as a `Run`, each channel at its sensor's own rate."""
    time = np.asarray(time)
    channels = []
    for sensor, fresh in zip(sensors, _is_fresh(time, sensors, np).T, strict=True):
        values = np.asarray(readings[sensor.name], float)[fresh]
        role, gauge = guess_role(sensor.name, sensor.unit), simulated_gauge(sensor.name, sensor.unit)
        own_time = time if fresh.all() else time[fresh]
        channels.append(Channel(sensor.name, own_time, values, sensor.unit, role, gauge=gauge))
    return Run.from_channels(name, channels)


def measure(engine: Engine, firing: Firing, *, key: Array, sensors: Sequence[str] | None = None) -> Run:
    """What `sense` gives, as the same kind of `Run` that a log becomes."""
    if is_traced(firing, key):
        raise InputError("A Run cannot be traced. Under jit, vmap or grad, use lrejax.sense.")
    readings = sense(engine, firing, key=key, sensors=sensors)
    return as_run(engine.name, firing.time, readings, chosen_sensors(engine, sensors))
