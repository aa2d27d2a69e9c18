"""The symbol of each kind of hardware, as SVG around the origin, for flow that runs down the page."""

from typing import NamedTuple


class Symbol(NamedTuple):
    """`shape` is white inside, and takes its line colour from `currentColor`."""

    half_width: float
    half_height: float
    shape: str


def _path(outline: str, fill: str = "") -> str:
    return f'<path d="{outline}"' + (f' fill="{fill}"/>' if fill else "/>")


def _solid(outline: str) -> str:
    return _path(outline, "currentColor")


def _tinted(outline: str) -> str:
    return _path(outline) + f'<path d="{outline}" fill="currentColor" fill-opacity="0.2"/>'


_VALVE = _path("M-8-10H8L-8 10H8Z")
_THROAT = _path("M-9-8Q-1 0-9 8M9-8Q1 0 9 8", "none")
_ARROW = _path("M0-8V3", "none") + _solid("M-3 3H3L0 8Z")

SYMBOLS = {
    "tank": Symbol(20, 22, _tinted("M-20-11A20 11 0 0 1 20-11V11A20 11 0 0 1-20 11Z")),
    "bottle": Symbol(17, 17, _tinted("M-17 0A17 17 0 0 1 17 0A17 17 0 0 1-17 0Z")),
    "volume": Symbol(4, 4, '<circle r="3.5" fill="currentColor"/>'),
    "jacket": Symbol(12, 14, _path("M-12-14H12V14H-12Z") + _path("M0-14V-10L7-7L-7-2L7 2L-7 7L0 10V14")),
    "chamber": Symbol(20, 20, _tinted("M-20-20H20V5Q20 12 7 20H-7Q-20 12-20 5Z")),
    "gas_generator": Symbol(14, 15, _tinted("M-14-15H14V5L5 15H-5L-14 5Z")),
    "nozzle": Symbol(22, 20, _tinted("M-7-20H7Q19-4 22 20H-22Q-19-4-7-20Z")),
    "line": Symbol(4, 9, _path("M-4-9H4V9H-4Z")),
    "cryogenic_line": Symbol(6, 9, _path("M-6-9H6V9H-6Z") + _path("M-3-9V9M3-9V9", "none")),
    "orifice": Symbol(9, 8, _THROAT + _path("M0-8V8")),
    "gas_orifice": Symbol(9, 8, _THROAT + _path("M0-8V8")),
    "sonic_nozzle": Symbol(8, 10, _path("M-8-10H8L2 2L5 10H-5L-2 2Z")),
    "venturi": Symbol(7, 12, _path("M-7-12H7L2.5-5L7 12H-7L-2.5-5Z")),
    "injector": Symbol(12, 8, _path("M-12-8H12V-1H-12Z") + _path("M-7 2L-10 8M0 2V8M7 2L10 8", "none")),
    "valve": Symbol(8, 10, _VALVE),
    "solenoid": Symbol(17, 10, _VALVE + _path("M0 0H-9M-17-4H-9V4H-17Z")),
    "regulator": Symbol(17, 10, _VALVE + _path("M0 0H-11M-11-6A6 6 0 0 0-11 6Z")),
    "flow_regulator": Symbol(17, 10, _VALVE + _path("M0 0H-11M-11-6A6 6 0 0 0-11 6Z")),
    "pump": Symbol(14, 14, '<circle r="14"/>' + _solid("M-8-5H8L0 10Z")),
    "turbine": Symbol(16, 12, _tinted("M-8-12H8L16 12H-16Z")),
    "motor": Symbol(7, 7, '<circle r="7"/><path d="M-3 3V-3L0 1L3-3V3"/>'),
    "shaft": Symbol(7, 7, '<circle r="7"/><circle r="2" fill="currentColor"/>'),
    "starter": Symbol(7, 11, _tinted("M-7-11H7V6L0 11L-7 6Z")),
    "controller": Symbol(10, 10, _path("M0-10L10 0L0 10L-10 0Z")),
    "leak": Symbol(4, 8, _ARROW),
}
SYMBOLS["cooling_channels"] = SYMBOLS["jacket"]
ARROW = _solid("M-3 3H3L0 8Z") + _path("M0 0V3")
_OTHER = Symbol(9, 9, _path("M-9-9H9V9H-9Z"))


def symbol_of(kind: type) -> Symbol:
    """A kind without a symbol of its own has that of the kind it extends, or else a square."""
    names = (vars(base).get("kind") for base in kind.__mro__)
    return next((SYMBOLS[name] for name in names if name in SYMBOLS), _OTHER)
