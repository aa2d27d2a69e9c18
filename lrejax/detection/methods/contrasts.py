"""A run's latest rows against its own earlier ones, and a shift kept in view until it is undone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lrejax.detection.methods.averages import Despiker, Sums

EARLIER = 6
"""A window is compared with up to this many times as many rows before it."""

TRIGGER = 5.0
"""A shift of this many standard deviations is followed."""

RELEASE = 10.0
"""It is over when the log-likelihood ratio in favour of the old level has summed to this."""


class Contrasts(NamedTuple):
    """`levels[row, channel]`, and their means over each window and before it, `[window, row, channel]`.

    `variance` is that of the difference if levels are white noise of unit size. NaN with too few rows.
    """

    levels: np.ndarray
    recent: np.ndarray
    earlier: np.ndarray
    variance: np.ndarray


class Contraster:
    """Takes values in units of their noise, block after block."""

    def __init__(self, windows: np.ndarray, channels: int) -> None:
        self._windows, self._despike = windows, Despiker(np.ones(channels))
        self._sums = Sums((1 + EARLIER) * int(windows[-1]), channels)

    def __call__(self, values: np.ndarray) -> Contrasts:
        levels = self._despike(values)[0]
        self._sums.extend(levels)
        recent, count = self._sums.counted_means([(n, 0) for n in self._windows])
        earlier, before = self._sums.counted_means([((1 + EARLIER) * n, n) for n in self._windows])
        fewest = np.minimum(count, before)
        fewest[2 * fewest < self._windows[:, None, None]] = np.nan
        return Contrasts(levels, recent, earlier, 1 / fewest + 1 / np.maximum(np.maximum(count, before), 1))


@dataclass
class _Shift:
    """A row's distance from `base` is its product with `direction`, and has unit noise.

    `travel` sums that over `age` rows. `cusum` is that of the evidence that the shift is over.
    """

    base: np.ndarray
    direction: np.ndarray
    least: float
    age: int
    travel: float
    peaks: np.ndarray
    cusum: float = 0.0


class ShiftMemory:
    """Scores contrasts by channel, and holds a shift's highest score until the old level is back.

    The way back is no new shift: while windows still hold the old one, a move counts only as far as
    it also leaves the old level.
    """

    def __init__(self, windows: np.ndarray, covariance: np.ndarray) -> None:
        self._windows, self._covariance = windows, covariance
        self._shift: _Shift | None = None
        self._base, self._since = np.zeros(len(covariance)), np.inf

    def __call__(self, contrasts: Contrasts, spreads: np.ndarray) -> np.ndarray:
        """`[row, channel]`, in standard deviations. `spreads` are those of the differences."""
        scores, row = np.empty_like(contrasts.levels), 0
        while row < len(scores):
            recent, earlier, spread = (x[:, row:] for x in (contrasts.recent, contrasts.earlier, spreads))
            moves = np.nan_to_num(self._differences(recent, earlier) / spread)
            largest = np.abs(moves).max(axis=2)
            sizes = np.maximum(largest, self._together(moves))
            scores[row:] = (np.abs(moves) * (sizes / (largest + 1e-300))[..., None]).max(axis=0)
            first, triggers = 0, np.flatnonzero(sizes.max(axis=0) > TRIGGER)
            if self._shift is None and len(triggers):
                first = int(triggers[0])
                place = int(sizes[:, first].argmax()), first
                self._shift = self._begun(
                    int(self._windows[place[0]]), earlier[place], moves[place], spread[place]
                )
            self._since += len(scores) - row
            if self._shift is None:
                break
            row += first + self._follow(self._shift, contrasts.levels[row + first :], scores[row + first :])
        return scores

    def _differences(self, recent: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        moves, windows = recent - earlier, self._windows[:, None, None]
        if self._since >= (1 + EARLIER) * windows.max():
            return moves
        since, away = self._since + 1 + np.arange(recent.shape[1])[:, None], recent - self._base
        bounded = np.clip(moves, np.fmin(away, 0), np.fmax(away, 0))
        return np.where(since < windows, 0.0, np.where(since < (1 + EARLIER) * windows, bounded, moves))

    def _together(self, moves: np.ndarray) -> np.ndarray:
        """The root of the channels' sum of squares, lowered to peak in good runs as one channel does.

        The sum is about `scale` times a chi-square of `freedom` degrees, by Satterthwaite's rule.
        """
        total = np.trace(self._covariance)
        scale = np.sum(self._covariance**2) / total
        freedom = total / scale
        return np.sqrt((moves**2).sum(axis=2) / max(scale, 1)) - 0.75 * (np.sqrt(freedom) - 1)

    def _begun(self, window: int, base: np.ndarray, moves: np.ndarray, spreads: np.ndarray) -> _Shift:
        weights = np.where(np.abs(moves) >= 0.3 * np.abs(moves).max(), moves, 0.0)
        weights /= np.sqrt(window * max(weights @ self._covariance @ weights, weights @ weights))
        size = float(weights @ moves)
        return _Shift(base, np.nan_to_num(weights / spreads), size / 2, window, window * size, 0 * weights)

    def _follow(self, shift: _Shift, levels: np.ndarray, scores: np.ndarray) -> int:
        """Raises `scores` to their peaks so far while the shift lasts, and counts those rows."""
        involved = shift.direction != 0
        distance = (levels - shift.base)[:, involved] @ shift.direction[involved]
        age = shift.age + np.cumsum(~np.isnan(distance))
        travel = shift.travel + np.nancumsum(distance)
        size = np.maximum(travel / age, shift.least)
        # Cutting off the evidence for the shift changes no decision that matters, and keeps the sum precise.
        walk = shift.cusum + np.nancumsum(np.maximum(size * (size / 2 - distance), -RELEASE))
        cusum = walk - np.minimum(np.minimum.accumulate(walk), 0)
        scores[:] = np.maximum(np.maximum.accumulate(scores), shift.peaks)
        if len(released := np.flatnonzero(cusum > RELEASE)):
            self._shift, self._base, self._since = None, shift.base, 0
            return int(released[0]) + 1
        shift.age, shift.travel, shift.cusum, shift.peaks = age[-1], travel[-1], cusum[-1], scores[-1].copy()
        return len(levels)
