"""Linear prediction of each channel from its own past, and the trailing rows that it needs."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

ORDER = 8
ARMA_TAPS = 24
MOST_ROWS = 20_000


def held(values: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Each NaN as the last known value in its column, or as `before`."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    last = np.maximum.accumulate(np.where(missing, 0, np.arange(1, len(values) + 1)[:, None]))
    return np.take_along_axis(np.vstack([before, values]), last, axis=0)


class Past:
    """Puts the last `rows` before each block. Gaps hold the last value, and the first stands for its past."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._last: np.ndarray | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if self._last is None:
            self._last = np.tile(np.nan_to_num(values[0]), (self._rows, 1))
        history = np.concatenate([self._last, held(values, self._last[-1])])
        self._last = history[-self._rows :]
        return history


def predicted(taps: np.ndarray, history: np.ndarray) -> np.ndarray:
    """Each row after the first `len(taps)`, by `taps[lag, channel]` with the oldest lag first."""
    return np.einsum("rcl,lc->rc", sliding_window_view(history[:-1], len(taps), axis=0), taps)


def _windows(series: Sequence[np.ndarray], length: int) -> np.ndarray:
    """`[channel, example, length]`, evenly from all series. One with a missing value is all zero."""
    gap = np.full((length, series[0].shape[1]), np.nan)
    joined = np.concatenate([part for each in series for part in (each, gap[:1])] + [gap])
    windows = sliding_window_view(joined, length, axis=0)[:: 1 + len(joined) // MOST_ROWS].swapaxes(0, 1)
    return np.where(np.isnan(windows).any(axis=2, keepdims=True), 0.0, windows)


def _regress(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Least squares for each channel. The ridge suits inputs of about unit size, and zeroes a constant's."""
    across = inputs.swapaxes(1, 2)
    gram = across @ inputs + (0.1 + 1e-6 * inputs.shape[1]) * np.eye(inputs.shape[2])
    return np.linalg.solve(gram, across @ targets[..., None])[..., 0]


def autoregression(series: Sequence[np.ndarray]) -> np.ndarray:
    """The taps of an AR(`ORDER`) model of each column of standardised series."""
    windows = _windows(series, ORDER + 1)
    return _regress(windows[..., :-1], windows[..., -1]).T


def arma(series: Sequence[np.ndarray]) -> np.ndarray:
    """The taps of an ARMA(2, 1) model, by Hannan and Rissanen's two regressions."""
    windows = _windows(series, ORDER + 2)
    error = windows[..., -2] - np.einsum("cel,lc->ce", windows[..., :-2], autoregression(series))
    past, target = windows[..., [-2, -3]], windows[..., -1]
    moving = _regress(np.dstack([past, error]), target)[:, 2].clip(-0.85, 0.85)
    # With the moving-average term fixed, and short enough for the taps, the rest is fitted again.
    first, second = _regress(past, target - moving[:, None] * error).T
    taps = [first + moving, second - moving * (first + moving)]
    while len(taps) < ARMA_TAPS:
        taps.append(-moving * taps[-1])
    return np.array(taps[::-1])
