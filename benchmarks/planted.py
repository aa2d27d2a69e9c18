"""Made-up runs in which known sensors and times carry each fault, for testing classifiers."""

import numpy as np

from lrejax import Channel, Run

SENSORS = tuple(f"s{index}" for index in range(10))
# The sensor that each fault moves, and the seconds between which it does.
FAULTS = {"leak": ("s2", 0.5, 0.8), "blockage": ("s7", 1.3, 1.6), "surge": ("s4", 0.9, 1.2)}
KNOWN = ("none", "leak", "blockage")


def planted_run(seed, label, size=None, lead=0.0, rate=100):
    """A 2 s start, with 1% scatter between runs and 1% noise. A fault is 4 to 10% of its sensor's level."""
    random = np.random.default_rng(seed)
    level, drawn = 1 + 0.01 * random.normal(size=len(SENSORS)), random.uniform(0.04, 0.1)
    time = np.arange(round((2 + lead) * rate) + 1) / rate
    values = level * np.clip((time - lead - 0.2) / 0.1, 0, 1)[:, None]
    if label in FAULTS:
        sensor, start, end = FAULTS[label]
        during = (time - lead >= start) & (time - lead <= end)
        values[during, SENSORS.index(sensor)] += drawn if size is None else size
    values = 50 * (values + 0.01 * random.normal(size=values.shape))
    channels = [Channel(name, time, column, "bar") for name, column in zip(SENSORS, values.T, strict=True)]
    return Run.from_channels(f"{label}-{seed}", channels)


def planted_runs(count, first_seed=0, labels=KNOWN):
    """Runs that take the labels in turn, and those labels."""
    names = [labels[index % len(labels)] for index in range(count)]
    return [planted_run(first_seed + index, name) for index, name in enumerate(names)], names
