"""The report of `lrejax predict`: the margins, the expected traces, and the redlines to set."""

import math
from collections.abc import Iterator

import numpy as np

from lrejax.prediction import Prediction
from lrejax.prediction.redlines import shown_unit
from lrejax.prediction.results import COVERAGE
from lrejax.report.figures import COLOURS, SEVERITY_COLOURS
from lrejax.report.page import Badge, Number, Page, Tone, number
from lrejax.report.schematic import schematic
from lrejax.report.strips import Strips
from lrejax.report.wording import titled
from lrejax.storage import PathLike
from lrejax.units import convert

MARGIN_HEADER = ("Margin", "Component", "Status", "What is expected")
LEVEL_HEADER = ("Output", "Unit", "In mainstage", f"{COVERAGE:.0%} band", "Low redline", "High redline")
_TONES: dict[str, Tone] = {"ok": "good", "caution": "warn", "unknown": "plain"}


def _shown(value: float, unit: str) -> str:
    return number(convert(value, unit, shown_unit(unit)))


def margin_rows(prediction: Prediction) -> Iterator[tuple[str, ...]]:
    for margin in prediction.margins:
        words = margin.message
        if margin.status == "caution" and margin.limit is not None:
            limit = f"{_shown(margin.limit, margin.unit)} {shown_unit(margin.unit)}".strip()
            words += f" The usual limit is {f'{margin.limit:.0%}' if margin.limit < 1 else limit}."
        yield margin.kind.replace("_", " ").capitalize(), margin.component, margin.status, words


def level_rows(prediction: Prediction) -> Iterator[tuple[str, ...]]:
    """A row for each output, or for each of its sensors that has a redline."""
    for path, trace in prediction.outputs.items():
        mean, low, high = (_shown(x, trace.unit) for x in trace.mainstage or (math.nan,) * 3)
        limits = {x.channel: (x.low, x.high) for x in prediction.redlines if x.path == path}
        for name, pair in (limits or {path: (math.nan, math.nan)}).items():
            band = f"{low} to {high}" if trace.mainstage else low
            yield name, shown_unit(trace.unit), mean, band, *(_shown(x, trace.unit) for x in pair)


def remarks(prediction: Prediction) -> Iterator[str]:
    for cause, count in prediction.ended_early.items():
        yield f"{count} of {prediction.runs} firings end early, and are left out of the bands. {cause}."
    yield from prediction.notes


def _verdict(prediction: Prediction) -> tuple[str, str, Tone]:
    early, cautions = sum(prediction.ended_early.values()), prediction.cautions
    unknown = dict.fromkeys(x.kind.replace("_", " ") for x in prediction.margins if x.status == "unknown")
    detail = f"The file cannot tell: {', '.join(unknown)}. " * bool(unknown)
    detail += "This is the model's view. Calibrate it on a firing before you rely on it."
    if early:
        return f"{early} of {prediction.runs} simulated firings end early", detail, "bad"
    if cautions:
        named = ", ".join(f"{x.kind.replace('_', ' ')} at {x.component}" for x in cautions)
        return f"Take care: {named}", detail, "warn"
    return "Every margin that could be worked out holds", detail, "good"


def _strips(prediction: Prediction) -> Strips:
    time, outputs = prediction.time, prediction.outputs
    titles = [titled(path, shown_unit(x.unit)) for path, x in outputs.items()]
    strips, red = Strips(titles, points=1500), SEVERITY_COLOURS["critical"]
    for row, (path, trace) in enumerate(outputs.items()):
        scale = convert(1.0, trace.unit, shown_unit(trace.unit))
        strips.band(row, time, scale * trace.low, scale * trace.high, f"{COVERAGE:.0%} of firings")
        strips.line(row, time, scale * trace.nominal, "Nominal", COLOURS[0])
        for redline in (x for x in prediction.redlines if x.path == path):
            spans = [((time[0], time[-1]), redline.high), *((x, redline.low) for x in prediction.mainstages)]
            for span, limit in (pair for pair in spans if math.isfinite(pair[1])):
                strips.line(row, np.array(span), np.full(2, scale * limit), "Redline", red)
    return strips


def write_prediction_report(prediction: Prediction, path: PathLike) -> None:
    page = Page(
        prediction.engine.name, f"Before the test: the nominal firing, and {prediction.runs} scattered ones"
    )
    page.verdict(*_verdict(prediction))
    if prediction.margins:
        rows = margin_rows(prediction)
        page.table(MARGIN_HEADER, [(*row[:2], Badge(row[2], _TONES[row[2]]), row[3]) for row in rows])
    for remark in remarks(prediction):
        page.text(remark, muted=True)
    page.section("Levels and suggested redlines")
    page.table(LEVEL_HEADER, [(*row[:2], *map(Number, row[2:])) for row in level_rows(prediction)])
    spans = ", ".join(f"{start:.3g} to {end:.3g} s" for start, end in prediction.mainstages)
    page.text(
        "Pressures are absolute." + f" A low redline holds in mainstage: {spans}." * bool(spans), muted=True
    )
    page.section("Expected traces")
    page.figure(_strips(prediction).figure(), "True values, without the sensors' noise and lag.")
    page.section("The engine", folded=True)
    marked = [margin.component for margin in prediction.cautions]
    page.drawing(schematic(prediction.engine, marked), f"Marked: {', '.join(marked)}." * bool(marked))
    page.write(path)
