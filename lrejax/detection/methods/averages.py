"""Trailing averages over several windows at once, block after block, with spikes and gaps left out."""

from typing import NamedTuple

import numpy as np

EARLIER = 3
"""A window is compared with the one before it, which is this many times as long."""

ROUGHNESS_WINDOW = 27
SPIKE = 6.0
"""A value this many times the noise away from the median of the last five is replaced by that median."""


class Averages(NamedTuple):
    """Each is `[window, row, channel]`, and NaN where over half of a window's values are missing.

    `comparable` is `recent` where it covers the same rows as the other channels' averages.
    `roughness` has one window, and is the mean distance from one value to the next.
    """

    recent: np.ndarray
    comparable: np.ndarray
    earlier: np.ndarray
    roughness: np.ndarray


class Despiker:
    """Takes standardised values. `noise` is each channel's scatter from one to the next."""

    def __init__(self, noise: np.ndarray) -> None:
        self._spike, self._last = SPIKE * noise, np.full((4, len(noise)), np.nan)

    def __call__(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values without spikes, and the distance from each to the one before."""
        history = np.concatenate([self._last, values])
        self._last = history[-4:]
        median = _median_of_five(history)
        steps = np.abs(values - history[3:-1])
        levels = np.where(np.abs(values - median) > self._spike, median, values)
        # At the start and after a gap there is no median, and a far value must wait for a second like it.
        levels[np.isnan(median) & (np.abs(values) > 3) & ~(steps <= self._spike)] = np.nan
        return levels, np.minimum(steps, self._spike)


class Averager:
    """Takes what a `Despiker` does."""

    def __init__(self, windows: np.ndarray, changes: int, noise: np.ndarray) -> None:
        self._windows, self._changes = windows.tolist(), windows[:changes].tolist()
        self._despike = Despiker(noise)
        longest = max(self._windows + [(1 + EARLIER) * window for window in self._changes])
        self._levels = Sums(longest, len(noise))
        self._steps = Sums(ROUGHNESS_WINDOW, len(noise))

    def __call__(self, values: np.ndarray) -> Averages:
        levels, steps = self._despike(values)
        self._levels.extend(levels)
        self._steps.extend(steps)
        recent = self._levels.means([(window, 0) for window in self._windows])
        return Averages(
            recent,
            self._levels.comparable(recent, self._windows),
            self._levels.means([((1 + EARLIER) * window, window) for window in self._changes]),
            self._steps.means([(ROUGHNESS_WINDOW, 0)]),
        )


class Sums:
    """Running sums and counts of the latest block and of `longest` rows before it."""

    def __init__(self, longest: int, channels: int) -> None:
        self._longest = longest
        self._sums = self._counts = np.zeros((longest, channels))
        self._complete_rows = 0

    def extend(self, values: np.ndarray) -> None:
        known = ~np.isnan(values)
        self._complete_rows = self._complete_rows + len(values) if known.all() else 0
        self._sums = self._continued(self._sums, np.where(known, values, 0.0))
        self._counts = self._continued(self._counts, known)

    def _continued(self, sums: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.concatenate([sums[-self._longest :] - sums[-1], np.cumsum(values, axis=0)])

    def means(self, spans: list[tuple[int, int]]) -> np.ndarray:
        """For each row, the mean from `far` rows back (excluded) to `near` rows back."""
        end = len(self._sums)
        means = np.empty((len(spans), end - self._longest, self._sums.shape[1]))
        for mean, (far, near) in zip(means, spans, strict=True):
            first, last = slice(self._longest - far, end - far), slice(self._longest - near, end - near)
            np.subtract(self._sums[last], self._sums[first], out=mean)
            if self._complete_rows >= len(mean) + far:
                mean *= 1 / (far - near)
            else:
                counts = self._counts[last] - self._counts[first]
                mean /= np.where(2 * counts >= far - near, counts, np.nan)
        return means

    def counted_means(self, spans: list[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
        """As `means`, however few values a span has, and how many those are."""
        end, start = len(self._sums), self._longest
        sums, counts = (
            np.array([each[start - near : end - near] - each[start - far : end - far] for far, near in spans])
            for each in (self._sums, self._counts)
        )
        return sums / np.where(counts > 0, counts, np.nan), counts

    def comparable(self, means: np.ndarray, windows: list[int]) -> np.ndarray:
        if self._complete_rows >= means.shape[1] + windows[-1]:
            return means
        latest = self._counts[self._longest :]
        counts = np.array([latest - self._counts[self._longest - window : -window] for window in windows])
        return np.where(counts >= 0.98 * highest(counts, 2)[..., None], means, np.nan)


def highest(values: np.ndarray, axis: int) -> np.ndarray:
    """The maximum of zero and the known values. NumPy is several times faster along the first axis."""
    return np.fmax.reduce(np.ascontiguousarray(np.moveaxis(values, axis, 0)), initial=0.0)


def _median_of_five(history: np.ndarray) -> np.ndarray:
    """The median of each row and the four before it, by a sorting network. NaN if any is missing."""
    low, high = np.minimum(history[:-1], history[1:]), np.maximum(history[:-1], history[1:])
    second, third = np.maximum(low[:-3], low[2:-1]), np.minimum(high[:-3], high[2:-1])
    return np.maximum(np.minimum(second, third), np.minimum(np.maximum(second, third), history[4:]))
