"""APSO-RVM: a relevance vector regression of each channel on time, and a band about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from lrejax.detection.methods.base import Faulty, Scorer
from lrejax.detection.methods.redline import Persistence
from lrejax.detection.methods.residuals import OnCourse, residuals
from lrejax.detection.methods.template import Template
from lrejax.telemetry.frames import Frames

POINTS = 128
WIDTHS = (2 / POINTS, 0.5)
"""The kernel's, as shares of the course's length."""

CLOSE_ENOUGH = 0.25
"""The regression need not follow the good runs' mean more closely than this share of their scatter."""


@dataclass(frozen=True, eq=False)
class RvmBand(OnCourse):
    """`centre` is the regression, and `scatter` that of the good runs about it, moment by moment.

    A steady process has no course to regress, and so no relevance vectors.
    """

    kernel_width: np.ndarray
    relevance_vectors: np.ndarray

    guarded: ClassVar[bool] = True
    usual_limit: ClassVar[float] = 4.0
    most_folds: ClassVar[int] = 4

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        return cls._regressed(Template.learn(runs), np.zeros(runs[0].values.shape[1]))

    def relearn(self, runs: Sequence[Frames], faults: Sequence[Faulty]) -> Self:
        return self._regressed(Template.learn(runs), self.kernel_width / np.ptp(self.span))

    @classmethod
    def _regressed(cls, template: Template, widths: np.ndarray) -> Self:
        """A swarm finds each of the `widths` that is zero."""
        centre, widths, counts = template.centre.copy(), widths.copy(), np.zeros(len(widths), int)
        for channel in np.flatnonzero(np.ptp(centre, axis=0) > template.resolution):
            centre[:, channel], widths[channel], counts[channel] = _regression(
                centre[:, channel], template.scatter[:, channel], float(widths[channel])
            )
        fitted = replace(
            template, centre=centre, scatter=np.hypot(template.scatter, centre - template.centre)
        )
        return cls(**vars(fitted), kernel_width=widths * np.ptp(template.span), relevance_vectors=counts)

    def scorer(self) -> Scorer:
        persistent = Persistence(self.centre.shape[1])
        return lambda phase, values: persistent(np.abs(residuals(self, phase, values)))[None]

    def figures(self) -> dict[str, Any]:
        return {"kernel_width": self.kernel_width, "relevance_vectors": self.relevance_vectors}


def _regression(course: np.ndarray, scatter: np.ndarray, width: float) -> tuple[np.ndarray, float, int]:
    """The fitted course, the kernel's width and the number of relevance vectors.

    A moment counts by how well the good runs agree on it. Otherwise a sharp event, which they time
    differently, would set the curve ringing where the band is narrow.
    """
    from scipy import ndimage

    from lrejax.learning.rvm import fit_apso_rvm, fit_rvm

    times, knots, extent = np.linspace(0, 1, len(course)), np.linspace(0, 1, POINTS), float(np.ptp(course))
    smooth = ndimage.uniform_filter1d(course, len(course) // POINTS | 1, mode="nearest")
    targets = np.interp(knots, times, smooth - course.min()) / extent
    usual = np.median(scatter)
    used = (usual / np.maximum(np.interp(knots, times, scatter), usual)) ** 2
    noise = float(CLOSE_ENOUGH * usual / extent)
    if width:
        model = fit_rvm(knots, targets, width, used, noise)
    else:
        model = fit_apso_rvm(
            knots, targets, WIDTHS, particles=5, steps=4, folds=3, least_noise=noise, used=used
        )
    # In NumPy, since JAX would compile again for each length of course.
    weights, width = np.asarray(model.weights), float(model.width)
    relevant = np.flatnonzero(weights)
    fitted = np.exp(-(((times[:, None] - knots[relevant]) / width) ** 2)) @ weights[relevant]
    return course.min() + extent * (fitted + float(model.bias)), width, len(relevant)
