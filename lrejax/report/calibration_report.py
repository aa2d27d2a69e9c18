"""The report of a calibration: how well the model follows the logs, and with what parameters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lrejax.calibration.points import PointCase
from lrejax.calibration.result import Calibration, Comparison, Estimate
from lrejax.calibration.summary import worst
from lrejax.inference.cases import Case
from lrejax.report.figures import COLOURS
from lrejax.report.page import Badge, Number, Page
from lrejax.report.strips import Strips
from lrejax.report.wording import drawn_unit, percent
from lrejax.simulation.inputs import gauge_zero
from lrejax.storage import PathLike
from lrejax.telemetry.signals import stretches
from lrejax.units import convert

if TYPE_CHECKING:
    import plotly.graph_objects as go

_GOOD_FIT = 0.05
# With more logs than this, each one's plots open on a click.
_MOST_OPEN = 3


def with_error(estimate: Estimate, factor: float = 1.0) -> tuple[str, str, str]:
    """The value, its error and its interval, times `factor`, to the digits that the error leaves."""
    size = max(abs(estimate.value), *map(abs, estimate.interval), 1e-300)
    digits = int(np.clip(np.floor(np.log10(size)) - np.floor(np.log10(estimate.error or size)) + 2, 2, 15))
    value, low, high = (f"{factor * x:.{digits}g}" for x in (estimate.value, *estimate.interval))
    return value, f"{factor * estimate.error:.2g}", f"{low} to {high}"


def _percent(share: float, digits: int = 1) -> Number:
    return Number(percent(share, digits))


def write_calibration_report(calibration: Calibration, path: PathLike) -> None:
    page = Page(
        f"Calibration of {calibration.engine.name}", ", ".join(case.run.name for case in calibration.cases)
    )
    add_calibration(page, calibration)
    page.inputs({name: digest for case in calibration.cases for name, digest in case.run.sources.items()})
    page.write(path)


def add_calibration(page: Page, calibration: Calibration) -> None:
    _verdict(page, calibration)
    if calibration.drifts:
        _drifts(page, calibration)
    if calibration.estimates:
        page.section("Parameters")
        _estimates(page, calibration.estimates)
    if sum(estimate.kind != "shift" for estimate in calibration.estimates) > 1:
        page.figure(
            _correlations(calibration), "Correlations. Near ±1, one parameter can stand in for the other."
        )
    if of_logs := (*calibration.conditions, *calibration.offsets):
        page.section("Conditions and offsets of each log", folded=len(of_logs) > 12)
        _estimates(page, of_logs)
    _channels(page, calibration)
    for case in calibration.cases:
        page.section(case.run.name, folded=len(calibration.cases) > _MOST_OPEN)
        page.figure(
            _overlay(calibration, case),
            "The shaded stretch was predicted, not fitted." * bool(case.predicted.any()),
        )


def _verdict(page: Page, calibration: Calibration) -> None:
    fit, prediction = (worst(calibration.comparisons, key) for key in ("fit_error", "prediction_error"))
    if np.isnan(calibration.model_error):
        page.verdict("The model cannot fit these logs", "No parameter was estimated.", "bad")
    else:
        page.verdict(
            f"The model fits within {fit:.1%}"
            + f", and predicts within {prediction:.1%}" * bool(prediction >= 0),
            "RMS error of the worst channel.",
            "good" if np.fmax(fit, prediction) < _GOOD_FIT else "warn",
        )
    for note in calibration.notes:
        page.text(note)


def _drifts(page: Page, calibration: Calibration) -> None:
    page.section("Drifts that could explain the trend")
    page.table(
        ("Drift of", "A second", "± 1σ", "Probability", "Fit", "Prediction", ""),
        (
            (
                drift.title,
                _percent(drift.rate, 2),
                _percent(drift.error, 2),
                *map(_percent, (drift.probability, drift.fit_error, drift.prediction_error)),
                Badge("possible", "warn") if drift.possible else Badge("unlikely"),
            )
            for drift in calibration.drifts
        ),
    )
    page.text(
        "Each is fitted alone, as a straight line. The probabilities let it bend, and ignore the prediction.",
        muted=True,
    )


def _estimates(page: Page, estimates: Sequence[Estimate]) -> None:
    rows = []
    for e in estimates:
        (unit, factor), source = drawn_unit(e.unit), "the data" if e.determined else "data and prior"
        rows.append((e.title, factor * e.start, *map(Number, with_error(e, factor)), unit, source))
    page.table(("Parameter", "Before", "Fitted", "± 1σ", "90% interval", "Unit", "Set by"), rows)


def _channels(page: Page, calibration: Calibration) -> None:
    page.section("Channels", folded=len(calibration.cases) > _MOST_OPEN)
    rows = (list(comparison.summary().values()) for comparison in calibration.comparisons)
    page.table(
        ("Log", "Channel", "Model output", "Before", "Fit", "Prediction"),
        ((*row[:3], *map(_percent, row[3:])) for row in rows),
    )
    if calibration.residuals:
        page.section("The errors that the intervals allow for")
        page.table(
            ("Model output", "Noise", "AR(1)", "Bias of one log", "In transients", "Unit", "AR(1) τ [s]"),
            (
                (r.path, r.noise, r.wander, r.bias, r.transient, r.unit, r.correlation_time or None)
                for r in calibration.residuals
            ),
        )
        page.text(f"Each output may also be wrong in every log alike, by {calibration.model_error:.2%} (1σ).")


def _correlations(calibration: Calibration) -> "go.Figure":
    import plotly.graph_objects as go

    kept = [place for place, estimate in enumerate(calibration.estimates) if estimate.kind != "shift"]
    titles, covariance = (
        [calibration.estimates[i].title for i in kept],
        calibration.covariance[np.ix_(kept, kept)],
    )
    errors = np.sqrt(np.diag(covariance)).clip(min=1e-150)
    cells = go.Heatmap(
        z=covariance / np.outer(errors, errors),
        x=titles,
        y=titles,
        zmin=-1,
        zmax=1,
        colorscale="RdBu_r",
        texttemplate="%{z:.2f}" if len(titles) <= 24 else "",
        hovertemplate="%{x}, %{y}: %{z:.2f}<extra></extra>",
    )
    return go.Figure(cells, {"height": 170 + 26 * len(titles), "yaxis": {"autorange": "reversed"}})


def _overlay(calibration: Calibration, case: Case) -> "go.Figure":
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
    inputs = [f"{case.channels[path]}: input [{units[path]}]" for path in case.inputs]
    strips = Strips(titles + inputs, "Time [s]" if case.run.timed else "Row", height=170)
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
    margin = 0.0 if case.run.timed else 0.5
    for row in range(len(titles)):
        for first, last in stretches(case.predicted):
            strips.shade(row, case.time[first] - margin, case.time[last - 1] + margin, COLOURS[2])
    figure = strips.figure()
    if isinstance(case, PointCase):
        figure.for_each_trace(lambda trace: trace.update(mode="markers", marker_color=trace.line.color))
        figure.update_traces(marker={"symbol": "circle-open", "size": 10}, selector={"name": "Log"})
    return figure
