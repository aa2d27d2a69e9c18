"""What else gives one sensor a pulse: weights, a new tare, a hand, an input that floats.

Where no second sensor, valve or flow bears a pulse out, its shape is all the evidence that there is.
"""

import numpy as np

from lrejax.telemetry import roles
from lrejax.telemetry.burns import shapes
from lrejax.telemetry.burns.candidates import Candidate
from lrejax.telemetry.burns.pulses import Pulse
from lrejax.telemetry.signals import block_medians, median, robust_spread, sample_interval, stretches
from lrejax.telemetry.trace import between, si_factor, smoothed

# A level is dead still if it moves by less than this share of a pulse in a sixtieth of its length.
STILL = 0.004
# A load cell that reads in units of mass, and is still for this many seconds, may be weighing something.
SHORTEST_WEIGHING = 10.0
# A hand takes this many seconds or more to reach half of its force, which is this many newtons at most.
HAND_RISE, HAND_FORCE = 0.08, 1000.0
# The share of its level that a pulse climbs again after falling, under a hand and on an open input.
UNSTEADY, WANDERING = 0.04, 0.5
# A pulse under this share of its sensor's zero must stand this many times above the noise.
SLIGHT, CLEAR = 0.1, 30.0


def _still_levels(pulses: list[Pulse]) -> int:
    """How many different levels the pulses hold dead still. Zero if they are mostly moving."""
    levels, top = [], max(pulse.level for pulse in pulses)
    for pulse in pulses:
        values = between(pulse.rise, pulse.start, pulse.end).values
        blocks = block_medians(values, max(values.size // 60, 1))
        is_still = np.abs(np.diff(blocks)) < STILL * top
        held = [blocks[a : b + 1] for a, b in stretches(is_still) if b - a >= 4]
        if sum(map(len, held)) < 0.6 * blocks.size or any(np.ptp(part) > 5 * STILL * top for part in held):
            return 0
        levels += [median(part) for part in held]
    return 1 + int(np.count_nonzero(np.diff(np.sort(levels)) > 0.05 * top))


def _noise(values: np.ndarray) -> float:
    """From second differences, which a slope does not add to."""
    return robust_spread(np.diff(values, 2)) / np.sqrt(6)


def _dips(pulse: Pulse) -> np.ndarray:
    """The depth of each slow dip between two higher parts of the pulse, as a share of its level."""
    inside = between(pulse.rise, pulse.start, pulse.end)
    values = smoothed(inside, pulse.duration / 40).values
    depth = np.minimum(np.maximum.accumulate(values), np.maximum.accumulate(values[::-1])[::-1]) - values
    depths = np.array([depth[first:last].max() for first, last in stretches(depth > 0)])
    return depths[depths > 4 * max(_noise(inside.values), _noise(pulse.source.values))] / pulse.level


def _is_sudden(pulse: Pulse) -> bool:
    slowest = max(HAND_RISE, 1.5 * sample_interval(pulse.rise), pulse.duration / 100)
    return pulse.lit_before or pulse.half_rise < slowest


def _tails_off(pulse: Pulse) -> bool:
    """A motor's chamber empties slowly. A hand lets go about as fast as it pressed."""
    high, low = (pulse.rise.time[pulse.rise.values >= share * pulse.level][-1] for share in (0.75, 0.25))
    return bool(low - high > 3 * pulse.half_rise)


def is_slight(sensor: Candidate) -> bool:
    """Raw counts may rest anywhere, but a burn then stands far above their noise."""
    pulse = sensor.main
    is_small = pulse.level < min(SLIGHT * abs(pulse.zero), CLEAR * _noise(pulse.source.values))
    return is_small and not (sensor.given or sensor.is_calibrated)


def lookalike(lone: Candidate) -> str | None:
    """Why the pulses of the only sensor that shows any may be no burn."""
    pulse, is_force = lone.main, lone.role != roles.CHAMBER_PRESSURE
    is_scale = not lone.named and lone.role == roles.THRUST and pulse.duration > SHORTEST_WEIGHING
    if is_force and _still_levels(lone.pulses) > (0 if is_scale else 2):
        return "holds its levels dead still, as it does under weights"
    if is_force and pulse.lit_before and shapes.is_switched(pulse):
        return "only jumps from one still level to another, as a new tare does"
    if is_slight(lone):
        return "moves too little, for its zero and its noise, to be told from a drift"
    is_strong = pulse.level * si_factor(lone.channel, "N") > HAND_FORCE
    may_be_hand = is_force and not (is_strong or _tails_off(pulse))
    causes = "an open input does" + ", or a load cell under a hand" * may_be_hand
    # One brief pulse beside the main one is a false start.
    least = 0.2 * pulse.level * pulse.duration if len(lone.pulses) == 2 else 0.0
    rivals = [p for p in lone.pulses if p.level * p.duration > least]
    if len(rivals) > 1 and not all(_is_sudden(p) and _dips(p).sum() < UNSTEADY for p in rivals):
        return f"rises and falls {len(lone.pulses)} times, slowly or unsteadily, as {causes}"
    if not _is_sudden(pulse) and _dips(pulse).sum() > (UNSTEADY if may_be_hand else WANDERING):
        return f"rises slowly and then wanders, as {causes}"
    return None
