"""What an engine's file adds to the review of a hot fire: an unmetered flow, c* and its efficiency."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lrejax.campaign.flow.engine_feeds import is_heated, tank_temperature
from lrejax.campaign.flow.stream import flux_of
from lrejax.campaign.results import CampaignTest
from lrejax.components import Nozzle
from lrejax.engine.engine import Engine
from lrejax.inference.matching import injectors, match_channels, paths_by_role
from lrejax.review import Burn
from lrejax.review.check import Check
from lrejax.telemetry.burns.feed import SIDES
from lrejax.telemetry.roles import CHAMBER_PRESSURE
from lrejax.telemetry.run import Run
from lrejax.thermo.stored import as_liquid
from lrejax.units import STANDARD_ATMOSPHERE, Measure, convert, quantity_of


def _chamber_pressure(run: Run, burn: Burn) -> float:
    """Absolute, in Pa. NaN where the review gives none."""
    if "chamber_pressure" not in burn.performance or quantity_of(run[burn.channel].unit) != "pressure":
        return np.nan
    measure = run.measure(burn.channel)
    if measure.gauge is None:
        resting = convert(burn.performance.get("resting_chamber_pressure", 0.0), measure.unit, "Pa")
        measure = replace(measure, gauge=bool(resting < STANDARD_ATMOSPHERE / 2))
    return float(measure.to(Measure("Pa", False), burn.performance["chamber_pressure"]))


def _nozzles(engine: Engine, chamber: str) -> list[str]:
    parts = engine.design.network.parts
    return [name for name, part in parts.items() if part.is_a(Nozzle) and part.ports["inlet"] == chamber]


def _injector(engine: Engine, chamber: str, side: str) -> tuple[str, str] | None:
    """It and the node that feeds it, if all of this propellant comes through it, as cold as it was stored."""
    parts = engine.design.network.parts
    feeders = [
        (name, inlet)
        for name, part in parts.items()
        if part.carries_flow and part.ports["outlet"] == chamber
        if parts[inlet := part.ports["inlet"]].facts.get("oxidizer_fraction") == (side == "oxidizer")
    ]
    is_plain = (
        len(feeders) == 1 and feeders[0][0] in injectors(engine) and not is_heated(engine, feeders[0][1])
    )
    return feeders[0] if is_plain else None


def _constants(engine: Engine, chamber: str, pressure: float, burn: Burn) -> dict[str, float]:
    """The review takes ṁ = A √(2ρΔp), so a fluid that flashes or chokes gets the ρ of its true flux."""
    constants = {"throat_area": sum(float(engine[f"{x}.throat_area"]) for x in _nozzles(engine, chamber))}
    for side in SIDES:
        found, key = _injector(engine, chamber, side), f"{side}_injector_drop"
        if found is None or not burn.performance.get(key, 0) > 0:
            continue
        (name, manifold), drop = found, convert(burn.performance[key], burn.units[key], "Pa")
        fluid = engine.design.network.parts[manifold].facts["fluid"]
        temperature = as_liquid(fluid, pressure + drop, tank_temperature(engine, manifold))
        flux = float(flux_of(fluid, pressure + drop, pressure, temperature)[0])
        constants[f"{side}_injector_area"] = float(engine[f"{name}.area"])
        constants[f"{side}_density"] = flux**2 / (2 * drop)
    return constants


def _by_mass(run: Run, engine: Engine) -> Run:
    """The run with each meter of volume in kg/s, at the density that the engine's file gives it."""
    channels, design = dict(run.channels), engine.design
    for path, name in match_channels(engine, run, {}).items():
        if path.endswith(".volume_flow") and (meter := run[name]).unit:
            density = design.point[f"{design.network.parts[path.split('.')[0]].ports['inlet']}.density"]
            channels[name] = replace(
                meter, values=density * convert(meter.values, meter.unit, "m^3/s"), unit="kg/s"
            )
    return replace(run, channels=channels)


def _ideal_cstar(engine: Engine, chamber: str, pressure: float, mixture_ratio: float) -> float:
    """√(RT)/Γ(γ), from the engine's own table of its gas."""
    gas = engine.design.network.parts[chamber].facts["fluid"]
    density, _, gamma = map(float, gas.properties(pressure, 0.0, mixture_ratio / (1 + mixture_ratio)))
    return float(np.sqrt(pressure / (density * gamma)) * ((gamma + 1) / 2) ** ((gamma + 1) / (2 * gamma - 2)))


def with_inferred(test: CampaignTest, engine: Engine, review: Callable[[Run], Check]) -> CampaignTest:
    """The test reviewed again with the engine's constants. Those of a channel map come first."""
    chamber = paths_by_role(engine).get(CHAMBER_PRESSURE, "").partition(".")[0]
    if not (test.check and test.burn and chamber):
        return test
    run = test.check.run
    if not (pressure := _chamber_pressure(run, test.burn)) > 0:
        return test
    constants = _constants(engine, chamber, pressure, test.burn) | dict(run.constants)
    run = replace(run, constants=constants)
    figured = review(_by_mass(run, engine))
    test = replace(test, check=replace(test.check, run=run, burns=figured.burns))
    if not (test.burn and {"cstar", "mixture_ratio"} <= (figures := test.burn.performance).keys()):
        return test
    # What a gas generator takes is metered, and never reaches the throat.
    point = engine.design.point
    if not np.isclose(
        sum(point[f"{name}.flow"] for name in _nozzles(engine, chamber)), point["flow"], rtol=2e-3
    ):
        return test
    ideal = _ideal_cstar(engine, chamber, pressure, figures["mixture_ratio"])
    return replace(test, cstar_efficiency=figures["cstar"] / ideal)
