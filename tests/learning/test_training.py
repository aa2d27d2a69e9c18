"""The training loop, on a straight line."""

import jax
import numpy as np
import pytest

from lrejax import SolveError
from lrejax.learning import training
from lrejax.learning.training import Examples, Schedule, fit_network

INPUTS = np.random.default_rng(0).normal(size=(64, 2)).astype(np.float32)
EXAMPLES = Examples(INPUTS, INPUTS @ np.float32([2, -1]), np.ones(64, np.float32))
START, SCHEDULE = {"slopes": np.zeros(2, np.float32)}, Schedule(30, 8, 0.1, 3)


def loss(line, batch, key):
    noise = 0.01 * jax.random.normal(key, batch.targets.shape, np.float32)
    return (batch.weights * (batch.inputs @ line["slopes"] - batch.targets + noise) ** 2).mean()


def fit(validate=None, examples=EXAMPLES, **options):
    return fit_network(START, loss, examples, validate, SCHEDULE, **options)


def test_it_finds_the_line_and_a_seed_fixes_the_result():
    first, again, other = (fit(seed=seed)[0]["slopes"] for seed in (0, 0, 1))
    np.testing.assert_allclose(first, [2, -1], atol=0.02)
    assert list(first) == list(again) != list(other)


def test_it_stops_early_and_keeps_the_best_epoch():
    seen, losses = [], iter([3, 1, 2, 2, 2, 0])
    line, history = fit(lambda line: (seen.append(line["slopes"]) or next(losses), 0.0))
    assert len(history) == 5
    np.testing.assert_array_equal(line["slopes"], seen[1])


@pytest.mark.parametrize(("seed", "epochs"), [(0, 20), (1, 30)])
def test_a_checkpoint_resumes_its_own_job_exactly(tmp_path, monkeypatch, seed, epochs):
    def interrupt(done):
        if done > 0.33:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path / "checkpoint", progress=interrupt)
    reports = []
    resumed = fit(seed=seed, checkpoint=tmp_path / "checkpoint", progress=reports.append)
    np.testing.assert_equal(resumed, fit(seed=seed))
    assert (len(reports), list(tmp_path.iterdir())) == (epochs, [])


def test_a_loss_that_turns_nan_is_an_error():
    with pytest.raises(SolveError, match="turned NaN in epoch 1"):
        fit(examples=EXAMPLES._replace(weights=np.full(64, np.inf, np.float32)))
