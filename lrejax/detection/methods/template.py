"""The course that good runs take: each channel's centre and scatter over time, and how it may drift."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from lrejax.detection.methods import drift
from lrejax.telemetry.frames import Frames, block_means, bridged, least_spread, mean_of_known, usual_interval

UNSEEN_DRIFT = 0.5
"""Real signals drift more slowly than one stretch of a log can show: by this share of their scatter."""

ASSUMED_SCATTER = 0.02
"""With one good firing, runs are taken to differ by this share of each channel's size."""


@dataclass(frozen=True, eq=False)
class Template:
    """`centre` and `scatter` are `[point, channel]`, evenly over `span`; one point for a steady process.

    The scatter is what the runs show, widened for what so few runs may hide: by `level_error[channel]`,
    and by `timing[point, channel]` near events. At a distance d outside the span, in units of `drift_time`,
    a level may have drifted with the variance (`trend` d)² + `random_walk`² d + `bounded_drift`² min(d, 1).
    The first two are `[before or after, channel]`.
    """

    span: np.ndarray
    centre: np.ndarray
    scatter: np.ndarray
    resolution: np.ndarray
    level_error: np.ndarray
    timing: np.ndarray
    trend: np.ndarray
    random_walk: np.ndarray
    bounded_drift: np.ndarray
    drift_time: np.ndarray
    interval: np.ndarray

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        values = np.concatenate([run.values for run in runs])
        span = np.median([run.phase[[0, -1]] for run in runs], axis=0)
        length = int(np.median([len(run) for run in runs]))
        if runs[0].aligned:
            centre, variance = _course(runs, span)
            end = min(length, max(32, length // 10))
        else:
            centre = np.nan_to_num(mean_of_known(values))[None]
            variance, end = np.nan_to_num(mean_of_known((values - centre) ** 2))[None], length
        ends = [[_drift(run.values[part]) for run in runs[:16]] for part in (np.s_[:end], np.s_[-end:])]
        trend, random_walk = np.median(ends, axis=1).swapaxes(0, 1)
        interval = np.array(usual_interval(runs[0].time))
        unseen = np.hypot(UNSEEN_DRIFT * (len(runs) == 1), drift.LEVEL_DRIFT * drift.slow_part(runs))
        seen = cls(
            span=span,
            centre=centre,
            scatter=np.sqrt(variance),
            resolution=least_spread(values),
            level_error=np.zeros(values.shape[1]),
            timing=timing_error(centre, len(runs)) if runs[0].aligned else np.zeros_like(centre),
            trend=trend,
            random_walk=random_walk,
            bounded_drift=unseen * np.sqrt(variance[-1]),
            drift_time=end * interval,
            interval=interval,
        )
        level_error = _level_error(runs, seen)
        scatter = np.maximum(np.sqrt(variance + level_error**2 + seen.timing**2), seen.resolution)
        return replace(seen, scatter=scatter, level_error=level_error)

    @property
    def size(self) -> np.ndarray:
        """Each channel's swing or its largest magnitude, whichever is more."""
        return np.maximum(np.ptp(self.centre, axis=0), np.abs(self.centre).max(axis=0)) + self.resolution

    def position(self, phase: np.ndarray, points: int) -> np.ndarray:
        """Where each phase falls among so many even points over the span."""
        return np.clip((phase - self.span[0]) / (self.span[1] - self.span[0]), 0, 1) * (points - 1)

    def nearest(self, phase: np.ndarray, points: int) -> np.ndarray:
        return np.rint(self.position(phase, points)).astype(int)

    def at(self, phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the scatter, which broadcast to `[row, channel]`."""
        if len(self.centre) == 1:
            return self.centre, self.scatter
        position = self.position(phase, len(self.centre))
        left = np.minimum(position.astype(int), len(self.centre) - 2)
        share = (position - left)[:, None]
        centre = self.centre[left] + share * (self.centre[left + 1] - self.centre[left])
        return centre, self.scatter[np.rint(position).astype(int)]

    def standardised(self, phase: np.ndarray, values: np.ndarray, farthest: float) -> np.ndarray:
        """The distance from the centre in units of the scatter, cut off at `farthest`."""
        centre, scatter = self.at(phase)
        return ((values - centre) / scatter).clip(-farthest, farthest)

    def distance(self, phase: np.ndarray) -> np.ndarray:
        """How far outside the span each phase lies, in units of `drift_time`."""
        return np.maximum(np.maximum(self.span[0] - phase, phase - self.span[1]), 0) / self.drift_time

    def steady_drift(self) -> np.ndarray:
        """The trend and the random walk of a steady process, in units of its scatter. A course has none."""
        return np.stack([self.trend[0], self.random_walk[0]]) / self.scatter[0] * (len(self.centre) == 1)

    def drift_at(self, phase: np.ndarray) -> np.ndarray:
        """How far each level may have drifted, as a standard deviation."""
        side = (phase > self.span[0]).astype(int)
        distance = self.distance(phase)[:, None]
        walked = self.random_walk[side] ** 2 * distance + self.bounded_drift**2 * np.minimum(distance, 1)
        return np.sqrt((self.trend[side] * distance) ** 2 + walked)


def _course(runs: Sequence[Frames], span: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the runs at each point of the span, and the variance of a fresh run about it."""
    count = len(runs)
    points = max(
        2, int(np.median([np.count_nonzero((r.phase >= span[0]) & (r.phase <= span[1])) for r in runs]))
    )
    grid = np.linspace(span[0], span[1], points)
    stack = np.array([_sampled(run, grid) for run in runs])
    centre = bridged(mean_of_known(stack))
    if count == 1:
        centre = ndimage.uniform_filter1d(centre, 5, axis=0, mode="nearest")
    known = np.maximum((~np.isnan(stack)).sum(axis=0), 2)
    variance = bridged(mean_of_known((stack - centre) ** 2)) * (known + 1) / (known - 1)
    # Neighbouring points make up for few runs, but must not smooth away the scatter of a sharp event.
    smooth = ndimage.uniform_filter1d(variance, 3 + 2 * (30 // count), axis=0, mode="reflect")
    variance = np.maximum(smooth, ndimage.uniform_filter1d(variance, 3, axis=0))
    return centre, np.maximum(variance, 0.5 * np.median(variance, axis=0)).clip(min=0)


def timing_error(centre: np.ndarray, runs: int) -> np.ndarray:
    """The error from a third of a frame, and from a part of each channel's rise time if runs are few."""
    spread = np.zeros_like(centre)
    pending = np.ones(centre.shape[1], bool)
    for size in 1 + 2 ** np.arange(1, max(2, int(np.log2(len(centre) / 20)) + 1)):
        high = ndimage.maximum_filter1d(centre[:, pending], size, axis=0)
        spread[:, pending] = high - ndimage.minimum_filter1d(centre[:, pending], size, axis=0)
        pending &= spread.max(axis=0) < 0.5 * np.ptp(centre, axis=0)
    beyond_noise = np.maximum(spread - 2 * np.quantile(spread, 0.25, axis=0), 0)
    return 0.3 * np.abs(np.gradient(centre, axis=0)) + 0.5 * beyond_noise / runs


def _sampled(run: Frames, grid: np.ndarray) -> np.ndarray:
    """A run's nearest frames, which unlike interpolated ones keep its noise. NaN where it has none."""
    nearest = np.rint(np.interp(grid, run.phase, np.arange(len(run)))).astype(int)
    close = np.abs(run.phase[nearest] - grid) <= 2 * max(grid[1] - grid[0], usual_interval(run.phase))
    return np.where(close[:, None], run.values[nearest], np.nan)


def _level_error(runs: Sequence[Frames], template: Template) -> np.ndarray:
    """The scatter in level that so few runs may have hidden.

    Among several channels, one will by chance agree closely in three runs. So each is granted the
    relative scatter that is usual among the channels, with a weight that falls as runs are added.
    """
    varies = np.fmax.reduce(runs[0].values) > np.fmin.reduce(runs[0].values)
    if len(runs) == 1:
        return ASSUMED_SCATTER * template.size * varies * runs[0].aligned
    offsets = []
    for run in runs:
        centre = np.broadcast_to(template.at(run.phase)[0], run.values.shape)
        # Units differ while they fire, which may be a small part of the log.
        weight = (np.abs(centre - template.centre[0]) / template.size + 0.01) ** 2
        offsets.append(mean_of_known(weight * (run.values - centre)) / weight.mean(axis=0))
    seen = np.sqrt(np.nan_to_num(mean_of_known(np.square(offsets))) * len(runs) / (len(runs) - 1))
    usual = min(float(np.median(seen / template.size)), ASSUMED_SCATTER)
    return 3 / len(runs) * np.maximum(seen, usual * template.size * varies)


def _drift(values: np.ndarray) -> np.ndarray:
    """How far each channel may move in a stretch as long again, by its trend and by a random walk.

    The means of sixteenths of the stretch are its slow part: a straight line, and a walk about it. The
    more of a channel's variance is slow, the less the stretch can have shown of its range.
    """
    values = values - np.fmin.reduce(values)
    values = values - mean_of_known(values)
    means = np.nan_to_num(block_means(values, max(1, len(values) // 16)))
    position = (np.arange(len(means)) + 0.5) / len(means) - 0.5
    rise = position @ means / (position @ position)
    rest = means - np.outer(position, rise)
    straight = 1 - np.sum(rest**2, axis=0) / np.maximum(np.sum(means**2, axis=0), 1e-300)
    slow = np.mean(means**2, axis=0) / np.maximum(np.nan_to_num(mean_of_known(values**2)), 1e-300)
    random_walk = 20 * np.minimum(slow, 1) ** 2 * np.sqrt(np.mean(rest**2, axis=0))
    return np.stack([0.4 * np.abs(rise) * straight, random_walk])
