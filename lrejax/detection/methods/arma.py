"""ARMA residuals: each channel against what its own past predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from lrejax.detection import whitening
from lrejax.detection.frames import Frames
from lrejax.detection.methods.residuals import Predictor, all_residuals, least_residual
from lrejax.detection.methods.template import Template


@dataclass(frozen=True, eq=False)
class Arma(Predictor):
    """`taps[lag, channel]` weigh the past residuals, the oldest first."""

    taps: np.ndarray

    find_taps = staticmethod(whitening.arma)

    guarded: ClassVar[bool] = True

    @property
    def lags(self) -> int:
        return len(self.taps)

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        template = Template.learn(runs)
        series, least = all_residuals(template, runs), least_residual(template)
        draft = cls(**vars(template), spread=least[None], taps=cls.find_taps(series))
        return draft.with_spread(runs, series, least)

    def predict(self, history: np.ndarray) -> np.ndarray:
        return whitening.predicted(self.taps, history)
