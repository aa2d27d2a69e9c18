"""A channel map for a log, as it was understood, for the user to correct."""

import tomlkit

from lrejax.telemetry.channel_map import FORMAT
from lrejax.telemetry.roles import ROLES
from lrejax.telemetry.run import Channel, Run

_INTRODUCTION = f"""\
# A channel map for lrejax: pass it with --channels. Remove the # from a line to use it.
format = {FORMAT}

[file]
# separator = ";"
# decimal = ","
# sheet = "Data"
# missing = [-9999]
# ignore = ["spare*"]

[time]
# column = "Time"
# unit = "ms"
# rate = "1 kHz"
# offset = "0 s"

[engine]
# throat_diameter = "20 mm"
# ambient_pressure = "1 atm"

# Roles: {", ".join(ROLES[:6])},
# {", ".join(ROLES[6:])}, none.
# A channel also takes:
#   source = "AI 3"             its column, to give it another name
#   scale = 50.0                with offset = -25.0, from raw volts to its unit
#   calibration = [[0.5, 0.0], [4.5, 200.0]]
#   tare = [0.0, 1.0]           the seconds over which it should read zero
#   gauge = true                false for an absolute pressure
#   redline = [-inf, 45.0]
#   sum = ["LC 1", "LC 2"]      to derive it from others
"""


def _entry(channel: Channel) -> str:
    lines = [f"[channels.{tomlkit.key(channel.name).as_string()}]"]
    lines.append(f"unit = {tomlkit.string(channel.unit).as_string()}" if channel.unit else '# unit = ""')
    guessed = "  # guessed from the name" if channel.role_guessed else ""
    lines.append(f'role = "{channel.role}"{guessed}' if channel.role else '# role = ""')
    return "\n".join(lines)


def starter_map(run: Run) -> str:
    """TOML text that, unedited, reads the log as it is read with no map."""
    return "\n\n".join([_INTRODUCTION.rstrip(), *map(_entry, run.channels.values())]) + "\n"
