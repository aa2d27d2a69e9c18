"""The guard on every output, and the versioned archive of JSON and arrays that models use.

An output replaces only a file of its own kind that lrejax wrote. Archives and reports say what they are.
A table or an engine file must stay plain and may be edited, so its SHA-256 and its kind are recorded outside
its text, and it is replaced only while it still matches that record.
"""

import contextlib
import filecmp
import hashlib
import json
import operator
import os
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lrejax.errors import InputError

PathLike = str | os.PathLike[str]
Schema = Mapping[str, tuple[Callable[..., Any], str]]
"""For each part of a stored model, what builds it, and the names of its arrays with spaces between.

The names are the format. Where an attribute is called otherwise, the entry is `name=attribute`.
"""

# Simulated data sets are written by the simulators, and read by layers that do not import them.
DATASET_FORMAT = 1
REPORT = "report"
# Its files are logs to every other command, so nothing replaces them.
DATASET = "data set"
_ATTRIBUTE = "user.lrejax.output"
_DAMAGE = (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error)


@contextlib.contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path to write, which replaces `path` only if the block ends without error.

    It has no guard, and is for caches and work files. A file that a user names goes through `output`.
    """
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


def file_digest(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _spare_record(path: Path) -> Path:
    import platformdirs

    return platformdirs.user_state_path("lrejax") / "outputs" / hashlib.sha256(bytes(path)).hexdigest()


def _record(scratch: Path, target: Path, record: str) -> None:
    """An extended attribute moves with its file. Without those, the user's state folder serves."""
    try:
        os.setxattr(scratch, _ATTRIBUTE, record.encode())
    except (AttributeError, OSError):
        with contextlib.suppress(OSError), atomic(_spare_record(target)) as spare:
            spare.write_text(record, "utf-8")


def _recorded(path: Path) -> str:
    with contextlib.suppress(AttributeError, OSError):
        return os.getxattr(path, _ATTRIBUTE).decode()
    with contextlib.suppress(OSError):
        return _spare_record(path).read_text("utf-8")
    return ""


def _declared_kind(path: Path) -> str | None:
    """What an archive or a report of any release says that it is."""
    with path.open("rb") as file:
        start = file.read(64).lstrip()
    if start.startswith(b"<!DOCTYPE html>"):
        return REPORT if b"<footer>lrejax " in path.read_bytes() else None
    if start.startswith(b"PK"):
        with contextlib.suppress(*_DAMAGE), path.open("rb") as file, np.load(file) as archive:
            return str(json.loads(str(archive["header"]))["kind"])
    return None


def check_output(path: PathLike, kind: str | None) -> None:
    """Refuses a path that an output of this kind may not replace. None accepts every kind of output."""
    target = Path(path).resolve()
    if not target.exists():
        if not (parent := next(filter(Path.exists, target.parents))).is_dir():
            raise InputError(f"{parent} is a file, so {path} cannot be written inside it.")
        return
    if not target.is_file():
        raise InputError(f"{path} is a {'folder' if target.is_dir() else 'device'}. Name a file to write.")
    if not target.stat().st_size:
        return
    found, remedy = _declared_kind(target), "It was left as it is. Name another file, or remove that one."
    if found is None and (record := _recorded(target)):
        digest, _, found = record.partition(" ")
        if digest != file_digest(target):
            raise InputError(f"{path} exists, and has changed since lrejax wrote it. {remedy}")
    if found is None:
        raise InputError(f"{path} exists, and is not an earlier {kind or 'output'} from lrejax. {remedy}")
    if kind not in (None, found):
        raise InputError(f"{path} exists, and is an earlier {found}, which no {kind} replaces. {remedy}")


@contextlib.contextmanager
def output(path: PathLike, kind: str) -> Iterator[Path]:
    """As `atomic`, for a file that a user names: `check_output` has the last word before it is replaced."""
    target = Path(path).resolve()
    if not target.is_file():
        check_output(path, kind)
    with atomic(target) as scratch:
        yield scratch
        if target.is_file() and filecmp.cmp(scratch, target, shallow=False):
            if record := _recorded(target):
                _record(scratch, target, record)
            return  # Nothing is lost, and the file is no more or less ours than it was.
        check_output(path, kind)
        if kind != DATASET and _declared_kind(scratch) is None:
            _record(scratch, target, f"{file_digest(scratch)} {kind}")


@contextlib.contextmanager
def claim(folder: PathLike) -> Iterator[None]:
    """Makes a folder, and refuses it to every other job until the block ends or the process dies."""
    import filelock

    if (folder := Path(folder)).exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder to write.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lrejax.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another job is writing to {folder}. Wait, or name another folder.") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def write_text(path: PathLike, text: str, kind: str = "text file") -> None:
    with output(path, kind) as scratch:
        scratch.write_text(text, encoding="utf-8")


def check_format(path: PathLike, found: int, supported: int) -> None:
    """Refuses a file that a later release wrote."""
    if found > supported:
        raise InputError(
            f"{path} has format version {found}, and this lrejax reads up to {supported}. Upgrade lrejax."
        )


def save_archive(
    path: PathLike,
    kind: str,
    version: int,
    metadata: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    *,
    cached: bool = False,
) -> None:
    """Stores JSON metadata and named arrays in one NumPy archive, without pickle.

    A `cached` one has a name that lrejax chose, and replaces even a file that is too damaged to recognise.
    """
    header = json.dumps({"kind": kind, "format": version, "metadata": metadata})
    members: dict[str, Any] = {f"arrays/{name}": array for name, array in arrays.items()}
    with atomic(path) if cached else output(path, kind) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=np.array(header), **members)


def load_archive(path: PathLike, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The metadata and arrays of a file from `save_archive`, of this kind and at most this version."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            header = json.loads(str(archive["header"]))
            arrays = {name.removeprefix("arrays/"): archive[name] for name in archive if name != "header"}
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is not an lrejax {kind} file, or it is damaged.") from error
    if header["kind"] != kind:
        raise InputError(f"{path} holds a {header['kind']}, not a {kind}.")
    check_format(path, header["format"], version)
    return header["metadata"], arrays


def _attributes(names: str) -> dict[str, str]:
    """The attribute that holds each array of one part of a `Schema`."""
    return {entry.partition("=")[0]: entry.rpartition("=")[2] for entry in names.split()}


def pack(schema: Schema, parts: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The arrays of each part that is not None, as `part/name`."""
    return {
        f"{part}/{name}": operator.attrgetter(attribute)(parts[part])
        for part, (_, names) in schema.items()
        if parts[part] is not None
        for name, attribute in _attributes(names).items()
    }


def unpack(schema: Schema, arrays: Mapping[str, np.ndarray], path: PathLike) -> dict[str, Any]:
    """The parts that `pack` took. One that the file has no array of is None."""
    parts = dict.fromkeys(schema)
    for part, (build, names) in schema.items():
        if any(key.startswith(f"{part}/") for key in arrays):
            fields = _attributes(names)
            if lacking := [name for name in fields if f"{part}/{name}" not in arrays]:
                raise InputError(f"{path} is damaged: its {part} lacks {', '.join(lacking)}.")
            parts[part] = build(**{field: arrays[f"{part}/{name}"] for name, field in fields.items()})
    return parts
