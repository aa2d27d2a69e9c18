"""Four descriptions of how a run departs from the baseline, each a vector of features.

`outline` and `detail` are its course, coarsely and finely. `step` is its largest sudden change, whenever that
comes and however large it is. `texture` is how rough each channel is, and how many readings it loses.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from lrejax.classification.baseline import Baseline, pooled, roughness
from lrejax.classification.layout import Traces
from lrejax.telemetry.frames import bridged, least_spread

NAMES = ("outline", "detail", "step", "texture")
OUTLINE_BINS, TEXTURE_BINS, DETAIL_FEATURES = 10, 4, 1400
OFFSET_WEIGHT = 0.15
"""A steady offset counts for less: it is mostly bias and scatter, which a few runs could not show."""

LEAST_NOISE = 0.02
"""No moment is taken to be quieter than this share of a channel's usual noise."""

STEP_WINDOWS = (0, 1 / 50, 1 / 16, 1 / 6)
"""The edges of the windows after a step, as shares of the run."""


class View(NamedTuple):
    """Both are `[run, feature]`. A missing feature holds a guess."""

    features: np.ndarray
    missing: np.ndarray


def _changes(residuals: np.ndarray) -> np.ndarray:
    """`[run, frame, window, channel]`: the mean of each window after a frame, less that before the frame."""
    frames = residuals.shape[1]
    edges = np.maximum(np.round(np.multiply(STEP_WINDOWS, frames)), np.arange(4)).astype(int)
    sums, at = np.pad(residuals.cumsum(axis=1), ((0, 0), (1, 0), (0, 0))), np.arange(1, frames)

    def mean(first: np.ndarray, stop: np.ndarray) -> np.ndarray:
        first, stop = first.clip(0, frames - 1), stop.clip(1, frames)
        return (sums[:, stop] - sums[:, first]) / (stop - first)[:, None]

    before = mean(at - 2 * edges[2], at)
    return np.stack([mean(at + edges[k], at + edges[k + 1]) - before for k in range(3)], axis=2)


def _local_noise(residuals: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """The roughness about each frame, drawn toward 1 by up to a factor of 2, so that even noise gives 1."""
    local = np.sqrt(ndimage.uniform_filter1d(roughness(residuals).mean(axis=0), 5, axis=0).clip(0))
    return np.maximum(np.clip(1, local / 2, 2 * local), resolution.clip(LEAST_NOISE, 1))


@dataclass(frozen=True, eq=False)
class Views:
    """`step_scatter[frame, window, channel]` is the usual size of `_changes`.

    `lossy[channel]` is whether a training run lost readings. Elsewhere a loss is a gap, and no symptom.
    `local_noise[frame, channel]` is how far good runs differ at each moment, in units of the channel's noise.
    Where they ring differently a new unit will ring in yet another way, so that counts for less.
    """

    step_scatter: np.ndarray
    lossy: np.ndarray
    local_noise: np.ndarray

    @classmethod
    def learn(cls, baseline: Baseline, typical: Traces, everything: Traces, good: bool) -> Self:
        """`good` says whether the `typical` runs are good ones."""
        residuals = baseline.residuals(typical)
        changes = np.abs(_changes(residuals))
        # Typical runs may be faulty ones, of which only some change at any one time.
        usual = ndimage.uniform_filter1d(np.quantile(changes, 0.4, axis=0) / 0.524, 5, axis=0)
        least = np.quantile(usual, 0.3, axis=0)
        resolution = least_spread(np.concatenate(typical.level)) / baseline.noise
        local_noise = _local_noise(residuals, resolution) if good else np.ones_like(baseline.centre)
        return cls(
            np.maximum(usual, np.maximum(least, 0.1)), np.ptp(everything.lost, axis=0) > 0.02, local_noise
        )

    def __call__(self, baseline: Baseline, traces: Traces) -> list[View]:
        """In the order of `NAMES`."""
        starts = range(0, len(traces.level), 128)
        parts = [self._views(baseline, traces.take(slice(start, start + 128))) for start in starts]
        return [View(*map(np.concatenate, zip(*view, strict=True))) for view in zip(*parts, strict=True)]

    def as_new(
        self, baseline: Baseline, traces: Traces, typical: np.ndarray, units: np.ndarray
    ) -> list[View]:
        """The views that each unit would give had it taken no part in the baseline, which lies near its own.

        The baseline cancels in the distances between courses, so `outline` and `detail` stay as they are.
        """
        level, residuals = traces.level.copy(), baseline.residuals(traces.take(typical))
        for unit in np.unique(units[typical]):
            level[units == unit] -= baseline.noise * np.median(residuals[units[typical] != unit], axis=0)
        return [*self(baseline, traces)[:2], *self(baseline, traces._replace(level=level))[2:]]

    def _views(self, baseline: Baseline, traces: Traces) -> list[View]:
        residuals, gaps = baseline.residuals(traces), np.isnan(traces.level).astype(float)
        runs, frames, channels = residuals.shape
        weights = self.local_noise**-2 / (self.local_noise**-2).sum(axis=0)
        levelled = residuals - (1 - OFFSET_WEIGHT) * (weights * residuals).sum(axis=1, keepdims=True)

        def course(bins: int) -> View:
            features = pooled(levelled, bins) * np.sqrt(
                frames / min(bins, frames) / pooled(self.local_noise**2, bins)
            )
            return View(features.reshape(runs, -1), pooled(gaps, bins).reshape(runs, -1) > 0)

        power = bridged(traces.variance / baseline.noise**2 + roughness(np.where(gaps, np.nan, residuals)))
        rough = 5 * np.log(pooled(power, TEXTURE_BINS) + 0.1).reshape(runs, -1)
        texture = View(
            np.hstack([rough, 100 * traces.lost[:, self.lossy]]),
            np.pad(course(TEXTURE_BINS).missing, ((0, 0), (0, self.lossy.sum()))),
        )
        detail = course(max(DETAIL_FEATURES // channels, 2 * OUTLINE_BINS))
        return [course(OUTLINE_BINS), detail, self._step(residuals), texture]

    def _step(self, residuals: np.ndarray) -> View:
        changes = _changes(residuals) / self.step_scatter
        when = (changes[:, :, :2] ** 2).sum(axis=(2, 3)).argmax(axis=1)
        step = changes[np.arange(len(changes)), when].reshape(len(changes), -1)
        features = 10 * step / np.sqrt(10 + (step**2).mean(axis=1, keepdims=True))
        return View(features, np.zeros(features.shape, bool))
