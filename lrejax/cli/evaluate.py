"""`lrejax evaluate`: a leaderboard on a data set's fixed splits."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrejax.cli.logs import ChannelsOption, IgnoreOption
from lrejax.cli.output import JsonOption, note, print_json, print_table, progress_bar
from lrejax.errors import InputError

if TYPE_CHECKING:
    from lrejax.evaluation.classifiers import Score as ClassifierScore
    from lrejax.evaluation.detectors import Score
    from lrejax.telemetry.datasets import Labelled


def _shown(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)


def print_scores(scores: Sequence["Score"], title: str) -> None:
    rows = [
        [
            each.detector,
            f"{each.false_alarms}/{each.good}",
            each.early,
            f"{each.caught}/{each.faulty}",
            "/".join(_shown(100 * share, ".0f") for share in each.by_size),
            *(_shown(seconds, ".2f") for seconds in (each.delay, each.lead)),
            *(_shown(share, ".1%") for share in (each.accuracy, each.miou)),
        ]
        for each in scores
    ]
    header = ("detector", "false", "early", "caught", "% by size", "delay", "lead", "accuracy", "mIoU")
    print_table(header, rows, title)


def _print_classifiers(scores: Sequence["ClassifierScore"]) -> None:
    rows = [
        [
            each.classifier,
            _shown(each.accuracy, ".1%"),
            "/".join(_shown(100 * share, ".0f") for share in each.by_size),
            each.unknown,
            _shown(each.calibration_error, ".1%"),
        ]
        for each in scores
    ]
    header = ("classifier", "accuracy", "% by size", "called unknown", "calibration error")
    print_table(header, rows, f"The classes of {scores[0].runs} test firings")


def _detectors(
    firings: Sequence["Labelled"], names: Sequence[str] | None, files: Sequence[Path], rate: float
) -> list["Score"]:
    from lrejax.detection.methods import METHODS
    from lrejax.evaluation.detectors import read_predictions, score_detectors

    names, own = names or list(METHODS), {str(path): read_predictions(path, firings, rate) for path in files}
    with progress_bar("Detectors", len({*names, "pca", "redline"})) as advance:
        scores = score_detectors(firings, {name: name for name in names}, own, rate, advance)
    return sorted(scores, key=lambda each: -each.miou)


def _classifiers(
    firings: Sequence["Labelled"], names: Sequence[str] | None, files: Sequence[Path]
) -> list["ClassifierScore"]:
    from lrejax.classification.settings import CLASSIFIERS, DEFAULT
    from lrejax.evaluation.classifiers import read_labels, score_classifiers

    names = CLASSIFIERS if "all" in (names or ()) else names or [DEFAULT]
    own = {str(path): read_labels(path, firings) for path in files}
    with progress_bar("Classifiers", len(set(names))) as advance:
        scores = score_classifiers(firings, {name: name for name in names}, own, advance)
    return sorted(scores, key=lambda each: -each.accuracy)


def command(
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="What `lrejax simulate` wrote, or a labels.csv of logs.")
    ],
    predictions: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Your own: log or firing, then label, or time and alarm or score. Repeatable.",
        ),
    ] = None,
    detector: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this, beside the baselines. Repeatable.")
    ] = None,
    classifier: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this classifier, or all. Repeatable.")
    ] = None,
    false_alarm_rate: Annotated[float, typer.Option(help="The chance that a good run alarms at all.")] = 0.01,
    channels: ChannelsOption = None,
    ignore: IgnoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score the detectors, the classifiers and your own predictions on a data set's test firings."""
    from lrejax.detection.detectors import check_rate
    from lrejax.evaluation.classifiers import holds_labels
    from lrejax.runtime import keep_compilations
    from lrejax.telemetry.datasets import load_dataset

    check_rate(false_alarm_rate)
    keep_compilations()
    firings = load_dataset(dataset, None, channels, ignore or ())
    for line in firings.notes:
        note(line)
    labels = [path for path in predictions or () if holds_labels(path)]
    alarms = [path for path in predictions or () if path not in labels]
    detectors, classifiers, wants_classes = [], [], bool(classifier or labels)
    if detector or alarms or not wants_classes:
        detectors = _detectors(firings, detector, alarms, false_alarm_rate)
        if not as_json:
            print_scores(
                detectors, f"{detectors[0].good + detectors[0].faulty} test firings of {len(firings)}"
            )
            note(
                "false: good firings that alarm. early: faulty ones that alarm before the onset. "
                "by size: caught of the small, middle and large faults. "
                "delay, and lead over the redline: median seconds."
            )
    if wants_classes or not (detector or alarms):
        try:
            classifiers = _classifiers(firings, classifier, labels)
        except InputError as error:
            if wants_classes:
                raise
            note(f"No classifier was scored. {error}")
    if as_json:
        print_json({"detectors": list(map(asdict, detectors)), "classifiers": list(map(asdict, classifiers))})
    elif classifiers:
        _print_classifiers(classifiers)
