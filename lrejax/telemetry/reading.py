"""`read`: one log, or several files of one test, into a `Run`."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from lrejax.errors import InputError
from lrejax.storage import PathLike, file_digest
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.formats import JSON_SUFFIXES, NETCDF_SUFFIXES, SUFFIXES, read_file
from lrejax.telemetry.joining import join
from lrejax.telemetry.mapping import apply_map, without
from lrejax.telemetry.recording import Recording
from lrejax.telemetry.run import Run
from lrejax.telemetry.trace import extent

_NO_MAP = ChannelMap()
# A process takes as long to start as this many small logs take to review.
_LOGS_PER_WORKER, _SMALL_BYTES = 150, 20 * 10**6
_Result = TypeVar("_Result")


def _split_firing(path: Path) -> tuple[Path, int | None]:
    """ "runs.nc#3" is firing 3 of runs.nc, unless a file has that very name."""
    match = re.fullmatch(r"(.+)#(\d+)", path.name)
    return (path.with_name(match[1]), int(match[2])) if match and not path.exists() else (path, None)


@functools.lru_cache(maxsize=16)
def _digest(file: Path, _version: tuple[int, ...]) -> str:
    """Cached, since a data set is read once for each of its firings."""
    return file_digest(file)


def _hash(path: Path) -> str:
    file, firing = _split_firing(path)
    if firing is None:
        return file_digest(file)
    status = file.stat()
    return _digest(file.resolve(), (status.st_ino, status.st_mtime_ns, status.st_size))


def _read_one(path: Path, settings: ChannelMap) -> Recording:
    file, firing = _split_firing(path)
    if not file.is_file():
        problem = "is not a plain file" if file.exists() else "does not exist"
        raise InputError(f"{file} {problem}. Name a log file.")
    try:
        recording = read_file(file, settings, firing)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not recording.channels:
        raise InputError(f"{path}: It has no channel with numbers in it.")
    return recording


def _windowed(run: Run, start: float, end: float) -> Run:
    kept = {name: channel for name, channel in run.window(start, end).channels.items() if len(channel.time)}
    if not kept:
        first, last = extent(run)
        raise InputError(
            f"{run.name} has no samples from {start:g} to {end:g} s. It spans {first:g} to {last:g} s."
        )
    notes = [n for n in run.notes if n.start is None or n.end is None or (n.start <= end and n.end >= start)]
    return replace(run, channels=kept, notes=tuple(notes))


def read(
    paths: PathLike | Iterable[PathLike],
    channels: ChannelMap | PathLike | None = None,
    *,
    ignore: Iterable[str] = (),
    window: tuple[float, float] | None = None,
) -> Run:
    """Reads a log, or joins several files or those of a folder into one run.

    `channels` is a channel map or the path of one. `ignore` names channels to leave out, with * for any
    text. `window` is (start, end) in seconds on the log's clock. "runs.nc#3" is one firing of a data set.
    Raises `InputError` for a file that is unreadable or ambiguous, naming the setting that settles it.
    """
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    files = [file for path in given for file in (_in_folder(path) if path.is_dir() else [path])]
    if not files:
        raise InputError("Name a log file to read.")
    settings = channels or _NO_MAP
    if not isinstance(settings, ChannelMap):
        settings = ChannelMap.load(settings)
    parts = {path: _read_one(path, settings) for path in dict.fromkeys(files)}
    name = run_name(given)
    recording = join(parts, settings.join) if len(parts) > 1 else parts[files[0]]
    try:
        recording = apply_map(recording, settings)
    except InputError as error:
        raise InputError(f"{name}, with the channel map: {error}") from error
    recording = without(
        recording, [*settings.file.ignore, *([ignore] if isinstance(ignore, str) else ignore)]
    )
    offset = np.timedelta64(round(settings.time.offset * 1e9), "ns")
    run = Run(
        name,
        {channel.name: channel for channel in recording.channels},
        tuple(recording.notes),
        {str(path): _hash(path) for path in parts},
        settings.engine.in_si(),
        recording.clock,
        recording.timed,
        tuple(recording.doubts),
        None if recording.date is None else recording.date - offset,
    )
    run = _windowed(run, *window) if window and run.channels else run
    if not any(np.isfinite(channel.values).any() for channel in run.channels.values()):
        raise InputError(
            f"{name} has no numbers left once ignored channels and missing values are taken out."
        )
    return run


def _numerically(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)


def _logs_in(folder: Path) -> list[Path]:
    """JSON beside other logs is more often their settings than a log."""
    is_prose = re.compile(r"[.~]|(readme|licen[cs]e|notes)\b", re.IGNORECASE).match
    files = sorted((p for p in folder.iterdir() if p.is_file() and not is_prose(p.name)), key=_numerically)
    logs = [file for file in files if file.suffix.lower() in SUFFIXES]
    return logs or [file for file in files if file.suffix.lower() in JSON_SUFFIXES]


def _in_folder(folder: Path) -> list[Path]:
    if not (logs := _logs_in(folder)):
        raise InputError(f"{folder} holds no logs. Name the files, or the folder that they are in.")
    return logs


def _folders_of_logs(folder: Path) -> list[Path]:
    inside = (path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    return sorted(filter(_logs_in, inside), key=_numerically)


def _firings(path: Path) -> list[Path]:
    if path.suffix.lower() not in NETCDF_SUFFIXES:
        return [path]
    from lrejax.telemetry.formats.netcdf import count_firings

    count = count_firings(path)
    return [path.with_name(f"{path.name}#{index}") for index in range(count)] if count else [path]


def find_logs(paths: Iterable[PathLike]) -> list[Path]:
    """Each folder becomes the logs in it, and each data set its firings: runs.nc#0, runs.nc#1, ..."""
    files = (file for path in map(Path, paths) for file in (_in_folder(path) if path.is_dir() else [path]))
    return [log for file in files for log in _firings(file)]


def run_name(paths: Iterable[PathLike]) -> str:
    """What `read` calls the run of these paths."""
    given = dict.fromkeys(map(Path, paths))
    return " + ".join((path.resolve() if path.name in ("", "..") else path).name for path in given)


def group_logs(paths: Iterable[PathLike], join: bool = False) -> list[list[Path]]:
    """The paths of each run, to pass to `read`. Without `join`, each log is a run.

    With it they are one run, unless there are several folders, named or inside a folder with no logs of its
    own. Each folder is then a run, and any files beside them are one more.
    """
    given = list(dict.fromkeys(map(Path, paths)))
    if not join:
        return [[log] for log in find_logs(given)]
    files = [path for path in given if not path.is_dir()]
    folders = [
        folder
        for path in given
        if path.is_dir()
        for folder in ((not _logs_in(path) and _folders_of_logs(path)) or [path])
    ]
    if len(folders) < 2:
        return [[*folders, *files]]
    return [[folder] for folder in folders] + ([files] if files else [])


def map_logs(work: Callable[[list[Path]], _Result], groups: Sequence[list[Path]]) -> Iterator[_Result]:
    """`map`, with many small logs shared among the cores. Large ones take their turns, to spare memory."""
    sizes = (path.stat().st_size for group in groups for path in group if path.is_file())
    if len(groups) < 2 * _LOGS_PER_WORKER or max(sizes, default=np.inf) > _SMALL_BYTES:
        return map(work, groups)
    import joblib

    workers = min(joblib.cpu_count(), len(groups) // _LOGS_PER_WORKER)
    shared = joblib.Parallel(workers, return_as="generator", batch_size=max(_LOGS_PER_WORKER // 6, 1))
    return iter(shared(map(joblib.delayed(work), groups)))


def find_tests(folder: PathLike) -> list[Path]:
    """A campaign's tests, each to pass to `read`: the logs in the folder, and its subfolders of logs."""
    path = Path(folder)
    if not path.is_dir():
        raise InputError(f"{path} {'is not a folder' if path.exists() else 'does not exist'}.")
    if not (tests := [*find_logs(_logs_in(path)), *_folders_of_logs(path)]):
        raise InputError(f"{path} holds no logs, and no folders of logs.")
    return sorted(tests, key=_numerically)
