"""What good firings teach of a unit: its nuisance parameters, and the model's mean discrepancy in time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lrejax.diagnosis.baseline import Baseline, Curve, tune
from lrejax.diagnosis.misfit import strays, typical_misfit
from lrejax.diagnosis.nuisance import UnitPrior
from lrejax.diagnosis.observing import observe
from lrejax.diagnosis.preparation import Preparation
from lrejax.diagnosis.settings import SOUND
from lrejax.diagnosis.unrest import mainstage_of, swings
from lrejax.engine.definition import at
from lrejax.engine.engine import Engine
from lrejax.errors import InputError
from lrejax.inference.discrepancy import is_running
from lrejax.inference.observation import Observation
from lrejax.telemetry.run import Run

MOST_GOOD = 20
# A shutdown begins at most this long before the engine last runs (s).
_SHUTDOWN = 0.7


class _Lesson(NamedTuple):
    """What one good firing showed."""

    observation: Observation
    discrepancy: Curve
    swings: np.ndarray


class References:
    """The `good` firings of one unit.

    `inputs` and `match` name a channel by the path that it drives or measures.
    """

    def __init__(
        self, engine: Engine, good: Sequence[Run], inputs: Mapping[str, str], match: Mapping[str, str]
    ) -> None:
        if len(good) > MOST_GOOD:
            raise InputError(f"Give at most {MOST_GOOD} good firings. A few of the latest are enough.")
        self.engine, self.good, self.inputs, self.match = engine, good, inputs, match
        self._preparation = Preparation(engine)
        self._paths: dict[Run, set[str]] = {}
        self._learnt: dict[tuple, tuple[UnitPrior | None, list[_Lesson]]] = {}

    def besides(self, run: Run) -> list[Run]:
        """A log may not vouch for itself."""
        return [good for good in self.good if not good.has_readings_of(run)]

    def unvouched(self, observation: Observation, run: Run) -> set[str]:
        """The paths in a log that the good firing with most of them lacks."""
        for good in self.good:
            if good not in self._paths:
                with at(good.name):
                    seen = observe(self.engine, good, self.inputs, self.match)[1][0]
                self._paths[good] = {sensor.path for sensor in seen.sensors}
        own = {sensor.path for sensor in observation.sensors}
        return min((own - self._paths[good] for good in self.besides(run)), key=len, default=set())

    def baseline(self, observation: Observation, run: Run) -> Baseline:
        """The sound engine that these firings expect in a run, before any tuning to it."""
        others = self.besides(run)
        key = (observation.sensors, observation.guessed, observation.travels, *observation.inputs, *others)
        if key not in self._learnt:
            self._learnt[key] = self._learn(others, observation)
        unit_prior, lessons = self._learnt[key]
        # A course in time carries over only where a start and a cut-off line the firings up.
        carried = [
            _carried(good, curve, observation)
            for good, curve, _ in lessons
            if good.start == observation.start == "rest"
        ]
        usual_swings = np.mean([lesson.swings for lesson in lessons], axis=0) if lessons else 0.0
        return replace(
            self._preparation.baseline(observation, unit_prior, carried), usual_swings=usual_swings
        )

    def _learn(self, runs: Sequence[Run], like: Observation) -> tuple[UnitPrior | None, list[_Lesson]]:
        """One firing after another, each with the posterior of those before it as its prior."""
        unit_prior, lessons, paths = None, [], [sensor.path for sensor in like.sensors]
        for run in (run for run in runs if self._paths.get(run, {*paths}) >= {*paths}):
            with at(run.name):
                _, alignments = observe(self.engine, run, self.inputs, self.match, paths)
                observation = replace(alignments[-1], guessed=like.guessed, travels=like.travels)
                _require_alike(observation, like)
            first = self._preparation.baseline(observation, unit_prior, [], is_good=True)
            baseline = tune(first, {}, is_good=True)
            if strays(baseline, baseline.residual()):
                baseline = tune(replace(first, breadth=SOUND.wide), {}, is_good=True)
            typical_misfit(run.name, baseline, baseline.readings, np.inf)
            unit_prior, (times, rows) = baseline.learnt()
            expected = baseline.readings + rows[:-1]
            scores, *_ = swings(baseline, expected, 0 * expected, mainstage_of(baseline))
            lessons.append(_Lesson(observation, (times, rows), scores))
        return unit_prior, lessons


def _carried(good: Observation, mean_discrepancy: Curve, other: Observation) -> Curve:
    """What a good firing showed, on the clock of one whose shutdown came at another time."""
    (times, rows), later = mean_discrepancy, other.alignment.overrun - good.alignment.overrun
    lead = good.signals[good.lead]
    shutdown = lead.time[is_running(lead.values)][-1] - _SHUTDOWN
    kept = (times >= shutdown) | (times < shutdown + later)
    return (times + later * (times >= shutdown))[kept], rows[:, kept]


def _require_alike(good: Observation, other: Observation) -> None:
    if lacking := [signal.channel for signal in other.signals if signal.sensor not in good.sensors]:
        raise InputError(
            f"This good firing has no usable {', '.join(lacking)}. Leave out it, or the channel."
        )
    if unshared := ", ".join(sorted(good.inputs.keys() ^ other.inputs.keys())):
        raise InputError(
            f"A good firing needs the same inputs as the log under diagnosis. One lacks {unshared}."
        )
