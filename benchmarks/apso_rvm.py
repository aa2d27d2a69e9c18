"""The two cases of the APSO-RVM paper: python benchmarks/apso_rvm.py [sinc] [leak]"""

import sys
from dataclasses import replace

import numpy as np
from simulated import firings

from lrejax.cli.evaluate import print_scores
from lrejax.cli.output import print_table
from lrejax.detection.evaluation import Alarms, alarms_of, score
from lrejax.learning.rvm import fit_apso_rvm, fit_rvm, held_out_errors

WIDTHS = (0.5, 8.0)
ARMED = 7.0
"""A redline for the whole test must span the valve's opening. A fairer one is armed at full pressure."""


def sinc():
    """The paper's swarm, of 20 particles for 100 steps, against a grid in steps of 0.01."""
    x, grid, rows = np.linspace(-10, 10, 100), np.arange(WIDTHS[0], WIDTHS[1], 0.01), []
    for seed in range(3):
        y = np.sinc(x / np.pi) + np.random.default_rng(seed).uniform(-0.1, 0.1, len(x))
        best = float(grid[np.argmin(held_out_errors(x, y, grid))])
        for search, model in (
            ("swarm", fit_apso_rvm(x, y, WIDTHS, seed=seed)),
            ("grid", fit_rvm(x, y, best)),
        ):
            error = float(held_out_errors(x, y, model.width[None])[0])
            rows.append([seed, search, float(model.width), error, len(model.relevance_vectors)])
    print_table(("noise seed", "search", "width", "held-out error", "relevance vectors"), rows, "sin(x)/x")


def leak():
    """Three sets of 37 good tests each train, and are checked on the same 30 good tests and 60 leaks."""
    tests, *others = (firings("oxygen_feed", "leaks", seed, runs=90) for seed in range(5))
    good = [firing for each in others for firing in each if firing.is_good]
    for first in (0, 37, 74):
        training, names = good[first : first + 37], ("rvm", "envelope", "pca", "redline")
        found = {name: alarms_of(name, training, tests, 0.01, align=False) for name in names}
        late = ([replace(f, run=f.run.window(ARMED, np.inf)) for f in part] for part in (training, tests))
        found["armed redline"] = [
            Alarms(whole.time, np.isin(whole.time, time[alarm]))
            for whole, (time, alarm) in zip(found["redline"], alarms_of("redline", *late, 0.01), strict=True)
        ]
        for fault in dict.fromkeys(firing.fault for firing in tests if not firing.is_good):
            kept = [index for index, firing in enumerate(tests) if firing.fault in (fault, "none")]
            own = {name: [alarms[index] for index in kept] for name, alarms in found.items()}
            scores = [
                score(name, [tests[index] for index in kept], own[name], own["armed redline"])
                for name in found
            ]
            print_scores(scores, f"{fault}, from good tests {first} to {first + 36}")


if __name__ == "__main__":
    for case in sys.argv[1:] or ("sinc", "leak"):
        {"sinc": sinc, "leak": leak}[case]()
