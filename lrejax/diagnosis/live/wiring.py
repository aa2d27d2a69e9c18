"""Which columns of a stream measure the engine and which drive it, and their values in the model's terms."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lrejax.engine.engine import Engine
from lrejax.errors import InputError
from lrejax.inference.cases import logged_commands
from lrejax.inference.logged_tanks import with_logged_tanks
from lrejax.inference.matching import Series, leading_path, pair_channels, sensor_on
from lrejax.inference.settings import TIMING
from lrejax.inference.zeros import resting_value, zeroed
from lrejax.simulation.inputs import in_si
from lrejax.telemetry.run import Channel, Run

# A line keeps so many points, which must reach back by a valve's delay.
_KNOTS = 32


class Wiring:
    """Of rows whose columns are the `channels`: the `outputs`, `inputs` and valve `commands`, as paths."""

    def __init__(
        self, engine: Engine, channels: Sequence[Channel], inputs: Mapping[str, str], match: Mapping[str, str]
    ) -> None:
        run = Run.from_channels("the rows", channels)
        engine = with_logged_tanks(engine, run, inputs, match)
        self.engine, self._channels = engine, channels
        paired, driving = pair_channels(engine, run, inputs, match)
        commands = logged_commands(engine, run, paired, inputs)
        self._paired = {path: name for path, name in paired.items() if path not in commands}
        self.names, order = self._paired | commands, list(run.channels)
        self._columns = {path: order.index(name) for path, name in self.names.items()}
        lead = leading_path(engine, [path for path in paired if path not in driving])
        self.outputs = sorted((path for path in paired if path not in driving), key=lambda x: (x != lead, x))
        self.inputs, self.commands = [path for path in driving if path not in commands], list(commands)
        self.sensors = tuple(sensor_on(engine, path) for path in self.outputs)
        self.scales = np.array([sensor.scale for sensor in self.sensors])
        self.resting = np.array([resting_value(engine, path) for path in self.outputs], float) / self.scales
        if np.isnan(self.resting).all():
            raise InputError(
                "No column shows whether the engine runs: a chamber's pressure, a flow or thrust."
            )
        self._to_si = {path: self._conversion(path, run[name]) for path, name in self._paired.items()}
        self._shut, self._open = dict.fromkeys(commands, 0.0), dict.fromkeys(commands, 0.0)
        self._lines: dict[str, deque[tuple[float, float]]] = {}

    def _conversion(self, path: str, channel: Channel, tare: float = 0.0) -> np.poly1d:
        probe = replace(channel, time=np.arange(2.0), values=np.arange(2.0) - tare)
        zero, one = in_si(self.engine, path, probe)[1]
        return np.poly1d([one - zero, zero])

    def zero(self, time: np.ndarray, rows: np.ndarray) -> list[str]:
        """Takes sensors' zeros and shut valves' commands from rows that end in a start. Gives notes."""
        raw = Run.from_channels(
            "the rows",
            [replace(x, time=time, values=column) for x, column in zip(self._channels, rows.T, strict=True)],
        )
        heard = {path: name for path, name in self._paired.items() if np.isfinite(raw[name].values).any()}
        run, notes = zeroed(self.engine, raw, heard)
        for path, name in heard.items():
            tare = float(np.nanmean(raw[name].values - run[name].values))
            self._to_si[path] = self._conversion(path, run[name], tare)
        for path in self.commands:
            values = raw[self.names[path]].values
            self._shut[path] = float(next(iter(values[np.isfinite(values)]), 0.0))
            self._open[path] = float(np.max(np.abs(np.nan_to_num(values - self._shut[path]))))
        return notes

    def readings(self, row: np.ndarray) -> np.ndarray:
        """The outputs, as shares of their sensors' scales."""
        return np.array([self._to_si[path](row[self._columns[path]]) for path in self.outputs]) / self.scales

    def position(self, path: str, row: np.ndarray) -> float:
        """A command from 0 to 1. Unless its unit says what fully open is, its highest value so far is."""
        channel, value = self._channels[self._columns[path]], row[self._columns[path]]
        travel = abs(value - self._shut[path])
        self._open[path] = np.fmax(self._open[path], travel)
        full = 100.0 if channel.unit == "%" else 1.0
        if (
            channel.unit not in ("%", "")
            or self._open[path] + abs(self._shut[path]) > (1 + TIMING.shut) * full
        ):
            planned = self.engine.schedules.get(path, (None, np.ones(1)))[1].max() * float(self.engine[path])
            value, full = travel, self._open[path] / planned or 1.0
        return 0.0 if value < TIMING.shut * full else float(np.minimum(value / full, 1.0))

    def record(self, time: float, row: np.ndarray) -> float:
        """Adds a frame to the lines that drive the model. Gives the largest change in a command."""
        values = {path: float(self._to_si[path](row[self._columns[path]])) for path in self.inputs}
        values |= {path: self.position(path, row) for path in self.commands}
        changes = [0.0]
        for path, value in values.items():
            line = self._lines.setdefault(path, deque(maxlen=_KNOTS))
            if np.isnan(value):
                value = line[-1][1] if line else float(self.engine[path]) * (path in self.inputs)
            changes += [abs(value - line[-1][1])] if line and path in self.commands else []
            if len(line) > 1 and line[-2][1] == line[-1][1] == value:
                line.pop()
            line.append((time, value))
        return max(changes)

    def lines(self, paths: Sequence[str]) -> dict[str, Series]:
        return {path: tuple(np.array(self._lines[path]).T) for path in paths}

    def forget(self) -> None:
        self._lines.clear()
