"""The detectors on three public data sets, each with its default settings.

    LREJAX_DATA=FOLDER python benchmarks/real_logs.py [skab] [marotta] [lam] [--detector NAME]... [--json]

docs/leaderboard.md says where the data comes from and how FOLDER is laid out.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

import lrejax
from lrejax.cli.output import print_json, print_table
from lrejax.detection.detectors import METHODS, fit_first
from lrejax.telemetry.good_runs import LEAST_ROWS

DETECTORS = (*METHODS, "always alarm")
SKAB_TRAINING_ROWS = 400


def skab_counts(run, labels, detector):
    """Hits, false alarms, misses and quiet normal samples after the training rows."""
    alarm = np.ones_like(labels)
    if detector != "always alarm":
        alarm = fit_first(run, SKAB_TRAINING_ROWS, detector).check(run).alarm
    alarm, labels = alarm[SKAB_TRAINING_ROWS:], labels[SKAB_TRAINING_ROWS:]
    return [np.sum(a & b) for a in (alarm, ~alarm) for b in (labels, ~labels)]


def f1_and_false_alarms(counts):
    hits, false_alarms, misses, quiet = np.sum(counts, axis=0)
    return 2 * hits / (2 * hits + false_alarms + misses), false_alarms / (false_alarms + quiet)


def skab_runs(data):
    """Each file's path, its run and its labels."""
    for path in sorted(path for path in (data / "skab").glob("*/*.csv") if path.stem.isdigit()):
        run = lrejax.read(path, ignore=("anomaly", "changepoint"))
        yield path, run, lrejax.read(path)["anomaly"].values > 0.5


def skab(data, detectors):
    runs = list(skab_runs(data))
    for detector in detectors:
        f1, false_alarms = f1_and_false_alarms(
            [skab_counts(run, labels, detector) for _, run, labels in runs]
        )
        yield {"detector": detector, "f1": f1, "false_alarms": false_alarms}


def flagged(detector, good, checked):
    """For each run that `check` calls anomalous, its highest score, or NaN if only the review objects."""
    if detector == "always alarm":
        return [np.inf] * len(checked)
    fitted = lrejax.fit(good, detector)
    results = (lrejax.check(run, fitted) for run in checked)
    return [
        np.nanmax(result.detection.score) if result.detection.verdict == "anomalous" else np.nan
        for result in results
        if result.verdict == "anomalous"
    ]


def by_run(campaigns, detectors):
    """Faulty runs against all good runs of their campaign, and each full-length good run against the rest."""
    for detector in detectors:
        caught, false_alarms, faults, goods = [], [], 0, 0
        for good, faulty in campaigns:
            caught += flagged(detector, good, faulty)
            faults += len(faulty)
            for run in good:
                if len(run.to_pandas()) >= LEAST_ROWS:
                    false_alarms += flagged(detector, [other for other in good if other is not run], [run])
                    goods += 1
        yield {
            "detector": detector,
            "caught": int(np.sum(~np.isnan(caught))),
            "under_1.2": sum(int(score < 1.2) for score in caught),
            "faulty": faults,
            "false_alarms": int(np.sum(~np.isnan(false_alarms))),
            "with_review": len(false_alarms),
            "good": goods,
        }


def read_all(folder, pattern):
    return [lrejax.read(path) for path in sorted(folder.glob(pattern))]


def marotta(data, detectors):
    folder = data / "marotta-valve"
    return by_run([(read_all(folder, "good-*.csv"), read_all(folder, "faulty-*.csv"))], detectors)


def lam(data, detectors):
    good, faulty = data / "lam-etch/good", data / "lam-etch/faulty"
    return by_run(
        [(read_all(good, f"{c}*.csv"), read_all(faulty, f"{c}*.csv")) for c in ("29", "31")], detectors
    )


SETS = {"skab": skab, "marotta": marotta, "lam": lam}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--detector", action="append", choices=DETECTORS)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.sets) - set(SETS):
        parser.error(f"unknown data set {', '.join(unknown)}")
    if not os.environ.get("LREJAX_DATA"):
        print("Skipped: LREJAX_DATA does not name a folder of real logs.", file=sys.stderr)
        return
    # Leaving out each good run in turn would train irvssm hundreds of times.
    detectors = options.detector or [name for name in DETECTORS if name != "irvssm"]
    data = Path(os.environ["LREJAX_DATA"])
    results = {name: list(SETS[name](data, detectors)) for name in options.sets or SETS}
    if options.json:
        print_json(results)
        return
    for name, rows in results.items():
        cells = [
            [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row.values()] for row in rows
        ]
        print_table(list(rows[0]), cells, title=name)


if __name__ == "__main__":
    main()
