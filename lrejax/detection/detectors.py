"""Learning normal behaviour from good runs, or from the first rows of a log."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lrejax.detection.activity import Activity
from lrejax.detection.coverage import Coverage
from lrejax.detection.fitted import Detector
from lrejax.detection.guard import learn_guard
from lrejax.detection.methods import METHODS
from lrejax.detection.methods.base import Faulty, Method
from lrejax.detection.methods.estimator import Estimator
from lrejax.detection.threshold import Peaks, forward_peaks, held_out_peaks, run_peaks, sample
from lrejax.errors import InputError, unknown_name
from lrejax.learning.estimators import fresh_copy, name_of
from lrejax.telemetry.alignment import Alignment, share_a_shape
from lrejax.telemetry.frames import Frames, Signal, Table, common_clock, usual_interval
from lrejax.telemetry.good_runs import LEAST_ROWS, long_enough, shared_signals
from lrejax.telemetry.run import Run

DEFAULT = "envelope"

LONE_START = "The first rows of one log cannot establish a false-alarm rate: a new, normal state may alarm."

MOST_VALUES = 1_000_000
"""Rows are averaged into frames until a typical good run has no more numbers than this."""


def fit(
    runs: Iterable[Run],
    detector: Any = DEFAULT,
    false_alarm_rate: float = 0.01,
    faulty: Iterable[tuple[Run, float]] = (),
) -> Detector:
    """Learns from good runs. `false_alarm_rate` is the chance that a fresh good run alarms at all.

    `detector` is a name, a subclass of `Method`, or an estimator with `fit(rows)` and `score_samples(rows)`.
    `faulty` pairs runs with the onsets of their faults, for the detectors that learn from those too.
    The result's `notes` name the runs and channels set aside, and say if the runs are too few for that rate.
    """
    runs = [runs] if isinstance(runs, Run) else list(runs)
    if not runs or not all(isinstance(run, Run) for run in runs):
        raise InputError("Give one or more good runs to learn from, as lrejax.read returns them.")
    return _fit(runs, detector, false_alarm_rate, list(faulty), continues=False)


def fit_first(run: Run, rows: int, detector: Any = DEFAULT, false_alarm_rate: float = 0.01) -> Detector:
    """Learns from the first rows of a log, to check the whole of it. Rows are its fastest channel's."""
    clock = common_clock(list(run.channels.values()))
    if not LEAST_ROWS <= rows < len(clock):
        raise InputError(
            f"Cannot learn from the first {rows} rows of {run.name}, which has {len(clock)}. "
            f"Learning takes at least {LEAST_ROWS}, and some must be left to check."
        )
    return _fit([run.window(-np.inf, clock[rows - 1])], detector, false_alarm_rate, [], continues=True)


def check_rate(rate: float) -> None:
    if not 0 < rate < 1:
        raise InputError(f"The false-alarm rate must lie between 0 and 1, such as 0.01 for 1%, not {rate}.")


def method_of(detector: Any, seed: int | None = None) -> type[Method]:
    """`seed` sets an estimator's `random_state`."""
    if isinstance(detector, str):
        if detector not in METHODS:
            raise unknown_name("detector", detector, METHODS)
        return METHODS[detector]
    if isinstance(detector, type) and issubclass(detector, Method):
        return detector
    if not (hasattr(detector, "fit") and hasattr(detector, "score_samples")):
        raise InputError(
            f"{name_of(detector)} is no detector. Give a name, a subclass of lrejax.Method, or an estimator "
            "with fit(rows) and score_samples(rows), whose scores are lower for unusual rows."
        )
    return Estimator.of(fresh_copy(detector, seed))


def _fit(
    runs: Sequence[Run], detector: Any, rate: float, faulty: Sequence[tuple[Run, float]], continues: bool
) -> Detector:
    """`continues` says that the one run is the start of the log that will be checked."""
    check_rate(rate)
    method, name, notes = method_of(detector), name_of(detector), list[str]()
    if faulty and not method.supervised:
        learners = " and ".join(key for key, each in METHODS.items() if each.supervised)
        raise InputError(
            f"The {name} detector learns from good runs alone. Only {learners} take faulty ones."
        )
    if method.supervised and not faulty:
        notes.append(f"With no faulty runs, {name} cannot learn which way faults move the channels.")
    signals, runs = shared_signals(long_enough(runs, notes), notes)
    clocks = [common_clock([run[signal.name] for signal in signals]) for run in runs]
    stride = math.ceil(np.median([len(clock) for clock in clocks]) * len(signals) / MOST_VALUES)
    interval = stride * float(np.median([usual_interval(clock) for clock in clocks]))
    if stride > 1:
        notes.append(f"The logs are long, so every {stride} rows ({interval:.3g} s) are averaged into one.")
    frames = [Table(run, signals, interval).frames() for run in runs]
    faults = [_faulty(run, onset, signals, interval) for run, onset in faulty]

    alignment, aligned, model, peaks = _learn(method, frames, faults, interval, continues)
    if len(runs) > 1 and (odd := peaks.outliers()):
        notes += [f"Set aside {runs[index].name}: it is far from the other good runs." for index in odd]
        kept = [index for index in range(len(runs)) if index not in odd]
        runs, frames = [runs[index] for index in kept], [frames[index] for index in kept]
        alignment, aligned, model, peaks = _learn(method, frames, faults, interval, continues)
    names = tuple(run.name for run in runs)
    limits = peaks.limits(rate) if len(runs) > 1 else peaks.stretch_limits()
    notes += [LONE_START] if continues else _support(names, peaks, rate)
    if len(runs) == 1 and alignment is None:
        notes += _drifting(model, frames[0], signals)
    guard = learn_guard(aligned) if method.guarded else None
    if unwatched := ", ".join(signals[index].name for index in model.unwatched()):
        notes.append(f"These have no weight, so a fault in them alone will not show: {unwatched}.")
    return Detector(
        *(name, signals, interval, stride, model, alignment, limits, rate, names, tuple(notes)),
        coverage=Coverage.learn(aligned, alignment),
        guard=guard,
        activity=None if continues else Activity.learn(aligned, alignment),
    )


def _faulty(run: Run, onset: float, signals: Sequence[Signal], interval: float) -> Faulty:
    frames = Table(run, signals, interval).frames()
    if len(frames) < LEAST_ROWS or not frames.time[0] <= onset <= frames.time[-2]:
        raise InputError(
            f"Cannot learn from a fault at {onset:g} s in {run.name}. Give an onset within the log, "
            f"on its own clock, and a log of at least {LEAST_ROWS} rows."
        )
    return Faulty(frames, max(1, int(np.searchsorted(frames.time, onset))))


def _learn(
    method: type[Method], runs: list[Frames], faults: list[Faulty], interval: float, continues: bool
) -> tuple[Alignment | None, list[Frames], Method, Peaks]:
    alignment, runs = _aligned(runs, interval, continues)
    if alignment is not None:
        phases = [alignment.phase(run.phase, [run.values], interval) for run, _ in faults]
        faults = [
            Faulty(replace(f.run, phase=phase), f.onset) for f, phase in zip(faults, phases, strict=True)
        ]
    model = method.learn_with_faults(sample(runs), faults)
    if len(runs) > 1:
        peaks = held_out_peaks(model, runs, faults)
    else:  # The first half of a lone firing says nothing of its second.
        is_course = runs[0].aligned and method.aligns and not continues
        peaks = [] if is_course else forward_peaks(model, runs[0], faults)
        peaks.append(run_peaks(model, runs[0]))
    return alignment, runs, model, Peaks.of(model, peaks, runs[0].values.shape[1])


def _aligned(runs: list[Frames], interval: float, continues: bool) -> tuple[Alignment | None, list[Frames]]:
    """The runs on a common clock, if they follow a common course and are not a steady process."""
    alignment = Alignment.learn(sample(runs), interval)
    if continues:
        # A start that has settled is a course to carry on from. Later events may be cycles.
        settled = alignment is not None and alignment.event_times[-1, 1] < runs[0].phase[-1] / 2
        return None, [replace(runs[0], aligned=settled)]
    if alignment is None:
        shaped = len(runs) > 1 and share_a_shape(sample(runs))
        return None, [replace(run, aligned=shaped) for run in runs]
    phases = [alignment.phase(run.phase, [run.values], interval) for run in runs]
    return alignment, [
        replace(run, phase=phase, aligned=True) for run, phase in zip(runs, phases, strict=True)
    ]


def _drifting(model: Method, run: Frames, signals: Sequence[Signal]) -> list[str]:
    """Names the channels whose band has widened by half when as much time has passed again."""
    last, later = model.expected(run.phase[-1] * np.array([1.0, 2.0]))[1]
    if names := ", ".join(signals[index].name for index in np.flatnonzero(later > 1.5 * last).tolist()):
        return [f"Not steady in the good rows, so only sudden or large departures will show: {names}."]
    return []


def _support(names: Sequence[str], peaks: Peaks, rate: float) -> list[str]:
    """What the runs can show of the false-alarm rate, if less than was asked for."""
    count = len(names)
    if count == 1:
        return ["One good run cannot establish a false-alarm rate, nor show how good runs differ. Add more."]
    if rate * (count + 1) >= 1:
        return []
    alarming = [name for name, score in zip(names, peaks.left_out_scores(rate), strict=True) if score > 1]
    supported, needed = max(1, len(alarming)) / (count + 1), math.ceil(1 / rate - 1)
    note = (
        f"{count} good runs support a false-alarm rate of {supported:.1%} per firing. "
        f"The limits for {100 * rate:g}% are extrapolated; supporting that takes {needed} runs."
    )
    return [note + (f" Left out, these would alarm: {', '.join(alarming)}." if alarming else "")]
