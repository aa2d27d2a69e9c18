"""Logs as the model takes them together: one burn in each, and the same channels to drive it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lrejax.campaign.attempts import attempt
from lrejax.engine.engine import Engine
from lrejax.inference.logged_tanks import with_logged_tanks
from lrejax.inference.matching import pair_channels
from lrejax.review.check import Check
from lrejax.telemetry.run import Run


def _longest_burn(check: Check) -> Run:
    """From half-way to the burn before it, to half-way to the next."""
    if len(check.burns) < 2:
        return check.run
    spans = np.array([burn.span for burn in check.burns])
    edges, longest = (
        np.r_[-np.inf, (spans[:-1, 1] + spans[1:, 0]) / 2, np.inf],
        np.ptp(spans, axis=1).argmax(),
    )
    return check.run.window(*edges[longest : longest + 2])


def _inputs(engine: Engine, run: Run) -> dict[str, str]:
    """A channel by the path that it drives. A log that matches nothing has none."""
    paired = attempt(lambda: pair_channels(with_logged_tanks(engine, run, {}, {}), run, {}, {}))[0]
    return {path: paired[0][path] for path in paired[1]} if paired else {}


def made_alike(engine: Engine, checks: Mapping[str, Check]) -> tuple[dict[str, Run], list[str]]:
    """Each test's run, and notes. A tank's temperature matters little, and is left out unless all have it."""
    runs = {name: _longest_burn(check) for name, check in checks.items()}
    inputs = {name: _inputs(engine, run) for name, run in runs.items()}
    counts = Counter(path for own in inputs.values() for path in own if path.endswith(".temperature"))
    patchy = [path for path, count in counts.items() if count < sum(map(bool, inputs.values()))]
    notes = [f"Only some tests log {path}, so it drives the model in none." for path in patchy]
    notes += [
        f"Only the longest burn of {name} is modelled." for name, x in checks.items() if len(x.burns) > 1
    ]
    for name, run in runs.items():
        if spare := {inputs[name].get(path) for path in patchy} - {None}:
            runs[name] = replace(
                run, channels={key: x for key, x in run.channels.items() if key not in spare}
            )
    return runs, notes


def usually_driven(engine: Engine, firings: Sequence[Run], others: Sequence[Run]) -> list[Run]:
    """Those of the `others` that have the inputs that most `firings` have."""
    usual = Counter(frozenset(_inputs(engine, run)) for run in firings).most_common(1)
    return [run for run in others if not usual or _inputs(engine, run).keys() == usual[0][0]]
