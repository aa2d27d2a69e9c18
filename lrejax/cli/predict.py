"""`lrejax predict`: what a test should show."""

from pathlib import Path
from typing import Annotated

import typer

from lrejax.cli.destinations import guard_outputs
from lrejax.cli.options import EngineArgument, SetOption, open_engine
from lrejax.cli.output import JsonOption, ReportOption, note, print_json, print_table
from lrejax.errors import InputError


def command(
    engine: EngineArgument,
    report: ReportOption = None,
    redlines: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the redlines as a channel map, for check and watch."),
    ] = None,
    channels: Annotated[
        Path | None,
        typer.Option(metavar="MAP", help="The stand's own channel map, for --redlines to build on."),
    ] = None,
    outputs: Annotated[
        list[str] | None, typer.Option("--output", metavar="PATH", help="Show this output too. Repeatable.")
    ] = None,
    runs: Annotated[int, typer.Option(help="Firings to draw from the file's scatter.")] = 200,
    clearance: Annotated[
        float, typer.Option(help="From the worst firing to a redline, as a share of the design value.")
    ] = 0.1,
    seed: Annotated[int, typer.Option(help="Of the scatter and the sensors' noise.")] = 0,
    changes: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Before a test: the expected traces with their bands, suggested redlines, and margins."""
    from lrejax.prediction import predict
    from lrejax.prediction.redlines import redline_map
    from lrejax.report import prediction_report as words
    from lrejax.storage import REPORT, write_text
    from lrejax.telemetry.channel_map import ChannelMap

    if channels:
        if not redlines:
            raise InputError("--channels is the map that --redlines builds on. Name that file too.")
        ChannelMap.load(channels)
    guard_outputs([(report, REPORT), (redlines, "channel map")], others=[channels, Path(engine)])
    found = predict(open_engine(engine, changes), outputs or (), runs=runs, clearance=clearance, seed=seed)
    if as_json:
        print_json(found.to_json())
    else:
        print_table(words.LEVEL_HEADER, words.level_rows(found))
        if found.margins:
            print()
            print_table(words.MARGIN_HEADER, words.margin_rows(found))
    for remark in words.remarks(found):
        note(remark)
    if redlines:
        text, notes = redline_map(found, channels.read_text("utf-8-sig") if channels else None)
        write_text(redlines, text, "channel map")
        note("\n".join([*notes, f"Wrote {redlines}."]))
    if report:
        words.write_prediction_report(found, report)
        note(f"Wrote {report}.")
