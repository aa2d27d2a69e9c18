"""Samples that measure nothing: a logger's error codes, and spikes from interference or a garbled line."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import scipy

from lrejax.telemetry import roles
from lrejax.telemetry.run import Channel, Run
from lrejax.telemetry.signals import (
    block_medians,
    median,
    present,
    resolution,
    sample_interval,
    selection,
    step_noise,
    stretches,
)
from lrejax.telemetry.trace import between, coarse, despiked, samples_in

FEWEST_SAMPLES = 12
# A spike is this many times the noise, and this many times the steps near it.
OVER_NOISE, OVER_NEARBY = 10.0, 4.0
# A reading that lands this many times the signal's whole range outside that range is no measurement.
ABSURD = 10.0
LONGEST_DROPOUT, MOST_CODES = 25, 8
# A slug of gas spins a turbine meter up for at most this many seconds.
LONGEST_SLUG = 0.15
_NINES = re.compile(r"-?9{3,}\.(0|9+)|-?9{2}\.9{2,}")
_CONVERTER_LIMITS = {limit for bits in (15, 16, 23, 24, 31, 32) for limit in (2**bits - 1, -(2**bits))}


def _lasting_range(values: np.ndarray) -> tuple[float, float]:
    """The lowest and highest levels that hold for more than three samples."""
    level = np.append(block_medians(values, 7), block_medians(values[3:], 7))
    return float(level.min()), float(level.max())


def _is_code(value: float, values: np.ndarray, noise: float) -> bool:
    """Whether a reading that the signal jumps to and repeats is a logger's stand-in for no reading."""
    if _NINES.fullmatch(f"{value:.4f}".rstrip("0").removesuffix(".") + ".0" * (value % 1 == 0)):
        return True
    others = values[values != value]
    if others.size < FEWEST_SAMPLES or not noise:
        return False
    if abs(value) > 1e30 or (value in _CONVERTER_LIMITS and (others % 1).any()):
        return True
    low, high = _lasting_range(others)
    # If nothing else happens in the channel, this may be a burn that drives the sensor out of range.
    if high - low < 2 * OVER_NOISE * noise:
        return False
    reach = 1 if value in _CONVERTER_LIMITS or value < min(low, 0) else ABSURD
    is_far = max(low - value, value - high) > reach * (high - low)
    return bool(is_far and value not in (values[0], 0))


def _codes(values: np.ndarray, jumps: np.ndarray, noise: float) -> np.ndarray:
    bad = np.zeros(values.size, bool)
    is_side = bad.copy()
    is_side[jumps] = is_side[jumps + 1] = True
    levels = np.sort(values[is_side])
    if (levels[1:] > levels[:-1]).all() and values[0] != values[1] and values[-1] != values[-2]:
        return bad
    repeated = np.unique(levels[1:][levels[1:] == levels[:-1]])
    suspects = {*repeated[np.argsort(-np.abs(repeated))[:MOST_CODES]]}
    held = {values[end] for end, beside in ((0, 1), (-1, -2)) if values[end] == values[beside]}
    suspects |= {value for value in held if value in levels}
    for value in sorted(suspects, key=abs, reverse=True):
        if _is_code(float(value), values[~bad], noise):
            # A sensor that runs out of range comes up to its limit, or back from it, by small steps.
            for first, last in stretches(values == value):
                ends = [abs(values[at] - value) for at in (first - 1, last) if 0 <= at < values.size]
                bad[first:last] = min(ends) > max(
                    OVER_NOISE * noise, 0.15 * max(ends), 0.3 * abs(value - values[0])
                )
    return bad


def _dropouts(values: np.ndarray, jumps: np.ndarray) -> np.ndarray:
    """A short fall to one exact value, between readings that agree: zero, or another that a noisy channel
    repeats. A channel that rests on that value may really have gone back to it.
    """
    bad, first, last = np.zeros(values.size, bool), jumps[:-1] + 1, jumps[1:] + 1
    before, held, after = values[first - 1], values[first], values[last]
    is_short = (last - first <= LONGEST_DROPOUT) & (np.abs(after - before) < np.abs(before) / 4)
    is_low = (held == 0) | ((last - first >= 4) & (np.abs(held) < np.abs(before) / 4))
    is_low &= (held != median(values[:5])) & (held != median(values[-5:]))
    for start, stop in zip(first[is_short & is_low], last[is_short & is_low], strict=True):
        is_noisy = np.unique(values[max(start - 8, 0) : start]).size > 4
        bad[start:stop] = not np.ptp(values[start:stop]) and (is_noisy or not values[start])
    return bad


def _absurd(values: np.ndarray, noise: float, widest: int) -> np.ndarray:
    """Samples far outside the signal's range, which it jumps to from within that range and back."""
    bad = np.zeros(values.size, bool)
    low, high = _lasting_range(selection(values))
    if max(low - values.min(), values.max() - high) < ABSURD * (high - low):
        return bad
    low, high = _lasting_range(values)
    reach = max(high - low, 2 * OVER_NOISE * noise)
    outside = np.maximum(low - values, values - high) / reach if reach else np.zeros(values.size)
    for first, last in stretches(outside > 0.5):
        # If nothing else happens in the channel, a few samples may be the whole burn.
        is_brief = last - first <= max(widest, 1) or reach == high - low
        bad[first:last] = is_brief and outside[first:last].min() > ABSURD
    return bad


def _lone(values: np.ndarray, jumps: np.ndarray, width: int) -> np.ndarray:
    """The first of each `width` samples that leave and return by far more than the steps near them."""
    starts = jumps[jumps.take(jumps.searchsorted(jumps + width), mode="clip") == jumps + width] + 1
    starts = starts[
        (values[starts] - values[starts - 1]) * (values[starts + width] - values[starts + width - 1]) < 0
    ]
    if not starts.size:
        return starts
    inside = values[starts[:, None] + np.arange(width)]
    before, after = values[starts - 1], values[starts + width]
    heights = np.maximum(
        inside.min(axis=1) - np.maximum(before, after), np.minimum(before, after) - inside.max(axis=1)
    )
    places = starts[:, None] + np.r_[-2:-12:-1, width : width + 10]
    steps = np.abs(values.take(places + 1, mode="clip") - values.take(places, mode="clip"))
    # Two more spikes among the neighbours do not hide this one.
    nearby = np.maximum(np.sort(steps, axis=1)[:, -5], steps[:, [0, 10]].max(axis=1))
    least = 0.02 * np.ptp(np.delete(values, starts[:, None] + np.arange(width)))
    return starts[heights > np.maximum(OVER_NEARBY * nearby, least)]


def _unmarked(mask: np.ndarray) -> np.ndarray | slice:
    """An index that makes no copy where nothing is marked."""
    return ~mask if mask.any() else slice(None)


def bad_samples(channel: Channel, widest: int = 2, over_noise: float = OVER_NOISE) -> np.ndarray:
    """True for each error code, dropout to zero and absurd reading, and in each spike of `widest` samples or
    fewer. A switch or a command has none, since it jumps by design.
    """
    bad, known = np.zeros(channel.values.size, bool), present(channel).values.astype(float, copy=False)
    if known.size < FEWEST_SAMPLES or channel.boolean:
        return bad
    steps, noise = known[1:] - known[:-1], step_noise(known)
    np.abs(steps, out=steps)
    largest = float(steps.max())
    if not largest > over_noise * noise:
        return bad
    jumps = np.flatnonzero(steps > max(over_noise * noise, 0 if noise else 5 * resolution(known)))
    if not jumps.size:
        return bad
    is_setting = (
        roles.is_setting(channel) or ((known == known[jumps[0]]) | (known == known[jumps[0] + 1])).all()
    )
    widest = min(widest, 1) if sample_interval(channel) > LONGEST_SLUG else widest
    found = _codes(known, jumps, noise)
    rises = known[jumps + 1] > known[jumps]
    comes_back = ((rises[1:] != rises[:-1]) & (jumps[1:] - jumps[:-1] <= LONGEST_DROPOUT)).any()
    is_leap = largest > (known.max() - known.min()) / 3
    # The jumps of a start or a shutdown all go one way, and most channels have no others.
    if not is_setting and (comes_back or is_leap or found.any()):
        found |= _dropouts(known, jumps)
        if is_leap and known.size - np.count_nonzero(found) >= FEWEST_SAMPLES:
            found[_unmarked(found)] = _absurd(known[_unmarked(found)], noise, widest)
        if found.any():
            known = known[~found]
            jumps = np.flatnonzero(np.abs(np.diff(known)) > steps[jumps].min() * (1 - 1e-9))
        lone = np.zeros(known.size, bool)
        for width in range(1, widest + 1):
            lone[_lone(known, jumps, width)[:, None] + np.arange(width)] = True
        found[_unmarked(found)] = lone
    if not found.any():
        return bad
    bad[np.isfinite(channel.values)] = found
    return bad


def _excursions(channel: Channel) -> np.ndarray:
    """How far each sample lies from the moving median, as a share of it. Zero within the noise."""
    level = despiked(channel, 2 * LONGEST_SLUG).values
    excess = np.abs(channel.values - level)
    change = scipy.ndimage.morphological_gradient(level, samples_in(channel, 2 * LONGEST_SLUG))
    stands_out = excess > np.maximum(6 * np.sort(excess)[int(0.7 * excess.size)], 2 * change)
    return np.where(stands_out, excess / np.maximum(np.abs(level), 1e-300), 0.0)


def _slugs(meter: Channel, chamber: Channel) -> np.ndarray:
    """A flow that jumps for a moment is the meter's own doing, if the chamber does not answer."""
    bad, known = np.zeros(meter.values.size, bool), present(meter)
    if known.time.size < FEWEST_SAMPLES or samples_in(known, LONGEST_SLUG) < 3:
        return bad
    known = coarse(known, LONGEST_SLUG / 15)
    for first, last in stretches(_excursions(known) > 0.15)[:100]:
        start, end = known.time.take([first - 1, last], mode="clip")
        felt = between(chamber, start - 2 * LONGEST_SLUG, end + 2 * LONGEST_SLUG).values
        if felt.size and np.ptp(felt) < 0.15 * np.abs(felt).max():
            bad |= (meter.time > start) & (meter.time < end)
    return bad


def set_aside(run: Run, widest: int = 2, clean: Collection[str] = ()) -> Run:
    """The run with its bad samples missing. Two samples that thrust and pressure both show are real.

    `clean` names channels that are known to have no `bad_samples`.
    """
    masks = {
        name: np.zeros(channel.values.size, bool) if name in clean else bad_samples(channel, widest)
        for name, channel in run.channels.items()
    }
    chambers = roles.channels_with(run, roles.CHAMBER_PRESSURE, roles.THRUST)
    pairs = {c.name: np.flatnonzero(masks[c.name][:-1] & masks[c.name][1:]) for c in chambers}
    for channel in (c for c in chambers if pairs[c.name].size):
        others = [t for c in chambers if c.role != channel.role for t in c.time[pairs[c.name]]]
        sure = bad_samples(channel, min(widest, 1))
        for first in pairs[channel.name]:
            start, end = channel.time[first : first + 2]
            if any(abs(time - start) <= end - start for time in others):
                masks[channel.name][first : first + 2] = sure[first : first + 2]
    channels = {name: without(channel, masks[name]) for name, channel in run.channels.items()}
    for meter in roles.channels_with(run, *roles.FLOWS) if widest and chambers and run.timed else ():
        channels[meter.name] = without(
            channels[meter.name], _slugs(channels[meter.name], channels[chambers[0].name])
        )
    return replace(run, channels=channels)


def without(channel: Channel, bad: np.ndarray) -> Channel:
    return channel.with_values(np.where(bad, np.nan, channel.values)) if bad.any() else channel
