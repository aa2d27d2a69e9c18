"""How closely a unit's good firings repeat one another, which bounds what a sound firing may do."""

from dataclasses import replace

import numpy as np

from lrejax.diagnosis.settings import SOUND
from lrejax.inference.bins import Bins
from lrejax.inference.discrepancy import Discrepancy, apart_from, is_running, transients, warming
from lrejax.inference.settings import ERROR

_FEWEST_BINS = 10


def _in_common(changes: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The leading principal components of the firings' `changes`, as rows of a discrepancy's `shared`.

    A new firing differs from the mean of n others by 1 + 1/n times its own variance.
    """
    count, channels, _ = changes.shape
    covariance = np.einsum("fcb,fdb,b->cd", changes, changes, widths / widths.sum()) / (count - 1)
    spreads = np.sqrt(np.diag(covariance)).clip(min=1e-9)
    strengths, directions = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    variances = (strengths - 1).clip(min=0) * (1 + 1 / count) / len(ERROR.shared_memories)
    return (np.sqrt(variances) * directions).T[channels - channels // 3 :] * spreads


def with_good_firings(
    found: Discrepancy, bins: Bins, readings: np.ndarray, curves: np.ndarray
) -> Discrepancy:
    """`curves` are the good firings' discrepancies from the sound model's `readings`, by channel and bin.

    Where the model is known to be far off in a transient, it cannot be trusted with changes there either. In
    the mainstage, slow noise that a log shows beyond the good firings' scatter is evidence, and not excused.
    """
    if not len(curves):
        return found
    lead = np.abs(readings[bins.observation.lead])
    calm = is_running(lead) & ~transients(bins, readings)
    mean = curves.mean(axis=0)
    off = np.abs(
        mean - np.median(mean[:, calm] if calm.any() else mean, axis=1, keepdims=True) * lead / lead.max()
    )
    untrusted = SOUND.untrusted * ~calm * np.hypot(off, off.mean(axis=0))
    found = replace(found, mistimed=(bins.centres, np.hypot(found.in_transients(bins), untrusted)))
    if len(curves) < 2 or calm.sum() < _FEWEST_BINS:
        return found
    changes = (curves - mean)[..., calm]
    changes -= np.average(changes, -1, bins.widths[calm], keepdims=True)
    found = replace(found, shared=np.vstack([found.shared, _in_common(changes, bins.widths[calm])]))
    changes = np.array([apart_from(found.shared, found.noise, x) for x in changes])
    spread = np.sqrt(np.average(changes**2, -1, bins.widths[calm]).sum(axis=0) / (len(curves) - 1))
    # Few firings give a poor estimate, so it is raised as Student's t would be.
    most = np.maximum(spread, np.median(spread)) * (1 + SOUND.few_firings / (len(curves) - 1))
    most = most.clip(min=SOUND.least_unrepeated)
    shapes = np.sqrt(np.mean(np.sum(warming(bins, readings)[..., calm] ** 2, axis=1), axis=1))
    warmed = np.minimum(most / shapes, SOUND.unrepeated_warming * ERROR.warming)
    return replace(found, ar1=np.minimum(found.ar1, most), warming=warmed[:, None, None])
