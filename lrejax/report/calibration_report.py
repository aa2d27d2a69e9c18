"""The report of a calibration: how well the model follows the logs, and with what parameters."""

import numpy as np

from lrejax.calibration.cases import Case
from lrejax.calibration.result import Calibration, Comparison
from lrejax.report.figures import COLOURS
from lrejax.report.page import Number, Page
from lrejax.report.strips import Strips
from lrejax.simulation.inputs import gauge_zero
from lrejax.storage import PathLike
from lrejax.units import convert

_GOOD_FIT = 0.05


def _percent(share: float) -> Number:
    return Number(f"{share:.1%}" if np.isfinite(share) else "–")


def write_calibration_report(calibration: Calibration, path: PathLike) -> None:
    page = Page(
        f"Calibration of {calibration.engine.name}", ", ".join(case.run.name for case in calibration.cases)
    )
    summaries = [comparison.summary() for comparison in calibration.comparisons]
    fit, prediction = (
        np.fmax.reduce([row[key] for row in summaries]) for key in ("fit_error", "prediction_error")
    )
    headline = f"The model fits within {fit:.1%}" + (
        f", and predicts within {prediction:.1%}" if np.isfinite(prediction) else ""
    )
    page.verdict(
        headline,
        "RMS error of the worst channel.",
        "good" if np.fmax(fit, prediction) < _GOOD_FIT else "warn",
    )
    for note in calibration.notes:
        page.text(note)
    page.section("Parameters")
    page.table(
        ("Parameter", "Before", "Fitted", "± 1σ", "Unit", "Set by"),
        (
            (e.title, e.start, e.value, e.error, e.unit, "the data" if e.determined else "data and prior")
            for e in calibration.estimates
        ),
    )
    page.section("Channels")
    page.table(
        ("Log", "Channel", "Model output", "Before", "Fit", "Prediction"),
        ((*list(row.values())[:3], *map(_percent, list(row.values())[3:])) for row in summaries),
    )
    for case in calibration.cases:
        page.section(case.run.name)
        page.figure(
            _overlay(calibration, case).figure(),
            "The shaded stretch was predicted, not fitted." * bool(case.predicted.any()),
        )
    page.inputs({name: digest for case in calibration.cases for name, digest in case.run.sources.items()})
    page.write(path)


def _overlay(calibration: Calibration, case: Case) -> Strips:
    """Each channel over the model, in the log's unit, then its residual; the inputs come last."""
    engine = calibration.engine
    comparisons: list[Comparison] = [
        comparison for comparison in calibration.comparisons if comparison.case is case
    ]
    units = {path: case.run[name].unit or engine.unit(path) for path, name in case.channels.items()}

    def shown(path: str, values: np.ndarray) -> np.ndarray:
        values = values - gauge_zero(engine, path, case.run[case.channels[path]])
        return convert(values, engine.unit(path), units[path])

    titles = [
        f"{case.channels[c.path]}{kind} [{units[c.path]}]"
        for c in comparisons
        for kind in ("", ": model − log")
    ]
    strips = Strips(
        titles + [f"{case.channels[path]}: input [{units[path]}]" for path in case.inputs], height=170
    )
    for place, comparison in enumerate(comparisons):
        measured, before, after = (
            shown(comparison.path, x) for x in (comparison.measured, comparison.before, comparison.after)
        )
        strips.line(2 * place, case.time, before, "Model before", "#b6c0cb")
        strips.line(2 * place, case.time, measured, "Log", COLOURS[0])
        strips.line(2 * place, case.time, after, "Fitted model", COLOURS[1])
        strips.line(2 * place + 1, case.time, after - measured, colour=COLOURS[1])
    for row, (path, (time, values)) in enumerate(case.inputs.items(), len(titles)):
        strips.line(row, time, shown(path, values), "Log", COLOURS[0])
    edges = np.flatnonzero(np.diff(case.predicted, prepend=False, append=False))
    stretches = list(zip(case.time[edges[::2]], case.time[edges[1::2] - 1], strict=True))
    for row in range(len(titles)):
        for start, end in stretches:
            strips.shade(row, start, end, COLOURS[2])
    return strips
