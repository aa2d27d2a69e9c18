"""The adaptive EWMA-CUSUM against a plain loop, and its limits against fresh signals."""

import numpy as np
import pytest
from scipy.signal import lfilter

from lrejax import InputError
from lrejax.detection import whitening
from lrejax.detection.chart import SMOOTHING, EwmaCusum, fit_chart, group_scores


def signals(seed, count, length, memory=0.9):
    return (
        50 + lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(count, length + 50)))[:, 50:]
    )


def test_it_follows_the_papers_recurrences():
    scores = np.random.default_rng(0).normal(size=(700, 2)) + (np.arange(700) // 100 == 3)[:, None]
    average, total, expected = np.zeros(2), 0.0, []
    for t, z in enumerate(scores, 1):
        pair = (SMOOTHING / (3 - 0.99**t), SMOOTHING / (2 + 0.99**t)) if t > 1 else (SMOOTHING,)
        gain = np.where(z >= 0, max(pair), min(pair))
        average = gain * z + (1 - gain) * average
        expected.append(total := max(0, average @ average - gain.sum() + total))
    np.testing.assert_allclose(EwmaCusum()(scores[:, None])[:, 0], expected, atol=1e-9)


def test_groups_give_standard_normal_scores():
    scores = group_scores(np.random.default_rng(0).normal(size=(40_000, 1)), 4)[:, 0]
    np.testing.assert_allclose([scores.mean(axis=0), scores.std(axis=0)], [[0, 0], [1, 1]], atol=0.03)


def test_the_run_length_holds_on_autocorrelated_noise():
    chart = fit_chart(signals(0, 20, 2000), run_length=100)
    lengths = [chart.alarm(signal).argmax() + 1 for signal in signals(1, 400, 1000)]
    assert np.mean(lengths) == pytest.approx(100, rel=0.15)


def test_the_rate_per_firing_holds_and_groups_see_a_change_of_scatter():
    chart, fresh = fit_chart(signals(0, 200, 200), false_alarm_rate=0.05, group=4), signals(1, 600, 200)
    assert 0.02 < np.mean([chart.alarm(signal).any() for signal in fresh]) < 0.08
    assert all(chart.alarm(50 + 0.3 * (signal - 50)).any() for signal in fresh[:20])


def test_arma_errors_are_the_innovations():
    shocks = np.random.default_rng(0).normal(size=(15_000, 1))
    series = lfilter([1, 0.6], [1, -1.2, 0.5], shocks, axis=0)
    errors = series[24:] - whitening.predicted(whitening.arma([series]), series)
    assert np.std(errors - shocks[24:]) < 0.05


@pytest.mark.parametrize(
    ("good", "aims"),
    [
        (signals(0, 2, 100), {}),
        (signals(0, 2, 100), {"run_length": 1e9}),
        (signals(0, 2, 100), {"false_alarm_rate": 2}),
        (np.ones((2, 100)), {"run_length": 100}),
        (np.full((2, 100), np.nan), {"run_length": 100}),
        ([], {"run_length": 100}),
    ],
)
def test_bad_requests_are_refused(good, aims):
    with pytest.raises(InputError):
        fit_chart(good, **aims)
