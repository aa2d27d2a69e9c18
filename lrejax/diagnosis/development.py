"""How a fault grows in time is not known, so it is no evidence of which fault it is.

Faults are fitted as steps and straight ramps, and no real one is either. Whichever fault happens to bend its
ramp as the log does would win by hundreds to one, though any other could have grown just so. What does tell
faults apart is how they share their effect among the channels, and what they do once they have grown.
"""

import functools
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr, logsumexp

from lrejax.diagnosis.baseline import Baseline
from lrejax.diagnosis.refitting import Fit, usual
from lrejax.diagnosis.screening import size_cost
from lrejax.diagnosis.settings import EFFECT, FAULT, SEARCH
from lrejax.diagnosis.signatures import Library, courses_of, size_range
from lrejax.diagnosis.simulator import Candidate
from lrejax.inference.covariance import Covariance, by_channel
from lrejax.inference.forward import ALWAYS
from lrejax.inference.laplace import Quadratic
from lrejax.inference.settings import ERROR

_USUAL_SIZE = 0.5


def _is_one_change(fit: Fit) -> bool:
    return len(fit.candidates) == 1 and fit.candidates[0].onset != ALWAYS


def _by_sizes(
    likelihood: Quadratic, sets: np.ndarray, ranges: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """The log-evidence for each of the `sets` of faults, and their sizes, none of which is under `least`."""
    scores = -likelihood.gradient[sets]
    hessians = likelihood.hessian[sets[:, :, None], sets[:, None]] + np.eye(sets.shape[1]) / _USUAL_SIZE**2
    covariances = np.linalg.inv(hessians)
    sizes, errors = np.einsum("sij,sj->si", covariances, scores), np.sqrt(np.einsum("sii->si", covariances))
    priors = size_cost(sizes, errors, *np.moveaxis(ranges[sets], -1, 0)) - np.log(errors)
    priors += log_ndtr((np.abs(sizes) - least) / errors) if least else 0
    evidence = np.sum(sizes * scores / 2 + priors, axis=1) - np.linalg.slogdet(hessians)[1] / 2
    return evidence - likelihood.cost, sizes


class Development:
    """The bins in which the fault of the `best` fit grows, and other faults that might have grown there."""

    def __init__(self, baseline: Baseline, best: Fit) -> None:
        self.baseline, self.best, bins = baseline, best, baseline.bins
        growing = np.zeros(bins.centres.size, bool)
        if _is_one_change(best):
            _, _, _, onset, ramp = best.candidates[0]
            growing = np.abs(bins.centres - onset - ramp / 2) < ramp / 2 + max(ramp, ERROR.settling_time)
        self._places = np.flatnonzero(growing & baseline.running & bins.known.any(axis=0))
        self._last = self._places[-SEARCH.grown :]
        self._effect = self._grown(self._whole_effect(best))
        self._strength = float(np.linalg.norm(self._effect))

    def patterns(self, fit: Fit) -> np.ndarray:
        """For each of the bins, what more or less of this fault would do in it alone."""
        if not self._shows(fit):
            return fit.patterns[:0]
        direction = FAULT.freedom * self._reach(fit) * fit.explanation.slopes[0][:, self._last].mean(axis=1)
        return direction[:, None] * np.eye(self.baseline.power.size)[self._places, None]

    def is_rival(self, fit: Fit) -> bool:
        """Whether it is one fault that could have taken the best one's course."""
        if not (self._shows(self.best) and self._shows(fit)):
            return False
        share = self._grown(self._whole_effect(fit)) @ self._effect / self._strength**2
        return bool(1 / SEARCH.rival_reach < share < SEARCH.rival_reach)

    def rival(self, fit: Fit) -> Fit:
        """With its evidence on a free course. If its own course fitted badly, it gets the best one's."""
        effect, slope = self._grown(self._whole_effect(fit)), self._grown(fit.explanation.slopes[0])
        (own,), (best,) = (
            [proposal.candidate for proposal in x.explanation.proposals] for x in (fit, self.best)
        )
        change = float(slope @ (self._effect - effect) / (slope @ slope))
        # Its effect is as much of the best one's as lies along its own direction.
        noise = self.baseline.noise[:, None]
        along = noise * np.outer(slope, slope @ (self.best.effect / noise)) / (slope @ slope)
        evidence = self.best.evidence + self._score(fit, own.size + change) - self._best_score
        if fit.evidence > self.best.evidence - SEARCH.close:
            return replace(fit, evidence=evidence)
        return replace(
            fit,
            evidence=evidence,
            candidates=(own._replace(size=own.size + change, onset=best.onset, ramp=best.ramp),),
            errors={
                (0, "size"): float(np.hypot(fit.errors[0, "size"], change)),
                (0, "onset"): float(np.hypot(self.best.errors[0, "onset"], own.onset - best.onset)),
            },
            effect=along,
        )

    def alternatives(self, library: Library) -> tuple[float, tuple[Candidate, ...]]:
        """The log odds against the best fault of what no one listed fault does on its course.

        That is any two faults at once, by their signatures, or its own effect with a change in every
        channel. Also gives the likeliest two, if they are the likelier kind.
        """
        baseline, best, (proposal,) = self.baseline, self.best, self.best.explanation.proposals
        bins, signatures, fault = baseline.bins, baseline.signatures, proposal.candidate
        names = [name for name in library if "gradual" in courses_of(library[name])]
        if fault.name not in names or len(names) < 2 or not self._shows(best):
            return -np.inf, ()
        grown = np.clip((bins.centres - fault.onset) / fault.ramp, 0, 1)
        rows, own = [signatures.names.index(name) for name in names], names.index(fault.name)
        columns = grown * bins.average(signatures.times, signatures.faults[rows])
        # Its signature stands in for it, so its lags and its curvature serve for the others too.
        columns[own] *= np.linalg.norm(self._grown(best.explanation.slopes[0])) / max(
            np.linalg.norm(self._grown(columns[own])), 1e-9
        )
        residual = self._residual(best) + fault.size * columns[own]
        free = self._covariance.plus(
            np.concatenate([best.freedoms[1:], self.patterns(best)[: -SEARCH.grown]])
        )
        ranges = np.array([size_range(library[name]) for name in names])
        pairs = np.transpose(np.triu_indices(len(names), 1))
        alone, together, sizes = [], [], []
        for scale, chance in zip(EFFECT.scales, EFFECT.chances, strict=True):
            likelihood = free.plus(scale * best.doubts).quadratic(residual, columns)
            alone.append(np.log(chance) + _by_sizes(likelihood, np.array([[own]]), ranges, 0.0)[0])
            evidence, found = _by_sizes(likelihood, pairs, ranges, FAULT.least_of_pair)
            together.append(np.log(chance) + evidence)
            sizes.append(found)
        kinds, single = Counter(x.kind for x in library.values()), logsumexp(alone)
        shares = np.array([FAULT.odds[library[name].kind] / kinds[library[name].kind] for name in names])
        priors = shares[pairs].prod(axis=1)
        gains = logsumexp(together, axis=0) - single
        # A pair that fits no better than the one fault is that fault, beside one that does not show.
        odds = np.where(
            gains > 0, gains + np.log(FAULT.compound_odds * priors / priors.sum() / shares[own]), -np.inf
        )
        changes = by_channel(np.tile(usual(self._whole_effect(best)), (len(residual), 1)))
        resembling = [
            _by_sizes(
                free.plus(np.concatenate([best.doubts, share * changes])).quadratic(residual, columns[[own]]),
                np.array([[0]]),
                ranges[[own]],
                0.0,
            )[0]
            for share in FAULT.resemblances
        ]
        unlisted = logsumexp(resembling) - single
        unlisted += np.log(FAULT.unknown_odds / sum(FAULT.odds.values()) / len(resembling))
        place = int(np.argmax(odds))
        pair = tuple(
            fault._replace(name=names[i], fault=library[names[i]], size=float(size))
            for i, size in zip(pairs[place], sizes[1][place], strict=True)
        )
        return float(logsumexp([unlisted, *odds])), pair if logsumexp(odds) > unlisted else ()

    def _residual(self, fit: Fit) -> np.ndarray:
        return self.baseline.residual(fit.explanation.readings, fit.explanation.point)

    def _whole_effect(self, fit: Fit) -> np.ndarray:
        """A fit's own `effect` is its size times its slope, which is more where the engine is not linear."""
        return self.baseline.residual() - self._residual(fit)

    def _grown(self, pattern: np.ndarray) -> np.ndarray:
        """Each channel's mean over the last bins, in standard errors."""
        counts = self.baseline.bins.counts[:, self._last]
        errors = self.baseline.noise * np.sqrt(counts.sum(axis=1).clip(1))
        return np.sum(counts * pattern[:, self._last], axis=1) / errors

    def _shows(self, fit: Fit) -> bool:
        return self._strength > 1 and _is_one_change(fit) and any(self._grown(fit.explanation.slopes[0]))

    def _reach(self, fit: Fit) -> float:
        """The change in its size that would do as much as the best fault does."""
        return self._strength / float(np.linalg.norm(self._grown(fit.explanation.slopes[0])))

    @functools.cached_property
    def _covariance(self) -> Covariance:
        power, effect = self.baseline.power, self._whole_effect(self.best)[:, self._last].mean(axis=1)
        change = (power - power[self._last].mean()) * (np.arange(power.size) >= self._places[0])
        return self.baseline.covariance.plus(by_channel(FAULT.power_error * np.outer(effect, change)))

    def _score(self, fit: Fit, size: float) -> float:
        """The log-evidence on a free course, but for the cost of that freedom, which is the same for all."""
        residual = self._residual(fit)
        covariance = self._covariance.plus(np.concatenate([fit.freedoms, self.patterns(fit)]))
        likelihood, none = covariance.quadratic(residual, fit.doubts), np.zeros(len(fit.doubts))
        evidence = [likelihood.with_priors(none, none + scale).log_evidence for scale in EFFECT.scales]
        prior = size_cost(size, SEARCH.resolution * self._reach(fit), *size_range(fit.candidates[0].fault))
        return float(prior + logsumexp(evidence, b=EFFECT.chances) + covariance.log_determinant / 2)

    @functools.cached_property
    def _best_score(self) -> float:
        return self._score(self.best, self.best.explanation.proposals[0].candidate.size)
