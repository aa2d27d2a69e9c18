"""Has the run left its own earlier level? A likelihood-ratio test for a step in all channels together.

Each channel's distance from the good runs' course is averaged over windows of 2 to 1,024 frames, and
compared with the stretch before. That cancels the unit's own offset, so the smallest step that shows is
set by the sensors' noise and not by the scatter between units. A channel counts for less where good runs
move by more than white noise would.

A fault that is there from the start makes no step, so a second statistic is the level, in a wide band.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import ndimage

from lrejax.detection.methods.base import Scorer
from lrejax.detection.methods.contrasts import EARLIER, Contraster, ShiftMemory
from lrejax.detection.methods.redline import Persistence
from lrejax.detection.methods.residuals import OnCourse, residuals
from lrejax.detection.methods.spreads import MOST_BINS, binned_peaks, step_noise, trailing
from lrejax.detection.methods.template import Template, timing_error
from lrejax.telemetry.frames import Frames, bridged

WINDOWS = 2 ** np.arange(1, 11)

LEVEL = 0.5
"""The level's score, per standard deviation of the good runs."""

INFLATION = 8.0
"""Slow movement is far from Gaussian. Its variance in n good runs is multiplied by 1 + INFLATION / n."""

DRIFTING = 100.0
"""A channel drifts if its long averages have this many times the variance that white noise gives."""


@dataclass(frozen=True, eq=False)
class Shift(OnCourse):
    """`slow[window, bin, channel]` is the variance of a contrast beyond that of white `noise`, as a multiple.

    `covariance` is that of the channels' scores in good runs.
    """

    windows: np.ndarray
    noise: np.ndarray
    slow: np.ndarray
    covariance: np.ndarray

    averages: ClassVar[bool] = True
    guarded: ClassVar[bool] = True
    usual_limit: ClassVar[float] = 5.0

    @property
    def statistics(self) -> tuple[str, ...]:
        return ("shift", "level")

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        template, count = Template.learn(runs), len(runs)
        noise = _noise(template, runs)
        if runs[0].aligned:
            centre = _smoothed(template.centre, noise / np.sqrt(count))
            template = replace(template, centre=centre, timing=timing_error(centre, count))
        longest = np.median([len(run) for run in runs]) / (2 if count > 1 else 6)
        windows = WINDOWS[: max(1, np.searchsorted(WINDOWS, longest, "right"))]
        sums, products = _moments(template, runs, windows, noise)
        seen = _beyond_chance(sums, windows, count)
        inflation = INFLATION / count * (1 + 4 * _drifting(np.median(seen, axis=1)))
        slow = (seen - 1) * (1 + inflation) + _unseen(template, windows, noise)
        size = np.sqrt(np.median(seen / (1 + slow), axis=(0, 1)) / np.diag(products))
        covariance = products * np.outer(size, size)
        return cls(**vars(template), windows=windows, noise=noise, slow=slow, covariance=covariance)

    def scorer(self) -> Scorer:
        contrast, persistent = Contraster(self.windows, len(self.noise)), Persistence(len(self.noise))
        memory = ShiftMemory(self.windows, self.covariance)
        drifting = _drifting(self.slow[:, -1])

        def score(phase: np.ndarray, values: np.ndarray) -> np.ndarray:
            # Where no good run went, nothing says how far a channel that drifted may go.
            beyond = np.minimum(self.distance(phase) * self.drift_time / np.ptp(self.span), 1)
            growth = 1 + 10 * beyond[:, None] * drifting
            found = contrast(_standardised(self, self.noise, phase, values))
            level = LEVEL * persistent(np.abs(residuals(self, phase, values)))
            slow = self.slow[:, self.nearest(phase, self.slow.shape[1])]
            return np.stack([memory(found, growth * np.sqrt(found.variance * (1 + slow))), level])

        return score


def _drifting(variance: np.ndarray) -> np.ndarray:
    """From `variance[window, channel]`: near 0 for a steady channel, and near 1 for one that drifts."""
    peak = variance.max(axis=0)
    return (peak / (peak + DRIFTING)) ** 2


def _standardised(template: Template, noise: np.ndarray, phase: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.clip((values - template.at(phase)[0]) / noise, -1e6, 1e6).round(6)


def _noise(template: Template, runs: Sequence[Frames]) -> np.ndarray:
    noise = step_noise(run.values - template.at(run.phase)[0] for run in runs)
    if runs[0].aligned and len(runs) > 1:  # A run lies closer to a mean that it is part of.
        noise *= np.sqrt(len(runs) / (len(runs) - 1))
    return np.maximum(noise, template.resolution)


def _smoothed(course: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Each point as the mean of the widest window about it that agrees with all narrower ones.

    The noise of a few good runs would otherwise be a step in every run that is compared with them.
    """
    smooth, low, high = course, course - 4 * noise, course + 4 * noise
    for width in 1 + 2 ** np.arange(1, int(np.log2(len(course))) + 2):
        mean = ndimage.uniform_filter1d(course, width, axis=0, mode="reflect")
        margin = 4 * noise / np.sqrt(width)
        low, high = np.maximum(low, mean - margin), np.minimum(high, mean + margin)
        smooth = np.where(low <= high, np.clip(mean, low, high), smooth)
    return smooth


def _moments(
    template: Template, runs: Sequence[Frames], windows: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The contrasts' `[squares or count, window, bin, channel]`, and a short window's products by channel."""
    bins = min(MOST_BINS, len(template.centre))
    sums, products = np.zeros((2, len(windows), bins, len(noise))), np.eye(len(noise))
    for run in runs:
        found = Contraster(windows, len(noise))(_standardised(template, noise, run.phase, run.values))
        moves = (found.recent - found.earlier) / np.sqrt(found.variance)
        known, moves = ~np.isnan(moves), np.nan_to_num(moves)
        places, starts = np.unique(template.nearest(run.phase, bins), return_index=True)
        sums[:, :, places] += np.add.reduceat(np.stack([moves**2, known]), starts, axis=2)
        short = moves[:3][-1].clip(-10, 10)  # so that a sharp start does not decide it
        products += short.T @ short
    return sums, products


def _beyond_chance(sums: np.ndarray, windows: np.ndarray, runs: int) -> np.ndarray:
    """The variance `[window, bin, channel]`, as a multiple of white noise's.

    A long window fits into the good runs only a few times. So it keeps the shorter window's variance, and
    a moment keeps the usual one, unless the runs show more than chance would.
    """
    variance, usual = np.empty_like(sums[0]), np.ones(sums.shape[3])
    for index, window in enumerate(windows):
        local = []
        for width in (3 + 2 * (30 // runs), 3):
            squares, counts = width * ndimage.uniform_filter1d(sums[:, index], width, axis=1, mode="constant")
            chance = (1 + 3 / np.sqrt(2 * np.maximum(counts / window, runs))) ** 2 - 1
            local.append((bridged(squares / np.where(counts > 0.5, counts, np.nan)), chance))
        typical, rows = np.median(local[0][0], axis=0), np.maximum(sums[1, index].sum(axis=0), 1)
        usual = np.where(typical > usual * (1 + 2 * np.sqrt(2 * window / rows)), typical, usual)
        variance[index] = np.max([np.where(seen > usual + by, seen, usual) for seen, by in local], axis=0)
    return variance


def _unseen(template: Template, windows: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """What the template's errors of gain and timing add to the variance, where the course moves."""
    gain = template.level_error / template.size * (template.centre - template.centre[0]) / noise
    timing = template.timing / noise
    added = (
        (trailing(gain, near) - trailing(gain, far)) ** 2
        + trailing(timing, near) ** 2
        + trailing(timing, far) ** 2
        for near, far in zip(windows, (1 + EARLIER) * windows, strict=True)
    )
    return binned_peaks(list(added)) * windows[:, None, None]
