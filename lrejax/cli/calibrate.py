"""`lrejax calibrate`: fit an engine to logs."""

import math
from pathlib import Path
from typing import Annotated

import typer

from lrejax.cli.logs import ChannelsOption, IgnoreOption, JoinOption, log_files, parse_window, read_logs
from lrejax.cli.options import EngineArgument, SetOption, open_engine, pairs
from lrejax.cli.output import JsonOption, note, print_json, print_table, refuse_overwriting
from lrejax.errors import InputError


def command(
    engine: EngineArgument,
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="Logs of one unit, or folders of them.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The calibrated engine file to write.")],
    free: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A parameter to fit; by default those that differ between units."),
    ] = None,
    drift: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A parameter that changes linearly in time.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="PATH=CHANNEL", help="Drive a parameter with a channel."),
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH=CHANNEL", help="Compare an output with a channel of another name."),
    ] = None,
    window: Annotated[
        str | None, typer.Option(metavar="START:END", help="Fit only these seconds of the log.")
    ] = None,
    predict: Annotated[
        str | None, typer.Option(metavar="START:END", help="Test the fitted model on these seconds.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")] = None,
    changes: SetOption = None,
    channels: ChannelsOption = None,
    ignore: IgnoreOption = None,
    join: JoinOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fit an engine's parameters to logs, and write the calibrated engine."""
    from lrejax.calibration.fitting import calibrate

    for output in (out, report):
        refuse_overwriting(output, [Path(engine), *logs, *log_files(logs), *([channels] if channels else [])])
    if report is not None and report.resolve() == out.resolve():
        raise InputError("--out and --report name the same file.")
    runs = read_logs(logs, channels, ignore, None, join)
    calibration = calibrate(
        open_engine(engine, changes),
        runs,
        free=free or None,
        drift=drift or (),
        inputs=pairs(inputs, "--input"),
        match=pairs(match, "--match"),
        window=parse_window(window),
        predict=parse_window(predict),
    )
    calibration.save(out)
    if report is not None:
        from lrejax.report.calibration_report import write_calibration_report

        write_calibration_report(calibration, report)
    result = calibration.to_json()
    if as_json:
        print_json({"engine": str(out)} | result)
        return
    for path, channel in result["inputs"].items():
        note(f"{channel} drives {path}.")
    print_table(
        ("parameter", "before", "fitted", "± 1σ", "unit"),
        ((e.title, e.start, e.value, f"{e.error:.2g}", e.unit) for e in calibration.estimates),
    )
    print()
    rows = (list(row.values()) for row in result["channels"])
    print_table(
        ("log", "channel", "output", "RMS before", "RMS of fit", "RMS of prediction"),
        ((*row[:3], *(f"{error:.1%}" if math.isfinite(error) else "-" for error in row[3:])) for row in rows),
    )
    for line in calibration.notes:
        note(line)
    print(f"Wrote {out}.")
