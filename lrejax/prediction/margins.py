"""How far the planned firing stays from four kinds of trouble."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from lrejax.components import Chamber, CoolingChannels, InjectorValve, Jacket, Orifice, Turbine
from lrejax.engine.engine import Engine
from lrejax.errors import SolveError
from lrejax.prediction.ensemble import Ensemble
from lrejax.prediction.results import COVERAGE, Margin
from lrejax.simulation.chug import chug
from lrejax.simulation.cooling import cooling
from lrejax.simulation.surge import closing_surges
from lrejax.thermo.fluids import CombustionGas

# These are rules of thumb.
LEAST_STIFFNESS = 0.15  # an injector's drop, as a share of its chamber's pressure
MOST_SURGE = 1.5  # as a multiple of the pressure before it: the usual proof factor
HOTTEST_WALL = 0.65  # as a share of its melting point
LEAST_GAIN_MARGIN = 2.0  # the model has been this much too generous on a measured boundary
LONGEST_DELAY = 5e-3  # s: of combustion, where the file gives none
# A larger gain margin is rounding: choked feeds do not feel the chamber.
_UNCOUPLED = 1e6


def _status(holds: bool, known: bool = True) -> Literal["ok", "caution", "unknown"]:
    """A margin that holds only on an assumption is not `known`."""
    return "caution" if not holds else "ok" if known else "unknown"


def _injectors(engine: Engine) -> dict[str, tuple[str, str]]:
    """The paths of the pressures ahead of each orifice that feeds a chamber a propellant, and behind it."""
    network = engine.design.network
    found = {}
    for name, part in network.parts.items():
        if part.is_a(Orifice) and not part.is_a(Turbine):
            inlet, outlet = (network.parts[part.ports[end]] for end in ("inlet", "outlet"))
            if outlet.is_a(Chamber) and not isinstance(inlet.facts["fluid"], CombustionGas):
                ahead = f"{name}.manifold_pressure" if part.is_a(InjectorValve) else f"{name}.inlet_pressure"
                found[name] = network.output(ahead), network.output(f"{name}.outlet_pressure")
    return found


def _walls(engine: Engine) -> dict[str, str]:
    parts = engine.design.network.parts
    cooled = (name for name, part in parts.items() if part.is_a(Jacket) or part.is_a(CoolingChannels))
    return {name: f"{name}.wall_temperature" for name in cooled}


def needed_paths(engine: Engine) -> list[str]:
    return [*(path for pair in _injectors(engine).values() for path in pair), *_walls(engine).values()]


def _stiffness(ensemble: Ensemble) -> Iterator[Margin]:
    for name, paths in _injectors(ensemble.engine).items():
        if not ensemble.in_mainstage.any():
            yield Margin("injector_stiffness", name, "unknown", "The firing has no mainstage.")
            continue
        ahead, behind = (ensemble.values[path][ensemble.complete][:, ensemble.in_mainstage] for path in paths)
        stiffness = ahead / behind - 1
        least = float(np.quantile(stiffness.min(axis=1), 1 - COVERAGE))
        words = (
            f"Its drop is {np.median(stiffness):.0%} of the chamber's pressure, and {least:.0%} at its least."
        )
        yield Margin(
            "injector_stiffness", name, _status(least >= LEAST_STIFFNESS), words, least, LEAST_STIFFNESS
        )


def _surges(engine: Engine) -> Iterator[Margin]:
    for surge in closing_surges(engine):
        limit = MOST_SURGE * surge.before
        words = f"Ahead of it, {surge.before / 1e5:.3g} bar peaks at {surge.peak / 1e5:.3g} bar as it shuts. "
        if surge.joukowsky is None:
            words += "That is with an assumed line: give its length and bore."
        else:
            words += f"Shut at once, it would add {surge.joukowsky / 1e5:.3g} bar."
        status = _status(surge.peak <= limit, known=surge.joukowsky is not None)
        yield Margin("valve_surge", surge.valve, status, words, surge.peak, limit, "Pa")


def _wall_temperatures(ensemble: Ensemble) -> Iterator[Margin]:
    walls, profiles = _walls(ensemble.engine), cooling(ensemble.engine)
    for name, path in walls.items():
        hottest = float(np.quantile(np.nanmax(ensemble.values[path], axis=1, initial=0.0), COVERAGE))
        if name in profiles:
            wall = profiles[name]
            melting, place = float(wall.melting_point), float(wall.position[wall.wall_temperature.argmax()])
            words = f"It reaches {hottest:.0f} K, {1e3 * place:.0f} mm from the injector. "
            words += f"It melts at {melting:.0f} K."
            limit = HOTTEST_WALL * melting
            yield Margin("wall_temperature", name, _status(hottest <= limit), words, hottest, limit, "K")
        else:
            words = f"Its mean reaches {hottest:.0f} K. For the hottest point, draw it as cooling_channels."
            yield Margin("wall_temperature", name, "unknown", words, hottest, None, "K")
    for name in () if walls else _chambers(ensemble.engine)[:1]:
        yield Margin("wall_temperature", name, "unknown", "The file has no cooling_channels or jacket.")


def _chambers(engine: Engine) -> list[str]:
    """The main one first."""
    parts = engine.design.network.parts
    return sorted((x for x in parts if parts[x].is_a(Chamber)), key=lambda x: parts[x].kind is not Chamber)


def _chugs(engine: Engine) -> Iterator[Margin]:
    for name in _chambers(engine):
        mode = chug(engine, name)
        margin, critical = float(mode.gain_margin), float(mode.critical_delay)
        words = "No mode can grow"
        if margin < _UNCOUPLED:
            words = f"The gain margin is {margin:.3g}, at {float(mode.frequency):.0f} Hz"
        if mode.assumed:
            words += f", with an assumed combustion delay of {1e3 * float(mode.delays['oxidizer']):g} ms"
        words += f". It would chug with a delay of {1e3 * critical:.3g} ms." if critical < math.inf else "."
        status = _status(margin >= LEAST_GAIN_MARGIN)
        if mode.assumed:
            status = _status(margin > 1, known=status == "ok" and critical > LONGEST_DELAY)
        yield Margin("chug", name, status, words, margin, LEAST_GAIN_MARGIN)


def margins(ensemble: Ensemble) -> Iterator[Margin]:
    """Those of a kind that cannot be solved for, as with no steady point, become one that is `unknown`."""
    yield from _stiffness(ensemble)
    for kind, found in (
        ("valve_surge", _surges(ensemble.engine)),
        ("wall_temperature", _wall_temperatures(ensemble)),
        ("chug", _chugs(ensemble.engine)),
    ):
        try:
            yield from found
        except SolveError as error:
            yield Margin(kind, "", "unknown", str(error))  # type: ignore[arg-type]
