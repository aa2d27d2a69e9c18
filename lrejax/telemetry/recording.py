"""What a reader hands back: channels as the file holds them, before the channel map is applied."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lrejax.errors import InputError
from lrejax.telemetry.finding import Finding, Severity
from lrejax.telemetry.run import Channel, Doubt, with_times

MAX_SAMPLES = 500_000_000
MAX_BYTES = 10 * 10**9


def check_size(samples: float, limit: int | None = None) -> None:
    if samples > (limit := limit or MAX_SAMPLES):
        raise InputError(
            f"It holds about {samples:,.0f} samples, and the limit is {limit:,}. "
            "Export the part around the firing, or fewer channels."
        )


def note(
    kind: str, severity: Severity, message: str, channels: Iterable[str] = (), **figures: float
) -> Finding:
    """A finding about a file, at no particular time."""
    return Finding(kind, severity, tuple(channels), None, None, message, figures)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Recording:
    """`origin` is the date of time zero, where the clock is a date.

    `anchors` has what the file's other clocks read at time zero, in seconds or as a date, so that joining can
    move to the one that the files share. `is_utc` is True where the dates are known not to be local.
    `unused` names the clocks and counters, which are no channels. The rest is as in `Run`.
    """

    channels: Sequence[Channel]
    notes: Sequence[Finding] = ()
    clock: str = ""
    timed: bool = True
    origin: np.datetime64 | None = None
    doubts: Sequence[Doubt] = ()
    anchors: Mapping[str, float | np.datetime64] = field(default_factory=dict)
    is_utc: bool = False
    unused: Sequence[str] = ()

    @property
    def date(self) -> np.datetime64 | None:
        """The date of time zero, by its own clock or by another in the file."""
        dates = (zero for zero in (self.origin, *self.anchors.values()) if isinstance(zero, np.datetime64))
        return next(dates, None)

    def noting(self, notes: Iterable[Finding]) -> "Recording":
        return replace(self, notes=[*notes, *self.notes])

    def doubting(self, doubt: Doubt) -> "Recording":
        return replace(self, doubts=[*self.doubts, doubt]).noting([note(doubt.kind, "warning", str(doubt))])

    def shifted(self, seconds: float) -> "Recording":
        """The same samples, each `seconds` later."""
        if seconds == 0:
            return self
        notes = [
            found
            if found.start is None or found.end is None
            else replace(found, start=found.start + seconds, end=found.end + seconds)
            for found in self.notes
        ]
        return replace(self, channels=with_times(self.channels, lambda time: time + seconds), notes=notes)

    def renamed(self, names: dict[str, str]) -> "Recording":
        channels = [channel.changed(name=names.get(channel.name, channel.name)) for channel in self.channels]
        notes = [replace(n, channels=tuple(names.get(name, name) for name in n.channels)) for n in self.notes]
        return replace(self, channels=channels, notes=notes)
