"""This checkout's speed beside another's: python benchmarks/against.py OTHER [CASE]... [--engine NAME]...

OTHER is a folder with another version's source, such as a worktree of a release. Each case runs in a process
of its own, on one core, and its times are the processor's. A first call finds gas tables and sized engines on
the disk, but no compiled code. A command is timed when all that it keeps is there.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# The number of members, of which none means no batch.
CALLS = {"steady": 8192, "firings": 144, "one": 0, "gradients": 48}
COMMANDS = {
    "steady-command": "steady {engine}",
    "simulate-command": "simulate {engine} --runs 16 --out {folder}/{engine}-{attempt}",
    "diagnose-command": "diagnose {folder}/{engine}-log/logs --engine {engine}",
}
FAULTY_LOG = "simulate {engine} --csv --fault nozzle.throat_erosion:0.05@3 --out {folder}/{engine}-log"


def call(case, name):
    """The seconds of a first call, and those of each member afterwards."""
    import jax
    import numpy as np
    from timing import draw, median_time, timed

    import lrejax

    engine = lrejax.load_engine(name)
    paths = [path for path in engine.design.unit_scatter if path.endswith("efficiency")]
    draws, times = draw(engine, paths, CALLS[case] or 1, 0.005), engine.design.times[:1001]

    def thrust(vector):
        unit = engine.unflatten(paths, vector)
        if case == "steady":
            return lrejax.steady(unit, outputs=["thrust"])["thrust"]
        return lrejax.simulate(unit, times, outputs=["thrust"])["thrust"].mean()

    function = jax.grad(thrust) if case == "gradients" else thrust
    function, draws = (jax.jit(jax.vmap(function)), draws) if CALLS[case] else (jax.jit(function), draws[0])
    first, values = timed(lambda: function(draws))
    assert np.isfinite(values).all()
    again = median_time(lambda: function(draws), 7)
    return {"first call": first - again, "each": again / (CALLS[case] or 1)}


def python(checkout, cache, *arguments, **variables):
    """What a process prints, and its seconds."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "LREJAX_CACHE": cache} | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    before = sum(os.times()[2:4])
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=cache, capture_output=True, text=True
    )
    if done.returncode > 1 or "Traceback" in done.stderr:
        raise RuntimeError(done.stderr)
    return done.stdout, sum(os.times()[2:4]) - before


def measure(checkout, cache, case, engine):
    def command(line, attempt=0):
        words = line.format(engine=engine, folder=cache, attempt=attempt).split()
        return python(checkout, cache, "-m", "lrejax", *words)[1]

    if case in CALLS:
        command(COMMANDS["steady-command"])
        arguments = str(Path(__file__).resolve()), "--call", case, engine
        return json.loads(python(checkout, cache, *arguments, JAX_ENABLE_COMPILATION_CACHE="false")[0])
    if case == "diagnose-command":
        command(FAULTY_LOG)
    return {"warm": min([command(COMMANDS[case], attempt) for attempt in range(3)][1:])}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CALLS | COMMANDS))
    parser.add_argument("--engine", action="append")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        versions = (Path(__file__).resolve().parents[1], ours), (options.other.resolve(), theirs)
        for engine in options.engine or ("gas_generator", "ssme"):
            for case in options.cases or CALLS | COMMANDS:
                new, old = (measure(*version, case, engine) for version in versions)
                for kind, seconds in new.items():
                    figures = f"{seconds:.3g} s against {old[kind]:.3g}: {old[kind] / seconds:.2f} times"
                    print(f"{engine}, {case}, {kind}: {figures}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        print(json.dumps(call(*sys.argv[2:])))
    else:
        main()
