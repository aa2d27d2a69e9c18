"""Labelled firings on disk, written in parts so that an interrupted job resumes."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lrejax import __version__
from lrejax.errors import InputError
from lrejax.simulation.bench import Bench
from lrejax.simulation.campaign import Campaign, Member
from lrejax.simulation.sensing import as_run
from lrejax.solvers.chunking import on_cpu
from lrejax.storage import PathLike, atomic, load_archive, save_archive

FORMAT = 1
FILE_NAME = "firings.nc"
MOST_READINGS = 10**10
_PART_READINGS, _CPU_MEMBERS, _GPU_MEMBERS = 2**25, 128, 8192
Part = tuple[list[Member], list[str], dict[str, np.ndarray]]


def write_dataset(
    bench: Bench,
    campaign: Campaign,
    folder: PathLike,
    *,
    csv: bool = False,
    progress: Callable[[int], Any] = int,
) -> dict[int, str]:
    """Fires a campaign into `folder`, and returns the status of each firing that did not run to its end.

    Such a firing keeps its place in the set. `progress` is told how many firings each finished part holds.
    """
    folder = Path(folder)
    if campaign.runs * bench.times.size * len(bench.sensors) > MOST_READINGS:
        raise InputError(
            f"A data set holds at most {MOST_READINGS:,} readings. Ask for fewer runs or samples."
        )
    for fault in campaign.ranges:
        if fault.onset[1] >= bench.times[-1]:
            raise InputError(
                f"{fault.name} starts at {fault.onset[1]:g} s, and the firing ends at {bench.times[-1]:g} s."
            )
    if (target := folder / ("labels.csv" if csv else FILE_NAME)).exists():
        raise InputError(f"{target} exists already. Remove it, or name another folder.")
    job = _describe(bench, campaign)
    scratch = (
        folder / f".parts-{hashlib.sha256(json.dumps([job, bench.times.tolist()]).encode()).hexdigest()[:12]}"
    )
    early: dict[int, str] = {}

    def parts() -> Iterator[Part]:
        for members, statuses, readings in _parts(bench, campaign, scratch):
            early.update(
                {member.index: text for member, text in zip(members, statuses, strict=True) if text != "ok"}
            )
            yield members, statuses, readings
            progress(len(members))

    if csv:
        _write_tables(bench, campaign, parts(), folder)
    else:
        _write_netcdf(bench, campaign, parts(), target, job)
    shutil.rmtree(scratch)
    return early


def _describe(bench: Bench, campaign: Campaign) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "source": f"lrejax {__version__}, simulated",
        "engine": bench.name,
        "definition": bench.definition,
        "seed": campaign.seed,
        "runs": campaign.runs,
        "runs_per_unit": campaign.runs_per_unit,
        "cases": json.dumps(campaign.texts),
        "classes": json.dumps(campaign.classes),
        "sensors": json.dumps([sensor.name for sensor in bench.sensors]),
        "settings": bench.settings,
    }


def _parts(bench: Bench, campaign: Campaign, scratch: Path) -> Iterator[Part]:
    most = (_CPU_MEMBERS if on_cpu() else _GPU_MEMBERS) * jax.local_device_count()
    most = max(1, min(most, _PART_READINGS // (bench.times.size * len(bench.sensors))))
    size = -(-campaign.runs // -(-campaign.runs // most))
    for first in range(0, campaign.runs, size):
        members = [campaign.member(index) for index in range(first, min(first + size, campaign.runs))]
        if (path := scratch / f"{first}-{len(members)}.npz").exists():
            saved, readings = load_archive(path, "part of a data set", FORMAT)
        else:
            # A short last part is filled up, so that it has the compiled shape.
            readings, status = bench.fire_all(members + members[-1:] * (size - len(members)), campaign.seed)
            saved, readings = (
                {"statuses": status.message[: len(members)]},
                {name: x[: len(members)] for name, x in readings.items()},
            )
            save_archive(path, "part of a data set", FORMAT, saved, readings)
        yield members, saved["statuses"], readings


def _facts(campaign: Campaign, members: list[Member], statuses: list[str]) -> dict[str, np.ndarray]:
    """What is known of each firing, with a column per slot for its faults."""

    def by_slot(rows: list[Any]) -> np.ndarray:
        return np.array([[*row, *[np.nan] * (max(campaign.slots, 1) - len(row))] for row in rows], float)

    faults = [member.faults[: len(member.sizes)] for member in members]
    return {
        "fault": np.array([member.label for member in members], object),
        "unit": np.array([member.unit for member in members]),
        "split": np.array([member.split for member in members], object),
        "status": np.array(statuses, object),
        "fault_size": by_slot([member.sizes for member in members]),
        **{
            f"fault_{field}": by_slot([[getattr(fault, field) for fault in row] for row in faults])
            for field in ("onset", "ramp", "period")
        },
    }


def _write_netcdf(
    bench: Bench, campaign: Campaign, parts: Iterator[Part], path: Path, job: dict[str, Any]
) -> None:
    import h5netcdf
    import h5py

    with atomic(path) as scratch, h5netcdf.File(scratch, "w") as file:
        file.attrs.update(job)
        file.dimensions = {"firing": campaign.runs, "time": bench.times.size, "slot": max(campaign.slots, 1)}
        file.create_variable("time", ("time",), data=bench.times).attrs["units"] = "s"
        for sensor in bench.sensors:
            file.create_variable(sensor.name, ("firing", "time"), np.float32).attrs["units"] = sensor.unit
        file.create_variable("label", ("firing", "time"), np.int16, compression="gzip").attrs["label"] = (
            "index in classes"
        )
        for members, statuses, readings in parts:
            labels = np.array([campaign.sample_labels(member, bench.times) for member in members])
            for name, values in (readings | {"label": labels} | _facts(campaign, members, statuses)).items():
                if name not in file.variables:
                    kind = h5py.string_dtype() if values.dtype == object else values.dtype
                    file.create_variable(name, ("firing", "slot")[: values.ndim], kind)
                file.variables[name][members[0].index : members[-1].index + 1] = values


def _write_tables(bench: Bench, campaign: Campaign, parts: Iterator[Part], folder: Path) -> None:
    """Labels stay out of the logs' folder, where a detector would learn from them."""
    import pandas as pd

    from lrejax.telemetry.export import write_table

    rows = []
    for members, statuses, readings in parts:
        names = [f"firing-{member.index:0{len(str(campaign.runs))}d}.csv" for member in members]
        for row, (member, name) in enumerate(zip(members, names, strict=True)):
            own = {sensor: values[row] for sensor, values in readings.items()}
            write_table(as_run(name, bench.times, own, bench.sensors), folder / "logs" / name)
            labels = np.array(campaign.classes)[campaign.sample_labels(member, bench.times)]
            write_table(pd.DataFrame({"time [s]": bench.times, "label": labels}), folder / "labels" / name)
        facts = _facts(campaign, members, statuses)
        columns = {"log": [f"logs/{name}" for name in names], "label": facts.pop("fault")}
        for key, values in facts.items():
            columns |= (
                {key: values}
                if values.ndim == 1
                else {f"{key}_{slot + 1}": x for slot, x in enumerate(values.T)}
            )
        rows.append(pd.DataFrame(columns))
    write_table(pd.concat(rows, ignore_index=True), folder / "labels.csv")
