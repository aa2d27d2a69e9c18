"""From a log to its baseline: on the engine's clock, and with the linearised model that logs can share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from lrejax.diagnosis.inversion.allowances import Allowances, Belief
from lrejax.diagnosis.inversion.baseline import Baseline, Curve, tune
from lrejax.diagnosis.inversion.observation import Observation, as_points, observe
from lrejax.diagnosis.inversion.signatures import Signatures, linearise, searched_faults
from lrejax.diagnosis.inversion.twin import POINTS, Trial, Twin
from lrejax.engine.engine import Engine
from lrejax.errors import SolveError
from lrejax.telemetry.run import Run

# Seconds of a log that are kept before and after the schedules, and by which a fault may move a burn's end.
_MARGIN, _MOVED = 0.2, 0.5
# A schedule's points from this long before the burn ends are its shutdown (s).
_SHUTDOWN = 1.0


def _burn(time: np.ndarray, lead: np.ndarray) -> np.ndarray:
    """When it passes half its peak, when it last does, and when it has all but died."""
    half, low = (time[np.abs(lead) >= share * np.abs(lead).max()] for share in (0.5, 0.15))
    return np.array([half[0], half[-1], low[-1]])


class Preparation:
    """`inputs` and `match` name a channel by the path that it drives or measures."""

    def __init__(self, engine: Engine, inputs: Mapping[str, str], match: Mapping[str, str]) -> None:
        self.engine, self.inputs, self.match = engine, inputs, match
        self._burns: dict[tuple, np.ndarray] = {}
        self._signatures: dict[tuple, Signatures] = {}

    def observe(self, run: Run, only: Collection[str] | None = None) -> Observation:
        """On the clock of the engine's schedules, and without the long idle ends of a log."""
        observation = observe(self.engine, run, self.inputs, self.match, only)
        if observation.start == "steady":
            return observation.counted_from(observation.span[0])
        lead = observation.signals[observation.lead]
        burn = _burn(lead.time, lead.values)
        own = self._own_burn(observation)
        origin, _, by_cutoff = burn - own
        # A log that ends with the engine running says only that it had not cut off by then.
        is_whole = burn[2] < lead.time[-1]
        overrun = by_cutoff - origin if is_whole else max(burn[2] - origin - own[1] + _SHUTDOWN, 0)
        if is_whole and abs(overrun) < _MOVED:
            # A fault may have moved the ignition. If the clock is the sequence's own, the cut-off says so.
            origin, overrun = np.median([origin, by_cutoff, 0]), 0.0
        # A throttle profile that was cut short is left as it is.
        skipped = (own[1] - _SHUTDOWN + overrun, own[1] - _SHUTDOWN)
        if (not is_whole and overrun < _SHUTDOWN + _MOVED) or any(
            np.any((times >= skipped[0]) & (times < skipped[1]))
            for times, _ in self.engine.schedules.values()
        ):
            overrun = 0.0
        end = self.engine.design.times[-1] + overrun + _MARGIN
        return replace(observation.counted_from(float(origin), -_MARGIN, end), overrun=float(overrun))

    def _scheduled(self, observation: Observation) -> Engine:
        """The engine with its shutdown moved to the log's."""
        if not observation.overrun:
            return self.engine
        shutdown = self._own_burn(observation)[1] - _SHUTDOWN
        moved = {
            path: (t + observation.overrun * (t >= shutdown), x)
            for path, (t, x) in self.engine.schedules.items()
        }
        return replace(self.engine, schedules=moved)

    def _own_burn(self, observation: Observation) -> np.ndarray:
        """When the model lights and cuts off, with the file's own values in place of the log's inputs."""
        if (key := (observation.sensors, *observation.inputs)) not in self._burns:
            engine, times = self.engine, np.linspace(0, self.engine.design.times[-1], POINTS)
            lines = {
                path: engine.schedules.get(path, (np.zeros(1), np.ones(1))) for path in observation.inputs
            }
            inputs = {path: as_points(t, float(engine[path]) * x) for path, (t, x) in lines.items()}
            readings, message = Twin(engine, observation.sensors, "rest", inputs).run(times, [Trial({})])
            if np.isnan(readings).any():
                raise SolveError(f"{engine.name} cannot be fired: {message}")
            self._burns[key] = _burn(times, readings[0, observation.lead])
        return self._burns[key]

    def baseline(
        self,
        observation: Observation,
        belief: Belief | None,
        habits: Sequence[Curve],
        is_good: bool = False,
        breadth: float = 1.0,
    ) -> Baseline:
        twin = Twin(self._scheduled(observation), observation.sensors, observation.start, observation.inputs)
        allowances, library = Allowances(self.engine, twin.sensors, twin.inputs), searched_faults(twin)
        belief = belief or allowances.prior()
        # Logs of one length share the model as linearised at the belief, unless they bring their own course.
        # The length is rounded up, and so a log's answer does not depend on those that came before it.
        end = float(np.exp2(np.ceil(4 * np.log2(observation.span[1] + _MARGIN)) / 4))
        is_shared = not twin.inputs and not observation.overrun
        span = (-_MARGIN * (twin.start == "rest"), end) if is_shared else observation.span
        key = (twin.sensors, twin.start, span, belief.mean.tobytes())
        if not is_shared or (signatures := self._signatures.get(key)) is None:
            signatures = linearise(twin, allowances, library, span, allowances.feasible(belief.mean))
        if is_shared:
            self._signatures[key] = signatures
        return tune(observation, twin, allowances, belief, habits, signatures, library, is_good, breadth)
