"""From a table to what can be analysed: which columns are measurements, and which rows are engines."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lrejax.errors import InputError
from lrejax.rootcause.tables import refuse_large
from lrejax.telemetry.titles import find_name, folded

FEWEST_ENGINES = 30
_NUMBERED = r"[ -]?(id|no|nr|num|number|#)?"
_NAMES_ENGINE = re.compile(rf"(engine|motor|unit|(engine )?(serial|s/?n)){_NUMBERED}")
_IDENTIFIER = re.compile(rf"{_NAMES_ENGINE.pattern}|(run|row|test|part|firing|index|.* id)?{_NUMBERED}")


@dataclass(frozen=True, eq=False)
class Fleet:
    """`values` is (engines, features), with each gap filled by its column's median and marked in `missing`.

    `left_out` gives the reason for each column that is not a feature, and `notes` what was done to rows.
    """

    features: tuple[str, ...]
    values: np.ndarray
    missing: np.ndarray
    target: str
    outcome: np.ndarray
    units: dict[str, str]
    left_out: dict[str, str]
    notes: tuple[str, ...]


def numbers_of(table: pd.DataFrame, name: str) -> np.ndarray:
    """The column that a user means by `name`, with NaN for a gap."""
    name = find_name("column", name, map(str, table))
    column = table.rename(columns=str)[name]
    if column.dtype.kind not in "biuf":
        raise InputError(f"'{name}' holds text. Write it as numbers, such as 0 for pass and 1 for fail.")
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def unit_of(table: pd.DataFrame, name: str) -> str:
    return str(table.attrs.get("units", {}).get(find_name("column", name, map(str, table)), ""))


def _is_identifier(name: str, values: np.ndarray) -> bool:
    is_count = len(values) > 2 and np.all(np.diff(np.sort(values)) == 1)
    return bool(np.all(values % 1 == 0) and (is_count or _IDENTIFIER.fullmatch(folded(name))))


def _unfit(name: str, column: pd.Series, has_target: np.ndarray) -> str | None:
    """Why a column is no measurement, if it is none."""
    if column.dtype.kind not in "biuf":
        return "text"
    values = column.to_numpy(float, na_value=np.nan)
    present = values[np.isfinite(values) & has_target]
    if len(present) < has_target.sum() / 2:
        return "mostly empty"
    if np.ptp(present) <= 1e-12 * np.abs(present).max():
        return "constant"
    return "identifier" if _is_identifier(name, values[np.isfinite(values)]) else None


def _engines(table: pd.DataFrame, features: list[str], unit: str | None) -> np.ndarray:
    """A label for each row. Rows of one engine on both sides of a split would pass for a prediction."""
    if unit is None:
        named = (name for name in table if _NAMES_ENGINE.fullmatch(folded(name)) and name not in features)
        # With only a few values, a column such as "engine" holds the type and not the serial number.
        unit = next((name for name in named if table[name].nunique() >= 10), None)
    labels = table.groupby(features, dropna=False, sort=False).ngroup().to_numpy()
    if unit is None:
        return labels
    serials = pd.factorize(table[unit])[0]
    return np.where(serials < 0, -1 - labels, serials)


def _ignored(patterns: Iterable[str], names: list[str]) -> set[str]:
    found: set[str] = set()
    for pattern in patterns:
        matches = [
            name for name in names if "*" in pattern and fnmatch.fnmatch(folded(name), folded(pattern))
        ]
        found.update(matches or [find_name("column", pattern, names)])
    return found


def _refuse_few(count: int, target: str) -> None:
    if count < FEWEST_ENGINES:
        raise InputError(
            f"Too few rows: {count} different engines have a value of '{target}', and a tested answer needs "
            f"at least {FEWEST_ENGINES}."
        )


def prepare_fleet(
    table: pd.DataFrame, target: str, ignore: Iterable[str] = (), unit: str | None = None
) -> Fleet:
    """`ignore` names columns to leave out, with * for any text. Rows with one `unit` are averaged."""
    refuse_large(*table.shape)
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        raise InputError(f"Several columns are called '{table.columns[table.columns.duplicated()][0]}'.")
    names = list(table)
    target, unit = find_name("column", target, names), unit and find_name("column", unit, names)
    has_target = np.isfinite(numbers_of(table, target))
    _refuse_few(int(has_target.sum()), target)
    reasons = {name: _unfit(name, table[name], has_target) for name in names if name != target}
    if _unfit("", table.loc[has_target, target], has_target[has_target]) == "constant":
        raise InputError(f"'{target}' is the same for every engine, so there is nothing to explain.")
    reasons |= dict.fromkeys(_ignored(ignore, names) - {target}, "ignored") | (
        {unit: "identifier"} if unit else {}
    )
    if not (features := [name for name, reason in reasons.items() if reason is None]):
        raise InputError(f"Beside '{target}', the table has no column of numbers that vary.")
    numbers = table.loc[has_target, [*features, target]].astype(float).replace([np.inf, -np.inf], np.nan)
    merged = numbers.groupby(_engines(table[has_target], features, unit), sort=False).mean()
    _refuse_few(len(merged), target)
    missing = merged[features].isna().to_numpy()
    notes = {
        f"Rows without a value of '{target}' were left out: {(~has_target).sum()}.": not has_target.all(),
        f"{len(numbers)} rows were averaged into {len(merged)} engines.": len(merged) < len(numbers),
        f"Empty or unreadable cells were given their column's median: {missing.sum():,}.": missing.any(),
    }
    return Fleet(
        tuple(features),
        np.where(missing, np.nanmedian(merged[features], axis=0), merged[features]),
        missing,
        target,
        merged[target].to_numpy(),
        dict(table.attrs.get("units", {})),
        {name: reason for name, reason in reasons.items() if reason},
        tuple(note for note, applies in notes.items() if applies),
    )
