"""The adaptive EWMA-CUSUM on each channel alone, once it is whitened."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lrejax.detection import whitening
from lrejax.detection.chart import EwmaCusum
from lrejax.detection.methods.arma import Arma
from lrejax.detection.methods.base import Scorer
from lrejax.detection.methods.residuals import residuals


@dataclass(frozen=True, eq=False)
class Cusum(Arma):
    """The statistic is the root of the chart's sum, which grows in proportion to a fault's size."""

    find_taps = staticmethod(whitening.autoregression)

    accumulates: ClassVar[bool] = True
    usual_limit: ClassVar[float] = 4.0

    @property
    def statistics(self) -> tuple[str, ...]:
        return ("sum",)

    def scorer(self) -> Scorer:
        whiten, chart = self.whitener(), EwmaCusum()

        def score(phase: np.ndarray, values: np.ndarray) -> np.ndarray:
            return np.sqrt(chart(whiten(phase, residuals(self, phase, values))[..., None]))[None]

        return score
