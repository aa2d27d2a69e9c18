"""`lrejax flow`: effective areas from flow tests."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lrejax.cli.destinations import guard_outputs
from lrejax.cli.logs import ChannelsOption, IgnoreOption, JoinOption, WindowOption, iterate_logs
from lrejax.cli.options import EngineOption, MatchOption, SetOption, open_engine, pairs
from lrejax.cli.output import JsonOption, ReportOption, note, print_json, print_table
from lrejax.errors import InputError
from lrejax.runtime import prepare_for_command

if TYPE_CHECKING:
    from lrejax.campaign.flow import FlowAreas

FluidOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[SIDE=]NAME",
        help="What flowed unlit, if not the engine's propellants: water, or fuel=water.",
    ),
]


def one_or_each(items: list[str] | None, option: str) -> Any:
    """One VALUE for all, or a mapping from each NAME=VALUE."""
    return items[0] if items and len(items) == 1 and "=" not in items[0] else pairs(items, option) or None


def print_areas(areas: "FlowAreas", title: str | None = None) -> None:
    """Without the columns of the operating point, for which a terminal has no room."""
    from lrejax.report.flow_report import HEADER, rows

    print_table(HEADER[:5], (row[:5] for row in rows(areas.restrictions)), title)


def command(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Flow tests or firings, or folders.")],
    engine: EngineOption = None,
    fluid: FluidOption = None,
    temperature: Annotated[
        list[str] | None, typer.Option(metavar="[SIDE=]VALUE", help='The fluid\'s temperature: "12 degC".')
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the engine with these areas.")
    ] = None,
    report: ReportOption = None,
    match: MatchOption = None,
    changes: SetOption = None,
    channels: ChannelsOption = None,
    ignore: IgnoreOption = None,
    window: WindowOption = None,
    join: JoinOption = False,
    as_json: JsonOption = False,
) -> None:
    """Measure each restriction's effective area, from a flowmeter or a tank's weight."""
    if engine is None and (out or match or changes):
        raise InputError("--out, --match and --set go with --engine.")
    if engine is None and not fluid:
        raise InputError("Say what flowed: give --fluid, such as water, or --engine for its propellants.")
    guard_outputs(
        [(out, "engine file"), (report, "report")], logs, [Path(engine) if engine else None, channels]
    )
    from lrejax.campaign.flow import FlowAreas, Omission, effective_areas
    from lrejax.report import flow_report

    model = open_engine(engine, changes) if engine else None
    if model is None:
        prepare_for_command()
    options: dict[str, Any] = {
        "fluid": one_or_each(fluid, "--fluid"),
        "temperature": one_or_each(temperature, "--temperature"),
        "match": pairs(match, "--match"),
    }

    def reduced(joined: bool) -> tuple[FlowAreas, dict[str, str], list[Omission]]:
        areas, sources, unread = effective_areas((), model, **options), dict[str, str](), list[Omission]()

        def passed_over(name: str, error: InputError) -> None:
            unread.append(Omission(name, "log", str(error)))

        for run in iterate_logs(logs, channels, ignore, window, joined, on_error=passed_over):
            areas += effective_areas(run, model, **options)
            sources |= run.sources
        return areas + FlowAreas(skipped=tuple(unread)), sources, unread

    areas, sources, unread = reduced(join)
    may_be_boards = not join and not areas.measurements and len(areas.skipped) > 1
    if may_be_boards and (together := reduced(True))[0].measurements:
        note("No file gives an area alone, so they are joined as the boards of one test.")
        areas, sources, unread = together
    out = out if areas.measurements else None
    if out and model:
        areas.save(model, out)
    if report:
        flow_report.write_flow_report(areas, report, sources)
    if as_json:
        print_json(areas.to_json())
    elif areas.measurements:
        print_areas(areas)
    for remark in flow_report.remarks(areas):
        note(remark)
    for path in filter(None, (out, report)):
        note(f"Wrote {path}.")
    raise typer.Exit(2 if unread or not areas.measurements else 0)
