import jax
import numpy as np
import pytest
from scipy.integrate import trapezoid

import lrejax


@pytest.fixture(scope="module")
def feed():
    return lrejax.load_engine("oxygen_feed")


def chill(feed, fault="valve_leak.opens", size=0.0, onset=7.0):
    return jax.device_get(lrejax.simulate(feed, faults=lrejax.named_fault(feed, fault, size, onset)))


def test_a_test_is_500_samples_of_three_pressures_that_scatter(feed):
    keys = jax.random.split(jax.random.key(0), 5)
    runs = [lrejax.measure(feed, chill(lrejax.scatter(feed, key)), key=key).to_pandas() for key in keys]
    assert all(run.shape == (500, 3) and run.notna().all(axis=None) for run in runs)
    assert 500 < np.std([run["ox_valve.outlet_pressure"].iloc[-50:].mean() for run in runs]) < 1e4


def test_the_chilled_line_passes_what_its_resistances_allow(feed):
    end = {path: values[-1] for path, values in chill(feed).outputs.items()}
    area = sum(x**-2 for x in (900e-6, 400e-6, 450e-6, 150e-6)) ** -0.5
    assert end["bleed.flow"] == pytest.approx(
        area * np.sqrt(2 * 1141 * (end["ox_tank.pressure"] - 101325)), 0.01
    )


def test_the_walls_heat_leaves_with_the_oxygen(feed):
    test = chill(feed)
    walls = {"valve_outlet": 1e3, "pump_inlet": 4e3}
    given = sum(capacity * (135 - test[f"{pipe}.wall_temperature"][-1]) for pipe, capacity in walls.items())
    carried = (
        test["bleed.flow"] * test["pump_inlet.enthalpy"]
        - test["ox_valve.flow"] * test["valve_inlet.enthalpy"]
    )
    held = sum(
        test[f"{pipe}.mass"] * test[f"{pipe}.enthalpy"] - test[f"{pipe}.pressure"] * feed[f"{pipe}.volume"]
        for pipe in walls
    )
    assert trapezoid(carried, test.time) + held[-1] - held[0] == pytest.approx(given + 250 * 9.98, 0.02)


def test_leaks_show_in_the_valves_outlet_pressure(feed):
    normal, outward, seat = (
        test["ox_valve.outlet_pressure"]
        for test in (chill(feed), chill(feed, size=0.3), chill(feed, "seat_leak.opens", 0.03, 0.0))
    )
    assert outward[345] == pytest.approx(normal[345], 1e-3) and outward[-1] < normal[-1] - 2e4
    assert normal[45] == pytest.approx(101325, 1e-3) and seat[45] > normal[45] + 3e4
