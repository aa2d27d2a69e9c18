"""Units at the boundary: text such as "27 psi" in, SI floats out."""

import functools
import math
import re
from typing import TYPE_CHECKING, Any

from lrejax.errors import InputError

if TYPE_CHECKING:
    import pint

STANDARD_GRAVITY = 9.80665
STANDARD_ATMOSPHERE = 101_325.0

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*")


@functools.cache
def _registry() -> "pint.UnitRegistry":
    import pint

    registry: pint.UnitRegistry = pint.UnitRegistry()
    for definition in ("psia = psi", "bara = bar", "lbm = pound", "gpm = gallon / minute"):
        registry.define(definition)
    return registry


def _unit(text: str) -> Any:
    try:
        return _registry().parse_units(text)
    except Exception as error:  # pint's parser raises many unrelated types
        raise InputError(f"'{text}' is not a known unit.") from error


def convert(values: Any, source: str, target: str) -> Any:
    """A number or NumPy array in the unit `source`, expressed in `target`."""
    if source == target:
        return values
    old, new = _unit(source), _unit(target)
    # pint takes a radian for 1, so it would read 500 Hz as 500 rad/s.
    angles = {"radian" in str(_registry().get_root_units(unit)[1]) for unit in (old, new)}
    if old.dimensionality != new.dimensionality or len(angles) > 1:
        raise InputError(f"'{source}' cannot be converted to {target or 'a plain number'}.")
    return _registry().Quantity(values, old).to(new).magnitude


def to_si(value: str | float, unit: str) -> float:
    """A value such as "27 psi" as a finite float in the SI unit `unit`. A bare number is already SI."""
    if isinstance(value, str):
        match = _QUANTITY.fullmatch(value)
        if match is None:
            raise InputError(f"'{value}' is not a number with an optional unit, such as '2.5 {unit}'.")
        value = convert(float(match[1]), match[2] or unit, unit)
    if not math.isfinite(number := float(value)):
        raise InputError(f"{value} is not a finite number.")
    return number


_QUANTITIES = {
    "pressure": "Pa kPa MPa hPa bar bara barg mbar psi psia psig psid atm torr",
    "temperature": "K degC degF degR",
    "force": "N kN MN lbf kgf",
    "mass": "kg lb lbm",
    "flow": "kg/s g/s lb/s lbm/s kg/h kg/min L/s L/min m^3/s gpm",
    "acceleration": "m/s^2 ft/s^2",
    "time": "s ms us ns min h",
}


def quantity_of(unit: str) -> str | None:
    """The kind of quantity ("pressure", "time", ...) that a common unit measures, without loading pint."""
    return next((kind for kind, units in _QUANTITIES.items() if unit in units.split()), None)
