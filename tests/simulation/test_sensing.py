import dataclasses

import jax
import numpy as np
import pytest

import lrejax
from lrejax.engine.sensors import Sensor
from lrejax.simulation.sensing import as_run, read_sensors

TIME = np.arange(4001) / 1000
IDEAL = Sensor("p", "p", "Pa", 10.0, noise=0, bias=0, lag=0, low=-np.inf, high=np.inf, rate=None)


def read(truth, faults=(), seed=0, **settings):
    sensor = dataclasses.replace(IDEAL, **settings)
    return np.asarray(read_sensors(TIME, {"p": truth}, faults, jax.random.key(seed), (sensor,))["p"])


def test_lag_follows_the_closed_form_for_a_ramp():
    np.testing.assert_allclose(read(TIME, lag=0.3), TIME + 0.3 * np.expm1(-TIME / 0.3), atol=1e-12)


def test_noise_is_per_sample_and_bias_per_firing():
    assert read(0 * TIME, noise=2.0).std() == pytest.approx(2, rel=0.05)
    biased = np.array([read(0 * TIME, seed=seed, bias=3.0) for seed in range(200)])
    assert np.ptp(biased, axis=1).max() == 0
    assert biased[:, 0].std() == pytest.approx(3, rel=0.15)


def test_range_clips_and_a_slow_sensor_holds_or_has_fewer_samples():
    np.testing.assert_allclose(read(TIME, low=1.0, high=2.0), TIME.clip(1, 2))
    held = read(TIME, rate=10.0)
    np.testing.assert_allclose(held, np.floor(TIME * 10 + 1e-9) / 10)
    channel = as_run("run", TIME, {"p": held}, [dataclasses.replace(IDEAL, rate=10.0)])["p"]
    np.testing.assert_allclose([channel.time, channel.values], [np.arange(41) / 10] * 2)


def test_sensor_faults_act_from_their_onset():
    def faulty(quantity, size):
        readings = read(TIME, [lrejax.Fault(f"p.sensor.{quantity}", offset=size, onset=2.0, ramp=0)])
        np.testing.assert_allclose(readings[:2001], TIME[:2001], atol=1e-12)
        return readings[2002:]

    np.testing.assert_allclose(faulty("offset", 0.5), TIME[2002:] + 0.5)
    np.testing.assert_allclose(faulty("gain", 0.1), 1.1 * TIME[2002:])
    np.testing.assert_allclose(faulty("frozen", 1.0), 2.0)
    assert np.isnan(faulty("dropout", 0.3)).mean() == pytest.approx(0.3, abs=0.04)
    assert np.isclose(np.abs(faulty("spikes", 5.0) - TIME[2002:]), 5).mean() == pytest.approx(0.02, abs=0.01)


def test_units_differ_and_so_do_the_firings_of_one_unit():
    engine = lrejax.load_engine("pressure_fed")
    keys = jax.random.split(jax.random.key(0), 2000)
    fleet = jax.vmap(lambda key: lrejax.scatter(engine, key))(keys)
    one_unit = jax.vmap(lambda key: lrejax.scatter(engine, key, unit_key=keys[0]))(keys)
    assert fleet["ox_injector.area"].std() / engine["ox_injector.area"] == pytest.approx(0.015, rel=0.07)
    assert np.ptp(one_unit["ox_injector.area"]) == 0
    assert one_unit["ox_valve.delay"].std() == pytest.approx(0.01, rel=0.07)
