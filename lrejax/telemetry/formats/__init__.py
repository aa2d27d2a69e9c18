"""One reader for each file format. Each has `read(path, settings) -> Recording`."""

import contextlib
import importlib
import os
from collections.abc import Iterator
from pathlib import Path

from lrejax.errors import InputError
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.recording import MAX_BYTES, Recording

_ENDINGS = "csv tsv txt log dat gz lvm xlsx xlsm xlsb xls ods parquet pq h5 hdf5 hdf nc nc4 cdf tdms mat"
SUFFIXES = frozenset(f".{ending}" for ending in _ENDINGS.split())
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf")

_SIGNATURES = {
    b"PAR1": "parquet",
    b"TDSm": "tdms",
    b"MATLAB ": "matlab",
    b"CDF\x01": "netcdf",
    b"CDF\x02": "netcdf",
    b"\x89HDF": "hdf5",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"LabVIEW Measurement": "lvm",
}


_NOT_LOGS = {
    b"version https://git-lfs": "a Git LFS pointer, not the log. Fetch the log with `git lfs pull`",
    b"/annex/objects/": "a git-annex pointer, not the log. Fetch the log with `git annex get`",
    b"<!doctype html": "a web page, not a log. Download the raw file",
    b"<html": "a web page, not a log. Download the raw file",
    b"<?xml": "XML, which is not read. Export the log as CSV",
    b"{\\rtf": "rich text (RTF). Save it as plain text",
    b"%pdf": "a PDF document, not a log",
    b"\x89png": "a picture, not a log",
    b"\xff\xd8\xff": "a picture, not a log",
    b"sqlite format": "an SQLite database. Export the log's table as CSV",
    b"\x93numpy": "a NumPy array. Save it as CSV or HDF5, with names",
    b"7z\xbc\xaf": "a 7-Zip archive. Unpack it",
    b"rar!": "a RAR archive. Unpack it",
    b"\xfd7zxz": "compressed with xz. Unpack it",
}


def format_of(path: Path) -> str:
    """By content, since loggers put any suffix on text, and users rename files."""
    with path.open("rb") as file:
        start = file.read(64).removeprefix(b"\xef\xbb\xbf")
        # HDF5 may follow a block of the user's own, whose size is a power of two.
        powers = range(9, min(25, file.seek(0, os.SEEK_END).bit_length()))
        is_hdf5 = any(file.seek(2**power) and file.read(8) == b"\x89HDF\r\n\x1a\n" for power in powers)
    if not start:
        raise InputError("The file is empty.")
    for signature, what in _NOT_LOGS.items():
        if start.lstrip().lower().startswith(signature):
            raise InputError(f"It is {what}.")
    known = (name for signature, name in _SIGNATURES.items() if start.startswith(signature))
    name = next(known, "hdf5" if is_hdf5 else "text")
    if name == "hdf5" and path.suffix.lower() in NETCDF_SUFFIXES:
        return "netcdf"
    return "matlab" if name == "text" and path.suffix.lower() == ".mat" else name


@contextlib.contextmanager
def unless_damaged(name: str) -> Iterator[None]:
    """Each library has its own errors for a damaged file. `name` is the format."""
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise InputError(f"It is damaged, cut short or not a log (read as {name}: {cause}).") from error


def read_file(path: Path, settings: ChannelMap, firing: int | None = None) -> Recording:
    """`firing` picks one firing of a simulated data set."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(
            f"It is {size / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:.0f} GB. "
            "Export the part around the firing, or fewer channels."
        )
    name = format_of(path)
    if firing is not None and name != "netcdf":
        raise InputError(f"Only a netCDF data set has numbered firings. Leave out #{firing}.")
    reader = importlib.import_module(f"{__name__}.{name}").read
    with unless_damaged(name):
        return reader(path, settings) if firing is None else reader(path, settings, firing)
