"""The reports of a classifier: how well it learnt, and why it says what it does of one run."""

from collections.abc import Mapping, Sequence

import numpy as np

from lrejax.classification import Classification, Classifier, Trial
from lrejax.report import classifier_plots as plots
from lrejax.report.page import Number, Page
from lrejax.report.wording import percent
from lrejax.storage import PathLike
from lrejax.telemetry.hypothesis import NONE, UNKNOWN
from lrejax.telemetry.run import Run

_MOST_HYPOTHESES, _MOST_EXAMPLES = 6, 8


def write_classification_report(result: Classification, run: Run, path: PathLike) -> None:
    """`result` is what `Classifier.diagnose` gave for `run`."""
    page = Page(f"Diagnosis of {run.name}", f"By the {result.classifier} classifier")
    best = result.hypotheses[0]
    headline = {NONE: "No fault", UNKNOWN: "Unlike anything in training"}.get(best.fault, best.fault)
    detail = "" if best.fault == UNKNOWN else f"Probability {percent(best.probability)}. "
    if best.fault != NONE:
        detail += f"The channels that depart most are {', '.join(result.channels[:3])}."
    page.verdict(
        headline, detail, "good" if best.fault == NONE else "warn" if best.fault == UNKNOWN else "bad"
    )
    for note in result.notes:
        page.text(note, muted=True)
    page.table(
        ("Fault", "Kind", "Probability"),
        ((h.fault, h.kind, Number(percent(h.probability))) for h in result.hypotheses[:_MOST_HYPOTHESES]),
    )
    page.section("Why")
    _explain(page, result, run)
    page.inputs(run.sources)
    page.write(path)


def _explain(page: Page, result: Classification, run: Run) -> None:
    if result.over_time is not None:
        page.figure(plots.over_time(result), "The probability of each class, from the readings so far.")
    if result.attention is not None:
        page.figure(plots.attention_map(result), "The network's attention, where 1 is an even share.")
    page.figure(
        plots.departure_map(result),
        "How far each channel lies from the typical training run, in standard deviations between runs.",
    )
    page.figure(plots.signals(result, run), "The channels that depart most.")


def write_training_report(
    classifier: Classifier,
    path: PathLike,
    test: Trial | None = None,
    examples: Mapping[str, Run] | None = None,
) -> None:
    """`test` takes the place of the held-out training runs. `examples` has a run to explain, by its label."""
    trial, source = (test, "test") if test else (classifier.held_out, "held-out")
    page = Page(f"The {classifier.name} classifier", f"Learnt from {sum(classifier.counts)} runs")
    if trial.runs:
        page.verdict(
            f"{percent(trial.accuracy)} of {trial.runs} {source} runs get the right class",
            f"Called unknown: {trial.unknown.sum()}. "
            f"The probabilities are off by {percent(trial.calibration_error)} on average."
            + ("" if test else " These runs also chose its settings, so new ones may do a little worse."),
            "good" if trial.accuracy >= 0.9 else "warn",
        )
    else:
        page.verdict("Not tested", "No class has a second run to hold out.", "warn")
    for note in classifier.notes:
        page.text(note, muted=True)
    page.table(
        ("Class", "Training runs", f"{source.capitalize()} runs", "Right", "Unknown"),
        _rows(classifier, trial),
    )
    if trial.runs:
        page.section("Confusion")
        page.figure(
            plots.confusion(trial), "Each run counts under its likeliest class, even if called unknown."
        )
        page.figure(plots.reliability(trial), "Calibrated probabilities lie on the diagonal.")
    if classifier.neural is not None:
        page.section("Learning curves")
        page.figure(
            plots.learning_curves(classifier.neural.history), "The dotted line is the epoch that was kept."
        )
    page.section("Sensor weights")
    page.figure(plots.sensor_weights(classifier.sensor_weights), _weights_caption(classifier))
    for label, run in list((examples or {}).items())[:_MOST_EXAMPLES]:
        result = classifier.diagnose(run)
        page.section(f"{run.name}, labelled {label}: called {result.hypotheses[0].fault}", folded=True)
        _explain(page, result, run)
    page.write(path)


def _rows(classifier: Classifier, trial: Trial) -> list[Sequence[object]]:
    counts = dict(zip(classifier.classes, classifier.counts, strict=True))
    tried, right = trial.confusion.sum(axis=1), np.diagonal(trial.confusion)
    return [
        (name, counts.get(name, 0), runs, Number(percent(hits / runs if runs else np.nan)), unknown)
        for name, runs, hits, unknown in zip(trial.classes, tried, right, trial.unknown, strict=True)
    ]


def _weights_caption(classifier: Classifier) -> str:
    if classifier.attends:
        return "The network's own weight on each sensor, over the training runs."
    return "How well each sensor alone parts the classes in the training runs."
