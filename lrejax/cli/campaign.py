"""`lrejax campaign`: every test of a campaign, from raw logs to one report."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrejax.cli.destinations import guard_outputs
from lrejax.cli.flow import FluidOption, one_or_each, print_areas
from lrejax.cli.logs import ChannelsOption, IgnoreOption
from lrejax.cli.options import SetOption, open_engine
from lrejax.cli.output import JsonOption, note, print_json, printable
from lrejax.errors import InputError

if TYPE_CHECKING:
    from lrejax.campaign import Campaign

_TABLE = "table of tests"


def _beside_the_logs(folder: Path, name: str) -> Path | None:
    if not (path := folder / name).is_file():
        return None
    note(f"Using {path}.")
    return path


def _print(campaign: "Campaign") -> None:
    from lrejax.report import campaign_report
    from lrejax.report.wording import remedies

    print(printable(f"{campaign.name}: {campaign_report.tally(campaign)}"), end="\n\n")
    advised: list[list[str]] = []
    for test in campaign.tests:
        name, date, kind, verdict, happened = map(printable, campaign_report.row(test))
        print(f"{name} ({', '.join(filter(None, (kind, date)))}): {verdict.upper()}. {happened}")
        doubts = test.check.doubts if test.check and test.verdict == "not_reviewed" else ()
        if (lines := [line for doubt in doubts for line in remedies(doubt)]) and lines not in advised:
            advised.append(lines)
            print("\n".join(f"  {printable(line)}" for line in lines))
    if campaign.cold_areas.measurements:
        print()
        print_areas(campaign.cold_areas, "From the cold flows")
    print()


def _write(campaign: "Campaign", out: Path, inputs: list[Path]) -> None:
    from lrejax.campaign.folder import CALIBRATED, REPORT, TABLE
    from lrejax.report.campaign_report import write_campaign_report
    from lrejax.storage import file_digest
    from lrejax.telemetry.export import write_table

    write_table(campaign.to_pandas(), out / TABLE, _TABLE)
    if campaign.calibration:
        campaign.calibration.save(out / CALIBRATED)
    elif campaign.engine:
        campaign.engine.save(out / CALIBRATED, "Nothing could be fitted. Any area below is the cold flows'.")
    write_campaign_report(campaign, out / REPORT, {str(path): file_digest(path) for path in inputs})


def command(
    folder: Annotated[
        Path,
        typer.Argument(metavar="FOLDER", help="A test is a file in it, or a subfolder of boards' files."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report, table and engine go.")],
    engine: Annotated[
        str | None,
        typer.Option(
            "--engine", metavar="ENGINE", help="By default the folder's engine.toml; none for none."
        ),
    ] = None,
    fluid: FluidOption = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[TEST=]KIND", help='What a test was, where its log cannot tell: "wet*=cold_flow".'
        ),
    ] = None,
    throttled: Annotated[bool, typer.Option("--throttled", help="The firings' steps were planned.")] = False,
    changes: SetOption = None,
    channels: ChannelsOption = None,
    ignore: IgnoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Review, reduce, calibrate and diagnose a folder of tests. Exits with 1 if one is anomalous."""
    from lrejax.campaign import review_campaign
    from lrejax.campaign.folder import CALIBRATED, CHANNELS, ENGINE, REPORT, TABLE, find_test_paths
    from lrejax.report.campaign_report import basis
    from lrejax.storage import claim

    started = time.monotonic()
    logs = find_test_paths(folder)
    channels = channels or _beside_the_logs(folder, CHANNELS)
    source = None if engine == "none" else engine or _beside_the_logs(folder, ENGINE)
    if changes and source is None:
        raise InputError("--set goes with an engine.")
    inputs = [Path(path) for path in (source, channels) if path and Path(path).is_file()]
    outputs = [
        (out / REPORT, "report"),
        (out / TABLE, _TABLE),
        *[(out / CALIBRATED, "engine file")] * bool(source),
    ]
    guard_outputs(outputs, logs, inputs)

    def progress(step: str) -> None:
        note(f"[{time.monotonic() - started:4.0f} s] {step}")

    if source:
        progress("Loading the engine. Its first use compiles it, which can take a minute or two")
    model = open_engine(str(source), changes) if source else None
    with claim(out):
        campaign = review_campaign(
            folder,
            model,
            channels,
            fluid=one_or_each(fluid, "--fluid"),
            kind=one_or_each(kind, "--kind"),
            throttled=throttled,
            ignore=ignore or (),
            progress=progress,
        )
        progress("Writing the report")
        _write(campaign, out, inputs)
    if as_json:
        print_json(campaign.to_json())
    else:
        _print(campaign)
    for line in (*basis(campaign), *(f"Wrote {path}." for path, _ in outputs)):
        note(line)
    undone = any(test.error or test.verdict == "not_reviewed" for test in campaign.tests)
    raise typer.Exit(2 if undone else int(any(test.verdict == "anomalous" for test in campaign.tests)))
