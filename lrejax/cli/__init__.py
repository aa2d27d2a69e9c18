"""The `lrejax` command. Each module here is one command: it parses, calls and prints."""

import gc
import importlib
import io
import sys
import traceback

import typer

from lrejax.errors import LrejaxError

# A command's module imports the heavy libraries inside its `command`, so that --help starts at once.
COMMANDS: tuple[str, ...] = (
    "demo",
    "campaign",
    "engines",
    "components",
    "combust",
    "steady",
    "simulate",
    "fit",
    "inspect",
    "check",
    "watch",
    "diagnose",
    "plan",
    "predict",
    "train",
    "evaluate",
    "compare",
    "sobol",
    "rootcause",
    "calibrate",
    "flow",
)

app = typer.Typer(
    help="Simulate liquid rocket engines, review test logs and find faults.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)
for _name in COMMANDS:
    app.command(_name)(importlib.import_module(f"lrejax.cli.{_name}").command)


def main() -> None:
    """Exit status: 0 fine, 1 an anomaly was found, 2 the command could not do its job."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a narrow console must not fail a finished job
    try:
        app()
    except (LrejaxError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        # Python's own status for a crash is 1, which a script would read as "anomaly found".
        traceback.print_exc()
        sys.exit(2)
    finally:
        gc.freeze()  # or Python would search every object once more as it exits
