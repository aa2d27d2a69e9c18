"""How much each of the envelope's statistics scatters in good runs, at each moment of their course."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import ndimage, sparse

from lrejax.detection.methods.averages import EARLIER
from lrejax.detection.methods.template import Template
from lrejax.telemetry.frames import Frames, bridged, mean_of_known

MOST_BINS = 512


def seen_spreads(
    template: Template, runs: Sequence[Frames], statistics: Iterable[Iterator[np.ndarray]]
) -> np.ndarray:
    """The RMS `[statistic, bin, channel]` over the span, and never less than is usual over it.

    `statistics` gives, for each run, one `[row, channel]` array after another.
    """
    bins = min(MOST_BINS, len(template.centre))
    totals: dict[int, np.ndarray] = {}
    for run, of_run in zip(runs, statistics, strict=True):
        rows = np.arange(len(run) + 1)
        binning = sparse.csc_array(
            (np.ones(len(run)), template.nearest(run.phase, bins), rows), (bins, len(run))
        )
        for index, statistic in enumerate(of_run):
            known = ~np.isnan(statistic)
            total = totals.setdefault(index, np.zeros((2, bins, statistic.shape[1])))
            total[0] += binning @ np.where(known, statistic, 0.0) ** 2
            total[1] += binning @ known
    sums = np.stack(list(totals.values()), axis=1)
    variance = np.zeros_like(sums[0])
    for width in (3, 5 + 2 * (30 // len(runs))):
        squares, counts = ndimage.uniform_filter1d(sums, width, axis=2)
        variance = np.maximum(variance, squares / np.maximum(counts, 1e-6))
    overall = sums[0].sum(axis=1, keepdims=True) / np.maximum(sums[1].sum(axis=1, keepdims=True), 1)
    usual = np.minimum(np.median(variance, axis=1, keepdims=True), overall)
    # A long window is not full at the start of the good runs, but is in a log that starts earlier.
    nearest = np.array([bridged(each) for each in np.where(counts > 0.25, variance, np.nan)])
    variance = np.maximum(nearest, np.where(counts > 0.25, usual, overall))
    if runs[0].aligned and len(runs) > 1:  # A run lies closer to a mean that it is part of.
        variance *= (len(runs) + 1) / (len(runs) - 1)
    return np.sqrt(variance)


def unseen_spreads(
    template: Template, windows: np.ndarray, changes: int, weights: np.ndarray, lone: bool
) -> np.ndarray:
    """What the template's own errors add to the levels, relations and changes. `lone` is for one good run."""
    bias, timing = template.level_error / template.scatter, template.timing / template.scatter
    gain = bias * (template.centre - template.centre[0]) / template.size
    walk_per_row = 2 * template.steady_drift()[1] * template.interval / template.drift_time * lone
    levels = [trailing(bias, window) ** 2 + trailing(timing, window) ** 2 for window in windows]
    relations = [level @ weight**2 for level, weight in zip(levels, weights, strict=True)]
    moves = [
        _change(bias, window) ** 2
        + _change(gain, window) ** 2
        + (walk_per_row * window) ** 2
        + trailing(timing, window) ** 2
        + trailing(timing, (1 + EARLIER) * window) ** 2
        for window in windows[:changes]
    ]
    return np.sqrt(binned_peaks(levels + relations + moves))


def binned_peaks(courses: Sequence[np.ndarray]) -> np.ndarray:
    """From arrays `[point, channel]` over the span, the highest value of each in each bin."""
    bins = min(MOST_BINS, len(courses[0]))
    starts = np.searchsorted(np.rint(np.linspace(0, bins - 1, len(courses[0]))), np.arange(bins))
    return np.array([np.maximum.reduceat(course, starts) for course in courses])


def step_noise(series: Iterable[np.ndarray]) -> np.ndarray:
    """The deviation of white noise that would move as far from row to row as each `[row, channel]` does."""
    steps = np.concatenate([np.abs(np.diff(each, axis=0)) for each in series])
    return np.nan_to_num(mean_of_known(steps)) * np.sqrt(np.pi) / 2


def own_noise(run: Frames) -> np.ndarray:
    """How far two runs differ by noise. A lone firing is its own centre, so its residuals cannot tell."""
    lag = min(16, len(run) // 4)
    steps = np.ma.masked_invalid(run.values[lag:] - run.values[:-lag])
    return 1.5 * np.ma.median(np.abs(steps - np.ma.median(steps, axis=0)), axis=0).filled(0.0)


def trailing(values: np.ndarray, window: int) -> np.ndarray:
    return ndimage.uniform_filter1d(values, window, axis=0, mode="nearest", origin=(window - 1) // 2)


def _change(values: np.ndarray, window: int) -> np.ndarray:
    return (trailing(values, window) - trailing(values, (1 + EARLIER) * window)) * (1 + 1 / EARLIER)
