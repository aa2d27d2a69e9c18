"""PSO-LSSVM: each row of residuals, classified as good or faulty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from lrejax.detection.methods.base import Faulty, Scorer
from lrejax.detection.methods.redline import Persistence
from lrejax.detection.methods.residuals import OnCourse, all_residuals, residuals, shared_out
from lrejax.detection.methods.template import Template
from lrejax.learning import lssvm
from lrejax.telemetry.frames import Frames

POINTS = 120
"""Of each class."""


@dataclass(frozen=True, eq=False)
class Lssvm(OnCourse):
    """`sphering` makes the good residuals uncorrelated. The first `POINTS` of `points` are good ones.

    The classifier gives 1 for good and 0 for faulty, and the statistic is the root of minus its logarithm.
    `settings` are the kernel's width and the penalty.
    """

    sphering: np.ndarray
    points: np.ndarray
    coefficients: np.ndarray
    settings: np.ndarray

    supervised: ClassVar[bool] = True

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        return cls.learn_with_faults(runs, ())

    def relearn(self, runs: Sequence[Frames], faults: Sequence[Faulty]) -> Self:
        return self.learn_with_faults(runs, faults, self.settings)

    @classmethod
    def learn_with_faults(
        cls, runs: Sequence[Frames], faults: Sequence[Faulty], settings: Any = None
    ) -> Self:
        """With no faults, good rows that are moved far in random directions stand in for them."""
        template, random = Template.learn(runs), np.random.default_rng(0)
        good = np.nan_to_num(np.concatenate(all_residuals(template, runs)))
        covariance = good.T @ good / len(good)
        covariance += np.diag(np.maximum(1 - np.diag(covariance), 0.01))
        sphering = np.linalg.inv(np.linalg.cholesky(covariance)).T
        normal = _evenly(good) @ sphering
        if faults:
            after = [residuals(template, run.phase[onset:], run.values[onset:]) for run, onset in faults]
            faulty = _evenly(np.nan_to_num(np.concatenate(after))) @ sphering
        else:
            moves = random.normal(size=normal.shape)
            faulty = normal + moves * (4 + np.sqrt(len(sphering))) / np.linalg.norm(moves, axis=1)[:, None]
        points, targets = np.concatenate([normal, faulty]), np.repeat([1.0, 0.0], POINTS)
        if settings is None:  # Stretches are held out, since neighbouring points are alike.
            settings = lssvm.tune(points, targets, np.arange(len(points)) * 8 // len(points) % 2 == 1)
        found = lssvm.coefficients(lssvm.squared_distances(points, points), targets, *settings)
        return cls(**vars(template), sphering=sphering, points=points, coefficients=found, settings=settings)

    def scorer(self) -> Scorer:
        persistent, width = Persistence(1), float(self.settings[0])

        def score(phase: np.ndarray, values: np.ndarray) -> np.ndarray:
            standard = residuals(self, phase, values)
            squares = lssvm.squared_distances(self._sphered(standard), self.points)
            goodness = (lssvm.similarity(squares, width) @ self.coefficients).clip(1e-100, 1)
            # Far out the classifier is flat, so there the distance to the nearest good point takes over.
            loss = np.minimum(-np.log(goodness), 2 + squares[:, :POINTS].min(axis=1) / width**2)
            return shared_out(persistent(np.sqrt(loss + 0.01)[:, None]), standard)

        return score

    def _sphered(self, standard: np.ndarray) -> np.ndarray:
        """Sphered rows, in which a missing value is whatever brings the row nearest to the centre."""
        sphered, missing = np.nan_to_num(standard) @ self.sphering, np.isnan(standard)
        for lost in np.unique(missing[missing.any(axis=1)], axis=0) if missing.any() else ():
            rows, free = (missing == lost).all(axis=1), self.sphering[lost]
            sphered[rows] -= sphered[rows] @ np.linalg.pinv(free) @ free
        return sphered

    def figures(self) -> dict[str, Any]:
        return {"kernel_width": float(self.settings[0]), "penalty": float(self.settings[1])}


def _evenly(rows: np.ndarray) -> np.ndarray:
    return rows[((np.arange(POINTS) + 0.5) * len(rows) / POINTS).astype(int)]
