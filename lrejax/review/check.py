"""Everything that can be said of one run: its data quality, the firing review and a detector's view."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from lrejax.errors import InputError, unknown_name
from lrejax.review import Burn, Review, review
from lrejax.storage import PathLike
from lrejax.telemetry.burns.activity import Activity, Kind
from lrejax.telemetry.finding import Finding, Skipped
from lrejax.telemetry.quality import assess
from lrejax.telemetry.run import Doubt, Run
from lrejax.telemetry.trace import Span

if TYPE_CHECKING:
    import pandas as pd

    from lrejax.detection.fitted import Detector
    from lrejax.detection.results import Detection
    from lrejax.telemetry.channel_map import ChannelMap

Verdict = Literal["nominal", "anomalous", "no_firing", "not_reviewed"]
_LISTS = ("burns", "findings", "quality", "skipped", "doubts")
_KEYS = ("verdict", "kind", *_LISTS)


@dataclass(frozen=True, eq=False, repr=False)
class Check(Mapping[str, Any]):
    """`findings` are about the hardware and decide the verdict; `quality` is about the data and does not.

    `doubts` are what the log leaves open, each with what settles it. `detection` holds the detector's scores
    and bands, and `notes` what it said in learning. As a mapping it has the keys of `to_json`, but for `log`.
    """

    run: Run
    burns: tuple[Burn, ...]
    findings: tuple[Finding, ...]
    quality: tuple[Finding, ...]
    skipped: tuple[Skipped, ...]
    activity: Activity
    doubts: tuple[Doubt, ...] = ()
    detection: "Detection | None" = None
    notes: tuple[str, ...] = ()

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __getitem__(self, key: str) -> Any:
        if key not in _KEYS:
            raise KeyError(key)
        return getattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)

    def __repr__(self) -> str:
        return f"<Check of {self.run.name}: {self.verdict}. {self.summary}>"

    @property
    def kind(self) -> Kind | None:
        """What kind of test it was, or None where the log cannot tell."""
        return self.activity.kind

    @property
    def flows(self) -> tuple[Span, ...]:
        """The (start, end) of each stretch in which propellant flowed, lit or not."""
        return self.activity.flows

    @property
    def anomalies(self) -> list[Finding]:
        """The findings that make the run anomalous: critical ones first, and each group in order of time."""
        serious = (finding for finding in self.findings if finding.severity != "info")
        return sorted(serious, key=lambda finding: finding.severity != "critical")

    @property
    def verdict(self) -> Verdict:
        """A detector's good runs settle what the log alone leaves open."""
        if self.anomalies:
            return "anomalous"
        if self.detection:
            return self.detection.verdict
        return "not_reviewed" if self.doubts else "nominal" if self.burns else "no_firing"

    @property
    def summary(self) -> str:
        """The reason for the verdict, in a sentence or two."""
        count = len(self.burns)
        burns = {0: "", 1: "One burn. "}.get(count, f"{count} burns. ")
        if self.verdict == "not_reviewed":
            return burns + (self.detection.skipped[0].reason if self.detection else self.doubts[0].message)
        if self.verdict == "no_firing":
            return next(skipped.reason for skipped in self.skipped if skipped.check == "firing_review")
        if self.verdict == "nominal":
            compared = "It stays with the good runs." if self.detection else "The review finds nothing wrong."
            return burns + compared
        in_order = sorted(self.anomalies, key=lambda finding: finding.start or 0.0)
        kinds = dict.fromkeys(f.kind.replace("_", " ") for f in in_order if f.kind != "deviation")
        found = f"Found: {', '.join(kinds)}. " if kinds else ""
        departure = next((finding for finding in in_order if finding.kind == "deviation"), None)
        if departure:
            time = f"{departure.start:.2f} s" if self.run.timed else f"sample {departure.start:.0f}"
            found += f"It leaves the good runs at {time}, in {', '.join(departure.channels[:3])}."
        opening = "A cold flow. " if not count and not self.detection and self.kind == "cold_flow" else burns
        return (opening + (found or "It leaves the good runs.")).rstrip()

    def to_json(self) -> dict[str, Any]:
        return {
            "log": self.run.name,
            "verdict": self.verdict,
            "kind": self.kind,
            "burns": [burn.to_json() for burn in self.burns],
            "findings": [finding.to_json() for finding in self.findings],
            "quality": [finding.to_json() for finding in self.quality],
            "skipped": [skipped.to_json() for skipped in self.skipped],
            "doubts": [asdict(doubt) for doubt in self.doubts],
        }

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each finding, with a column for each of their figures."""
        import pandas as pd

        rows = [{**f.to_json(), "channels": ", ".join(f.channels)} for f in self.findings]
        columns = ["kind", "severity", "channels", "start", "end", "message"]
        return pd.DataFrame(rows, columns=None if rows else columns).rename_axis("finding")

    def to_xarray(self) -> Any:
        """The channels along `time`, with `burning` and `anomalous` as masks beside them."""
        table = self.run.to_xarray().assign_attrs(verdict=self.verdict)
        time = table["time"].values
        for name, spans in self._spans().items():
            starts, ends = np.reshape(spans, (-1, 2)).T[..., None]
            table.coords[name] = "time", ((time >= starts) & (time <= ends)).any(axis=0)
        return table

    def plot(self, *names: str) -> Any:
        """As `Run.plot`, with the burns in grey and the anomalies in red."""
        figure = self.run.plot(*names).update_layout(title=f"{self.run.name}: {self.verdict}")
        for colour, spans in zip(("grey", "red"), self._spans().values(), strict=True):
            for start, end in spans:
                figure.add_vrect(start, end, fillcolor=colour, line_color=colour, opacity=0.15)
        return figure

    def _spans(self) -> dict[str, list[Span]]:
        timed = [(f.start, f.end) for f in self.anomalies if f.start is not None and f.end is not None]
        return {"burning": [burn.span for burn in self.burns], "anomalous": timed}


def unreadable(log: str, reason: str) -> dict[str, Any]:
    """As `Check.to_json`, for a log that could not be read."""
    nothing: dict[str, Any] = {key: [] for key in _LISTS}
    skipped = [Skipped("firing_review", reason).to_json()]
    return {"log": log, "verdict": "not_reviewed", "kind": None, **nothing, "skipped": skipped}


def _is_part_of(flaw: Finding, pop: Finding) -> bool:
    return flaw.kind == "spike" and abs((flaw.start or 0.0) - (pop.start or 0.0)) < 0.1


def _beside(detection: "Detection", seen: Review) -> tuple[Finding, ...]:
    """The review's findings, given what a detector says.

    Its rules hold for a chamber pressure or a thrust. Where only a shape suggests that a channel is one, a
    run that is like the good ones is better evidence. A redline is the user's own, and still holds.
    """
    choices = [choice for burn in seen.burns for choice in burn.channels.values()]
    if detection.verdict != "nominal" or not choices or not all(choice.by_shape for choice in choices):
        return seen.findings
    return tuple(x if x.kind == "redline" else replace(x, severity="info") for x in seen.findings)


def check(
    run: Run, detector: "Detector | None" = None, *, kind: Kind | None = None, throttled: bool = False
) -> Check:
    """Reviews a run and, given a detector, compares it with the good runs that the detector learnt from.

    Where the log cannot tell, `kind` says what the test was, and `throttled` that its steps were planned.
    """
    if kind not in (None, *get_args(Kind)):
        raise unknown_name("kind of test", str(kind), get_args(Kind))
    if not any(np.isfinite(channel.values).any() for channel in run.channels.values()):
        raise InputError(f"{run.name} holds no readings to check.")
    flaws = assess(run)
    seen = review(run, flaws, kind, throttled)
    pops = [finding for finding in seen.findings if finding.kind == "pop"]
    quality = tuple(flaw for flaw in flaws if not any(_is_part_of(flaw, pop) for pop in pops))
    cast = seen.activity.roles.applied_to(run) if seen.burns else run
    if detector is None:
        alone = Skipped("deviation", "No good runs to compare with. Give some, or a detector fitted on them.")
        return Check(
            cast, seen.burns, seen.findings, quality, (*seen.skipped, alone), seen.activity, seen.doubts
        )
    detection = detector.check(run)
    found = (*_beside(detection, seen), *detection.findings)
    findings = tuple(sorted(found, key=lambda finding: finding.start or 0.0))
    quality, skipped = quality + detection.quality, seen.skipped + detection.skipped
    return Check(run, seen.burns, findings, quality, skipped, seen.activity, (), detection, detector.notes)


def check_logs(
    paths: PathLike | Iterable[PathLike], channels: "ChannelMap | PathLike | None" = None
) -> Iterator[Check]:
    """`check` of each log, in order. A folder stands for its logs, and many small ones share the cores.

    `channels` is as for `read`. A log that cannot be read raises `InputError`.
    """
    from lrejax.telemetry.reading import group_logs, map_logs, read

    groups = group_logs([paths] if isinstance(paths, str | os.PathLike) else paths)
    return map_logs(lambda group: check(read(group, channels)), groups)
