"""Principal components: Hotelling's T² within the main components, and the squared residual Q outside.

They are those of the distances from the good runs' course, as in batch monitoring. Among raw readings, a
start would take all the variance, and a leak would pass for a lower throttle setting.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from lrejax.detection.methods.base import Scorer
from lrejax.detection.methods.residuals import OnCourse, residuals
from lrejax.detection.methods.template import Template
from lrejax.telemetry.frames import Frames

EXPLAINED_VARIANCE = 0.9


@dataclass(frozen=True, eq=False)
class Pca(OnCourse):
    """The statistics are the roots of T² and Q, each against its 99th percentile in training.

    Channels share them in proportion to their contributions.
    """

    components: np.ndarray
    variances: np.ndarray
    limits: np.ndarray

    @property
    def statistics(self) -> tuple[str, ...]:
        return ("T2", "Q")

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        template = Template.learn(runs)
        standard = np.concatenate([_standardised(template, run.phase, run.values) for run in runs])
        known = np.nan_to_num(standard)
        variances, vectors = np.linalg.eigh(known.T @ known / len(known))
        variances, vectors, least = variances[::-1], vectors[:, ::-1], 1e-6
        if len(runs) == 1 and runs[0].aligned:  # It is its own course, so only the assumed scatter is left.
            variances, least = np.ones_like(variances), special.chdtri(len(variances), 0.01)
        kept = np.searchsorted(np.cumsum(variances), EXPLAINED_VARIANCE * variances.sum()) + 1
        components, variances = vectors[:, :kept], np.maximum(variances[:kept], 1e-6)
        model = cls(**vars(template), components=components, variances=variances, limits=np.ones(2))
        statistics = model._contributions(standard).sum(axis=2)
        return replace(model, limits=np.maximum(np.quantile(statistics, 0.99, axis=1), least))

    def scorer(self) -> Scorer:
        def score(phase: np.ndarray, values: np.ndarray) -> np.ndarray:
            parts = self._contributions(_standardised(self, phase, values)) / self.limits[:, None, None]
            largest = np.maximum(parts.max(axis=2, keepdims=True), 1e-300)
            return np.sqrt(parts / largest * parts.sum(axis=2, keepdims=True))

        return score

    def _contributions(self, standard: np.ndarray) -> np.ndarray:
        """Each channel's share of T² and of Q, as `[statistic, row, channel]`."""
        standard = self._completed(standard)
        projected = standard @ self.components
        whitened = (projected / np.sqrt(self.variances)) @ self.components.T
        return np.stack([whitened, standard - projected @ self.components.T]) ** 2

    def _completed(self, standard: np.ndarray) -> np.ndarray:
        """Missing values as the known ones predict them, so that a gap does not read as a residual."""
        missing = np.isnan(standard)
        if not missing.any():
            return standard
        covariance = (self.components * self.variances) @ self.components.T
        covariance += 1e-3 * np.eye(len(covariance))
        completed = np.nan_to_num(standard)
        incomplete = np.flatnonzero(missing.any(axis=1))
        patterns, which = np.unique(missing[incomplete], axis=0, return_inverse=True)
        for index, lost in enumerate(patterns):
            rows = incomplete[which == index]
            weights = np.linalg.solve(covariance[np.ix_(~lost, ~lost)], covariance[np.ix_(~lost, lost)])
            completed[np.ix_(rows, lost)] = completed[np.ix_(rows, ~lost)] @ weights
        return completed


def _standardised(template: Template, phase: np.ndarray, values: np.ndarray) -> np.ndarray:
    return residuals(template, phase, values, farthest=1e12)
