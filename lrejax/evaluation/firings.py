"""What the scores of detectors and classifiers share: the splits, the sizes, and a user's rows by firing."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lrejax.errors import InputError
from lrejax.storage import PathLike
from lrejax.telemetry.datasets import Labelled
from lrejax.telemetry.labels import spellings

if TYPE_CHECKING:
    import pandas as pd


def training_and_tests(firings: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    training, tests = ([f for f in firings if (f.split == "test") == wanted] for wanted in (False, True))
    if not training or not tests:
        raise InputError("The data set needs firings in both its train and test splits. Add more firings.")
    return training, tests


def by_size(firings: Sequence[Labelled], right: np.ndarray) -> tuple[float, ...]:
    """The share that is `right` of the smallest, middle and largest third of each kind of fault."""
    sizes, kinds = np.abs([firing.size for firing in firings]), np.array([firing.fault for firing in firings])
    thirds = np.full(len(kinds), -1)
    for kind in set(kinds[np.isfinite(sizes)]):
        own = (kinds == kind) & np.isfinite(sizes)
        thirds[own] = (sizes[own].argsort().argsort() + 0.5) * 3 // own.sum()
    return tuple(float(right[thirds == k].mean()) if (thirds == k).any() else np.nan for k in range(3))


def rows_by_firing(
    table: "pd.DataFrame", firings: Sequence[Labelled], path: PathLike
) -> Callable[[int], np.ndarray]:
    """From a firing's index to its rows, by the column `firing` or `log`. A name may lack its ending."""
    if (key := next((name for name in ("log", "firing") if name in table), None)) is None:
        raise InputError(f"{path} needs a column called log or firing.")
    names = [firing.run.name.casefold() for firing in firings]
    if key == "log" and len(set(names)) < len(names):
        raise InputError(f"Logs of the data set share a name, so {path} must give firing, each one's index.")
    places = table.groupby([spellings(name)[0] for name in table[key]]).indices

    def rows_of(index: int) -> np.ndarray:
        for spelling in spellings(names[index]) if key == "log" else (str(index),):
            if spelling in places:
                return places[spelling]
        firing = firings[index]
        raise InputError(f"{path} has no rows for {firing.run.name}, of the {firing.split} split.")

    return rows_of
