"""How fast lrejax is beside its peers: python benchmarks/speed.py [CASE]... [--quick] [--json]

A ratio above 1 means that lrejax is faster, per item of a batch. Without a GPU, both run on one core.
"""

import argparse
import importlib
import json
import os
import resource
import sys

# Compile times are those of a first run.
os.environ.setdefault("JAX_ENABLE_COMPILATION_CACHE", "false")

CASES = (
    "steady",
    "transient",
    "stock",
    "gradient",
    "calibration",
    "equilibrium",
    "pressurization",
    "sobol",
    "shapley",
    "search",
    "noise_study",
    "rvm",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--quick", action="store_true", help="smaller batches and fewer repeats")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case {', '.join(unknown)}; the cases are {', '.join(CASES)}")
    if hasattr(os, "sched_setaffinity") and not os.access("/dev/nvidiactl", os.R_OK):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    rows = []
    for case in options.cases or CASES:
        for row in importlib.import_module(f"cases.{case}").run(options.quick):
            rows.append(row | {"peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024})
            line = f"{row['case']:<15} {row['ratio']:>8.1f} x {row['peer']:<46}"
            line += f" compiled in {row['compile_seconds']:.1f} s"
            print(line, file=sys.stderr if options.json else sys.stdout, flush=True)
    if options.json:
        print(json.dumps(rows, indent=2, default=float))


if __name__ == "__main__":
    main()
