"""The report of a noise study: where fusing knowledge with data ranks causes better than either alone."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from lrejax.report.figures import COLOURS
from lrejax.report.page import Badge, Page
from lrejax.rootcause.noise import MAPPED, POINTS, REGIONS, WEIGHTS, NoiseStudy
from lrejax.storage import PathLike


def _maps(study: NoiseStudy, maps: Mapping[str, np.ndarray], columns: int) -> go.Figure:
    rows = len(maps) // columns
    figure = make_subplots(
        rows, columns, subplot_titles=list(maps), vertical_spacing=0.14, horizontal_spacing=0.06
    )
    for index, values in enumerate(maps.values()):
        common = {
            "x": study.biases,
            "y": study.noises,
            "z": values.T,
            "row": index // columns + 1,
            "col": index % columns + 1,
        }
        figure.add_contour(
            coloraxis="coloraxis", contours={"coloring": "heatmap", "showlines": False}, **common
        )
        zero = {"start": 0, "end": 0, "size": 1, "coloring": "none"}
        figure.add_contour(
            contours=zero, line={"color": "black", "dash": "dash", "width": 1.5}, showlegend=False, **common
        )
    figure.update_xaxes(title="Cognitive bias", row=rows).update_yaxes(title="Data noise", col=1)
    colours = {"colorscale": "RdBu_r", "cmid": 0, "colorbar": {"thickness": 12}}
    return figure.update_annotations(font_size=13).update_layout(height=60 + 280 * rows, coloraxis=colours)


def _distributions(study: NoiseStudy) -> go.Figure:
    titles = [f"{name} {POINTS[name]}" for name in study.samples]
    figure = make_subplots(1, len(titles), subplot_titles=titles, shared_yaxes=True, horizontal_spacing=0.03)
    for column, methods in enumerate(study.samples.values(), 1):
        for (method, distances), colour in zip(methods.items(), COLOURS, strict=False):
            style = {"line": {"color": colour, "width": 1}, "meanline_visible": True, "points": False}
            shape = {"spanmode": "hard", "bandwidth": 0.6, "width": 0.9}
            figure.add_violin(y=distances, name=method.capitalize(), row=1, col=column, **style, **shape)
    return figure.update_annotations(font_size=13).update_layout(showlegend=False, yaxis_title="Distance")


def _shares(study: NoiseStudy) -> go.Figure:
    figure = make_subplots(
        1, 2, subplot_titles=["r_min: beats both", "r_max: beats the poorer"], shared_yaxes=True
    )
    for (region, highs), colour in zip(REGIONS.items(), COLOURS, strict=False):
        bias, noise = ("high" if high else "low" for high in highs)
        for column, shares in enumerate(study.shares(region), 1):
            style = {
                "name": f"{region}: {bias} bias, {noise} noise",
                "legendgroup": region,
                "line_color": colour,
            }
            figure.add_scatter(x=WEIGHTS, y=shares, showlegend=column == 1, row=1, col=column, **style)
    figure.update_xaxes(title="Fusion weight").update_yaxes(title="Share of the region", col=1)
    return figure.update_annotations(font_size=13).update_layout(
        legend={"y": -0.2, "yanchor": "top"}, height=420
    )


def write_noise_report(study: NoiseStudy, causes: Sequence[str], path: PathLike, subtitle: str = "") -> None:
    """`causes` names the true causes, strongest first."""
    page = Page("Knowledge, data or both, under noise", subtitle)
    page.section("The paper's claims")
    claims = [
        (statement, Badge("confirmed", "good") if confirmed else Badge("not confirmed", "bad"), evidence)
        for statement, confirmed, evidence in study.claims()
    ]
    page.table(("Claim", "Result", "Evidence"), claims)
    page.section("The ranks of the true causes, without noise")
    rows = [(method.capitalize(), *ranks, study.distance(method)) for method, ranks in study.ranks.items()]
    page.table(("Method", *causes, "Distance"), rows)
    page.section("Mean distance over the noise space")
    maps = {
        "Hybrid less data": study.hybrid[MAPPED] - study.data,
        "Hybrid less knowledge": study.hybrid[MAPPED] - study.knowledge,
        "Hybrid less the better": study.over_better[MAPPED],
        "Hybrid less the poorer": study.over_poorer[MAPPED],
    }
    page.figure(_maps(study, maps, 2), f"At fusion weight {WEIGHTS[MAPPED]}. In blue, the hybrid is closer.")
    page.section("Distances at four points")
    page.figure(_distributions(study), "Each point is (cognitive bias, data noise). A line marks each mean.")
    page.section("The fusion weight")
    page.figure(_shares(study))
    moving = {f"Weight {WEIGHTS[index]}": study.over_better[index] for index in (2, 5, 8)}
    page.figure(_maps(study, moving, 3), "The hybrid less the better of the two.")
    page.write(path)
