"""A least-squares support vector classifier with a Gaussian kernel, tuned by a particle swarm.

Normal points have the target 1 and others 0. There is no bias, so whatever is far from all training
points is not normal.
"""

import numpy as np

from lrejax.learning import swarm


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.maximum((points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * points @ others.T, 0)


def similarity(squares: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-np.minimum(squares / width**2, 200))


def coefficients(squares: np.ndarray, targets: np.ndarray, width: float, penalty: float) -> np.ndarray:
    """Solves (K + I / penalty) a = targets, from the `squares` of the distances between training points."""
    return np.linalg.solve(similarity(squares, width) + np.eye(len(targets)) / penalty, targets)


def tune(points: np.ndarray, targets: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The width and the penalty with which the other points best predict the `held` ones."""
    squares = squared_distances(points, points[~held])
    within, across = squares[~held], squares[held]

    def errors(logarithms: np.ndarray) -> list[float]:
        found = []
        for width, penalty in np.exp(logarithms):
            predicted = similarity(across, width) @ coefficients(within, targets[~held], width, penalty)
            found.append(np.mean((predicted - targets[held]) ** 2))
        return found

    radius = np.sqrt(points.shape[1])
    low, high = np.log([[0.5 * radius, 0.1], [8 * radius, 100]])
    return np.exp(swarm.minimize(errors, low, high, particles=8, steps=8).position)
