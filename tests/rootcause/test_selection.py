import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import mutual_info_regression
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import lrejax
from lrejax.rootcause.dependence import NEIGHBOURS, mutual_information, redundancy, relevance
from lrejax.rootcause.selection import select

X = np.random.default_rng(0).normal(size=(120, 6))


def test_mutual_information_matches_scikit_learn():
    target = X[:, 0] + X[:, 1] ** 2
    theirs = mutual_info_regression(X, target, n_neighbors=NEIGHBOURS, random_state=0)
    np.testing.assert_allclose(mutual_information(X, target), theirs, atol=1e-9)


def test_data_scores_see_falling_and_curved_dependence():
    assert relevance(X, -0.9 * X[:, 0] + 0.19**0.5 * X[:, 1])[0] == pytest.approx(0.9, abs=0.05)
    assert relevance(X, X[:, 2] ** 2).argmax() == 2


def test_units_do_not_change_the_scores():
    target = X[:, 0] + X[:, 1]
    scaled = X * [1e6, 1e-9, 1, 1, 1, 1] + [5e6, 0, 0, 273, 0, 0]
    np.testing.assert_allclose(relevance(scaled, 1e3 * target), relevance(X, target), atol=1e-6)


@pytest.mark.parametrize("columns", [5, 300])
def test_a_copy_is_redundant_in_narrow_and_wide_tables(columns):
    values = np.random.default_rng(1).normal(size=(120, columns))
    overlap = redundancy(np.column_stack([values, -values[:, 0]]))
    assert overlap[0, -1] > 0.95
    assert np.median(overlap) < 0.2


@given(st.integers(0, 10_000))
def test_the_batch_matches_the_equations_written_out(seed):
    random, weights = np.random.default_rng(seed), [0, 0.4, 1]
    data, knowledge, overlap = random.random(8), random.random(8), random.random((8, 8))
    for weight, order in zip(weights, select(data, knowledge, weights, overlap, 8), strict=True):
        share, chosen = weight * (data < 0.7), []
        for _ in range(8):
            merit = share * knowledge + (1 - share) * data - (overlap[chosen].mean(axis=0) if chosen else 0)
            chosen.append(max(set(range(8)) - set(chosen), key=merit.__getitem__))
        assert list(order) == chosen


def test_strong_data_overrules_knowledge():
    selector = lrejax.HybridSelector(1, [0, 0.6, 0, 0, 0, 0], weight=1)
    assert selector.fit(X, X[:, 0]).get_support(indices=True) == [0]
    assert selector.fit(X, X[:, 0] + X[:, 2] + X[:, 3] + X[:, 4]).get_support(indices=True) == [1]


def test_the_selector_works_in_a_pipeline():
    table = pd.DataFrame(X, columns=list("abcdef"))
    pipeline = make_pipeline(lrejax.HybridSelector(), LinearRegression())
    tuned = GridSearchCV(pipeline, {"hybridselector__count": [1, 2]}).fit(table, table.b - table.e)
    assert list(tuned.best_estimator_[0].get_feature_names_out()) == ["b", "e"]
    with pytest.raises(lrejax.InputError, match="6 scores"):
        lrejax.HybridSelector(knowledge=[1]).fit(table, table.b)
