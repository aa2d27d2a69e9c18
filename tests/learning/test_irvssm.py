import jax
import numpy as np
import pytest
from scipy.special import log_softmax

from lrejax.learning.irvssm import Irvssm
from lrejax.learning.irvssm_training import negative_elbo


def test_the_elbo_is_the_one_written_by_hand():
    random, copies = np.random.default_rng(0), 4000
    network = Irvssm.untrained(3, 2, random)
    sensors = np.repeat(random.normal(size=(6, 1, 3)), copies, axis=1).astype(np.float32)
    observed = np.repeat(np.eye(2, dtype=np.float32)[[0, 0, 1, 1, 1, 1], None], copies, axis=1)
    context, state, total = network.context(sensors), np.zeros((copies, 5)), 0.0
    for row, label in zip(context, observed, strict=True):
        (mean, spread), (prior, width) = network.posterior(state, row, label), network.prior(state, row)
        state = random.normal(mean, spread)
        total += (np.log(width / spread) + (spread**2 + (mean - prior) ** 2) / (2 * width**2) - 0.5).sum()
        total -= (label * log_softmax(network.emit(state, None), axis=1)).sum()
    found = jax.jit(negative_elbo)(
        network, sensors, context, observed, np.ones((6, copies)), jax.random.key(0)
    )
    assert found == pytest.approx(total / (6 * copies), rel=0.01)


def test_a_detector_predicts_from_earlier_rows_alone():
    random = np.random.default_rng(0)
    network, sensors = Irvssm.untrained(3, None, random), random.normal(size=(8, 1, 3))
    changed = np.where(np.arange(8)[:, None, None] >= 5, 9.0, sensors)
    moved = np.abs(network.predict(changed) - network.predict(sensors)).max(axis=(1, 2))
    assert list(moved > 0) == [False] * 6 + [True] * 2


def test_relevance_starts_at_the_failure_rates():
    network = Irvssm.untrained(3, 2, np.random.default_rng(0), failure_rates=np.array([1e-4, 1e-4, 2e-4]))
    np.testing.assert_allclose(network.weights(), [0.25, 0.25, 0.5], rtol=1e-5)
