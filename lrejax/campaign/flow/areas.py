"""`effective_areas`: the area of every restriction that the sensors of some logs bracket."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lrejax.campaign.flow.feeds import Feed, feeds_by_role
from lrejax.campaign.flow.results import FlowAreas, Omission
from lrejax.errors import InputError, unknown_name
from lrejax.telemetry.burns import find_burns
from lrejax.telemetry.burns.feed import SIDES
from lrejax.telemetry.roles import THRUST
from lrejax.telemetry.run import Channel, Run
from lrejax.units import convert, to_si

if TYPE_CHECKING:
    from lrejax.campaign.flow.stream import Stream
    from lrejax.engine.engine import Engine

# A chamber's sensor that never reads this (Pa) in a hot fire is dead.
_LEAST_BURN = 1.5e5


def _by_side(given: Any) -> dict[str | None, Any]:
    if not isinstance(given, Mapping):
        return {} if given is None else {None: given}
    for side in given.keys() - {*SIDES, None}:
        raise unknown_name("side", side, SIDES)
    return dict(given)


@dataclass(frozen=True)
class _Bench:
    """What the caller knows. Fluids and temperatures are by side, with None for every side."""

    engine: "Engine | None"
    fluids: Mapping[str | None, Any]
    temperatures: Mapping[str | None, float]
    match: Mapping[str, str]

    def _fluid(self, feed: Feed, is_alone: bool) -> tuple[Any, bool]:
        """And whether it is the engine's own. A propellant named for no side flows only on its own."""
        own = feed.fluid
        fluid = self.fluids.get(feed.side, self.fluids.get(None))
        if fluid is not None and feed.side not in self.fluids and not is_alone:
            fluid = fluid if fluid.propellant.reactant.side in (None, feed.side) else None
        if own is not None and (fluid is None or fluid.propellant.name == own.propellant.name):
            return own, True
        if fluid is None:
            raise InputError("Nothing says what flows in it. Name the fluid, or give the engine.")
        return fluid, False

    def _stream(self, feed: Feed, is_alone: bool) -> "Stream":
        from lrejax.campaign.flow.stream import ASSUMED, FROM_FILE, MEASURED, Stream

        fluid, is_own = self._fluid(feed, is_alone)
        if (given := self.temperatures.get(feed.side, self.temperatures.get(None))) is not None:
            return Stream(fluid, given, MEASURED)
        return Stream(fluid, feed.temperature, FROM_FILE) if is_own else Stream(fluid, np.nan, ASSUMED)

    def _feeds(self, run: Run) -> list[Feed]:
        if run.doubts or not run.timed:
            raise InputError(
                " ".join(map(str, run.doubts)) or "It has no times. Give its rate in a channel map."
            )
        if self.engine is None:
            return feeds_by_role(run)
        from lrejax.campaign.flow.engine_feeds import feeds_of

        return feeds_of(self.engine, run, self.match)

    def of_run(self, run: Run) -> FlowAreas:
        try:
            feeds = self._feeds(run)
        except InputError as error:
            return _nothing(run, "log", error)
        is_alone = sum(feed.source is not None for feed in feeds) == 1
        return sum((self._of_feed(run, feed, is_alone) for feed in feeds), FlowAreas())

    def _of_feed(self, run: Run, feed: Feed, is_alone: bool) -> FlowAreas:
        """By its meter, and by its weight if the meter gives nothing."""
        try:
            found = self._reduced(run, feed, is_alone)
        except InputError as error:
            found = _nothing(run, feed.name, error)
        if found.measurements or not (feed.meter and feed.weight):
            return found
        weighed = self._of_feed(run, replace(feed, meter=None), is_alone)
        return weighed if weighed.measurements else found + weighed

    def _reduced(self, run: Run, feed: Feed, is_alone: bool) -> FlowAreas:
        if feed.source is None:
            raise InputError("No channel is its flow or its tank's weight.")
        if not feed.passages:
            raise InputError("No channel is a pressure upstream of a restriction. Give one a role.")
        if all(passage.obstacle for passage in feed.passages):
            raise InputError(feed.passages[-1].obstacle)
        from lrejax.campaign.flow.reduction import Reduction

        air = run.constants.get("ambient_pressure", self._air())
        reduction = Reduction(run, feed, feed.source, self._stream(feed, is_alone), air)
        found, can_burn = FlowAreas(), reduction.stream.fluid.propellant.reactant.side is not None
        for passage in feed.passages:
            try:
                if passage.into_chamber and can_burn and _burns_unseen(run, passage.downstream):
                    raise InputError("The chamber burns, and no working sensor gives its pressure.")
                if passage.heated and can_burn and find_burns(run).burns:
                    raise InputError(
                        "A firing heats the fluid on its way, so only a cold flow gives its area."
                    )
                found += FlowAreas((reduction.measure(passage),))
            except InputError as error:
                found += _nothing(run, passage.name, error)
        return found

    def _air(self) -> float | None:
        """An engine's file may be written for a vacuum, which is not where flow tests are run."""
        stated = self.engine and "pressure" in self.engine.design.network.parts["ambient"].entries
        pressure = float(self.engine["ambient.pressure"]) if self.engine and stated else 0.0
        return pressure if pressure > 0.5e5 else None


def _burns_unseen(run: Run, chamber: Channel | None) -> bool:
    """Whether the log is a hot fire in which the chamber's sensor is missing or stays near the ambient."""
    if chamber is not None and convert(np.nanmax(chamber.values), chamber.unit, "Pa") > _LEAST_BURN:
        return False
    return any(burn.source.role == THRUST for burn in find_burns(run).burns)


def _nothing(run: Run, name: str, error: InputError) -> FlowAreas:
    return FlowAreas(skipped=(Omission(run.name, name, str(error)),))


def effective_areas(
    runs: Run | Iterable[Run],
    engine: "Engine | None" = None,
    *,
    fluid: Mapping[str, str] | str | None = None,
    temperature: Mapping[str, float | str] | float | str | None = None,
    match: Mapping[str, str] | None = None,
) -> FlowAreas:
    """Cd·A of each restriction between two pressure sensors, from flow tests and the steady part of firings.

    The flow is a meter's, or the slope of a tank's weight. With no `engine`, the channels' roles say where
    the sensors are. `fluid` is what flowed if not the engine's propellants, and `temperature` is in K, or
    text with a unit. Each is one for both sides, or a mapping from "oxidizer" and "fuel". `match`
    gives a channel's name by the engine's output that it measures. What gives no area is in `skipped`.
    """
    if match and engine is None:
        raise InputError("Channels can be matched only to an engine's outputs. Give the engine.")
    named = _by_side(fluid)
    if named:
        from lrejax.thermo import fluids

        named = {side: fluids.fluid(name) for side, name in named.items()}
    temperatures = {side: to_si(value, "K") for side, value in _by_side(temperature).items()}
    if not all(10 < kelvin < 1000 for kelvin in temperatures.values()):
        raise InputError('A temperature is from 10 to 1000 K. Give its unit, as in "15 degC".')
    bench = _Bench(engine, named, temperatures, match or {})
    return sum(map(bench.of_run, [runs] if isinstance(runs, Run) else runs), FlowAreas())
