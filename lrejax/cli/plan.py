"""`lrejax plan`: what a test's sensors could find."""

from typing import Annotated

import typer

from lrejax.cli.options import EngineArgument, SetOption, open_engine
from lrejax.cli.output import JsonOption, print_json, print_table


def command(
    engine: EngineArgument,
    sensors: Annotated[
        list[str] | None,
        typer.Option("--sensor", metavar="NAME", help="Count only this sensor of the engine's. Repeatable."),
    ] = None,
    onset: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="When faults come; by default in mid-burn.")
    ] = None,
    running: Annotated[
        bool, typer.Option("--running", help="A steady mainstage, with no start or cut-off.")
    ] = False,
    changes: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Tell the smallest fault that the sensors would find, which faults look alike, and what to add."""
    from lrejax.diagnosis.planning import plan
    from lrejax.report.page import number
    from lrejax.report.wording import size_unit

    found = plan(
        open_engine(engine, changes), sensors or None, onset=onset, start="steady" if running else "rest"
    )
    if as_json:
        print_json(found.to_json())
        return

    def size(fault: str, smallest: float | None) -> str:
        if smallest is None:
            return "not found"
        scale, unit = size_unit(fault)
        return f"{number(scale * smallest, 2)}{unit}"

    print_table(
        ("fault", "smallest found", "at 10%, looks like"),
        ((p.fault, size(p.fault, p.smallest), ", ".join(p.look_alikes)) for p in found.faults),
        f"Faults that come at {found.onset:g} s",
    )
    if found.advice:
        print()
        print_table(
            ("a sensor on", "would reveal", "would single out"),
            (
                (advice.path, ", ".join(advice.reveals), ", ".join(advice.separates))
                for advice in found.advice
            ),
        )
