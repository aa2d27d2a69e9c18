"""What every figure shares: its look, and labels that stay text."""

import html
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
