"""Times that a spreadsheet or MATLAB holds as days: 45321.5243 is a date, and 0.5243056 a time of day."""

from typing import Literal

import numpy as np

from lrejax.errors import InputError
from lrejax.telemetry.formats.clocks.time_units import ROUND_STEPS, misfit
from lrejax.telemetry.formats.parsing.columns import Column

REMEDY = 'Set unit = "day" or "s" under [time] in a channel map.'

_DAY = 86_400.0
# The count on 1970-01-01 in spreadsheets and in MATLAB, and the likely days since.
_DAY_NUMBERS, _LIKELY_DAYS = (25_569, 719_529), (4_400, 54_400)
_JUDGED_ROWS = 100_000
_FAST, _TOO_FAST = 4e-5, 4e-6
"""As seconds, these steps are 25 and 250 kHz. As days, they are 3.5 and 0.35 s."""

# The steps in seconds at which loggers are set to run, and those of the slower ones that write dates.
_ROUND_RATES = [*np.outer(2.0 ** np.arange(21), [1, 100, 1000, 3000, 11_025]).ravel(), 3e4, 6e4, 3e5, 6e5]
_USUAL_STEPS = np.append(ROUND_STEPS, np.reciprocal(_ROUND_RATES))
_DATED_STEPS = np.append(np.outer(10.0 ** np.arange(-5, 1), [1, 1.25, 2, 2.5, 4, 5]), [10, 15, 20, 30, 60])
_MINUTES = np.array([120.0, 300.0, 600.0])


def _day_number(value: float) -> int | None:
    """The count on 1970-01-01, if the value is a likely date."""
    return next((zero for zero in _DAY_NUMBERS if _LIKELY_DAYS[0] < value - zero < _LIKELY_DAYS[1]), None)


def is_date(column: Column) -> bool:
    """Whether the column only holds the day that goes with a time of day."""
    if column.name.lower() != "date" or not column.is_numbers or not len(column.values):
        return False
    return bool(_day_number(column.values[0]) and not np.any(column.values % 1 > 0))


def _over_midnight(values: np.ndarray) -> np.ndarray:
    if values.max() > 1:
        return values
    return values + np.cumsum(np.diff(values, prepend=values[0]) < -0.9)


def _step(values: np.ndarray, rows: np.ndarray) -> float:
    """The step from row to row, fitted to the rows at which the clock ticks, since stamps may be rounded."""
    ticks = np.flatnonzero(np.diff(values)) + 1
    if len(ticks) < 2:
        return float(values[-1] - values[0]) / rows[-1]
    return float(np.polyfit(rows[ticks], values[ticks] - values[0], 1)[0])


def reading_of(values: np.ndarray, name: str, stated: bool) -> Literal["days", "seconds", "doubtful"]:
    """What a clock's known values count, told by which reading gives a rate that a logger would be set to.

    `stated` says that they are known to be days. Days since a test began are then no dates, and "seconds"
    leaves them to be scaled like any other unit.
    """
    is_serial = _day_number(values[0]) is not None
    if not is_serial and not (0 <= values.min() < 1 and values.max() < 2):
        return "seconds"
    if stated or (is_serial and "date" in name.lower()):
        return "days"
    if len(values) < 2 or not np.any(values % 1):
        return "seconds"
    values = _over_midnight(values[:_JUDGED_ROWS])
    step, steps = abs(_step(values, np.arange(len(values)))), np.diff(values)
    usual = np.median(steps)
    if usual and np.mean(np.abs(steps - usual) < 1e-3 * abs(usual)) > 0.95:  # even, but for its gaps
        step = float(abs(usual))
    as_seconds, as_days = misfit(step, _USUAL_STEPS), misfit(step * _DAY, _DATED_STEPS)
    is_late = values.min() > 10 * np.ptp(values)
    if as_seconds < min(1e-3, as_days):
        return "doubtful" if is_late and step < _TOO_FAST else "seconds"
    if step >= _FAST:
        if as_days < 2e-4 and steps.all() and values.min() > 2 * step:
            return "days"
        return "doubtful" if min(as_days, misfit(step * _DAY, _MINUTES)) < 1e-2 else "seconds"
    if as_days < 5e-3 or is_serial or (is_late and step < _TOO_FAST):
        return "days"
    if is_late:
        raise InputError(
            f"'{name}' starts at {values[0]:.9g} and has no unit. It may be a time of day with a row every "
            f"{step * _DAY:.3g} s, as a spreadsheet holds one, or seconds at {1e-3 / step:.3g} kHz. {REMEDY}"
        )
    return "doubtful"


def _resolution(values: np.ndarray) -> float:
    """The last decimal place that was written, in seconds."""
    error = 2 * np.spacing(values.max())
    places = next((n for n in range(13) if np.abs(values.round(n) - values).max() <= error), 13)
    return _DAY * max(10.0**-places, error)


def _evened(seconds: np.ndarray, rows: np.ndarray, resolution: float) -> np.ndarray | None:
    """Even times, if the stamps depart from them by no more than their rounding."""
    step = _step(seconds, rows)
    usual = _DATED_STEPS[np.abs(step / _DATED_STEPS - 1).argmin()]
    fitting = (each for each in (usual, step) if np.ptp(seconds - each * rows) <= 1.05 * resolution)
    return next((each * rows for each in fitting if each > 0), None)


def to_seconds(values: np.ndarray, name: str) -> tuple[np.ndarray, np.datetime64, str]:
    """Seconds from the first stamp, its date, and a description. A time of day falls on 1970-01-01."""
    stamps, known = np.full(len(values), np.nan), np.flatnonzero(np.isfinite(values))
    days = _over_midnight(values[known])
    seconds, resolution = (days - days[0]) * _DAY, _resolution(days[:_JUDGED_ROWS])
    if np.count_nonzero(np.diff(days)) < min(2, len(days) - 1):
        raise InputError(
            f"'{name}' holds days, rounded to {resolution:.3g} s, which is too coarse to time its rows. "
            "Save it with more decimals or formatted as a time, or set rate under [time] in a channel map."
        )
    even = _evened(seconds, known - known[0], resolution) if len(days) > 2 and resolution < 10 else None
    stamps[known] = np.round(seconds if even is None else even, 6)
    origin = np.datetime64(round((days[0] - (_day_number(days[0]) or 0)) * _DAY * 1e6), "us")
    is_restored = even is not None and resolution > 1e-4
    rounding = f", rounded to {resolution:.3g} s and taken as even" if is_restored else ""
    return stamps, origin.astype("datetime64[ns]"), f"days in '{name}'{rounding}"
