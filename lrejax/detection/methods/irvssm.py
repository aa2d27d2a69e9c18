"""IRVSSM: each row of residuals against what a state-space model of good runs emits from its prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lrejax.detection.methods.residuals import Predictor
from lrejax.detection.whitening import Past
from lrejax.learning.irvssm import Irvssm

LAGS = 7
LEAST_SEQUENCES, MOST_SEQUENCES = 400, 4000
_LAYERS = Irvssm._fields[:-2]


@dataclass(frozen=True, eq=False)
class StateSpace(Predictor):
    """The fields are those of `Irvssm`, less its inference network, which only training needs."""

    rates: np.ndarray
    relevance: np.ndarray
    gates: np.ndarray
    transition_hidden: np.ndarray
    transition: np.ndarray
    emission_hidden: np.ndarray
    emission: np.ndarray
    carry: np.ndarray

    most_folds: ClassVar[int] = 3

    @property
    def lags(self) -> int:
        return LAGS

    @classmethod
    def train(cls, series: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        from lrejax.learning.irvssm_training import train_predictor

        windows = [sliding_window_view(Past(LAGS)(each), LAGS + 1, axis=0) for each in series]
        lengths = np.array([len(each) for each in windows])
        count = np.clip(lengths.sum() // LAGS, LEAST_SEQUENCES, MOST_SEQUENCES)
        random = np.random.default_rng(0)
        chosen = random.choice(len(windows), count, p=lengths / lengths.sum())
        sequences = [
            windows[run][row].T for run, row in zip(chosen, random.integers(lengths[chosen]), strict=True)
        ]
        network = train_predictor(np.array(sequences))
        return {name: getattr(network, name) for name in _LAYERS}

    def predict(self, history: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(history, LAGS + 1, axis=0).transpose(2, 0, 1)
        return self._network.predict(windows)[-1]

    def figures(self) -> dict[str, Any]:
        return {"relevance": self._network.weights()}

    @property
    def _network(self) -> Irvssm:
        return Irvssm(*[getattr(self, name) for name in _LAYERS])
