"""Turning scores into calibrated probabilities, on examples that the scorers did not learn from."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

WEIGHT_PRIOR = 2.0
"""The prior's standard deviation of the logarithm of each weight."""


def balanced_weights(labels: np.ndarray) -> np.ndarray:
    """A weight for each example, with a mean of 1, under which every class weighs the same."""
    counts = np.bincount(labels)
    return len(labels) / (np.count_nonzero(counts) * counts[labels])


def _log_softmax(logits: Any) -> Any:
    xp = logits.__array_namespace__()
    logits = logits - xp.max(logits, axis=-1, keepdims=True)
    return logits - xp.log(xp.sum(xp.exp(logits), axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Blend:
    """softmax(Σ weights × scores + biases), with the share `smoothing` spread over all classes.

    n held-out examples cannot show an error rate below 1 / (n + 2), which is that share: Laplace's rule.
    With one score this is temperature scaling. `loss` is the penalised mean cross-entropy on those examples.
    """

    weights: np.ndarray
    biases: np.ndarray
    smoothing: np.ndarray
    loss: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, usual: np.ndarray, bias_prior: np.ndarray) -> Self:
        """`scores` is `[example, class, scorer]`. Priors hold the weights near `usual`, and each class's
        bias within about its `bias_prior` of zero. Every class is taken to be as likely beforehand.
        """
        from scipy.optimize import minimize

        examples, classes, scorers = scores.shape
        smoothing, rows = 1 / (max(examples, 8) + 2), np.arange(examples)
        shares = balanced_weights(labels)

        def unpacked(free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return usual * np.exp(WEIGHT_PRIOR * free[:scorers]), bias_prior * free[scorers:]

        def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
            weights, biases = unpacked(free)
            logs = _log_softmax(scores @ weights + biases)
            # A wrong label or a freak example costs only the logarithm of its cross-entropy.
            entropy = -logs[rows, labels]
            slopes = np.exp(logs)
            slopes[rows, labels] -= 1
            slopes *= (shares / (1 + entropy / 10))[:, None]
            by_weight = WEIGHT_PRIOR * weights * (slopes.ravel() @ scores.reshape(-1, scorers))
            gradient = np.append(by_weight, bias_prior * slopes.sum(axis=0)) + free
            return 10 * shares @ np.log1p(entropy / 10) + free @ free / 2, gradient

        start = np.zeros(scorers + classes)
        best = minimize(loss, start, jac=True, bounds=[(-8, 8)] * len(start), options={"ftol": 1e-7})
        return cls(*unpacked(best.x), np.array(smoothing), np.array(best.fun / max(examples, 1)))

    def log_probabilities(self, scores: Any) -> Any:
        """`[..., class, scorer]` to `[..., class]`, in NumPy or JAX, before the smoothing."""
        return _log_softmax(scores @ self.weights + self.biases)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return (1 - self.smoothing) * np.exp(self.log_probabilities(scores)) + self.smoothing / len(
            self.biases
        )
