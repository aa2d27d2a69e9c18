"""`lrejax rootcause`: which build measurements drive an anomaly across a fleet."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrejax.cli.destinations import guard_outputs
from lrejax.cli.output import JsonOption, ReportOption, note, print_json, print_table, printable
from lrejax.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from lrejax.rootcause.analysis import RootCauses
    from lrejax.rootcause.change import Change


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, and in a log a line for each quarter."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Searching", total=1)

        def show(share: float) -> None:
            if bar.disable and int(4 * share) > int(4 * bar.tasks[task].completed):
                note(f"Searched {share:.0%}.")
            bar.update(task, completed=share)

        yield show


def _change(fleet: "pd.DataFrame", target: str, after: Path) -> "Change":
    from lrejax.engine.definition import at
    from lrejax.rootcause.change import before_and_after
    from lrejax.rootcause.fleet import numbers_of, read_fleet, unit_of
    from lrejax.units import convert

    before, later = numbers_of(fleet, target), read_fleet(after)
    with at(str(after)):
        values, units = numbers_of(later, target), (unit_of(later, target), unit_of(fleet, target))
        return before_and_after(before, convert(values, *units) if all(units) else values)


def _print(result: "RootCauses", change: "Change | None") -> None:
    from lrejax.report import rootcause_wording as wording
    from lrejax.report.page import number

    print(*map(printable, wording.verdict(result)), "", sep="\n")
    rows = [
        (c.feature, number(c.importance, 3), wording.trend(c.trend), f"{c.stability:.0%}")
        for c in result.causes
    ]
    if not result.supported:
        print("A search always picks something. These are no evidence of a cause:")
    print_table(("Measurement", "Mean effect", "More of it", "Stability"), rows)
    if result.supported and (paths := [cause.mechanism for cause in result.causes if cause.mechanism]):
        print("\nStrongest paths")
        print(*(printable(f"{path.strength:.2f}  {' -> '.join(path.nodes)}") for path in paths), sep="\n")
    if change:
        print(f"\n{wording.change(change)}")


def command(
    table: Annotated[Path, typer.Argument(help="CSV, .xlsx or Parquet, with a row for each engine.")],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The quantity to explain.")],
    knowledge: Annotated[
        Path | None, typer.Option(metavar="GRAPH", help="Experts' scores, as TOML or CSV.")
    ] = None,
    engine: Annotated[
        str | None, typer.Option(help="The engine that gives the graph its model edges.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Search a small grid with few trials.")] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave out; * is any text.")
    ] = None,
    unit: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Average the rows that share it.")
    ] = None,
    after: Annotated[Path | None, typer.Option(metavar="TABLE", help="Engines built after a change.")] = None,
    report: ReportOption = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    as_json: JsonOption = False,
) -> None:
    """Find which measurements drive a quantity across a fleet, and whether the data supports that.

    An interrupted search resumes when the same command is given again.
    """
    from lrejax.runtime import cache_folder, keep_compilations

    inputs = list(filter(None, (table, knowledge, after)))
    guard_outputs([(report, "report")], others=inputs)
    if engine and not knowledge:
        raise InputError("--engine fills in a knowledge graph, so it needs --knowledge.")
    keep_compilations()
    from lrejax.report import rootcause_wording as wording
    from lrejax.rootcause.analysis import find_root_causes
    from lrejax.rootcause.checkpoint import fingerprint
    from lrejax.rootcause.fleet import read_fleet
    from lrejax.rootcause.knowledge_files import load_knowledge
    from lrejax.storage import file_digest

    fleet = read_fleet(table)
    change = _change(fleet, target, after) if after else None
    graph = load_knowledge(knowledge, engine) if knowledge else None
    sources = {str(path): file_digest(path) for path in inputs}
    checkpoint = cache_folder() / "searches" / f"{fingerprint(sources[str(table)], target, quick, seed)}.npz"
    if checkpoint.exists():
        note("Resuming an interrupted search.")
    with _progress() as progress:
        result = find_root_causes(
            fleet,
            target,
            graph,
            quick=quick,
            ignore=ignore or (),
            unit=unit,
            seed=seed,
            checkpoint=checkpoint,
            progress=progress,
        )
    for line in wording.notes(result):
        note(line)
    if as_json:
        print_json(result.to_json() | ({"change": change.to_json()} if change else {}))
    else:
        _print(result, change)
    if report:
        from lrejax.report.rootcause import write_rootcause_report

        write_rootcause_report(result, report, change, sources)
        note(f"Wrote {report}.")
    checkpoint.unlink(missing_ok=True)
