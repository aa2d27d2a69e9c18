"""Simulator, sensors and network as one compiled function, and the slope of a fault's score by its size."""

import jax
import numpy as np

import lrejax

FAULTS = ("ox_injector.blockage", "nozzle.throat_erosion")
TIME = np.linspace(0, 2, 41)


def readings(engine, sizes, seed):
    unit_key, sensor_key = jax.random.split(jax.random.key(seed))
    unit = lrejax.scatter(engine, unit_key)
    faults = [lrejax.named_fault(engine, name, sizes[k], onset=1.2) for k, name in enumerate(FAULTS)]
    firing = lrejax.simulate(unit, TIME, faults=faults, tolerance=1e-6)
    return lrejax.sense(unit, firing, key=sensor_key)


def learn(engine, runs=90):
    labels = np.arange(runs) % 3
    sizes = np.eye(3)[labels, 1:] * np.random.default_rng(0).uniform(0.03, 0.15, (runs, 1))
    fleet = lrejax.batch(lambda size, seed: readings(engine, size, seed), sizes, np.arange(runs))
    logs = [
        lrejax.Run.from_channels(
            f"firing {k}", (lrejax.Channel(name, TIME, x[k]) for name, x in fleet.items())
        )
        for k in range(runs)
    ]
    return lrejax.train(logs, np.take(["none", *FAULTS], labels), "attention-bilstm", epochs=30)


def scores_and_slopes(engine, classifier, sizes):
    """The log probability of a blocked injector, for blockages of these sizes, and its derivative."""

    def score(size):
        shares = classifier.log_probabilities(TIME, readings(engine, [size, 0.0], seed=1000))
        return (shares[classifier.classes.index(FAULTS[0])],) * 2

    slopes, scores = jax.jit(jax.vmap(jax.jacfwd(score, has_aux=True)))(sizes)
    return np.asarray(scores), np.asarray(slopes)


if __name__ == "__main__":
    engine, sizes = lrejax.load_engine("pressure_fed"), np.linspace(0, 0.06, 7)
    for size, score, slope in zip(sizes, *scores_and_slopes(engine, learn(engine), sizes), strict=True):
        print(
            f"{size:.0%} blocked: probability {np.exp(score):.3f}, log probability {slope / 100:+.3f} per %"
        )
