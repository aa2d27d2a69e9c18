"""Excel workbooks: the one sheet that holds a log."""

import datetime
import itertools
import warnings
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import openpyxl

from lrejax.errors import InputError
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.formats.grid import Grid
from lrejax.telemetry.formats.layout import find_layout
from lrejax.telemetry.recording import Recording, check_size
from lrejax.telemetry.titles import find_name

MAX_CELLS = 60_000_000
_BLOCK_ROWS = 1000
_SAMPLED_BYTES = 2**20
_MOST_CELLS_OF_NOTES = 200


def _text(value: Any) -> str:
    if isinstance(value, float):
        # The exponent keeps 1.234 from being read as thousands beside text cells with decimal commas.
        return f"{value!r}" if "e" in repr(value) else f"{value!r}e0"
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds()} s"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else " ".join(str(value).split())


def _to_width(row: tuple[Any, ...], width: int) -> list[str]:
    """A remark beside the table does not spoil its row."""
    beyond = (cell for cell in row[width:] if not isinstance(cell, str))
    return [*map(_text, (*row[:width], *beyond)), *[""] * (width - len(row))]


def _is_small(sheet: Any) -> bool:
    rows = itertools.islice(sheet.iter_rows(values_only=True), _BLOCK_ROWS)
    return sum(cell is not None for row in rows for cell in row) <= _MOST_CELLS_OF_NOTES


def _read_sheet(sheet: Any, settings: ChannelMap) -> Recording:
    # The stated size is often wrong, and formatting alone can stretch it to the whole sheet.
    sheet.reset_dimensions()
    rows = sheet.iter_rows(min_row=settings.file.skip_rows + 1, values_only=True)
    head = [list(map(_text, row)) for row in itertools.islice(rows, _BLOCK_ROWS)]
    width = max(map(len, head), default=0)
    block = [row + [""] * (width - len(row)) for row in head]
    layout = find_layout(block, settings.file)
    grid = Grid(layout, settings)
    block, line = block[layout.first_row :], settings.file.skip_rows + layout.first_row + 1
    while block:
        grid.add_rows(block, line)
        check_size(grid.rows * width, MAX_CELLS)
        line += len(block)
        block = [_to_width(row, width) for row in itertools.islice(rows, _BLOCK_ROWS)]
    return grid.finish()


def _only_log(workbook: Any, settings: ChannelMap) -> Recording:
    """Sheets of notes or calibrations have no clock, and give way to a sheet that has one."""
    logs, errors, doubts = {}, [], []
    for sheet in workbook.worksheets:
        try:
            logs[sheet.title] = _read_sheet(sheet, settings)
        except InputError as error:
            errors.append(error)
            if not str(error).startswith(
                ("It has no rows", "It is empty", "It is not a table", "Unknown time")
            ):
                if not _is_small(sheet):
                    raise
                doubts.append(error)
    if doubts and not any(log.timed and log.channels for log in logs.values()):
        raise doubts[0]
    logs = {title: log for title, log in logs.items() if log.channels}
    logs = {title: log for title, log in logs.items() if log.timed} or logs
    if len(logs) > 1:
        raise InputError(
            f"Several sheets hold a log: {', '.join(logs)}. Set sheet under [file] in a channel map."
        )
    if not logs:
        raise errors[0] if errors else InputError("It has no rows of numbers.")
    title, log = logs.popitem()
    return replace(log, clock=f"{log.clock}, sheet '{title}'") if len(workbook.worksheets) > 1 else log


def _declared_cells(path: Path) -> list[float]:
    """For each sheet, its declared bytes times the filled cells per byte at its start.

    That is cut by a quarter, since later rows have longer numbers. A sheet near the limit is counted as read.
    """
    with zipfile.ZipFile(path) as archive:
        counts = []
        for entry in archive.infolist():
            if entry.filename.startswith("xl/worksheets/") and entry.filename.endswith(".xml"):
                with archive.open(entry) as sheet:
                    head = sheet.read(_SAMPLED_BYTES)
                counts.append(0.75 * head.count(b"</c>") * entry.file_size / max(len(head), 1))
        return counts


def read(path: Path, settings: ChannelMap) -> Recording:
    # All sheets are read unless one is named, and that one is no smaller than the smallest.
    check_size((max if settings.file.sheet is None else min)(_declared_cells(path), default=0), MAX_CELLS)
    with (
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),  # openpyxl warns of styles and extensions that it skips
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook,
    ):
        if settings.file.sheet is None:
            return _only_log(workbook, settings)
        return _read_sheet(workbook[find_name("sheet", settings.file.sheet, workbook.sheetnames)], settings)
