"""Exact Shapley values of a trained network on a background of 100 rows, against shap's exact explainer.

shap gets the same network in NumPy and float32, and its compilation is left out as lrejax's is.
"""

import jax
import numpy as np
import shap
from timing import median_time, row, timed

import lrejax
from lrejax.learning.perceptron import Training, train


def compare(features, explained, repeats):
    table = np.random.default_rng(0).normal(size=(124, features))
    target = np.tanh(table.sum(axis=1)) + table[:, 0] * table[:, 1]
    networks, _ = train(table.T[None], target[None], np.full((1, 124), 1 / 124), Training(2, 16))
    network = jax.tree.map(lambda array: np.asarray(array[0]), networks)
    rows, background = table[:explained], table[:100]

    def in_jax(values):
        return network(values.T.astype(np.float32))

    def in_numpy(values):
        values = values.astype(np.float32)
        for weight, bias in zip(network.weights[:-1], network.biases[:-1], strict=True):
            values = np.tanh(values @ weight.T + bias)
        return values @ network.weights[-1][0] + network.biases[-1][0]

    explainer = shap.ExactExplainer(in_numpy, shap.maskers.Independent(background, 100))

    def ours():
        return lrejax.shapley(in_jax, rows, background).values

    def theirs():
        return explainer(rows, silent=True).values

    first, values = timed(ours)
    np.testing.assert_allclose(values, theirs(), atol=1e-4)
    seconds, peer_seconds = median_time(ours, repeats), median_time(theirs, repeats)
    peer = f"shap's exact explainer, {explained} rows of {features}"
    return row("shapley", peer, seconds / explained, peer_seconds / explained, first - seconds)


def run(quick):
    """A whole table takes half the evaluations, since its rows are the background too."""
    rows = [compare(6, 124, 3 if quick else 7), compare(12, 4, 3)]
    return rows if quick else [*rows, compare(12, 124, 1)]
