"""Engine performance in flight, where there is no load cell, and its correction to rated conditions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lrejax.errors import InputError
from lrejax.units import STANDARD_GRAVITY


class FlightPerformance(NamedTuple):
    """One value per sample: kg, N and s. Specific impulse is NaN where nothing flows."""

    mass: np.ndarray
    thrust: np.ndarray
    specific_impulse: np.ndarray


def flight_performance(
    time: ArrayLike, acceleration: ArrayLike, flow: ArrayLike, initial_mass: float, drag: ArrayLike = 0.0
) -> FlightPerformance:
    """Thrust as mass × acceleration + drag, with the mass falling by the propellant `flow`. All in SI.

    `acceleration` is what an accelerometer on the thrust axis reads, which leaves gravity out.
    A missing flow sample is bridged for the mass, and gives no specific impulse.
    """
    from scipy.integrate import cumulative_trapezoid

    try:
        seconds, sensed, rate, resistance = np.broadcast_arrays(np.atleast_1d(time), acceleration, flow, drag)
    except ValueError as error:
        raise InputError("Time, acceleration, flow and drag must have one value per sample.") from error
    known = np.isfinite(rate)
    if not known.any():
        raise InputError("The flow has no samples.")
    burned = cumulative_trapezoid(np.interp(seconds, seconds[known], rate[known]), seconds, initial=0)
    if not burned.max() < initial_mass:
        raise InputError(
            f"The flow adds up to {burned.max():.4g} kg, which the initial {initial_mass:g} kg cannot supply."
        )
    mass = initial_mass - burned
    thrust = mass * sensed + resistance
    return FlightPerformance(mass, thrust, thrust / (STANDARD_GRAVITY * np.where(rate > 0, rate, np.nan)))


def correct_to_rated(
    measured: ArrayLike, conditions: ArrayLike, rated: ArrayLike, jacobian: ArrayLike
) -> np.ndarray:
    """What the engine would have given at rated conditions, to first order: y − J·(x − x_rated).

    `measured` (y) has shape (..., outputs), `conditions` (x) has (..., inputs), `rated` has (inputs,), and
    `jacobian` (J) is dy/dx at the rated point, with shape (outputs, inputs).
    """
    outputs, inputs, point = (np.atleast_1d(np.asarray(x, float)) for x in (measured, conditions, rated))
    slopes = np.atleast_2d(np.asarray(jacobian, float))
    if slopes.shape != (outputs.shape[-1], inputs.shape[-1]) or point.shape != inputs.shape[-1:]:
        raise InputError(
            f"For these values, the Jacobian needs shape {outputs.shape[-1], inputs.shape[-1]}"
            f" and `rated` {inputs.shape[-1:]}, not {slopes.shape} and {point.shape}."
        )
    return outputs - (inputs - point) @ slopes.T
