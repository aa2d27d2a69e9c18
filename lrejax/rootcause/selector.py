"""The hybrid selection as a scikit-learn transformer."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from lrejax.errors import InputError
from lrejax.rootcause.dependence import redundancy, relevance
from lrejax.rootcause.selection import select


class HybridSelector(SelectorMixin, BaseEstimator):
    """Keeps `count` features. `knowledge` is a score from 0 to 1 for each, as from `Knowledge.scores`.

    `weight` is the share of knowledge, and without knowledge the data decides alone. Fitting sets `order_`,
    every feature's index in the order of selection, and `data_scores_`.
    """

    def __init__(self, count: int = 6, knowledge: Any = None, weight: float = 0.2) -> None:
        self.count, self.knowledge, self.weight = count, knowledge, weight

    def fit(self, X: Any, y: Any) -> "HybridSelector":
        values, target = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        features = values.shape[1]
        knowledge = np.zeros(features) if self.knowledge is None else np.asarray(self.knowledge, float)
        if knowledge.shape != (features,) or not np.all((knowledge >= 0) & (knowledge <= 1)):
            raise InputError(f"The knowledge must be {features} scores from 0 to 1, one for each feature.")
        if not (0 <= self.weight <= 1 and self.count >= 1):
            raise InputError("The weight must lie from 0 to 1, and the count must be at least 1.")
        weight = 0.0 if self.knowledge is None else self.weight
        self.data_scores_ = relevance(values, target.astype(float))
        self.order_ = select(self.data_scores_, knowledge, weight, redundancy(values), features)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.argsort(self.order_) < self.count

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
