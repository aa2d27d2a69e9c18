"""Learning fault classes from labelled runs."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lrejax.classification.baseline import Baseline, pooled
from lrejax.classification.classification import Trial
from lrejax.classification.classifier import Classifier
from lrejax.classification.layout import Layout, Traces
from lrejax.classification.own import Own
from lrejax.classification.settings import DEFAULT, Settings
from lrejax.classification.signature import FOLDS, Signature, folds_of, split_parts
from lrejax.classification.units import unit_numbers
from lrejax.classification.views import NAMES, Views
from lrejax.errors import InputError, unknown_name
from lrejax.learning.estimators import name_of
from lrejax.storage import PathLike
from lrejax.telemetry.datasets import Labelled
from lrejax.telemetry.good_runs import long_enough, shared_signals
from lrejax.telemetry.hypothesis import NONE, UNKNOWN, Kind
from lrejax.telemetry.labels import matched_labels
from lrejax.telemetry.run import Run

LEAST_GOOD, MOST_TYPICAL, MOST_CLASSES = 5, 200, 500


def train(
    runs: Iterable[Run],
    labels: Iterable[object],
    classifier: Any = DEFAULT,
    *,
    units: Iterable[Hashable] | None = None,
    onsets: Iterable[float] | None = None,
    checkpoint: PathLike | None = None,
    progress: Callable[[float], Any] = float,
    **settings: Any,
) -> Classifier:
    """Learns to tell each run's label. A good run's is "none", "normal", "nominal" or "good".

    `classifier` is a name, or any scikit-learn or aeon classifier, which is copied and left untrained.
    Runs of one of `units`, such as an engine's serial number, are held out together. `onsets` are seconds on
    each run's clock, NaN where unknown, and teach the state-space models when a fault begins. A network's
    training resumes from `checkpoint`. `progress` is told the share done. `settings` are those of `Settings`.
    """
    chosen, runs = Settings.of(classifier, settings), list(runs)
    if not runs or not all(isinstance(run, Run) for run in runs):
        raise InputError("Give the runs to learn from, as lrejax.read returns them.")
    names, notes = matched_labels(labels, runs), list[str]()
    _classes(names)
    groups = _one_each(units, runs, "units", range(len(runs)))
    times = _one_each(onsets, runs, "onsets", [np.nan] * len(runs))
    signals, usable = shared_signals(long_enough(runs, notes), notes)
    identities = set(map(id, usable))
    kept = [index for index, run in enumerate(runs) if id(run) in identities]
    if lost := set(names) - {names[index] for index in kept}:
        raise InputError(f"No run of {', '.join(sorted(lost))} is left to learn from. {' '.join(notes[:2])}")
    runs, names = usable, [names[index] for index in kept]
    groups, times = ([each[index] for index in kept] for each in (groups, times))
    classes = _classes(names)
    targets, good = np.array([classes.index(name) for name in names]), 0 if NONE in classes else None

    has_good = names.count(NONE) >= LEAST_GOOD
    typical = np.flatnonzero(targets == good) if has_good else np.arange(len(runs))
    typical = np.sort(np.random.default_rng(0).permutation(typical)[:MOST_TYPICAL])
    layout = Layout.learn(signals, runs, [runs[index] for index in typical])
    traces = layout.read(runs)
    since = np.where(np.isfinite(starts := np.array(times, float)), starts, np.nan) - traces.origin
    for row in np.flatnonzero((since > layout.duration) & (np.array(names) != NONE))[:1]:
        raise InputError(
            f"The fault of {runs[row].name} begins at {times[row]:g} s, and it is learnt only up to "
            f"{traces.origin[row] + layout.duration:g} s, where most runs end. Correct the onset."
        )
    baseline = Baseline.learn(traces.take(typical))
    views = Views.learn(baseline, traces.take(typical), traces, has_good)
    seen = views(baseline, traces)
    # How rough its channels are marks a unit better than their levels, which faults move more.
    marks = (seen[NAMES.index(name)].features for name in ("texture", "outline"))
    numbers = unit_numbers(groups, targets, typical if has_good else typical[:0], marks, notes)
    is_few = 1 < len(set(numbers[typical])) <= FOLDS and len(set(numbers)) < len(numbers)
    as_new = views.as_new(baseline, traces, typical, numbers) if is_few else seen
    folds = folds_of(targets, numbers, chosen.seed)
    shares = iter(np.arange(1, len(NAMES) + 1) / len(NAMES) * (1 if classifier == DEFAULT else 0.1))
    signature, held = Signature.learn(
        seen, as_new, targets, good, folds, len(set(numbers)), lambda: progress(next(shares))
    )

    channels, counts = [signal.name for signal in signals], np.bincount(targets)
    learnt = Classifier(
        name=name_of(classifier),
        classes=classes,
        kinds=tuple(kind_of(label, channels) for label in classes),
        counts=tuple(counts.tolist()),
        sensor_weights=_shares(channels, _separation(baseline, traces, targets)),
        notes=(*notes, *_support(classes, counts)),
        held_out=Trial.of(classes, [names[row] for row in held.rows], held.probabilities, held.unknown),
        layout=layout,
        baseline=baseline,
        views=views,
        signature=signature,
        neural=None,
    )
    if classifier == DEFAULT:
        return learnt
    validation = next((rows for _, rows in split_parts(targets, folds)), np.empty(0, int))
    if isinstance(classifier, str):
        learnt, tried = _with_network(
            learnt, traces, targets, since, validation, chosen, checkpoint, progress
        )
    else:
        learnt, tried = _with_own(learnt, traces, targets, validation, classifier, settings.get("seed"))
    trial = Trial.of(classes, [names[row] for row in validation], tried, held.unknown[: len(validation)])
    return replace(learnt, held_out=trial)


def train_on(firings: Sequence[Labelled], classifier: Any = DEFAULT, **options: Any) -> Classifier:
    """`train`, on the firings that are not in the test split."""
    if not (used := [firing for firing in firings if firing.split != "test"]):
        raise InputError("Every run is in the test split, so none is left to learn from.")
    runs, labels, units, onsets = zip(*((f.run, f.fault, f.unit or f, f.onset) for f in used), strict=True)
    return train(runs, labels, classifier, units=units, onsets=onsets, **options)


def _with_own(
    learnt: Classifier,
    traces: Traces,
    targets: np.ndarray,
    held: np.ndarray,
    estimator: Any,
    seed: int | None,
) -> tuple[Classifier, np.ndarray]:
    """It is trained without the `held` runs, to give their probabilities, and then on all."""
    departures, classes = learnt.baseline.departures(traces), learnt.classes
    used, tried = np.setdiff1d(np.arange(len(targets)), held), np.empty((0, len(classes)))
    if len(held):
        draft = Own.learn(estimator, learnt.baseline, departures[used], targets[used], seed)
        tried = draft.probabilities(departures[held])
    return replace(learnt, own=Own.learn(estimator, learnt.baseline, departures, targets, seed)), tried


def _with_network(
    learnt: Classifier,
    traces: Traces,
    targets: np.ndarray,
    onsets: np.ndarray,
    held: np.ndarray,
    settings: Settings,
    checkpoint: PathLike | None,
    progress: Callable[[float], Any],
) -> tuple[Classifier, np.ndarray]:
    """Also gives the probabilities of the `held` runs."""
    from lrejax.classification.neural import Neural, design_of, network_inputs, untrained

    layout, channels, classes = learnt.layout, learnt.channels, learnt.classes
    if (settings.window or 0) > 1.01 * layout.duration:
        raise InputError(
            f"The window of {settings.window:g} s is longer than the runs' {layout.duration:.3g} s."
        )
    rates = None
    if given := settings.failure_rates:
        for name in set(given) - set(channels):
            raise unknown_name("channel", name, channels)
        rates = np.array([given.get(name, min(given.values())) for name in channels])
    design = design_of(learnt.name, settings, layout.frames, layout.duration)
    network = untrained(learnt.name, design, len(channels), len(classes), settings.seed, rates)
    by_frame = _frame_labels(targets, onsets / layout.duration, design["frames"], NONE in classes)
    departures = learnt.baseline.departures(traces)
    inputs = network_inputs(departures, design["frames"])
    neural = Neural.learn(
        network, design, inputs, by_frame, held, settings, checkpoint, lambda done: progress(0.1 + 0.9 * done)
    )
    if (attention := neural.attention(departures)) is not None:
        learnt = replace(learnt, sensor_weights=_shares(channels, attention.sum(axis=(0, 1))))
    return replace(learnt, neural=neural), neural.probabilities(departures)[held]


def _frame_labels(targets: np.ndarray, onsets: np.ndarray, frames: int, has_good: bool) -> np.ndarray:
    """`[run, frame]`, from onsets as shares of the run. It is good until then, and of its class at its end.

    With no onset, a fault is taken to be there in the last quarter, and earlier frames are unlabelled: -1.
    """
    ends, starts = np.arange(1, frames + 1) / frames, np.nan_to_num(onsets, nan=0.75)[:, None]
    before = np.where(has_good & (np.isfinite(onsets) | (targets == 0)), 0, -1)[:, None]
    return np.where((ends <= starts) & (ends < 1), before, targets[:, None])


def kind_of(label: str, channels: Sequence[str]) -> Kind:
    """A sensor's fault is named as the simulator names it, such as "thrust.bias"."""
    if label == NONE:
        return "none"
    parts = [part.rpartition(".") for part in label.split("+")]
    if not all(channel in channels for channel, _, _ in parts):
        return "hardware"
    from lrejax.engine.fault_library import SENSOR_MODES

    return "sensor" if all(mode in SENSOR_MODES for _, _, mode in parts) else "hardware"


def _classes(names: Sequence[str]) -> tuple[str, ...]:
    """The good class comes first."""
    classes = tuple(sorted(set(names), key=lambda name: (name != NONE, name)))
    if len(classes) < 2:
        raise InputError(
            f"Every run is labelled '{classes[0]}', and a classifier needs at least two classes. "
            "To learn from good runs alone, use fit."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"The labels name {len(classes)} classes, and a classifier takes at most {MOST_CLASSES}."
        )
    if UNKNOWN in map(str.casefold, classes):
        raise InputError(
            "'unknown' is the answer for a fault unlike any in training. Rename or drop those runs."
        )
    return classes


def _one_each(
    given: Iterable[Any] | None, runs: Sequence[Run], what: str, default: Iterable[Any]
) -> list[Any]:
    values = list(default if given is None else given)
    if len(values) != len(runs):
        raise InputError(f"There are {len(runs)} runs and {len(values)} {what}. Give one for each run.")
    return values


def _separation(baseline: Baseline, traces: Traces, targets: np.ndarray) -> np.ndarray:
    """The share of each channel's variance that lies between the classes, at the times when it is most."""
    course = np.arcsinh(pooled(baseline.departures(traces), 20))
    means = np.array([course[targets == label].mean(axis=0) for label in range(targets.max() + 1)])
    return (means[targets].var(axis=0) / (course.var(axis=0) + 0.1)).max(axis=0)


def _shares(channels: Sequence[str], weights: np.ndarray) -> dict[str, float]:
    weights = weights + 1e-12
    return dict(zip(channels, (weights / weights.sum()).tolist(), strict=True))


def _support(classes: Sequence[str], counts: np.ndarray) -> Iterator[str]:
    if NONE not in classes:
        yield "No run is labelled none, so a good run will be given a fault or called unknown."
    if few := [name for name, count in zip(classes, counts, strict=True) if count < 5]:
        listed = ", ".join(few[:6]) + (f" and {len(few) - 6} more" if len(few) > 6 else "")
        yield f"Fewer than five runs show {listed}, so their probabilities are rough."
