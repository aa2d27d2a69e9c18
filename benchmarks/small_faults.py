"""Why do some detectors miss small faults? python benchmarks/small_faults.py

Faults of 1 to 10% on `pressure_fed` are scored twice: as fired, and with each firing scaled to the mean level
of all in the half second before any fault. That takes away the scatter between units and leaves the noise.
"""

from dataclasses import replace

import numpy as np
from simulated import firings

from lrejax.cli.evaluate import print_scores
from lrejax.evaluation.detectors import score_detectors

FAULTS = ("ox_injector.blockage", "fuel_injector.blockage", "nozzle.throat_erosion")
DETECTORS = {name: name for name in ("envelope", "shift", "cusum", "rvm")}
BEFORE = (1.5, 2.0)


def levelled(everything):
    names = list(everything[0].run.channels)
    levels = np.array(
        [[np.nanmean(f.run.window(*BEFORE)[name].values) for name in names] for f in everything]
    )
    for firing, gains in zip(everything, levels.mean(axis=0) / levels, strict=True):
        pairs = zip(firing.run.channels.values(), gains, strict=True)
        channels = {channel.name: replace(channel, values=gain * channel.values) for channel, gain in pairs}
        yield replace(firing, run=replace(firing.run, channels=channels))


if __name__ == "__main__":
    cases = [case for fault in FAULTS for case in ("none", f"{fault}:0.01..0.1@2..3")]
    fired = firings("pressure_fed", cases=cases, runs=360)
    print_scores(score_detectors(fired, DETECTORS), "As fired")
    print_scores(score_detectors(list(levelled(fired)), DETECTORS), "Without the scatter between units")
