"""Writing files whole or not at all, and the versioned archive of JSON and arrays that models use."""

import contextlib
import json
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lrejax.errors import InputError

PathLike = str | os.PathLike[str]
# Simulated data sets are written by the simulators, and read by layers that do not import them.
DATASET_FORMAT = 1


@contextlib.contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path to write, which replaces `path` only if the block ends without error."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Name a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def check_format(path: PathLike, found: int, supported: int) -> None:
    """Refuses a file that a later release wrote."""
    if found > supported:
        raise InputError(
            f"{path} has format version {found}, and this lrejax reads up to {supported}. Upgrade lrejax."
        )


def save_archive(
    path: PathLike, kind: str, version: int, metadata: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Stores JSON metadata and named arrays in one NumPy archive, without pickle."""
    header = json.dumps({"kind": kind, "format": version, "metadata": metadata})
    members: dict[str, Any] = {f"arrays/{name}": array for name, array in arrays.items()}
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=np.array(header), **members)


def load_archive(path: PathLike, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The metadata and arrays of a file from `save_archive`, of this kind and at most this version."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            header = json.loads(str(archive["header"]))
            arrays = {name.removeprefix("arrays/"): archive[name] for name in archive if name != "header"}
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.") from error
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not an lrejax {kind} file, or it is damaged.") from error
    if header["kind"] != kind:
        raise InputError(f"{path} holds a {header['kind']}, not a {kind}.")
    check_format(path, header["format"], version)
    return header["metadata"], arrays
