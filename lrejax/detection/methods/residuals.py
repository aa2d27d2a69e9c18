"""What the methods share that work on each channel's distance from the good runs' course."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lrejax.detection.methods.base import Method, Scorer
from lrejax.detection.methods.spreads import seen_spreads
from lrejax.detection.methods.template import Template
from lrejax.detection.whitening import Past
from lrejax.telemetry.frames import Frames

FARTHEST = 1000.0
"""Residuals are cut off at this many standard deviations."""

AVERAGED = 4


def residuals(
    template: Template, phase: np.ndarray, values: np.ndarray, farthest: float = FARTHEST
) -> np.ndarray:
    """In standard deviations. Rounding makes a constant's exactly zero, whatever its unit."""
    centre, scatter = template.at(phase)
    standard = (values - centre) / np.hypot(scatter, template.drift_at(phase))
    return standard.clip(-farthest, farthest).round(7)


def all_residuals(template: Template, runs: Sequence[Frames]) -> list[np.ndarray]:
    """Those of each run, in one pass."""
    phase, values = np.concatenate([r.phase for r in runs]), np.concatenate([r.values for r in runs])
    return np.split(residuals(template, phase, values), np.cumsum([len(run) for run in runs[:-1]], dtype=int))


def least_residual(template: Template) -> np.ndarray:
    """The residual that each channel's resolution alone gives."""
    return template.resolution / np.median(template.scatter, axis=0)


def shared_out(statistic: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """A `statistic[row, 1]` of all channels, as each one's, in proportion to its part. One has it whole."""
    parts = np.nan_to_num(np.abs(parts) + 1e-3)
    return (statistic * parts / np.maximum(parts.max(axis=1, keepdims=True), 1e-3))[None]


@dataclass(frozen=True, eq=False)
class OnCourse(Template, Method):
    aligns: ClassVar[bool] = True

    def expected(self, phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre, scatter = self.at(phase)
        width = 3 * np.hypot(scatter, self.drift_at(phase))
        return np.broadcast_to(centre, width.shape), width


@dataclass(frozen=True, eq=False)
class Predictor(OnCourse):
    """Predicts residuals from those before. `spread[bin, signal]` is how far good runs' predictions err.

    Unless a subclass says otherwise, the statistics are the error and the mean of the last few.
    """

    spread: np.ndarray

    averages: ClassVar[bool] = True
    guarded: ClassVar[bool] = True
    usual_limit: ClassVar[float] = 5.0

    @property
    def statistics(self) -> tuple[str, ...]:
        return ("error", "mean error")

    @property
    @abstractmethod
    def lags(self) -> int:
        """How many rows a prediction rests on."""

    @abstractmethod
    def predict(self, history: np.ndarray) -> np.ndarray:
        """Each row of `history` after the first `lags`."""

    @classmethod
    @abstractmethod
    def train(cls, series: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """The subclass's own fields, learnt from each good run's residuals."""

    @classmethod
    def learn(cls, runs: Sequence[Frames]) -> Self:
        template = Template.learn(runs)
        series, least = all_residuals(template, runs), least_residual(template)
        return cls(**vars(template), spread=least[None], **cls.train(series)).with_spread(runs, series, least)

    def with_spread(self, runs: Sequence[Frames], signals: Sequence[np.ndarray], least: np.ndarray) -> Self:
        errors = (self._watched(self._errors()(signal)) for signal in signals)
        # A lone firing is its own course, so its errors understate those of the next.
        least = np.maximum(least, 0.3 if len(runs) == 1 and runs[0].aligned else 0.01)
        return replace(self, spread=np.maximum(seen_spreads(self, runs, errors).max(axis=0), least))

    def _watched(self, errors: np.ndarray) -> Iterator[np.ndarray]:
        """What must have unit scatter at every moment of the good runs."""
        yield errors

    def whitener(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """From phases and signals to errors in standard deviations, and zero where there is none."""
        errors, bins = self._errors(), len(self.spread)
        return lambda phase, signal: np.nan_to_num(errors(signal) / self.spread[self.nearest(phase, bins)])

    def scorer(self) -> Scorer:
        whiten, recent = self.whitener(), np.zeros((AVERAGED - 1, self.spread.shape[1]))

        def score(phase: np.ndarray, values: np.ndarray) -> np.ndarray:
            nonlocal recent
            errors = whiten(phase, residuals(self, phase, values))
            history = np.concatenate([recent, errors])
            recent = history[len(errors) :]
            sums = sliding_window_view(history, AVERAGED, axis=0).sum(axis=2)
            return np.abs([errors, sums / np.sqrt(AVERAGED)])

        return score

    def _errors(self) -> Callable[[np.ndarray], np.ndarray]:
        """The first value after a gap has no error, since nothing recent predicts it."""
        past, previous = Past(self.lags), np.full((1, self.spread.shape[1]), np.nan)

        def errors(signal: np.ndarray) -> np.ndarray:
            nonlocal previous
            before, previous = np.concatenate([previous, signal[:-1]]), signal[-1:]
            return np.where(np.isnan(before), np.nan, signal - self.predict(past(signal)))

        return errors
