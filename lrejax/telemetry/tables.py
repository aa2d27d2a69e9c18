"""Small tables that are not logs, such as a fleet's builds or a list of labels, as their users saved them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from lrejax.errors import InputError
from lrejax.storage import PathLike
from lrejax.telemetry.channel_map import FileSettings
from lrejax.telemetry.formats import excel, format_of, unless_damaged
from lrejax.telemetry.formats.parsing import cells, lines
from lrejax.telemetry.formats.parsing.columns import Column, with_unique_names
from lrejax.telemetry.formats.parsing.layout import Layout, find_layout
from lrejax.telemetry.titles import folded, split_title

MOST_BYTES = 100_000_000
_HEADER_LINES = 100
_SUMMARIES = re.compile(r"((grand )?totals?|sum|mean|average|avg|median|min|max|std):*")


def _has_titles(row: Sequence[str], needed: Sequence[str]) -> bool:
    return {folded(split_title(cell)[0]) for cell in row} >= set(map(folded, needed))


def _from_text(path: Path, needed: Sequence[str]) -> list[list[str]]:
    with path.open("rb") as file, lines.decoded(file, None) as text:
        content, size = [], 0
        for block in lines.Blocks(text):
            content += lines.lines_of(block)
            if (size := size + len(block)) > MOST_BYTES:
                raise InputError(f"It is over {MOST_BYTES // 10**6} MB, which is the limit for a table.")
    lines.refuse_binary(content)
    headers = (
        (len(row), separator)
        for separator in (",;\t|" if needed else "")
        for line in content[:_HEADER_LINES]
        if _has_titles(row := lines.split(line, separator), needed)
    )
    separator = max(headers, key=lambda found: found[0], default=(0, ""))[1] or lines.find_separator(content)
    return [lines.split(line, separator) for line in content]


def _from_parquet(path: Path) -> list[list[str]]:
    frame = pd.read_parquet(path)
    frame = frame.reset_index() if frame.index.name else frame
    rows = [frame.columns, *frame.itertuples(index=False)]
    return [["" if pd.isna(cell) is True else str(cell) for cell in row] for row in rows]


def read_cells(path: PathLike, needed: Sequence[str] = ()) -> list[list[str]]:
    """Each line of CSV, Parquet or a workbook's first sheet, as text. `needed` are titles that it has.

    An `InputError` does not name the file.
    """
    file = Path(path)
    if not file.is_file():
        raise InputError("It is a folder." if file.is_dir() else "It does not exist.")
    if file.stat().st_size > MOST_BYTES:
        raise InputError(f"It is over {MOST_BYTES // 10**6} MB, which is the limit for a table.")
    with unless_damaged(name := format_of(file)):
        if name not in ("text", "excel", "parquet"):
            raise InputError("It is not CSV, a workbook or Parquet. Save it as one of these.")
        other = {"excel": excel.first_sheet, "parquet": _from_parquet}.get(name)
        rows = other(file) if other else _from_text(file, needed)
    return [[" ".join(cell.split()) for cell in row] for row in rows]


def _under(
    rows: list[list[str]], first: int, count: int, keep: Callable[[list[str]], bool]
) -> list[list[str]]:
    """The rows from `first` on, `count` cells wide, without blank lines or a repeated header."""
    body = []
    for line, row in enumerate(rows[first:], first + 1):
        if any(row) and row not in rows[:first] and keep(row):
            if any(row[count:]):
                raise InputError(
                    f"Line {line} has more cells than the header. Is a comma inside a number or name?"
                )
            body.append((row + [""] * count)[:count])
    return body


def _is_item(row: list[str]) -> bool:
    """Not a footnote, nor a row of totals."""
    return not _SUMMARIES.fullmatch(folded(next(filter(None, row)))) and any(map(cells.is_reading, row))


def _typed(title: str, unit: str, text: Sequence[str], mark: str | None) -> Column:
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


def _of_numbers(rows: list[list[str]], check_size: Callable[[int, int], None] | None) -> list[Column]:
    layout: Layout = find_layout(rows[:1000], FileSettings())
    if not layout.has_header:
        raise InputError("It has no header. Put each column's name in a first row.")
    if check_size:
        check_size(sum(map(any, rows[layout.first_row :])), len(layout.titles))
    if not (body := _under(rows, layout.first_row, len(layout.titles), _is_item)):
        raise InputError("It has no rows of numbers.")
    columns = [
        _typed(layout.titles[index], layout.units[index], text, layout.marks.get(index, layout.decimal))
        for index, text in enumerate(zip(*body, strict=True))
        if layout.titles[index] or any(text)
    ]
    repeated = Counter((column.name, column.unit) for column in columns if column.name).most_common(1)
    if repeated and repeated[0][1] > 1:
        raise InputError(f"Several columns are called '{repeated[0][0][0]}'. Give each its own name.")
    return columns


def _of_text(rows: list[list[str]], needed: Sequence[str]) -> list[Column]:
    above = rows[:_HEADER_LINES]
    header = next((at for at, row in enumerate(above) if _has_titles(row, needed)), None)
    if header is None:
        lacking = [name for name in needed if not any(_has_titles(row, [name]) for row in above)]
        raise InputError(f"It has no column called {', '.join(lacking or needed)}.")
    body = _under(rows, header + 1, len(rows[header]), any)
    titles = enumerate(map(split_title, rows[header]))
    return [
        Column(name.lower(), unit, pa.array([row[at] for row in body], pa.string()))
        for at, (name, unit) in titles
    ]


def read_table(
    path: PathLike, needed: Sequence[str] = (), check_size: Callable[[int, int], None] | None = None
) -> pd.DataFrame:
    """A table from CSV, a workbook or Parquet. Units leave the titles for `attrs["units"]`.

    With no titles `needed`, it is a table of numbers: a stray word becomes NaN, and footnotes and totals are
    left out. With them, its header is the first row that has them all, its titles are in lower case, and its
    cells stay text. `check_size` is given the rows and columns of a table of numbers, and may raise.
    """
    try:
        rows = read_cells(path, needed)
        columns = with_unique_names(_of_text(rows, needed) if needed else _of_numbers(rows, check_size))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    table = pd.DataFrame({c.name: c.values.to_pylist() if c.is_text else c.values for c in columns})
    table.attrs["units"] = {column.name: column.unit for column in columns if column.unit}
    return table
