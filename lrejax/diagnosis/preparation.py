"""From a log to its baseline: on the engine's clock, and with the linearised model that logs can share."""

from collections.abc import Sequence

import numpy as np

from lrejax.diagnosis.baseline import Baseline, Curve, untuned
from lrejax.diagnosis.nuisance import Nuisance, UnitPrior
from lrejax.diagnosis.signatures import Signatures, linearise, searched_faults
from lrejax.diagnosis.simulator import Simulator
from lrejax.engine.engine import Engine
from lrejax.inference.observation import Observation
from lrejax.inference.settings import TIMING


class Preparation:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._signatures: dict[tuple, Signatures] = {}

    def baseline(
        self,
        observation: Observation,
        unit_prior: UnitPrior | None,
        discrepancies: Sequence[Curve],
        is_good: bool = False,
    ) -> Baseline:
        engine = observation.alignment.engine
        simulator = Simulator(engine, observation.sensors, observation.start, observation.inputs)
        nuisance, library = (
            Nuisance(
                self.engine, simulator.sensors, simulator.inputs, observation.guessed, observation.travels
            ),
            searched_faults(simulator),
        )
        library = {} if is_good else library
        unit_prior = unit_prior or nuisance.prior()
        # Logs of one length share the model as linearised at the unit's prior, unless they bring their own
        # course. The length is rounded up, and so a log's answer does not depend on those that came before
        # it.
        end = float(np.exp2(np.ceil(4 * np.log2(observation.span[1] + TIMING.margin)) / 4))
        is_shared = not simulator.inputs and engine is self.engine
        span = (-TIMING.margin * (simulator.start == "rest"), end) if is_shared else observation.span
        key = (simulator.sensors, simulator.start, span, unit_prior.mean.tobytes(), is_good)
        if not is_shared or (signatures := self._signatures.get(key)) is None:
            signatures = linearise(simulator, nuisance, library, span, nuisance.feasible(unit_prior.mean))
        if is_shared:
            self._signatures[key] = signatures
        return untuned(observation, simulator, nuisance, unit_prior, discrepancies, signatures)
