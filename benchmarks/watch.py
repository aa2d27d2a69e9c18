"""Does `lrejax watch` keep up with 28 channels at 1 kHz? python benchmarks/watch.py [DETECTOR]...

Headroom is seconds of log per second of processor time, with the rows read from a file. Delay is from
writing the row that raises an alarm into the command's pipe, among rows paced at 1 kHz, to reading its line.
"""

import io
import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import lrejax
from lrejax.detection.live import Watch, waiting_lines

NAMES, RATE = [f"sensor_{index}" for index in range(28)], 1000


def readings(seed, seconds):
    return np.random.default_rng(seed).normal(100, 1, (seconds * RATE, len(NAMES)))


def as_run(values):
    clock = np.arange(len(values)) / RATE
    return lrejax.Run.from_channels(
        "good", (lrejax.Channel(n, clock, x) for n, x in zip(NAMES, values.T, strict=True))
    )


def as_lines(values):
    rows = (f"{index / RATE:.3f}," + ",".join(f"{x:.4f}" for x in row) for index, row in enumerate(values))
    return [f"{line}\n".encode() for line in ("time," + ",".join(NAMES), *rows)]


def headroom(detector, seconds=10):
    source, watch = io.BytesIO(b"".join(as_lines(readings(100, seconds)))), Watch(detector)
    start = time.process_time()
    for lines in waiting_lines(source):
        watch.feed(lines)
    return seconds / (time.process_time() - start)


def delays(model, seconds=20):
    """Every 0.1 s, all channels go silent for long enough to alarm, by the same path as a fault."""
    values = readings(101, seconds)
    values[np.arange(len(values)) % 100 >= 95] = np.nan
    command = [sys.executable, "-m", "lrejax", "watch", "--json", "--model", model]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    (header, *lines), sent = as_lines(values), {}
    with subprocess.Popen(command, **pipes) as process:

        def send():
            start = time.perf_counter()
            for index, line in enumerate(lines):
                time.sleep(max(0, start + index / RATE - time.perf_counter()))
                sent[index] = time.perf_counter()
                process.stdin.write(line if index else header + line)
                process.stdin.flush()
            process.stdin.close()

        while b"Watching" not in (process.stderr.readline() or b"Watching"):
            pass
        threading.Thread(target=send).start()
        return [time.perf_counter() - sent[round(json.loads(line)["time"] * RATE)] for line in process.stdout]


if __name__ == "__main__":
    for name in sys.argv[1:] or ["envelope"]:
        detector = lrejax.fit([as_run(readings(seed, 3)) for seed in range(4)], name)
        with tempfile.TemporaryDirectory() as folder:
            detector.save(model := Path(folder, "model"))
            median, high = 1000 * np.quantile(delays(model), [0.5, 0.99])
        print(f"{name}: {headroom(detector):.1f}x real time; delay {median:.2f} ms, 99% under {high:.2f} ms")
