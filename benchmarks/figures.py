"""Measures every figure that the docs quote: python benchmarks/figures.py [PAGE]... [--list]

It takes hours. Each command's output goes to `figures/PAGE.txt`. Real logs need `LREJAX_DATA`. A benchmark
that resumes does so from `figures/cache`: remove that after changing the code.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
ENGINES = ("pressure_fed", "gas_generator", "rl10", "oxygen_rich", "ssme")
PLANTS = ("pressurization", "feed_system", "oxygen_feed", "launch_vehicle")
# Figures that a page credits to the tests are the tests' tolerances.
PAGES = {
    "speed": ["benchmarks/speed.py --json"],
    "scaling": [f"benchmarks/scaling.py {study}" for study in ("size", "cores", "start")],
    "solvers": [
        "benchmarks/convergence.py gas_generator",
        *(
            f"benchmarks/convergence.py {name} --throttled --draws 20000"
            for name in ENGINES
            if "gas" not in name
        ),
    ],
    "engines": [
        f"scripts/engine_figures.py {' '.join(ENGINES)} --folder figures",
        "benchmarks/ssme.py",
        "-m pytest tests/engines",
    ],
    "plants": [f"examples/{name}.py figures" for name in PLANTS],
    "combustion": ["-m pytest tests/thermo"],
    "review": ["benchmarks/large_log.py", "-m pytest tests/telemetry tests/detection/review"],
    "leaderboard": ["benchmarks/leaderboard.py", "benchmarks/real_logs.py", "benchmarks/false_alarms.py"],
    "watch": ["benchmarks/watch.py"],
    "detector-papers": ["benchmarks/convex_fusion.py", "benchmarks/apso_rvm.py"],
    "calibration": ["benchmarks/calibration.py", "-m pytest tests/calibration"],
    "diagnosis": ["benchmarks/diagnosis.py"],
    "classifiers": [
        f"benchmarks/{name}.py"
        for name in ("ssme_starts", "public_classes", "explanations", "irvssm_ablation")
    ],
    "rootcause": [
        *(f"benchmarks/root_causes.py {case}" for case in ("selection", "fleets", "noise", "full")),
        "examples/noise_study.py figures/noise.html",
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", metavar="PAGE", help=", ".join(PAGES))
    parser.add_argument("--list", action="store_true", help="only print the commands")
    options = parser.parse_args()
    if unknown := set(options.pages) - set(PAGES):
        parser.error(f"unknown page {', '.join(unknown)}")
    folder, failures = ROOT / "figures", 0
    for page in options.pages or PAGES:
        print(f"{page}:", *(f"python {command}" for command in PAGES[page]), sep="\n  ", flush=True)
        if options.list:
            continue
        folder.mkdir(exist_ok=True)
        environment = os.environ | {"LREJAX_CACHE": str(folder / "cache")}
        with (folder / f"{page}.txt").open("w") as output:
            for command in PAGES[page]:
                print(f"$ python {command}", file=output, flush=True)
                words = [sys.executable, *command.split()]
                failures += bool(subprocess.call(words, stdout=output, cwd=ROOT, env=environment))
    sys.exit(f"{failures} commands failed." if failures else 0)


if __name__ == "__main__":
    main()
