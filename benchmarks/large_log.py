"""Memory and time of `lrejax check` on a large log, and on many small ones.

    python benchmarks/large_log.py [--rows 250000 2000000] [--channels 50] [--format csv] [--report] [--json]
    python benchmarks/large_log.py --logs 1000 --rows 500 --channels 8

Each size runs in a process of its own. The burn fills 90% of the log, which is the costly case. Many logs are
timed by the command and by a loop over `read` and `check`. Set PYTHONPATH to time another checkout.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time as clock
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv
import pyarrow.parquet

RATE, BLOCK = 10_000.0, 50_000
FREQUENCY = 730.0
LOOP = "import lrejax, os\nfor log in os.listdir(): print(lrejax.check(lrejax.read(log)).verdict)"


def blocks(rows, channels, rate, seed):
    generator = np.random.default_rng(seed)
    length = rows / rate
    for first in range(0, rows, BLOCK):
        time = np.arange(first, min(rows, first + BLOCK)) / rate
        lit = np.clip((time - 0.05 * length) / 0.1, 0, 1) - np.clip((time - 0.95 * length) / 0.1, 0, 1)
        ringing = (
            0.06
            * (rate > 2 * FREQUENCY)
            * np.sin(2 * np.pi * FREQUENCY * time)
            * (np.abs(time - length / 2) < 0.5)
        )
        signals = {"chamber_pressure [bar]": 30 * lit * (1 + ringing), "thrust [kN]": 20 * lit}
        signals |= {f"sensor_{index} [V]": index * lit for index in range(len(signals), channels)}
        noisy = {name: np.round(x + generator.normal(0, 0.1, time.size), 4) for name, x in signals.items()}
        yield pyarrow.table({"time [s]": time, **noisy})


def write_log(path, rows, channels, rate=RATE, seed=0):
    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(path, next(blocks(rows, channels, rate, seed)).schema) as file:
        for block in blocks(rows, channels, rate, seed):
            file.write_table(block)


def measure(folder, rows, arguments):
    log, report, answer = folder / f"log.{arguments.format}", folder / "report.html", folder / "answer.json"
    write_log(log, rows, arguments.channels)
    options = ["--learn-first", arguments.learn_first] if arguments.learn_first else []
    options += ["--report", report] * arguments.report
    command = [sys.executable, "-m", "lrejax", "check", log, "--json", *options]
    with answer.open("w") as output:
        process = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
    (run,) = json.loads(answer.read_text())["runs"]
    found = [finding["frequency"] for finding in run["findings"] if finding["kind"] == "oscillation"]
    if os.waitstatus_to_exitcode(status) != 1 or not np.allclose(found or 0, FREQUENCY, rtol=0.01):
        raise SystemExit(f"The {FREQUENCY} Hz oscillation was not found in {rows} rows: {run['findings']}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "rows": rows,
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_megabytes": round(peak / 1e6),
        "memory_over_numbers": round(peak / (8 * arguments.channels * rows), 2),
        "report_megabytes": round(report.stat().st_size / 1e6, 1) if arguments.report else 0,
    }


def measure_many(folder, rows, arguments):
    for seed in range(arguments.logs):
        write_log(folder / f"{seed}.{arguments.format}", rows, arguments.channels, rows / 10, seed)
    result = {"logs": arguments.logs, "rows": rows}
    for way, words in {"command": ["-m", "lrejax", "check", "."], "loop": ["-c", LOOP]}.items():
        start, used = clock.perf_counter(), sum(os.times()[2:4])
        done = subprocess.run(
            [sys.executable, *words], cwd=folder, capture_output=True, text=True, check=False
        )
        if done.stdout.lower().count("nominal") != arguments.logs:
            raise SystemExit(f"Not every log is nominal: {done.stdout[:500]}{done.stderr}")
        result[f"{way}_seconds"] = round(clock.perf_counter() - start, 1)
        result[f"{way}_cpu_seconds"] = round(sum(os.times()[2:4]) - used, 1)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[250_000, 500_000, 1_000_000, 2_000_000])
    parser.add_argument("--channels", type=int, default=50)
    parser.add_argument("--logs", type=int, help="time this many logs of 10 s")
    parser.add_argument("--report", action="store_true", help="write the report too")
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    parser.add_argument("--learn-first", metavar="ROWS", help="run a detector too")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = [
            (measure_many if arguments.logs else measure)(Path(folder), rows, arguments)
            for rows in arguments.rows
        ]
    if arguments.json:
        print(json.dumps(results, indent=2))
        return
    for row in [list(results[0]), *(result.values() for result in results)]:
        print("".join(f"{cell:>21}" for cell in row))


if __name__ == "__main__":
    main()
