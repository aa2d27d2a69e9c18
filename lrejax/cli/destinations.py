"""The check, before any work, that a command's outputs overwrite neither its logs nor each other."""

from collections.abc import Iterable
from pathlib import Path

from lrejax.cli.logs import log_files
from lrejax.cli.output import refuse_overwriting
from lrejax.errors import InputError


def guard_outputs(
    outputs: Iterable[Path | None], logs: Iterable[Path], others: Iterable[Path | None]
) -> None:
    """`logs` may be folders or firings of a data set. None stands for an option that was not given."""
    files = log_files(logs)
    data_sets = [file.with_name(file.name.rpartition("#")[0]) for file in files if "#" in file.name[1:]]
    inputs, seen = [*files, *data_sets, *filter(None, others)], set()
    for output in filter(None, outputs):
        refuse_overwriting(output, inputs)
        if output.is_dir():
            raise InputError(f"{output} is a folder. Name a file to write.")
        if output.resolve() in seen:
            raise InputError(f"{output} is named for two outputs. Give each a file of its own.")
        seen.add(output.resolve())
