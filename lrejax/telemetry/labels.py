"""Labels as users type them, and the tables that hold labels or predictions."""

from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

import numpy as np

from lrejax.errors import InputError
from lrejax.storage import PathLike
from lrejax.telemetry.hypothesis import NONE
from lrejax.telemetry.run import Run
from lrejax.telemetry.tables import read_table
from lrejax.units import quantity_of, standard_spelling

if TYPE_CHECKING:
    import pandas as pd

GOOD_LABELS = ("none", "normal", "nominal", "good")


def matched_labels(labels: Iterable[object], runs: Sequence[Run], known: Sequence[str] = ()) -> list[str]:
    """One for each run. Letter case and spacing do not make another class, and a good run's is "none"."""
    labels = list(labels)
    if len(labels) != len(runs):
        raise InputError(f"There are {len(runs)} runs and {len(labels)} labels. Give each run one label.")
    usual = {label.casefold(): label for label in known} | dict.fromkeys(GOOD_LABELS, NONE)
    texts = []
    for run, label in zip(runs, labels, strict=True):
        if label is None or label != label or not (text := " ".join(str(label).split())):
            raise InputError(f"{run.name} has no label. Give none for a good run.")
        texts.append(usual.setdefault(text.casefold(), text))
    return texts


def spellings(log: str) -> tuple[str, ...]:
    """What a table may call a log, in lower case: "a.csv.gz" is also "a.csv" and "a"."""
    name = PureWindowsPath(log).name.casefold()
    unpacked = name.removesuffix(".gz")
    return name, unpacked, name if "#" in PureWindowsPath(name).suffix else PureWindowsPath(unpacked).stem


def read_columns(path: PathLike, needed: Sequence[str]) -> "pd.DataFrame":
    """A table of text, with its titles in lower case and without their units. Times must be in seconds."""
    table = read_table(path, needed=needed)
    for name, unit in table.attrs["units"].items():
        if quantity_of(unit) == "time" and standard_spelling(unit) != "s":
            raise InputError(f"{path} has {name} in {unit}. Give it in seconds.")
    return table


def numbers(table: "pd.DataFrame", column: str, path: PathLike) -> np.ndarray:
    """NaN where a cell is empty. True and false are 1 and 0."""
    import pyarrow as pa

    from lrejax.telemetry.formats.parsing import cells

    text = cells.cleaned(pa.array(table[column].tolist(), pa.string()))
    if (states := cells.to_states(text)) is not None:
        return states
    values, unreadable = cells.to_numbers(text, None)
    if (unreadable := unreadable & ~np.isinf(values)).any():
        raise InputError(f"{path}: '{table[column].iloc[unreadable.argmax()]}' under {column} is no number.")
    return values


def onsets_and_sizes(table: "pd.DataFrame", path: PathLike) -> tuple[np.ndarray, np.ndarray]:
    """For each row of a table of labels, the least among its faults. NaN where it gives none."""

    def least(word: str) -> np.ndarray:
        titles = [title for title in table if title == word or title.startswith(f"fault_{word}")]
        return np.fmin.reduce([np.full(len(table), np.nan), *(numbers(table, t, path) for t in titles)])

    return least("onset"), least("size")
