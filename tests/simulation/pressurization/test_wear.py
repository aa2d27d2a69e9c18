import numpy as np
import pytest

import lrejax
from lrejax.simulation import pressurization


@pytest.fixture(scope="module")
def plant():
    return lrejax.load_engine("pressurization")


def test_the_four_key_inputs_drive_the_wear_in_the_papers_order(plant):
    builds = pressurization.latin_hypercube(plant, 3000)
    wear = pressurization.wear(plant, builds)
    assert len(builds) == 18 and wear.status.ok.all()
    np.testing.assert_allclose(wear.expected_leak, 1e-7 * wear.toggles)
    assert np.all((wear.smooth_toggles > wear.toggles - 0.01) & (wear.smooth_toggles <= wear.toggles + 1))
    strength = {path: abs(np.corrcoef(values, wear.toggles)[0, 1]) for path, values in builds.items()}
    assert tuple(sorted(strength, key=strength.get, reverse=True)[:4]) == pressurization.KEY_INPUTS


def test_a_failed_build_leaves_the_others_alone(plant):
    builds = pressurization.latin_hypercube(plant, 3000)
    good = pressurization.wear(plant, builds)
    builds["bottle.volume"][7] = 0.2
    mixed = pressurization.wear(plant, builds)
    assert np.isnan(mixed.toggles[7]) and "bottle is empty" in mixed.status.message[7]
    np.testing.assert_array_equal(np.delete(mixed.smooth_toggles, 7), np.delete(good.smooth_toggles, 7))


def test_builds_of_unequal_length_are_refused(plant):
    with pytest.raises(lrejax.InputError, match="one length"):
        pressurization.wear(plant, {"bottle.volume": [0.6, 0.7], "solenoid.band": [2e4]})


def test_the_simplified_cycle_by_hand():
    ullage = {"drain_rate": 0.1, "temperature": 300.0, "volume": 2.0, "pressure": 4e5, "gas_constant": 2000.0}
    cycle = pressurization.simplified_cycle(gas_flow=np.array([0.1, 0.05]), band=2e4, **ullage)
    np.testing.assert_allclose([cycle.rise_rate[0], cycle.fall_rate], [1e4, 2e4])
    np.testing.assert_allclose(cycle.period, [3.0, np.inf])


def test_the_simplified_model_takes_its_inputs_from_a_plant(plant):
    inputs = pressurization.cycle_inputs(plant)
    assert (inputs["volume"], inputs["temperature"]) == pytest.approx((1.2, 290))
    assert inputs["drain_rate"] == pytest.approx(np.sqrt((4e6 + 0.31e6 - 101325) / 4.2e5 / 786), 1e-3)
