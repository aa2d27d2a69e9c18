import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrejax.learning.blending import Blend
from lrejax.learning.gaussians import Gaussians, Setting


@given(st.integers(0, 1000), st.sampled_from([4, 40]), st.sampled_from([0.0, 1.0]), st.booleans())
def test_distances_are_those_of_the_whole_covariance(seed, size, own, gappy):
    random, labels = np.random.default_rng(seed), np.arange(21) % 3
    features = random.normal(size=(21, size)) + 3 * random.normal(size=(3, size))[labels]
    points, missing = random.normal(size=(5, size)), gappy & (np.arange(size) % 4 == 0)
    distances, *_ = next(Gaussians.fit_each(features, labels, 0, [Setting(0.1, own)])).measure(
        points, missing
    )
    means = np.array([features[labels == k].mean(axis=0) for k in range(3)])
    within, seen = features - means[labels], ~missing
    for k, mean in enumerate(means):
        covariance = 0.1 * np.eye(size) + np.cov(within.T, ddof=0) + np.outer(*[mean - means[0]] * 2) / 4
        covariance += own * np.cov(within[labels == k].T, ddof=0)
        offsets = (points - mean)[:, seen]
        expected = (offsets @ np.linalg.inv(covariance[seen][:, seen]) * offsets).sum(axis=1) / seen.mean()
        np.testing.assert_allclose(distances[:, k], expected, rtol=1e-6)


def test_a_blend_finds_the_temperature_that_made_the_labels():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(3000, 4))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    blend = Blend.fit(5 * logits[..., None], labels, np.ones(1), np.zeros(4))
    assert blend.weights[0] == pytest.approx(1 / 5, rel=0.2)
