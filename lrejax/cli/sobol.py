"""`lrejax sobol`: which parameters of an engine cause the scatter of its outputs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrejax.cli.output import JsonOption, note, print_json, print_table, refuse_overwriting
from lrejax.errors import InputError

if TYPE_CHECKING:
    from lrejax.rootcause.sensitivity import Sobol

SMALLEST_SHOWN = 0.001


def _range(option: str) -> tuple[str, str | list[str] | None]:
    path, _, given = (part.strip() for part in option.partition("="))
    if given.count(":") > 1:
        raise InputError(f"Write --vary {option} as PATH, PATH=2% or PATH=LOW:HIGH.")
    return path, given.split(":") if ":" in given else given or None


def _print(indices: "Sobol") -> None:
    for output, rows in indices.to_pandas().groupby("output", sort=False):
        shown = rows[rows.total >= SMALLEST_SHOWN].sort_values("total", ascending=False)
        if shown.empty:
            print(f"{output} does not vary with these parameters.\n")
            continue
        cells = [
            (name, f"{first:z.3f} ± {first_error:.3f}", f"{total:.3f} ± {total_error:.3f}")
            for (_, name), first, first_error, total, total_error in shown.itertuples()
        ]
        print_table(("Parameter", "First order", "Total"), cells, title=output)
        print(f"and {len(rows) - len(shown)} under {SMALLEST_SHOWN}\n" if len(shown) < len(rows) else "")


def command(
    engine: Annotated[str, typer.Argument(help="A built-in engine, or an engine file.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH[=RANGE]",
            help="A parameter, over 2% either way or LOW:HIGH. By default, those of the engine's scatter.",
        ),
    ] = None,
    output: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="By default thrust, specific impulse and mixture ratio."),
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Study a firing at this time, not the steady point.")
    ] = None,
    samples: Annotated[
        int, typer.Option(help="A power of two. Each costs two solves, and one per parameter.")
    ] = 1024,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the indices as CSV.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find each parameter's share of the variance of an engine's outputs."""
    from lrejax.runtime import keep_compilations, use_cores

    refuse_overwriting(out, [Path(engine)])
    use_cores()
    keep_compilations()
    from lrejax.engine.engine import load_engine
    from lrejax.rootcause.engine_sensitivity import engine_bounds, engine_sobol
    from lrejax.telemetry.export import write_table

    loaded = load_engine(engine)
    bounds = engine_bounds(loaded, dict(map(_range, vary or ())))
    indices = engine_sobol(loaded, bounds, output, time=at, samples=samples, seed=seed)
    if as_json:
        records = indices.to_pandas().reset_index().to_dict("records")
        print_json(
            {"engine": loaded.name, "solves": indices.evaluations, "ranges": bounds, "indices": records}
        )
    else:
        _print(indices)
        print(f"From {indices.evaluations:,} solves, with 95% intervals.")
    if out:
        write_table(indices.to_pandas(), out)
        note(f"Wrote {out}.")
