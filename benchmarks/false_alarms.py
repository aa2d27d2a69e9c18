"""Does the false-alarm rate hold? python benchmarks/false_alarms.py [DETECTOR]...

Each detector is asked for 1% per firing, learns from 1,000 good firings and checks 2,000 fresh ones.
"""

import sys

import numpy as np
from scipy.signal import lfilter

import lrejax
from lrejax.detection.detectors import METHODS

LAGS = np.array([0.04, 0.03, 0.02, 0.03, 0.15, 0.1])
RESPONSES = np.array([[9, 3, 0], [7, 0, 3], [6, 5, 2], [2, 9, 1], [5, 4, 6], [0, -4, 8]]) / 10


def firing(seed):
    """1.5% scatter between units, 10 ms of valve jitter, and 0.3% of bias and of autocorrelated noise."""
    random, time = np.random.default_rng(seed), np.arange(200) / 100
    opened, closed = (
        np.maximum(time - moment, 0) / LAGS[:, None] for moment in random.normal([0.3, 1.7], 0.01)
    )
    levels = (1 - np.exp(-opened)) * np.exp(-closed) * (1 + RESPONSES @ random.normal(0, 0.015, (3, 1)))
    noise = lfilter([0.6], [1, -0.8], random.normal(size=(6, 250)))[:, 50:] + random.normal(size=(6, 1))
    channels = (
        lrejax.Channel(f"sensor {k}", time, values) for k, values in enumerate(levels + 0.003 * noise)
    )
    return lrejax.Run.from_channels(str(seed), channels)


if __name__ == "__main__":
    runs = [firing(seed) for seed in range(3000)]
    for name in sys.argv[1:] or METHODS:
        detector = lrejax.fit(runs[:1000], name, false_alarm_rate=0.01)
        print(
            f"{name:<10}{np.mean([detector.check(run).alarm.any() for run in runs[1000:]]):.2%}", flush=True
        )
