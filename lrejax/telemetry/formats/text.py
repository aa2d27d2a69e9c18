"""CSV, TSV and serial-console captures, gzipped or not."""

import csv
import gzip
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from lrejax.errors import InputError
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.formats import cells
from lrejax.telemetry.formats.grid import Grid
from lrejax.telemetry.formats.layout import Layout, Row, find_layout
from lrejax.telemetry.recording import Recording, check_size, note

_BLOCK_CHARACTERS = 1 << 22
_LONGEST_LINE = 1 << 20
_LAYOUT_LINES = 1000
_SEPARATORS = (",", ";", "\t", "|", " ")
_MONITOR_STAMP = re.compile(r"^\[?(\d\d:\d\d:\d\d\.\d+)(?: ->|\](?= ))\s*")
_SPACES = re.compile(r"(?<![:=\s])\s+(?![\s(\[])")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_OPENS_CELL = re.compile(r'(^|[,;\t|])"[^",;\t][^"]*$')
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\ufffd]")


class _Lines:
    """The file's lines, in blocks. `cut` is True once the file is seen to stop in mid-write."""

    def __init__(self, file: BinaryIO, encoding: str) -> None:
        stream = gzip.open(file) if file.read(2) == b"\x1f\x8b" else file  # noqa: SIM115
        file.seek(0)
        self._text = io.TextIOWrapper(stream, encoding, errors="replace")
        self.cut = False

    def __iter__(self) -> Iterator[list[str]]:
        block: list[str] = []
        size = 0
        try:
            while line := self._text.readline(_LONGEST_LINE):
                if size > _BLOCK_CHARACTERS:
                    yield _rejoined(block)
                    block, size = [], 0
                block.append(line)
                size += len(line)
        except EOFError:
            self.cut = True
        # A card that lost power leaves the rest of its last sector as zero bytes.
        while len(block) > 1 and block[-1].endswith("\0"):
            self.cut = True
            block.pop()
        yield _rejoined(block)


def _rejoined(lines: list[str]) -> list[str]:
    """A quoted cell may hold line breaks. A quote that nothing closes soon is noise, and joins nothing."""
    opening = [index for index, line in enumerate(lines) if '"' in line and line.count('"') % 2]
    for first, last in reversed(list(zip(opening[::2], opening[1::2], strict=False))):
        plain = sum('"' not in line for line in lines[first:last])
        if plain <= 2 and _OPENS_CELL.search(lines[first]) and not _OPENS_CELL.search(lines[last]):
            lines[first : last + 1] = ["".join(lines[first : last + 1]).replace("\n", " ", last - first)]
    return lines


def _split(line: str, separator: str) -> list[str]:
    line = line.rstrip("\n")
    if "\x1b" in line:
        line = _COLOUR.sub("", line)
    if " ->" in line or line.startswith("["):
        line = _MONITOR_STAMP.sub(rf"\1{separator}", line)
    if '"' in line and len(line) < csv.field_size_limit():
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return _SPACES.split(line.strip()) if separator == " " else line.split(separator)


def find_separator(lines: Sequence[str]) -> str:
    """The one that leaves most of the text in cells that look like data."""
    filled = [line for line in lines if re.search(r"\d", line)]
    sample = [line[:2000] for line in filled[len(filled) // 2 :][-30:]]

    def merit(separator: str) -> tuple[float, int]:
        found = [cell.strip() for line in sample for cell in _split(line, separator)]
        data = sum(len(cell) for cell in found if cells.is_reading(cell) or cells.is_missing(cell))
        share = data / max(sum(map(len, found)), 1)
        # Spaces also occur inside dates and names, so they must do clearly better.
        return round(share * (0.8 if separator == " " else 1), 2), len(found)

    return max(_SEPARATORS, key=merit)


def _refuse_binary(lines: Sequence[str]) -> None:
    start = "".join(lines[:_LAYOUT_LINES])[:65_536]
    if len(_CONTROL.findall(start)) > 0.2 * len(start):
        raise InputError(
            "It is neither text nor a known log format. If it is text in another encoding, "
            'set that under [file] in a channel map, such as encoding = "utf-16".'
        )


def _is_cut_short(last: Row, before: Sequence[Row], layout: Layout) -> bool:
    """Whether a last line with no line end has lost cells, or digits that change its last number."""
    if len(last) < min(layout.width, len(before[-1])):
        return True
    earlier = [row[-1].strip() for row in before if len(row) == len(last)]
    if len(earlier) < 5 or len(last[-1].strip()) >= min(map(len, earlier)):
        return False
    if len(last) - 1 not in layout.marks:
        return not cells.is_reading(last[-1].strip()) or cells.DATE.fullmatch(earlier[-1]) is not None
    text = cells.cleaned(pa.array([*earlier, last[-1]]))
    *values, final = cells.to_numbers(text, layout.marks[len(last) - 1])[0]
    return not abs(final - values[-1]) <= 2 * np.ptp(values)


def _parse_regular(lines: Sequence[str], separator: str, layout: Layout) -> pa.Table | None:
    """The fast path, for a block in which every line fits the table. None for any other block."""
    names = [str(index) for index in range(layout.width)]
    types = {name: pa.float64() if int(name) in layout.marks else pa.string() for name in names}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader("".join(lines).encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * _BLOCK_CHARACTERS),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=types, decimal_point=layout.decimal or ".", null_values=["", "NA", "N/A"]
            ),
        )
    except pa.ArrowInvalid:
        return None
    has_blank_rows = separator * (layout.width - 1) + "\n" in lines
    is_whole = len(table) == len(lines) - lines.count("\n") and not has_blank_rows
    return table if is_whole and layout.marks and not _MONITOR_STAMP.match(lines[-1]) else None


def _first_rows(lines: Sequence[str], separator: str) -> list[Row]:
    uncommented = (re.sub(r"^(#+|%+|//) ?(?=[^\W\d])", "", line) for line in lines[:_LAYOUT_LINES])
    return [[cell.strip() for cell in _split(line, separator)] for line in uncommented]


def read(path: Path, settings: ChannelMap) -> Recording:
    with path.open("rb") as file:
        source = _Lines(file, settings.file.encoding)
        blocks = iter(source)
        head = next(blocks)
        _refuse_binary(head)
        lines_in_file = len(head) * path.stat().st_size / max(file.tell(), 1)
        head = head[settings.file.skip_rows :]
        separator = settings.file.separator or find_separator(head[:_LAYOUT_LINES])
        whole = head if len(head) < 4 or head[-1].endswith("\n") else head[:-1]
        layout = find_layout(_first_rows(whole, separator), settings.file)
        check_size(lines_in_file * len(layout.titles))
        grid = Grid(layout, settings)
        number = settings.file.skip_rows + layout.first_row + 1
        for block in itertools.chain([head[layout.first_row :]], blocks):
            if len(block) > 1 and not block[-1].endswith("\n") and block[-1].strip():
                *before, last = (_split(line, separator) for line in block[-21:])
                if _is_cut_short(last, before, layout):
                    source.cut, block = True, block[:-1]
            if table := _parse_regular(block, separator, layout):
                grid.add_columns(table.columns)
            else:
                grid.add_rows([_split(line, separator) for line in block], number)
            number += len(block)
    message = f"The file stops in mid-write after line {number - 1}. What it holds up to there was read."
    return grid.finish().noting([note("truncated", "warning", message)] if source.cut else [])
