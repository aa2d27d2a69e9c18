"""The default detector: is each channel where, and does it move as, the good runs' did at this moment?

A channel's distance from the good runs' centre, in units of their scatter, is averaged over windows of
3 to 243 frames. Four kinds of statistic follow, each divided by its own scatter in the good runs at
that moment, which is how autocorrelation and sharp transients are allowed for:

- level: the average itself;
- relation: the average less what the other channels predict for it;
- change: the average less an earlier one, which cancels a unit's own offset and any slow drift;
- roughness: the movement from frame to frame, which an oscillation raises.

A channel's score is the largest of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np
from scipy import ndimage

from lrejax.detection.frames import Frames, mean_of_known, usual_interval
from lrejax.detection.methods.averages import EARLIER, Averager, Averages
from lrejax.detection.methods.base import Method, Scorer
from lrejax.detection.methods.relations import apply_relations, learn_relations
from lrejax.detection.methods.template import Template, bridged

WINDOWS = np.array([3, 9, 27, 81, 243])
MOST_BINS = 512
PARTS = 5
LEAST_SHIFT = 0.25
"""However long the window, its scatter is taken as at least this share of the channel's noise."""

ROUGHNESS_SCATTER = 0.35
"""The scatter of roughness about its usual value, as a share of it. White noise gives 0.18."""


@dataclass(frozen=True, eq=False)
class Envelope(Template, Method):
    """`noise` and `spreads[statistic, bin, channel]` are in units of the template's scatter.

    The statistics are the levels and the relations of all `windows`, the changes of as many of them as
    fit, and the roughness. `weights[window]` are the relations.
    """

    windows: np.ndarray
    noise: np.ndarray
    weights: np.ndarray
    spreads: np.ndarray

    aligns: ClassVar[bool] = True
    averages: ClassVar[bool] = True
    release: ClassVar[float] = 0.5
    usual_limit: ClassVar[float] = 5.0

    @property
    def statistics(self) -> tuple[str, ...]:
        changes = self.windows[: len(self.spreads) - 2 * len(self.windows) - 1]
        kinds = {"level": self.windows, "relation": self.windows, "change": changes, "joint": self.windows}
        return (*(f"{kind} {window}" for kind, windows in kinds.items() for window in windows), "roughness")

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        template = Template.learn(runs)
        length, rows = np.median([len(run) for run in runs]), sum(len(run) for run in runs)
        windows = WINDOWS[: max(1, np.count_nonzero(WINDOWS <= min(length, rows / 12)))]
        changes = max(1, int(np.count_nonzero((1 + EARLIER) * windows <= min(length / 2, rows / 3))))
        resolution = template.resolution / np.median(template.scatter, axis=0)
        noise = np.maximum(_noise(template, runs), np.maximum(resolution, 0.02))

        def averages() -> Iterator[Averages]:
            for run in runs:
                yield Averager(windows, changes, noise)(_standardised(template, run.phase, run.values)[0])

        weights, optimism = _relations(averages(), len(runs))
        spreads = _spreads(template, runs, (_statistics(each, weights) for each in averages()))
        count = len(windows)
        if runs[0].aligned and len(runs) > 1:  # A run lies closer to a mean that it is part of.
            spreads *= np.sqrt((len(runs) + 1) / (len(runs) - 1))
        spreads[count : 2 * count] *= optimism[:, None]
        # A long window fits into the good data only a few times, so its scatter is itself uncertain.
        covered = np.concatenate([windows, windows, 2 * windows[:changes], [0]])
        spreads *= (1 + 4 * covered / rows)[:, None, None]
        spreads[:-1] = np.hypot(
            spreads[:-1],
            _unseen(template, windows, changes, weights, spreads.shape[1], usual_interval(runs[0].phase)),
        )
        spreads[:-1] = np.maximum(spreads[:-1], np.maximum(LEAST_SHIFT * noise, 0.5 * resolution))
        if len(runs) <= 2 and runs[0].aligned:
            own = _own_noise(runs[0]) / np.median(template.scatter, axis=0)
            spreads[:-1] = np.maximum(spreads[:-1], own / len(runs))
        spreads[-1] = np.maximum(spreads[-1], noise)
        learnt = {field.name: getattr(template, field.name) for field in fields(template)}
        return cls(**learnt, windows=windows, noise=noise, weights=weights, spreads=spreads)

    def scorer(self) -> Scorer:
        count = len(self.windows)
        averager = Averager(self.windows, len(self.spreads) - 2 * count - 1, self.noise)

        def score(phase: np.ndarray, values: np.ndarray) -> np.ndarray:
            standard, scatter = _standardised(self, phase, values)
            scores = self._compared(averager(standard), phase, self.slack(phase) / scatter)
            # Beyond the good runs' length there are more chances of a false alarm: Gaussian peaks
            # grow as the root of twice the logarithm of their number.
            lengths = self.distance(phase) * self.drift_time / (self.span[1] - self.span[0])
            scores /= np.sqrt(1 + 2 * np.log1p(lengths) / self.usual_limit**2)[:, None]
            return scores

        return score

    def expected(self, phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre, scatter = self.at(phase)
        width = 3 * np.hypot(scatter, self.slack(phase))
        return np.broadcast_to(centre, width.shape), width

    def _compared(self, averages: Averages, phase: np.ndarray, slack: np.ndarray) -> np.ndarray:
        """Each statistic against its spread and the `slack` in its level."""
        count, changes, bins = len(self.windows), len(averages.earlier), self.spreads.shape[1]
        spreads = (
            self.spreads[:, np.rint(self.position(phase, bins)).astype(int)] if bins > 1 else self.spreads
        )
        level_variance, relation_variance = spreads[:count] ** 2, spreads[count : 2 * count] ** 2
        slack = slack**2
        level_variance = level_variance + slack
        # Channels that drift together keep their relation, but it is extrapolated as far as they drift.
        extrapolated = relation_variance * (slack @ (np.abs(self.weights) > 0.05))
        relation_variance = relation_variance + np.minimum(slack @ self.weights**2, extrapolated)
        recent, earlier = averages.recent**2, averages.earlier**2
        change = (averages.recent[:changes] - averages.earlier) ** 2 / spreads[2 * count : -1] ** 2
        change[(earlier > 4 * level_variance[:changes]) & (recent[:changes] < earlier)] = 0  # a recovery
        level = recent / level_variance
        relation = apply_relations(averages.recent, self.weights) ** 2 / relation_variance
        roughness = np.maximum(averages.roughness / spreads[-1] - 1, 0) / ROUGHNESS_SCATTER
        return np.sqrt(np.concatenate([level, relation, change, _joint(level, relation), roughness**2]))


def _joint(level: np.ndarray, relation: np.ndarray) -> np.ndarray:
    """The sum of squares over channels, scaled to peak as one channel does, and shared out among them."""
    squares = np.fmax(np.fmax(level, relation), 0.0)
    total = squares.sum(axis=2, keepdims=True) / (1 + np.sqrt(squares.shape[2]) / 5) ** 2
    return squares * (total / (squares.max(axis=2, keepdims=True) + 1e-300))


def _standardised(template: Template, phase: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre, scatter = template.at(phase)
    # The limit keeps one absurd reading from swamping the running sums' precision.
    return np.clip((values - centre) / scatter, -1e6, 1e6), scatter


def _noise(template: Template, runs: Sequence[Frames]) -> np.ndarray:
    """The usual distance from one standardised value to the next."""
    steps = [np.abs(np.diff(_standardised(template, run.phase, run.values)[0], axis=0)) for run in runs]
    return np.nan_to_num(mean_of_known(np.concatenate(steps))) * np.sqrt(np.pi) / 2


def _own_noise(run: Frames) -> np.ndarray:
    """How far two runs differ by noise. A lone firing is its own centre, so its residuals cannot tell."""
    lag = min(16, len(run) // 4)
    steps = np.ma.masked_invalid(run.values[lag:] - run.values[:-lag])
    return 1.5 * np.ma.median(np.abs(steps - np.ma.median(steps, axis=0)), axis=0).filled(0.0)


def _statistics(averages: Averages, weights: np.ndarray) -> Iterator[np.ndarray]:
    yield from averages.recent
    yield from apply_relations(averages.recent, weights)
    yield from averages.recent[: len(averages.earlier)] - averages.earlier
    yield from averages.roughness


def _relations(averages: Iterator[Averages], runs: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window's relations, tested on whole runs left out, or on stretches if there is one run."""
    moments = []
    for recent, _, _ in averages:
        for part in np.array_split(np.nan_to_num(recent), PARTS if runs == 1 else 1, axis=1):
            moments.append(part.swapaxes(1, 2) @ part)
    parts = np.array([sum(moments[index::PARTS]) for index in range(min(PARTS, len(moments)))])
    weights, optimism = zip(*(learn_relations(window) for window in parts.swapaxes(0, 1)), strict=True)
    return np.array(weights), np.array(optimism)


def _spreads(
    template: Template, runs: Sequence[Frames], statistics: Iterator[Iterator[np.ndarray]]
) -> np.ndarray:
    """The RMS of each statistic in each bin of the span, and never less than is usual over the span."""
    bins = min(MOST_BINS, len(template.centre))
    totals: dict[int, np.ndarray] = {}
    for run, of_run in zip(runs, statistics, strict=True):
        places, starts = np.unique(np.rint(template.position(run.phase, bins)).astype(int), return_index=True)
        for index, statistic in enumerate(of_run):
            known = ~np.isnan(statistic)
            total = totals.setdefault(index, np.zeros((2, bins, statistic.shape[1])))
            total[0, places] += np.add.reduceat(np.where(known, statistic, 0.0) ** 2, starts)
            total[1, places] += np.add.reduceat(known, starts, dtype=float)
    sums = np.stack(list(totals.values()), axis=1)
    variance = np.zeros_like(sums[0])
    for width in (3, 5 + 2 * (30 // len(runs))):
        squares, counts = ndimage.uniform_filter1d(sums, width, axis=2)
        variance = np.maximum(variance, squares / np.maximum(counts, 1e-6))
    overall = sums[0].sum(axis=1, keepdims=True) / np.maximum(sums[1].sum(axis=1, keepdims=True), 1)
    usual = np.minimum(np.median(variance, axis=1, keepdims=True), overall)
    # A long window is not full at the start of the good runs, but is in a log that starts earlier.
    nearest = np.array([bridged(each) for each in np.where(counts > 0.25, variance, np.nan)])
    return np.sqrt(np.maximum(nearest, np.where(counts > 0.25, usual, overall)))


def _unseen(
    template: Template, windows: np.ndarray, changes: int, weights: np.ndarray, bins: int, interval: float
) -> np.ndarray:
    """What the template's doubts about level and timing add to each statistic but roughness."""

    def trailing(values: np.ndarray, window: int) -> np.ndarray:
        return ndimage.uniform_filter1d(values, window, axis=0, mode="nearest", origin=(window - 1) // 2)

    def change(values: np.ndarray, window: int) -> np.ndarray:
        return (trailing(values, window) - trailing(values, (1 + EARLIER) * window)) * (1 + 1 / EARLIER)

    bias, timing = template.doubt / template.scatter, template.timing / template.scatter
    gain = bias * (template.centre - template.centre[0]) / template.size
    wander = 2 * template.wander.min(axis=0) * interval / template.drift_time / template.scatter
    levels = [trailing(bias, window) ** 2 + trailing(timing, window) ** 2 for window in windows]
    relations = [level @ weight**2 for level, weight in zip(levels, weights, strict=True)]
    moves = [
        change(bias, window) ** 2
        + change(gain, window) ** 2
        + (wander * window) ** 2
        + trailing(timing, window) ** 2
        + trailing(timing, (1 + EARLIER) * window) ** 2
        for window in windows[:changes]
    ]
    starts = np.searchsorted(np.rint(np.linspace(0, bins - 1, len(bias))), np.arange(bins))
    return np.sqrt([np.maximum.reduceat(variance, starts) for variance in levels + relations + moves])
