import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrejax import Channel, InputError
from lrejax.telemetry.signals import moving_average, remove_outliers, resample

TIME = np.arange(10_000) / 1000


def sine(frequency, time=TIME):
    return np.sin(2 * np.pi * frequency * time)


@given(seed=st.integers(0, 999), half=st.integers(0, 40))
def test_moving_average_agrees_with_pandas_and_keeps_holes(seed, half):
    generator = np.random.default_rng(seed)
    values = np.where(generator.random(500) < 0.1, np.nan, 2e7 + generator.standard_normal(500))
    expected = pd.Series(values).rolling(2 * half + 1, center=True, min_periods=1).mean().where(values > 0)
    averaged = moving_average(Channel("x", TIME[:500], values), (2 * half + 0.5) / 1000)
    np.testing.assert_allclose(averaged.values, expected, rtol=0, atol=1e-6)


def test_outliers_go_while_a_step_and_the_noise_stay():
    values = np.random.default_rng(0).standard_normal(TIME.size) + 1000 * (TIME > 5) + 20 * TIME
    spikes = [100, 4000, 4001, 7000]
    values[spikes] += [15, -40, -40, 1e9]
    removed = np.isnan(remove_outliers(Channel("x", TIME, values)).values)
    assert removed[spikes].all()
    assert not removed[4995:5006].any()
    assert removed.mean() < 0.01


def test_one_step_of_a_coarse_converter_is_no_outlier():
    values = np.round(0.25 * np.random.default_rng(0).standard_normal(TIME.size))
    assert np.isfinite(remove_outliers(Channel("x", TIME, values)).values).all()


@pytest.mark.parametrize("rate", [100.0, 77.7])
def test_resampling_keeps_the_slow_tone_in_phase_and_does_not_alias_the_fast(rate):
    slower = resample(Channel("x", TIME, 5 + sine(7) + sine(0.6 * rate), "bar"), rate)
    np.testing.assert_allclose(np.diff(slower.time), 1 / rate)
    np.testing.assert_allclose(slower.values[50:-50], 5 + sine(7, slower.time)[50:-50], atol=3e-3)
    assert slower.unit == "bar"


def test_resampling_invents_nothing_inside_a_gap():
    kept = (TIME < 3) | (TIME > 6)
    slower = resample(Channel("x", TIME[kept], TIME[kept]), 10)
    np.testing.assert_array_equal(np.isnan(slower.values), (slower.time > 2.95) & (slower.time < 6.05))


@pytest.mark.parametrize("rate", [0, -1, np.nan, 1e12])
def test_an_impossible_rate_is_refused(rate):
    with pytest.raises(InputError):
        resample(Channel("x", TIME, TIME), rate)
