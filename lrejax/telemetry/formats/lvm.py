"""LabVIEW measurement files, with no, one or several time columns, in one segment or many."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import lvm_read
import numpy as np
import pyarrow as pa

from lrejax.errors import InputError
from lrejax.telemetry.channel_map import ChannelMap, TimeSettings
from lrejax.telemetry.formats import text
from lrejax.telemetry.formats.clocks.clock import Clock, counting
from lrejax.telemetry.formats.clocks.time_columns import is_titled_clock, time_columns
from lrejax.telemetry.formats.clocks.time_units import is_epoch
from lrejax.telemetry.formats.parsing.columns import Column, with_unique_names
from lrejax.telemetry.formats.parsing.dates import to_dates
from lrejax.telemetry.formats.parsing.lines import decoded
from lrejax.telemetry.formats.table import on_clock, tabulate
from lrejax.telemetry.joining import merge
from lrejax.telemetry.recording import Recording, check_size, note
from lrejax.telemetry.run import Doubt
from lrejax.telemetry.titles import match_name

# lvm_read holds each number as a Python object while it reads.
MAX_SAMPLES = 100_000_000


class _Part(NamedTuple):
    """Columns of a segment that share an x axis. `stamps` count from `start`, the date in its header."""

    columns: list[Column]
    stamps: np.ndarray
    description: str
    start: np.datetime64 | None


def _parts(segment: dict[str, Any], settings: ChannelMap) -> list[_Part]:
    """Each row of a segment's header has its cells above the data, not counting the first time column."""
    titles, data = segment["Channel names"], segment["data"]
    shift = titles[0] == "X_Value"

    def header(key: str, index: int) -> Any:
        row = segment.get(key, [])
        return row[index - shift] if index - shift < len(row) else ""

    indices = [i for i, title in enumerate(titles[: data.shape[1]]) if title not in ("X_Value", "Comment")]
    columns = with_unique_names(
        [Column.titled(titles[i], data[:, i], header("Y_Unit_Label", i)) for i in indices]
    )
    parts: dict[tuple[Any, ...], _Part] = {}
    for index, column in zip(indices, columns, strict=True):
        if header("Samples", index) == 0:
            continue
        time = max((at for at in range(index) if titles[at] == "X_Value"), default=None)
        day, hour, first, step = own = [header(key, index) for key in ("Date", "Time", "X0", "Delta_X")]
        if (key := (time, *(own if time is None else ()))) not in parts:
            start = to_dates(pa.array([f"{day} {hour}"]), TimeSettings())[0]
            if time is None:
                stamps = np.nan_to_num(first or 0) + np.arange(len(data)) * (step or 1)
                description = f"{1 / (step or 1):g} Hz"
            else:
                stamps, description = data[:, time], "'X_Value' in s"
            parts[key] = _Part([], stamps, description, start if start > np.datetime64("1971") else None)
        parts[key].columns.append(column)
    return list(parts.values())


def _timed(part: _Part, settings: ChannelMap) -> Recording:
    if settings.time.rate:
        return on_clock(counting(len(part.stamps), settings.time.rate), part.columns)
    if is_epoch(part.stamps[0]):  # an absolute x axis, in seconds since 1904
        origin = np.datetime64("1904", "ns") + np.timedelta64(round(part.stamps[0] * 1e9), "ns")
        clock = Clock(np.round(part.stamps - part.stamps[0], 6), part.description, origin=origin, is_utc=True)
        return on_clock(clock, part.columns)
    return replace(on_clock(Clock(part.stamps, part.description), part.columns), origin=part.start)


def _in_sequence(segments: list[Recording]) -> list[Recording]:
    """A segment whose times run on keeps the first date. One with no later date or times follows on."""
    placed = segments[:1]
    for segment in segments[1:]:
        before, time = placed[-1].channels[0].time, segment.channels[0].time
        if time[0] > before[-1]:
            segment = replace(segment, origin=placed[-1].origin)
        elif segment.origin is None or segment.origin == placed[-1].origin:
            segment = segment.shifted(before[-1] - time[0] + np.diff(before[-2:]).sum())
        placed.append(segment)
    return placed


def _on_own_clock(segments: list[list[_Part]], settings: ChannelMap) -> Recording | None:
    """A program that logs a time column of its own often leaves LabVIEW's x axis at its default."""
    tables = [[column for part in parts for column in part.columns] for parts in segments]
    if len({tuple(column.name for column in table) for table in tables}) > 1:
        return None
    columns = [
        replace(pieces[0], values=np.concatenate([piece.values for piece in pieces]))
        for pieces in zip(*tables, strict=True)
    ]
    stamps = np.concatenate([parts[0].stamps for parts in segments])
    if settings.time.rate or match_name(settings.time.column or "", ["X_Value"]):
        return None
    clock = next(iter(time_columns(columns, settings.time)), None)
    is_default = len(stamps) > 10 and all(np.all(np.diff(parts[0].stamps) == 1) for parts in segments)
    is_default = is_default and any(len(parts[0].stamps) > 1 for parts in segments)
    if clock and (settings.time.column or is_default or is_titled_clock(clock)):
        return tabulate(columns, settings)
    if not is_default or settings.time.unit:
        return None
    message = "Delta_X is 1, which LabVIEW also writes where the rate was never set."
    doubt = Doubt("time_unit", message, ("1 Hz", "another rate"), '[time]\nrate = "1 Hz"')
    return on_clock(counting(len(stamps), None), columns).doubting(doubt)


def read(path: Path, settings: ChannelMap) -> Recording:
    check_size(path.stat().st_size / 9, MAX_SAMPLES)
    with path.open("rb") as file:  # LabVIEW writes the code page of Windows
        content = decoded(file, settings.file.encoding, "cp1252").read()
    if "\nChannels" not in content:
        return text.read(path, settings)
    # To lvm_read a blank line opens a segment, which one among the rows of numbers does not.
    content = re.sub(r"\n[ \t]*(?=\n[\t,]?[-+.\d])", "", re.sub(r" +\n", "\n", content))
    whole, _, last = content.rpartition("\n")
    before = whole[whole.rfind("\n") + 1 :]
    is_cut = bool(last.strip()) and len(last) < len(before) - 1
    # lvm_read.read would load a pickle that lies beside the file, and write one.
    found = lvm_read.read_str(f"{whole}\n" if is_cut else content.rstrip("\n") + "\n")
    filled = [found[index] for index in range(found["Segments"]) if len(found[index]["data"])]
    segments = [parts for segment in filled if (parts := _parts(segment, settings))]
    if not segments:
        raise InputError("It has no rows of numbers.")
    if (recording := _on_own_clock(segments, settings)) is None:
        timed = (merge([("", _timed(part, settings)) for part in parts]) for parts in segments)
        placed = _in_sequence([segment for segment in timed if segment.channels])
        recording = merge([(f"segment {number}", part) for number, part in enumerate(placed, start=1)])
    message = "The file stops in mid-write. Its whole rows were read."
    return recording.noting([note("truncated", "warning", message)] if is_cut else [])
