"""Learning normal behaviour from good runs."""

from collections.abc import Iterable

import numpy as np

from lrejax.detection.fitted import METHODS, Detector, load_detector
from lrejax.detection.frames import Signal, Table, common_clock, reading_times, usual_interval
from lrejax.detection.results import Band, Detection
from lrejax.detection.threshold import forward_peaks, held_out_peaks, threshold_for
from lrejax.telemetry.run import Run

__all__ = ["DEFAULT", "METHODS", "Band", "Detection", "Detector", "fit", "fit_first", "load_detector"]

DEFAULT = "pca"


def fit(runs: Iterable[Run], detector: str = DEFAULT, false_alarm_rate: float = 0.01) -> Detector:
    runs = list(runs)
    signals = tuple(Signal(c.name, c.unit, usual_interval(reading_times(c))) for c in runs[0].channels.values())
    interval = min(signal.interval for signal in signals)
    frames = [Table(run, signals, interval).frames() for run in runs]
    method = METHODS[detector]
    peaks = held_out_peaks(method, frames) if len(runs) > 1 else forward_peaks(method, frames[0])
    threshold = max(method.least_threshold, threshold_for(peaks, false_alarm_rate))
    return Detector(detector, signals, interval, 1, method.learn(frames), None, threshold, false_alarm_rate, ())


def fit_first(run: Run, rows: int, detector: str = DEFAULT, false_alarm_rate: float = 0.01) -> Detector:
    clock = common_clock(list(run.channels.values()))
    return fit([run.window(-np.inf, clock[rows - 1])], detector, false_alarm_rate)
