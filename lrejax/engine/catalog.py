"""Finds the text of an engine: built in, or in a file. It does not import JAX."""

import json
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

from lrejax.errors import InputError, unknown_name
from lrejax.storage import PathLike

_BUILT_IN = resources.files("lrejax.engine") / "builtin"
_LARGEST_FILE = 1_000_000


def _names_in(folder: Traversable) -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in folder.iterdir() if file.name.endswith(".toml"))


def built_in_engines() -> list[str]:
    return _names_in(_BUILT_IN)


def built_in_plants() -> list[str]:
    """Feed systems and vehicles, which load and run as engines do."""
    return _names_in(_BUILT_IN / "plants")


def engine_text(source: PathLike) -> str:
    """The file of a built-in engine, or the one at a path."""
    for folder in (_BUILT_IN, _BUILT_IN / "plants"):
        if str(source).lower() in _names_in(folder):
            return (folder / f"{str(source).lower()}.toml").read_text(encoding="utf-8")
    path = Path(source)
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"{path} does not exist.")
        raise unknown_name("engine", str(source), built_in_engines() + built_in_plants())
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is over {_LARGEST_FILE:,} bytes, too large for an engine file.")
    try:
        # PowerShell's `>` writes UTF-16, with a byte-order mark.
        return path.read_text(encoding=json.detect_encoding(path.read_bytes()))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from error
