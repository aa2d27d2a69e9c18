"""From the stamps in a file to times that increase: order, restarts and repeated stamps."""

from typing import NamedTuple

import numpy as np

from lrejax.telemetry.finding import Finding
from lrejax.telemetry.recording import counted, note

_NEARBY_ROWS = 10


class Timebase(NamedTuple):
    """`rows` picks, in order, the row of the table that belongs to each time."""

    time: np.ndarray
    rows: np.ndarray | slice
    notes: list[Finding]


def _in_order(stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray, Finding]:
    """Drops lone wild stamps, carries time on over a clock's restart, and sorts the rest."""
    steps = np.diff(stamps)
    back = np.flatnonzero(steps < 0)
    rows, done = np.arange(len(stamps)), []
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
    first, last = back[0], back[-1]
    if len(back) <= max(0.1 * len(steps), 1):
        before, after = np.r_[-np.inf, stamps[:-1]], np.r_[stamps[1:], np.inf]
        outside = np.maximum(before - stamps, stamps - after)
        wild = (before <= after) & (outside > _NEARBY_ROWS * step)
        # At either end, of two rows out of order, it is the outer one that is wild.
        wild[1] &= not wild[0]
        wild[-2] &= not wild[-1]
        rows, stamps = rows[~wild], stamps[~wild]
        steps = np.diff(stamps)
        restarts = steps < -_NEARBY_ROWS * step
        restarts |= (steps < 0) & (stamps[1:] <= stamps[0])
        stamps = stamps + np.r_[0, np.cumsum(np.where(restarts, step - steps, 0))]
        done += [f"{counted(wild.sum(), 'row')} with a wild stamp left out"] if wild.any() else []
        done += ["later times continued from where the clock stepped back"] if restarts.any() else []
    start, end = sorted(stamps[np.minimum(np.searchsorted(rows, [first, last]), len(rows) - 1)].tolist())
    if (np.diff(stamps) < 0).any():
        order = np.argsort(stamps, kind="stable")
        rows, stamps = rows[order], stamps[order]
        done.append("rows sorted by time")
    message = f"Time runs backward in {counted(len(back), 'place')}: {'; '.join(done)}."
    return stamps, rows, Finding("time_backward", "warning", (), start, end, message, {"count": len(back)})


def _spread(stamps: np.ndarray) -> tuple[np.ndarray, Finding]:
    """Rows that share a stamp are spaced evenly over that tick of the clock."""
    starts = np.flatnonzero(np.diff(stamps, prepend=-np.inf))
    counts = np.diff(starts, append=len(stamps))
    ticks = np.diff(stamps[starts])
    tick = float(np.median(ticks)) if len(ticks) else 1.0
    usual = float(np.median(counts[1:-1])) if len(counts) > 2 else counts.max()
    # A log starts late in its first tick and stops early in its last, so those two hold fewer rows.
    slots = counts.astype(float)
    slots[[0, -1]] = np.maximum(counts[[0, -1]], usual)
    place = np.arange(len(stamps), dtype=float) - np.repeat(starts, counts)
    place[: counts[0]] += slots[0] - counts[0]
    time = stamps + place * np.repeat(np.minimum(np.append(ticks, tick), tick) / slots, counts)
    repeats = len(stamps) - len(starts)
    message = f"{counted(repeats, 'row')} repeat a time stamp, and were spaced evenly over its {tick:.3g} s."
    return time, note("repeated_stamps", "info", message, count=repeats)


def timebase(stamps: np.ndarray) -> Timebase:
    """Rows whose stamp is NaN are left out."""
    if np.isfinite(stamps[:1]).all() and (stamps[1:] > stamps[:-1]).all():
        return Timebase(stamps, slice(None), [])
    rows, notes = np.flatnonzero(np.isfinite(stamps)), []
    steps = np.diff(stamps[rows])
    if np.count_nonzero(steps < 0) > 10 * np.count_nonzero(steps > 0):
        rows = rows[::-1]
    time = stamps[rows]
    if (np.diff(time) < 0).any():
        time, order, found = _in_order(time)
        rows = rows[order]
        notes.append(found)
    if (np.diff(time) == 0).any():
        time, found = _spread(time)
        notes.append(found)
    return Timebase(time, slice(None) if np.array_equal(rows, np.arange(len(stamps))) else rows, notes)
