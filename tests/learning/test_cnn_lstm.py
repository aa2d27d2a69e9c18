import numpy as np

from lrejax.learning.cnn_lstm import WINDOW, train_cnn_lstm


def test_it_learns_a_rule_that_no_linear_model_can():
    series = np.random.default_rng(0).normal(size=(3000, 4))
    series[2:, 1] = np.abs(series[:-2, 0])
    network = train_cnn_lstm(series, np.arange(WINDOW, 2500), steps=500)
    ends = np.arange(2500, 3000)
    errors = network(series[ends[:, None] + np.arange(-WINDOW, 0)]) - series[ends]
    assert errors[:, 1].std() < 0.5 * series[ends, 1].std()
    assert errors[:, 0].std() > 0.9  # Noise cannot be predicted, unless the future leaks in.
