"""Labelled firings with their splits, from a simulated data set or from logs and a table of labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lrejax.errors import InputError, unknown_name
from lrejax.storage import PathLike
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.frames import HOLD_INTERVALS, common_clock
from lrejax.telemetry.good_runs import shared_signals
from lrejax.telemetry.hypothesis import NONE
from lrejax.telemetry.labels import matched_labels, onsets_and_sizes, read_columns, spellings
from lrejax.telemetry.reading import find_logs, read
from lrejax.telemetry.recording import check_size
from lrejax.telemetry.run import Run

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True, eq=False)
class Labelled:
    """`fault` is "none" for a good run. Runs of one `unit` are held out together.

    `onset` is in seconds on the run's clock, and is infinite for a good run or where it is unknown.
    `size` is NaN if unknown.
    """

    run: Run
    split: str
    onset: float = np.inf
    fault: str = NONE
    size: float = np.nan
    unit: str = ""

    def __repr__(self) -> str:
        return f"<Labelled {self.run.name}: {self.fault}, {self.split}>"

    @property
    def is_good(self) -> bool:
        return self.fault == NONE

    @property
    def faulty_from(self) -> float:
        """The onset. Where that is unknown, the fault is taken to be there from the first row."""
        if self.is_good or np.isfinite(self.onset):
            return np.inf if self.is_good else self.onset
        return float(common_clock(list(self.run.channels.values()))[0])


class Arrays(NamedTuple):
    """`values[run, channel, time]`, the shape that aeon takes, with NaN in a gap or past a run's end.

    `time` and `onsets` are seconds from each run's first row. An onset is infinite where there is none.
    """

    values: np.ndarray
    labels: np.ndarray
    onsets: np.ndarray
    time: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str, ...]

    def __repr__(self) -> str:
        return "<Arrays of {} runs, {} channels and {} times>".format(*self.values.shape)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Sequence[Labelled]):
    """A sequence of `Labelled` firings. `notes` names the logs that were left out."""

    firings: tuple[Labelled, ...]
    notes: tuple[str, ...] = ()

    def __getitem__(self, index: Any) -> Any:
        return self.firings[index]

    def __len__(self) -> int:
        return len(self.firings)

    def __repr__(self) -> str:
        splits = ", ".join(f"{count} {name}" for name, count in Counter(f.split for f in self).items())
        return f"<Dataset of {len(self)} firings in {len(set(self.labels))} classes: {splits}>"

    @property
    def runs(self) -> list[Run]:
        return [firing.run for firing in self]

    @property
    def labels(self) -> list[str]:
        return [firing.fault for firing in self]

    def split(self, *names: str) -> "Dataset":
        """The firings of these splits, or of all if none is named."""
        for name in set(names) - set(SPLITS):
            raise unknown_name("split", name, SPLITS)
        return Dataset(tuple(firing for firing in self if firing.split in (names or SPLITS)))

    def arrays(self, *splits: str) -> Arrays:
        """Every split gets the same channels, units and times. A slower channel holds its last reading."""
        signals, _ = shared_signals(self.runs, [])
        clocks = {firing: common_clock(list(firing.run.channels.values())) for firing in self}
        step, chosen = min(signal.interval for signal in signals), self.split(*splits)
        count = round(max(map(np.ptp, clocks.values())) / step) + 1
        check_size(len(chosen) * len(signals) * count)
        time, values = step * np.arange(count), np.full((len(chosen), len(signals), count), np.nan)
        for firing, rows in zip(chosen, values, strict=True):
            wanted = clocks[firing][0] + time
            for signal, row in zip(signals, rows, strict=True):
                if (channel := firing.run.channels.get(signal.name)) is not None and len(channel.time):
                    scale, offset = signal.change_from(firing.run.measure(signal.name), firing.run.name)
                    latest = np.searchsorted(channel.time, wanted + step / 2) - 1
                    stands = (latest >= 0) & (
                        wanted - channel.time[latest] <= HOLD_INTERVALS * signal.interval
                    )
                    stands &= wanted < clocks[firing][-1] + step / 2
                    row[stands] = channel.values[latest[stands]] * scale + offset
        onsets = np.array([firing.onset - clocks[firing][0] for firing in chosen])
        names, units = zip(*((signal.name, signal.unit) for signal in signals), strict=True)
        return Arrays(values, np.array(chosen.labels), onsets, time, names, units)


def labels_file(dataset: PathLike, labels: PathLike | None = None) -> Path:
    """The table of labels, or the netCDF file that holds them."""
    path = Path(labels or dataset)
    if labels is None and path.is_dir():
        path = next((f for name in ("firings.nc", "labels.csv") if (f := path / name).exists()), path)
    if not Path(dataset).exists() or not path.exists():
        raise InputError(f"{path if Path(dataset).exists() else dataset} does not exist.")
    if path.is_dir():
        raise InputError(f"{path} has no firings.nc, and no labels.csv with the columns log and label.")
    if labels is not None and not Path(dataset).is_dir():
        raise InputError(f"A table of labels goes with a folder of logs, and {dataset} is a file.")
    return path


def load_dataset(
    path: PathLike,
    labels: PathLike | None = None,
    channels: PathLike | None = None,
    ignore: Iterable[str] = (),
    window: tuple[float, float] | None = None,
) -> Dataset:
    """Reads what `lrejax simulate` wrote, or a folder of logs with `labels.csv` or the table `labels`.

    A table has the columns `log` and `label`, and may have `unit`, `split`, `onset` and `size`.
    `channels`, `ignore` and `window` are as for `read`.
    """
    file, ignore = labels_file(path, labels), tuple(ignore)
    if file.suffix.lower() == ".nc":
        if channels:
            raise InputError("A simulated data set takes no channel map.")
        return _from_netcdf(file, ignore, window or (-np.inf, np.inf))
    table, folder = read_columns(file, ("log", "label")), Path(path) if Path(path).is_dir() else file.parent
    if table.empty:
        raise InputError(f"{file} lists no logs.")
    logs, unlabelled = _find(table["log"].tolist(), folder, file)
    splits = table["split"].str.lower().replace("", "train") if "split" in table else ["train"] * len(table)
    if strange := set(splits) - set(SPLITS):
        raise InputError(f"{file}: '{min(strange)}' is not a split. Use {', '.join(SPLITS)}.")
    units = [row.get("unit", "").casefold() or row["log"] for row in table.to_dict("records")]
    (onsets, sizes), settings = onsets_and_sizes(table, file), ChannelMap.load(channels) if channels else None
    runs = [read(log, settings, ignore=ignore, window=window) for log in logs]
    faults = matched_labels(table["label"], runs)
    for index, (run, fault, onset) in enumerate(zip(runs, faults, onsets, strict=True)):
        first, last = common_clock(list(run.channels.values()))[[0, -1]]
        if fault != NONE and onset > last:
            raise InputError(f"{file}: {run.name} ends at {last:g} s, before its onset at {onset:g} s.")
        onsets[index] = np.inf if fault == NONE or np.isnan(onset) else max(onset, first)
    sizes[np.array(faults) == NONE] = np.nan
    notes = [f"Left out, since {file.name} has no row for them: {_some(unlabelled)}."] * bool(unlabelled)
    return Dataset(
        tuple(map(Labelled, runs, splits, onsets.tolist(), faults, sizes.tolist(), units)), (*notes,)
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _find(names: Sequence[str], folder: Path, table: Path) -> tuple[list[Path], list[str]]:
    """The log of each name, and the folder's other logs. A name may lack its ending or differ in case."""
    has_files = any(path.is_file() and path.resolve() != table.resolve() for path in folder.iterdir())
    logs = [path for path in (find_logs([folder]) if has_files else ()) if path.resolve() != table.resolve()]
    called: dict[str, list[Path]] = {}
    for log in logs:
        for spelling in set(spellings(log.name)):
            called.setdefault(spelling, []).append(log)

    def matches(name: str) -> list[Path]:
        places = (base / name.replace("\\", "/") for base in (folder, table.parent))
        if exact := next((path for path in places if path.is_file()), None):
            return [exact]
        return called.get(spellings(name)[0], [])

    found = [matches(name) for name in names]
    if lacking := [f"'{name}'" for name, paths in zip(names, found, strict=True) if not paths]:
        raise InputError(f"{table}: no log in {folder} matches {_some(lacking)}. Correct the column log.")
    seen: set[Path] = set()
    for name, paths in zip(names, found, strict=True):
        if len(paths) > 1:
            raise InputError(
                f"{table}: '{name}' could be {_some([p.name for p in paths])}. Give its full name."
            )
        if paths[0].resolve() in seen:
            raise InputError(f"{table} lists {paths[0].name} twice. Give each log one label.")
        seen.add(paths[0].resolve())
    return [paths[0] for paths in found], [path.name for path in logs if path.resolve() not in seen]


def _from_netcdf(file: Path, ignore: tuple[str, ...], window: tuple[float, float]) -> Dataset:
    """In one pass, which is far faster than reading each firing as a log. A later fault counts as none."""
    import xarray as xr

    first = read(file.with_name(f"{file.name}#0"), ignore=ignore)
    with xr.open_dataset(file, engine="h5netcdf", decode_timedelta=False) as whole:
        if lacking := [name for name in ("split", "fault", "fault_onset", "fault_size") if name not in whole]:
            raise InputError(f"{file} is not a data set from `lrejax simulate`: it has no {lacking[0]}.")
        data = whole.sel(time=slice(*window))
        check_size(sum(data[name].size for name in first.channels))
        readings = {name: data[name].values.astype(float) for name in first.channels}
        time, splits, faults, units = (data[name].values for name in ("time", "split", "fault", "unit"))
        onsets, sizes = np.fmin.reduce(data["fault_onset"].values, axis=1), data["fault_size"].values[:, 0]
    if len(time) < 2:
        raise InputError(f"{file} has no samples from {window[0]:g} to {window[1]:g} s.")
    firings = []
    for index, onset in enumerate(onsets.tolist()):
        channels = (
            replace(first[name], time=time, values=values[index]) for name, values in readings.items()
        )
        run = Run.from_channels(f"{file.name}#{index}", channels)
        firing = Labelled(run, str(splits[index]), unit=str(units[index]))
        if onset < time[-1]:
            firing = replace(firing, onset=onset, fault=str(faults[index]), size=float(sizes[index]))
        firings.append(firing)
    return Dataset(tuple(firings))
