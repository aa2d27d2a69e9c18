"""Putting repeated runs on one clock by their events, such as ignition and shutdown.

An event is a stretch in which channels change quickly, in the same way in every good run. It is found
in another run by correlating rates of change, which a bias or a changed level leaves alone. Each
event moves as a whole, and the time between events stretches, but only about as far as it does among
the good runs: an early shutdown is not aligned away, and shows as a deviation.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft, ndimage

from lrejax.telemetry.frames import Frames, block_means, least_spread, mean_of_known
from lrejax.telemetry.signals import stretches

STORED_ALIGNMENT = "step reach channels scale noise pattern windows gaps usual"
"""Its arrays in the files of detectors and classifiers."""

MOST_POINTS = 10_000
MOST_EVENTS = 12
LEAST_CHANGE = 0.05
"""A change below this share of a channel's range is no event."""


@dataclass(frozen=True, eq=False)
class Alignment:
    """Rates of change are taken every `step` seconds, between the means of `reach` points either side.

    Only `channels` take part, each divided by its `scale`, with changes below its `noise` ignored.
    `pattern[point, channel]` holds the good runs' rates, and `windows[event]` the first and
    past-the-last point of each event in it. `gaps[event]` bounds how many points later than in the
    pattern the next event may follow, and `usual[event]` is the good runs' median shift in points.
    """

    step: np.ndarray
    reach: np.ndarray
    channels: np.ndarray
    scale: np.ndarray
    noise: np.ndarray
    pattern: np.ndarray
    windows: np.ndarray
    gaps: np.ndarray
    usual: np.ndarray

    @classmethod
    def learn(cls, runs: Sequence[Frames], interval: float) -> Self | None:
        """None if the runs have no event in common."""
        lengths = [len(run) for run in runs]
        step = interval * np.ceil(np.median(lengths) / MOST_POINTS)
        traces = [_trace(run.phase, run.values, step, interval) for run in runs]
        reference = int(np.argsort(lengths, kind="stable")[len(runs) // 2])
        reach, channels, scale, noise = _sensitivity(traces[:: max(1, len(runs) // 8)])
        if len(runs) == 1:  # With nothing to compare it with, a flickering last digit would pass for events.
            fine = (np.ptp(traces[0], axis=0) > 35 * least_spread(runs[0].values))[channels]
            channels, scale, noise = channels[fine], scale[fine], noise[fine]
        rates = [_rates(trace[:, channels], reach, scale, noise) for trace in traces]
        pattern = rates[reference]
        for _ in range(2):
            windows = _events(pattern, reach)
            if not len(windows):
                return None
            pauses = windows[1:, 0] - windows[:-1, 1]
            gaps = np.stack([-0.9 * pauses, 3 * pauses], axis=1).astype(int)
            fixed = np.array(step), np.array(reach), channels, scale, noise
            draft = cls(*fixed, pattern, windows, gaps, 0 * windows[:, 0])
            shifts = np.array([draft._shifts(rate) for rate in rates])
            pattern = _repeated_part(draft, rates, shifts, reference)
        return draft._narrowed(shifts) if pattern.any() else None

    @property
    def event_times(self) -> np.ndarray:
        """The start and end of each event, in seconds on the common clock."""
        return (self.windows + self.usual[:, None]) * self.step

    def phase(self, elapsed: np.ndarray, blocks: Iterable[np.ndarray], interval: float) -> np.ndarray:
        """The common clock's time at each row of a run, given as its `blocks` of frames."""
        # A long pause in the log is closed up, so that the work follows the rows and not the duration.
        longest = 2 * len(self.pattern) * self.step
        closed = elapsed[0] + np.cumsum(np.minimum(np.diff(elapsed, prepend=elapsed[0]), longest))
        values = np.concatenate([block[:, self.channels] for block in blocks])
        trace = _trace(closed, values, float(self.step), interval)
        shifts = self._shifts(_rates(trace, int(self.reach), self.scale, self.noise))
        anchors = (self.windows + shifts[:, None]).ravel() * self.step
        return closed - np.interp(closed, anchors, np.repeat(shifts - self.usual, 2) * self.step)

    def _shifts(self, rates: np.ndarray) -> np.ndarray:
        """How many points later than in the pattern each event comes, by dynamic programming."""
        lead = len(self.pattern)
        gains = self._gains(rates)
        if not gains.any():  # Nothing happens, so expect the first event where the log can show its lack.
            middle = len(rates) // 2 - self.windows[0, 0]
            return self.usual + min(0, middle - self.usual[0])
        totals = gains.copy()
        for event in reversed(range(len(self.gaps))):
            totals[event] += _window_maximum(totals[event + 1], *self.gaps[event])
        places = np.arange(gains.shape[1])
        shifts, low, high, previous = [], 0, len(places) - 1, 0.0
        for event, total in enumerate(totals):
            allowed = places[max(0, min(low, places[-1])) : max(high, 0) + 1]
            wanted = lead + self.usual[event] + previous
            tie_break = 1e-9 * total.max() * np.abs(allowed - wanted)
            place = int(allowed[np.argmax(total[allowed] - tie_break)])
            shifts.append(place - lead + _vertex(gains[event], place))
            previous = shifts[-1] - self.usual[event]
            if event < len(self.gaps):
                low, high = place + self.gaps[event]
        return np.array(shifts)

    def _gains(self, rates: np.ndarray) -> np.ndarray:
        """The weighted match of each event at each shift from `-len(pattern)` on, zero where it is slight."""
        lead, count = len(self.pattern), len(self.pattern) + len(rates)
        size = fft.next_fast_len(count, real=True)
        largest = np.abs(self.pattern).max(axis=0)
        rates = np.clip(rates, -largest, largest)
        spectrum = fft.rfft(rates, size, axis=0)
        running = np.cumsum(np.pad((rates**2).sum(axis=1), (lead + 1, lead)))
        gains, energies = np.empty((len(self.windows), count)), np.empty(len(self.windows))
        for event, (start, stop) in enumerate(self.windows):
            part = self.pattern[start:stop]
            energies[event] = energy = (part**2).sum()
            product = (spectrum * fft.rfft(part, size, axis=0).conj()).sum(axis=1)
            correlation = np.roll(fft.irfft(product, size), lead - start)[:count]
            # A larger change elsewhere correlates more strongly, but is no better match.
            found = running[stop : stop + count] - running[start : start + count]
            match = correlation / np.sqrt(energy * np.maximum(energy, found))
            gains[event] = np.where(match > 0.1, match, 0.0)
        # Where not all can be matched, the earlier of two strong events is, since faults come after it.
        share = energies / energies.max()
        gains *= (np.sqrt(share) * 0.6 ** np.cumsum(share > 0.15))[:, None]
        return gains

    def _narrowed(self, shifts: np.ndarray) -> Self:
        """Allows the good runs' own gaps between events, and a margin that shrinks as runs are added."""
        changes, runs = np.diff(shifts, axis=1), len(shifts)
        typical = np.diff(self.windows.mean(axis=1)) + np.median(changes, axis=0)
        margin = 2 + typical * max(0.05, 0.4 / np.sqrt(runs)) + np.ptp(changes, axis=0) / np.sqrt(runs)
        low = np.maximum(np.floor(changes.min(axis=0) - margin), self.gaps[:, 0])
        gaps = np.stack([low, np.ceil(changes.max(axis=0) + margin)], axis=1).astype(int)
        usual = np.median(shifts[:, 0]) + np.append(0, np.cumsum(np.median(changes, axis=0)))
        return replace(self, gaps=gaps, usual=usual)


def _trace(elapsed: np.ndarray, values: np.ndarray, step: float, interval: float) -> np.ndarray:
    """The channels every `step` seconds, with gaps bridged and spikes removed."""
    size = int(np.clip(round(step / interval), 1, len(values)))
    times, values = block_means(elapsed[:, None], size)[:, 0], block_means(values, size)
    grid = np.arange(int(elapsed[-1] / step + 1.5)) * step
    trace = np.zeros((len(grid), values.shape[1]))
    for index, column in enumerate(values.T):
        if (known := ~np.isnan(column)).any():
            smooth = ndimage.median_filter(column[known], 5, mode="mirror")
            trace[:, index] = np.interp(grid, times[known], smooth)
    return trace


def _changes(trace: np.ndarray, reach: int) -> np.ndarray:
    """The mean of the next `reach` points less that of the last `reach`."""
    sums = np.cumsum(np.pad(trace - trace[0], ((reach + 1, reach - 1), (0, 0)), mode="edge"), axis=0)
    return (sums[2 * reach :] - 2 * sums[reach:-reach] + sums[: -2 * reach]) / reach


def _rates(trace: np.ndarray, reach: int, scale: np.ndarray, noise: np.ndarray) -> np.ndarray:
    changes = _changes(trace, reach) / scale
    return changes - np.clip(changes, -noise, noise)


def _sensitivity(traces: Sequence[np.ndarray]) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The shortest reach that sees most of the movement; the channels with events, their range and noise."""
    scale = np.median([np.ptp(trace, axis=0) for trace in traces], axis=0)
    divisor = np.where(scale > 0, scale, np.inf)
    shortest = min(len(trace) for trace in traces)
    reaches = [2**power for power in range(1, 10) if power == 1 or 2**power <= shortest / 20]
    peaks, noises, travels = [], [], []
    for reach in reaches:
        changes = [_changes(trace, reach) / divisor for trace in traces]
        peaks.append(np.median([np.abs(change).max(axis=0) for change in changes], axis=0))
        # Differences of changes leave out a slow transition, which is signal.
        rough = np.concatenate([change[2 * reach :] - change[: -2 * reach] for change in changes])
        noises.append(np.median(np.abs(rough), axis=0) if len(rough) else np.ones_like(scale))
        sizes = np.abs(np.concatenate(changes))
        travels.append((sizes * (sizes > np.maximum(4 * noises[-1], LEAST_CHANGE))).sum(axis=0) / reach)
    clear = (np.array(peaks) > 0.3) & (np.array(peaks) > 8 * np.array(noises))
    travel = clear * np.array(travels)
    needed = np.argmax(travel >= 0.8 * travel.max(axis=0), axis=0)[clear.any(axis=0)]
    best = int(np.sort(needed)[len(needed) // 2]) if len(needed) else 0
    channels = np.flatnonzero(clear[best])
    # A channel that goes up and down all the time, as a flickering last digit does, counts for less.
    restless = np.maximum(travel[best, channels] / len(traces) / 2, 1)
    noise = np.maximum(4 * noises[best][channels], LEAST_CHANGE)
    return reaches[best], channels, scale[channels] * restless, noise / restless


def _events(pattern: np.ndarray, reach: int) -> np.ndarray:
    """The windows of the strongest events, in order of time."""
    energy = (pattern**2).sum(axis=1)
    windows = stretches(ndimage.maximum_filter1d(energy > 0, 2 * reach + 1))
    strength = np.array([energy[start:stop].sum() for start, stop in windows])
    strongest = np.argsort(-strength)[:MOST_EVENTS]
    return windows[np.sort(strongest[strength[strongest] > 0.003 * strength.max(initial=0)])]


def _repeated_part(
    draft: Alignment, rates: Sequence[np.ndarray], shifts: np.ndarray, reference: int
) -> np.ndarray:
    """The runs' mean rates in each event, for the channels in which most runs agree with the pattern."""
    pattern = np.zeros_like(draft.pattern)
    others = [index for index in range(len(rates)) if index != reference] or [reference]
    for (start, stop), moves in zip(draft.windows, shifts.T.round().astype(int), strict=True):
        parts = np.zeros((len(rates), stop - start, pattern.shape[1]))
        for part, rate, move in zip(parts, rates, moves, strict=True):
            points = np.arange(start, stop) + move
            inside = (points >= 0) & (points < len(rate))
            part[inside] = rate[points[inside]]
        own = draft.pattern[start:stop]
        energy = (own**2).sum(axis=0) + (parts[others] ** 2).sum(axis=1)
        agreement = np.median(2 * (parts[others] * own).sum(axis=1) / np.maximum(energy, 1e-300), axis=0)
        mean = parts.mean(axis=0)
        pattern[start:stop] = np.where((agreement > 0.5) & (np.abs(mean) > 0.01), mean, 0.0)
    return pattern


def _window_maximum(values: np.ndarray, low: int, high: int) -> np.ndarray:
    """The largest of `values[i + low]` to `values[i + high]` for each i, and zero outside."""
    pad, size = max(abs(low), abs(high)), high - low + 1
    maxima = ndimage.maximum_filter1d(np.pad(values, pad), size)
    return maxima[pad + low + size // 2 :][: len(values)]


def _vertex(gain: np.ndarray, place: int) -> float:
    """The fraction of a point by which the peak of `gain` lies beside `place`."""
    if not 0 < place < len(gain) - 1:
        return 0.0
    left, middle, right = gain[place - 1 : place + 2]
    is_peak = middle >= max(left, right) and middle > min(left, right) > 0
    return float(0.5 * (left - right) / (left - 2 * middle + right)) if is_peak else 0.0


def share_a_shape(runs: Sequence[Frames]) -> bool:
    """Whether runs without events still follow one course from their start, as a slow ramp does."""
    grid = np.linspace(0, np.median([run.phase[-1] for run in runs]), 200)
    values = np.nan_to_num([_course(run, grid) for run in runs])
    others = (values.sum(axis=0) - values) / (len(runs) - 1)
    return bool((((values - others) ** 2).sum(axis=(0, 1)) < 0.5 * (values**2).sum(axis=(0, 1))).any())


def _course(run: Frames, grid: np.ndarray) -> np.ndarray:
    values = run.values[np.searchsorted(run.phase, grid).clip(max=len(run) - 1)]
    values = values - np.fmin.reduce(values)  # exactly zero for a constant
    return values - mean_of_known(values)
