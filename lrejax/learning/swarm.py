"""A swarm with mutation, as in "APSO-RVM for Fault Detection of Liquid Rocket Engines Test-bed"."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lrejax.errors import SolveError

PULL = 1.5
"""The paper's c1 and c2: toward a particle's own best place, and toward the swarm's."""

MUTATION = 0.1
"""The chance, at each step, that a particle is thrown to a random place."""

TOP_SPEED = 0.1
"""As a share of the range, per step."""


class Best(NamedTuple):
    position: np.ndarray
    fitness: float


def minimize(
    fitness: Callable[[np.ndarray], ArrayLike],
    low: ArrayLike,
    high: ArrayLike,
    particles: int = 20,
    steps: int = 100,
    seed: int = 0,
) -> Best:
    """`fitness` takes all of `positions[particle, dimension]` at once. NaN counts as the worst."""
    low, random = np.atleast_1d(low), np.random.default_rng(seed)
    extent, shape = np.atleast_1d(high) - low, (particles, len(low))
    places, velocity = random.random(shape), random.uniform(-TOP_SPEED, TOP_SPEED, shape)
    own, own_fitness = places.copy(), np.full(particles, np.inf)
    for inertia in np.linspace(0.9, 0.4, steps):
        found = np.asarray(fitness(low + extent * places))
        better = found < own_fitness
        own[better], own_fitness[better] = places[better], found[better]
        pulls = np.stack([own - places, own[own_fitness.argmin()] - places])
        velocity = inertia * velocity + PULL * (random.random(pulls.shape) * pulls).sum(axis=0)
        velocity = velocity.clip(-TOP_SPEED, TOP_SPEED)
        mutates = random.random((particles, 1)) < MUTATION
        places = np.where(mutates, random.random(shape), (places + velocity).clip(0, 1))
    if not np.isfinite(own_fitness.min()):
        raise SolveError("The swarm found no place with a finite fitness. Check the data and the bounds.")
    return Best(low + extent * own[own_fitness.argmin()], float(own_fitness.min()))
