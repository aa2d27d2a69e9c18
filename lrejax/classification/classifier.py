"""`Classifier`: a learnt model of fault classes, which diagnoses runs and can be stored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lrejax.classification.baseline import Baseline
from lrejax.classification.classification import Classification, Trial
from lrejax.classification.layout import Layout, Traces, frame_means
from lrejax.classification.own import Own
from lrejax.classification.settings import ATTENDING
from lrejax.classification.signature import Signature
from lrejax.classification.views import Views
from lrejax.errors import InputError
from lrejax.storage import PathLike
from lrejax.telemetry.frames import Band, common_clock
from lrejax.telemetry.hypothesis import NONE, UNKNOWN, Hypothesis, Kind
from lrejax.telemetry.labels import matched_labels
from lrejax.telemetry.run import Run

if TYPE_CHECKING:
    from lrejax.classification.neural import Neural

UNKNOWN_SLOPE = 2.0
"""The log odds of `unknown` against the likeliest class, for each unit of novelty."""

LEAST_SEEN = 0.6
"""The share of each channel, and of a steady log, that must be judged for the answer `none`."""


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """Made by `train` or `load_classifier`. `counts` and `kinds` are those of each of `classes`.

    A network or a user's `own` classifier gives the probabilities. The signature decides what is unknown.
    `sensor_weights` sum to 1, and `held_out` is the trial on the training runs that were held out.
    """

    name: str
    classes: tuple[str, ...]
    kinds: tuple[Kind, ...]
    counts: tuple[int, ...]
    sensor_weights: Mapping[str, float]
    notes: tuple[str, ...]
    held_out: Trial
    layout: Layout
    baseline: Baseline
    views: Views
    signature: Signature
    neural: "Neural | None"
    own: Own | None = None

    def __repr__(self) -> str:
        return f"<Classifier '{self.name}' of {len(self.classes)} classes and {len(self.channels)} channels>"

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self.layout.signals)

    @property
    def attends(self) -> bool:
        """Whether it has weights of its own for the sensors, and so an attention map."""
        return self.name in ATTENDING

    def diagnose(self, run: Run) -> Classification:
        """Raises `InputError` if the run lacks a learnt channel or is shorter than `layout.shortest`."""
        traces = self.layout.read([run])
        (known,), (novelty,) = self._judge(traces)
        shares = np.append(known, known.max() * np.exp(min(UNKNOWN_SLOPE * novelty, 5.0)))
        answers = zip((*self.classes, UNKNOWN), (*self.kinds, "unknown"), shares / shares.sum(), strict=True)
        hypotheses = [Hypothesis(fault, kind, float(share)) for fault, kind, share in answers]  # type: ignore[arg-type]
        if max(hypotheses, key=lambda each: each.probability).fault == NONE:
            self._refuse_unseen(run, traces)
        departures, time = self.baseline.departures(traces), traces.origin[0] + self.layout.time
        explained = [None, None]
        if self.neural is not None:
            explained = [self.neural.attention(departures), self.neural.over_time(departures)]  # type: ignore[list-item]
        attention, over_time = (None if each is None else self._on_frames(each[0]) for each in explained)
        return Classification(
            log=run.name,
            classifier=self.name,
            hypotheses=tuple(sorted(hypotheses, key=lambda each: -each.probability)),
            notes=tuple(self._notes(run, traces, novelty)),
            time=time,
            departures=_named(self.channels, np.where(np.isnan(traces.level), np.nan, departures)[0]),
            bands=dict(zip(self.channels, self._bands(run, time), strict=True)),
            attention=None if attention is None else _named(self.channels, attention / attention.sum()),
            over_time=None if over_time is None else _named(self.classes, over_time),
        )

    def refusal(self, run: Run) -> str:
        """Why it cannot judge a run, or "" if it can."""
        try:
            self.layout.read([run])
        except InputError as error:
            return str(error)
        return ""

    def predict(self, runs: Iterable[Run]) -> list[str]:
        """Each run's likeliest class, or "unknown"."""
        known, novelty = self._judge(self.layout.read(list(runs)))
        return np.where(novelty > 0, UNKNOWN, np.take(self.classes, known.argmax(axis=1))).tolist()

    def probabilities(self, runs: Iterable[Run]) -> np.ndarray:
        """`[run, class]`, given that each run is of one of `classes`."""
        return self._judge(self.layout.read(list(runs)))[0]

    def test(self, runs: Iterable[Run], labels: Iterable[object]) -> Trial:
        """Scores it on labelled runs."""
        runs = list(runs)
        truth = matched_labels(labels, runs, self.classes)
        known, novelty = self._judge(self.layout.read(runs))
        return Trial.of(self.classes, truth, known, novelty > 0)

    def log_probabilities(self, time: Any, readings: Mapping[str, Any]) -> Any:
        """A network's score for each of `classes`, as a pure function for `jit`, `vmap` and `grad`.

        `readings` are as `lrejax.sense` gives them: by channel, in the training runs' units, with no gaps.
        `time` is a concrete array, and starts when the training runs did.
        """
        import jax.numpy as jnp

        from lrejax.classification.neural import network_inputs

        if self.neural is None:
            raise InputError(f"{self.name} cannot be traced. Train a network, such as attention-bilstm.")
        if lacking := [name for name in self.channels if name not in readings]:
            raise InputError(f"The readings lack {', '.join(lacking)}, which the classifier learnt from.")
        elapsed = np.asarray(time) - np.asarray(time)[0]
        if elapsed[-1] < 0.98 * self.layout.duration:
            raise InputError(
                f"The readings must last {self.layout.duration:.3g} s, as the training runs did."
            )
        values = jnp.stack([readings[name] for name in self.channels], axis=1)
        level = frame_means(elapsed, values, self.layout.edges)
        inputs = network_inputs(
            (level - self.baseline.centre) / self.baseline.scatter, self.neural.design["frames"]
        )
        return self.neural.blend.log_probabilities(self.neural.network(inputs)[:, None])

    def save(self, path: PathLike) -> None:
        from lrejax.classification.stored import save_classifier

        save_classifier(self, path)

    def _judge(self, traces: Traces) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities of the known classes, and each run's novelty."""
        scores = self.signature.scores(self.views(self.baseline, traces))
        known = self.signature.blend.probabilities(scores)
        novelty = self.signature.novelty(scores, known.argmax(axis=1))
        if (other := self.neural or self.own) is not None:
            known = other.probabilities(self.baseline.departures(traces))
        return known, novelty

    def _refuse_unseen(self, run: Run, traces: Traces) -> None:
        """That a run has no fault is a claim about all its channels, and all its length."""
        seen = np.isfinite(traces.level[0])
        shares = seen[seen.any(axis=1)].mean(axis=0)
        if lost := list(np.compress((shares < LEAST_SEEN) & ~self.views.lossy, self.channels)):
            raise InputError(
                f"{run.name} lacks too many readings of {', '.join(lost)} to be called good. "
                "To judge the other channels, train again without these."
            )
        length = np.ptp(common_clock([run[name] for name in self.channels]))
        if self.layout.alignment is None and self.layout.duration < LEAST_SEEN * length:
            raise InputError(
                f"{run.name} lasts {length:.3g} s, and its first {self.layout.duration:.3g} s show no fault. "
                "Judge the rest in windows of that length, which is the training runs'."
            )

    def _on_frames(self, values: np.ndarray) -> np.ndarray:
        """From a network's coarser frames."""
        return values[np.arange(self.layout.frames) * len(values) // self.layout.frames]

    def _bands(self, run: Run, time: np.ndarray) -> Iterator[Band]:
        curves = self.baseline.centre + np.multiply.outer([-3, 0, 3], self.baseline.scatter)
        for index, signal in enumerate(self.layout.signals):
            scale, offset = signal.change_from(run.measure(signal.name), run.name)
            yield Band(time, *(curves[..., index] - offset) / scale)

    def _notes(self, run: Run, traces: Traces, novelty: float) -> Iterator[str]:
        if novelty > 0:
            yield "This run is unlike every class in training. The classes below are only the nearest."
        gaps = np.isnan(traces.level[0]).mean(axis=0)
        if gaps.max() > 0.02:
            names = [name for name, share in zip(self.channels, gaps, strict=True) if share > 0.02]
            which = "Every channel" if len(names) == len(gaps) else ", ".join(names)
            yield f"{which}: up to {gaps.max():.0%} of the learnt stretch has no readings to judge by."
        first = min(run[name].time[0] for name in self.channels)
        last = max(run[name].time[-1] for name in self.channels)
        start, duration = traces.origin[0], self.layout.duration
        if max(start - first, last - start - duration) > 0.05 * duration:
            yield f"Only {start:.4g} to {start + duration:.4g} s was judged, as in the training runs."
        if unlearnt := [name for name in run.channels if name not in self.channels]:
            yield f"Not learnt from the training runs: {', '.join(unlearnt)}."
        if self.held_out.runs < 20:
            yield f"Only {self.held_out.runs} runs were held out in training, so the probabilities are rough."


def _named(names: Sequence[str], columns: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(names, columns.T, strict=True))
