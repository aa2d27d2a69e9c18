"""Diagnosis from few channels: python benchmarks/diagnosis_few.py [--runs N] [--seed S]

The faults do not come as the model's do, in a step or a straight ramp, and each firing is of an engine whose
volumes and sizes differ from the file's.
"""

import argparse
import dataclasses

import jax
import numpy as np
from classifier_tools import row

import lrejax
from lrejax.engine.fault_library import fault_library

ENGINE = lrejax.load_engine("pressure_fed")
FAULTS = (
    "nozzle.throat_erosion",
    "chamber.poor_combustion",
    "ox_injector.blockage",
    "fuel_injector.blockage",
    "chamber.pressure.gain",
)
# The standard deviations of the true engine's errors, by the end of a parameter's name.
ERRORS = {"volume": 0.3, "inertance": 0.3, "wall_conductance": 0.3, "area": 0.03, "efficiency": 0.01}
TANKS, MAINSTAGE, PIECES = ("ox_tank.pressure", "fuel_tank.pressure"), (1.0, 3.9), 6
VIEWS = {
    "Chamber pressure, whole": (("chamber.pressure",), None),
    "Chamber pressure, mainstage": (("chamber.pressure",), MAINSTAGE),
    "And thrust, whole": (("chamber.pressure", "thrust"), None),
    "And thrust, mainstage": (("chamber.pressure", "thrust"), MAINSTAGE),
}


def curved(name, size, onset, duration, power):
    """A fault that grows as a power of the time since its onset, in straight pieces."""
    fault, steps = fault_library(ENGINE.design)[name], np.linspace(0, 1, PIECES + 1)
    sizes = size * steps**power
    factors = 1 + sizes * fault.relative
    return [
        lrejax.Fault(
            fault.path,
            factor=factors[i + 1] / factors[i],
            offset=(sizes[i + 1] - sizes[i]) * fault.absolute,
            onset=onset + duration * steps[i],
            ramp=duration / PIECES,
        )
        for i in range(PIECES)
    ]


def fire(seed, index):
    """The fault's name, and the log. The oxidiser's tank blows down by 15%."""
    random, name = np.random.default_rng([seed, index]), FAULTS[index % len(FAULTS)]
    changes = {
        path: value * np.exp(error * random.normal())
        for path, value in ENGINE.parameters.items()
        for ending, error in ERRORS.items()
        if path.endswith(ending) and not path.startswith("nozzle.eff")
    }
    size = random.uniform(0.1, 0.4) * (-1 if name.endswith(".gain") else 1)
    onset, duration, power = random.uniform(1.2, 2), *np.exp(random.uniform(*np.log([[0.05, 0.4], [3, 2.5]])))
    unit = ENGINE.set(changes).schedule("ox_tank.pressure", [0, 5], [1.05, 0.9])
    firing = lrejax.simulate(unit, faults=curved(name, size, onset, duration, power))
    return name, lrejax.measure(ENGINE, firing, key=jax.random.key(random.integers(2**31)))


def seen(run, channels, window):
    run = dataclasses.replace(run, channels={name: run[name] for name in (*channels, *TANKS)})
    return run.window(*window) if window else run


def score(fault, hypotheses):
    """In the first group; sure of another; unknown; the group's size. A sensor's gain and drift are one."""
    first, owner = hypotheses[0], fault.rpartition(".")[0]
    holds = [
        any(m.fault == fault or m.fault.rpartition(".")[0] == owner == "chamber.pressure" for m in members)
        for members in ((h, *h.look_alikes) for h in hypotheses)
    ]
    named = first.kind in ("hardware", "sensor")
    size = 1 + len(first.look_alikes) if named else np.nan
    return holds[0], named and not holds[0] and first.probability > 0.9, first.kind == "unknown", size


def main(runs, seed):
    diagnoser, firings = lrejax.Diagnoser(ENGINE), [fire(seed, index) for index in range(runs)]
    row("Channels", "In first group", "Over 90% sure of others", "Unknown", "Group")
    for title, view in VIEWS.items():
        scores = [score(fault, diagnoser.diagnose(seen(run, *view)).hypotheses) for fault, run in firings]
        found, wrong, unknown, group = np.nanmean(np.array(scores, float), axis=0)
        row(title, f"{found:.0%}", f"{wrong:.0%}", f"{unknown:.0%}", f"{group:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    lrejax.keep_compilations()
    main(options.runs, options.seed)
