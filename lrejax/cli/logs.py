"""The options that every log-reading command shares, and the reading that they ask for."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrejax.errors import InputError
from lrejax.units import to_si

if TYPE_CHECKING:
    from lrejax.telemetry.run import Run

ChannelsOption = Annotated[
    Path | None,
    typer.Option(
        "--channels", metavar="MAP.toml", help="A channel map: names, roles, units and file layout."
    ),
]
IgnoreOption = Annotated[
    list[str] | None,
    typer.Option("--ignore", metavar="CHANNEL", help="Leave a channel out. Repeatable; * matches any text."),
]
WindowOption = Annotated[
    str | None,
    typer.Option("--window", metavar="START:END", help="Only these seconds, on the log's clock."),
]
JoinOption = Annotated[
    bool, typer.Option("--join", help="The files are one run, or each of several folders is one.")
]


def parse_window(text: str | None) -> tuple[float, float] | None:
    """ "2.5:10" as seconds. Either end may be left out, or carry a unit."""
    if text is None:
        return None
    if text.count(":") != 1:
        raise InputError(f"'{text}' is not a window. Give START:END in seconds, such as 2.5:10.")
    first, last = (part.strip() for part in text.split(":"))
    start, end = to_si(first, "s") if first else -math.inf, to_si(last, "s") if last else math.inf
    if start >= end:
        raise InputError(f"The window '{text}' must start before it ends.")
    return start, end


def log_reader(
    channels: Path | None = None, ignore: Iterable[str] | None = None, window: str | None = None
) -> Callable[[Iterable[Path]], "Run"]:
    """`read` under the options above, as they are given."""
    from lrejax.telemetry.channel_map import ChannelMap
    from lrejax.telemetry.reading import read

    channel_map = ChannelMap.load(channels) if channels else None
    return functools.partial(
        read, channels=channel_map, ignore=tuple(ignore or ()), window=parse_window(window)
    )


def iterate_logs(
    paths: Iterable[Path | str],
    channels: Path | None = None,
    ignore: Iterable[str] | None = None,
    window: str | None = None,
    join: bool = False,
    on_error: Callable[[str, InputError], None] | None = None,
) -> Iterator["Run"]:
    """A run for each log or, under `join`, for each folder, with one in memory at a time.

    `on_error` is given the name and the error of each run that cannot be read, and the others are still read.
    """
    from lrejax.telemetry.reading import group_logs, run_name

    read = log_reader(channels, ignore, window)
    for group in group_logs(paths, join):
        try:
            yield read(group)
        except InputError as error:
            if on_error is None:
                raise
            on_error(run_name(group), error)


def read_logs(
    paths: Iterable[Path | str],
    channels: Path | None = None,
    ignore: Iterable[str] | None = None,
    window: str | None = None,
    join: bool = False,
) -> list["Run"]:
    return list(iterate_logs(paths, channels, ignore, window, join))
