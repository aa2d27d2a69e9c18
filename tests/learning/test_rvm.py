"""The relevance vector machine against dense formulas, and the swarm against grids."""

import numpy as np
import pytest

from lrejax import InputError, SolveError
from lrejax.learning import swarm
from lrejax.learning.rvm import fit_apso_rvm, fit_rvm, held_out_errors

X = np.linspace(-10, 10, 100)
TRUTH = np.sinc(X / np.pi)
Y = TRUTH + np.random.default_rng(0).uniform(-0.1, 0.1, len(X))


def test_it_recovers_the_sinc_and_its_noise():
    model = fit_rvm(X, Y, 3.0)
    assert model.converged
    assert np.sqrt(np.mean((model(X) - TRUTH) ** 2)) < 0.025
    assert model.noise == pytest.approx(0.1 / np.sqrt(3), rel=0.15)


def test_the_weights_are_a_fixed_point_of_tippings_dense_iteration():
    model = fit_rvm(X, Y, 3.0)
    weights = np.append(model.weights, model.bias - Y.mean())
    kept = np.abs(weights) > 1e-12
    basis = np.column_stack([np.exp(-(((X[:, None] - X) / 3) ** 2)), np.ones(100)])[:, kept]
    precisions, beta = 1 / weights[kept] ** 2, float(model.noise) ** -2
    for _ in range(200):
        covariance = np.linalg.inv(beta * basis.T @ basis + np.diag(precisions))
        mean = beta * covariance @ basis.T @ (Y - Y.mean())
        precisions = np.minimum((1 - precisions * np.diag(covariance)) / mean**2, 1e12)
    np.testing.assert_allclose(basis @ mean + Y.mean(), model(X), atol=2e-3)


@pytest.mark.parametrize("width", [0.3, 3.0], ids=["full rank", "low rank"])
def test_many_points_give_the_posterior_mean(width):
    """At it, Φᵀ(t − Φw) / σ² = αw, and at the best α, αw² = 1 − αΣ lies between 0 and 1."""
    x, used = np.linspace(-10, 10, 400), np.arange(400) % 5 / 4
    y = np.sinc(x / np.pi) + np.random.default_rng(1).normal(0, 0.05, 400)
    model = fit_rvm(x, y, width, used)
    pull = np.exp(-(((x[:, None] - x) / width) ** 2)) @ (used * (y - model(x))) / model.noise**2
    determined = (pull * model.weights)[model.weights != 0]
    assert 0 < determined.min() <= determined.max() < 1.2
    assert np.sqrt(np.mean((model(x) - np.sinc(x / np.pi)) ** 2)) < 0.03


def test_unused_points_have_no_effect_and_a_constant_needs_no_vectors():
    used = np.arange(100) % 5 > 0
    spoilt = fit_rvm(X, np.where(used, Y, 1e6), 3.0, used, 0.0)
    np.testing.assert_array_equal(spoilt.weights, fit_rvm(X, Y, 3.0, used, 0.0).weights)
    constant = fit_rvm(X, np.full(100, 2.0), 3.0)
    assert (len(constant.relevance_vectors), constant.bias) == (0, 2.0)


def test_the_swarm_does_as_well_as_a_grid_on_the_sinc():
    grid = np.linspace(0.5, 8, 80).reshape(-1, 10)
    errors = np.array([held_out_errors(X, Y, widths, 5, 0.0) for widths in grid])
    model = fit_apso_rvm(X, Y, (0.5, 8), particles=10, steps=15)
    assert held_out_errors(X, Y, np.full(10, model.width), 5, 0.0)[0] < 1.01 * errors.min()
    assert 4 <= len(model.relevance_vectors) <= 9


def test_the_swarm_finds_the_lowest_of_many_minima():
    def rastrigin(places):
        heights = ((places - 1) ** 2 + 10 * (1 - np.cos(2 * np.pi * places))).sum(axis=1)
        return np.where(places[:, 0] < -4, np.nan, heights)

    np.testing.assert_allclose(swarm.minimize(rastrigin, [-5, -5], [5, 5]).position, 1, atol=0.02)
    with pytest.raises(SolveError, match="finite"):
        swarm.minimize(lambda places: np.full(len(places), np.nan), 0, 1, steps=2)


def test_bad_data_is_refused():
    for x, y, widths in [(X, Y[1:], (1, 2)), (X, Y * np.nan, (1, 2)), (X, Y, (0, 2)), (X[:3], Y[:3], (1, 2))]:
        with pytest.raises(InputError):
            fit_apso_rvm(x, y, widths)


def test_points_of_little_weight_hardly_move_the_curve():
    wild = np.abs(X - 4) < 0.5
    spoilt, weights = Y + 3 * wild, np.where(wild, 1e-4, 1.0)
    errors = [np.abs(fit_rvm(X, spoilt, 3.0, used, 0.0)(X) - TRUTH).max() for used in (weights, weights**0)]
    assert errors[0] < 0.08 < 0.4 < errors[1]
