"""The report of `lrejax rootcause`: the verdict, the causes, their mechanisms and the evidence."""

from collections.abc import Mapping

import numpy as np

from lrejax.report import rootcause_plots as plots
from lrejax.report import rootcause_wording as wording
from lrejax.report.page import Badge, Number, Page, number
from lrejax.rootcause.analysis import RootCauses
from lrejax.rootcause.change import Change
from lrejax.storage import PathLike

FIRM, DOUBTFUL = 0.8, 0.5


def _summary(page: Page, result: RootCauses) -> None:
    page.verdict(*wording.verdict(result), tone="good" if result.supported else "warn")
    page.facts(
        {
            "Engines": number(len(result.fleet.outcome)),
            "Measurements": number(len(result.fleet.features)),
            "Selected": number(len(result.selected)),
            "Share of knowledge": f"{result.search.weight:g}" if result.knowledge else "no graph",
        }
    )
    if not result.supported:
        page.text("A search always picks something. What follows is no evidence of a cause.")
    rows = [
        (
            cause.feature,
            Number(number(cause.importance, 3)),
            wording.trend(cause.trend),
            Badge(
                f"{cause.stability:.0%}",
                "good"
                if result.supported and cause.stability >= FIRM
                else "warn"
                if cause.stability < DOUBTFUL
                else "plain",
            ),
            Number(f"{cause.data_score:.2f}"),
            None if cause.knowledge_score is None else Number(f"{cause.knowledge_score:.2f}"),
        )
        for cause in result.causes
    ]
    effect = f"Mean effect on {plots.titled(result, result.fleet.target)}"
    page.table(("Measurement", effect, "More of it", "Stability", "Data score", "Knowledge score"), rows)
    page.text(
        "Stability is how often random halves of the fleet select the measurement. The verdict is on the "
        "whole set, and shows an association: only a change to the hardware can prove a cause.",
        muted=True,
    )


def _explanation(page: Page, result: RootCauses) -> None:
    if mechanisms := [cause.mechanism for cause in result.causes if cause.mechanism]:
        page.section("Through what mechanism", folded=not result.supported)
        page.figure(
            plots.paths(mechanisms), "The strongest path in the knowledge graph from each measurement."
        )
        if unexplained := [cause.feature for cause in result.causes if not cause.mechanism]:
            page.text(f"The graph knows no mechanism for: {', '.join(unexplained)}.")
    page.section("What each measurement does", folded=not result.supported)
    page.figure(
        plots.shapley_swarm(result), "Shapley values: a dot for each engine, coloured by its measurement."
    )
    page.figure(
        plots.dependences(result),
        "Partial dependence. The dark band holds 95% of the models refitted to resampled fleets. The light "
        "one holds 95% of single engines' curves, and is wide where measurements interact.",
    )


def _change(page: Page, change: Change, title: str) -> None:
    page.section("Before and after")
    page.text(wording.change(change))
    sides = (("Before", change.before), ("After", change.after))
    rows = [(name, len(x), x.mean(), np.median(x), np.quantile(x, 0.9), x.max()) for name, x in sides]
    page.table(("", "Engines", "Mean", "Median", "90th percentile", "Maximum"), rows)
    page.figure(plots.before_and_after(change, title))


def _evidence(page: Page, result: RootCauses) -> None:
    page.section("The test")
    page.figure(
        plots.predictions(result), "Each engine is predicted by a whole search that was run without it."
    )
    if len(result.disagreements()):
        page.section("Where knowledge and data disagree most")
        page.figure(
            plots.disagreements(result),
            "High by data alone: chance, or a mechanism that the graph lacks. High by knowledge alone: a "
            "belief that this fleet does not bear out.",
        )
    page.section("The search", folded=True)
    search = result.search
    page.figure(
        plots.grid(result),
        f"Validation error in each cell, the least of {search.grid.trials} trials and so lower than new "
        f"engines would give. The {search.errors.size} cells hold {search.tuned} different subsets.",
    )
    page.figure(
        plots.overlaps(result), "Correlations. Two correlated measurements can stand in for each other."
    )
    page.section("Every measurement", folded=True)
    scores = result.scores.sort_values(["stability", "data"], ascending=False).round(2)
    titles = [name.replace("_", " ").capitalize() for name in scores]
    page.table(("Measurement", *titles), scores.itertuples())


def write_rootcause_report(
    result: RootCauses, path: PathLike, change: Change | None = None, sources: Mapping[str, str] | None = None
) -> None:
    """`sources` gives the SHA-256 of each input file, by name."""
    page = Page(f"Root causes of {result.fleet.target}")
    _summary(page, result)
    _explanation(page, result)
    if change:
        _change(page, change, plots.titled(result, result.fleet.target))
    _evidence(page, result)
    if notes := wording.notes(result):
        page.section("Notes on the table")
        for line in notes:
            page.text(line)
    page.inputs(sources or {})
    page.write(path)
