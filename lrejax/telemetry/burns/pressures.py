"""Which of several unnamed pressures is the chamber's."""

from collections.abc import Sequence

import numpy as np

from lrejax.telemetry.burns import shapes
from lrejax.telemetry.burns.assignment import CHAMBER, THRUST, Assignment, listed, role_doubt
from lrejax.telemetry.burns.burning import COLD_RISE, COLD_THRUST
from lrejax.telemetry.burns.candidates import Candidate, distinct
from lrejax.telemetry.burns.pulses import Pulse
from lrejax.telemetry.run import Doubt
from lrejax.telemetry.signals import or_else
from lrejax.telemetry.trace import si_factor
from lrejax.units import quantity_of

# The pressures of a burning engine, from chamber to injectors, lie within this factor of one another.
LIKE_SIZE = 3.0
# Among more pressures than this, a low one may be a pump's inlet or a turbine's exhaust.
FEW_PRESSURES = 4


def pressure_beside(thrust: Pulse, others: Sequence[Candidate]) -> list[Candidate]:
    """The unnamed pressure that follows thrust most closely. Of several such, the chamber's is the lowest."""
    fits = {}
    for candidate in others:
        is_pressure = candidate.role == CHAMBER or quantity_of(candidate.channel.unit) == "current"
        if not (is_pressure and candidate.pulses):
            continue
        pulse, reach = candidate.main, thrust.duration
        in_step = (
            abs(pulse.start - thrust.start) < 0.05 * reach and abs(pulse.end - thrust.end) < 0.15 * reach
        )
        if in_step and not candidate.pascals < COLD_RISE:
            fits[candidate] = shapes.likeness(thrust, pulse)
    best = [c for c, fit in fits.items() if fit > max(0.85, max(fits.values()) - 0.01)]
    return sorted(best, key=lambda c: (or_else(c.pascals, np.inf), -fits[c]))[:1]


def _is_far_below(lowest: Candidate, feed: Candidate) -> bool:
    """They are both in units of pressure, or on one scale."""
    return LIKE_SIZE * or_else(lowest.pascals, lowest.main.level) < or_else(feed.pascals, feed.main.level)


def feed_system(thrust: Candidate, unnamed: Sequence[Candidate]) -> Assignment | None:
    """Unnamed pressures beside a thrust, where the lowest is so low that the thrust may be a cold flow's."""
    pressures, unit = _pressures(distinct(c for c in unnamed if c.shows(thrust.main) and not c.is_faint))
    if len(pressures) < 2 or not _is_far_below(*pressures[:2]):
        return None
    lowest, *feeds = pressures
    why = {CHAMBER: f"It is the lowest of {len(pressures)} pressures that rise with {thrust.name}."}
    if len(pressures) <= FEW_PRESSURES and shapes.unit_of_rest(lowest.main.zero, lowest.main.level):
        return Assignment({CHAMBER: [lowest]}, why, None, feeds, unit)
    # One that rests at zero may be the drop across a venturi, which is low in a burn too.
    fits = {c: shapes.likeness(thrust.main, c.main) for c in pressures}
    if fits[lowest] < max(fits.values()) - 0.005:
        return None
    message = f"If {lowest.name} is the chamber's pressure, it is low enough for a cold flow."
    return Assignment({CHAMBER: [feeds[0]]}, why, role_doubt(message, [c.name for c in pressures]))


def _pressures(sensors: Sequence[Candidate]) -> tuple[list[Candidate], str]:
    """The pressures that share a scale, the lowest first, and their unit if only their rest tells it."""
    if calibrated := [c for c in sensors if c.role == CHAMBER and c.is_calibrated]:
        return sorted(calibrated, key=lambda c: c.pascals), ""
    units = {c: shapes.unit_of_rest(c.main.zero, c.main.level) for c in sensors if not c.channel.unit}
    for unit in shapes.ATMOSPHERES:
        alike = sorted(
            (c for c in units if units[c] == unit and c.role != THRUST), key=lambda c: c.main.level
        )
        # A transducer of 1 to 5 V rests at "one bar" too.
        if len(alike) > 1 and alike[-1].main.level > 4.5 * shapes.ATMOSPHERES[unit]:
            return alike, unit
    return [], ""


def _rests_like(lowest: Candidate, others: Sequence[Candidate]) -> list[Candidate]:
    """The pressures that stay at rest, any of which may be an unlit chamber's."""
    same = (
        c for c in others if (c.role, c.channel.unit) == (lowest.role, lowest.channel.unit) and not c.pulses
    )
    rest, reach = lowest.main.zero, max(abs(lowest.main.zero) / 2, 0.02 * lowest.main.level)
    at_rest = (c for c in same if abs(np.nanmedian(c.channel.values) - rest) < reach)
    return [
        c
        for c in at_rest
        if (c.role or abs(rest) > 0.01 * lowest.main.level) and not shapes.is_stepwise(c.channel)
    ]


def idle_rival(chamber: Candidate, thrust: Candidate, unnamed: Sequence[Candidate]) -> Doubt | None:
    """A pressure that stays at rest may be an unlit chamber's, and `chamber` then an injector's.

    Much thrust settles that, and so does a line that lies an injector's drop above `chamber`.
    """
    level, lines = chamber.main.level, (c for c in unnamed if c.role == CHAMBER and c.shows(chamber.main))
    in_step = (c.main for c in lines if abs(c.main.start - chamber.main.start) < chamber.main.duration / 2)
    is_fed = any(1.12 < line.level / level < LIKE_SIZE for line in in_step)
    is_strong = thrust.main.level * si_factor(thrust.channel, "N") > COLD_THRUST
    has_others = sum(c.role == CHAMBER for c in unnamed) > 2
    if is_fed or is_strong or not has_others or not (idle := _rests_like(chamber, unnamed)):
        return None
    message = f"If the chamber's pressure is {idle[0].name}, and not {chamber.name}, this is a flow test."
    return role_doubt(message, [c.name for c in (chamber, *idle)])


def lowest_of_several(sensors: Sequence[Candidate], found: Sequence[Candidate]) -> Assignment | None:
    """Several pressures of one feed system: the lowest is the chamber's, if the chamber has a sensor."""
    pressures, unit = _pressures(sensors)
    if len(pressures) < 2:
        return None
    lowest, *feeds = pressures
    others = [c for c in sensors if c not in pressures]
    if _is_far_below(lowest, feeds[0]):
        # The drop across a venturi is low in a burn too, and it rests at zero.
        is_sure = len(feeds) == 1 or shapes.unit_of_rest(lowest.main.zero, feeds[0].main.level)
        suspects = [] if is_sure and len(pressures) <= FEW_PRESSURES else pressures
    else:
        is_pushed = any(shapes.likeness(lowest.main, other.main) > 0.9 for other in others)
        idle = _rests_like(lowest, found)
        suspects = [] if is_pushed and not idle else [*pressures, *idle]
    message = (
        f"{listed(suspects)} could each be the chamber's pressure, so this may be a burn or a flow test."
    )
    why = {CHAMBER: f"It is the lowest of {len(pressures)} pressures that rise together."}
    doubt = role_doubt(message, [c.name for c in suspects]) if suspects else None
    return Assignment({CHAMBER: [lowest]}, why, doubt, feeds, unit)
