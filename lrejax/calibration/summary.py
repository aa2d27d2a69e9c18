"""A posterior in the user's terms: estimates with intervals, and the model beside each channel."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special, stats

from lrejax.calibration.drifts import Refit
from lrejax.calibration.model import Model
from lrejax.calibration.posterior import Point, Posterior
from lrejax.calibration.result import Calibration, Comparison, Drift, Estimate, Residual
from lrejax.calibration.separation import Group, find_groups
from lrejax.calibration.settings import JUDGING
from lrejax.calibration.terms import missed_in_transients
from lrejax.calibration.unknowns import Unknown
from lrejax.inference.settings import ERROR

_TAILS = (0.05, 0.95)


def compare(posterior: Posterior, before: np.ndarray, point: Point) -> tuple[Comparison, ...]:
    """The gains stand for what the model gets wrong, so they are taken out of what it is said to give."""
    model, after = posterior.model, point.readings
    if (gains := point.x * posterior.is_gain).any():
        after = model.readings(posterior.unknowns, (point.x - gains)[None])[0]
    return tuple(
        Comparison(case, path, *(x[row, : case.time.size, model.paths.index(path)] for x in (before, after)))
        for row, case in enumerate(model.cases)
        for path in case.measured
    )


def worst(comparisons: Sequence[Comparison], key: str) -> float:
    return float(np.fmax.reduce([comparison.summary()[key] for comparison in comparisons]))


def _channel(model: Model, unknown: Unknown) -> str:
    cases = model.cases if unknown.case is None else [model.cases[unknown.case]]
    return next(case.channels[unknown.name] for case in cases if unknown.name in case.channels)


def _log_names(model: Model) -> list[str]:
    names = [case.run.name for case in model.cases]
    return [name if names.count(name) == 1 else f"{name} ({place + 1})" for place, name in enumerate(names)]


def _estimate(model: Model, unknown: Unknown, value: float, error: float, interval: Any) -> Estimate:
    kind, name, zero = unknown.kind, unknown.name, 0.0
    log = "" if unknown.case is None else _log_names(model)[unknown.case]
    unit = {"drift": "1/s", "sensor_drift": "1/s", "shift": "s"}.get(kind) or model.engine.unit(name)
    if kind == "shift":
        name, log, zero = model.cases[unknown.case or 0].run.name, "", float(model.epochs[unknown.case])
    elif kind in ("offset", "sensor_drift"):
        name = _channel(model, unknown)
    start = float(model.engine[name]) if kind in ("value", "condition") else float(zero)
    low, high = (float(zero + end) for end in interval)
    is_determined = bool(error < unknown.prior / 2)
    return Estimate(
        kind, name, unit, start, float(zero + value), float(error), is_determined, (low, high), log
    )


def estimates_of(
    posterior: Posterior, x: np.ndarray, covariance: np.ndarray, draws: np.ndarray | None
) -> tuple[list[Estimate], tuple[Group, ...]]:
    """An estimate for each unknown, from the draws if there are any, and the groups among them."""
    errors, prior, kinds = np.sqrt(np.diag(covariance)), posterior.each("prior"), posterior.each("kind")
    if draws is None:
        ends = ((posterior.each(end) - x) / errors for end in ("low", "high"))
        intervals = x + errors * stats.truncnorm.ppf(np.array(_TAILS)[:, None], *ends)
        # A best value at its bound lies in the tail that would be cut off.
        intervals = np.array([np.minimum(intervals[0], x), np.maximum(intervals[1], x)])
    else:
        errors, intervals = draws.std(axis=0), np.quantile(draws, _TAILS, axis=0)
    rows = zip(posterior.unknowns, x, errors, intervals.T, strict=True)
    estimates = [_estimate(posterior.model, *row) for row in rows]

    sought = np.flatnonzero(
        ~np.isin(kinds, ("gain", "cold_gain", "bias", "shift"))
        & ~posterior.each("timing")
        & (prior > JUDGING.known * posterior.each("scale"))
    )
    shares = prior / np.where(np.isin(kinds, ("value", "condition")) & (x > errors), x, np.nan)
    titles, scaled = (
        [estimates[i].title for i in sought],
        (covariance / np.outer(prior, prior))[np.ix_(sought, sought)],
    )
    groups = tuple(find_groups(titles, scaled, shares[sought]))
    grouped = {title for group in groups for title in group.parameters}
    loose = {place for place, title in zip(sought, titles, strict=True) if title in grouped}
    return [
        dataclasses.replace(e, determined=False) if i in loose else e for i, e in enumerate(estimates)
    ], groups


def residuals_of(posterior: Posterior, readings: np.ndarray) -> Iterator[Residual]:
    """For each path, the RMS over the runs that have it."""
    model, terms = posterior.model, posterior.terms
    missed = missed_in_transients(model, terms, readings)
    for place, path in enumerate(model.paths):
        rows = [
            (term.discrepancy.noise[row], term.discrepancy.ar1[row], np.take(term.discrepancy.bias, row))
            for term in terms
            for row in np.flatnonzero(np.equal(term.places, place))
        ]
        scale = model.scales[place]
        noise, wander, bias = (scale * np.sqrt(np.mean(np.square(rows), axis=0))).tolist()
        memory = ERROR.memory * float(np.mean([term.bins.duration for term in terms])) * bool(wander)
        yield Residual(
            path, model.engine.unit(path), noise, wander, memory, bias, float(scale * missed[place])
        )


def drifts_of(refits: Sequence[Refit]) -> Iterator[Drift]:
    probabilities = special.softmax([refit.evidence for refit in refits]) if refits else []
    for (posterior, point, error, _), probability in zip(refits, probabilities, strict=True):
        drift, comparisons = posterior.unknowns[-1], compare(posterior, point.readings, point)
        yield Drift(
            *(
                ("hardware", drift.name)
                if drift.kind == "drift"
                else ("sensor", _channel(posterior.model, drift))
            ),
            float(point.x[-1]),
            error,
            float(probability),
            bool(probability * JUDGING.drift_odds > max(probabilities)),
            worst(comparisons, "fit_error"),
            worst(comparisons, "prediction_error"),
        )


def gather(
    posterior: Posterior,
    estimates: Sequence[Estimate],
    comparisons: tuple[Comparison, ...],
    covariance: np.ndarray,
    draws: np.ndarray | None,
) -> Calibration:
    """Sorts the estimates by kind. A condition that has no bearing on the channels is left out."""
    model, kinds = posterior.model, posterior.each("kind")
    is_seen = np.diag(covariance) < (1 - 1e-6) * posterior.each("prior") ** 2
    shared = np.flatnonzero(np.isin(kinds, ("value", "drift", "sensor_drift", "shift")))
    conditions, offsets = np.flatnonzero((kinds == "condition") & is_seen), np.flatnonzero(kinds == "offset")
    return Calibration(
        model.engine.set({e.name: e.value for e in estimates if e.kind == "value"}),
        tuple(model.cases),
        tuple(estimates[place] for place in shared.tolist()),
        comparisons,
        (),
        conditions=tuple(estimates[place] for place in conditions.tolist()),
        offsets=tuple(estimates[place] for place in offsets.tolist()),
        covariance=(covariance if draws is None else np.cov(draws.T))[np.ix_(shared, shared)],
        draws={}
        if draws is None
        else {estimates[i].title: draws[:, i] for i in (*shared, *conditions, *offsets)},
    )
