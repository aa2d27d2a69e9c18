"""How often the solenoid toggles in a flight, and so how much it will leak, as the build varies."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from lrejax.engine.engine import Engine
from lrejax.errors import InputError
from lrejax.simulation.firing import simulate
from lrejax.simulation.status import Status

# Each input varies by this share of its value, either way. The ranges are chosen so that the first four
# matter most, as they do in the paper.
INPUTS = {
    "solenoid.diameter": 0.035,
    "thrust_regulator.resistance": 0.25,
    "bottle.initial_temperature": 0.08,
    "fuel_tank.initial_ullage": 0.04,
    "main_orifice.diameter": 0.005,
    "solenoid.set_point": 0.003,
    "solenoid.band": 0.005,
    "bottle.volume": 0.01,
    "bottle.initial_pressure": 0.005,
    "bottle.wall_capacity": 0.05,
    "bottle.wall_conductance": 0.05,
    "fuel_tank.volume": 0.002,
    "fuel_tank.initial_pressure": 0.005,
    "fuel_tank.initial_temperature": 0.005,
    "fuel_tank.wall_capacity": 0.05,
    "fuel_tank.dry_conductance": 0.05,
    "fuel_tank.surface_conductance": 0.1,
    "fuel_tank.evaporation_time": 0.1,
}
# Those that the paper's engineers name, in their order of importance.
KEY_INPUTS = tuple(INPUTS)[:4]


class Wear(NamedTuple):
    """At the end of each flight. `expected_leak` is in kg/s. A failed flight is NaN, with its status."""

    toggles: Array
    smooth_toggles: Array
    expected_leak: Array
    status: Status


def ranges(plant: Engine) -> dict[str, tuple[float, float]]:
    """The lowest and highest SI value of each of the `INPUTS`."""
    return {path: (plant[path] * (1 - share), plant[path] * (1 + share)) for path, share in INPUTS.items()}


def latin_hypercube(plant: Engine, count: int, *, seed: int = 0) -> dict[str, np.ndarray]:
    """`count` builds that fill the `ranges`, as an array for each path."""
    from scipy.stats import qmc

    shares = qmc.LatinHypercube(len(INPUTS), seed=seed).random(count).T
    return {
        path: low + share * (high - low)
        for (path, (low, high)), share in zip(ranges(plant).items(), shares, strict=True)
    }


@jax.jit
def _wear(plant: Engine, builds: dict[str, Array]) -> Wear:
    paths = [f"solenoid.{name}" for name in Wear._fields[:-1]]

    def fly(build: dict[str, Array]) -> Wear:
        flight = simulate(plant.set(build), plant.design.times[-1:], outputs=paths)
        toggles, smooth_toggles, expected_leak = (flight[path][0] for path in paths)
        return Wear(toggles, smooth_toggles, expected_leak, flight.status)

    return jax.vmap(fly)(builds)


def wear(plant: Engine, builds: Mapping[str, Any]) -> Wear:
    """Flies every build in one call. `builds` holds an array of SI values for each parameter that varies."""
    shapes = {np.shape(values) for values in builds.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
        raise InputError("Give each varied path a list of values, all of one length.")
    return _wear(plant, {path: jax.numpy.asarray(values, float) for path, values in builds.items()})
