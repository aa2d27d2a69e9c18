"""A posterior near one point as a quadratic: its Gauss-Newton step, and Laplace's evidence."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy import linalg


@dataclass(frozen=True)
class Quadratic:
    """Minus a log density: `cost + gradient·step + step·hessian·step / 2`."""

    cost: float
    gradient: np.ndarray
    hessian: np.ndarray

    @functools.cached_property
    def _root(self) -> np.ndarray:
        return np.linalg.cholesky(self.hessian)

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        return linalg.cho_solve((self._root, True), np.eye(len(self.gradient)), check_finite=False)

    def at(self, step: np.ndarray) -> float:
        return float(self.cost + step @ (self.gradient + self.hessian @ step / 2))

    def over(self, kept: Sequence[int]) -> "Quadratic":
        """With the other unknowns held."""
        return Quadratic(self.cost, self.gradient[list(kept)], self.hessian[np.ix_(kept, kept)])

    def with_priors(self, distance: np.ndarray, width: np.ndarray) -> "Quadratic":
        """With normal priors of these widths, whose means lie `distance` behind the point."""
        cost = self.cost + np.sum((distance / width) ** 2) / 2 + np.log(width).sum()
        return Quadratic(cost, self.gradient + distance / width**2, self.hessian + np.diag(width**-2.0))

    def damped(self, damping: np.ndarray | float) -> "Quadratic":
        """With Levenberg's term, which shortens the step."""
        return Quadratic(self.cost, self.gradient, self.hessian + damping * np.eye(len(self.gradient)))

    def step(self, low: np.ndarray | float = -np.inf, high: np.ndarray | float = np.inf) -> np.ndarray:
        """To the least cost within bounds."""
        step = -self.covariance @ self.gradient
        if np.all((step >= low) & (step <= high)):
            return step
        target = -linalg.solve_triangular(self._root, self.gradient, lower=True)
        return scipy.optimize.lsq_linear(self._root.T, target, (low, high), method="bvls").x.clip(low, high)

    @property
    def log_evidence(self) -> float:
        """The log of the density's integral, which is the marginal likelihood once it has its priors."""
        return -self.at(self.step()) - float(np.log(np.diag(self._root)).sum())
