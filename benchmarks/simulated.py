"""Simulated data sets for the detection benchmarks, kept in the cache so that a benchmark resumes."""

import functools
import hashlib
import os
from pathlib import Path

import lrejax
from lrejax.runtime import cache_folder, keep_compilations
from lrejax.telemetry.datasets import load_dataset


def work_folder():
    """Where benchmarks keep what they have finished. Remove it after changing the code."""
    return Path(os.environ.get("LREJAX_WORK") or cache_folder() / "benchmarks")


@functools.cache
def _bench(name, preset):
    """One bench serves every seed and list of faults, so that it compiles once."""
    from lrejax.engine.definition import Preset
    from lrejax.engine.design import sample_times
    from lrejax.simulation.bench import engine_bench

    keep_compilations()
    engine = lrejax.load_engine(name)
    firing, plan = (
        engine.design.definition.firing,
        engine.design.definition.presets[preset] if preset else Preset(),
    )
    times = sample_times(plan.duration or firing.duration, plan.rate or firing.rate)
    return engine, plan, engine_bench(engine, times, plan.start, plan.sensors, plan.vary)


def firings(name, preset=None, seed=0, cases=None, runs=None):
    """As `lrejax simulate NAME --preset PRESET`."""
    from lrejax.simulation.campaign import Campaign
    from lrejax.simulation.dataset import FILE_NAME, write_dataset

    digest = hashlib.sha256(repr((cases, runs)).encode()).hexdigest()[:8]
    folder = work_folder() / f"{name}-{preset}-{seed}-{digest}"
    if not (folder / FILE_NAME).exists():
        engine, plan, bench = _bench(name, preset)
        make_fault = functools.partial(lrejax.named_fault, engine)
        campaign = Campaign(cases or plan.faults, make_fault, runs or plan.runs, plan.runs_per_unit, seed)
        write_dataset(bench, campaign, folder)
    return list(load_dataset(folder))
