"""How often `steady` converges with every parameter drawn at ±10%: python benchmarks/convergence.py [ENGINE]

A draw that fails is counted by its status. One whose status names a physical limit has a root that breaks it.
"""

import argparse
import collections

import numpy as np

import lrejax
from lrejax.runtime import prepare_for_command

# How far the control that is paired with thrust goes down, as a share of its design value.
THROTTLES = {"pressure_fed": 0.7, "gas_generator": 0.8, "ssme": 0.65, "oxygen_rich": 0.7, "rl10": 0.7}


def draw_all(engine, count, spread, seed, throttled=False):
    """The paths of all parameters, and uniform draws of them that keep within their bounds."""
    paths, random = list(engine.parameters), np.random.default_rng(seed)
    values, low, high = map(np.asarray, engine.flatten(paths))
    draws = values * random.uniform(1 - spread, 1 + spread, (count, len(paths)))
    if throttled:
        control = engine.design.controls["thrust"]
        draws[:, paths.index(control)] *= np.linspace(THROTTLES[engine.name], 1, count)
    return paths, draws.clip(low, high)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", nargs="?", default="gas_generator")
    parser.add_argument("--draws", type=int, default=100_000)
    parser.add_argument("--spread", type=float, default=0.1)
    parser.add_argument("--throttled", action="store_true", help="spread the draws over the throttle range")
    options = parser.parse_args()
    prepare_for_command()
    engine = lrejax.load_engine(options.engine)
    paths, draws = draw_all(engine, options.draws, options.spread, seed=0, throttled=options.throttled)
    status = lrejax.batch(
        lambda x: lrejax.steady(engine.unflatten(paths, x), outputs=["thrust"]).status, draws
    )
    for message, count in collections.Counter(status.message).most_common():
        print(f"{count / options.draws:9.3%}  {message}")


if __name__ == "__main__":
    main()
