"""The course that typical runs take, which every classifier takes away first."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import ndimage

from lrejax.classification.layout import Traces
from lrejax.telemetry.frames import bridged, mean_of_known

FARTHEST = 1e6


def pooled(values: Any, bins: int) -> Any:
    """The means of `values[..., frame, channel]` over so many nearly equal stretches, in NumPy or JAX."""
    frames = values.shape[-2]
    if bins >= frames:
        return values
    member = np.arange(frames) * bins // frames == np.arange(bins)[:, None]
    return (member / member.sum(axis=1, keepdims=True)).astype(values.dtype) @ values


def roughness(residuals: np.ndarray) -> np.ndarray:
    """Squared second differences over time, scaled so that for white noise their mean is its variance."""
    return np.pad(np.diff(residuals, 2, axis=1) ** 2 / 6, ((0, 0), (1, 1), (0, 0)), mode="edge")


@dataclass(frozen=True, eq=False)
class Baseline:
    """`centre` and `scatter` are `[frame, channel]`. `noise[channel]` is the scatter from frame to frame."""

    centre: np.ndarray
    scatter: np.ndarray
    noise: np.ndarray

    @classmethod
    def learn(cls, typical: Traces) -> Self:
        # A gap is bridged about the mean course, which unlike the run itself is not straight.
        mean = bridged(mean_of_known(typical.level))
        level = mean + bridged(typical.level - mean)
        centre = np.median(level, axis=0)
        residuals, size = level - centre, np.abs(level).max(axis=(0, 1))
        rough = np.sqrt(roughness(residuals).mean(axis=1))
        least = 1e-3 * residuals.std(axis=(0, 1)) + np.where(size > 0, 1e-6 * size, 1e-12)
        noise = np.maximum(np.median(rough, axis=0), 0.3 * rough.mean(axis=0)) + least
        variance = ndimage.uniform_filter1d((residuals**2).mean(axis=0), 5, axis=0).clip(0)
        return cls(centre, np.sqrt(np.maximum(variance, noise**2)), noise)

    def residuals(self, traces: Traces) -> np.ndarray:
        """`[run, frame, channel]` in units of the noise, with gaps bridged."""
        return bridged(((traces.level - self.centre) / self.noise).clip(-FARTHEST, FARTHEST))

    def departures(self, traces: Traces) -> np.ndarray:
        """The same in units of the scatter between runs."""
        return self.residuals(traces) * self.noise / self.scatter
