"""Do the allowances for drift hold on runs that did not choose them? python benchmarks/skab_groups.py

Each group of SKAB's runs in `LREJAX_DATA` is scored with the settings that give the other groups the best F1.
The run with no fault is cut into stretches as long as the others, and takes no part in that choice.
"""

import itertools
import os
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
from real_logs import f1_and_false_alarms, skab_counts, skab_runs

import lrejax
from lrejax.cli.output import print_table
from lrejax.detection.methods import drift

GRID = {"LEVEL_DRIFT": (0.0, 1.0, 2.0, 3.0), "INFLATION": (0.0, 1.0, 2.0), "AFTERMATH": (0.0, 0.3)}
ROWS, QUIET = 1150, "no fault"


def groups(data):
    found = {}
    for path, run, labels in skab_runs(data):
        half = f", {'late' if int(path.stem) > 7 else 'early'}" * (path.parent.name == "valve1")
        found.setdefault(path.parent.name + half, []).append((run, labels))
    run = lrejax.read(data / "skab/anomaly-free/anomaly-free.csv")
    time = run.to_pandas().index
    stretches = (run.window(time[k], time[k + ROWS - 1]) for k in range(0, len(time) - ROWS, ROWS // 4))
    return found | {QUIET: [(stretch, np.zeros(ROWS, bool)) for stretch in stretches]}


def counts(groups, settings):
    with patch.multiple(drift, **dict(zip(GRID, settings, strict=True))):
        return [np.sum([skab_counts(*each, "envelope") for each in group], axis=0) for group in groups]


def cells(*columns):
    return ["{:.3f}, {:.1%}".format(*f1_and_false_alarms(column)) for column in columns]


def main(data):
    runs, grid = groups(data), list(itertools.product(*GRID.values()))
    quiet, defaults = [runs.pop(QUIET)], [getattr(drift, name) for name in GRID]
    table = np.array([counts(runs.values(), settings) for settings in grid])
    best = [
        np.argmax([f1_and_false_alarms(np.delete(each, group, axis=0))[0] for each in table])
        for group in range(len(runs))
    ]
    columns = np.array([table[0], table[best, np.arange(len(runs))], counts(runs.values(), defaults)])
    rows = [[name, grid[best[k]], *cells(*columns[:, [k]])] for k, name in enumerate(runs)]
    rows.append(["all", "", *cells(*columns)])
    overall = grid[np.argmax([f1_and_false_alarms(each)[0] for each in table])]
    rows.append([QUIET, overall, *cells(*(counts(quiet, each) for each in (grid[0], overall, defaults)))])
    print_table(("group", ", ".join(GRID), "no allowance", "left out", "default"), rows, "F1, false alarms")


if __name__ == "__main__":
    if not os.environ.get("LREJAX_DATA"):
        sys.exit("Skipped: LREJAX_DATA does not name a folder of real logs.")
    main(Path(os.environ["LREJAX_DATA"]))
