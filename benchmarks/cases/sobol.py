"""The analysis of a Sobol design with 28 inputs and 16 outputs, against SALib's, on the same values.

Both bootstrap the intervals from the same number of resamples: lrejax's default 1,000, and SALib's 100.
"""

import functools

import numpy as np
from SALib.analyze.sobol import analyze
from timing import median_time, row, timed

from lrejax.rootcause.sensitivity import sobol_design, sobol_indices

INPUTS, OUTPUTS = [f"x{index}" for index in range(28)], [f"y{index}" for index in range(16)]


def compare(values, resamples, repeats):
    ours = functools.partial(sobol_indices, values, INPUTS, OUTPUTS, resamples=resamples)
    problem = {"num_vars": len(INPUTS), "names": INPUTS}
    # SALib takes one output at a time, so a few of them give its time for each.
    theirs = [
        timed(functools.partial(analyze, problem, column.copy(), False, resamples, seed=1))
        for column in values.T[:repeats]
    ]
    indices, peer = ours(), theirs[0][1]
    np.testing.assert_allclose([indices.first[0], indices.total[0]], [peer["S1"], peer["ST"]], atol=1e-10)
    np.testing.assert_allclose(indices.total_error[0], peer["ST_conf"], rtol=0.4)
    seconds, peer_seconds = median_time(ours, 5) / len(OUTPUTS), np.median([time for time, _ in theirs])
    return row("sobol", f"SALib, {resamples:,} resamples", seconds, peer_seconds, 0.0)


def run(quick):
    design = sobol_design(dict.fromkeys(INPUTS, (-1.0, 1.0)), 1024)
    values = np.sin(design @ np.random.default_rng(0).normal(0, 0.3, (len(INPUTS), len(OUTPUTS))))
    return [compare(values, resamples, 3 if quick else 7) for resamples in (1000, 100)]
