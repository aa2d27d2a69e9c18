"""A table's columns, typed: numbers, dates or text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.formats.parsing import cells
from lrejax.telemetry.formats.parsing.dates import looks_like_dates, to_dates
from lrejax.telemetry.formats.parsing.fields import gather
from lrejax.telemetry.formats.parsing.lines import titles_in
from lrejax.telemetry.titles import is_time_title, made_unique, match_name, split_title

_MOST_IN_A_CELL = 64
_LARGEST = 1e300  # the largest float, like infinity, stands for no value


@dataclass(frozen=True, eq=False)
class Column:
    """`values` is a float or datetime64 array, or an Arrow array of text. An untitled column has no `name`.

    `unreadable` counts the cells that held something other than a number, such as `example`.
    """

    name: str
    unit: str
    values: Any
    boolean: bool = False
    unreadable: int = 0
    example: str = ""

    @classmethod
    def titled(cls, title: str, values: Any, unit: str = "") -> "Column":
        name, in_title = split_title(title)
        return cls(name, unit or in_title, values)

    @property
    def is_text(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def is_dates(self) -> bool:
        return not self.is_text and self.values.dtype.kind == "M"

    @property
    def is_numbers(self) -> bool:
        return isinstance(self.values, np.ndarray) and self.values.dtype.kind != "M"


def _from_array(column: Column) -> Column:
    values = column.values
    if values.dtype.kind == "M":
        return replace(column, values=values.astype("datetime64[ns]"))
    if values.dtype.kind == "m":
        return replace(column, values=values / np.timedelta64(1, "s"), unit="s")
    numbers = values.astype(float, copy=False)
    if max(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0)) > _LARGEST:
        infinite = np.abs(numbers) > _LARGEST
        count = column.unreadable + int(infinite.sum())
        column = replace(column, unreadable=count, example=column.example or "inf")
        numbers = np.where(infinite, np.nan, numbers)
    if numbers is values:
        return column
    return replace(column, values=numbers, boolean=column.boolean or values.dtype.kind == "b")


def _from_text(column: Column, settings: ChannelMap, mark: str | None) -> Column:
    text = column.values
    if text.null_count == len(text):
        return replace(column, values=np.full(len(text), np.nan))
    is_named_clock = settings.time.column and match_name(settings.time.column, [column.name])
    if looks_like_dates(text) or (settings.time.format and is_named_clock):
        return replace(column, values=to_dates(text, settings.time))
    if (states := cells.to_states(text)) is not None:
        return replace(column, values=states, boolean=True)
    distinct = pc.unique(text).drop_null()
    if labelled := cells.to_labelled(text):
        return Column(column.name or labelled.label, column.unit or labelled.unit, labelled.values)
    mark = settings.file.decimal or cells.decimal_mark(distinct) or mark
    if cells.to_numbers(distinct, mark)[1].mean() > 0.5:
        return column
    values, unreadable = cells.to_numbers(text, mark)
    example = text[int(unreadable.argmax())].as_py() or ""
    return replace(
        column, values=np.where(unreadable, np.nan, values), unreadable=int(unreadable.sum()), example=example
    )


def _unpacked(column: Column) -> list[Column]:
    """A column whose cells each hold a line that a board printed, such as "1.5,20" or "Pc: 1.5 F: 20"."""
    if not column.is_text or looks_like_dates(column.values):
        return [column]
    present = column.values.drop_null()
    sample = present[len(present) // 2 :][:50].to_pylist()
    plain = sum(cells.is_numeral(re.sub(r" (?=\d{3}\b)", "'", cell)) for cell in sample) > len(sample) / 2
    found = {} if plain else gather(sample).columns
    is_prose = any(len(field.name) > 1 for field in found) and not re.search("[:=]", "".join(sample))
    is_one_reading = len(found) == 1 and sum(map(cells.is_reading, sample)) > len(sample) / 2
    is_prose = is_prose or (
        len(found) == 1 and any(field.name for field in found) and not is_time_title(column.name)
    )
    if not 0 < len(found) <= _MOST_IN_A_CELL or is_prose or is_one_reading or len(present) < 5:
        return [column]
    fields, strays = gather(column.values.fill_null("").to_pylist(), row_each=True)
    if len(strays) > len(present) / 2:
        return [column]
    titles = titles_in(column.name, len(fields)) if not any(field.name for field in fields) else None
    if len(fields) == 1 and is_time_title(column.name):  # T-3.5
        titles = [column.name]
    stem = column.name if len(fields) == 1 else column.name and f"{column.name}_{{}}"
    return [
        Column.titled(titles[at], text)
        if titles
        else Column(field.name or stem.replace("{}", str(at + 1)), field.unit, cells.cleaned(text))
        for at, (field, text) in enumerate(fields.items())
    ]


def _dealt(columns: list[Column]) -> list[Column]:
    """A lone untitled column in which several channels take turns, each unlike the others."""
    if len(columns) != 1 or columns[0].name or not columns[0].is_numbers:
        return columns
    values = columns[0].values[:100_000]
    if len(values) < 100 or not np.isfinite(values).all():
        return columns
    between = np.abs(np.diff(values))
    for count in range(2, 13):
        within = np.abs(values[count:] - values[:-count])
        if within.mean() < 0.05 * between.mean():
            values = columns[0].values[: len(columns[0].values) // count * count]
            return [Column("", "", values[first::count].copy()) for first in range(count)]
    return columns


def _with_days_joined(columns: list[Column]) -> list[Column]:
    """A column of days and a column of times of day become one."""
    starts = {
        index: column.values.drop_null()[0].as_py()
        for index, column in enumerate(columns)
        if column.is_text and looks_like_dates(column.values)
    }
    day = next((index for index, start in starts.items() if ":" not in start), None)
    hour = next((index for index, start in starts.items() if ":" in start[:3]), None)
    if day is None or hour is None:
        return columns
    joined = pc.binary_join_element_wise(columns[day].values, columns[hour].values, " ")
    return [replace(c, values=joined) if i == hour else c for i, c in enumerate(columns) if i != day]


def _as_text(column: Column) -> Column:
    values = column.values
    if not column.is_text:
        if values.dtype.kind not in "OSUT":
            return column
        words = [item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in values]
        values = pa.array(words, pa.string())
    return replace(column, values=cells.cleaned(values))


def typed(columns: Sequence[Column], settings: ChannelMap, mark: str | None = None) -> list[Column]:
    """Text becomes numbers or dates where it can. `mark` is the decimal mark of the rest of the file."""
    columns = _with_days_joined([part for column in columns for part in _unpacked(_as_text(column))])
    columns = [_from_text(column, settings, mark) if column.is_text else column for column in columns]
    return _dealt([column if column.is_text else _from_array(column) for column in columns])


def with_unique_names(columns: Sequence[Column]) -> list[Column]:
    """Equal names are told apart by their units, or else numbered. No name becomes "column_3"."""
    units = Counter(name for name, _ in {(column.name, column.unit) for column in columns})
    names = [
        f"{column.name} ({column.unit})" if units[column.name] > 1 and column.unit else column.name
        for column in columns
    ]
    names = [names[index] if c.name else f"column_{index + 1}" for index, c in enumerate(columns)]
    return [replace(column, name=name) for column, name in zip(columns, made_unique(names), strict=True)]
