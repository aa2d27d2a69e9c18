"""The noise study's mean distances, for 18 features and 12 rankings, against batched NumPy.

NumPy is timed as it is usually written, with fresh draws and a sort at each noise level, and in its best
form: lrejax's shared draws, float32, and ranks by counting.
"""

import numpy as np
from scipy.stats import rankdata
from timing import median_time, row, timed

from lrejax.rootcause.noise import MODEL_BIAS, WEIGHTS, Scores, draw, mean_distances
from lrejax.rootcause.selection import SWITCH

CAUSES, TRIALS = 4, 1000


def noisy(scores, draws, level):
    return (scores[..., None] + np.float32(level) * draws).clip(0, 1)


def knowledge_scores(scores, draws, bias):
    onward = noisy(scores.model, draws.model, MODEL_BIAS) * noisy(scores.to_observed, draws.to_observed, bias)
    return (noisy(scores.to_system, draws.to_system, bias) * onward.max(axis=1)).max(axis=1)


def distances(data, knowledge, ranks):
    pull = (knowledge - data) * (data < SWITCH)
    methods = np.concatenate(
        [knowledge[:, None], data[:, None] + np.float32(WEIGHTS)[:, None] * pull[:, None]], 1
    )
    true = np.arange(1, CAUSES + 1, dtype=np.float32)[:, None, None]
    return np.sqrt(((ranks(methods) - true) ** 2).sum(axis=0)).mean(axis=1)


def by_counting(methods):
    own = methods[:CAUSES, None]
    lead = ((methods > own).view(np.int8) - (methods < own).view(np.int8)).sum(axis=1, dtype=np.int8)
    return (len(methods) + 1 + lead.astype(np.float32)) / 2


def usual(scores, bias, noise, seed):
    draws = draw(scores, TRIALS, seed)
    data, knowledge = noisy(scores.data, draws.data, noise), knowledge_scores(scores, draws, bias)
    return distances(data, knowledge, lambda methods: rankdata(-methods, axis=0)[:CAUSES])


def best(scores, draws, biases, noises):
    data = [noisy(scores.data, draws.data, noise) for noise in noises]
    knowledge = [knowledge_scores(scores, draws, bias) for bias in biases]
    return np.array([[distances(each, known, by_counting) for each in data] for known in knowledge])


def run(quick):
    random = np.random.default_rng(0)
    scores = Scores(*(random.random(shape, np.float32) ** 2 for shape in ((18,), (18, 4), (4, 2), (2,))))
    biases, noises = np.linspace(0.01, 0.35, 8 if quick else 40), np.linspace(0.01, 0.2, 25)
    draws, levels = draw(scores, TRIALS, 0), biases.size * noises.size

    def ours():
        return mean_distances(scores, draws, biases, noises, CAUSES)

    first, means = timed(ours)
    np.testing.assert_allclose(means, best(scores, draws, biases, noises), rtol=1e-3)
    np.testing.assert_allclose(means[0, 0], usual(scores, biases[0], noises[0], 0), rtol=1e-3)
    seconds = median_time(ours, 3)
    peers = {
        "batched NumPy": median_time(lambda: usual(scores, biases[-1], noises[-1], 1), 21),
        "batched NumPy, shared draws and no sort": median_time(lambda: best(scores, draws, biases, noises), 3)
        / levels,
    }
    return [row("noise_study", peer, seconds / levels, time, first - seconds) for peer, time in peers.items()]
