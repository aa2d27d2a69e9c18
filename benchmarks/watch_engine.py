"""`watch --engine` beside the default detector, on throttled firings at 1 kHz.

    python benchmarks/watch_engine.py [ENGINE] [--count N]

Each firing is throttled to its own level at its own time, and the demand is logged. All are of one unit,
which lies off the engine's file by the file's scatter. The detector learns from 20 good firings of it, and
the model from none. Each method's threshold is then the highest score that it gives to N other good firings,
so neither has a false alarm. N more have a sudden hardware fault of 4 to 20%, in or after the throttling.
"""

import argparse
import time

import jax
import numpy as np

import lrejax
from lrejax.diagnosis.live.watch import EngineWatch

RATE, LEARNT, ROWS_AT_ONCE = 1000, 20, 10
# The parameter that throttles each engine, and its faults.
CASES = {
    "pressure_fed": (
        "ox_tank.pressure",
        [
            "ox_injector.blockage",
            "fuel_injector.blockage",
            "nozzle.throat_erosion",
            "chamber.poor_combustion",
        ],
    ),
    "gas_generator": (
        "gg_fuel_venturi.area",
        [
            "ox_pump.efficiency_loss",
            "turbine.efficiency_loss",
            "nozzle.throat_erosion",
            "chamber.poor_combustion",
        ],
    ),
}


def firing(engine, seed, fault=None):
    """A run, and the fault's onset."""
    random, (path, names) = np.random.default_rng(seed), CASES[engine.name]
    begin, level = random.uniform(1.8, 2.6), random.uniform(0.7, 0.95)
    knots, factors = begin + np.array([0, random.uniform(0.2, 0.6)]), np.array([1, level])
    unit = lrejax.scatter(engine, jax.random.key(seed), unit_key=jax.random.key(2**30))
    onset, size = random.uniform(begin, 3.3), random.uniform(0.04, 0.2) * (fault is not None)
    times = np.arange(0, engine.design.times[-1], 1 / RATE)
    faults = [lrejax.named_fault(engine, fault or names[0], size, onset)]
    truth = lrejax.simulate(unit.schedule(path, knots, factors), times, faults=faults, redlines=False)
    channels = dict(lrejax.measure(engine, truth, key=jax.random.key(seed)).channels)
    demand = lrejax.Channel(
        path, times, float(engine[path]) * np.interp(times, knots, factors), engine.unit(path)
    )
    return lrejax.Run.from_channels(str(seed), ({path: demand} | channels).values()), onset


def as_lines(run):
    """A slow channel's cells are empty between its samples."""
    times = np.unique(np.concatenate([channel.time for channel in run.channels.values()]))
    table = np.full((times.size, len(run.channels)), np.nan)
    for column, channel in zip(table.T, run.channels.values(), strict=True):
        column[np.searchsorted(times, channel.time)] = channel.values
    titles = (f"{name} [{channel.unit}]" if channel.unit else name for name, channel in run.channels.items())
    rows = (",".join(f"{x:.6g}" for x in row).replace("nan", "") for row in np.c_[times, table])
    return [",".join(["time [s]", *titles]), *rows]


def by_model(engine, run):
    """The times at which scores are known, the scores, the last answer, and the processor time."""
    path, lines, scores, alarms = CASES[engine.name][0], as_lines(run), [], []
    watch = EngineWatch(engine, inputs={path: path})
    watch.feed(lines[:2])
    started = time.process_time()
    for first in range(2, len(lines), ROWS_AT_ONCE):
        alarms += watch.feed(some := lines[first : first + ROWS_AT_ONCE])
        scores.append((float(some[-1].partition(",")[0]), watch.score))
    answers = [alarm.hypotheses[0] for alarm in alarms if alarm.kind != "no_data"]
    return *np.transpose(scores), answers and answers[-1], time.process_time() - started


def delay(times, scores, threshold, onset):
    return np.min(times[(scores > threshold) & (times >= onset)], initial=np.inf) - onset


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("engine", nargs="?", choices=CASES, default="pressure_fed")
    parser.add_argument("--count", type=int, default=20)
    arguments = parser.parse_args()
    lrejax.keep_compilations()
    engine, count, names = lrejax.load_engine(arguments.engine), arguments.count, CASES[arguments.engine][1]
    detector = lrejax.fit([firing(engine, seed)[0] for seed in range(LEARNT)])
    faults = [None] * count + [names[index % len(names)] for index in range(count)]
    runs, onsets = zip(*(firing(engine, 100 + seed, fault) for seed, fault in enumerate(faults)), strict=True)
    watched = [by_model(engine, run) for run in runs]
    checked = [(found.time, found.score) for found in (detector.check(run, align=False) for run in runs)]
    print("| Method | Highest good score | Caught | Median delay |\n|---|---|---|---|")
    for title, results in (("The model", watched), (detector.name, checked)):
        threshold = max(np.nanmax(result[1]) for result in results[:count])
        delays = [
            delay(*x[:2], threshold, onset) for x, onset in zip(results[count:], onsets[count:], strict=True)
        ]
        caught = np.isfinite(delays).sum()
        print(f"| {title} | {threshold:.2f} | {caught} of {count} | {np.median(delays):.3f} s |")
    delays = [delay(*x[:2], 1, onset) for x, onset in zip(watched[count:], onsets[count:], strict=True)]
    print(f"At its own threshold it catches {np.isfinite(delays).sum()}, after {np.median(delays):.3f} s.")
    pairs = zip(faults[count:], (result[2] for result in watched[count:]), strict=True)
    named = sum(bool(best) and fault in [x.fault for x in (best, *best.look_alikes)] for fault, best in pairs)
    headroom = engine.design.times[-1] / np.median([result[3] for result in watched])
    print(f"Its last answer holds {named} of {count} faults. One core runs {headroom:.1f} times real time.")


if __name__ == "__main__":
    main()
