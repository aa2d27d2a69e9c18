"""Weighed explanations as hypotheses, with the faults that the log cannot tell apart in groups."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from lrejax.diagnosis.refitting import Fit
from lrejax.diagnosis.search import Search
from lrejax.diagnosis.settings import ANSWER, FAULT
from lrejax.diagnosis.signatures import size_range
from lrejax.diagnosis.simulator import SUDDEN
from lrejax.inference.covariance import inner
from lrejax.inference.forward import ALWAYS
from lrejax.telemetry.hypothesis import NONE, UNKNOWN, Hypothesis

NINETY = 1.645


def _fault(fit: Fit, place: int, probability: float, origin: float, doubt: float) -> Hypothesis:
    name, fault, size, onset, ramp = fit.candidates[place]
    spreads = fit.explanation.proposals[place].spreads
    model_error = (
        size * np.hypot(ANSWER.size_error[0], ANSWER.size_error[1] * size) * (fault.kind == "hardware")
    )
    model_error = ANSWER.delay_error if fault.path.endswith("delay") else model_error
    doubt *= ANSWER.sensor_size_error if fault.kind == "sensor" else 1
    error = NINETY * float(np.linalg.norm([fit.errors[place, "size"], spreads[0], model_error, doubt * size]))
    low, size, high = np.clip([size - error, size, size + error], *size_range(fault)).tolist()
    if name.endswith(".bias") and ramp > SUDDEN:
        name = f"{name.removesuffix('.bias')}.drift"
    hypothesis = Hypothesis(
        name, "sensor" if fault.kind == "sensor" else "hardware", probability, size, (low, high)
    )
    if onset == ALWAYS:
        return hypothesis
    onset, error = float(onset + origin), NINETY * float(np.hypot(fit.errors[place, "onset"], spreads[1]))
    return replace(
        hypothesis,
        onset=onset,
        onset_interval=(onset - error, onset + error),
        ramp=float(ramp) if ramp > SUDDEN else None,
    )


def _hypothesis(fit: Fit, probability: float, origin: float, doubt: float) -> Hypothesis:
    """`doubt` is the share by which the model's discrepancy may have its sizes wrong."""
    if not fit.candidates:
        return Hypothesis(NONE, "none", probability)
    first, *others = (_fault(fit, place, probability, origin, doubt) for place in range(len(fit.candidates)))
    return replace(first, second=others[0]) if others else first


def _chances(search: Search, total: float) -> list[tuple[Fit, float]]:
    """The courses of one fault are one hypothesis, told by the likeliest of them."""
    courses: dict[frozenset[str], list[Fit]] = {}
    for fit in sorted(search.odds, key=lambda fit: -search.odds[fit]):
        courses.setdefault(frozenset(candidate.name for candidate in fit.candidates), []).append(fit)
    return [(fits[0], float(sum(np.exp(search.odds[x] - total) for x in fits))) for fits in courses.values()]


def rank(search: Search) -> tuple[Hypothesis, ...]:
    """Best first, down to one chance in a thousand."""
    origin = search.baseline.bins.observation.origin
    total = float(logsumexp([*search.odds.values(), search.unknown]))
    waiting = sorted(_chances(search, total), key=lambda pair: -pair[1])

    onset, error = search.departure[0] + origin, NINETY * search.departure[1]
    chance = float(np.exp(search.unknown - total))
    hypotheses, foreignness = [], search.baseline.foreignness
    if search.at_once:
        hypotheses.append(
            _hypothesis(search.at_once, FAULT.coinciding * chance, origin, ANSWER.pair_size_error)
        )
        chance *= 1 - FAULT.coinciding
    hypotheses.append(
        Hypothesis(UNKNOWN, "unknown", chance, onset=onset, onset_interval=(onset - error, onset + error))
    )
    while waiting:
        leader, most = waiting[0]
        group = [
            pair
            for pair in waiting
            if pair[0] is leader or _alike(search, leader, pair[0], most / (pair[1] or 1e-300))
        ]
        waiting = [pair for pair in waiting if pair not in group]
        parts = _parts(fit for fit, _ in group)
        doubt = ANSWER.series_size_error if len(parts) > len(leader.candidates) else ANSWER.real_size_error
        doubt *= foreignness
        first, *others = (_hypothesis(fit, probability, origin, doubt) for fit, probability in group)
        hypotheses.append(
            replace(first, probability=sum(pair[1] for pair in group), look_alikes=tuple(others))
        )
    return tuple(
        sorted((h for h in hypotheses if h.probability >= ANSWER.least_shown), key=lambda h: -h.probability)
    )


def by_misfit(hypotheses: Sequence[Hypothesis], odds: np.ndarray) -> tuple[Hypothesis, Hypothesis]:
    """The best with its look-alikes, and the unknown, from their odds against a fault that just fits.

    The unknown counts as one such fault. Of those with one name, the best stands for all.
    """
    ranked = list({hypotheses[i].fault: i for i in np.argsort(odds).tolist()}.values())
    ranked, total = sorted(ranked, key=lambda i: -odds[i]), 1 + odds[ranked].sum()
    first, *alike = (
        replace(hypotheses[i], probability=float(odds[i] / total))
        for i in ranked
        if ANSWER.rough_odds * odds[i] > odds[ranked[0]]
    )
    chance = first.probability + sum(x.probability for x in alike)
    rest = Hypothesis(UNKNOWN, "unknown", 1 - chance, onset=first.onset, onset_interval=first.onset_interval)
    return replace(first, probability=chance, look_alikes=tuple(alike)), rest


def _parts(fits: Iterable[Fit]) -> set[str]:
    """The components and sensors that they blame."""
    return {candidate.name.rpartition(".")[0] for fit in fits for candidate in fit.candidates}


def _alike(search: Search, one: Fit, other: Fit, odds: float) -> bool:
    """What little tells two faults of one real part apart may be the model's error in that part."""
    foreignness, (longest, least) = search.baseline.foreignness, ANSWER.nearly_equal
    is_one_part = len(_parts([one, other])) == 1 and any(x.fault.kind == "hardware" for x in one.candidates)
    if odds < np.interp(foreignness, (0, 1), ANSWER.group_odds):
        least = ANSWER.alike
    elif not is_one_part or odds > longest**foreignness:
        return False
    effects = np.stack([one.effect, other.effect])
    products = inner(effects, search.baseline.covariance.solve(effects))
    return bool(products[0, 1] > least * np.sqrt(abs(products[0, 0] * products[1, 1])))


def _is_spike_at(glitch: Hypothesis, onset: float) -> bool:
    first = glitch.onset_interval[1] if glitch.onset_interval else np.inf
    return glitch.fault.endswith(".spikes") and abs(first - onset) < ANSWER.ringing_time


def with_glitches(hypotheses: Sequence[Hypothesis], glitches: Sequence[Hypothesis]) -> tuple[Hypothesis, ...]:
    """A glitch is certain, so it takes the place of "none", and stands second to any other fault."""
    # A sudden fault sends real spikes down its lines.
    onset = hypotheses[0].onset if hypotheses[0].kind == "hardware" else None
    glitches = [glitch for glitch in glitches if onset is None or not _is_spike_at(glitch, onset)]
    if not glitches:
        return tuple(hypotheses)
    first, *others = sorted(glitches, key=lambda glitch: not glitch.fault.endswith(".freeze"))
    alone = replace(first, second=others[0] if others else None)
    return tuple(
        replace(alone, probability=h.probability)
        if h.kind == "none"
        else replace(h, second=h.second or first)
        for h in hypotheses
    )
