"""Measures every figure that the docs quote: python benchmarks/figures.py [WORD]... [--list] [--again]

A WORD chooses a page's commands, or those that contain it. Each command's output goes to a file in
`figures/`, with its exit status and its times. All take about two hours, but a rerun skips those that have
succeeded with the same source code, and the long ones resume. Real logs need `LREJAX_DATA`.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENGINES = ("pressure_fed", "gas_generator", "rl10", "oxygen_rich", "ssme")
FOLDERS = ("benchmarks", "benchmarks/papers", "examples")
# {work} is a folder for one command and one state of its source code.
PAGES = {
    "README": ["scripts/report_picture.py figures/report.png"],
    "review": [
        "benchmarks/real_firings.py review",
        "benchmarks/large_log.py",
        "benchmarks/large_log.py --rows 2000000 --learn-first 400000",
    ],
    "watch": [
        "benchmarks/watch.py",
        "benchmarks/watch_engine.py",
        "benchmarks/watch_engine.py gas_generator",
    ],
    "physics": [
        *(f"benchmarks/{name}.py" for name in ("measured", "fluids", "vessels", "chambers")),
        "benchmarks/speed.py pressurization --json",
    ],
    "campaign": ["benchmarks/hopper.py"],
    "engines": [
        *(f"benchmarks/built_in.py {name}" for name in ENGINES),
        *(f"scripts/engine_figures.py {name} --folder figures" for name in ENGINES),
        "benchmarks/ssme.py",
    ],
    "pressurization": ["benchmarks/built_in.py pressurization"],
    "calibration": [
        "benchmarks/real_firings.py calibrate",
        "benchmarks/calibration.py coverage",
        "benchmarks/calibration.py nuts slopes",
        "benchmarks/speed.py calibration --json",
    ],
    # A process for each case gives each its own peak memory.
    "speed": [f"benchmarks/speed.py {x} --json" for x in ("steady", "transient", "gradient", "equilibrium")],
    "scaling": [f"benchmarks/scaling.py {study}" for study in ("size", "cores", "start")],
    "solvers": [
        f"benchmarks/convergence.py {name}" + " --throttled --draws 20000" * (name != "gas_generator")
        for name in ENGINES
    ],
    "rootcause": [
        *(f"benchmarks/speed.py {x} --quick --json" for x in ("sobol", "search", "noise_study")),
        "benchmarks/speed.py shapley --json",
        "benchmarks/root_causes.py selection --first-seed 200 --count 100 --keep {work}",
        *(f"benchmarks/root_causes.py {case} --keep {{work}}" for case in ("fleets", "noise")),
        *(f"benchmarks/root_causes.py {case}" for case in ("quick", "full")),
    ],
    "detection": ["benchmarks/false_alarms.py"],
    "detectors": [
        *(f"benchmarks/leaderboard.py {name}" for name in ("oxygen_feed:leaks", "rl10:mainstage")),
        *(f"benchmarks/real_logs.py {name}" for name in ("skab", "marotta", "lam")),
        "benchmarks/skab_groups.py",
        "benchmarks/small_faults.py",
    ],
    "papers": [
        *(f"benchmarks/papers/{name}.py" for name in ("data_mining", "convex_fusion", "apso_rvm", "irvssm")),
        "benchmarks/papers/attention_lstm.py training comparison --size full",
        "benchmarks/speed.py rvm --quick --json",
    ],
    "dynamics": [f"benchmarks/dynamics.py {case} pressure_fed" for case in ("loop", "hessian")],
    "classifiers": [
        *(f"benchmarks/public_classes.py {name}" for name in ("jaxa", "zema")),
        "benchmarks/explanations.py",
        "benchmarks/papers/attention_lstm.py unknown small_faults --size full",
    ],
    "diagnosis": [
        "benchmarks/real_firings.py diagnose",
        "benchmarks/diagnosis_few.py",
        *(f"benchmarks/foreign_diagnosis.py {name}" for name in ("pressure_fed", "pump_fed")),
        *(f"benchmarks/diagnosis.py {name}" for name in ("gas_generator", "ssme")),
    ],
}


def scripts_of(command):
    """Its script, a speed case that it names, and what those import from the scripts' folders."""
    script, *words = command.split()
    waiting, found = [ROOT / script, *(ROOT / f"benchmarks/cases/{word}.py" for word in words)], set()
    while waiting:
        if (path := waiting.pop()).is_file() and path not in found:
            found.add(path)
            for module in re.findall(r"^\s*(?:from|import) ([\w.]+)", path.read_text("utf-8"), re.MULTILINE):
                waiting += [ROOT / x / f"{module.replace('.', '/')}.py" for x in FOLDERS]
    return sorted(found)


def source_digest(command):
    package = (p for p in (ROOT / "lrejax").rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    files = [*sorted(package), *scripts_of(command)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def run(command, record, source):
    """Runs the checkout's own lrejax, whichever is installed, and returns the last line of the record."""
    work = record.parent / "work" / f"{record.stem}-{source}"
    environment = os.environ | {"PYTHONPATH": str(ROOT), "LREJAX_WORK": str(work), "COLUMNS": "200"}
    words = [sys.executable, "-u", *(word.format(work=work) for word in command.split())]
    record.parent.mkdir(exist_ok=True)
    with record.open("w", encoding="utf-8") as output:
        print(f"$ python {command}", file=output, flush=True)
        wall, processor = time.perf_counter(), sum(os.times()[2:4])
        status = subprocess.call(words, stdout=output, stderr=output, cwd=ROOT, env=environment)
        wall, processor = time.perf_counter() - wall, sum(os.times()[2:4]) - processor
        ending = f"exit status {status}, {wall:.0f} s ({processor:.0f} s of CPU), source {source}"
        print(f"\n{ending}", file=output)
    if status == 0:
        shutil.rmtree(work, ignore_errors=True)
    return ending


def attend(command, options):
    """What became of a command, and whether it failed."""
    record = ROOT / "figures" / (re.sub(r"\W+", "-", command.partition("/")[2].replace(".py", "")) + ".txt")
    source = source_digest(command)
    ending = record.read_text("utf-8", "replace").strip().rpartition("\n")[2] if record.exists() else ""
    if ending.startswith("exit status 0,") and ending.endswith(source) and not options.again:
        return f"done before: {ending}", False
    if "LREJAX_DATA" in (ROOT / command.split()[0]).read_text("utf-8") and not os.environ.get("LREJAX_DATA"):
        return "skipped without LREJAX_DATA", False
    if options.list:
        return "to do", False
    ending = run(command, record, source)
    return f"{ending}: {record.relative_to(ROOT)}", not ending.startswith("exit status 0,")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD", help=", ".join(PAGES))
    parser.add_argument("--list", action="store_true", help="only say which commands are still to do")
    parser.add_argument("--again", action="store_true", help="also run those that have succeeded")
    options = parser.parse_args()
    every, chosen, failures = [command for commands in PAGES.values() for command in commands], [], 0
    for word in options.words:
        if not (commands := PAGES.get(word) or [command for command in every if word in command]):
            parser.error(f"{word} is neither a page nor part of a command")
        chosen += commands
    for command in dict.fromkeys(chosen or every):
        print(f"python {command}", flush=True)
        outcome, failed = attend(command, options)
        print(f"    {outcome}", flush=True)
        failures += failed
    sys.exit(f"{failures} of the commands failed." if failures else 0)


if __name__ == "__main__":
    main()
