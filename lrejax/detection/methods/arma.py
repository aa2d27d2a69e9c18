"""ARMA residuals: each channel against what its own past predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrejax.detection import whitening
from lrejax.detection.methods.residuals import Predictor


@dataclass(frozen=True, eq=False)
class Arma(Predictor):
    """`taps[lag, channel]` weigh the past residuals, the oldest first."""

    taps: np.ndarray

    find_taps = staticmethod(whitening.arma)

    @property
    def lags(self) -> int:
        return len(self.taps)

    @classmethod
    def train(cls, series: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        return {"taps": cls.find_taps(series)}

    def predict(self, history: np.ndarray) -> np.ndarray:
        return whitening.predicted(self.taps, history)
