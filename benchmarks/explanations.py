"""Whether relevance and attention find the sensors and times that carry a fault, on made-up runs.

A removed sensor reads as a good run's does. `python benchmarks/explanations.py`
"""

import functools
from dataclasses import replace

import numpy as np
from classifier_tools import kept, row, spread
from planted import FAULTS, KNOWN, SENSORS, planted_run, planted_runs

import lrejax
from lrejax.runtime import keep_compilations

SETTINGS = {"irvssm": {}, "attention-bilstm": {"window": 0.3, "stride": 0.1}, "signature": {}}
CARRIERS = {FAULTS[label][0] for label in KNOWN[1:]}


def without(runs, sensors):
    def removed(index, run):
        good = planted_run(10**6 + index, "none")
        return replace(run, channels={**run.channels, **{name: good[name] for name in sensors}})

    return [removed(index, run) for index, run in enumerate(runs)]


def top_sensors(classifier):
    return sorted(classifier.sensor_weights, key=classifier.sensor_weights.get)[-len(CARRIERS) :]


def peak(result):
    """The sensor and the time of a diagnosis's highest attention or, without that, largest departure."""
    weights = np.abs(list((result.attention or result.departures).values()))
    sensor, frame = np.unravel_index(weights.argmax(), weights.shape)
    return SENSORS[sensor], result.time[frame]


def is_planted(label, sensor, time):
    return sensor == FAULTS[label][0] and FAULTS[label][1] - 0.05 <= time <= FAULTS[label][2] + 0.05


def measure(name, seed):
    random = np.random.default_rng(seed)
    (runs, labels), (tests, truth) = (
        planted_runs(150, 1000 * seed + 1000),
        planted_runs(90, 1000 * seed + 1500),
    )
    classifier = lrejax.train(runs, labels, name, seed=seed, **SETTINGS[name])
    shuffled = lrejax.train(runs, random.permutation(labels), name, seed=seed, **SETTINGS[name])
    pairs = [random.choice(SENSORS, len(CARRIERS), replace=False) for _ in range(6)]
    faulty = [(run, label) for run, label in zip(tests, truth, strict=True) if label in FAULTS]
    return {
        "ranked first": set(top_sensors(classifier)) == CARRIERS,
        "peak": np.mean([is_planted(label, *peak(classifier.diagnose(run))) for run, label in faulty]),
        "accuracy": classifier.test(tests, truth).accuracy,
        "top removed": classifier.test(without(tests, top_sensors(classifier)), truth).accuracy,
        "random removed": np.mean([classifier.test(without(tests, pair), truth).accuracy for pair in pairs]),
        "shuffled labels": shuffled.test(tests, truth).accuracy,
    }


if __name__ == "__main__":
    keep_compilations()
    for name in SETTINGS:
        results = [
            kept(f"explanations-{name}-{seed}", functools.partial(measure, name, seed)) for seed in range(5)
        ]
        keys = [key for key in results[0] if key != "seconds" and (name, key) != ("irvssm", "peak")]
        row(name, *(f"{key} {spread([result[key] for result in results])}" for key in keys))
