"""`lrejax calibrate`: fit an engine to logs."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lrejax.cli.destinations import guard_outputs
from lrejax.cli.logs import ChannelsOption, IgnoreOption, JoinOption, parse_window, read_logs
from lrejax.cli.options import EngineArgument, InputOption, MatchOption, SetOption, open_engine, pairs
from lrejax.cli.output import JsonOption, ReportOption, note, print_json, print_table, progress_bar
from lrejax.errors import InputError
from lrejax.units import to_si

if TYPE_CHECKING:
    from lrejax.calibration.result import Calibration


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
        list[str] | None,
        typer.Option(metavar="PATH", help="A parameter that changes linearly in time, or auto to find one."),
    ] = None,
    per_run: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A parameter with its own value in each log.")
    ] = None,
    offset: Annotated[
        list[str] | None,
        typer.Option(metavar="CHANNEL", help="Fit this sensor's offset in each log; * for every output."),
    ] = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH=MEAN+-SD", help='What is known: "nozzle.throat_area=240 mm^2+-1%".'),
    ] = None,
    bounds: Annotated[
        list[str] | None, typer.Option(metavar="PATH=LOW:HIGH", help="Keep a parameter between these.")
    ] = None,
    inputs: InputOption = None,
    match: MatchOption = None,
    window: Annotated[
        str | None, typer.Option(metavar="START:END", help="Fit only these seconds of the log.")
    ] = None,
    predict: Annotated[
        str | None, typer.Option(metavar="START:END", help="Test the fitted model on these seconds.")
    ] = None,
    steady: Annotated[bool, typer.Option("--steady", help="Fit only the logs' steady stretches.")] = False,
    points: Annotated[
        bool, typer.Option("--points", help="The files are tables with a row for each steady point.")
    ] = False,
    hold: Annotated[
        list[str] | None,
        typer.Option(metavar="OUTPUT", help="Hold this output at its measured value at each steady point."),
    ] = None,
    model_error: Annotated[
        str | None, typer.Option(metavar="SHARE", help="How wrong outputs may be, as 1%; else estimated.")
    ] = None,
    nuts: Annotated[bool, typer.Option("--nuts", help="Sample the posterior with NUTS.")] = False,
    draws: Annotated[int, typer.Option(help="How many draws NUTS keeps.")] = 1000,
    seed: Annotated[int, typer.Option(help="The seed of NUTS.")] = 0,
    max_steps: Annotated[int | None, typer.Option(help="The most steps that one firing may take.")] = None,
    report: ReportOption = None,
    changes: SetOption = None,
    channels: ChannelsOption = None,
    ignore: IgnoreOption = None,
    join: JoinOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fit an engine's parameters to logs, and write the calibrated engine."""
    guard_outputs([(out, "engine file"), (report, "report")], logs, [Path(engine), channels])
    if points and join:
        raise InputError("Tables have no clock to be joined by. Leave out --join.")
    stated: dict[str, Any] = {
        "inputs": pairs(inputs, "--input"),
        "match": pairs(match, "--match"),
        "priors": {path: _prior(text) for path, text in pairs(prior, "--prior").items()},
        "bounds": {path: _bounds(text) for path, text in pairs(bounds, "--bounds").items()},
        "window": parse_window(window),
        "predict": parse_window(predict),
        "model_error": None if model_error is None else to_si(model_error, ""),
    }
    from lrejax.calibration.fitting import calibrate
    from lrejax.calibration.points import read_points
    from lrejax.calibration.result import MisfitError
    from lrejax.inference.sampling import CHAINS, transitions
    from lrejax.telemetry.reading import find_logs

    if points:
        runs = [read_points(path, channels, ignore=ignore or ()) for path in find_logs(logs)]
    else:
        runs = read_logs(logs, channels, ignore, None, join)
    bar = progress_bar("NUTS", CHAINS * sum(transitions(draws))) if nuts else nullcontext(lambda _: None)
    try:
        with bar as progress:
            calibration = calibrate(
                open_engine(engine, changes),
                runs,
                free=free or None,
                drift=drift or (),
                steady=steady or points,
                hold=hold or (),
                per_run=per_run or (),
                offsets=offset or (),
                method="nuts" if nuts else "laplace",
                draws=draws,
                seed=seed,
                max_steps=max_steps,
                progress=progress,
                **stated,
            )
    except MisfitError as error:
        _write_report(error.attempt, report)
        raise
    calibration.save(out)
    _write_report(calibration, report)
    if as_json:
        print_json({"engine": str(out)} | calibration.to_json())
    else:
        _print(calibration)
        print(f"Wrote {out}.")


def _prior(text: str) -> tuple[str | None, str]:
    parts = [part.strip() for part in re.split(r"\+/?-|±", text)]
    if len(parts) != 2 or not parts[1]:
        raise InputError(f"'{text}' is not a prior. Give MEAN+-SD, or +-SD around the engine's value.")
    return parts[0] or None, parts[1]


def _bounds(text: str) -> tuple[str | None, str | None]:
    if text.count(":") != 1:
        raise InputError(f"'{text}' is not a pair of bounds. Give LOW:HIGH, or leave one of them out.")
    low, high = (part.strip() or None for part in text.split(":"))
    return low, high


def _write_report(calibration: "Calibration | None", path: Path | None) -> None:
    if calibration is not None and path is not None:
        from lrejax.report.calibration_report import write_calibration_report

        write_calibration_report(calibration, path)


def _print(calibration: "Calibration") -> None:
    from lrejax.report.calibration_report import with_error
    from lrejax.report.wording import percent

    result = calibration.to_json()
    for path, channel in result["inputs"].items():
        note(f"{channel} drives {path}.")
    print_table(
        ("parameter", "before", "fitted", "± 1σ", "90% interval", "unit"),
        (
            (e.title, e.start, *with_error(e), e.unit)
            for e in (*calibration.estimates, *calibration.conditions, *calibration.offsets)
        ),
    )
    print()
    rows = (list(row.values()) for row in result["channels"])
    print_table(
        ("log", "channel", "output", "RMS before", "RMS of fit", "RMS of prediction"),
        ((*row[:3], *map(percent, row[3:])) for row in rows),
    )
    if calibration.drifts:
        print()
        print_table(
            ("drift of", "a second", "probability", "RMS of fit", "RMS of prediction"),
            (
                (
                    d.title,
                    f"{d.rate:+.2%} ± {d.error:.2%}",
                    *map(percent, (d.probability, d.fit_error, d.prediction_error)),
                )
                for d in calibration.drifts
            ),
        )
    for line in calibration.notes:
        note(line)
