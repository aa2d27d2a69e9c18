import numpy as np
import pytest

from lrejax import InputError
from lrejax.telemetry.flight import correct_to_rated, flight_performance


def test_thrust_and_specific_impulse_come_back_from_the_rocket_equation():
    time = np.linspace(0, 100, 1001)
    flow, drag = np.full(time.size, 250.0), 30 * time
    acceleration = (750e3 - drag) / (40e3 - 250 * time)
    flow[500] = np.nan
    flight = flight_performance(time, acceleration, flow, 40e3, drag)
    np.testing.assert_allclose(flight.thrust, 750e3)
    np.testing.assert_allclose(np.delete(flight.specific_impulse, 500), 3000 / 9.80665)
    with pytest.raises(InputError, match="cannot supply"):
        flight_performance(time, acceleration, flow, 20e3)


def test_correction_removes_the_disturbance_to_first_order():
    def engine(x):
        return np.stack([np.sqrt(x[..., 0] * x[..., 1]), x[..., 0] / 2], axis=-1)

    rated, jacobian = np.array([4.0, 9.0]), [[0.75, 1 / 3], [0.5, 0]]
    conditions = rated * np.random.default_rng(0).uniform(0.98, 1.02, (20, 2))
    corrected = correct_to_rated(engine(conditions), conditions, rated, jacobian)
    np.testing.assert_allclose(corrected, np.tile([6.0, 2.0], (20, 1)), rtol=3e-4)
    with pytest.raises(InputError, match="shape"):
        correct_to_rated(engine(conditions), conditions, rated, [[1.0, 2.0]])
