"""The fusion weights against an independent solver, and learning from faulty runs."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from typer.testing import CliRunner

import lrejax
from lrejax import InputError, SolveError
from lrejax.cli import app
from lrejax.detection import fusion


@given(seed=st.integers(0, 1000), alpha=st.sampled_from(fusion.ALPHAS.tolist()))
def test_the_program_agrees_with_slsqp(seed, alpha):
    random = np.random.default_rng(seed)
    quadratic, linear = alpha * np.cov(random.normal(size=(8, 30))), (alpha - 1) * random.random(8)
    peer = minimize(
        lambda w: w @ quadratic @ w + linear @ w,
        np.full(8, 1 / 8),
        jac=lambda w: 2 * quadratic @ w + linear,
        bounds=[(0, 1)] * 8,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-14,
    )
    np.testing.assert_allclose(fusion.quadratic_program(quadratic, linear), peer.x, atol=2e-4)


def test_an_infeasible_program_is_an_error():
    with pytest.raises(SolveError, match="Infeasible"):
        fusion.quadratic_program(np.eye(3), np.zeros(3), high=0.2)


def test_a_steps_rise_is_its_size_and_no_weights_beat_fishers():
    assert fusion.step_weights(7).sum() == pytest.approx(1)
    assert 1 / 7 < fusion.step_weights(7)[0] < 2 / 7
    rises = fusion.rise([np.array([[0.0, 0.0]] + [[3.0, 1.0]] * rows) for rows in (5, 50)])
    np.testing.assert_allclose(rises, [3, 1])
    covariance = np.diag([4.0, 1.0])
    np.testing.assert_allclose(fusion.fisher_direction(covariance, rises), [3 / 7, 4 / 7])
    assert 0.99 < fusion.sweep(covariance, rises).signal_to_noise.max() / np.sqrt(9 / 4 + 1) <= 1 + 1e-9


@pytest.fixture(scope="module")
def good(make_firing):
    return [make_firing(seed) for seed in range(12)]


@pytest.fixture(scope="module")
def faulty(make_firing):
    return [(make_firing(20 + k, fault=0.15, onset=onset), onset) for k, onset in enumerate((2.0, 2.5, 3.0))]


def test_the_weight_goes_to_the_channels_that_the_fault_moves(good, faulty):
    figures = lrejax.fit(good, "fusion", faulty=faulty).figures
    moved = ("pump_pressure", "ox_flow", "chamber_pressure")
    assert sum(figures["weight"][name] for name in moved) > 0.5  # The rest cancels valve jitter.
    assert {figures["sign"][name] for name in moved} == {-1}
    assert figures["signal_to_noise"] <= figures["fisher_signal_to_noise"]


@pytest.mark.parametrize("name", ["fusion", "lssvm"])
def test_a_like_fault_is_caught_at_another_time(name, good, faulty, make_firing):
    detector = lrejax.fit(good, name, faulty=faulty)
    assert detector.check(make_firing(40)).verdict == "nominal"
    detection = detector.check(make_firing(41, fault=0.15, onset=1.5))
    assert 1.5 < detection.time[detection.alarm][0] < 1.7


def test_faulty_runs_that_cannot_be_used_are_refused(good, faulty):
    with pytest.raises(InputError, match="fusion and lssvm"):
        lrejax.fit(good, "envelope", faulty=faulty)
    with pytest.raises(InputError, match="at 50 s in firing-20"):
        lrejax.fit(good, "fusion", faulty=[(faulty[0][0], 50.0)])


def test_the_command_reports_the_weights(good, faulty, tmp_path):
    logs = [str(tmp_path / f"{index}.csv") for index in range(4)]
    for run, log in zip([*good[:3], faulty[0][0]], logs, strict=True):
        run.to_pandas().to_csv(log)
    arguments = ["fit", *logs[:3], "--detector", "fusion", "--faulty", f"{logs[3]}@2", "--out"]
    weights = json.loads(CliRunner().invoke(app, [*arguments, f"{tmp_path}/m", "--json"]).stdout)["figures"][
        "weight"
    ]
    assert sum(weights.values()) == pytest.approx(1, abs=1e-4)
    assert "fisher weight" in CliRunner().invoke(app, [*arguments, f"{tmp_path}/m"]).stdout
    assert "one of the inputs" in str(CliRunner().invoke(app, [*arguments, logs[3]]).exception)
