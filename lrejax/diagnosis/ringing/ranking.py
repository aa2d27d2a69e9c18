"""From the evidence for each fault at each size to hypotheses."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, softmax

from lrejax.diagnosis.ringing.effects import Effects, Place
from lrejax.diagnosis.settings import ANSWER, FAULT, RINGING
from lrejax.diagnosis.signatures import log_priors
from lrejax.inference.tiles import Evidence
from lrejax.telemetry.hypothesis import NONE, UNKNOWN, Hypothesis

_IMPOSSIBLE = -1e12


class Ranking:
    """Weighs the faults of these `names` against a sound bench and the unknown."""

    def __init__(self, evidence: Evidence, effects: Effects, names: list[str]) -> None:
        self._evidence, self._effects = evidence, effects
        self._tried: dict[str, dict[int, float]] = {name: {} for name in names}
        unknown = evidence.of_unknown(effects.sound - effects.sound[:, :1]) + np.log(FAULT.unknown_odds)
        self._odds = {NONE: evidence.of_sound(), UNKNOWN: unknown}
        self._weigh(effects.coarse(names))
        if self._order[0] != NONE:
            leads = [name for name in self._order if name in self._tried][: RINGING.refined]
            self._weigh([place for name in leads for place in effects.around(self._place(name))])

    @property
    def _order(self) -> list[str]:
        return sorted(self._odds, key=lambda name: -self._odds[name])

    def _weigh(self, places: list[Place]) -> None:
        for (name, index), value in zip(
            places, self._evidence.of_effects(self._effects.of(places)), strict=True
        ):
            self._tried[name][index] = max(value, _IMPOSSIBLE)
        for name, prior in log_priors({name: self._effects.library[name] for name in self._tried}).items():
            self._odds[name] = logsumexp(self._profile(name)) + prior - np.log(RINGING.sizes)

    def _profile(self, name: str) -> np.ndarray:
        """The log-likelihood at every size, from those that were tried."""
        indices, values = np.transpose(sorted(self._tried[name].items()))
        return np.interp(np.arange(RINGING.sizes), indices, values)

    def _place(self, name: str) -> Place:
        return name, int(np.argmax(self._profile(name)))

    @property
    def best(self) -> Place | None:
        """Of the likeliest hypothesis, if that is a fault."""
        return self._place(self._order[0]) if self._order[0] in self._tried else None

    def _hypothesis(self, name: str, chance: float) -> Hypothesis:
        if name not in self._tried:
            return Hypothesis(name, "none" if name == NONE else "unknown", chance)
        sizes, is_sensor = self._effects.sizes[name], self._effects.library[name].kind == "sensor"
        ends = np.searchsorted(np.cumsum(softmax(self._profile(name))), (0.05, 0.95)) + np.array([-1, 1])
        low, high = sizes.take(ends, mode="clip").tolist()
        size = float(sizes[self._place(name)[1]])
        return Hypothesis(name, "sensor" if is_sensor else "hardware", chance, size, (low, high))

    def hypotheses(self) -> tuple[Hypothesis, ...]:
        chances = softmax([self._odds[name] for name in self._order]).tolist()
        best, *others = map(self._hypothesis, self._order, chances)
        faults = [x for x in others if self.best and x.fault in self._tried]
        alike = [x for x in faults if ANSWER.rough_odds * x.probability > best.probability]
        chance = best.probability + sum(x.probability for x in alike)
        best = replace(
            best, probability=chance, look_alikes=tuple(replace(x, probability=chance) for x in alike)
        )
        return best, *(x for x in others if x not in alike and x.probability > ANSWER.least_shown)
