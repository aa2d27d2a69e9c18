"""The check, before any work, that a command may write its outputs."""

from collections.abc import Iterable
from pathlib import Path

from lrejax.errors import InputError


def guard_outputs(
    outputs: Iterable[tuple[Path | None, str]],
    logs: Iterable[Path] = (),
    others: Iterable[Path | None] = (),
) -> None:
    """Refuses an output that is an input, is named twice, or would replace a file of another kind.

    Each output is a path with its kind, as given to its writer. `logs` may be folders or firings of a data
    set. None stands for an option that was not given.
    """
    from lrejax.storage import check_output
    from lrejax.telemetry.reading import find_logs, group_logs

    named = [(path, kind) for path, kind in outputs if path]
    files = find_logs(path for group in group_logs(logs, join=True) for path in group) if named else []
    data_sets = [file.with_name(file.name.rpartition("#")[0]) for file in files if "#" in file.name[1:]]
    inputs, seen = list(filter(Path.exists, [*files, *data_sets, *filter(None, others)])), set()
    for path, kind in named:
        if path.exists() and any(map(path.samefile, inputs)):
            raise InputError(f"{path} is one of the inputs. Name another file to write.")
        check_output(path, kind)
        if path.resolve() in seen:
            raise InputError(f"{path} is named for two outputs. Give each a file of its own.")
        seen.add(path.resolve())
