"""Several firings side by side: each on a clock that starts at its ignition, and in the first one's units."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lrejax.detection.review.firing import review
from lrejax.detection.review.results import FIGURE_TITLES, Burn
from lrejax.errors import InputError
from lrejax.telemetry.finding import Finding
from lrejax.telemetry.quality import assess
from lrejax.telemetry.run import Run
from lrejax.units import convert

LEAD, LAG = 2.0, 3.0


@dataclass(frozen=True, eq=False)
class Firing:
    """One burn of a log. `run` is its stretch of the log, with time counted from `origin` on the log's clock.

    A log with no burn is kept whole, with `burn` None, and its `origin` is its first sample.
    """

    label: str
    run: Run
    origin: float
    burn: Burn | None
    findings: tuple[Finding, ...]


def _from(run: Run, origin: float, start: float, end: float) -> Run:
    part = run.window(start, end)
    clocks: dict[int, np.ndarray] = {}
    channels = {}
    for name, channel in part.channels.items():
        key = id(run[name].time)
        if key not in clocks:
            clocks[key] = np.round(channel.time - origin, 9)
        channels[name] = replace(channel, time=clocks[key], values=channel.values.copy())
    return replace(part, channels=channels)


def _concerns(finding: Finding, burn: Burn, lead: float) -> bool:
    """A redline may be broken before ignition or after shutdown. Any other finding begins in its burn."""
    if finding.start is None:
        return True
    start, end = burn.span
    if finding.kind == "redline" and finding.end is not None:
        return finding.start <= end + LAG and finding.end >= start - lead
    return start - 0.1 <= finding.start <= end + 0.1


def _firings_of(run: Run) -> Iterable[Firing]:
    seen = review(run, assess(run))
    if not seen.burns:
        origin = min(float(channel.time[0]) for channel in run.channels.values() if channel.time.size)
        yield Firing(run.name, _from(run, origin, -np.inf, np.inf), origin, None, seen.findings)
    for number, burn in enumerate(seen.burns, 1):
        origin, end = burn.span
        lead = LEAD + burn.performance.get("valve_delay", 0.0)
        label = run.name if len(seen.burns) == 1 else f"{run.name} burn {number}"
        findings = tuple(finding for finding in seen.findings if _concerns(finding, burn, lead))
        yield Firing(label, _from(run, origin, origin - lead, end + LAG), origin, burn, findings)


def compare(runs: Iterable[Run]) -> list[Firing]:
    """Every burn of these runs, each with a label of its own."""
    firings, seen = [], Counter[str]()
    for firing in (firing for run in runs for firing in _firings_of(run)):
        seen[firing.label] += 1
        count = seen[firing.label]
        firings.append(replace(firing, label=f"{firing.label} ({count})") if count > 1 else firing)
    return firings


def _rows(title: str, readings: Sequence[tuple[float, str] | None]) -> list[tuple[str, str, list[float]]]:
    """One row in the first reading's unit, and another for each unit that does not convert to it."""
    rows: dict[str, list[float]] = {}
    for column, reading in enumerate(readings):
        if reading is None:
            continue
        value, own = reading
        for unit in [*rows, own]:
            try:
                converted = float(convert(value, own, unit))
            except InputError:
                continue
            rows.setdefault(unit, [np.nan] * len(readings))[column] = converted
            break
    return [(title, unit, values) for unit, values in rows.items()]


def performance_table(firings: Sequence[Firing]) -> list[tuple[str, str, list[float]]]:
    """(figure, unit, a value for each firing), NaN where a firing's channels do not give the figure."""
    table = []
    for name, title in FIGURE_TITLES.items():
        readings = [
            (burn.performance[name], burn.units[name]) if burn and name in burn.performance else None
            for burn in (firing.burn for firing in firings)
        ]
        if name == "overshoot":
            readings = [reading and (100 * reading[0], "%") for reading in readings]
        table += _rows(title, readings)
    return table
