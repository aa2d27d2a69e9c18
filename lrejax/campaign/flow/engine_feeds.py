"""The feeds of an engine's file, and the channels of a log that measure them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lrejax.campaign.flow.feeds import Feed, Passage, feed_on
from lrejax.components import Chamber, InjectorValve, Line, Orifice, Tank, Valve, Venturi, Volume
from lrejax.components.turbomachinery.shaft import Rotor
from lrejax.engine.engine import Engine
from lrejax.engine.parts import Part
from lrejax.inference.logged_tanks import is_saturated
from lrejax.inference.matching import match_channels, series
from lrejax.telemetry.run import Channel, Run
from lrejax.thermo.fluids import CombustionGas, Liquid

_AIR = "ambient.pressure"
# A pump raises a temperature by less than this factor, and a cooling jacket by more.
_HEATED = 1.1


class _Element(NamedTuple):
    """A branch, or one of an injector valve's two restrictions, between the paths of two pressures."""

    name: str
    part: str
    parameter: str
    upstream: str
    downstream: str


def _chains(parts: Mapping[str, Part]) -> Iterator[list[str]]:
    """Branches in series, from a tank or a junction to the next junction, a chamber or the ambient."""
    branches = {name: part.ports for name, part in parts.items() if part.carries_flow}

    def following(node: str) -> str | None:
        ways_in, ways_out = (
            [b for b, at in branches.items() if at[end] == node] for end in ("outlet", "inlet")
        )
        is_plain = parts[node].is_a(Volume) and not parts[node].is_a(Chamber)
        return ways_out[0] if is_plain and len(ways_in) == len(ways_out) == 1 else None

    for name, ports in branches.items():
        if following(ports["inlet"]) or isinstance(parts[ports["inlet"]].facts["fluid"], CombustionGas):
            continue
        chain = [name]
        while next_one := following(branches[chain[-1]]["outlet"]):
            chain.append(next_one)
        yield chain


def _elements(parts: Mapping[str, Part], chain: Sequence[str]) -> Iterator[_Element]:
    for name in chain:
        inlet, outlet = (f"{parts[name].ports[end]}.pressure" for end in ("inlet", "outlet"))
        if parts[name].is_a(InjectorValve):
            yield _Element(name, name, f"{name}.area", inlet, between := f"{name}.manifold_pressure")
            yield _Element(f"{name}.injector", name, f"{name}.injector_area", between, outlet)
        else:
            yield _Element(name, name, f"{name}.area", inlet, outlet)


def tank_temperature(engine: Engine, node: str) -> float:
    """Of the tank that feeds a node. A tank whose liquid warms or cools has it as a state.

    One that boils is as warm as its pressure on the day allows, so it gets the most that it could have.
    """
    tank = engine.design.network.parts[node].links["source"]
    path = f"{tank}.temperature"
    if is_saturated(engine.design, tank) and engine.parameters.get(path) == engine.design.parameters.get(
        path
    ):
        return float(engine.design.network.parts[tank].facts["fluid"].propellant.liquid_range[1])
    return float(engine.parameters.get(path, engine.design.point[path]))


def is_heated(engine: Engine, node: str) -> bool:
    """Whether a firing warms the fluid enough to thin it, on its way from the tank to this node."""
    part, point = engine.design.network.parts[node], engine.design.point
    stored = point[f"{part.links['source']}.temperature"]
    return type(part.facts["fluid"]) is not Liquid and point[f"{node}.temperature"] > _HEATED * stored


def _is_valve(part: Part, element: _Element) -> bool:
    return part.is_a(Valve) and element.parameter.endswith(".area")


def _obstacle(engine: Engine, elements: Sequence[_Element]) -> str:
    for element in elements:
        name, part = element.part, engine.design.network.parts[element.part]
        if part.is_a(Rotor) or not (part.is_a(Orifice) or part.is_a(Line)):
            return f"{name} lies between the sensors, and a {part.kind.kind} has no one area."
        if part.is_a(Venturi) and len(elements) > 1:
            return f"The venturi {name} may cavitate, so it needs a sensor on each side."
        if _is_valve(part, element) and engine.design.point[f"{name}.position"] < 0.999:
            return f"The valve {name} throttles, so the flow does not give its area wide open."
    return ""


def _passages(engine: Engine, elements: Sequence[_Element], taps: Mapping[str, Channel]) -> Iterator[Passage]:
    parts = engine.design.network.parts
    ends = [elements[0].upstream, *(element.downstream for element in elements)]
    into_chamber = parts[ends[-1].partition(".")[0]].is_a(Chamber)
    known = [at for at, path in enumerate(ends) if path in taps or (at == len(elements) and into_chamber)]
    known += [len(elements)] * (ends[-1] == _AIR and _AIR not in taps)
    for first, last in itertools.pairwise(known):
        inside = elements[first:last]
        part = parts[inside[0].part]
        yield Passage(
            " + ".join(element.name for element in inside),
            taps[ends[first]],
            taps.get(ends[last]),
            tuple(element.parameter for element in inside),
            always_open=not any(_is_valve(parts[element.part], element) for element in inside),
            into_chamber=into_chamber and last == len(elements),
            recovery=float(engine[f"{inside[0].part}.recovery"]) if part.is_a(Venturi) else None,
            obstacle=_obstacle(engine, inside),
            heated=is_heated(engine, part.ports["inlet"]),
        )


def _with_unit(engine: Engine, path: str, run: Run, name: str) -> Channel:
    """A channel with no unit is in SI, if `series` finds that plausible."""
    if not run[name].unit:
        series(engine, path, run, name)
    return replace(run[name], unit=run[name].unit or engine.unit(path))


def feeds_of(engine: Engine, run: Run, match: Mapping[str, str]) -> list[Feed]:
    """Every feed that leaves a tank, and any other that has a meter of its own."""
    network = engine.design.network
    matched = match_channels(engine, run, {network.output(path): name for path, name in match.items()})
    channels = {
        path.replace(".volume_flow", ".flow"): _with_unit(engine, path, run, name)
        for path, name in matched.items()
        if path.endswith(("pressure", "flow", ".temperature"))
    }
    sensors = (sensor for sensor in engine.design.sensors.values() if sensor.path in channels and sensor.bias)
    biases = {channels[sensor.path].name: sensor.bias / sensor.scale for sensor in sensors}
    parts, chains = network.parts, list(_chains(network.parts))
    starts = [parts[chain[0]].ports["inlet"] for chain in chains]
    found = [tuple(_passages(engine, list(_elements(parts, chain)), channels)) for chain in chains]
    feeds = []
    for chain, start, passages in zip(chains, starts, found, strict=True):
        side = "oxidizer" if parts[start].facts.get("oxidizer_fraction") else "fuel"
        drains_tank = parts[start].is_a(Tank) and starts.count(start) == 1
        feed = feed_on(run, side, passages, bool(passages) and sum(map(bool, found)) == 1)
        meter = _first(channels, [*chain, *[start] * drains_tank], "flow")
        if drains_tank or meter:
            feeds.append(
                replace(
                    feed,
                    meter=meter or feed.meter,
                    thermometer=_first(channels, [start], "temperature") or feed.thermometer,
                    fluid=parts[start].facts["fluid"],
                    temperature=tank_temperature(engine, start),
                    biases=biases,
                )
            )
    return feeds


def _first(channels: Mapping[str, Channel], names: Sequence[str], quantity: str) -> Channel | None:
    return next((channels[path] for name in names if (path := f"{name}.{quantity}") in channels), None)
