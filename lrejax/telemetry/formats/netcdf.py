"""netCDF: one log, or one firing of a simulated data set with the dimensions (firing, time)."""

from dataclasses import replace
from pathlib import Path

import xarray as xr

from lrejax.errors import InputError
from lrejax.storage import DATASET_FORMAT, check_format
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.formats.arrays import Array, assemble, lowered
from lrejax.telemetry.recording import Recording, check_size
from lrejax.telemetry.roles import simulated_gauge


def _open(path: Path) -> xr.Dataset:
    with path.open("rb") as file:
        is_classic = file.read(3) == b"CDF"
    return xr.open_dataset(path, engine="scipy" if is_classic else "h5netcdf", decode_timedelta=False)


def count_firings(path: Path) -> int | None:
    """None for anything but a data set, including a damaged file, which `read` will name."""
    try:
        with _open(path) as dataset:
            return dataset.sizes.get("firing")
    except (OSError, ValueError, TypeError, IndexError):
        return None


def _one_firing(dataset: xr.Dataset, path: Path, firing: int | None) -> xr.Dataset:
    count = dataset.sizes.get("firing")
    if count is None:
        if firing is not None:
            raise InputError(f"It is one log, not a data set of firings. Leave out #{firing}.")
        return dataset
    if (firing is None and count != 1) or (firing or 0) >= count:
        raise InputError(
            f"It holds {count} firings. Name one, from {path.name}#0 to {path.name}#{count - 1}."
        )
    labels = [name for name, v in dataset.data_vars.items() if "time" not in v.dims or "label" in v.attrs]
    return dataset.drop_vars(labels).isel(firing=firing or 0, drop=True)


def read(path: Path, settings: ChannelMap, firing: int | None = None) -> Recording:
    with _open(path) as whole:
        if is_simulated := str(whole.attrs.get("source")).startswith("lrejax "):
            check_format("It", int(whole.attrs.get("format", DATASET_FORMAT)), DATASET_FORMAT)
        dataset = _one_firing(whole, path, firing)
        check_size(sum(variable.size for variable in dataset.variables.values()))
        arrays, naming = [], set()
        for name, variable in dataset.variables.items():
            properties = lowered({**dataset.attrs, **variable.attrs})
            for dimension in variable.dims if variable.ndim == 2 else ():
                if dataset[dimension].dtype.kind in "OSU":
                    properties["columns"] = dataset[dimension].values
                    naming.add(dimension)
            if "label" not in variable.attrs:
                arrays.append(Array((), str(name), variable.values, properties))
    recording = assemble([array for array in arrays if array.name not in naming], settings)
    if not is_simulated:
        return recording
    channels = [replace(x, gauge=simulated_gauge(x.name, x.unit)) for x in recording.channels]
    return replace(recording, channels=channels)
