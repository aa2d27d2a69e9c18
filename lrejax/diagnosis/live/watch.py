"""`EngineWatch`: alarms and diagnoses from lines of text as they arrive, by the engine's model."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from threadpoolctl import ThreadpoolController

from lrejax.detection.live import SILENCE, Alarm, RowOrder, Troubles
from lrejax.detection.live_rows import RowReader
from lrejax.diagnosis.live.follower import Follower
from lrejax.diagnosis.live.monitor import Evidence
from lrejax.diagnosis.live.settings import LIVE
from lrejax.diagnosis.live.wiring import Wiring
from lrejax.diagnosis.ranking import NINETY, by_misfit
from lrejax.engine.engine import Engine
from lrejax.errors import InputError
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.hypothesis import Hypothesis, Kind

# Rows further apart than this (s) cannot follow a firing, and most likely have a clock in another unit.
_SLOWEST, _FIRST_ROWS = 0.5, 20


@dataclass(frozen=True)
class Diagnosed(Alarm):
    """A `deviation` with its first answer, or a `diagnosis`, which revises that. The best is first."""

    hypotheses: tuple[Hypothesis, ...]


class EngineWatch:
    """Give `feed` whatever lines are waiting. `score` is the latest, 1 being the threshold.

    `inputs`, `match` and `exclude` are as in `diagnose`. `start` is the time on the stream's clock at which
    the engine's schedules start, which is otherwise found from the commands or the first rise.
    """

    def __init__(
        self,
        engine: Engine,
        channels: ChannelMap | None = None,
        start: float | None = None,
        note: Callable[[str], None] = lambda message: None,
        *,
        inputs: Mapping[str, str] | None = None,
        match: Mapping[str, str] | None = None,
        exclude: Collection[str] = (),
    ) -> None:
        self._engine, self._start, self._note = engine, start, note
        self._inputs, self._match, self._exclude = inputs or {}, match or {}, exclude
        self.troubles, self._threads = Troubles(note), ThreadpoolController()
        self._reader = RowReader(None, np.nan, channels or ChannelMap(), self.troubles.report)
        self._order = RowOrder(SILENCE / 5, self.troubles.report)
        self._follower: Follower | None = None
        self._frame: list[tuple[float, np.ndarray]] = []
        self._latest = -np.inf
        self._first_times: list[float] = []
        self._told: Hypothesis | None = None
        self._agreed = -np.inf
        self.rows, self.alarms, self.score = 0, 0, 0.0

    @property
    def has_run(self) -> bool:
        """Whether any frame was compared with a running model."""
        return self._follower is not None and self._follower.has_run

    def feed(self, lines: Iterable[str]) -> list[Alarm]:
        """The alarms that begin in these lines, and the revisions of their answers."""
        times, rows = self._reader.read(lines)
        self._check_rate(times)
        alarms: list[Alarm] = []
        with self._threads.limit(limits=1, user_api="blas"):
            for time, row in zip(times.tolist(), rows, strict=True):
                follower = self._follower = self._follower or self._wired()
                if self._order.restarts(time):
                    self._frame, self._latest = [], -np.inf
                    self.troubles.restart()
                    follower.wait()
                for each in self._order.passed(time, row):
                    alarms += self._framed(follower, *each)
        self.alarms += sum(alarm.kind != "diagnosis" for alarm in alarms)
        return alarms

    def _check_rate(self, times: np.ndarray) -> None:
        self._first_times += times[: _FIRST_ROWS - len(self._first_times)].tolist()
        if (
            len(self._first_times) == _FIRST_ROWS
            and (step := np.median(np.diff(self._first_times))) > _SLOWEST
        ):
            raise InputError(
                f"Rows are {step:.3g} s apart, which is too slow to follow a firing. Give the unit of the "
                "time column in its title or in a channel map."
            )

    def _wired(self) -> Follower:
        wiring = Wiring(self._engine, self._reader.columns, self._inputs, self._match)
        self._note("Compiling the model. Rows that come meanwhile wait, and are not lost.")
        follower = Follower(wiring, self._exclude, self._start, self._note)
        drivers = ", ".join(wiring.names[path] for path in (*wiring.inputs, *wiring.commands))
        self._note(
            f"Watching {len(wiring.outputs)} channels, with {drivers or 'the schedules'} driving the model."
        )
        return follower

    def _framed(self, follower: Follower, time: float, row: np.ndarray) -> Iterator[Alarm]:
        """A frame is the mean of its rows. It is closed by the last row that is expected within it."""
        self.rows += 1
        before, self._latest = self._latest, time
        if self._frame and time > self._frame[0][0] + LIVE.frame:
            yield from self._closed(follower, time)
        self._frame.append((time, row))
        if 2 * time - before >= self._frame[0][0] + LIVE.frame * 0.999:
            yield from self._closed(follower, time)

    def _closed(self, follower: Follower, time: float) -> Iterator[Alarm]:
        times, rows = map(np.array, zip(*self._frame, strict=True))
        counts, self._frame = np.isfinite(rows).sum(axis=0), []
        mean = np.where(counts, np.nansum(rows, axis=0) / counts.clip(1), np.nan)
        names = [column.name for column in self._reader.columns]
        patience = np.where(np.isin(names, list(follower.wiring.names.values())), 2 * SILENCE, np.inf)
        yield from self.troubles.losses(names, np.array([time]), mean[None], patience)
        for evidence in follower.follow(float(times.mean()), mean):
            yield from self._judged(follower, time, evidence)

    def _judged(self, follower: Follower, time: float, evidence: Evidence) -> Iterator[Alarm]:
        self.score = float(evidence.gains.max()) / LIVE.threshold
        if self.score <= 1:
            if self._told and self.score < 0.2:
                self._note(f"The alarm is over at {time:g} s.")
                self._told = None
            return
        hypotheses = _ranked(follower, evidence)
        if self._told and _agrees(self._told, hypotheses[0]):
            self._agreed = time
        if self._told and time - self._agreed < LIVE.standing:
            return
        order = np.argsort(-evidence.departures)[: max(1, np.sum(evidence.departures > 3))]
        names = tuple(follower.wiring.names[follower.wiring.outputs[row]] for row in order)
        yield Diagnosed("diagnosis" if self._told else "deviation", time, self.score, names, hypotheses)
        self._told, self._agreed = hypotheses[0], time


def _agrees(told: Hypothesis, now: Hypothesis) -> bool:
    """Whether it names the same faults, at a size within a factor of 1.5."""
    names = ({x.fault for x in (best, *best.look_alikes)} for best in (told, now))
    return next(names) == next(names) and 1 / 1.5 < abs((now.size or 1) / (told.size or 1)) < 1.5


def _ranked(follower: Follower, evidence: Evidence) -> tuple[Hypothesis, ...]:
    """The best fault with its look-alikes, and the unknown."""
    hypotheses = []
    for name, size, error in zip(follower.bank.names, evidence.sizes.tolist(), evidence.errors, strict=True):
        error = NINETY * float(np.hypot(error, LIVE.size_error * size))
        kind: Kind = "sensor" if follower.library[name].kind == "sensor" else "hardware"
        hypotheses.append(
            Hypothesis(
                name, kind, 0.0, size, (size - error, size + error), evidence.onset, ramp=evidence.ramp
            )
        )
    temper = max(1.0, float(evidence.gains.max()) / LIVE.telling)
    logs = (evidence.gains - LIVE.explains * max(evidence.excess, 0.0)) / temper
    best, unknown = by_misfit(
        hypotheses, np.exp(logs - np.clip(logs.max() - 30, 0, None) - np.clip(logs.max() + 30, None, 0))
    )
    return (best, unknown) if best.probability >= unknown.probability else (unknown, best)
