"""How many scattered and faulted SSME firings run to their end or to a redline.

python benchmarks/ssme.py [--runs 1000] [--seed 0]

Each firing has the file's scatter and one hardware fault of the library, taken in turn.
"""

import argparse
import collections
import sys

import jax
import numpy as np

import lrejax
from lrejax.engine.fault_library import fault_library, named_fault
from lrejax.engine.faults import Fault
from lrejax.engine.scatter import scatter
from lrejax.simulation.status import Outcome

SAMPLES, CHUNK = 1001, 64
# The largest size by failure mode. For all others it is half of the parameter, or of the flow for a leak.
LARGEST = {"stays_shut": 1.0, "slow": 1.0, "late": 1.0, "cavitation": 3.0}
SHAPES = ({}, {}, {"ramp": 2.0}, {"period": 1.0})


def draw_faults(engine, runs, seed):
    """A third each are there from the first, come during the start, and come later. Some are at full size."""
    random = np.random.default_rng(seed)
    names = [name for name, fault in fault_library(engine.design).items() if fault.kind == "hardware"]
    for run in range(runs):
        name = names[run % len(names)]
        size = LARGEST.get(name.split(".")[1], 0.5) * min(1.0, random.uniform(0, 1.1))
        onset = random.choice([0.0, random.uniform(0, 4), random.uniform(4, 26)])
        yield name, size, onset, SHAPES[random.integers(len(SHAPES))]


def firer(engine):
    """Fires members, and gives what the 28 sensors watch."""
    design = engine.design
    outputs = [design.sensors[name].path for name in design.definition.presets["mainstage"].sensors]

    times = np.linspace(0, design.times[-1], SAMPLES)

    def fire(key, fault):
        return lrejax.simulate(scatter(engine, key), times, faults=fault, outputs=outputs)

    compiled = jax.jit(jax.vmap(fire))
    return lambda *arguments: jax.device_get(compiled(*arguments))


def measure_endings(engine, fire, runs, seed):
    """Prints every firing that fails, and returns the share that do not."""
    cases = list(draw_faults(engine, runs, seed))
    keys = jax.random.split(jax.random.key(seed + 1), runs)
    endings, failures = collections.Counter(), 0
    for first in range(0, runs, CHUNK):
        members = np.arange(first, first + CHUNK).clip(max=runs - 1)
        faults = [named_fault(engine, *cases[member][:3], **cases[member][3]) for member in members]
        status = fire(keys[members], Fault.stack(faults)).status
        for run, outcome, message in zip(range(first, runs), status.outcome, status.message, strict=False):
            endings[message.split(" (at")[0]] += 1
            if outcome > Outcome.REDLINE:
                failures += 1
                name, size, onset, shape = cases[run]
                print(f"Run {run}, {name}:{size:.3f}@{onset:.2f} {shape or ''}: {message}", flush=True)
    for ending, count in endings.most_common():
        print(f"{count:6} {ending}")
    print(f"{runs - failures} of {runs} firings ran to their end or to a redline.")
    return 1 - failures / runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    lrejax.keep_compilations()
    engine = lrejax.load_engine("ssme")
    sys.exit(measure_endings(engine, firer(engine), options.runs, options.seed) < 0.995)


if __name__ == "__main__":
    main()
