"""The figures of a classifier's reports."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from lrejax.classification import Classification, Trial
from lrejax.report.figures import COLOURS
from lrejax.report.strips import Strips
from lrejax.report.wording import titled
from lrejax.telemetry.run import Run

_MOST_SIGNALS, _MOST_CURVES = 5, 6
_BLUES = [[0, "#ffffff"], [1, COLOURS[0]]]
_NAMES = {"type": "category", "autorange": "reversed", "dtick": 1, "showgrid": False}


def _figure(traces: list[Any], height: int, **layout: Any) -> go.Figure:
    return go.Figure(traces, {"height": height, "template": {}, **layout})


def confusion(trial: Trial) -> go.Figure:
    counts, size = trial.confusion, len(trial.classes)
    cells = go.Heatmap(
        x=trial.classes,
        y=trial.classes,
        z=counts / np.maximum(counts.sum(axis=1, keepdims=True), 1),
        text=np.where(counts > 0, counts.astype(str), "").tolist(),
        texttemplate="%{text}",
        hovertemplate="%{y} called %{x}: %{z:.0%}<extra></extra>",
        colorscale=_BLUES,
        showscale=False,
        xgap=1,
        ygap=1,
    )
    xaxis = {**_NAMES, "autorange": True, "title": "Called"}
    return _figure(
        [cells], 240 + size * (40 if size < 12 else 16), xaxis=xaxis, yaxis={**_NAMES, "title": "Label"}
    )


def reliability(trial: Trial) -> go.Figure:
    runs, given, right = trial.confidence[trial.confidence[:, 0] > 0].T
    diagonal = go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line={"color": "#b6c0cb"}, hoverinfo="skip")
    points = go.Scatter(
        x=given / runs,
        y=right / runs,
        mode="markers+text",
        text=[f"{count:.0f}" for count in runs],
        textposition="top center",
        marker={"size": 6 + 14 * np.sqrt(runs / runs.max()), "color": COLOURS[0]},
    )
    axes = {"xaxis": {"title": "Probability given"}, "yaxis": {"title": "Share right", "range": [-0.05, 1.2]}}
    return _figure([diagonal, points], 300, showlegend=False, **axes)


def learning_curves(history: np.ndarray) -> go.Figure:
    strips, epochs = Strips(["Loss", "Validation accuracy"], "Epoch", 170), np.arange(1.0, len(history) + 1)
    strips.line(0, epochs, history[:, 0], "Training")
    if np.isfinite(history[:, 1]).any():
        for row in (0, 1):
            strips.line(row, epochs, history[:, row + 1], "Validation", COLOURS[1])
            strips.mark(row, float(np.nanargmin(history[:, 1]) + 1))
    return strips.figure()


def sensor_weights(weights: Mapping[str, float]) -> go.Figure:
    names = sorted(weights, key=lambda name: -weights[name])
    bars = go.Bar(x=[weights[name] for name in names], y=names, orientation="h")
    return _figure([bars], 100 + 18 * len(names), yaxis=_NAMES, xaxis={"tickformat": ".0%"})


def _map(result: Classification, values: Mapping[str, np.ndarray], **look: Any) -> go.Figure:
    rows = np.array([values[name] for name in result.channels], np.float32)
    hover = "%{y} at %{x:.4g} s: %{z:.2f}<extra></extra>"
    cells = go.Heatmap(x=result.time, y=result.channels, z=rows, hovertemplate=hover, **look)
    return _figure([cells], 130 + 18 * len(rows), yaxis=_NAMES, xaxis={"title": "Time [s]"})


def departure_map(result: Classification) -> go.Figure:
    sizes = np.abs(list(result.departures.values()))
    reach = max(4.0, float(np.quantile(np.nan_to_num(sizes), 0.99)))
    return _map(result, result.departures, colorscale="RdBu_r", zmin=-reach, zmax=reach)


def attention_map(result: Classification) -> go.Figure:
    assert result.attention is not None
    even = np.mean(list(result.attention.values()))
    shares = {name: weights / even for name, weights in result.attention.items()}
    return _map(result, shares, colorscale=_BLUES, zmin=0, zmax=np.max(list(shares.values())))


def over_time(result: Classification) -> go.Figure:
    assert result.over_time is not None
    curves = sorted(result.over_time.items(), key=lambda item: -item[1].max())[:_MOST_CURVES]
    lines = [go.Scatter(x=result.time, y=shares, name=name, mode="lines") for name, shares in curves]
    return _figure(
        lines, 300, xaxis={"title": "Time [s]"}, yaxis={"range": [0, 1.02], "title": "Probability"}
    )


def signals(result: Classification, run: Run) -> go.Figure:
    channels = [run[name] for name in result.channels[:_MOST_SIGNALS]]
    strips = Strips([titled(c.name, c.unit) for c in channels], points=1500)
    for row, channel in enumerate(channels):
        band = result.bands[channel.name]
        strips.band(row, band.time, band.low, band.high, "Typical runs, ±3σ")
        strips.line(row, channel.time, channel.values, "Log")
    return strips.figure((result.time[0], result.time[-1]))
