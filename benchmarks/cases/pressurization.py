"""Latin-hypercube flights of the pressurization plant, against a loop of SciPy's `solve_ivp`.

The peer gets its fastest method and its loosest tolerance that put every switch within 1 ms.
"""

import math
import statistics

import numpy as np
from peers.pressurization import Peer
from timing import row, timed

import lrejax
from lrejax.simulation.pressurization import latin_hypercube, switch_times, wear


def worst_error(found, exact):
    pairs = zip(found, exact, strict=True)
    return max(np.abs(a - b).max() if len(a) == len(b) else math.inf for a, b in pairs)


def run(quick):
    plant = lrejax.load_engine("pressurization")
    count, looped, repeats = (1024, 6, 3) if quick else (3000, 30, 5)
    builds, duration = latin_hypercube(plant, count), plant.design.times[-1]
    plants = [plant.set({path: values[i] for path, values in builds.items()}) for i in range(looped)]

    def loop(**options):
        return [Peer(one.parameters).switch_times(duration, **options) for one in plants]

    exact = loop(method="DOP853", rtol=1e-11, atol=1e-13, max_step=1.0)
    error = worst_error([switch_times(lrejax.simulate(one)) for one in plants], exact)
    adequate = []
    for method in ("RK45", "DOP853", "LSODA"):
        for tolerance in 10.0 ** -np.arange(3, 11):
            options = {"method": method, "rtol": tolerance, "atol": 1e-3 * tolerance}
            seconds, found = timed(lambda options=options: loop(**options))
            if worst_error(found, exact) < 1e-3:
                adequate.append((seconds, method, options))
                break
    _, method, options = min(adequate)

    first, result = timed(lambda: wear(plant, builds))
    np.testing.assert_array_equal(result.toggles[:looped], [len(times) for times in exact])
    rounds = [
        (timed(lambda: wear(plant, builds))[0] / count, timed(lambda: loop(**options))[0] / looped)
        for _ in range(repeats)
    ]
    seconds, peer_seconds = map(statistics.median, zip(*rounds, strict=True))
    peer = f"solve_ivp loop ({method}, rtol {options['rtol']:g})"
    return [row("pressurization", peer, seconds, peer_seconds, first - seconds * count, switch_error=error)]
