"""Small charts of a campaign's trends: a point for each test, with its interval."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lrejax.campaign import Campaign, CampaignTest
from lrejax.campaign.trends import Trend
from lrejax.report.figures import COLOURS, SEVERITY_COLOURS, label
from lrejax.report.page import Page
from lrejax.report.wording import drawn_unit, titled

if TYPE_CHECKING:
    import plotly.graph_objects as go

COLUMNS, ROW_HEIGHT, MOST_NAMED = 3, 200, 12
# An axis spans at least this share either side of its points, so that noise does not look like a trend.
LEAST_RANGE = 0.03
_CAPTIONS = {
    "flow": "Bars hold 90%, and include the sensors' errors that all tests share.",
    "model": "A fitted value is the model's, tuned to that firing alone, and includes any fault.",
    "review": "",
}
_CHARTED = (
    "Chamber pressure, mean",
    "Thrust, mean",
    "Thrust coefficient",
    "Mixture ratio",
    "Specific impulse",
    "c* efficiency",
)
# How a test's point is drawn, by what the test was.
_MARKERS = {
    "Cold flow": {"color": COLOURS[0], "symbol": "diamond"},
    "Firing": {"color": COLOURS[2]},
    "Anomalous firing": {"color": SEVERITY_COLOURS["critical"], "symbol": "square"},
}


def _shown(trend: Trend) -> tuple[str, float]:
    unit, factor = drawn_unit(trend.unit)
    origin = {"flow": ", from the flow", "model": ", fitted"}.get(trend.source, "")
    return titled(trend.name + origin, unit), factor


def _group(test: CampaignTest) -> str:
    fired = "Anomalous firing" if test.verdict == "anomalous" else "Firing"
    return "Cold flow" if test.kind == "cold_flow" else fired


def _points(campaign: Campaign, trend: Trend) -> Iterator[dict[str, Any]]:
    """A trace for each group of tests."""
    factor = _shown(trend)[1]
    for group, marker in _MARKERS.items():
        places = {
            t.name: at
            for at, t in enumerate(campaign.tests, 1)
            if t.name in trend.values and _group(t) == group
        }
        if not places:
            continue
        values = factor * np.array([trend.values[name] for name in places])
        trace = {"x": list(places.values()), "y": values, "text": list(places), "hoverinfo": "y+text"}
        if trend.intervals:
            low, high = factor * np.array([trend.intervals[name] for name in places]).T
            trace["error_y"] = {"array": high - values, "arrayminus": values - low, "thickness": 1.2}
        yield trace | {
            "mode": "markers",
            "marker": {"size": 9, **marker},
            "name": group,
            "legendgroup": group,
        }


def _chart(campaign: Campaign, trends: Sequence[Trend]) -> "go.Figure":
    import plotly.graph_objects as go

    rows, count = -(-len(trends) // COLUMNS), len(campaign.tests)
    layout: dict[str, Any] = {
        "grid": {"rows": rows, "columns": COLUMNS, "pattern": "independent", "xgap": 0.22, "ygap": 0.35},
        "height": ROW_HEIGHT * rows + 70,
        "margin": {"t": 64},
        "legend": {"x": 0, "xanchor": "left", "y": 1, "yref": "container", "yanchor": "top"},
        "annotations": [],
        "template": {},
    }
    traces: list[dict[str, Any]] = []
    for place, trend in enumerate(trends, 1):
        suffix, (title, factor) = str(place) * (place > 1), _shown(trend)
        ticks = {"dtick": -(-count // MOST_NAMED), "showgrid": False, "showline": True}
        layout[f"xaxis{suffix}"] = {"range": [0.5, count + 0.5], **ticks}
        middle = factor * float(np.median(list(trend.values.values())))
        least = [middle * (1 - LEAST_RANGE), middle * (1 + LEAST_RANGE)]
        layout[f"yaxis{suffix}"] = {"autorangeoptions": {"include": least}}
        at = {"x": 0, "y": 1, "xref": f"x{suffix} domain", "yref": f"y{suffix} domain"}
        layout["annotations"].append(label(title, **at))
        for trace in _points(campaign, trend):
            is_first = all(trace["name"] != other["name"] for other in traces)
            traces.append(trace | {"showlegend": is_first, "xaxis": f"x{suffix}", "yaxis": f"y{suffix}"})
    return go.Figure(traces, layout)


def add_trends(page: Page, campaign: Campaign) -> None:
    charted = [
        trend
        for trend in campaign.trends
        if len(trend.values) > 1 and (trend.source != "review" or trend.name.startswith(_CHARTED))
    ]
    if charted:
        page.section("Trends")
        captions = dict.fromkeys(_CAPTIONS[trend.source] for trend in charted)
        page.figure(_chart(campaign, charted), " ".join(["By each test's number in the table.", *captions]))
    if figures := [trend for trend in campaign.trends if trend.source == "review"]:
        names = [test.name for test in campaign.tests if test.burn]
        page.section("Performance of each firing's longest burn", folded=len(names) > MOST_NAMED)
        rows = []
        for trend in figures:
            title, factor = _shown(trend)
            rows.append((title, *(factor * trend.values.get(name, np.nan) for name in names)))
        page.table(("Figure", *names), rows)
