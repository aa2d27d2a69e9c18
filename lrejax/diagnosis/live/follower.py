"""One firing as it comes, frame by frame: it waits for the start, then runs the model beside the engine."""

import itertools
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import numpy as np

from lrejax.diagnosis.live.bank import Bank
from lrejax.diagnosis.live.monitor import Evidence, Monitor
from lrejax.diagnosis.live.settings import LIVE
from lrejax.diagnosis.live.wiring import Wiring
from lrejax.diagnosis.nuisance import Nuisance
from lrejax.diagnosis.signatures import is_whole, searched_faults, size_range
from lrejax.diagnosis.simulator import Simulator
from lrejax.inference.commands import Command, commanded_clock, driven
from lrejax.inference.matching import Series

# Of the frames before the start, so many are kept to take the zeros from.
_WAITING_FRAMES, _FIRST_FRAMES = 250, 6
_LONGEST_STRIDE = 0.1  # s
Frame = tuple[float, np.ndarray]


class Follower:
    """`start` is the time on the stream's clock at which the engine's schedules start, if that is known."""

    def __init__(
        self, wiring: Wiring, exclude: Collection[str], start: float | None, note: Callable[[str], None]
    ) -> None:
        self.wiring, self._start, self._note = wiring, start, note
        engine = wiring.engine
        # A logged command may be a step, which the valve follows as fast as the file's schedule would.
        steps = {path: Command("", (np.zeros(1), np.zeros(1)), True, True) for path in wiring.commands}
        self._engine = replace(driven(engine, steps, 0.0), schedules=engine.schedules)
        self._inputs = {path: (np.zeros(1), np.full(1, float(engine[path]))) for path in wiring.inputs}
        self._schedules = {path: (np.zeros(1), np.ones(1)) for path in wiring.commands} | engine.schedules
        simulator = Simulator(
            replace(self._engine, schedules=self._schedules), wiring.sensors, "rest", self._inputs
        )
        self.library = searched_faults(simulator, exclude)
        self._nuisance = Nuisance(engine, wiring.sensors, wiring.inputs)
        self.bank = Bank(simulator, self._nuisance, self.library)
        self._rehearse()
        self.has_run = False
        self.wait()

    def _rehearse(self) -> None:
        """Fires the model as scheduled until each channel has started, and the lead has levelled off."""
        times, rises = np.arange(LIVE.frame, float(self._engine.design.times[-1]), 2 * LIVE.frame), []
        for time in times:
            readings = self.bank.advance(time, self._schedules, self._inputs).readings
            rises.append(np.nan_to_num(readings - self.wiring.resting))
        started = np.array(rises) > LIVE.started
        self._starts = np.where(started.any(axis=0), times[started.argmax(axis=0)] - LIVE.frame, np.nan)
        power = np.max(rises, axis=1) if np.isnan(self.wiring.resting[0]) else np.array(rises)[:, 0]
        self._mainstage = float(np.median(times[power >= 0.9 * np.quantile(power, 0.9)]))

    def wait(self) -> None:
        """For the next start."""
        self._waiting: deque[Frame] = deque(maxlen=_WAITING_FRAMES)
        self._monitor: Monitor | None = None
        self._commanded_at, self._has_started = np.inf, False

    def follow(self, time: float, row: np.ndarray) -> Iterator[Evidence]:
        """The evidence after this frame, if the engine runs. At the start, also that of earlier frames."""
        if self._monitor is not None:
            yield from self._advance(time, row)
            return
        self._waiting.append((time, row))
        # A slow channel has no reading in most frames.
        earliest = np.array([x for _, x in itertools.islice(self._waiting, _FIRST_FRAMES)])
        first = earliest[np.isfinite(earliest).argmax(axis=0), np.arange(row.size)]
        if len(self._waiting) == _FIRST_FRAMES and self._rise(first) > LIVE.started:
            self._join(time, np.where(np.isnan(row), first, row))
        elif (origin := self._origin(time, first, row)) is not None:
            self._begin(origin, self._schedules, min(0.0, self._waiting[0][0] - origin - LIVE.frame))
            for frame in self._waiting:
                yield from self._advance(*frame)

    def _rise(self, row: np.ndarray) -> float:
        """How far a typical channel lies above its rest, or NaN if none that would show it has a reading."""
        rises = self.wiring.readings(row) - self.wiring.resting
        return float(np.median(rises[np.isfinite(rises)])) if np.isfinite(rises).any() else np.nan

    def _origin(self, time: float, first: np.ndarray, row: np.ndarray) -> float | None:
        """When the schedules started, once the frames show a start: by the commands, or else by the rise."""
        wiring = self.wiring
        started = (wiring.readings(row) - wiring.readings(first) > LIVE.started) & np.isfinite(self._starts)
        if any(
            wiring.position(path, row) - wiring.position(path, first) > LIVE.started
            for path in wiring.commands
        ):
            self._commanded_at = min(self._commanded_at, time)
        else:
            self._commanded_at = np.inf
        expected = np.fmin(self._commanded_at, np.inf if self._start is None else self._start)
        if not started.any() and not time > expected + np.nanmin(self._starts, initial=np.inf) + LIVE.overdue:
            return None
        times, rows = map(np.array, zip(*self._waiting, strict=True))
        for note in wiring.zero(times, rows):
            self._note(note)
        lines = {
            path: (times, np.array([wiring.position(path, x) for x in rows])) for path in wiring.commands
        }
        moved = {path: Command("", x, True, True) for path, x in lines.items() if x[1][-1] > x[1][0]}
        if self._start is not None or not (moved or started.any()):
            return self._start
        return (
            commanded_clock(self._engine, moved)[0]
            if moved
            else time - float(np.median(self._starts[started]))
        )

    def _begin(self, origin: float, schedules: dict[str, Series], first: float) -> None:
        self._zero, self._planned = origin, schedules
        self.wiring.forget()
        self.bank.rest(first)
        faults = [self.library[name] for name in self.bank.names]
        ranges = np.array([(0.5, 1.5) if is_whole(fault) else size_range(fault) for fault in faults])
        self._monitor = Monitor(self._nuisance, len(self.wiring.sensors), ranges)

    def _join(self, time: float, row: np.ndarray) -> None:
        """The model is brought to its mainstage, and its schedules then hold still."""
        self._note("The engine is already running, so the model holds any command that is not logged.")
        held = {
            path: (
                np.append(t[t < self._mainstage], self._mainstage),
                np.append(x[t < self._mainstage], np.interp(self._mainstage, t, x)),
            )
            for path, (t, x) in self._schedules.items()
        }
        self._begin(time - 2 * self._mainstage, held, 0.0)
        self.wiring.record(0.0, row)
        for moment in np.arange(LIVE.frame, 2 * self._mainstage, LIVE.frame):
            schedules = held if moment < self._mainstage else self._driven()
            self.bank.advance(moment, schedules, self.wiring.lines(self.wiring.inputs))

    def _driven(self) -> dict[str, Series]:
        lines = self.wiring.lines(self.wiring.commands)
        return self._planned | {path: (t, x / float(self._engine[path])) for path, (t, x) in lines.items()}

    def _planned_rate(self, now: float) -> float:
        """How fast the schedules that are not logged move, about now. Their clock is known only roughly."""
        times, logged = now + LIVE.clock_error * np.linspace(-1, 1, 5), self.wiring.names
        lines = (np.interp(times, *line) for path, line in self._planned.items() if path not in logged)
        return max((np.abs(np.gradient(x, times)).max() for x in lines), default=0.0) * LIVE.unlogged

    def _advance(self, time: float, row: np.ndarray) -> Iterator[Evidence]:
        wiring, now = self.wiring, time - self._zero
        if self._monitor is None or (step := now - self.bank.time) <= 0:
            return
        commanded = max(wiring.record(now, row) / step, self._planned_rate(now))
        # A gap in the rows is crossed in several strides, since each may take only so many steps.
        for moment in np.linspace(self.bank.time, now, int(step / _LONGEST_STRIDE) + 2)[1:]:
            expected = self.bank.advance(moment, self._driven(), wiring.lines(wiring.inputs))
        rises = (expected.readings - wiring.resting)[np.isfinite(wiring.resting)]
        running = bool(rises[0] > LIVE.running)
        if self._has_started and not running:
            if self._rise(row) < LIVE.running:
                self._note(f"The firing is over at {time:g} s. Waiting for the next.")
                self._start = None
                self.wait()
            return
        self._has_started, self.has_run = running, self.has_run or running
        if np.isfinite(readings := wiring.readings(row)).any():
            evidence = self._monitor.update(time, step, readings, expected, commanded, running)
            yield from [evidence] * running
