"""The adaptive EWMA-CUSUM chart, for any signal.

With scores Z that are standard normal and independent while nothing is wrong:

    g = the larger of λ / (3 − 0.99ᵗ) and λ / (2 + 0.99ᵗ) if Z ≥ 0, the smaller if not, and λ at first
    J = g Z + (1 − g) J
    EC = max(0, EC + Σ (J² − g)), summed over the parts of Z
"""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lrejax.detection.whitening import ORDER, Past, autoregression, predicted
from lrejax.errors import InputError

SMOOTHING = 0.4
"""λ. Below about 0.15 the sum drifts upward with no fault, since g favours positive scores."""

LEAST_SAMPLES = 100
LONGEST_RUN = 20_000
_CHUNK = 256


class EwmaCusum:
    """Takes `scores[row, chart, part]`, block after block, and gives EC as `[row, chart]`."""

    def __init__(self) -> None:
        self._rows, self._average, self._sum = 0, np.zeros(1), np.zeros(1)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.concatenate([self._chunk(scores[i : i + _CHUNK]) for i in range(0, len(scores), _CHUNK)])

    def _chunk(self, scores: np.ndarray) -> np.ndarray:
        count = self._rows + 1 + np.arange(len(scores))[:, None, None]
        pair = np.where(count == 1, SMOOTHING, SMOOTHING / np.stack([3 - 0.99**count, 2 + 0.99**count]))
        gain = np.where(scores >= 0, pair.max(axis=0), pair.min(axis=0))
        # Both recurrences have closed forms, and a chunk is short enough for the product not to vanish.
        decay = np.cumprod(1 - gain, axis=0)
        average = decay * (self._average + np.cumsum(gain * scores / decay, axis=0))
        walk = self._sum + np.cumsum((average**2 - gain).sum(axis=2), axis=0)
        total = walk - np.minimum(np.minimum.accumulate(walk), 0)
        self._rows, self._average, self._sum = self._rows + len(scores), average[-1], total[-1]
        return total


def group_scores(errors: np.ndarray, size: int) -> np.ndarray:
    """`errors[row, chart]` in groups: each one's mean and, if `size` is over 1, its scatter, as scores."""
    if size == 1:
        return errors[..., None]
    groups = errors[: len(errors) // size * size].reshape(-1, size, errors.shape[1])
    share = special.chdtr(size - 1, size * groups.var(axis=1))
    return np.dstack([np.sqrt(size) * groups.mean(axis=1), special.ndtri(share.clip(1e-12, 1 - 1e-12))])


@dataclass(frozen=True, eq=False)
class Chart:
    """Made by `fit_chart`. A signal is whitened by `taps`, and alarms where its statistic passes `limit`."""

    mean: float
    taps: np.ndarray
    spread: float
    group: int
    limit: float

    def statistic(self, signal: ArrayLike) -> np.ndarray:
        """EC, for each whole group of samples."""
        return EwmaCusum()(group_scores(self.errors(signal)[:, None], self.group))[:, 0]

    def alarm(self, signal: ArrayLike) -> np.ndarray:
        return self.statistic(signal) > self.limit

    def errors(self, signal: ArrayLike) -> np.ndarray:
        """What each sample adds to those before it, in standard deviations."""
        centred = _checked(signal, self.group)[:, None] - self.mean
        return (centred - predicted(self.taps, Past(ORDER)(centred)))[:, 0] / self.spread


def _checked(signal: ArrayLike, least: int) -> np.ndarray:
    values = np.asarray(signal, float)
    if values.ndim != 1 or len(values) < least or not np.isfinite(values).all():
        raise InputError(f"A chart takes a row of at least {least} finite numbers. Leave out missing ones.")
    return values


def fit_chart(
    good: Sequence[ArrayLike],
    *,
    run_length: float | None = None,
    false_alarm_rate: float | None = None,
    group: int = 1,
    seed: int = 0,
) -> Chart:
    """A chart from good signals of one steady level, with its limit for one of two aims.

    `run_length` is ARL₀, the mean number of groups to a false alarm. `false_alarm_rate` is the chance of
    any in a signal as long as the good ones. Groups of over one sample also watch the signal's scatter.
    """
    if (run_length is None) == (false_alarm_rate is None):
        raise InputError("Give either run_length or false_alarm_rate.")
    signals = [_checked(signal, 2 * max(ORDER, group)) for signal in good]
    if sum(map(len, signals)) < LEAST_SAMPLES or not np.ptp(pooled := np.concatenate(signals)) or group < 1:
        raise InputError(f"A chart needs {LEAST_SAMPLES} good samples that vary, and groups of 1 or more.")
    taps = autoregression([(signal[:, None] - pooled.mean()) / pooled.std() for signal in signals])
    chart = Chart(float(pooled.mean()), taps, 1.0, group, np.inf)
    errors = np.concatenate([chart.errors(signal)[ORDER:] for signal in signals])
    chart, errors = replace(chart, spread=float(errors.std())), (errors - errors.mean()) / errors.std()
    length = run_length or np.median([len(signal) // group for signal in signals])
    if not 5 <= length <= LONGEST_RUN or run_length == 0:
        raise InputError(f"A run must last 5 to {LONGEST_RUN:,} groups. For a longer one, use larger groups.")
    if false_alarm_rate is not None:
        if not 0.001 <= false_alarm_rate < 1:
            raise InputError(f"The false-alarm rate must lie from 0.001 to 1, not {false_alarm_rate}.")
        peaks = _records(errors, int(length), group, max(2000, int(10 / false_alarm_rate)), seed, True)
        return replace(chart, limit=float(np.quantile(peaks, 1 - false_alarm_rate, method="inverted_cdf")))
    records = _records(errors, int(4 * length), group, int(np.clip(1e6 / length, 200, 2000)), seed, False)

    def is_long_enough(limit: float) -> bool:
        """Paths that never alarm add their time but no alarm, as for censored lifetimes."""
        alarms = np.count_nonzero(records[-1] > limit)
        return bool(np.count_nonzero(records <= limit) + alarms >= length * alarms)

    levels = np.unique(records)
    return replace(chart, limit=float(levels[bisect.bisect_left(levels, True, key=is_long_enough)]))


def _records(errors: np.ndarray, rows: int, group: int, paths: int, seed: int, last: bool) -> np.ndarray:
    """The highest EC so far, `[row, path]`, on resampled errors. Only the `last` row, if asked."""
    random, chart, blocks = np.random.default_rng(seed), EwmaCusum(), [np.zeros((1, paths), np.float32)]
    for start in range(0, rows, 32):
        drawn = random.choice(errors, (min(32, rows - start) * group, paths))
        highest = np.maximum.accumulate(np.vstack([blocks[-1][-1], chart(group_scores(drawn, group))]))
        blocks[0 if last else len(blocks) :] = [highest[1:].astype(np.float32)]
    return blocks[-1][-1] if last else np.concatenate(blocks[1:])
