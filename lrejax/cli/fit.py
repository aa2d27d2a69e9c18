"""`lrejax fit`: learn normal behaviour from good logs."""

from pathlib import Path
from typing import Annotated

import typer

from lrejax.cli.logs import ChannelsOption, IgnoreOption, JoinOption, WindowOption, log_files, read_logs
from lrejax.cli.output import JsonOption, note, print_json, refuse_overwriting


def command(
    good: Annotated[
        list[Path], typer.Argument(metavar="GOOD...", help="Logs of good runs, or folders of them.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file to write, for `check --model`.")],
    detector: Annotated[str, typer.Option(metavar="NAME", help="envelope, pca or redline.")] = "envelope",
    false_alarm_rate: Annotated[float, typer.Option(help="The chance that a good run alarms at all.")] = 0.01,
    channels: ChannelsOption = None,
    ignore: IgnoreOption = None,
    window: WindowOption = None,
    join: JoinOption = False,
    as_json: JsonOption = False,
) -> None:
    """Learn normal behaviour from good logs."""
    from lrejax.detection.detectors import fit

    refuse_overwriting(out, [*good, *log_files(good), *([channels] if channels else [])])
    fitted = fit(read_logs(good, channels, ignore, window, join), detector, false_alarm_rate)
    fitted.save(out)
    if as_json:
        keys = ("runs", "channels", "false_alarm_rate", "notes")
        print_json({"model": str(out), "detector": fitted.name} | {key: getattr(fitted, key) for key in keys})
        return
    for line in fitted.notes:
        note(line)
    print(f"Wrote {out}: {fitted.name}, channels: {len(fitted.channels)}, good runs: {len(fitted.runs)}.")
