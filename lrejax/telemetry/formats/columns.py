"""A table's columns, typed: numbers, dates or text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.formats import cells
from lrejax.telemetry.formats.dates import looks_like_dates, to_dates
from lrejax.telemetry.titles import made_unique, match_name, split_title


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
        return not self.is_text and not self.is_dates


def _from_array(column: Column) -> Column:
    values = column.values
    if values.dtype.kind == "M":
        return replace(column, values=values.astype("datetime64[ns]"))
    if values.dtype.kind == "m":
        return replace(column, values=values / np.timedelta64(1, "s"), unit="s")
    numbers = values.astype(float, copy=False)
    if (infinite := np.isinf(numbers)).any():
        count = column.unreadable + int(infinite.sum())
        column = replace(column, unreadable=count, example=column.example or "inf")
        numbers = np.where(infinite, np.nan, numbers)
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
    return replace(column, values=values, unreadable=int(unreadable.sum()), example=example)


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
    return [
        _from_text(column, settings, mark) if column.is_text else _from_array(column)
        for column in _with_days_joined([_as_text(column) for column in columns])
    ]


def with_unique_names(columns: Sequence[Column]) -> list[Column]:
    """Equal names are told apart by their units, or else numbered. No name becomes "column_3"."""
    units = Counter(name for name, _ in {(column.name, column.unit) for column in columns})
    names = [
        f"{column.name} ({column.unit})" if units[column.name] > 1 and column.unit else column.name
        for column in columns
    ]
    names = [names[index] if c.name else f"column_{index + 1}" for index, c in enumerate(columns)]
    return [replace(column, name=name) for column, name in zip(columns, made_unique(names), strict=True)]
