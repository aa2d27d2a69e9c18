"""Several recordings on one clock: groups in a file, or the files of one test."""

import fnmatch
import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from lrejax.errors import InputError
from lrejax.telemetry.channel_map import JoinSettings
from lrejax.telemetry.recording import Recording, note
from lrejax.telemetry.run import Channel, Doubt
from lrejax.telemetry.signals import present
from lrejax.telemetry.titles import find_name, made_unique

Parts = Sequence[tuple[str, Recording]]

_MOST_GRID_POINTS = 1_000_000
_LEAST_CORRELATION = 0.5
_YEAR = 365 * 86_400.0


def _on_common_origin(parts: Parts) -> Parts:
    origins = [part.origin for _, part in parts if part.origin is not None and part.channels]
    if not origins:
        return parts
    first = min(origins)

    def moved(part: Recording) -> Recording:
        if part.origin is None:
            return part
        return replace(part.shifted(float((part.origin - first) / np.timedelta64(1, "s"))), origin=first)

    return [(label, moved(part)) for label, part in parts]


def _span(part: Recording) -> tuple[float, float]:
    return min(c.time[0] for c in part.channels), max(c.time[-1] for c in part.channels)


def _overlap(*spans: Sequence[float] | np.ndarray) -> float:
    return max(min(end for _, end in spans) - max(start for start, _ in spans), 0.0)


def _dated(part: Recording) -> Recording:
    """A board's own clock is steadier than the dates that a computer adds, so these only place it."""
    dates = [(name, zero) for name, zero in part.anchors.items() if isinstance(zero, np.datetime64)]
    if part.origin is not None or not dates:
        return part
    (name, zero), start = dates[0], _span(part)[0]
    origin = zero + np.timedelta64(round(start * 1e9), "ns")
    return replace(part.shifted(-start), origin=origin, clock=f"{part.clock}, set by '{name}'")


def _in_one_zone(parts: list[Recording]) -> list[Recording]:
    """Local times, or times of day, beside UTC move by whole quarters of an hour, if they then overlap."""
    spans = [
        (part.origin - np.datetime64(0, "s")) / np.timedelta64(1, "s") + np.array(_span(part))
        for part in parts
        if part.origin is not None
    ]
    kinds = [(span[0] > _YEAR, part.is_utc) for part, span in zip(parts, spans, strict=True)]
    home, moved = spans[kinds.index(max(kinds))], []
    for part, span, kind in zip(parts, spans, kinds, strict=True):
        hours = round((home.mean() - span.mean()) / 900) / 4
        is_apart = kind != max(kinds) and not _overlap(home, span) and (abs(hours) <= 14 or not kind[0])
        if is_apart and part.origin is not None and _overlap(home, span + 3600 * hours):
            zone = (12 - hours) % 24 - 12
            message = f"Its times were taken as local, {zone:+g} h from the other files'."
            part = replace(part, origin=part.origin + np.timedelta64(round(3600 * hours), "s"))
            part = part.noting([note("clock_offset", "info", message)])
        moved.append(part)
    return moved


def _on_shared_clock(parts: list[Recording]) -> list[Recording]:
    """Dates, if every file has them. Otherwise the time column by which the files overlap most."""
    dated = [_dated(part) for part in parts]
    if all(part.origin is not None for part in dated):
        return _in_one_zone(dated)

    choices = [parts]
    for name in parts[0].anchors:
        zeros = [zero for part in parts if isinstance(zero := part.anchors.get(name), float)]
        if len(zeros) == len(parts):
            moved = (part.shifted(zero) for part, zero in zip(parts, zeros, strict=True))
            choices.append([replace(part, clock=f"{part.clock}, set by '{name}'") for part in moved])
    return max(choices, key=lambda choice: _overlap(*map(_span, choice)))


def _are_consecutive(pieces: list[Channel]) -> bool:
    pieces = sorted(pieces, key=lambda piece: piece.time[0])
    return all(a.time[-1] < b.time[0] and a.unit == b.unit for a, b in pairwise(pieces))


def _by_name(parts: Parts) -> dict[str, list[Channel]]:
    pieces = defaultdict(list)
    for _, part in parts:
        for channel in part.channels:
            pieces[channel.name].append(channel)
    return pieces


def _told_apart(parts: Parts, may_chain: bool = True) -> Parts:
    """Equal names at the same times are different sensors, and take the name of their file or group."""
    # pc.csv and thrust.csv, with one column each, are two sensors even if their clocks do not overlap.
    lone = {(p.channels[0].name, re.sub(r"\d+", "", label)) for label, p in parts if len(p.channels) == 1}
    labels = Counter(name for name, _ in lone)
    clashing = {
        name
        for name, pieces in _by_name(parts).items()
        if len(pieces) > 1 and not (may_chain and labels[name] < 2 and _are_consecutive(pieces))
    }
    wanted = [
        (index, c.name, label if len(part.channels) == 1 and label else f"{label}/{c.name}".lstrip("/"))
        for index, (label, part) in enumerate(parts)
        for c in part.channels
        if c.name in clashing
    ]
    others = [name for name in _by_name(parts) if name not in clashing]
    unique = made_unique([*others, *(new for _, _, new in wanted)])[len(others) :]
    names: dict[int, dict[str, str]] = defaultdict(dict)
    for (index, old, _), new in zip(wanted, unique, strict=True):
        names[index][old] = new
    return [(label, part.renamed(names[index])) for index, (label, part) in enumerate(parts)]


def merge(parts: Parts) -> Recording:
    """One recording of labelled parts. Dated parts line up by date, and consecutive pieces are chained."""
    parts = _told_apart(_on_common_origin(parts))
    channels: list[Channel] = []
    clocks: dict[tuple[int, float, float], np.ndarray] = {}
    for pieces in _by_name(parts).values():
        channel, *later = sorted(pieces, key=lambda piece: piece.time[0])
        if later:
            time, values = (
                np.concatenate([getattr(p, f) for p in (channel, *later)]) for f in ("time", "values")
            )
            channel = replace(channel, time=time, values=values)
        shared = clocks.setdefault((len(channel.time), channel.time[0], channel.time[-1]), channel.time)
        channels.append(replace(channel, time=shared) if np.array_equal(shared, channel.time) else channel)
    filled = [part for _, part in parts if part.channels]
    notes = {(n.kind, n.channels, n.message): n for _, part in parts for n in part.notes}
    return Recording(
        channels,
        list(notes.values()),
        "; ".join(dict.fromkeys(part.clock for part in filled if part.clock)),
        all(part.timed for part in filled),
        next((part.origin for part in filled if part.origin is not None), None),
        list(dict.fromkeys(doubt for part in filled for doubt in part.doubts)),
        filled[0].anchors if len(filled) == 1 else {},
        any(part.is_utc for part in filled),
        [name for part in filled for name in part.unused],
    )


def estimate_offset(reference: Channel, other: Channel) -> tuple[float, float]:
    """The seconds to add to `other`'s times so that its edges match `reference`'s, and their correlation."""
    from scipy import ndimage, signal

    known = [(c.time, c.values) for c in map(present, (reference, other))]
    if min(len(time) for time, _ in known) < 10:
        return 0.0, 0.0
    spans, steps = [np.ptp(time) for time, _ in known], [np.median(np.diff(time)) for time, _ in known]
    step = max(min(steps), max(spans) / _MOST_GRID_POINTS)
    width = min(max(2 * max(steps), min(spans) / 500) / step, 1000)
    first, second = (
        ndimage.gaussian_filter1d(
            np.interp(np.arange(time[0], time[-1], step), time, values - values[0]), width, order=1
        )
        for time, values in known
    )
    match = np.abs(signal.correlate(first, second))
    peak = int(np.argmax(match))
    if not match[peak] or peak in (0, len(match) - 1):
        return 0.0, 0.0
    left, top, right = match[peak - 1 : peak + 2]
    lag = peak - (len(second) - 1) + 0.5 * (left - right) / (left - 2 * top + right)
    offset = known[0][0][0] - known[1][0][0] + lag * step
    return float(offset), float(top / np.linalg.norm(first) / np.linalg.norm(second))


def _aligned(parts: Parts, names: Sequence[str]) -> Parts:
    parts = list(_told_apart(parts, may_chain=False))
    homes = {channel.name: (index, channel) for index, (_, p) in enumerate(parts) for channel in p.channels}
    (home, reference), *others = (homes[find_name("channel to align", name, homes)] for name in names)
    if max(Counter([home, *(index for index, _ in others)]).values()) > 1:
        raise InputError("align under [join] takes one channel from each file, not two from the same.")
    for index, channel in others:
        offset, correlation = estimate_offset(reference, channel)
        if correlation < _LEAST_CORRELATION:
            raise InputError(
                f"'{channel.name}' and '{reference.name}' share no clear event "
                f"(correlation {correlation:.2f}). Under [join], align other channels or give offsets."
            )
        label, part = parts[index]
        message = f"Added {offset:.6g} s to {label}, so that '{channel.name}' matches '{reference.name}'."
        found = note("clock_offset", "info", message, offset=offset, correlation=correlation)
        parts[index] = label, part.shifted(offset).noting([found])
    return parts


def _labels(paths: Sequence[Path]) -> list[str]:
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    return [f"{path.parent.name}/{stem}".lstrip("/") for path, stem in zip(paths, stems, strict=True)]


def _with_offsets(paths: Sequence[Path], recordings: Sequence[Recording], offsets: dict[str, float]) -> Parts:
    parts = list(_on_common_origin(list(zip(_labels(paths), recordings, strict=True))))
    for pattern, seconds in offsets.items():
        matches = [
            i for i, path in enumerate(paths) if pattern == parts[i][0] or fnmatch.fnmatch(path.name, pattern)
        ]
        if not matches:
            raise InputError(f"No joined file matches '{pattern}' in offsets under [join].")
        for index in matches:
            parts[index] = parts[index][0], parts[index][1].shifted(seconds)
    return parts


def _noted_as(label: str, part: Recording) -> Recording:
    notes = [n if n.channels else replace(n, message=f"{label}: {n.message}") for n in part.notes]
    return replace(part, notes=notes)


def join(files: dict[Path, Recording], settings: JoinSettings) -> Recording:
    """One recording of a test's files, with the clock offsets that the map gives or asks to estimate."""
    if len({part.timed for part in files.values()}) > 1:
        untimed = next(path for path, part in files.items() if not part.timed)
        why = next(iter(files[untimed].doubts), "It has no clock. Set rate under [time] in a channel map.")
        raise InputError(f"{untimed} cannot be joined. {why}")
    # Offsets may be meant between the clocks that the files have when they are read alone.
    choices = [_on_shared_clock(list(files.values())), *([list(files.values())] if settings.offsets else [])]
    moved = (_with_offsets(list(files), choice, settings.offsets) for choice in choices)
    parts = max(moved, key=lambda choice: _overlap(*(_span(part) for _, part in choice)))
    named = [(label, _noted_as(label, part)) for label, part in parts]
    joined = merge(_aligned(named, settings.align) if settings.align else named)
    if settings.align or settings.offsets:
        return joined
    is_chained = len(joined.channels) < sum(len(part.channels) for _, part in parts)
    if len({part.origin is None for _, part in parts}) > 1:
        message = "Only some of the files have dates, so their clocks may be any time apart."
    elif not is_chained and not _overlap(*(_span(part) for _, part in parts)):
        message = "The files do not overlap in time, so their clocks differ, or they are not one test."
    else:
        return joined
    starts = {label: _span(parts[0][1])[0] - _span(part)[0] for label, part in parts[1:]}
    offsets = ", ".join(f"{json.dumps(label)} = {seconds:.9g}" for label, seconds in starts.items())
    advice = " If they did not start together, align under [join] finds the offset from an event."
    candidates = "they started together", "align them on an event"
    return joined.doubting(
        Doubt("clock_offset", message + advice, candidates, f"[join]\noffsets = {{ {offsets} }}")
    )
