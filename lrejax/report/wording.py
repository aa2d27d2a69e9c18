"""Findings, times and figures in words, the same in a report and in the terminal."""

import math
from collections.abc import Collection, Iterable, Sequence

from lrejax.report.page import Badge, Tone, number
from lrejax.telemetry.finding import Finding, Skipped
from lrejax.telemetry.run import Doubt, Run

# The worst comes first.
VERDICTS: dict[str, tuple[str, Tone]] = {
    "anomalous": ("Anomalous", "bad"),
    "not_reviewed": ("Not reviewed", "warn"),
    "nominal": ("Nominal", "good"),
    "no_firing": ("No firing", "plain"),
}
# The failure modes whose size is no share.
_SIZE_UNITS = {
    "late": (1000, " ms"),
    "late_ignition": (1000, " ms"),
    "leak": (1, " mm²"),
    "ullage_leak": (1, " mm²"),
    "off_center": (1000, " mrad"),
}
_TONES: dict[str, Tone] = {"critical": "bad", "warning": "warn", "info": "plain"}


def words(name: str) -> str:
    return {"cstar": "c*"}.get(name, name.replace("_", " "))


def listed(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def titled(name: str, unit: str | None) -> str:
    return f"{name} [{unit}]" if unit else name


def drawn_unit(unit: str) -> tuple[str, float]:
    """The unit in which a drawing gives an SI quantity, and the factor that takes it there."""
    return {"m^2": ("mm²", 1e6), "m^3": ("cm³", 1e6), "Pa": ("bar", 1e-5)}.get(unit, (unit, 1.0))


def percent(share: float, digits: int = 1) -> str:
    return f"{share:.{digits}%}" if math.isfinite(share) else "–"


def size_unit(fault: str) -> tuple[float, str]:
    """The factor and the unit with which a fault's size is shown."""
    return _SIZE_UNITS.get(fault.rpartition(".")[2], (100, "%"))


def worst_verdict(verdicts: Collection[str]) -> tuple[str, Tone]:
    return next(shown for verdict, shown in VERDICTS.items() if verdict in verdicts)


def badge(finding: Finding) -> Badge:
    return Badge(finding.severity, _TONES[finding.severity])


def moment(time: float | None, timed: bool = True) -> str:
    if time is None:
        return "–"
    return f"{time:.3f}" if timed else f"{time:.0f}"


def instant(time: float, run: Run) -> str:
    """A time with its unit, which is the sample or the clock's own where the run is not timed."""
    return f"{moment(time)} s" if run.timed else f"{'' if run.doubts else 'sample '}{time:.0f}"


def remedies(doubt: Doubt, no_burn: str = "the test's kind as cold_flow") -> list[str]:
    """What settles a doubt, a line at a time. `no_burn` is how the reader says that nothing burned."""
    if not doubt.remedy.startswith("["):
        return [f"Give {doubt.remedy}."] if doubt.remedy else []
    lines = [f"Candidates: {', '.join(doubt.candidates)}. For the first, put this in a channel map:"]
    lines += [f"    {line}" for line in doubt.remedy.splitlines()]
    return lines + [f"If nothing burned, give {no_burn}."] * (doubt.kind == "role")


def when(finding: Finding, timed: bool = True) -> str:
    start, end = moment(finding.start, timed), moment(finding.end, timed)
    return start if finding.end is None or start == end else f"{start} to {end}"


def described(finding: Finding, run: Run) -> str:
    """The message, after the names of its channels unless it gives them itself or is about the whole log."""
    is_named = any(finding.message.startswith(f"{name} ") for name in finding.channels)
    names = "" if is_named or len(finding.channels) == len(run.channels) > 1 else listed(finding.channels)
    return f"{names}: {finding.message}" if names else finding.message


def figure(name: str, value: float, unit: str) -> str:
    if name == "overshoot":
        return f"{value:.0%}"
    if unit == "s" and name != "specific_impulse":
        return f"{value:.3f} s" if abs(value) >= 0.01 else f"{1000 * value:.2g} ms"
    if unit == "Pa" and abs(value) >= 1e5:
        return f"{number(value / 1e6)} MPa"
    if unit in ("N", "N·s") and abs(value) >= 1e4:
        return f"{number(value / 1e3)} k{unit}"
    return f"{number(value)} {unit if unit != '1·s' else '× s'}".rstrip()


def by_reason(skipped: Iterable[Skipped]) -> list[tuple[str, str]]:
    """(checks, reason), with the checks that share a reason on one line."""
    checks: dict[str, list[str]] = {}
    for item in skipped:
        checks.setdefault(item.reason, []).append(words(item.check))
    return [(", ".join(names), reason) for reason, names in checks.items()]
