"""The unit of a time column that states none, from how fast tests are logged and how long they last.

Each unit gets a cost, the negative logarithm of its posterior probability. The priors on the sampling step
and on the length of what happens in the log are log-normal. Units lie a factor of 60 or 1,000 apart, so
one of them usually wins by far.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrejax.telemetry.signals import quantile

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "day": 86_400.0}
TEN_TO_ONE = float(np.log(10))

_EPOCH = (9e8, 4.5e9)  # seconds since 1970 or, from LabVIEW, since 1904
_JUDGED_ROWS, _JUDGED_CHANNELS = 20_000, 64


@dataclass(frozen=True)
class _LogNormal:
    """`below` and `above` are its standard deviations on each side of the median, in decades."""

    median: float
    below: float
    above: float

    def cost(self, seconds: float) -> float:
        decades = np.log10(max(seconds, 1e-300) / self.median)
        return float(0.5 * (decades / (self.above if decades > 0 else self.below)) ** 2)


_STEP = _LogNormal(0.012, 0.9, 0.9)
_PULSE = _LogNormal(5.0, 0.75, 0.75)  # a burn or a flow, which returns to rest
_SPAN = _LogNormal(60.0, 1.0, 1.2)  # a log with no such pulse
_MINUTES = _LogNormal(60.0, np.inf, 0.4)  # a log that is timed in minutes or hours
_UPTIME = _LogNormal(3600.0, np.inf, 0.7)  # what a clock reads when the log starts
_MOST_FOR_UPTIME, _FOR_EPOCH = 5.0, -2.0
# What each unit costs for the way that its numbers are written.
_FRACTIONS = {"s": 0.0, "ms": 5.0, "us": 7.0, "ns": 9.0, "min": 3.5, "h": 5.0}
_STEPS_OF_ONE = {"s": 0.0, "ms": 2.5, "us": 7.0, "ns": 9.0}
_WHOLE_NUMBERS = {"s": 2.0, "ms": 0.0, "us": 1.0, "ns": 2.0}
# Loggers are set to round steps in seconds, and a step that is round in one unit is seldom so in another.
ROUND_STEPS = np.outer(10.0 ** np.arange(-10, 2), [1, 1.25, 2, 2.5, 4, 5, 8]).ravel()
_FOR_A_ROUND_STEP = -3.0


def is_epoch(seconds: float) -> bool:
    return _EPOCH[0] < seconds < _EPOCH[1]


def is_whole(stamps: np.ndarray) -> bool:
    return bool(np.all(np.abs(stamps - np.rint(stamps)) <= 1e-9 * np.minimum(np.abs(stamps), 1e3)))


def misfit(step: float, usual: np.ndarray = ROUND_STEPS) -> float:
    """How far a step lies from the nearest of the `usual` ones, as a share of it."""
    return float(np.abs(abs(step) / usual - 1).min())


def is_round(seconds: float) -> bool:
    return misfit(seconds) < 2e-3


def travel(stamps: np.ndarray) -> float:
    """How far a clock runs in all, without its restarts, wild stamps and longest pauses."""
    steps = np.abs(np.diff(stamps[np.isfinite(stamps)]))
    ticks = steps[steps > 0]
    return float(np.minimum(ticks, quantile(ticks, 0.95)).sum()) if len(ticks) else 0.0


def _pulse(stamps: np.ndarray, channels: Sequence[np.ndarray]) -> float | None:
    """How long the channels that leave their rest and return to it stay away, on the clock's own scale."""
    stride, lengths = len(stamps) // _JUDGED_ROWS + 1, []
    for values in channels[:_JUDGED_CHANNELS]:
        known = np.isfinite(values[::stride]) & np.isfinite(stamps[::stride])
        time, x = stamps[::stride][known], values[::stride][known]
        if len(x) < 20:
            continue
        away = np.abs(x - np.median(x[:3]))
        peak = np.sort(away)[-4]
        if peak > 20 * np.median(np.abs(np.diff(x))) and np.median(away[-3:]) < peak / 2:
            steps = np.abs(np.diff(time))
            steps = np.minimum(steps, np.percentile(steps[steps > 0], 95) if steps.any() else 0)
            lengths.append(steps[away[1:] > peak / 2].sum())
    return float(np.median(lengths)) if any(lengths) else None


def unit_costs(stamps: np.ndarray, channels: Sequence[np.ndarray]) -> dict[str, float]:
    """The units in order, the likeliest first. `stamps` has two or more different values."""
    known = stamps[np.isfinite(stamps)]
    span, pulse, steps = travel(known), _pulse(stamps, channels), np.abs(np.diff(known))
    written = _STEPS_OF_ONE if np.isclose(np.median(steps[steps > 0]), 1) else _WHOLE_NUMBERS
    costs, step = {}, float(steps.mean())
    for unit, cost in (written if is_whole(known) else _FRACTIONS).items():
        scale = SECONDS[unit]
        if scale > 1 and is_round(step):
            continue
        start = abs(float(np.median(known[:5]))) * scale
        costs[unit] = (
            cost
            + _STEP.cost(scale * span / len(steps))
            # In a log of many minutes, a spike of some milliseconds must not pass for the burn.
            + (_MINUTES.cost(scale * span) if scale > 1 else 0.0)
            + _FOR_A_ROUND_STEP * is_round(scale * step)
            + (_PULSE.cost(scale * pulse) if pulse else _SPAN.cost(scale * span))
            + (_FOR_EPOCH if is_epoch(start) else min(_UPTIME.cost(start), _MOST_FOR_UPTIME))
        )
    return dict(sorted(costs.items(), key=lambda entry: entry[1]))


def likely_units(stamps: np.ndarray, costs: dict[str, float]) -> list[str]:
    """The one unit that the costs settle on, or else the two that they leave.

    Seconds are what most people mean, so it takes longer odds to read fractions as anything else.
    """
    (best, least), (second, cost), *_ = costs.items()
    is_against_custom = second == "s" and not is_whole(stamps[np.isfinite(stamps)])
    return [best] if cost - least > TEN_TO_ONE * (1 + is_against_custom) else [best, second]


def from_hhmmss(seconds: np.ndarray) -> np.ndarray | None:
    """Seconds, if the numbers are a time of day without its colons: 135959.5 is followed by 140000.

    Digits before the hour count days. Within one minute such a clock is as good as seconds.
    """
    if np.any(seconds[:: len(seconds) // 1000 + 1] % 100 >= 60):
        return None
    known = seconds[np.isfinite(seconds)]
    steps = np.diff(known)
    turns = np.diff(known // 100) > 0
    if not turns.any() or turns.mean() > 0.2 or known.min() < 0 or not np.any(steps[~turns] > 0):
        return None
    if np.any((known % 100 >= 60) | (known // 100 % 100 >= 60) | (known // 10_000 % 100 >= 24)):
        return None
    # A pause that happens to span a multiple of 100 does not end on the dot.
    gaps = 60 - known[:-1][turns] % 100 + known[1:][turns] % 100
    if np.median(gaps) > 3 * steps[~turns].max():
        return None
    days = np.cumsum(np.diff(known // 1e6, prepend=known[0] // 1e6) != 0)
    days += np.cumsum(np.diff(known, prepend=known[0]) < -200_000)
    result = np.full(len(seconds), np.nan)
    result[np.isfinite(seconds)] = 86_400 * days + known // 10_000 % 100 * 3600 + known // 100 % 100 * 60
    return result + seconds % 100
