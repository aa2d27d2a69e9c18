"""A real campaign, end to end: Imperial College London Rocketry's Hopper engine, February 2025.

    LREJAX_DATA=... python benchmarks/hopper.py [--json]

It runs `lrejax campaign` twice, with an empty cache and then a full one, and prints each figure beside its
target. The reference areas and times were read off the traces by a model, not labelled by the crew.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import lrejax

GOOD = "hot-fire-3"
FUEL_INJECTOR = {"cold-flow-1": 3.47e-6, "cold-flow-2": 3.79e-6, GOOD: 3.97e-6}
FLAME_OUTS = {"hot-fire-1": 5.68, "hot-fire-2": 5.48}
BURN_PRESSURE = 14.9e5


def row(figure, value, target, met):
    return {"figure": figure, "value": value, "target": target, "met": bool(met)}


def within(figure, error, most, form="+.1%"):
    return row(figure, f"{error:{form}}", f"within {most:{form.lstrip('+')}}", abs(error) <= most)


def timed_campaign(folder, scratch):
    command = [sys.executable, "-m", "lrejax", "campaign", folder, "--out", scratch / "out", "--json"]
    environment = os.environ | {"LREJAX_CACHE": str(scratch / "cache")}
    started, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(done.stderr)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return json.loads(done.stdout), time.perf_counter() - started, cpu


def verdicts(answer):
    tests = {test["name"]: test for test in answer["tests"]}
    for name in ("cold-flow-1", "cold-flow-2"):
        yield row(f"{name}: kind", tests[name]["kind"], "cold_flow", tests[name]["kind"] == "cold_flow")
    findings = [finding["kind"] for finding in tests["cold-flow-2"]["findings"]]
    yield row("cold-flow-2: findings", " ".join(findings), "pop", "pop" in findings)
    yield row(f"{GOOD}: verdict", tests[GOOD]["verdict"], "nominal", tests[GOOD]["verdict"] == "nominal")
    for name in (GOOD, *FLAME_OUTS):
        best, fault = (
            next(iter(tests[name]["hypotheses"]), {}),
            "none" if name == GOOD else "chamber.flame_out",
        )
        yield row(f"{name}: diagnosis", best.get("fault"), fault, best.get("fault") == fault)
        if name in FLAME_OUTS:
            yield within(f"{name}: onset [s]", (best.get("onset") or np.nan) - FLAME_OUTS[name], 0.1, "+.3f")
    refused = sum(test["error"] is not None for test in tests.values())
    yield row("tests refused", refused, 0, refused == 0)


def _missed(calibration, name):
    for each in calibration.comparisons:
        if (each.case.run.name, each.path) == (name, "chamber.pressure"):
            return np.sqrt(np.nanmean((each.after - each.measured) ** 2)) / BURN_PRESSURE
    return np.nan


def fits(folder):
    engine = lrejax.load_engine(folder / "engine.toml")
    runs = {name: lrejax.read(folder / name, folder / "channels.toml") for name in FUEL_INJECTOR}
    for name, run in runs.items():
        if name == GOOD:
            alone = lrejax.calibrate(engine, run)
            how, area = "calibrate", alone.engine["fuel_injector.area"]
            yield within(
                f"{name}, calibrated alone: RMS of chamber pressure", _missed(alone, name), 0.05, ".1%"
            )
        else:
            how, area = "flow", lrejax.effective_areas(run, engine)["fuel_injector"].area
        yield within(f"{name}: fuel injector by {how}", area / FUEL_INJECTOR[name] - 1, 0.05)
    together = lrejax.review_campaign(folder, engine, folder / "channels.toml").calibration
    for name in runs:
        yield within(f"{name}: RMS of chamber pressure, of the burn's", _missed(together, name), 0.05, ".1%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    if not (folder := Path(os.environ.get("LREJAX_DATA", ""), "hopper")).is_dir():
        sys.exit("Skipped: LREJAX_DATA does not name a folder that holds hopper/.")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for cache, most in (("empty", 180), ("full", 30)):
            answer, seconds, cpu = timed_campaign(folder, Path(scratch))
            value = f"{seconds:.0f} s ({cpu:.0f} s of CPU)"
            rows.append(row(f"time, {cache} cache", value, f"under {most} s", seconds < most))
    lrejax.keep_compilations()
    rows = [*verdicts(answer), *fits(folder), *rows]
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        for each in rows:
            print("{figure:<54}{value!s:<24}{target!s:<20}".format(**each) + "missed" * (not each["met"]))


if __name__ == "__main__":
    main()
