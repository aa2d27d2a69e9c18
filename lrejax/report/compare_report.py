"""The report of `lrejax compare`: firings overlaid at ignition, under a table of their performance."""

from collections.abc import Sequence

from lrejax.report.figures import COLOURS
from lrejax.report.page import Badge, Number, Page
from lrejax.report.strips import Strips
from lrejax.report.wording import badge, moment, titled, words
from lrejax.review.comparison import Firing, by_measure, performance_table
from lrejax.storage import PathLike
from lrejax.telemetry import roles
from lrejax.telemetry.run import Channel
from lrejax.units import Measure

POINTS, MOST_PER_LINE, FEWEST_PER_LINE, STRIPS_PER_FIGURE = 400_000, 8000, 300, 5

Overlay = tuple[str, Measure, list[tuple[int, Channel]]]


def _overlays(firings: Sequence[Firing]) -> list[Overlay]:
    """The channels that share a strip: by role where a log has one of that role, and otherwise by name."""
    matched: dict[tuple[int, str], list[tuple[int, Channel]]] = {}
    single = [role for role in roles.ROLES if all(len(f.run.with_role(role)) <= 1 for f in firings)]
    for index, firing in enumerate(firings):
        for channel in firing.run.channels.values():
            rank = roles.ROLES.index(channel.role) if channel.role in roles.ROLES else len(roles.ROLES)
            title = words(str(channel.role)).capitalize() if channel.role in single else channel.name
            matched.setdefault((rank, title), []).append((index, channel))
    overlays: list[Overlay] = []
    for (_, title), members in sorted(matched.items(), key=lambda item: item[0][0]):
        for shared, places in by_measure([firings[index].run.measure(c.name) for index, c in members]):
            overlays.append((titled(title, shared.unit), shared, [members[place] for place in places]))
    return overlays


def _plot(
    page: Page, firings: Sequence[Firing], overlays: Sequence[Overlay], points: int, time_title: str
) -> None:
    strips = Strips([title for title, _, _ in overlays], time_title, 190, points, [(-0.2, 1.0)])
    for row, (_, shared, members) in enumerate(overlays):
        strips.mark(row, 0.0)
        for index, channel in members:
            values = firings[index].run.measure(channel.name).to(shared, channel.values)
            strips.line(row, channel.time, values, firings[index].label, COLOURS[index % len(COLOURS)])
    page.figure(strips.figure())


def add_overlays(
    page: Page,
    firings: Sequence[Firing],
    title: str = "Overlays",
    time_title: str = "Time from ignition [s]",
    room: int = POINTS,
) -> None:
    """A section with a strip for each channel. All of its lines share `room` points."""
    overlays = _overlays(firings)
    shown = overlays[: max(1, room // (FEWEST_PER_LINE * len(firings)))]
    points = min(MOST_PER_LINE, room // sum(len(members) for _, _, members in shown))
    for first in range(0, len(shown), STRIPS_PER_FIGURE):
        if first <= STRIPS_PER_FIGURE:
            page.section(f"More channels ({len(shown) - first})" if first else title, folded=first > 0)
        _plot(page, firings, shown[first : first + STRIPS_PER_FIGURE], points, time_title)
    if len(shown) < len(overlays):
        page.text(
            f"{len(overlays) - len(shown)} channels are not plotted, to keep the file small.", muted=True
        )


def write_compare_report(firings: Sequence[Firing], path: PathLike) -> None:
    page = Page(f"Comparison of {len(firings)} firings", "Overlaid at ignition, in the first one's units")
    page.section("Performance")
    ignitions = [Number(moment(firing.burn.ignition if firing.burn else None)) for firing in firings]
    rows = [(title, unit, *values) for title, unit, values in performance_table(firings)]
    page.table(
        ("Figure", "Unit", *(firing.label for firing in firings)), [("Ignition", "s", *ignitions), *rows]
    )
    for firing in firings:
        if firing.burn is None:
            page.text(
                f"{firing.label} has no burn, so it is plotted from its first flow, if any.", muted=True
            )
    add_overlays(page, firings)
    findings = [
        (
            firing.label,
            badge(f),
            Badge(words(f.kind), "bare"),
            Number(moment((f.start or 0) - firing.origin)),
            f.message,
        )
        for firing in firings
        for f in firing.findings
    ]
    if findings:
        page.section("Findings")
        page.table(("Firing", "Severity", "Kind", "From ignition", "What was seen"), findings)
    page.inputs({name: digest for firing in firings for name, digest in firing.run.sources.items()})
    page.write(path)
