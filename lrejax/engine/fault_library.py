"""Named faults, each with one size: those that the components declare, and those of the sensors."""

import functools
import math
from dataclasses import dataclass
from typing import Any

from lrejax.engine.design import Design
from lrejax.engine.engine import Engine
from lrejax.engine.faults import Fault
from lrejax.errors import unknown_name


@dataclass(frozen=True)
class NamedFault:
    """A size s gives the factor 1 + s × `relative` and the offset s × `absolute`."""

    path: str
    relative: float
    absolute: float
    meaning: str
    kind: str = "hardware"
    ramp: float = 0.01


@functools.lru_cache(maxsize=32)
def fault_library(design: Design) -> dict[str, NamedFault]:
    library = {}
    for name, part in design.network.parts.items():
        for mode_name, mode in part.kind.failure_modes.items():
            if (path := f"{name}.{mode.parameter}") not in design.parameters:
                continue
            if mode.parameter == "delay" and not any(key.startswith(f"{name}.") for key in design.schedules):
                continue
            per = design.parameters[f"{name}.{mode.per}"] if isinstance(mode.per, str) else mode.per
            scales = (mode.sign, 0.0) if per is None else (0.0, mode.sign * per)
            library[f"{name}.{mode_name}"] = NamedFault(path, *scales, mode.meaning)
    for name, sensor in design.sensors.items():
        for mode_name, (quantity, per, meaning, ramp) in SENSOR_MODES.items():
            scale = sensor.scale if per else 1.0
            library[f"{name}.{mode_name}"] = NamedFault(
                f"{name}.sensor.{quantity}", 0.0, scale, meaning, "sensor", ramp
            )
    return library


# The quantity, whether the size is a share of the design reading, the meaning and the default ramp.
SENSOR_MODES = {
    "bias": ("offset", True, "The reading shifts by a share of its design value", 0.01),
    "drift": ("offset", True, "The reading drifts by a share of its design value, over 5 s", 5.0),
    "gain": ("gain", False, "The sensitivity changes by a share", 0.01),
    "freeze": ("frozen", False, "A share of the reading stays at its last value; at size 1, all of it", 0.0),
    "dropout": ("dropout", False, "A share of the samples is missing", 0.0),
    "spikes": ("spikes", True, "One sample in 50 jumps by a share of the design value", 0.0),
}


def named_fault(
    engine: Engine, name: str, size: Any, onset: Any = 0.0, *, ramp: Any = None, period: Any = math.inf
) -> Fault:
    """A fault of the engine's library. A parameter's path serves too: its size is the relative change."""
    library = fault_library(engine.design)
    if name not in library and name not in engine.parameters:
        raise unknown_name("fault", name, [*library, *engine.parameters])
    entry = library.get(name) or NamedFault(name, 1.0, 0.0, "")
    return Fault(
        entry.path,
        factor=1 + size * entry.relative,
        offset=size * entry.absolute,
        onset=onset,
        ramp=entry.ramp if ramp is None else ramp,
        period=period,
    )
