"""Linear relations between channels: each predicted from the others, as far as held-out data bears out."""

import numpy as np

PARTS = 5
"""The data is split in this many, to test a relation on each in turn."""

SHRINKAGES = (1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0)
LEAST_EXPLAINED = 0.3
"""A relation is kept if it explains this share of a channel's held-out variance."""


def learn_relations(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `moments[part, channel, channel]`, the sums of products over separate parts of the data.

    Gives `weights`, such that `values @ weights` is each channel less its prediction by ridge
    regression (zero without a relation), and how much larger that is on new data than on these.
    """
    total = moments.sum(axis=0)
    held_out = np.array(
        [
            sum(_squares(_weights(total - part, shrinkage), part) for part in moments)
            for shrinkage in SHRINKAGES
        ]
    )
    channels = np.arange(len(total))
    best = held_out.argmin(axis=0)
    weights = np.array([_weights(total, shrinkage) for shrinkage in SHRINKAGES])[best, :, channels].T
    error = held_out[best, channels]
    optimism = np.sqrt(np.clip(error / np.maximum(_squares(weights, total), 1e-300), 1, 100))
    return weights * (error < (1 - LEAST_EXPLAINED) * np.diag(total)), optimism


def _weights(moments: np.ndarray, shrinkage: float) -> np.ndarray:
    diagonal = np.diag(moments)
    precision = np.linalg.inv(moments + np.diag(shrinkage * diagonal + 1e-6 * diagonal.max() + 1e-12))
    return precision / np.diag(precision)


def _squares(weights: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return (weights * (moments @ weights)).sum(axis=0)


def apply_relations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`values @ weights`, NaN only where a channel that matters to the relation is missing."""
    missing = np.isnan(values)
    if not missing.any():
        return values @ weights
    lost = missing.astype(float) @ np.abs(weights) > 0.02
    return np.where(lost, np.nan, np.where(missing, 0.0, values) @ weights)
