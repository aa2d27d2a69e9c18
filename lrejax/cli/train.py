"""`lrejax train`: learn fault classes from labelled runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrejax.cli.destinations import guard_outputs
from lrejax.cli.logs import ChannelsOption, IgnoreOption, WindowOption, parse_window
from lrejax.cli.options import pairs
from lrejax.cli.output import JsonOption, ReportOption, note, print_json, print_table, progress_bar
from lrejax.units import to_si

if TYPE_CHECKING:
    from lrejax.classification import Trial


def _print_trial(trial: "Trial", source: str) -> None:
    rows = zip(
        trial.classes, trial.confusion.sum(axis=1), trial.confusion.diagonal(), trial.unknown, strict=True
    )
    print(f"{trial.accuracy:.1%} of {trial.runs} {source} runs get the right class.")
    print_table(("class", "runs", "right", "called unknown"), rows)


def command(
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="What `lrejax simulate` wrote, or a folder of logs.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file to write, for `diagnose --model`.")],
    labels: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="A CSV of log and label, and maybe unit, split, onset."),
    ] = None,
    classifier: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="signature, attention-bilstm, cnn, cnn-svm, cnn-lstm, irvssm, dssm, dssm-a or dssm-nl.",
        ),
    ] = "signature",
    report: ReportOption = None,
    seed: Annotated[int, typer.Option(metavar="S")] = 0,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="A network's most epochs; 80.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="A network's; 0.005.")] = None,
    sliding_window: Annotated[
        str | None, typer.Option(metavar="SECONDS", help="attention-bilstm's; 60% of a run.")
    ] = None,
    stride: Annotated[str | None, typer.Option(metavar="SECONDS", help="Between those windows; 10%.")] = None,
    latent: Annotated[int | None, typer.Option(metavar="N", help="The size of irvssm's state z; 5.")] = None,
    failure_rate: Annotated[
        list[str] | None,
        typer.Option(metavar="CHANNEL=RATE", help="Where irvssm's relevance starts. Repeatable."),
    ] = None,
    channels: ChannelsOption = None,
    ignore: IgnoreOption = None,
    window: WindowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn to name faults from labelled runs. An interrupted training resumes."""
    from lrejax.classification.settings import NETWORKS, Settings
    from lrejax.classification.training import train_on
    from lrejax.runtime import keep_compilations
    from lrejax.telemetry.datasets import load_dataset

    rates = {name: to_si(rate, "") for name, rate in pairs(failure_rate, "--failure-rate").items()}
    settings = {"seed": seed, "epochs": epochs, "learning_rate": learning_rate, "latent": latent}
    settings |= {
        key: to_si(text, "s") for key, text in (("window", sliding_window), ("stride", stride)) if text
    }
    given = {**settings, "failure_rates": rates or None}
    Settings.of(classifier, given)
    guard_outputs([(out, "classifier"), (report, "report")])
    firings = load_dataset(dataset, labels, channels, ignore or (), parse_window(window))
    if classifier in NETWORKS:
        keep_compilations()
    with progress_bar("Training", 100) as advance:
        shown = [0]

        def progress(done: float) -> None:
            shown.append(round(100 * done))
            advance(shown[-1] - shown[-2])

        checkpoint = out.with_name(f".{out.name}.checkpoint")
        learnt = train_on(firings, classifier, checkpoint=checkpoint, progress=progress, **given)
        progress(1)
    learnt.save(out)
    refusals = {each: learnt.refusal(each.run) for each in firings.split("test")}
    tests = [each for each, refusal in refusals.items() if not refusal]
    notes = [*firings.notes, *learnt.notes, *(f"Not tested: {why}" for why in refusals.values() if why)]
    test = learnt.test([each.run for each in tests], [each.fault for each in tests]) if tests else None
    if report is not None:
        from lrejax.report.classifier_report import write_training_report

        write_training_report(learnt, report, test, {each.fault: each.run for each in tests})
    if as_json:
        facts = {key: getattr(learnt, key) for key in ("classes", "counts", "channels", "sensor_weights")}
        trials = {"held_out": learnt.held_out.to_json(), "test": test and test.to_json()}
        print_json({"model": str(out), "classifier": learnt.name, **facts, **trials, "notes": notes})
        return
    for line in notes:
        note(line)
    print(f"Wrote {out}: {learnt.name}, {len(learnt.classes)} classes from {sum(learnt.counts)} runs.")
    if (trial := test or learnt.held_out).runs:
        _print_trial(trial, "test" if test else "held-out")
