"""The figures of the root-cause report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots
from scipy import stats

from lrejax.report.figures import COLOURS

if TYPE_CHECKING:
    from lrejax.rootcause.analysis import RootCauses
    from lrejax.rootcause.change import Change
    from lrejax.rootcause.knowledge import Mechanism

BLUE, ORANGE, GREY = COLOURS[0], COLOURS[1], "#9aa6b3"
_PER_ROW = 3


def titled(result: "RootCauses", name: str) -> str:
    return f"{name} [{unit}]" if (unit := result.fleet.units.get(name)) else name


def predictions(result: "RootCauses") -> go.Figure:
    outcome, title = result.fleet.outcome, titled(result, result.fleet.target)
    ends = [outcome.min(), outcome.max()]
    figure = go.Figure(layout={"xaxis_title": f"Measured {title}", "yaxis_title": "Predicted", "height": 360})
    figure.add_scatter(x=ends, y=ends, mode="lines", line={"color": GREY, "dash": "dot"}, name="Perfect")
    for name, values, colour in (
        ("Constant", result.verdict.constant, GREY),
        ("Model", result.verdict.predicted, BLUE),
    ):
        figure.add_scatter(
            x=outcome, y=values, mode="markers", marker={"color": colour, "size": 5}, name=name
        )
    return figure


def shapley_swarm(result: "RootCauses") -> go.Figure:
    figure, random = go.Figure(), np.random.default_rng(0)
    for height, name in enumerate(result.selected):
        place = result.inputs.index(name)
        values = result.explained[:, place]
        figure.add_scatter(
            x=result.contributions[0][:, place],
            y=height + random.uniform(-0.25, 0.25, len(values)),
            mode="markers",
            marker={"color": stats.rankdata(values) / len(values), "coloraxis": "coloraxis", "size": 6},
            customdata=values,
            hovertemplate="measured %{customdata:.5g}<br>adds %{x:.3g}<extra></extra>",
            showlegend=False,
        )
    bar = {"tickvals": [0.03, 0.97], "ticktext": ["low", "high"], "thickness": 12}
    scale = [[0, BLUE], [0.5, "#c9c9c9"], [1, "#d0342c"]]
    return figure.update_layout(
        height=130 + 46 * len(result.selected),
        xaxis={"title": f"Adds to {titled(result, result.fleet.target)}", "zeroline": True},
        yaxis={
            "tickvals": list(range(len(result.selected))),
            "ticktext": result.selected,
            "autorange": "reversed",
        },
        coloraxis={"colorscale": scale, "cmin": 0, "cmax": 1, "colorbar": bar},
    )


def dependences(result: "RootCauses") -> go.Figure:
    rows, columns = -(-len(result.selected) // _PER_ROW), min(len(result.selected), _PER_ROW)
    figure = make_subplots(
        rows, columns, shared_yaxes="all", vertical_spacing=0.24 / rows, horizontal_spacing=0.03
    )
    for index, name in enumerate(result.selected):
        curve, cell = (
            result.partial_dependence(name),
            {"row": index // _PER_ROW + 1, "col": index % _PER_ROW + 1},
        )
        common = {"mode": "lines", "showlegend": index == 0, **cell}
        around = np.r_[curve.points, curve.points[::-1]]
        for label, (low, high), opacity in (
            ("Single engines", curve.spread, 0.1),
            ("Refits", curve.band, 0.3),
        ):
            style = {
                "fill": "toself",
                "fillcolor": f"rgba(31,95,174,{opacity})",
                "line_width": 0,
                "hoverinfo": "skip",
            }
            figure.add_scatter(
                x=around, y=np.r_[low, high[::-1]], name=label, legendgroup=label, **style, **common
            )
        figure.add_scatter(
            x=curve.points, y=curve.mean, line_color=BLUE, name="Mean", legendgroup="Mean", **common
        )
        figure.update_xaxes(title=titled(result, name), **cell)
    return figure.update_yaxes(title=titled(result, result.fleet.target), col=1).update_layout(
        height=60 + 260 * rows
    )


def paths(mechanisms: Sequence["Mechanism"]) -> go.Figure:
    """The paths from left to right, merging where they share a parameter."""
    seconds = [path.nodes[1] for path in mechanisms]
    mechanisms = sorted(mechanisms, key=lambda path: seconds.index(path.nodes[1]))
    last = max(len(path.nodes) for path in mechanisms) - 1
    columns = {node: last - back for path in mechanisms for back, node in enumerate(reversed(path.nodes))}
    columns |= {path.nodes[0]: 0 for path in mechanisms}
    places: dict[str, tuple[int, float]] = {}
    for column in set(columns.values()):
        nodes = [node for node, at in columns.items() if at == column]
        places |= {node: (column, (index + 0.5) / len(nodes)) for index, node in enumerate(nodes)}
    edges = {
        edge
        for path in mechanisms
        for edge in zip(path.nodes, path.nodes[1:], path.weights, path.sources, strict=False)
    }
    figure, shown = go.Figure(), set()
    for start, end, weight, source in sorted(edges):
        x, y = np.linspace(places[start], places[end], 3).T
        line = {"color": ORANGE if source == "model" else BLUE, "width": 1 + 4 * weight}
        label = "From the engine model" if source == "model" else "Scored"
        figure.add_scatter(
            x=x,
            y=y,
            mode="lines",
            line=line,
            name=label,
            legendgroup=label,
            showlegend=label not in shown,
            hoverinfo="skip",
        )
        figure.add_annotation(x=x[1], y=y[1], text=f"{weight:.2f}", showarrow=False, bgcolor="white")
        shown.add(label)
    for node, (x, y) in places.items():
        figure.add_annotation(
            x=x, y=y, text=node, showarrow=False, bgcolor="#f3f5f8", bordercolor=GREY, borderpad=4
        )
    return figure.update_layout(
        height=90 + 48 * len(mechanisms),
        xaxis={"visible": False, "range": [-0.4, last + 0.3]},
        yaxis={"visible": False, "range": [1, 0]},
        margin={"l": 8, "r": 8, "b": 8},
    )


def disagreements(result: "RootCauses") -> go.Figure:
    table = result.disagreements()
    figure, rows = go.Figure(), list(range(len(table)))
    for row, ranks in enumerate(table[["data_rank", "knowledge_rank"]].to_numpy()):
        figure.add_scatter(
            x=ranks, y=[row, row], mode="lines", line_color=GREY, showlegend=False, hoverinfo="skip"
        )
    for name, ranks, colour in (
        ("By data", table.data_rank, BLUE),
        ("By knowledge", table.knowledge_rank, ORANGE),
    ):
        figure.add_scatter(x=ranks, y=rows, mode="markers", marker={"color": colour, "size": 10}, name=name)
    return figure.update_layout(
        height=110 + 26 * len(table),
        xaxis_title="Rank, where 1 is the strongest",
        yaxis={"tickvals": rows, "ticktext": list(table.index), "autorange": "reversed"},
    )


def overlaps(result: "RootCauses") -> go.Figure:
    places = [result.fleet.features.index(name) for name in result.selected]
    correlations = np.atleast_2d(np.corrcoef(result.fleet.values[:, places].T))
    names = {"tickvals": list(range(len(places))), "ticktext": result.selected, "showgrid": False}
    cells = go.Heatmap(z=correlations, zmin=-1, zmax=1, colorscale="RdBu_r", texttemplate="%{z:.2f}")
    return go.Figure(
        cells, {"height": 170 + 30 * len(places), "xaxis": names, "yaxis": names | {"autorange": "reversed"}}
    )


def grid(result: "RootCauses") -> go.Figure:
    search = result.search
    lengths, weights = list(map(str, search.grid.lengths)), [f"{weight:g}" for weight in search.grid.weights]
    template = "%{z:.1%}" if result.relative else "%{z:.3g}"
    figure = go.Figure(
        go.Heatmap(
            x=lengths,
            y=weights,
            z=search.errors,
            colorscale="Blues_r",
            texttemplate=template,
            showscale=False,
        )
    )
    row, column = search.grid.weights.index(search.weight), search.grid.lengths.index(len(search.subset))
    figure.add_shape(
        type="rect",
        x0=column - 0.5,
        x1=column + 0.5,
        y0=row - 0.5,
        y1=row + 0.5,
        line={"color": ORANGE, "width": 3},
    )
    return figure.update_layout(
        height=130 + 28 * len(weights),
        xaxis={"title": "Measurements kept", "type": "category"},
        yaxis={"title": "Share of knowledge", "type": "category"},
    )


def before_and_after(change: "Change", title: str) -> go.Figure:
    figure = go.Figure(layout={"height": 260, "xaxis_title": title, "showlegend": False})
    for name, values, colour in (("After", change.after, ORANGE), ("Before", change.before, BLUE)):
        figure.add_box(
            x=values, name=name, boxpoints="all", pointpos=0, jitter=0.6, marker={"color": colour, "size": 4}
        )
    return figure
