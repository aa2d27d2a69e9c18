"""How large jobs and repeated commands scale: python benchmarks/scaling.py {size,million,cores,start}

size     A million steady points and 10,240 firings of gas_generator, beside a quarter as many, on all cores.
million  A million firings of pressure_fed: the peak memory on the way, and a member beside a small study's.
cores    Such jobs on two cores and on one. Run it on an idle Linux machine.
start    `lrejax --help`, and `lrejax steady ssme` with an empty cache and then again.
"""

import argparse
import functools
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import lrejax

# Counts are whole numbers of these, for each core, so that all of a job's runs share one compilation.
PARTS = {"steady points": 2**14, "firings": 128}


def clocked(function):
    """Seconds on the wall and of the processors, with those of any child."""
    wall, processor = time.perf_counter(), sum(os.times()[:4])
    function()
    return time.perf_counter() - wall, sum(os.times()[:4]) - processor


def steady_points(engine):
    from peers.by_hand import VARIED

    vary = {
        path: (0.95 * engine[path], min(1.05 * engine[path], engine.design.network.parameters[path].high))
        for path in VARIED
    }

    def operate(unit, _):
        return lrejax.steady(unit, outputs=["thrust", "specific_impulse", "mixture_ratio"])

    def run(count, _):
        assert lrejax.monte_carlo(engine, operate, count, vary=vary).results.status.ok.all()

    return run


def firings(engine):
    """As `lrejax simulate` makes them, with sensors and faults, into a netCDF file."""
    from lrejax.simulation.bench import engine_bench
    from lrejax.simulation.campaign import Campaign
    from lrejax.simulation.dataset import write_dataset

    bench, cases = engine_bench(engine), ["none", "turbine.efficiency_loss:0.02..0.2@1..3"]
    make_fault = functools.partial(lrejax.named_fault, engine)
    return lambda count, folder: write_dataset(bench, Campaign(cases, make_fault, count, 1, seed=0), folder)


def timings(cores, jobs):
    """The wall and processor seconds of each job at each count, after compiling, and the peak megabytes."""
    if cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    lrejax.runtime.prepare_for_command()
    import jax

    engine, seconds = lrejax.load_engine("gas_generator"), {}
    for name, counts in jobs.items():
        run = {"steady points": steady_points, "firings": firings}[name](engine)
        for count in (PARTS[name] * jax.local_device_count(), *counts):
            with tempfile.TemporaryDirectory() as folder:
                seconds[name, count] = clocked(functools.partial(run, count, folder))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_a_new_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(timings, *arguments).result()


def size():
    for name, most in (("steady points", 2**20), ("firings", 10_240)):
        seconds, megabytes = in_a_new_process(None, {name: (most // 4, most)})
        for count in (most // 4, most):
            wall, processor = seconds[name, count]
            print(f"{count:>9,} {name}: {wall:.1f} s, and {1e6 * processor / count:,.1f} µs of a core each")
        print(f"Peak memory, with compilation: {megabytes:,.0f} MB", flush=True)


def million():
    lrejax.runtime.prepare_for_command()
    engine = lrejax.load_engine("pressure_fed")

    def mean_thrust(unit, _):
        return lrejax.simulate(unit, outputs=["thrust"])["thrust"].mean()

    earlier = np.zeros(0)
    for count in (100, 10**5, 10**6):
        start = time.process_time()
        thrusts = lrejax.monte_carlo(engine, mean_thrust, count).results
        seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        change = np.abs(thrusts[: len(earlier)] / earlier - 1).max(initial=0)
        print(f"{count:,} firings: {seconds:.0f} s of a core, {peak:,.0f} MB at most", end="; ")
        print(f"{np.isnan(thrusts).sum()} failed; members moved by {change:.0e}", flush=True)
        earlier = thrusts


def cores():
    jobs = {"steady points": (2**21,), "firings": (4096,)}
    one, two = (in_a_new_process(count, jobs)[0] for count in (1, 2))
    for name, (count,) in jobs.items():
        (slow, _), (fast, processor) = one[name, count], two[name, count]
        print(
            f"{count:,} {name}: {slow:.1f} s on one core, {fast:.1f} s on two: {slow / fast:.2f} times",
            end="",
        )
        print(f" as fast, with {processor / fast:.2f} cores busy")


def start():
    with tempfile.TemporaryDirectory() as folder:

        def command(*arguments):
            line, environment = (
                [sys.executable, "-m", "lrejax", *arguments],
                os.environ | {"LREJAX_CACHE": folder},
            )
            return clocked(lambda: subprocess.run(line, env=environment, check=True, capture_output=True))

        print("--help: {:.2f} s, or {:.2f} s of a core".format(*min(command("--help") for _ in range(5))))
        first, second = (command("steady", "ssme") for _ in range(2))
        for clock, before, after in zip(("on the wall", "of a core"), first, second, strict=True):
            print(
                f"steady ssme: {before:.1f} s, then {after:.1f} s {clock}: {before / after:.1f} times as fast"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    studies = {study.__name__: study for study in (size, million, cores, start)}
    parser.add_argument("study", choices=studies)
    studies[parser.parse_args().study]()
