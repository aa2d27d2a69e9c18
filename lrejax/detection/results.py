"""What a detector says of one run."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from lrejax.telemetry.finding import Finding, Skipped
from lrejax.telemetry.frames import Band
from lrejax.telemetry.tabular import Tabular


@dataclass(frozen=True, eq=False, repr=False)
class Detection(Tabular):
    """Scores are per sample of `time`, and 1 is the threshold. `score` is the highest channel's.

    A channel's score is NaN where it has no reading, and `score` is NaN where none has. `reason`
    says why the log leaves too little to judge, if it does, and is then the first of `skipped` too.
    """

    time: np.ndarray
    score: np.ndarray
    channel_scores: dict[str, np.ndarray]
    bands: dict[str, Band]
    findings: tuple[Finding, ...]
    quality: tuple[Finding, ...]
    skipped: tuple[Skipped, ...]
    reason: str = ""

    def __repr__(self) -> str:
        return f"<Detection: {self.verdict}, findings: {len(self.findings)}, samples: {len(self.time):,}>"

    @property
    def alarm(self) -> np.ndarray:
        """True above the threshold, and where there is no score."""
        return ~(self.score <= 1)

    @property
    def verdict(self) -> Literal["nominal", "anomalous", "not_reviewed"]:
        return "anomalous" if self.alarm.any() else "not_reviewed" if self.reason else "nominal"

    def to_pandas(self) -> Any:
        """Each channel's score, with a row for each time."""
        import pandas as pd

        return pd.DataFrame(dict(self.channel_scores), pd.Index(self.time, name="time"))

    def plot(self) -> Any:
        """A plotly figure of each channel's score, with the threshold."""
        labels = {"time": "Time (s)", "value": "Score", "variable": "Channel"}
        return self.to_pandas().plot.line(backend="plotly", labels=labels).add_hline(1, line_dash="dash")
