"""Firings to diagnose, from engines that differ from the model that will diagnose them.

Each of `TRUTHS` true engines has every map and heat-transfer parameter 1 to 4% away from the file's. Each
firing is a new unit of one of them, with the file's scatter and sensors, drawn from its seed and index.
"""

import functools
from dataclasses import dataclass

import jax
import numpy as np

import lrejax
from lrejax.engine.fault_library import fault_library
from lrejax.simulation.sensing import as_run, chosen_sensors

TRUTHS, SIZES = 5, (0.02, 0.2)
MAPS = ("head", "efficiency", "shutoff_head", "head_slope", "speed_ratio", "required_suction")
HEAT = ("conductance", "wall_conductance", "heat_capacity", "cooling_ratio", "mixture_exponent")
# The start, the times, and the range of onsets.
FIRINGS = {
    "gas_generator": ("rest", np.linspace(0, 6, 601), (1.5, 4.5)),
    "ssme": ("steady", np.linspace(0, 20, 2001), (5.0, 15.0)),
}
_WIDTH = 120


@dataclass(frozen=True)
class Truth:
    model: int
    key: int
    fault: str = "none"
    size: float = 0.0
    onset: float = 0.0


class Logs:
    def __init__(self, name):
        self.engine = lrejax.load_engine(name)
        self.start, self.times, self.onsets = FIRINGS[name]
        names = self.engine.design.definition.presets["mainstage"].sensors if name == "ssme" else None
        self.sensors = chosen_sensors(self.engine, names)
        self.names = [sensor.name for sensor in self.sensors]
        self.library = fault_library(self.engine.design)
        # In a steady mainstage no valve is commanded to move, so none can be late or slow.
        idle = (".late", ".slow") if self.start == "steady" else ()
        self.hardware = [n for n, f in self.library.items() if f.kind == "hardware" and not n.endswith(idle)]
        self.sensor = [
            n for n, f in self.library.items() if f.kind == "sensor" and n.rpartition(".")[0] in self.names
        ]

    def draw(self, seed, index, fault=None):
        """Two faults in three are the hardware's. A sensor freezes wholly, and a starter fails at once."""
        random = np.random.default_rng([seed, index])
        fault = fault or str(random.choice(self.sensor if index % 3 == 2 else self.hardware))
        size, onset = random.uniform(*SIZES), random.uniform(*self.onsets)
        if fault.endswith((".bias", ".gain", ".drift")):
            size *= random.choice([-1, 1])
        size = 0.0 if fault == "none" else 1.0 if fault.endswith(".freeze") else size
        onset = 0.0 if fault.startswith("starter.") else onset
        return Truth(TRUTHS * seed + index % TRUTHS, int(random.integers(2**31)), fault, float(size), onset)

    @functools.cache  # noqa: B019
    def true_engine(self, model):
        random, parts = np.random.default_rng([7, model]), self.engine.design.network.parts
        changes = {}
        for path, value in self.engine.parameters.items():
            name, _, key = path.partition(".")
            error = random.uniform(0.01, 0.04) * random.choice([-1, 1])
            if key in HEAT or (key in MAPS and "shaft" in parts[name].ports):
                changes[path] = value * (1 + error)
            elif key == "efficiency_slope":
                changes[path] = value + error
        return self.engine.set(changes)

    @functools.cached_property
    def _fire(self):
        def fire(engine, seed, fault):
            unit_key, noise_key = jax.random.split(jax.random.key(seed))
            unit = lrejax.scatter(engine, unit_key)
            paths = [sensor.path for sensor in self.sensors]
            firing = lrejax.simulate(unit, self.times, faults=[fault], start=self.start, outputs=paths)
            readings = lrejax.sense(unit, firing, key=noise_key, sensors=self.names)
            return jax.numpy.stack([readings[name] for name in self.names]).astype(
                "float32"
            ), firing.status.outcome

        return fire

    def fire(self, truths):
        """Readings by firing, sensor and time, and each firing's outcome."""
        parts = []
        for first in range(0, len(truths), _WIDTH):
            some = [truths[min(first + i, len(truths) - 1)] for i in range(_WIDTH)]
            engines = jax.tree.map(lambda *x: np.stack(x), *(self.true_engine(t.model) for t in some))
            faults = [
                lrejax.named_fault(self.engine, t.fault if t.size else self.hardware[0], t.size, t.onset)
                for t in some
            ]
            parts.append(
                lrejax.batch(self._fire, engines, np.array([t.key for t in some]), lrejax.Fault.stack(faults))
            )
        return [np.concatenate(arrays)[: len(truths)] for arrays in zip(*parts, strict=True)]

    def as_run(self, readings, name="firing"):
        return as_run(name, self.times, dict(zip(self.names, readings, strict=True)), self.sensors)
