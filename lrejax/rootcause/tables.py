"""A fleet's table, one row for each engine, from a file as its user saved it."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from lrejax.engine.definition import at
from lrejax.errors import InputError
from lrejax.rootcause.sheets import read_cells
from lrejax.storage import PathLike
from lrejax.telemetry.channel_map import FileSettings
from lrejax.telemetry.formats import cells
from lrejax.telemetry.formats.columns import Column, with_unique_names
from lrejax.telemetry.formats.layout import Layout, find_layout
from lrejax.telemetry.titles import folded

MOST_ROWS, MOST_COLUMNS = 5000, 1200
_SUMMARIES = {
    "total",
    "totals",
    "sum",
    "grand total",
    "mean",
    "average",
    "avg",
    "median",
    "min",
    "max",
    "std",
}


def refuse_large(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"The table has {rows:,} rows and {columns:,} columns, and the limits are {MOST_ROWS:,} and "
            f"{MOST_COLUMNS:,}. Give one row for each engine."
        )


def _body(rows: list[list[str]], layout: Layout) -> list[list[str]]:
    """The rows of engines, at full width: no blank line, footnote, repeated header or row of totals."""
    count, body = len(layout.titles), []
    for line, row in enumerate(rows[layout.first_row :], layout.first_row + 1):
        label = folded(next(filter(None, row), "")).rstrip(":")
        if label in _SUMMARIES or row in rows[: layout.first_row] or not any(map(cells.is_reading, row)):
            continue
        if any(row[count:]):
            raise InputError(
                f"Line {line} has more cells than the header. Is a comma inside a number or name?"
            )
        body.append((row + [""] * count)[:count])
    return body


def _typed(title: str, unit: str, text: tuple[str, ...], mark: str | None) -> Column:
    cleaned = cells.cleaned(pa.array(text, pa.string()))
    column = Column.titled(title, cleaned, unit)
    if (states := cells.to_states(cleaned)) is not None:
        return Column(column.name, column.unit, states)
    if labelled := cells.to_labelled(cleaned):
        return Column(column.name, column.unit or labelled.unit, labelled.values)
    try:
        values, unreadable = cells.to_numbers(cleaned, mark)
    except InputError as error:
        raise InputError(
            f"The commas in '{title}' may mark decimals or thousands. Save it with neither."
        ) from error
    if unreadable.sum() > np.isfinite(values).sum():
        return column
    return Column(column.name, column.unit, np.where(unreadable, np.nan, values))


def read_table(path: PathLike) -> pd.DataFrame:
    """CSV, .xlsx or Parquet. Units leave the titles for `attrs["units"]`, and a stray word becomes NaN."""
    with at(str(path)):
        rows = read_cells(Path(path))
        layout = find_layout(rows[:1000], FileSettings())
        if not layout.has_header:
            raise InputError("It has no header. Put each column's name in a first row.")
        refuse_large(sum(map(any, rows[layout.first_row :])), len(layout.titles))
        if not (body := _body(rows, layout)):
            raise InputError("It has no rows of numbers.")
        columns = [
            _typed(layout.titles[index], layout.units[index], text, layout.marks.get(index, layout.decimal))
            for index, text in enumerate(zip(*body, strict=True))
            if layout.titles[index] or any(text)
        ]
        repeated = Counter((column.name, column.unit) for column in columns if column.name).most_common(1)
        if repeated and repeated[0][1] > 1:
            raise InputError(f"Several columns are called '{repeated[0][0][0]}'. Give each its own name.")
    columns = with_unique_names(columns)
    table = pd.DataFrame({c.name: c.values.to_pylist() if c.is_text else c.values for c in columns})
    table.attrs["units"] = {column.name: column.unit for column in columns if column.unit}
    return table
