"""`evaluate`: several methods and several seeds, as tables."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from lrejax.classification.settings import DEFAULT as DEFAULT_CLASSIFIER
from lrejax.detection.detectors import DEFAULT as DEFAULT_DETECTOR
from lrejax.errors import InputError
from lrejax.evaluation.classifiers import score_classifiers
from lrejax.evaluation.detectors import score_detectors
from lrejax.learning.estimators import name_of
from lrejax.storage import PathLike
from lrejax.telemetry.datasets import Dataset, Labelled, load_dataset
from lrejax.telemetry.tabular import Tabular

_SUMMARISED = {"detector": ["false_alarms", "caught", "delay", "miou"], "classifier": ["accuracy", "unknown"]}


@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard(Tabular):
    """Each table has a row for each method and seed, with the columns of `lrejax evaluate --json`."""

    detectors: pd.DataFrame
    classifiers: pd.DataFrame

    def summary(self) -> dict[str, pd.DataFrame]:
        """The mean and standard deviation over the seeds, for the "detectors" and "classifiers" scored."""
        return {
            f"{kind}s": table.groupby(kind, sort=False)[_SUMMARISED[kind]].agg(["mean", "std"])
            for kind, table in self._tables.items()
        }

    def to_pandas(self) -> pd.DataFrame:
        """Both tables in one, with a row for each kind, method and seed."""
        indexed = {kind: table.set_index([kind, "seed"]) for kind, table in self._tables.items()}
        return pd.concat(indexed, names=["kind", "name", "seed"])

    def plot(self) -> Any:
        """A plotly figure of each seed's accuracy: per sample for a detector, per run for a classifier."""
        table = self.to_pandas().reset_index()
        return table.plot(backend="plotly", kind="strip", x="accuracy", y="name", color="kind")

    @property
    def _tables(self) -> dict[str, pd.DataFrame]:
        tables = {"detector": self.detectors, "classifier": self.classifiers}
        return {kind: table for kind, table in tables.items() if len(table)}

    def __repr__(self) -> str:
        return "\n\n".join(table.round(3).to_string(na_rep="-") for table in self.summary().values())


def _named(methods: Any) -> dict[str, Any]:
    if isinstance(methods, Mapping):
        return dict(methods)
    listed = list(methods) if isinstance(methods, list | tuple) else [methods]
    if len(named := {name_of(method): method for method in listed}) < len(listed):
        raise InputError("Two methods have one name. Give a mapping from a name to each.")
    return named


def evaluate(
    dataset: PathLike | Iterable[Labelled],
    detectors: Any = (),
    classifiers: Any = (),
    *,
    seeds: int | Iterable[int] = 1,
    false_alarm_rate: float = 0.01,
) -> Leaderboard:
    """Trains each method on the train and validation firings, and scores it on the test firings.

    Each of `detectors` is what `fit` takes, and each of `classifiers` what `train` takes. Give one, a list,
    or a mapping from names. With neither, the two defaults are scored. Baselines are always added.
    `seeds` is a count or the seeds themselves. A seed sets the folds, a network's start and any
    `random_state`, and leaves the splits as they are.
    """
    firings = load_dataset(dataset) if isinstance(dataset, str | os.PathLike) else Dataset(tuple(dataset))
    detectors, classifiers = _named(detectors), _named(classifiers)
    if not (detectors or classifiers):
        detectors, classifiers = _named(DEFAULT_DETECTOR), _named(DEFAULT_CLASSIFIER)
    if not (seeds := list(range(seeds) if isinstance(seeds, int) else seeds)) or min(seeds) < 0:
        raise InputError("Give a number of seeds above zero, or a list of seeds from zero up.")
    alarms, labels = [], []
    for seed in seeds:
        if detectors:
            scores = score_detectors(firings, detectors, false_alarm_rate=false_alarm_rate, seed=seed)
            alarms += [asdict(score) | {"seed": seed} for score in scores]
        if classifiers:
            labels += [asdict(s) | {"seed": seed} for s in score_classifiers(firings, classifiers, seed=seed)]
    return Leaderboard(pd.DataFrame(alarms), pd.DataFrame(labels))
