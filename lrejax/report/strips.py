"""Strip charts: signals stacked on one time axis, which zoom together."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lrejax.report.figures import COLOURS, label
from lrejax.telemetry.trace import decimate

if TYPE_CHECKING:
    import plotly.graph_objects as go

TITLE_HEIGHT = 26


def _compact(values: np.ndarray) -> np.ndarray:
    """Single precision halves the file, where it still resolves the signal's own range."""
    known = values[np.isfinite(values)]
    is_enough = known.size and np.abs(known).max() < min(1e3 * np.ptp(known), 1e30)
    return values.astype(np.float32 if is_enough else float)


class Strips:
    """A strip for each of `titles`, from the top. Lines are thinned to `points`, with detail in `focus`."""

    def __init__(
        self,
        titles: Sequence[str],
        time_title: str = "Time [s]",
        height: int = 150,
        points: int = 4000,
        focus: Sequence[tuple[float, float]] = (),
    ) -> None:
        self._points, self._focus, self._named = points, focus, set[str]()
        self._traces: list[dict[str, Any]] = []
        total = height * len(titles)
        self._layout: dict[str, Any] = {
            "height": total + 70,
            "margin": {"t": 26},
            "legend": {"y": 1 - TITLE_HEIGHT / total},
            "hovermode": "x",
            "hoversubplots": "axis",
            "annotations": [],
            "shapes": [],
            "xaxis": {
                "title": {"text": time_title},
                "anchor": self._axis(len(titles) - 1),
                "exponentformat": "none",
                "hoverformat": ".4f",
                "showline": True,
            },
        }
        for row, title in enumerate(titles):
            top, bottom = 1 - (row * height + TITLE_HEIGHT) / total, 1 - (row + 1) / len(titles)
            axis = {"domain": [max(bottom, 0), top], "nticks": 5}
            self._layout[self._axis(row).replace("y", "yaxis")] = axis
            self._layout["annotations"].append(label(title, x=0, y=top, xref="paper", yref="paper"))

    @staticmethod
    def _axis(row: int) -> str:
        return f"y{row + 1}" if row else "y"

    def _trace(self, row: int, time: np.ndarray, values: np.ndarray, name: str, **style: Any) -> None:
        legend = {"name": name, "legendgroup": name, "showlegend": bool(name) and name not in self._named}
        self._named.add(name)
        trace = {"type": "scatter", "mode": "lines", "yaxis": self._axis(row), **legend, **style}
        self._traces.append({**trace, "x": np.asarray(time, float), "y": _compact(values)})

    def line(
        self, row: int, time: np.ndarray, values: np.ndarray, name: str = "", colour: str = COLOURS[0]
    ) -> None:
        """Lines of one `name` share an entry in the legend."""
        time, values = decimate(time, values, self._points, self._focus)
        self._trace(row, time, values, name, line={"color": colour, "width": 1.3}, hoverinfo="x+y")

    def band(self, row: int, time: np.ndarray, low: np.ndarray, high: np.ndarray, name: str) -> None:
        """A shaded range. Add it before the lines that lie on it."""
        known = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
        kept = known[:: max(1, -(-3 * known.size // self._points))]
        outline = np.append(time[kept], time[kept][::-1]), np.append(low[kept], high[kept][::-1])
        edge = {"width": 0.6, "color": "rgba(27,138,90,0.55)"}
        self._trace(
            row, *outline, name, fill="toself", fillcolor="rgba(27,138,90,0.2)", line=edge, hoverinfo="skip"
        )

    def _upright(self, row: int, start: float, end: float, **style: Any) -> None:
        height = {"y0": 0, "y1": 1, "yref": f"{self._axis(row)} domain"}
        self._layout["shapes"].append({"x0": start, "x1": end, "layer": "below", **height, **style})

    def shade(self, row: int, start: float, end: float, colour: str) -> None:
        """Marks a stretch of time. The edges show however short it is."""
        self._upright(row, start, end, type="rect", fillcolor=colour, opacity=0.07, line={"width": 0})
        self.mark(row, start, colour, "solid")

    def mark(self, row: int, time: float, colour: str = "#7b8a9a", dash: str = "dot") -> None:
        self._upright(row, time, time, type="line", line={"color": colour, "width": 1, "dash": dash})

    def limit(self, row: int, value: float, colour: str) -> None:
        place = {"x0": 0, "x1": 1, "xref": "paper", "y0": value, "y1": value, "yref": self._axis(row)}
        self._layout["shapes"].append(
            {"type": "line", "line": {"color": colour, "width": 1, "dash": "dash"}, **place}
        )

    def tag(self, row: int, time: float, text: str, colour: str, rank: int = 0) -> None:
        """A short label beside a time, `rank` lines up from the foot of the strip."""
        place = {"x": time, "y": 0, "yref": f"{self._axis(row)} domain", "yshift": 15 * rank, "xshift": 2}
        style = {"font": {"color": colour, "size": 11, "weight": 600}, "bgcolor": "rgba(255,255,255,0.8)"}
        self._layout["annotations"].append(label(text, **place, **style))

    def logarithmic(self, row: int) -> None:
        self._layout[self._axis(row).replace("y", "yaxis")] |= {"type": "log", "dtick": 1}

    def figure(self, view: tuple[float, float] | None = None) -> "go.Figure":
        """`view` is the stretch of time that shows first."""
        import plotly.graph_objects as go

        layout = {**self._layout, "showlegend": any(self._named), "template": {}}
        return go.Figure(self._traces, {**layout, "xaxis": {**layout["xaxis"], "range": view}})
