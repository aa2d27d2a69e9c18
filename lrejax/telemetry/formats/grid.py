"""Collects the rows of a sheet or text file, a block at a time, into columns."""

import array
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from lrejax.errors import InputError
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.finding import Finding
from lrejax.telemetry.formats.parsing import cells
from lrejax.telemetry.formats.parsing.columns import Column, typed
from lrejax.telemetry.formats.parsing.layout import Layout, NoTableError, Row
from lrejax.telemetry.formats.table import tabulate
from lrejax.telemetry.recording import Recording, check_size, counted, note
from lrejax.telemetry.titles import is_time_title

_FEW_ROWS = 50
_TWO_NUMBERS = re.compile(r"(?=.*\d[,;\s|]+[-+]?\d)[\W\deE]+")  # and no words


def stray_note(count: int, line: int, text: str) -> Finding:
    message = (
        f"Left out {counted(count, 'line')} that did not fit the table, "
        f"the first being line {line}: {text.strip()[:60]!r}."
    )
    return note("stray_lines", "warning", message, count=count)


def _floats(column: pa.ChunkedArray | np.ndarray) -> np.ndarray:
    """Arrow's own conversion imports pandas, which takes longer than the whole review of a small log."""
    if isinstance(column, pa.ChunkedArray) and column.num_chunks == 1 and not column.null_count:
        return np.from_dlpack(column.chunk(0))
    return np.asarray(column)


class Grid:
    """Numbers go into buffers that grow in place, so a log takes little more memory than its numbers."""

    def __init__(self, layout: Layout, settings: ChannelMap) -> None:
        self.layout, self.settings = layout, settings
        self.rows = 0
        self._numbers = {index: array.array("d") for index in layout.marks}
        self._text: dict[int, list[pa.Array]] = {
            index: [] for index in range(len(layout.titles)) if index not in layout.marks
        }
        self._unreadable = dict.fromkeys(layout.marks, 0)
        self._examples: dict[int, str] = {}
        self._strays = self._lost = self._first_lost = 0
        self._first_stray = (0, "")

    def add_columns(self, columns: Sequence[pa.Array | pa.ChunkedArray | np.ndarray]) -> None:
        """Adds a block whose numeric columns are already floats. Columns past the last are empty."""
        count = len(columns[0])
        self.rows += count
        check_size(self.rows * len(self.layout.titles))
        for index, buffer in self._numbers.items():
            values = _floats(columns[index]) if index < len(columns) else np.full(count, np.nan)
            buffer.frombytes(values.data.cast("B"))
        for index, chunks in self._text.items():
            text = columns[index] if index < len(columns) else pa.nulls(count, pa.string())
            chunks.extend(text.chunks if isinstance(text, pa.ChunkedArray) else [text])

    def add_rows(self, rows: Sequence[Row], first_line: int) -> None:
        """Adds a block of cells, leaving out the rows that are not part of the table."""
        count = len(self.layout.titles)
        used = [index for index, row in enumerate(rows) if not self._is_blank(row)]
        kept = [index for index in used if self._fits(rows, index)]
        if kept:
            padded = ([*rows[index][:count], *[""] * (count - len(rows[index]))] for index in kept)
            text = [cells.cleaned(pa.array(column, pa.string())) for column in zip(*padded, strict=True)]
            kept = np.array(kept)[self._add_text(text)].tolist()
        if strays := sorted(set(used) - set(kept)):
            if not self._strays:
                self._first_stray = first_line + strays[0], " ".join(rows[strays[0]]).strip()
            self._strays += len(strays)
            for index in strays:
                self._refuse_other_header(rows[index], first_line + index)
            numeric = {index for index in strays if _TWO_NUMBERS.fullmatch(" ".join(rows[index]))}
            if lost := sorted(index for index in numeric if {index + 1, index + 2} <= numeric):
                self._lost += len(lost)
                self._first_lost = self._first_lost or first_line + lost[0]

    def _is_blank(self, row: Row) -> bool:
        """A logger that stamps each line also stamps the empty ones."""
        is_stamp = len(row) < self.layout.width and cells.DATE.fullmatch(row[0].strip() if row else "")
        return not any(cell.strip() for cell in row[bool(is_stamp) :])

    def _refuse_other_header(self, row: Row, line: int) -> None:
        """A logger that restarts repeats its header. One with other titles starts another table."""
        titles, first = [cell.strip(" #") for cell in row], self.layout.titles
        is_header = len(row) > 1 and is_time_title(titles[0]) and not any(map(cells.is_reading, titles))
        if (
            is_header
            and first[0] == titles[0]
            and titles[: len(first)] != first
            and not self.settings.file.names
        ):
            raise InputError(
                f"Line {line} starts a second table, with other columns. Save each as its own file."
            )

    def _fits(self, rows: Sequence[Row], index: int) -> bool:
        """A lone row of another length was torn. Several in a row are a table whose later columns changed.

        Words after the last column are a remark, such as the name of an event.
        """
        row, count = rows[index], len(self.layout.titles)
        if len(row) >= self.layout.width:
            if len(row) <= count or not any(re.search(r"^\W*\d", cell) for cell in row[count:]):
                return True
            return sum(len(other) == len(row) for other in rows[max(index - 4, 0) : index + 5]) >= 5
        beside = [*rows[max(index - 1, 0) : index], *rows[index + 1 : index + 2]]
        return self.layout.has_header and len(row) > 1 and any(len(other) == len(row) for other in beside)

    def _add_text(self, text: list[pa.Array]) -> np.ndarray:
        """Returns the mask of the rows that were data."""
        parsed = {index: cells.to_numbers(text[index], mark) for index, mark in self.layout.marks.items()}
        stray, has_number = np.zeros((2, len(text[0])), bool)
        for values, unreadable in parsed.values():
            stray |= unreadable
            has_number |= np.isfinite(values)
        kept = ~stray | has_number if self.layout.has_header else ~stray
        for index, (_, unreadable) in parsed.items():
            if len(places := np.flatnonzero(unreadable & kept)):
                self._unreadable[index] += len(places)
                self._examples.setdefault(index, text[index][int(places[0])].as_py())
        numbers = {index: np.where(bad, np.nan, values)[kept] for index, (values, bad) in parsed.items()}
        self.add_columns([numbers[i] if i in numbers else t.filter(kept) for i, t in enumerate(text)])
        return kept

    def _column(self, index: int) -> Column:
        title, unit = self.layout.titles[index], self.layout.units[index]
        if index in self._text:
            return Column.titled(title, pa.chunked_array(self._text.pop(index), pa.string()), unit)
        column = Column.titled(title, np.frombuffer(self._numbers.pop(index)), unit)
        return replace(column, unreadable=self._unreadable[index], example=self._examples.get(index, ""))

    def finish(self) -> Recording:
        if not self.rows:
            raise NoTableError("It has no rows of numbers.")
        if self._lost > max(100, self.rows / 4):
            raise InputError(
                f"It is not one table: {self._lost:,} of its lines have numbers that do not fit the others, "
                f"such as line {self._first_lost}. Save each table as its own file, or set separator and "
                "skip_rows under [file] in a channel map."
            )
        is_log = any(map(is_time_title, self.layout.titles))
        if self.rows < _FEW_ROWS and self._strays > (10 if is_log else 2) * self.rows:
            raise NoTableError(
                f"It is not a table: {self._strays:,} of its lines are no rows of numbers. If it is one, set "
                "separator and skip_rows under [file] in a channel map."
            )
        notes = [stray_note(self._strays, *self._first_stray)] if self._strays else []
        columns = [self._column(index) for index in range(len(self.layout.titles))]
        columns = typed(columns, self.settings, self.layout.decimal)
        is_prose = self.rows < 3 and any(column.is_text for column in columns)
        if is_prose and not any(is_time_title(column.name) for column in columns):
            raise NoTableError("It has no rows of numbers.")
        if not any(column.name for column in columns):
            message = "The file has no header. List its columns in names under [file] in a channel map."
            notes.append(note("no_header", "info", message))
        return tabulate(columns, self.settings, self.layout.rate).noting(notes)
