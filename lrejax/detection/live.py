"""`Watch`: alarms from lines of text as they arrive, through late, missing and malformed rows."""

import codecs
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lrejax.detection.coverage import LEAST_READINGS
from lrejax.detection.fitted import Detector
from lrejax.detection.live_rows import Report, RowReader
from lrejax.detection.stream import Stream
from lrejax.detection.whitening import held
from lrejax.errors import InputError
from lrejax.telemetry.channel_map import ChannelMap

READ_BYTES = 1 << 16
LONGEST_LINE = 1 << 20
QUIET_FRAMES = 50
"""An alarm is over once this many frames in a row are below the threshold."""

LEAP = 5
"""A row more than this many intervals after the last is believed only if the next one follows it."""

RESTART_ROWS = 100
"""So many late rows in a row, themselves in order, mean that the clock has restarted."""

SILENCE, SILENT_READINGS = 0.5, (10, 50)
"""A channel is lost after this many seconds with no reading, kept between these counts of its readings."""

RATE_ROWS = 50
MOST_NOTES = 5


@dataclass(frozen=True)
class Alarm:
    """`kind` is `deviation`, `redline`, or `no_data` for `channels` that are lost, or none if all are."""

    kind: str
    time: float
    score: float
    channels: tuple[str, ...]


def waiting_lines(source: io.BufferedIOBase, encoding: str | None = None) -> Iterator[list[str]]:
    """The whole lines that have arrived, each time that any have. An endless line is cut short."""
    characters = codecs.getincrementaldecoder(encoding or "utf-8-sig")("replace")
    decoder, rest = io.IncrementalNewlineDecoder(characters, translate=True), ""
    while chunk := source.read1(READ_BYTES):
        *lines, rest = (rest[:LONGEST_LINE] + decoder.decode(chunk)).split("\n")
        yield lines
    yield (rest + decoder.decode(b"", final=True)).split("\n")


class Troubles(Counter[str]):
    """What was wrong with the rows, by kind, and which channels are lost. `note` hears of the first few."""

    def __init__(self, note: Callable[[str], None]) -> None:
        super().__init__()
        self._note = note
        self.restart()

    def restart(self) -> None:
        """Forgets when the channels were last heard, for a clock that starts again."""
        self._heard: np.ndarray | None = None
        self._lost = np.array(True)

    def report(self, kind: str, message: str) -> None:
        if kind:
            self[kind] += 1
        if self[kind] <= MOST_NOTES:
            self._note(message + f" Further {kind} are only counted." * (self[kind] == MOST_NOTES))

    def losses(
        self, channels: Sequence[str], times: np.ndarray, rows: np.ndarray, patience: float | np.ndarray
    ) -> list[Alarm]:
        """Alarms for channels that go `patience` seconds with no reading, in the next `rows[row, channel]`.

        A gap in the rows is a loss too, unless they have been that far apart from the start.
        """
        known = np.isfinite(rows)
        before = np.where(known[0], -np.inf, times[0]) if self._heard is None else self._heard
        heard = np.vstack([before, held(np.where(known, times[:, None], np.nan), before)])
        # As `[row, before or after its readings, channel]`. A gap shows only before them.
        lost = times[:, None, None] - np.stack([heard[:-1], heard[1:]], axis=1) > patience
        begins = (lost & ~np.insert(lost[:-1], 0, self._lost, axis=0)).any(axis=1)
        self._heard, self._lost = heard[-1], lost[-1]
        for _, channel in np.argwhere(begins & ~known):
            self.report("silent channels", f"{channels[channel]} has stopped giving readings.")
        return [
            Alarm("no_data", float(times[row]), np.nan, tuple(np.compress(begins[row], channels).tolist()))
            for row in np.flatnonzero(begins.any(axis=1))
        ]


class RowOrder:
    """Lets through rows in the order of their times, which are about `interval` apart."""

    def __init__(self, interval: float, report: Report) -> None:
        self._interval, self._report = interval, report
        self._last = self._last_late = -np.inf
        self._late_rows = 0
        self._leap: tuple[float, np.ndarray] | None = None

    def restarts(self, time: float) -> bool:
        """Whether the clock has gone back for good, so that a new run starts with this row."""
        if self._late_rows < RESTART_ROWS or time > self._last:
            return False
        self._report("clock restarts", f"The clock went back to {time:g} s. A new run starts there.")
        self._last, self._leap = -np.inf, None
        return True

    def passed(self, time: float, row: np.ndarray) -> list[tuple[float, np.ndarray]]:
        """The rows that this one lets through. One wrong time far ahead must not make all others late."""
        if time <= self._last:
            self._late_rows, self._last_late = self._late_rows * (time > self._last_late) + 1, time
            self._report("late rows", f"Left out the row at {time:g} s, which came after {self._last:g} s.")
            return []
        passed, leap, self._leap, self._late_rows = [], self._leap, None, 0
        if leap and leap[0] < time:
            self._report("gaps", f"No rows came from {self._last:g} to {leap[0]:g} s.")
            passed, self._last = [leap], leap[0]
        elif leap:
            self._report("early rows", f"Left out the row at {leap[0]:g} s, which came before {time:g} s.")
        if LEAP * self._interval < time - self._last < np.inf:
            self._leap = time, row
            return passed
        self._last = time
        return [*passed, (time, row)]


class Watch:
    """Give `feed` whatever lines are waiting: the more there are, the less each costs.

    `troubles` counts what was wrong with the rows, and `note` is told of the first few of each kind.
    """

    def __init__(
        self,
        detector: Detector,
        channels: ChannelMap | None = None,
        start: float | None = None,
        note: Callable[[str], None] = lambda message: None,
    ) -> None:
        self._detector, self._start, self._note = detector, start, note
        self._interval = detector.interval / detector.stride
        self.troubles = Troubles(note)
        report = self.troubles.report
        self._reader = RowReader(detector.channels, self._interval, channels or ChannelMap(), report)
        self._stream: Stream | None = None
        self._order, self._quiet, self._kind = RowOrder(self._interval, report), 0, ""
        self._first_times: list[float] = []
        intervals = np.array([signal.interval for signal in detector.signals])
        patience = np.clip(SILENCE, *np.multiply.outer(SILENT_READINGS, intervals))
        # A channel that good runs lacked for long stretches may be silent.
        self._patience = np.where(detector.coverage.shares > LEAST_READINGS, patience, np.inf)
        self._has_no_score = False
        self.rows = self.alarms = 0

    def feed(self, lines: Iterable[str]) -> list[Alarm]:
        """The alarms that begin in these lines."""
        alarms: list[Alarm] = []
        kept: list[tuple[float, np.ndarray]] = []
        times, rows = self._reader.read(lines)
        for time, row in zip(times.tolist(), rows, strict=True):
            if self._order.restarts(time):
                alarms += self._score(kept)
                kept, self._stream, self._kind = [], None, ""
                self.troubles.restart()
            kept += self._order.passed(time, row)
        return alarms + self._score(kept)

    def _score(self, kept: list[tuple[float, np.ndarray]]) -> list[Alarm]:
        if not kept:
            return []
        times, rows = zip(*kept, strict=True)
        self._check_rate(times)
        self._stream = self._stream or self._detector.stream(self._start, self._reader.units)
        self.rows += len(times)
        clock, scores = self._stream.push_block(times, rows)
        alarms, highest = [], np.fmax.reduce(scores, axis=1)
        for index, score in enumerate(highest.tolist()):
            kind = "" if score <= 1 else "deviation" if score > 1 else "no_data"
            self._quiet = 0 if kind else self._quiet + 1
            if kind and self._kind not in (kind, "deviation"):
                order = np.argsort(-scores[index], kind="stable")
                names = tuple(self._stream.channels[i] for i in order if scores[index, i] > 1)
                alarms.append(Alarm(kind, float(clock[index]), score, names))
                self._kind = kind
            elif self._kind and self._quiet == QUIET_FRAMES:
                self._note(f"The alarm is over at {clock[index]:g} s.")
                self._kind = ""
        has_no_score = np.append(self._has_no_score, np.isnan(highest))
        self._has_no_score = has_no_score[-1]
        for loss in self.troubles.losses(
            self._stream.channels, np.array(times), np.array(rows), self._patience
        ):
            if not has_no_score[np.searchsorted(clock, loss.time, "right")]:  # That has alarmed already.
                alarms.append(loss)
        self.alarms += len(alarms)
        return sorted(alarms, key=lambda alarm: alarm.time)

    def _check_rate(self, times: tuple[float, ...]) -> None:
        """Windows are counted in rows, so at another rate the limits would not hold."""
        if len(self._first_times) < RATE_ROWS:
            self._first_times += times[:RATE_ROWS]
            if len(self._first_times) >= RATE_ROWS:
                interval = np.median(np.abs(np.diff(self._first_times)))
                if not 1 / 1.5 < interval / self._interval < 1.5:
                    raise InputError(
                        f"Rows are {interval:.3g} s apart, and the good runs' were {self._interval:.3g} s. "
                        "Check the unit of the time column, or learn from logs of this rate."
                    )
