"""The default detector: is each channel where, and does it move as, the good runs' did at this moment?

A channel's distance from the good runs' centre, in units of their scatter, is averaged over windows of
3 to 243 frames. Five kinds of statistic follow, each divided by its own scatter in the good runs at
that moment, which is how autocorrelation and sharp transients are allowed for:

- level: the average itself;
- relation: the average less what the other channels predict for it;
- change: the average less an earlier one, which cancels a unit's own offset and any slow drift;
- joint: the levels and relations of all channels together, for a fault that moves many a little;
- roughness: the movement from frame to frame, which an oscillation raises.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from lrejax.detection.methods import drift
from lrejax.detection.methods.averages import EARLIER, Averager, Averages, highest
from lrejax.detection.methods.base import Scorer
from lrejax.detection.methods.relations import PARTS, apply_relations, learn_relations
from lrejax.detection.methods.residuals import OnCourse
from lrejax.detection.methods.spreads import own_noise, seen_spreads, step_noise, unseen_spreads
from lrejax.detection.methods.steps import StepMemory
from lrejax.detection.methods.template import Template
from lrejax.telemetry.frames import Frames

WINDOWS = np.array([3, 9, 27, 81, 243])
USUAL_VALUES = 3000
"""Noise passes the usual limit in about one in a hundred runs of this many numbers."""

FARTHEST = 1e6
"""Distances are cut off here, so that one absurd reading does not swamp the running sums' precision."""

LEAST_SHIFT = 0.25
"""However long the window, its scatter is taken as at least this share of the channel's noise."""

RECOVERY = 2.5
"""A move toward the centre from this many spreads away is a recovery, and no change."""

USUAL_ROUGHNESS = 1.5
"""A sensor's noise differs from day to day, so roughness counts only above this multiple."""

ROUGHNESS_SCATTER = 0.35
"""The scatter of roughness about its usual value, as a share of it. White noise gives 0.18."""


@dataclass(frozen=True, eq=False)
class Envelope(OnCourse):
    """`noise` and `spreads[statistic, bin, channel]` are in units of the template's scatter.

    The spreads are of the levels and the relations of all `windows`, the changes of as many of them as
    fit, and the roughness. `weights[window]` are the relations, and `slow` marks the channels that drifted.
    """

    windows: np.ndarray
    noise: np.ndarray
    weights: np.ndarray
    spreads: np.ndarray
    slow: np.ndarray

    averages: ClassVar[bool] = True
    usual_limit: ClassVar[float] = 5.0

    @property
    def change_windows(self) -> np.ndarray:
        return self.windows[: len(self.spreads) - 2 * len(self.windows) - 1]

    @property
    def statistics(self) -> tuple[str, ...]:
        kinds = ("level", "relation", "change", "joint")
        windows = (self.windows, self.windows, self.change_windows, self.windows)
        return (
            *(f"{kind} {n}" for kind, each in zip(kinds, windows, strict=True) for n in each),
            "roughness",
        )

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        template = Template.learn(runs)
        length, rows = float(np.median([len(run) for run in runs])), sum(len(run) for run in runs)
        windows = WINDOWS[: max(1, np.searchsorted(WINDOWS, min(length, rows / 12), "right"))]
        changes = max(1, int(np.count_nonzero((1 + EARLIER) * windows <= min(length / 2, rows / 3))))
        scatter = np.median(template.scatter, axis=0)
        resolution = template.resolution / scatter
        series = [template.standardised(run.phase, run.values, FARTHEST) for run in runs]
        noise = np.maximum(step_noise(series), np.maximum(resolution, 0.02))

        def averages() -> Iterator[Averages]:
            return (Averager(windows, changes, noise)(each) for each in series)

        weights, optimism = _relations(averages(), len(runs))
        spreads = seen_spreads(template, runs, (_statistics(each, weights) for each in averages()))
        spreads[len(windows) : 2 * len(windows)] *= optimism[:, None]
        # A long window fits into the good data only a few times, so its scatter is itself uncertain.
        covered = np.concatenate([windows, windows, 2 * windows[:changes], [0]])
        spreads *= (1 + 4 * covered / rows)[:, None, None]
        slow = drift.slow_part(runs)
        white = np.concatenate([noise**2 @ weights**2, [noise**2 * (1 + 1 / EARLIER)] * changes])
        white /= np.append(windows, windows[:changes])[:, None]
        spreads[len(windows) : -1] = drift.widened(spreads[len(windows) : -1], white[:, None], slow)
        least = np.maximum(LEAST_SHIFT * noise, 0.5 * resolution)
        if len(runs) <= 2 and runs[0].aligned:
            least = np.maximum(least, own_noise(runs[0]) / scatter / len(runs))
        unseen = unseen_spreads(template, windows, changes, weights, lone=len(runs) == 1)
        spreads[:-1] = np.maximum(np.hypot(spreads[:-1], unseen), least)
        spreads[-1] = np.maximum(spreads[-1], np.maximum(noise, 2 * resolution))  # a flickering last digit
        return cls(
            **vars(template), windows=windows, noise=noise, weights=weights, spreads=spreads, slow=slow > 0
        )

    def scorer(self) -> Scorer:
        averager = Averager(self.windows, len(self.change_windows), self.noise)
        (trend, random_walk), rows = self.steady_drift(), self.drift_time / self.interval
        steps = StepMemory(
            window=self.windows[:3][-1],
            quiet=(1 + EARLIER) * self.change_windows[-1],
            least=0.5 * self.noise,
            trend=2.5 * trend / rows,
            random_walk=2 * random_walk / np.sqrt(rows),
        )
        aftermath = drift.Aftermath(self.slow, float(rows), self.usual_limit)

        def score(phase: np.ndarray, values: np.ndarray) -> np.ndarray:
            standard = self.standardised(phase, values, FARTHEST)
            drifted = (self.drift_at(phase) / self.scatter[self.nearest(phase, len(self.scatter))]) ** 2
            bins = self.spreads.shape[1]
            spreads = self.spreads.take(self.nearest(phase, bins), axis=1) if bins > 1 else self.spreads
            scores = self._compared(averager(standard), steps, spreads, drifted)
            # More numbers are more chances of a false alarm: Gaussian peaks grow as sqrt(2 log n).
            rows = (self.span[1] - self.span[0] + self.distance(phase) * self.drift_time) / self.interval
            chances = np.maximum(rows * len(self.noise) / USUAL_VALUES, 1)
            scores *= (1 + 2 * np.log(chances) / self.usual_limit**2)[:, None] ** -0.5
            return aftermath(scores)

        return score

    def _compared(
        self, averages: Averages, steps: StepMemory, spreads: np.ndarray, drifted: np.ndarray
    ) -> np.ndarray:
        """Each statistic against its spread. `drifted` is the variance that drift may add to a level."""
        (recent, comparable, earlier, roughness), count = averages, len(self.windows)
        short, change_spreads = slice(len(earlier)), spreads[2 * count : -1]
        related = _while_it_lasts(apply_relations(comparable, self.weights), spreads[count : 2 * count])
        recent = _while_it_lasts(recent, change_spreads)
        squares, level_variance = recent**2, spreads[:count] ** 2 + drifted
        level = squares / level_variance

        # Channels that drift together keep their relation, but it is extrapolated as far as they have gone.
        variance = spreads[count : 2 * count] ** 2
        extrapolated = variance * (np.fmin(drifted, squares) @ (np.abs(self.weights) > 0.05))
        variance = variance + np.minimum(drifted @ self.weights**2, extrapolated)
        relation = related**2 / variance

        change = (recent[short] - earlier) / change_spreads
        change[earlier**2 > np.maximum(RECOVERY**2 * level_variance[short], squares[short])] = 0
        change = steps.hold(change, recent[short], earlier, change_spreads, level=recent[:3][-1])

        roughness = np.maximum(roughness / spreads[-1] - USUAL_ROUGHNESS, 0) / ROUGHNESS_SCATTER
        joint = _joint(level, relation)
        return np.concatenate([np.sqrt(level), np.sqrt(relation), change, np.sqrt(joint), roughness])


def _while_it_lasts(averages: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Long averages, limited to what the latest nine frames bear out, so that alarms end with their cause."""
    if len(averages) < 3 or len(spreads) < 2:
        return averages
    bound = np.nan_to_num(np.abs(averages[1]) + 3 * spreads[1], nan=np.inf)
    return np.concatenate([averages[:2], np.clip(averages[2:], -bound, bound)])


def _joint(level: np.ndarray, relation: np.ndarray) -> np.ndarray:
    """The sum of squares over channels, scaled to peak as one channel does, and shared out among them."""
    squares = np.fmax(np.fmax(level, relation), 0.0)
    total = squares @ np.full(squares.shape[2], (1 + np.sqrt(squares.shape[2]) / 5) ** -2)
    return squares * (total / (highest(squares, 2) + 1e-300))[..., None]


def _statistics(averages: Averages, weights: np.ndarray) -> Iterator[np.ndarray]:
    yield from averages.recent
    yield from apply_relations(averages.comparable, weights)
    yield from averages.recent[: len(averages.earlier)] - averages.earlier
    yield from averages.roughness


def _relations(averages: Iterator[Averages], runs: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window's relations, tested on whole runs left out, or on stretches if there is one run."""
    moments = []
    for each in averages:
        complete = np.where(
            np.isnan(each.comparable @ np.ones((each.comparable.shape[2], 1))), 0.0, each.comparable
        )
        for part in np.array_split(complete, PARTS if runs == 1 else 1, axis=1):
            moments.append(part.swapaxes(1, 2) @ part)
    parts = np.array([sum(moments[index::PARTS]) for index in range(min(PARTS, len(moments)))])
    weights, optimism = zip(*(learn_relations(window) for window in parts.swapaxes(0, 1)), strict=True)
    return np.array(weights), np.array(optimism)
