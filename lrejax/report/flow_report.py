"""The report of `lrejax flow`: each area with its interval, and the stretches that it comes from."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lrejax.campaign.flow import FlowAreas, Measurement, Restriction
from lrejax.report.figures import COLOURS
from lrejax.report.page import Number, Page, number
from lrejax.report.strips import Strips
from lrejax.report.wording import listed
from lrejax.storage import PathLike
from lrejax.telemetry.signals import stretches

HEADER = (
    "Restriction",
    "Fluid",
    "Test",
    "Area [mm²]",
    "90% interval",
    "Flow [kg/s]",
    "Drop [bar]",
    "Steady [s]",
)
MOST_PLOTTED = 60


def _area(found: Measurement | Restriction) -> tuple[str, str]:
    low, high = (number(1e6 * end, 3) for end in found.area_interval)
    return number(1e6 * found.area), f"{low} to {high}"


def rows(restrictions: Sequence[Restriction]) -> Iterator[tuple[str, ...]]:
    """Under `HEADER`: each restriction, and then each of its tests if it has several."""
    for found in restrictions:
        lead = (found.name, found.fluid)
        if found.scatter is not None:
            yield *lead, f"mean (σ {found.scatter:.1%})", *_area(found), "", "", ""
            lead = ("", "")
        for test in found.tests:
            point = (test.flow, test.pressure_drop / 1e5, test.seconds)
            yield *lead, test.log, *_area(test), *(number(value, 3) for value in point)


def remarks(areas: FlowAreas) -> Iterator[str]:
    """What is in series, what gave no area and why, and what was assumed."""
    for name in dict.fromkeys(each.name for each in areas.measurements if " + " in each.name):
        yield f"No sensor lies between the parts of {name}, so that is their combined area in series."
    logs: dict[tuple[str, str], list[str]] = {}
    for omission in areas.skipped:
        logs.setdefault((omission.name, omission.reason), []).append(omission.log)
    for (name, reason), names in logs.items():
        yield f"No area from {'' if name == 'log' else f'the {name} in '}{listed(names, 3)}: {reason}"
    yield from areas.notes


def add_table(page: Page, areas: FlowAreas) -> None:
    if areas.measurements:
        page.table(HEADER, [(*row[:3], *map(Number, row[3:])) for row in rows(areas.restrictions)])
    for remark in remarks(areas):
        page.text(remark, muted=True)


def add_traces(page: Page, measurements: Sequence[Measurement]) -> None:
    """For each measured flow: itself, the drop across each restriction, and the area that results."""
    for source in dict.fromkeys(each.source for each in measurements):
        shown = [each for each in measurements if each.source == source]
        strips = Strips((f"Flow, from {source} [kg/s]", "Pressure drop [bar]", "Area [mm²]"), points=800)
        first = shown[0].trace
        strips.line(0, first.time, first.flow, colour=COLOURS[-1])
        for each, colour in zip(shown, np.resize(COLOURS, len(shown)), strict=True):
            trace = each.trace
            strips.line(1, trace.time, trace.pressure_drop / 1e5, each.name, colour)
            areas = np.where(trace.area < 2 * each.area, trace.area, np.nan)
            strips.line(2, trace.time, 1e6 * areas, each.name, colour)
            strips.limit(2, 1e6 * each.area, colour)
        for start, end in stretches(shown[-1].trace.used)[:20]:
            for row in range(3):
                strips.shade(row, first.time[start], first.time[end - 1], COLOURS[2])
        start, end = first.time[np.isfinite(shown[-1].trace.area)][[0, -1]]
        margin = max(1.0, (end - start) / 5)
        caption = f"The shaded stretches give the area of {shown[-1].name}. A dashed line is a result."
        page.figure(strips.figure((start - margin, end + margin)), caption)


def write_flow_report(areas: FlowAreas, path: PathLike, sources: Mapping[str, str] | None = None) -> None:
    """`sources` are the logs' files, as in `Run.sources`."""
    page = Page("Effective areas", "Cd·A of each restriction, from its flow and its pressure drop")
    page.section("Areas")
    add_table(page, areas)
    logs = list(dict.fromkeys(each.log for each in areas.measurements))
    for place, log in enumerate(logs[:MOST_PLOTTED]):
        page.section(log, folded=place > 2)
        add_traces(page, areas.of([log]).measurements)
    page.inputs(sources or {})
    page.write(path)
