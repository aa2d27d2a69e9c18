"""HDF5: datasets in any nesting of groups, with units and rates in attributes or beside them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py

from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.formats.arrays import Array, assemble, lowered
from lrejax.telemetry.recording import Recording, check_size


def _is_property(dataset: h5py.Dataset) -> bool:
    """A scalar such as the rate, or a short list of names."""
    return dataset.size == 1 or (dataset.size <= 5000 and h5py.check_string_dtype(dataset.dtype) is not None)


def _properties(group: h5py.Group, datasets: Mapping[str, h5py.Dataset]) -> dict[str, Any]:
    inherited = {} if group.name == "/" else _properties(group.parent, datasets)
    beside = {
        name.rpartition("/")[2]: dataset[()]
        for name, dataset in datasets.items()
        if f"/{name.rpartition('/')[0]}" == group.name and _is_property(dataset)
    }
    return {key: value for key, value in inherited.items() if key != "name"} | lowered(
        {**group.attrs, **beside}
    )


def _arrays(datasets: Mapping[str, h5py.Dataset]) -> Iterator[Array]:
    of_group: dict[str, dict[str, Any]] = {}
    for path, dataset in datasets.items():
        parent, _, name = path.rpartition("/")
        if parent not in of_group:
            of_group[parent] = _properties(dataset.parent, datasets)
        is_list_of_names = dataset.dtype.kind in "OS" and dataset.size < _longest(datasets)
        if not is_list_of_names:
            group = tuple(filter(None, parent.split("/")))
            yield Array(group, name, dataset[()], of_group[parent] | lowered(dataset.attrs))


def _longest(datasets: Mapping[str, h5py.Dataset]) -> int:
    return max(max(dataset.shape, default=0) for dataset in datasets.values())


def read(path: Path, settings: ChannelMap) -> Recording:
    datasets: dict[str, h5py.Dataset] = {}

    def collect(name: str, item: object) -> None:
        # Data kept in other files is not part of this log, nor of its hash.
        if isinstance(item, h5py.Dataset) and item.size and not item.external and not item.is_virtual:
            datasets[name] = item

    with h5py.File(path, "r") as file:
        file.visititems(collect)
        check_size(sum(item.size * len(item.dtype.names or "x") for item in datasets.values()))
        return assemble(list(_arrays(datasets)), settings)
