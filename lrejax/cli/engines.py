"""`lrejax engines`: the built-in engines, their files, parameters and faults."""

import tomllib
from typing import Annotated

import typer

from lrejax.cli.options import open_engine
from lrejax.cli.output import JsonOption, note, print_json, print_table
from lrejax.errors import InputError


def command(
    name: Annotated[str | None, typer.Argument(help="Print this engine's file, to copy.")] = None,
    faults: Annotated[bool, typer.Option("--faults", help="List its named faults instead.")] = False,
    parameters: Annotated[
        bool, typer.Option("--parameters", help="List its sized parameters instead.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the built-in engines and kinds of fault, or show one engine's file, parameters or faults."""
    from lrejax.engine.catalog import built_in_engines, built_in_plants, engine_text

    if name is not None and not (faults or parameters):
        print_json(tomllib.loads(engine_text(name))) if as_json else print(engine_text(name), end="")
        return
    if name is None:
        if faults or parameters:
            raise InputError(f"Name an engine: {', '.join(built_in_engines())}, or a TOML file.")
        files = {name: tomllib.loads(engine_text(name)) for name in built_in_engines() + built_in_plants()}
        rows = [
            (name, file["description"], ", ".join(file.get("presets", ()))) for name, file in files.items()
        ]
        _show({"engines": (("name", "description", "presets"), rows), "faults": _failure_modes()}, as_json)
        if not as_json:
            note("`lrejax engines NAME` prints a file; add --faults or --parameters to list those.")
        return
    _show(_listings(name, faults, parameters), as_json)


def _failure_modes() -> tuple:
    """A fault's name is that of a component or a sensor, a dot, and one of these."""
    from lrejax.components import KINDS
    from lrejax.engine.fault_library import SENSOR_MODES

    modes = {name: list(KINDS[name].failure_modes) for name in sorted(KINDS)} | {"sensor": list(SENSOR_MODES)}
    return ("kind", "faults"), [(kind, ", ".join(names)) for kind, names in modes.items() if names]


def _listings(name: str, faults: bool, parameters: bool) -> dict[str, tuple]:
    from lrejax.engine.fault_library import fault_library

    engine, tables = open_engine(name), {}
    if parameters:
        declared = engine.design.network.parameters.items()
        rows = [
            (path, float(engine[path]), parameter.unit, parameter.meaning) for path, parameter in declared
        ]
        tables["parameters"] = (("path", "value", "unit", "meaning"), rows)
    if faults:
        named = [
            (key, fault.kind, fault.path, fault.meaning)
            for key, fault in fault_library(engine.design).items()
        ]
        return tables | {"faults": (("name", "kind", "path", "meaning"), named)}
    return tables


def _show(tables: dict[str, tuple], as_json: bool) -> None:
    if as_json:
        print_json(
            {
                key: [dict(zip(header, row, strict=True)) for row in rows]
                for key, (header, rows) in tables.items()
            }
        )
        return
    for header, rows in tables.values():
        print_table(header, rows)
        print()
