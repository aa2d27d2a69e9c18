"""`lrejax inspect`: what a log holds, and what is wrong with its data."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lrejax.cli.logs import ChannelsOption, IgnoreOption, JoinOption, WindowOption, read_logs
from lrejax.cli.output import JsonOption, note, print_json, print_table, printable
from lrejax.errors import InputError

if TYPE_CHECKING:
    from lrejax.telemetry.finding import Finding
    from lrejax.telemetry.run import Channel, Run


def _summary(channel: "Channel") -> dict[str, Any]:
    import numpy as np

    time, values = channel.time, channel.values[np.isfinite(channel.values)]
    return {
        "name": channel.name,
        "unit": channel.unit,
        "role": channel.role,
        "role_guessed": channel.role_guessed,
        "samples": len(time),
        "missing": len(time) - len(values),
        "rate": float(f"{1 / np.median(np.diff(time)):.9g}") if len(time) > 1 else None,
        "start": time[0],
        "end": time[-1],
        "minimum": values.min() if len(values) else None,
        "maximum": values.max() if len(values) else None,
    }


def _print_channels(run: "Run", channels: list[dict[str, Any]]) -> None:
    def sampling(channel: dict[str, Any]) -> str:
        rate = f" at {channel['rate']:.5g} Hz" if run.timed and channel["rate"] else ""
        span = f"{channel['start']:.7g} to {channel['end']:.7g}{' s' if run.timed else ''}"
        return f"{channel['samples']:,} samples{rate}, from {span}"

    def cells(channel: dict[str, Any]) -> list[str]:
        role = f"{channel['role'] or ''}{' (guessed)' if channel['role_guessed'] else ''}"
        extremes = ("" if channel[key] is None else f"{channel[key]:.5g}" for key in ("minimum", "maximum"))
        return [channel["name"], channel["unit"], role, *extremes]

    print(printable(f"{run.name}: time is {run.clock}"))
    for heading in dict.fromkeys(map(sampling, channels)):
        print(f"\n{heading}")
        rows = (cells(channel) for channel in channels if sampling(channel) == heading)
        print_table(["channel", "unit", "role", "minimum", "maximum"], rows)


def _print_quality(run: "Run", quality: list["Finding"]) -> None:
    print("\nData quality" if quality else "\nData quality: nothing found.")
    for found in quality:
        is_all = len(run.channels) > 1 and set(found.channels) == set(run.channels)
        where = "all channels" if is_all else ", ".join(found.channels)
        print(printable(f"  {found.severity}, {found.kind}{f' ({where})' if where else ''}: {found.message}"))


def command(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG", help="A log, or several with --join.")],
    channels: ChannelsOption = None,
    ignore: IgnoreOption = None,
    window: WindowOption = None,
    join: JoinOption = False,
    write_map: Annotated[
        Path | None, typer.Option(metavar="MAP.toml", help="Write a starter channel map to a new file.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List a log's channels, units, times and guessed roles, and the faults in its data."""
    from lrejax.storage import write_text
    from lrejax.telemetry.quality import assess
    from lrejax.telemetry.reading import group_logs
    from lrejax.telemetry.starter_map import starter_map

    if write_map and write_map.exists():
        raise InputError(f"{write_map} exists, and may hold your edits. Name a new file.")
    if write_map and channels:
        raise InputError(
            "--write-map starts a map from the log alone. Leave out --channels, or edit that map."
        )
    groups = group_logs(logs, join)
    if len(groups) > 1:
        remedy = "" if join else ", or add --join if they are one run"
        raise InputError(f"That is {len(groups)} logs. Name one, such as {groups[0][0]}{remedy}.")
    (run,) = read_logs(logs, channels, ignore, window, join)
    summaries, quality = [_summary(channel) for channel in run.channels.values()], assess(run)
    if write_map:
        write_text(write_map, starter_map(run), "channel map")
        note(f"Wrote {write_map}.")
    if as_json:
        findings = [found.to_json() for found in quality]
        doubts = [dataclasses.asdict(doubt) for doubt in run.doubts]
        answer = {"log": run.name, "clock": run.clock, "channels": summaries}
        print_json(answer | {"quality": findings, "doubts": doubts})
    else:
        _print_channels(run, summaries)
        _print_quality(run, quality)
