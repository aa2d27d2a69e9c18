"""When does fusing knowledge with data help? Rankings under errors in experts' scores and in data scores."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import stats

from lrejax.batching.batch import job_over
from lrejax.errors import InputError
from lrejax.rootcause.selection import fuse

MODEL_BIAS, MOST_COGNITIVE_BIAS, MOST_DATA_NOISE = 0.03, 0.35, 0.2
# Biases in one part share the noisy data scores; more of them would leave the processor's cache.
_BIASES_AT_ONCE = 8
WEIGHTS = tuple(step / 10 for step in range(11))
MAPPED = WEIGHTS.index(0.5)
# Each is (cognitive bias, data noise).
POINTS = {"P1": (0.02, 0.02), "P2": (0.33, 0.16), "P3": (0.03, 0.18), "P4": (0.32, 0.03)}
REGIONS = {"Ω1": (False, False), "Ω2": (True, True), "Ω3": (False, True), "Ω4": (True, False)}


class Scores(NamedTuple):
    """All from 0 to 1: each feature's `data` score, and the graph as three matrices, from rows to columns.

    `to_system` is (features, system), `model` is (system, performance) and `to_observed` is (performance,).
    """

    data: np.ndarray
    to_system: np.ndarray
    model: np.ndarray
    to_observed: np.ndarray

    @property
    def knowledge(self) -> np.ndarray:
        """The strength of each feature's strongest path."""
        return (np.asarray(self.to_system) * (self.model * self.to_observed).max(axis=1)).max(axis=1)


def draw(scores: Scores, trials: int, seed: int) -> Scores:
    """A standard normal error for every score and trial, with the trials last."""
    random = np.random.default_rng(seed)
    return Scores(*(random.standard_normal((*np.shape(part), trials), np.float32) for part in scores))


def _noisy(scores: np.ndarray, draws: np.ndarray, level: Array | float) -> Array:
    return jnp.clip(scores[..., None] + level * draws, 0, 1)


def _knowledge(scores: Scores, draws: Scores, bias: Array | float) -> Array:
    """The strongest path from each feature, which through layers is a maximum of products at each."""
    onward = _noisy(scores.model, draws.model, MODEL_BIAS) * _noisy(
        scores.to_observed, draws.to_observed, bias
    )
    return (_noisy(scores.to_system, draws.to_system, bias) * onward.max(axis=1)).max(axis=1)


def _distance(scores: list[Array], count: int) -> Array:
    """The first `count` features are ranked by counting, which needs no sort. Ties share their mean rank."""
    squares = jnp.zeros_like(scores[0])
    for true, own in enumerate(scores[:count], 1):
        lead = sum((other > own).astype(own.dtype) - (other < own).astype(own.dtype) for other in scores)
        squares += ((len(scores) + 1 + lead) / 2 - true) ** 2
    return jnp.sqrt(squares)


def _distances(data: Array, knowledge: Array, count: int) -> tuple[Array, Array]:
    """Of knowledge alone (trials,), and of the hybrid (weights, trials), whose first row is data alone."""
    weights = np.array(WEIGHTS, np.float32)[:, None]
    hybrids = [fuse(measured, known, weights) for measured, known in zip(data, knowledge, strict=True)]
    return _distance(list(knowledge), count), _distance(hybrids, count)


def _at(scores: Scores, draws: Scores, point: Array, count: int) -> Array:
    data, knowledge = _noisy(scores.data, draws.data, point[1]), _knowledge(scores, draws, point[0])
    return jnp.vstack(_distances(data, knowledge, count))


def _means(bias: Array, scores: Scores, draws: Scores, noises: Array, causes: Array) -> Array:
    """At one bias and every noise. `causes` has an entry for each true cause."""
    knowledge = _knowledge(scores, draws, bias)
    all_data = jax.vmap(lambda noise: _noisy(scores.data, draws.data, noise))(noises)
    # Averaged outside the loop: fused with a reduction, the comparisons are not vectorised.
    alone, hybrids = lax.map(lambda data: _distances(data, knowledge, len(causes)), all_data)
    return jnp.column_stack([alone.mean(axis=-1), hybrids.mean(axis=-1)])


_distances_at = jax.jit(_at, static_argnames="count")


def mean_distances(
    scores: Scores, draws: Scores, biases: np.ndarray, noises: np.ndarray, count: int
) -> np.ndarray:
    """(biases, noises, methods), where the first `count` features are the true causes, in order.

    Every noise level scales the same draws, which saves drawing and keeps the maps smooth.
    """
    shared = jax.tree.map(lambda x: np.asarray(x, np.float32), (scores, draws, noises, np.arange(count)))
    return (
        job_over(_means, np.asarray(biases, np.float32), shared=shared, size=_BIASES_AT_ONCE)
        .gather()
        .astype(float)
    )


class Claim(NamedTuple):
    statement: str
    confirmed: bool
    evidence: str


@dataclass(frozen=True, eq=False, repr=False)
class NoiseStudy:
    """A distance is between the ranks that a method gives the true causes and 1, 2, 3 and so on.

    `knowledge` and `data` are mean distances, (biases, noises), and `hybrid` has a first axis of `WEIGHTS`.
    `ranks` holds each method's ranks without noise, and `samples` its distance in each trial at `POINTS`.
    """

    biases: np.ndarray
    noises: np.ndarray
    knowledge: np.ndarray
    data: np.ndarray
    hybrid: np.ndarray
    ranks: dict[str, np.ndarray]
    samples: dict[str, dict[str, np.ndarray]]

    def __repr__(self) -> str:
        distances = ", ".join(f"{method} {self.distance(method):.2f}" for method in self.ranks)
        return f"<NoiseStudy at {self.data.size:,} noise levels. Distances without noise: {distances}>"

    def distance(self, method: str) -> float:
        return float(np.linalg.norm(self.ranks[method] - np.arange(1, len(self.ranks[method]) + 1)))

    @property
    def over_better(self) -> np.ndarray:
        return self.hybrid - np.minimum(self.knowledge, self.data)

    @property
    def over_poorer(self) -> np.ndarray:
        return self.hybrid - np.maximum(self.knowledge, self.data)

    def shares(self, region: str) -> tuple[np.ndarray, np.ndarray]:
        """r_min and r_max at each weight: the share of a quarter where the hybrid beats both, and either."""
        high_bias, high_noise = REGIONS[region]
        inside = np.outer(
            (self.biases > MOST_COGNITIVE_BIAS / 2) == high_bias,
            (self.noises > MOST_DATA_NOISE / 2) == high_noise,
        )
        return (self.over_better[:, inside] < 0).mean(axis=1), (self.over_poorer[:, inside] < 0).mean(axis=1)

    def _turning(self) -> Claim:
        """The best region's mean angle, from 0° along cognitive bias to 90° along data noise."""
        angles = np.degrees(
            np.arctan2(self.noises / MOST_DATA_NOISE, self.biases[:, None] / MOST_COGNITIVE_BIAS)
        )
        regions = zip(WEIGHTS[1:-1], self.over_better[1:-1] < 0, strict=True)
        means = {weight: angles[best].mean() for weight, best in regions if best.any()}
        statement = "That region turns toward high data noise as the fusion weight rises"
        if len(set(means.values())) < 3:
            return Claim(statement, False, "The hybrid is best at too few weights to tell.")
        first, *_, last = means
        steadily = stats.spearmanr(list(means), list(means.values())).statistic > 0.8
        evidence = (
            f"Its mean angle goes from {means[first]:.0f}° at weight {first} to {means[last]:.0f}° at {last}."
        )
        return Claim(statement, bool(steadily and means[last] > means[first] + 5), evidence)

    def claims(self) -> list[Claim]:
        """The paper's three conclusions, each checked on this study."""
        worse, best = self.over_poorer[1:-1] > 0, (self.over_better < 0).mean(axis=(1, 2))
        return [
            Claim(
                "The hybrid is never worse than the poorer method",
                not worse.any(),
                f"It is worse in {worse.sum():,} of {worse.size:,} cases, at weights 0.1 to 0.9. Its "
                f"distance less the poorer method's is at most {self.over_poorer[1:-1].max():+.2f}.",
            ),
            Claim(
                "The hybrid is the best in over a third of the noise space",
                bool(best[MAPPED] > 1 / 3),
                f"It is the best in {best[MAPPED]:.0%} at weight {WEIGHTS[MAPPED]}, and in at most "
                f"{best.max():.0%}, at {WEIGHTS[best.argmax()]}.",
            ),
            self._turning(),
        ]


def _by_method(results: np.ndarray) -> dict[str, np.ndarray]:
    return {"knowledge": results[0], "data": results[1], "hybrid": results[1 + MAPPED]}


def noise_study(
    scores: Scores, causes: list[int], levels: tuple[int, int] = (40, 25), trials: int = 1000, seed: int = 0
) -> NoiseStudy:
    """`causes` are the indices of the true causes, strongest first. `levels` counts biases and noises.

    A noise level is the standard deviation of a normal error on each score, which is then kept in [0, 1].
    Features are ranked by score alone, as suits independent ones, which have no redundancy.
    """
    scores = Scores(*(np.asarray(part, np.float32) for part in scores))
    features, (system, performance) = len(scores.data), scores.model.shape
    if scores.to_system.shape != (features, system) or scores.to_observed.shape != (performance,):
        raise InputError("The matrices must lead from features to system to performance parameters.")
    if not all(np.all((part >= 0) & (part <= 1)) for part in scores):
        raise InputError("Every score must lie from 0 to 1.")
    if not causes or len(set(causes) & set(range(features))) != len(causes):
        raise InputError("The causes must be the indices of different features.")
    order, count = [*causes, *(index for index in range(features) if index not in causes)], len(causes)
    scores = scores._replace(data=scores.data[order], to_system=scores.to_system[order])
    tops = MOST_COGNITIVE_BIAS, MOST_DATA_NOISE
    biases, noises = (top * (np.arange(size) + 0.5) / size for top, size in zip(tops, levels, strict=True))
    draws = draw(scores, trials, seed)
    means = np.moveaxis(mean_distances(scores, draws, biases, noises, count), -1, 0)
    exact = np.array([scores.knowledge, *(fuse(scores.data, scores.knowledge, weight) for weight in WEIGHTS)])
    samples = {
        name: _by_method(np.asarray(_distances_at(scores, draws, np.array(point, np.float32), count=count)))
        for name, point in POINTS.items()
    }
    ranks = _by_method(stats.rankdata(-exact, axis=1)[:, :count])
    return NoiseStudy(biases, noises, means[0], means[1], means[1:], ranks, samples)
