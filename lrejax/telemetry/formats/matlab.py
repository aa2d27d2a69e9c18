"""MAT files of any version: plain variables, matrices, or a struct for each channel."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pymatreader import read_mat

from lrejax.errors import InputError
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.formats.arrays import Array, assemble, lowered
from lrejax.telemetry.recording import Recording, check_size


def _is_samples(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > 1 and value.dtype.kind in "biuf"


def _arrays(
    struct: Mapping[str, Any], group: tuple[str, ...], inherited: Mapping[str, Any]
) -> Iterator[Array]:
    fields = {name: value for name, value in struct.items() if not name.startswith("__")}
    properties = {key: value for key, value in inherited.items() if key not in ("name", "label")}
    for name, value in fields.items():
        if isinstance(value, dict) and name.lower() in ("property", "properties", "info", "meta"):
            properties |= lowered(value)
        elif not isinstance(value, dict) and not _is_samples(value):
            properties[name.lower()] = value
    for name, value in fields.items():
        if _is_samples(value):
            yield Array(group, name, value, properties)
        elif isinstance(value, dict):
            for member, element in _elements(name, value):
                yield from _arrays(element, (*group, member), properties)


def _elements(name: str, struct: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """An array of structs arrives as one struct of equally long lists."""
    fields = list(struct.values())
    if not all(isinstance(field, list) for field in fields) or len(set(map(len, fields))) != 1:
        return [(name, struct)]
    rows = enumerate(zip(*fields, strict=True), start=1)
    return [(f"{name}_{index}", dict(zip(struct, row, strict=True))) for index, row in rows]


def read(path: Path, settings: ChannelMap) -> Recording:
    with warnings.catch_warnings(action="ignore"):  # it warns of each MATLAB object, and we say so below
        arrays = list(_arrays(read_mat(path), (), {}))
    check_size(sum(array.values.size for array in arrays))
    if not any(array.values.dtype.kind == "f" or len(array.values) > 10 for array in arrays):
        raise InputError("It holds no arrays of samples. Save a MATLAB table or timeseries as plain arrays.")
    return assemble(arrays, settings)
