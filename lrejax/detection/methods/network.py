"""CNN-LSTM: each row of residuals against what a network predicts from the rows before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lrejax.detection.methods.residuals import Predictor
from lrejax.detection.whitening import Past
from lrejax.learning.cnn_lstm import WINDOW, CnnLstm, train_cnn_lstm


@dataclass(frozen=True, eq=False)
class Network(Predictor):
    convolution: np.ndarray
    gates: np.ndarray
    readout: np.ndarray

    most_folds: ClassVar[int] = 4

    @property
    def lags(self) -> int:
        return WINDOW

    @classmethod
    def train(cls, series: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        padded = np.concatenate([Past(WINDOW)(each) for each in series])
        ends = np.flatnonzero(np.concatenate([np.arange(-WINDOW, len(each)) >= 0 for each in series]))
        return train_cnn_lstm(padded, ends, steps=int(np.clip(len(ends) // 16, 100, 600)))._asdict()

    def predict(self, history: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(history[:-1], WINDOW, axis=0).swapaxes(1, 2)
        return CnnLstm(self.convolution, self.gates, self.readout)(windows)
