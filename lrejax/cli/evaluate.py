"""`lrejax evaluate`: a leaderboard on a data set's fixed splits."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrejax.cli.logs import ChannelsOption, IgnoreOption
from lrejax.cli.output import JsonOption, note, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from lrejax.detection.evaluation import Score


def print_scores(scores: Sequence["Score"], title: str) -> None:
    def shown(value: float, form: str) -> str:
        return "-" if math.isnan(value) else format(value, form)

    rows = [
        [
            each.detector,
            f"{each.false_alarms}/{each.good}",
            each.early,
            f"{each.caught}/{each.faulty}",
            "/".join(shown(100 * share, ".0f") for share in each.by_size),
            *(shown(seconds, ".2f") for seconds in (each.delay, each.lead)),
            *(shown(share, ".1%") for share in (each.accuracy, each.miou)),
        ]
        for each in scores
    ]
    header = ("detector", "false", "early", "caught", "% by size", "delay", "lead", "accuracy", "mIoU")
    print_table(header, rows, title)


def command(
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="What `lrejax simulate` wrote, or a labels.csv of logs.")
    ],
    predictions: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Your own: log or firing, time, and alarm or score. Repeatable."),
    ] = None,
    detector: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this, beside the baselines. Repeatable.")
    ] = None,
    false_alarm_rate: Annotated[float, typer.Option(help="The chance that a good run alarms at all.")] = 0.01,
    channels: ChannelsOption = None,
    ignore: IgnoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score the detectors, and your own predictions, on a data set's test firings."""
    from lrejax.detection.detectors import METHODS, check_rate
    from lrejax.detection.evaluation import evaluate, read_predictions
    from lrejax.detection.labelled import load_labelled

    check_rate(false_alarm_rate)
    firings, names = load_labelled(dataset, channels, ignore or ()), detector or list(METHODS)
    own = {str(path): read_predictions(path, firings, false_alarm_rate) for path in predictions or ()}
    with progress_bar("Scoring", len({*names, "pca", "redline"})) as advance:
        scores = evaluate(firings, names, own, false_alarm_rate, advance)
    scores.sort(key=lambda each: -each.miou)
    if as_json:
        print_json({"detectors": [asdict(each) for each in scores]})
        return
    print_scores(scores, f"{scores[0].good + scores[0].faulty} test firings of {len(firings)}")
    note(
        "false: good firings that alarm. early: faulty ones that alarm before the onset. by size: caught "
        "of the small, middle and large faults. delay, and lead over the redline: median seconds."
    )
