"""A burn's start, mainstage and tail-off. A burn may decay or grow throughout, so none assumes a plateau."""

from dataclasses import dataclass

import numpy as np

from lrejax.telemetry.burns.pulses import Pulse
from lrejax.telemetry.burns.valves import Valves
from lrejax.telemetry.run import Channel
from lrejax.telemetry.signals import median, stretches
from lrejax.telemetry.trace import Span, between, crossing, later, median_between, roughness, smoothed

# Long enough to average out chugging, and short enough to keep a start's shape.
SMOOTHING = 0.1
# From one stage of a burn to the next, the level moves by this factor within this many seconds.
STAGE_STEP, STAGE_TIME = 1.25, 0.4


@dataclass(frozen=True, eq=False)
class Phases:
    """`smooth` is the averaged rise. `reference` is the mainstage's trend, run back to the start's peak.

    `risen` is when the rise first reaches 90% of `reference`, and the start transient is looked for up to
    `started`. `steady` leaves out the overshoot and the tail-off, which begins at `tail_off`.
    """

    smooth: Channel
    reference: float
    scatter: float
    peak: float
    peak_time: float
    risen: float
    started: float
    steady: tuple[float, float]
    tail_off: float


def _knees(pulse: Pulse, smooth: Channel, reach: float) -> tuple[float, float]:
    """Where the signal stops climbing and where it starts to fall for good, by 10% within `reach` seconds."""
    values = smooth.values
    climbed = (values >= 0.4 * pulse.level) & (later(smooth, reach) <= 1.1 * values)
    holding = (values >= 0.3 * pulse.level) & (values >= 0.9 * later(smooth, -reach))
    inside = (smooth.time >= pulse.start) & (smooth.time <= pulse.end)
    tops, holds = smooth.time[climbed & inside], smooth.time[holding & inside]
    first = float(tops[0]) if tops.size else pulse.start
    # A burn that decays as fast as a tail-off has no knee, so its mainstage runs down to 30%.
    strong = smooth.time[inside & (values >= 0.3 * pulse.level)]
    last = float(holds[-1]) if holds.size else first
    if last - first < 0.2 * pulse.duration and strong.size:
        last = float(strong[-1])
    return first, max(first, last)


def _trend(mainstage: Channel, time: np.ndarray, level: float) -> np.ndarray:
    """The early mainstage at `time`: level if it climbs, and run backward if it decays."""
    if mainstage.time.size < 6:
        return np.full(time.shape, level)
    half = (mainstage.time.size + 1) // 2
    early, late, first, second = (
        median(part) for x in (mainstage.time, mainstage.values) for part in (x[:half], x[half:])
    )
    if not first > second > 0:
        return np.full(time.shape, first if first > 0 else level)
    return first * (first / second) ** np.minimum((early - time) / (late - early), 2.0)


def split(pulse: Pulse) -> Phases:
    duration = pulse.duration
    width = min(SMOOTHING, duration / 10)
    smooth = smoothed(pulse.rise, width)
    reach = min(duration / 10, 1.0)
    climbed, tail_off = _knees(pulse, smooth, reach)
    span = tail_off - climbed
    started = climbed + min(1.0, span / 4)
    early = between(smooth, started, started + min(2.0, span / 2))

    opening = between(pulse.rise, pulse.start - width, started + width / 2)
    highest = int(opening.values.argmax())
    peak, peak_time = float(opening.values[highest]), float(opening.time[highest])
    reference = float(_trend(early, np.array(min(peak_time, climbed + width)), pulse.level))
    # Pressure that holds after the spike, and is lost later, is the level to judge the spike by.
    if peak_time < (climbed + started) / 2:
        reference = float(np.fmax(reference, median_between(smooth, (3 * peak_time + started) / 4, started)))
    target = min(0.9 * reference, peak)
    risen = crossing(opening, int((opening.values >= target).argmax()), target)

    start = between(smooth, climbed, started)
    unsettled = start.time[np.abs(start.values / _trend(early, start.time, pulse.level) - 1) > 0.05]
    settled = float(unsettled[-1]) if unsettled.size else climbed
    margin = min(reach / 2, span / 8)
    steady = (
        pulse.start if pulse.lit_before else max(settled, min(risen, started)) + margin,
        pulse.end if pulse.lit_after and tail_off >= pulse.end - width else tail_off - margin,
    )
    scatter = roughness(between(pulse.rise, started, tail_off), 2 * width)
    return Phases(smooth, reference, scatter, peak, peak_time, risen, started, steady, tail_off)


def mainstage(phases: Phases, valves: Valves) -> Span:
    """The steady window, less a commanded lead or tail that is both weaker and shorter than the rest."""
    (start, end), smooth = phases.steady, phases.smooth
    before, after = (later(smooth, sign * STAGE_TIME / 2) for sign in (-1, 1))
    inside = (smooth.time > start) & (smooth.time < end)

    def steps(stepping: np.ndarray) -> list[list[float]]:
        spans = (smooth.time[[first, last - 1]].tolist() for first, last in stretches(stepping & inside))
        return [span for span in spans if valves.moved(span[0], span[1], since=phases.steady[0])]

    def is_minor(stage: Span, rest: Span) -> bool:
        is_weaker = STAGE_STEP * median_between(smooth, *stage) < median_between(smooth, *rest)
        return is_weaker and stage[1] - stage[0] < rest[1] - rest[0]

    for first, last in steps(after > STAGE_STEP * before):
        start = last if is_minor((phases.steady[0], first), (last, end)) else start
    for first, last in reversed(steps(before > STAGE_STEP * after)):
        end = first if is_minor((last, phases.steady[1]), (start, first)) else end
    return start, end
