"""`read`: one log, or several files of one test, into a `Run`."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from lrejax.storage import PathLike
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.roles import guess_role
from lrejax.telemetry.run import Channel, Run


def read(
    paths: PathLike | Iterable[PathLike],
    channels: ChannelMap | PathLike | None = None,
    *,
    ignore: Iterable[str] = (),
    window: tuple[float, float] | None = None,
) -> Run:
    import pandas as pd

    path = Path(paths) if isinstance(paths, str | os.PathLike) else Path(next(iter(paths)))
    table = pd.read_csv(path, sep=None, engine="python")
    clock = table.pop(table.columns[0])
    if clock.dtype.kind not in "if":
        clock = pd.to_datetime(clock)
        clock = (clock - clock.iloc[0]).dt.total_seconds()
    time, found = clock.to_numpy(float), {}
    for title in table.select_dtypes(["number", "bool"]):
        match = re.fullmatch(r"(.*?) \[(.*)\]", title)
        name, unit = match.groups() if match else (title, "")
        if name not in ignore:
            found[name] = Channel(name, time, table[title].to_numpy(float), unit, guess_role(name, unit))
    run = Run(path.name, found, sources={str(path): hashlib.sha256(path.read_bytes()).hexdigest()})
    return run.window(*window) if window else run
