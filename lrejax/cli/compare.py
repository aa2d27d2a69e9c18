"""`lrejax compare`: firings overlaid at ignition, with a table of their performance."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lrejax.cli.destinations import guard_outputs
from lrejax.cli.logs import ChannelsOption, IgnoreOption, JoinOption, WindowOption, iterate_logs
from lrejax.cli.output import JsonOption, ReportOption, note, print_json, print_table

if TYPE_CHECKING:
    from lrejax.review.comparison import Firing

MOST_COLUMNS = 4


def _export_paths(firings: Sequence["Firing"], folder: Path) -> list[Path]:
    """Numbered, since two logs can have one name."""
    names = (re.sub(r"[^\w-]+", "_", firing.label).strip("_")[:100] for firing in firings)
    return [folder / f"{number}-{name}.csv" for number, name in enumerate(names, 1)]


def _to_json(firing: "Firing") -> dict[str, Any]:
    burn = firing.burn.to_json() if firing.burn else {"ignition": None, "shutdown": None, "performance": {}}
    return {"log": firing.label, **burn, "findings": [finding.to_json() for finding in firing.findings]}


def _print(firings: Sequence["Firing"]) -> None:
    from lrejax.report.page import number
    from lrejax.report.wording import moment
    from lrejax.review.comparison import performance_table

    ignitions = [moment(firing.burn.ignition if firing.burn else None) for firing in firings]
    rows = [(title, unit, list(map(number, values))) for title, unit, values in performance_table(firings)]
    for first in range(0, len(firings), MOST_COLUMNS):
        columns = slice(first, first + MOST_COLUMNS)
        header = ("Figure", "Unit", *(firing.label for firing in firings[columns]))
        print_table(
            header, [(a, b, *cells[columns]) for a, b, cells in [("Ignition", "s", ignitions), *rows]]
        )
        print()


def command(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs, or folders of them.")],
    report: ReportOption = None,
    table: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the performance as CSV.")] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write each firing as CSV: calibrated, timed from ignition."),
    ] = None,
    channels: ChannelsOption = None,
    ignore: IgnoreOption = None,
    window: WindowOption = None,
    join: JoinOption = False,
    as_json: JsonOption = False,
) -> None:
    """Overlay firings at ignition, tabulate their performance and export them calibrated."""
    from lrejax.report.compare_report import write_compare_report
    from lrejax.review.comparison import compare
    from lrejax.telemetry.export import write_table

    outputs = [(report, "report"), (table, "performance table")]
    guard_outputs(outputs, logs, [channels])
    firings = compare(iterate_logs(logs, channels, ignore, window, join))
    exports = _export_paths(firings, export) if export else []
    guard_outputs([*outputs, *((path, "exported log") for path in exports)], logs, [channels])
    for firing in firings:
        if firing.burn is None:
            note(f"{firing.label} shows no burn, so its time counts from its first flow or sample.")
    for firing, path in zip(firings, exports, strict=False):
        write_table(firing.run, path, "exported log")
    if table:
        write_table(firings.to_pandas(), table, "performance table")
    if report:
        write_compare_report(firings, report)
    if as_json:
        print_json({"firings": [_to_json(firing) for firing in firings]})
    else:
        _print(firings)
    for path in filter(None, (report, table, *exports)):
        note(f"Wrote {path}.")
