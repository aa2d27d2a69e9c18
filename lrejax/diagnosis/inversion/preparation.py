"""From a log to its baseline: on the engine's clock, and with the linearised model that logs can share."""

from collections.abc import Collection, Mapping, Sequence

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


def _burn(time: np.ndarray, lead: np.ndarray) -> np.ndarray:
    return time[np.abs(lead) >= np.abs(lead).max() / 2][[0, -1]]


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
        origin, by_cutoff = burn - self._own_burn(observation)
        # A fault may have moved the ignition. If the clock is the sequence's own, the cut-off then says so.
        origin = float(np.median([origin, by_cutoff, 0]) if abs(origin - by_cutoff) < _MOVED else origin)
        end = max(self.engine.design.times[-1], 1.2 * (burn[1] - origin) - _MARGIN) + _MARGIN
        return observation.counted_from(origin, -_MARGIN, end)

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
        twin = Twin(self.engine, observation.sensors, observation.start, observation.inputs)
        allowances, library = Allowances(self.engine, twin.sensors, twin.inputs), searched_faults(twin)
        belief = belief or allowances.prior()
        # Logs of one length share the model as linearised at the belief, unless they bring their own inputs.
        # The length is rounded up, and so a log's answer does not depend on those that came before it.
        end = float(np.exp2(np.ceil(4 * np.log2(observation.span[1] + _MARGIN)) / 4))
        span = (
            (observation.span[0], observation.span[1])
            if twin.inputs
            else (-_MARGIN * (twin.start == "rest"), end)
        )
        key = (twin.sensors, twin.start, span, belief.mean.tobytes())
        if twin.inputs or key not in self._signatures:
            self._signatures[key] = linearise(
                twin, allowances, library, span, allowances.feasible(belief.mean)
            )
        signatures = self._signatures.pop(key) if twin.inputs else self._signatures[key]
        return tune(observation, twin, allowances, belief, habits, signatures, library, is_good, breadth)
