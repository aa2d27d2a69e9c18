"""`lrejax sobol`: which parameters of an engine cause the scatter of its outputs."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrejax.cli.destinations import guard_outputs
from lrejax.cli.options import EngineArgument, open_engine
from lrejax.cli.output import JsonOption, note, print_json, print_table, progress_bar
from lrejax.errors import InputError

if TYPE_CHECKING:
    from lrejax.rootcause.sensitivity import Sobol

SMALLEST_SHOWN = 0.001
_KIND = "table of Sobol indices"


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
    engine: EngineArgument,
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
    work: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the solves here, so that the job resumes and hosts share it."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find each parameter's share of the variance of an engine's outputs."""
    import jax

    from lrejax.rootcause.engine_sensitivity import engine_bounds, engine_sobol
    from lrejax.telemetry.export import write_table

    guard_outputs([(out, _KIND)], others=[Path(engine)])
    loaded = open_engine(engine, hosts=True)
    if jax.process_count() > 1 and work is None:
        raise InputError("Several hosts need a folder that they share. Name one with --work.")
    bounds = engine_bounds(loaded, dict(map(_range, vary or ())))
    study = functools.partial(
        engine_sobol, loaded, bounds, output, time=at, samples=samples, seed=seed, folder=work
    )
    if jax.process_index() > 0:
        study()
        return
    with progress_bar("Solving", samples * (len(bounds) + 2)) as advance:
        indices = study(progress=advance)
    if as_json:
        records = indices.to_pandas().reset_index().to_dict("records")
        print_json(
            {"engine": loaded.name, "solves": indices.evaluations, "ranges": bounds, "indices": records}
        )
    else:
        _print(indices)
        print(f"From {indices.evaluations:,} solves, with 95% intervals.")
    if out:
        write_table(indices.to_pandas(), out, _KIND)
        note(f"Wrote {out}.")
