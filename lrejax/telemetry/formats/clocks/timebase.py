"""From the stamps in a file to times that increase: order, restarts and repeated stamps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lrejax.telemetry.finding import Finding
from lrejax.telemetry.recording import counted, note

_NEARBY_ROWS = 10
_SLOWEST_PACKETS = 1.5  # seconds; a longer wait between rows is a pause
_PACKET_SHARE = 0.1  # of the wait for the next packet, within which all of a packet's rows arrive


class Timebase(NamedTuple):
    """`rows` picks, in order, the row of the table that belongs to each time."""

    time: np.ndarray
    rows: np.ndarray | slice
    notes: list[Finding]


def _wild(stamps: np.ndarray, step: float) -> np.ndarray:
    """Marks each stamp that lies far outside its two neighbours, which are themselves in order."""
    before, after = np.r_[-np.inf, stamps[:-1]], np.r_[stamps[1:], np.inf]
    wild = (before <= after) & (np.maximum(before - stamps, stamps - after) > _NEARBY_ROWS * step)
    # Of two rows that are out of order at an end of the table, it is the outer one that is wild.
    wild[1] &= not wild[0]
    wild[-2] &= not wild[-1]
    if len(stamps) > 7:  # up to three in a row, after which the clock carries on as before
        usual = np.median(np.lib.stride_tricks.sliding_window_view(stamps, 7), axis=1)
        carries_on = np.abs(stamps[6:] - stamps[:-6]) < 3 * _NEARBY_ROWS * step
        wild[3:-3] |= carries_on & (np.abs(stamps[3:-3] - usual) > 3 * _NEARBY_ROWS * step)
    return wild


def _eventful(channels: Sequence[np.ndarray], starts: np.ndarray) -> int:
    """Of the recordings that begin at the rows `starts`, the one in which by far the most happens."""
    reach = np.zeros(len(starts))
    for values in channels:
        ranges = np.nan_to_num(np.fmax.reduceat(values, starts) - np.fmin.reduceat(values, starts))
        reach += ranges > 10 * np.sort(ranges)[-2]
    return int(reach.argmax())


def _repaired(
    stamps: np.ndarray, step: float, channels: Sequence[np.ndarray]
) -> tuple[np.ndarray, list[str]]:
    """Mends lone wild stamps, and carries time on over a clock's restart. NaN for a row with no place."""
    wild, stamps, done = _wild(stamps, step), stamps.copy(), []
    tame, inner = np.flatnonzero(~wild), np.flatnonzero(wild[1:-1]) + 1
    steps = np.diff(stamps[tame])
    restarts = (steps < -_NEARBY_ROWS * step) | ((steps < 0) & (stamps[tame[1:]] <= stamps[tame[0]]))
    if restarts.any():
        shifts = np.cumsum(np.r_[0, np.where(restarts, step - steps, 0)])
        starts = np.flatnonzero(np.r_[1, restarts])
        kept = _eventful(channels, tame[starts])
        stamps[tame] += shifts - shifts[starts[kept]]
        stamps[: tame[0]] -= shifts[starts[kept]]
        done.append(f"recording {kept + 1} of {len(starts)} keeps its own times, and the others adjoin it")
    if len(inner):
        stamps[inner] = np.interp(inner, tame, stamps[tame])
        done.append("lone wild stamps were placed between their neighbours")
    for end in (0, -1):
        is_inside = stamps[tame[0]] < stamps[end] < stamps[tame[-1]]
        if wild[end] and (not is_inside or stamps[end] in stamps[tame]):
            stamps[end] = np.nan
            done.append(f"the {'last' if end else 'first'} row was left out")
    return stamps, done


def _in_order(stamps: np.ndarray, channels: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, Finding]:
    steps, done = np.diff(stamps), list[str]()
    back = np.flatnonzero(steps < 0)
    is_shuffled = len(back) > max(0.1 * len(steps), 1)
    if not is_shuffled:
        stamps, done = _repaired(stamps, float(np.median(steps[steps > 0])), channels)
    if (np.diff(stamps) < 0).any():
        done.append("rows were sorted by time")
    rows = np.argsort(stamps, kind="stable")[: np.count_nonzero(np.isfinite(stamps))]
    places = np.nan_to_num(stamps[back], nan=stamps[rows[0]])
    message = f"Time runs backward in {counted(len(back), 'place')}: {'; '.join(done)}."
    start, end, figures = float(places.min()), float(places.max()), {"count": len(back)}
    return stamps[rows], rows, Finding("time_backward", "warning", (), start, end, message, figures)


def _packet_starts(stamps: np.ndarray) -> np.ndarray | None:
    """The first row of each packet, if rows come in bursts with nearly all of the time spent between them."""
    steps = np.diff(stamps)
    if len(steps) < 20 or 2 * np.count_nonzero(steps <= _PACKET_SHARE * 2 * steps.mean()) < len(steps):
        return None
    waits = steps[steps > steps.mean()]
    if len(waits) < 10 or (wait := np.median(waits)) > _SLOWEST_PACKETS:
        return None
    starts = np.flatnonzero(np.diff(stamps, prepend=-np.inf) > _PACKET_SHARE * wait)
    counts = np.diff(starts, append=len(stamps))
    # A stretch of faster sampling is one long packet among single rows, and its stamps are true.
    is_brief = stamps[starts + counts - 1] - stamps[starts] <= 2 * _PACKET_SHARE * wait
    return starts if counts[is_brief].sum() > 0.9 * len(stamps) else None


def _spread(stamps: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, Finding]:
    """Rows that share a stamp or a packet are spaced evenly up to the next. `starts` are the first rows."""
    counts = np.diff(starts, append=len(stamps))
    ticks = np.diff(stamps[starts])
    tick = float(np.median(ticks)) if len(ticks) else 1.0
    usual = float(np.median(counts[1:-1])) if len(counts) > 2 else counts.max()
    # A log starts late in its first tick and stops early in its last, so those two hold fewer rows.
    slots = counts.astype(float)
    slots[[0, -1]] = np.maximum(counts[[0, -1]], usual)
    place = np.arange(len(stamps), dtype=float) - np.repeat(starts, counts)
    place[: counts[0]] += slots[0] - counts[0]
    ticks = np.append(ticks, tick)
    lengths = np.where(ticks < 3 * tick, ticks, tick) if usual > 1 else np.minimum(ticks, tick)
    time = np.repeat(stamps[starts], counts) + place * np.repeat(lengths / slots, counts)
    repeats = len(stamps) - len(starts)
    message = f"{counted(repeats, 'row')} share a time stamp, and were spaced evenly over its {tick:.3g} s."
    return time, note("repeated_stamps", "info", message, count=repeats)


def _without_padding(stamps: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, list[Finding]]:
    """A buffer that was not filled leaves rows at either end whose stamps are zero, far from the others."""
    written = np.flatnonzero(stamps[rows])
    if len(written) < 10:
        return rows, []
    first, last = written[0], written[-1] + 1
    far = _NEARBY_ROWS * np.ptp(stamps[rows[first:last]]) / max(np.count_nonzero(np.diff(stamps[rows])), 1)
    first *= first > 1 and stamps[rows[first]] > far
    last = last if len(rows) - last > 1 and stamps[rows[last - 1]] > far else len(rows)
    if not (count := len(rows) - (last - first)):
        return rows, []
    message = f"Left out {counted(count, 'row')} at the ends, whose time is zero."
    return rows[first:last], [note("stray_lines", "warning", message, count=count)]


def timebase(stamps: np.ndarray, channels: Sequence[np.ndarray] = ()) -> Timebase:
    """Rows whose stamp is NaN are left out. The `channels` tell which of several recordings is the test."""
    if np.isfinite(stamps[:1]).all() and (stamps[1:] > stamps[:-1]).all() and _packet_starts(stamps) is None:
        return Timebase(stamps, slice(None), [])
    rows, notes = _without_padding(stamps, np.flatnonzero(np.isfinite(stamps)))
    steps = np.diff(stamps[rows])
    if np.count_nonzero(steps < 0) > 10 * np.count_nonzero(steps > 0):
        rows = rows[::-1]
    time = stamps[rows]
    if (np.diff(time) < 0).any():
        time, order, found = _in_order(time, [values[rows] for values in channels])
        rows = rows[order]
        notes.append(found)
    if (starts := _packet_starts(time)) is None:
        starts = np.flatnonzero(np.diff(time, prepend=-np.inf))
    if len(starts) < len(time):
        time, found = _spread(time, starts)
        notes.append(found)
    return Timebase(time, slice(None) if np.array_equal(rows, np.arange(len(stamps))) else rows, notes)
