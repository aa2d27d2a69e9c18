"""What every figure shares: its look, labels that stay text, and thinning that keeps spikes."""

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import plotly.graph_objects as go

COLOURS = ("#1f5fae", "#e07b00", "#1b8a5a", "#8e44ad", "#c2185b", "#0097a7", "#795548", "#5d6b7a")
SEVERITY_COLOURS = {"critical": "#d0342c", "warning": "#e09a00", "info": "#7b8a9a"}

_AXIS = {
    "gridcolor": "#edf0f4",
    "linecolor": "#c9d1da",
    "zeroline": False,
    "automargin": True,
    "exponentformat": "SI",
    "title": {"standoff": 8},
}
_LOOK = {
    "font": {"family": "system-ui, Segoe UI, Roboto, Arial, sans-serif", "size": 12, "color": "#1c2530"},
    "colorway": COLOURS,
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "margin": {"l": 64, "r": 16, "t": 36, "b": 44},
    "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    "hoverlabel": {"namelength": -1},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}
# These hold plotly's own markup, and must never be built from a user's text.
_MARKUP = ("hovertemplate", "texttemplate")


def label(text: str, **place: Any) -> dict[str, Any]:
    """An annotation in bold, above and to the right of its place."""
    style = {"showarrow": False, "xanchor": "left", "yanchor": "bottom", "font": {"weight": 600}}
    return {"text": text, **style, **place}


def _as_text(item: Any) -> Any:
    """plotly reads tags in every label, so each string is escaped."""
    if isinstance(item, str):
        return html.escape(item, quote=False).replace("\n", "<br>")
    if isinstance(item, dict):
        return {key: value if key in _MARKUP else _as_text(value) for key, value in item.items()}
    if isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.dtype.kind in "OU"):
        return [_as_text(value) for value in item]
    return item


def figure_json(figure: "go.Figure") -> str:
    """The figure in the reports' look, as JSON that is safe inside a script element."""
    from plotly.io.json import to_json_plotly

    content = figure.to_dict()
    content["layout"].pop("template", None)
    content = _as_text(content)
    content["layout"]["template"] = {"layout": _LOOK}
    return str(to_json_plotly(content)).replace("<", "\\u003c")


def _extremes(values: np.ndarray, points: int) -> np.ndarray:
    """The indices of both ends, and of the lowest and highest sample in each of `points` / 2 buckets."""
    if values.size <= points:
        return np.arange(values.size)
    size = -(-values.size // max(1, points // 2 - 1))
    whole = values.size // size * size
    buckets, starts = values[:whole].reshape(-1, size), np.arange(0, whole, size)
    rest = [whole + values[whole:].argmin(), whole + values[whole:].argmax()] if whole < values.size else []
    ends = np.array([0, values.size - 1, *rest])
    return np.concatenate([ends, starts + buckets.argmin(axis=1), starts + buckets.argmax(axis=1)])


def decimate(
    time: np.ndarray, values: np.ndarray, points: int = 4000, focus: Iterable[tuple[float, float]] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """About `points` of the samples, among them every local extreme, so that a one-sample spike survives.

    Each (start, end) of `focus` gets as many points as the whole does. A gap breaks the line with a NaN.
    """
    time, values = np.asarray(time), np.asarray(values)
    if not (known := np.isfinite(values)).all():
        time, values = time[known], values[known]
    if time.size < 3:
        return time, values
    spans = [(0, time.size), *((int(time.searchsorted(a)), int(time.searchsorted(b))) for a, b in focus)]
    share = max(4, points // len(spans))
    steps = np.diff(time)
    gaps = np.flatnonzero(steps > max(10 * np.median(steps[:100_000]), (time[-1] - time[0]) / points))
    gaps = gaps[: points // 10]
    kept = np.unique(np.concatenate([gaps, gaps + 1, *(a + _extremes(values[a:b], share) for a, b in spans)]))
    breaks = np.searchsorted(kept, gaps) + 1
    return np.insert(time[kept], breaks, time[gaps]), np.insert(values[kept].astype(float), breaks, np.nan)
