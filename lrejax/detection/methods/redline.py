"""Redlines: a fixed lower and upper limit on each channel, which must be passed for several samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from lrejax.detection.methods.base import Method, Scorer
from lrejax.telemetry.frames import Frames, least_spread

PERSISTENCE = 3


class Persistence:
    """The least of each score and those just before it, block after block."""

    def __init__(self, columns: int) -> None:
        self._recent = np.zeros((PERSISTENCE - 1, columns))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        history = np.concatenate([self._recent, np.nan_to_num(scores)])
        self._recent = history[len(scores) :]
        for lag in range(PERSISTENCE - 1):
            scores = np.minimum(scores, history[lag : lag + len(scores)])
        return scores


@dataclass(frozen=True, eq=False)
class Redline(Method):
    """The score is the distance from the middle of the good runs' range, in half-ranges."""

    middle: np.ndarray
    half_range: np.ndarray

    usual_limit: ClassVar[float] = 1.02

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        values = np.concatenate([run.values for run in runs])
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        return cls((low + high) / 2, (high - low) / 2 + least_spread(values))

    def scorer(self) -> Scorer:
        persistent = Persistence(len(self.middle))
        return lambda phase, values: persistent(np.abs(values - self.middle) / self.half_range)[None]

    def expected(self, phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = (len(phase), 1)
        return np.tile(self.middle, rows), np.tile(self.half_range, rows)
