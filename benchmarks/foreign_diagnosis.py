"""Diagnosis of an engine that is not lrejax's model.

    python benchmarks/foreign_diagnosis.py ENGINE [--good N] [--faulty N] [--seed S] [--logs DIR] [--verbose]

The logs come from the simulators in `foreign/`. The engine file is calibrated on three good firings, and
every other log is diagnosed with default settings. A refusal counts as a miss. The simulator says which
faults the sensors can see, and which pair of listed faults looks like an unlisted one.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from foreign import STANDS
from foreign.faults import KINDS
from foreign.stand import VISIBLE, Firing, Stand, draw_firings, fire, visibility, write_log

import lrejax

REFERENCES, SURE = 3, 0.95


def canonical(name):
    """A sensor's bias and its drift are one fault, at two speeds."""
    return name.replace(".drift", ".bias")


def group(hypothesis):
    """A hypothesis and its look-alikes by name, the likelier one where a name repeats."""
    members = (hypothesis, *hypothesis.look_alikes) if hypothesis else ()
    return {canonical(member.fault): member for member in reversed(members)}


@dataclass(frozen=True)
class Case:
    """`ratios` are its faults' effects over the scatter of good firings. A refused log has no `answer`."""

    stand: Stand
    kind: str
    firing: Firing
    ratios: list[float]
    answer: lrejax.Hypothesis | None
    refusal: str
    seconds: float

    @property
    def truth(self):
        return [canonical(fault.name) for fault in self.firing.faults]

    @property
    def visible(self):
        return all(ratio >= VISIBLE for ratio in self.ratios)

    def says(self, name):
        return self.answer is not None and self.answer.fault == name

    def names(self, faults):
        """Whether each of one or two faults is in a group of its own."""
        groups = group(self.answer), group(self.answer and self.answer.second)
        orders = (faults, faults[::-1]) if faults else ()
        return any(all(name in each for name, each in zip(order, groups, strict=False)) for order in orders)

    @property
    def named(self):
        return self.names(self.truth)

    @property
    def right(self):
        """A fault that the sensors cannot see may be left out of the answer."""
        first = group(self.answer)
        seen = [name for name, ratio in zip(self.truth, self.ratios, strict=True) if ratio >= VISIBLE]
        if self.says("none") or self.kind == "good":
            return self.says("none") and not seen
        if self.kind == "unlisted":
            return "unknown" in first or self.names(self.stand.unlisted[self.truth[0]].look_alike)
        if self.kind == "pair":
            return self.named or self.says("unknown") or (len(seen) == 1 and seen[0] in first)
        return self.named

    @property
    def covered(self):
        interval = group(self.answer)[self.truth[0]].size_interval
        return interval is not None and min(interval) <= self.firing.faults[0].size <= max(interval)

    @property
    def miss(self):
        """A row that says what the answer missed, or nothing."""
        if not self.right or (self.kind in ("unlisted", "pair") and self.says("none")):
            return str(self)
        if self.kind == "listed" and self.named and not self.covered:
            interval = group(self.answer)[self.truth[0]].size_interval
            return f"{self}; only the size is missed, by {interval and np.round(interval, 3)}"
        return ""

    def __str__(self):
        truth = " + ".join(
            f"{fault.name} {fault.size:.3f} at {self.firing.start + fault.onset:.2f} s "
            f"over {fault.ramp:.2f} s ({ratio:.0f}σ)"
            for fault, ratio in zip(self.firing.faults, self.ratios, strict=True)
        )
        answer = f"refused: {self.refusal}" if self.answer is None else describe(self.answer)
        return f"{self.firing.name}: {truth or 'no fault'} -> {answer}"


def describe(hypothesis):
    figures = {"": hypothesis.size, "at ": hypothesis.onset, "p = ": hypothesis.probability}
    words = [
        hypothesis.fault,
        *(f"{label}{value:.3f}" for label, value in figures.items() if value is not None),
    ]
    if hypothesis.look_alikes:
        words.append(f"(or {', '.join(other.fault for other in hypothesis.look_alikes)})")
    if hypothesis.second:
        words.append(f"+ {describe(hypothesis.second)}")
    return " ".join(words)


def make_diagnoser(stand, runs):
    calibration = lrejax.calibrate(lrejax.load_engine(stand.engine_file), runs)
    return lrejax.Diagnoser(calibration.engine, good=runs)


def diagnose_all(stand, counts, seed, folder):
    """Yields a `Case` for each firing. `counts` says how many there are of each kind."""
    counts = counts | {"good": counts["good"] + REFERENCES}
    drawn = [(kind, firing) for kind in KINDS for firing in draw_firings(stand, kind, counts[kind], seed)]
    kinds, firings = zip(*drawn, strict=True)
    logs = [write_log(stand, *pair, folder) for pair in zip(firings, fire(stand, firings), strict=True)]
    ratios = [[]] * counts["good"] + visibility(stand, firings[counts["good"] :])
    try:
        diagnoser = make_diagnoser(stand, [lrejax.read(log, stand.channel_map) for log in logs[:REFERENCES]])
    except lrejax.LrejaxError as error:
        raise SystemExit(f"Every log is a miss, since the good firings were refused: {error}") from error
    for kind, firing, ratio, log in list(zip(kinds, firings, ratios, logs, strict=True))[REFERENCES:]:
        started, answer, refusal = time.process_time(), None, ""
        try:
            answer = diagnoser.diagnose(lrejax.read(log, stand.channel_map)).hypotheses[0]
        except lrejax.LrejaxError as error:
            refusal = str(error)
        yield Case(stand, kind, firing, ratio, answer, refusal, time.process_time() - started)


def share(flags):
    flags = list(flags)
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.1%})" if flags else "no cases"


def figures(stand, cases):
    """Yields each figure's title, value and target."""
    good, listed, unlisted, pairs, intermittent = (
        [case for case in cases if case.kind == kind] for kind in KINDS
    )
    seen = [case for case in listed if case.visible]
    yield "Logs refused", share(case.answer is None for case in cases), "0"
    yield "Listed faults that the sensors can see", share(case.visible for case in listed), ""
    yield "… that are in the first group", share(case.named for case in seen), "97%"
    for low, high in ((0.04, 0.08), (0.08, 0.14), (0.14, 0.20)):
        sized = [case for case in seen if low <= abs(case.firing.faults[0].size) < high]
        yield f"… … at sizes of {low:.0%} to {high:.0%}", share(case.named for case in sized), ""
    groups = [
        group(case.answer) for case in seen if case.answer and case.answer.kind in ("hardware", "sensor")
    ]
    yield "Faults in that group", f"{np.mean([*map(len, groups)]):.2f}" if groups else "no cases", "under 1.5"
    yield (
        "Unseen listed faults in the first group",
        share(case.named for case in listed if not case.visible),
        "",
    )
    yield "Good firings accused or refused", share(not case.right for case in good), "at most 1%"

    stated = [case.right and not case.says("none") for case in unlisted]
    yield "Unlisted faults called unknown or a stated look-alike", share(stated), "90%"
    for name in stand.unlisted:
        yield (
            f"… {name}",
            share(hit for hit, case in zip(stated, unlisted, strict=True) if name in case.truth),
            "",
        )
    yield "Unlisted faults called unknown", share(case.says("unknown") for case in unlisted), ""

    sure = [case for case in cases if case.answer and case.answer.probability > SURE]
    yield f"Answers over {SURE} that are right", share(case.right for case in sure), "95%"
    yield "… of those other than none", share(case.right for case in sure if not case.says("none")), "95%"
    yield (
        "90% intervals that hold the size",
        share(case.covered for case in listed if case.named),
        "85 to 95%",
    )

    both = [case for case in pairs if case.visible]
    yield "Pairs named or unknown", share(case.named or case.says("unknown") for case in pairs), ""
    yield (
        "… where the sensors can see both",
        share(case.named or case.says("unknown") for case in both),
        "90%",
    )
    yield "… … named", share(case.named for case in both), ""
    seen = [case for case in intermittent if case.visible]
    yield "Intermittent faults that can be seen, in the first group", share(case.named for case in seen), ""
    yield "… or unknown", share(case.named or case.says("unknown") for case in seen), ""
    yield "Processor time for a log, median", f"{np.median([case.seconds for case in cases]):.1f} s", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("engine", choices=STANDS)
    parser.add_argument("--good", type=int, default=300, help="good firings to diagnose")
    parser.add_argument(
        "--faulty", type=int, default=180, help="listed faults; a third as many of each other kind"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--logs", type=Path, help="a folder in which to keep the logs")
    parser.add_argument("--verbose", action="store_true", help="print a row for each miss")
    arguments = parser.parse_args()
    lrejax.keep_compilations()
    stand, cases = STANDS[arguments.engine], []
    counts = dict.fromkeys(KINDS, arguments.faulty // 3) | {
        "good": arguments.good,
        "listed": arguments.faulty,
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.logs or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for case in diagnose_all(stand, counts, arguments.seed, folder):
            cases.append(case)
            if arguments.verbose and case.miss:
                print(case.miss, flush=True)
    print(f"\n| {stand.name}, seed {arguments.seed} | Result | Target |\n|---|---|---|")
    for row in figures(stand, cases):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
