import runpy
from pathlib import Path

import lrejax
from lrejax.components import KINDS

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_network_learns_a_pump_curve_to_one_percent(monkeypatch):
    monkeypatch.setitem(KINDS, "learned_pump", KINDS["pump"])  # so that the example's kind goes afterwards
    example = runpy.run_path(str(EXAMPLES / "learned_pump.py"))
    assert example["before"] > 0.05 and example["after"] < 0.01
    model = lrejax.dynamics(example["trained"])
    rates = model.vector_field(4.0, model.state("steady"))
    assert abs(rates[model.states.index("ox_pump.flow")]) < 1e-3  # it acts in a firing too


def test_gradients_tune_a_throttle_controller():
    errors = runpy.run_path(str(EXAMPLES / "throttle_control.py"))["errors"]
    assert errors[-1] < errors[0] / 2


def test_a_kalman_filter_follows_a_pump_as_it_wears():
    example = runpy.run_path(str(EXAMPLES / "kalman_filter.py"))
    assert example["error"] < 0.006  # of a loss of 0.04
    assert abs(example["estimates"][-1] - example["truth"][-1]) < 3 * example["covariance"][-1, -1] ** 0.5


def test_gradients_shape_a_start():
    costs = runpy.run_path(str(EXAMPLES / "start_sequence.py"))["costs"]
    assert costs[-1] < costs[0] / 3
