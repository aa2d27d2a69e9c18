"""A quick look at a result in a notebook, as plotly figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative
from plotly.subplots import make_subplots

from lrejax.errors import InputError
from lrejax.telemetry.run import Channel
from lrejax.telemetry.trace import decimate

_MOST_MEMBERS_DRAWN = 50


def _panels(units: Mapping[str, str], title: str, **options: Any) -> tuple[go.Figure, dict[str, int]]:
    """A figure with a row for each unit, and the row of each path."""
    rows = list(dict.fromkeys(units.values()))
    figure = make_subplots(len(rows), 1, **options)
    figure.update_layout(title=title, height=140 + 190 * len(rows), template="plotly_white")
    return figure, {path: 1 + rows.index(unit) for path, unit in units.items()}


def traces(
    title: str, lines: Mapping[str, tuple[Any, Any]], units: Mapping[str, str], clock: str = "time [s]"
) -> go.Figure:
    """Each of `lines` is (time, values). The first members of a batch share their path's colour."""
    figure, rows = _panels(units, title, shared_xaxes=True, vertical_spacing=min(0.04, 0.2 / len(units)))
    for place, (path, row) in enumerate(rows.items()):
        line = {"color": qualitative.D3[place % len(qualitative.D3)], "width": 1.5}
        times, members = (np.reshape(x, (-1, np.shape(lines[path][0])[-1])) for x in lines[path])
        for member, (x, y) in enumerate(zip(times[:_MOST_MEMBERS_DRAWN], members, strict=False)):
            label = {"name": path, "legendgroup": path, "showlegend": not member}
            figure.add_scatter(x=x, y=y, mode="lines", line=line, row=row, col=1, **label)
        figure.update_yaxes(title=units[path], row=row)
    return figure.update_xaxes(title=clock, row=max(rows.values()))


def channels(title: str, named: Mapping[str, Channel], clock: str) -> go.Figure:
    """Long channels are thinned to their extremes. One with no unit has a panel to itself."""
    lines = {name: line for name, c in named.items() if (line := decimate(c.time, c.values))[0].size}
    if not lines:
        raise InputError(f"{title} holds no readings to plot.")
    return traces(title, lines, {name: named[name].unit or named[name].name for name in lines}, clock)


def levels(title: str, values: Mapping[str, Any], units: Mapping[str, str]) -> go.Figure:
    """A bar for each value, or for a batch a box."""
    figure, rows = _panels(units, title)
    for path, row in rows.items():
        x = np.ravel(values[path])
        mark = go.Box(x=x) if x.size > 1 else go.Bar(x=x, y=[path], orientation="h", texttemplate="%{x:.4s}")
        figure.add_trace(mark.update(name=path, showlegend=False, marker_color=qualitative.D3[0]), row, 1)
        figure.update_xaxes(title=units[path], row=row)
    return figure
