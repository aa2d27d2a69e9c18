"""What a classifier says of one run, and what it knows of its own training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lrejax.telemetry.frames import Band
from lrejax.telemetry.hypothesis import Hypothesis
from lrejax.telemetry.tabular import Tabular


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Tabular):
    """`hypotheses` has every class and `unknown`, best first, and their probabilities sum to 1.

    The rest explains them, at each of `time` on the log's clock, by channel or class. `departures` are from
    the typical run, in units of the scatter between runs, and `bands` is where typical runs lie.
    `attention` sums to 1. It and `over_time`, the probabilities so far, are None unless the network has them.
    """

    log: str
    classifier: str
    hypotheses: tuple[Hypothesis, ...]
    notes: tuple[str, ...]
    time: np.ndarray
    departures: Mapping[str, np.ndarray]
    bands: Mapping[str, Band]
    attention: Mapping[str, np.ndarray] | None
    over_time: Mapping[str, np.ndarray] | None

    def __repr__(self) -> str:
        best = self.hypotheses[0]
        return f"<Classification of {self.log}: {best.fault}, probability {best.probability:.2f}>"

    @property
    def channels(self) -> tuple[str, ...]:
        """Those that depart most come first."""
        return tuple(sorted(self.departures, key=lambda name: -np.nansum(self.departures[name] ** 2)))

    def to_pandas(self) -> Any:
        """Each hypothesis's kind and probability, best first."""
        import pandas as pd

        return pd.DataFrame(self.hypotheses).set_index("fault")[["kind", "probability"]]

    def plot(self) -> Any:
        """A plotly figure of the probabilities."""
        return self.to_pandas().plot.bar(backend="plotly", y="probability")

    def to_json(self) -> dict[str, Any]:
        return {
            "log": self.log,
            "classifier": self.classifier,
            "hypotheses": [hypothesis.to_json() for hypothesis in self.hypotheses],
            "channels": list(self.channels),
            "notes": list(self.notes),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Trial(Tabular):
    """How a classifier did on labelled runs that it had not learnt from.

    `confusion[true, given]` counts by `classes`, and gives each run its likeliest class even if it was called
    unknown. `unknown[true]` counts those. `confidence[tenth]` holds, for the runs whose likeliest class had a
    probability in that tenth, their number, the sum of those probabilities and the number that were right.
    """

    classes: tuple[str, ...]
    confusion: np.ndarray
    unknown: np.ndarray
    confidence: np.ndarray

    @classmethod
    def of(
        cls, classes: Sequence[str], truth: Sequence[str], probabilities: np.ndarray, unknown: np.ndarray
    ) -> Self:
        """`probabilities` is `[run, class]`. A true class that is not among `classes` is added to them."""
        names = list(dict.fromkeys([*classes, *truth]))
        true = np.array([names.index(label) for label in truth], int)
        given, sure = probabilities.argmax(axis=1), probabilities.max(axis=1)
        confusion = np.zeros((len(names), len(names)), int)
        np.add.at(confusion, (true, given), 1)
        tenths = np.minimum((10 * sure).astype(int), 9)
        confidence = np.transpose([np.bincount(tenths, each, 10) for each in (None, sure, given == true)])
        return cls(tuple(names), confusion, np.bincount(true[unknown], minlength=len(names)), confidence)

    def __repr__(self) -> str:
        return f"<Trial: {self.accuracy:.1%} of {self.runs} runs right, {self.unknown.sum()} called unknown>"

    @property
    def runs(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion) / self.runs) if self.runs else np.nan

    @property
    def calibration_error(self) -> float:
        """The mean gap between the probability given and the share that was right."""
        return float(np.abs(np.diff(self.confidence[:, 1:])).sum() / self.runs) if self.runs else np.nan

    def to_pandas(self) -> Any:
        """The confusion matrix, with a row for each true class."""
        import pandas as pd

        return pd.DataFrame(
            self.confusion, *(pd.Index(self.classes, name=name) for name in ("true", "given"))
        )

    def plot(self) -> Any:
        """A plotly figure of the confusion matrix."""
        return self.to_pandas().plot(backend="plotly", kind="imshow", text_auto=True)

    def to_json(self) -> dict[str, Any]:
        return {
            "runs": self.runs,
            "accuracy": self.accuracy,
            "unknown": int(self.unknown.sum()),
            "calibration_error": self.calibration_error,
            "classes": list(self.classes),
            "confusion": self.confusion.tolist(),
        }
