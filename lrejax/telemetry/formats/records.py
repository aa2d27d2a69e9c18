"""JSON: arrays by name, lists of rows or of records, in any nesting, or one record to a line."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lrejax.errors import InputError
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.formats.arrays import Array, assemble, lowered
from lrejax.telemetry.recording import Recording, counted, note

_SCALARS = (str, int, float, type(None))


def _vector(items: Sequence[Any]) -> np.ndarray:
    """Numbers or flags where they all are, and otherwise text, which is typed like a table's."""
    kinds = set(map(type, items))
    if kinds <= {int, float, type(None)} or kinds == {bool}:
        return np.array(items, bool if kinds == {bool} else float)
    return np.array(["" if item is None else str(item) for item in items], object)


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, _SCALARS):
        yield name, value
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value, start=1):
        yield from _leaves(
            inner, f"{name}{'.' if isinstance(value, dict) else '_'}{key}" if name else str(key)
        )


def _from_records(records: Sequence[Any]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = defaultdict(lambda: [None] * len(records))
    for row, record in enumerate(records):
        for name, value in _leaves(record, ""):
            columns[name][row] = value
    return columns


def _holds_samples(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else ()
    return (isinstance(value, list) and len(value) > 16) or any(map(_holds_samples, inner))


def _as_records(value: dict[str, Any]) -> list[Any] | None:
    """An object whose keys are times or row numbers, as pandas writes a column."""
    if len(value) < 2 or not all(key.lstrip("-")[:1].isdigit() for key in value):
        return None
    if any(map(_holds_samples, value.values())):
        return None
    if list(value) == list(map(str, range(len(value)))):
        return list(value.values())
    return [{"index": key, **(x if isinstance(x, dict) else {"value": x})} for key, x in value.items()]


def _arrays(value: Any, path: tuple[str, ...], inherited: Mapping[str, Any]) -> Iterator[Array]:
    group, name = path[:-1], path[-1] if path else "data"
    if isinstance(value, dict) and (records := _as_records(value)):
        value = records
    if isinstance(value, dict):
        beside = {key: x for key, x in value.items() if isinstance(x, _SCALARS) or _is_names(x, value)}
        properties = {k: x for k, x in inherited.items() if k not in ("name", "label")} | lowered(beside)
        for key in (key for key in value if key not in beside):
            yield from _arrays(value[key], (*path, key), properties)
    elif not isinstance(value, list) or not value:
        return
    elif all(isinstance(item, _SCALARS) for item in value):
        yield Array(group, name, _vector(value), inherited)
    elif all(isinstance(item, list) and all(isinstance(x, _SCALARS) for x in item) for item in value):
        if len(set(map(len, value))) == 1:
            cells = _vector([x for item in value for x in item]).reshape(len(value), -1)
            yield Array(path if group else (), name, cells, inherited)
    elif any(map(_holds_samples, value)):
        for index, item in enumerate(value, start=1):
            yield from _arrays(item, (*group, f"{name}_{index}"), inherited)
    else:
        for title, items in _from_records(value).items():
            yield Array(path, title, _vector(items), inherited)


def _is_names(value: Any, siblings: Mapping[str, Any]) -> bool:
    """A list of titles or units, which is shorter than the samples beside it."""
    is_text = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return is_text and any(isinstance(x, list) and len(x) > len(value) for x in siblings.values())


def _by_line(lines: Sequence[str]) -> list[Any]:
    records = []
    for line in lines:
        if line.startswith("{"):
            with contextlib.suppress(ValueError):
                records.append(json.loads(line.rstrip().rstrip(",")))
    return records


def is_json(lines: Sequence[str]) -> bool:
    """Whether it opens an object or a list that runs on, or most lines are objects."""
    start = "".join(line[:200].strip() for line in lines[:3])
    opens = start.startswith(('{"', '{ "', "[{", "[ {", "[[")) or lines[0].strip() in ("{", "[")
    is_one_list = start.startswith("[") and "(" not in start and not "".join(lines[1:3]).strip()
    return opens or is_one_list or 2 * len(_by_line(lines[:50])) > len(lines[:50])


def read(lines: Sequence[str], settings: ChannelMap) -> Recording:
    notes = []
    try:
        content = json.loads("".join(lines))
    except json.JSONDecodeError as error:
        content, filled = _by_line(lines), sum(bool(line.strip()) for line in lines)
        if 2 * len(content) <= filled:
            raise InputError(f"It is JSON that is damaged or cut short: {error}.") from error
        if strays := filled - len(content):
            message = f"Left out {counted(strays, 'line')} that held no whole record."
            notes.append(note("stray_lines", "warning", message, count=strays))
    if not (arrays := [array for array in _arrays(content, (), {}) if array.values.size > 1]):
        raise InputError("It is JSON with no arrays of samples.")
    return assemble(arrays, settings).noting(notes)
