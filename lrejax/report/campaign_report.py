"""The report of `lrejax campaign`: a table of the tests, what they show together, and a chapter for each."""

from collections import Counter
from collections.abc import Mapping

from lrejax.campaign import Campaign, CampaignTest
from lrejax.report import flow_report
from lrejax.report.campaign_trends import add_trends
from lrejax.report.check_report import MOST_PLOTTED, add_check
from lrejax.report.compare_report import POINTS, add_overlays
from lrejax.report.page import Badge, Page
from lrejax.report.wording import VERDICTS, figure, words, worst_verdict
from lrejax.review.comparison import firings_of
from lrejax.storage import PathLike
from lrejax.telemetry.recording import counted

HEADER = ("Test", "Date", "Kind", "Verdict", "What happened")
# Overlays of more tests than this cannot be read, so the latest are shown.
MOST_OVERLAID = 16
_NOUNS = {"hot_fire": "hot fire", "cold_flow": "cold flow", "idle": "idle log", None: "other log"}
_OVERLAYS = {
    "hot_fire": ("Hot fires, overlaid", "Time from ignition [s]"),
    "cold_flow": ("Cold flows, overlaid", "Time from the start of flow [s]"),
}


def _reviewed(test: CampaignTest) -> str:
    if test.check is None:
        return ""
    if test.check.anomalies:
        firsts = {words(finding.kind): finding.start for finding in reversed(test.check.anomalies)}
        in_order = sorted(firsts.items(), key=lambda item: item[1] or 0.0)
        found = ", ".join(
            kind + (f" at {start:.2f} s" if start is not None else "") for kind, start in in_order
        )
        return f"{found[0].upper()}{found[1:]}."
    if test.verdict == "not_reviewed":
        return test.check.summary
    if burn := test.burn:
        figures = [
            f"{word} {figure(key, burn.performance[key], burn.units[key])}"
            for key, word in (("duration", "for"), ("chamber_pressure", "at"), ("thrust", "with a thrust of"))
            if key in burn.performance
        ]
        return f"{' '.join(['Burns', *figures])}."
    if test.kind == "cold_flow" and test.check.flows:
        return f"Unlit flow for {sum(end - start for start, end in test.check.flows):.1f} s."
    return test.check.summary


def what_happened(test: CampaignTest) -> str:
    """The review's findings, the likeliest fault, and what could not be done."""
    parts = [_reviewed(test)]
    if test.hypotheses:
        from lrejax.report.diagnosis_report import headline

        best = test.hypotheses[0]
        parts.append(f"Diagnosis: {'no fault' if best.kind == 'none' else headline(best)}.")
        listed = (
            x.fault for x in test.hypotheses if best.kind == "unknown" and x.kind in ("hardware", "sensor")
        )
        parts += [f"The nearest is {fault}." for fault in listed][:1]
    return " ".join(filter(None, (*parts, test.error)))


def row(test: CampaignTest) -> tuple[str, str, str, str, str]:
    """Under `HEADER`."""
    date = "" if test.date is None else str(test.date.astype("datetime64[m]")).replace("T", " ")
    return test.name, date, words(test.kind or "unknown"), words(test.verdict), what_happened(test)


def tally(campaign: Campaign) -> str:
    kinds = Counter(_NOUNS[test.kind] for test in campaign.tests)
    counts = {
        "anomalous": sum(test.verdict == "anomalous" for test in campaign.tests),
        "not reviewed": sum(test.verdict == "not_reviewed" for test in campaign.tests),
        "not diagnosed": sum(bool(test.check and test.error) for test in campaign.tests),
    }
    verdicts = ", ".join(f"{count} {name}" for name, count in counts.items() if count) or "None is anomalous"
    return f"{', '.join(counted(count, kind) for kind, count in kinds.items())}. {verdicts}."


def basis(campaign: Campaign) -> list[str]:
    """What the diagnoses rest on, and every note."""
    if campaign.engine is None:
        return [
            "With no engine, the tests are reviewed and compared, and none is diagnosed.",
            *campaign.notes,
        ]
    logs = [case.run.name for case in campaign.calibration.cases] if campaign.calibration else []
    return [*[f"The engine is calibrated on {', '.join(logs)}."] * bool(logs), *campaign.notes]


def _overview(page: Page, campaign: Campaign) -> None:
    headline, tone = worst_verdict({test.verdict for test in campaign.tests})
    page.verdict(headline, tally(campaign), tone)
    rows = []
    for place, test in enumerate(campaign.tests):
        name, date, kind, _, happened = row(test)
        labels = Badge(name, "bare", place), Badge(date, "bare"), Badge(kind, "bare")
        rows.append((Badge(str(place + 1), "bare"), *labels, Badge(*VERDICTS[test.verdict], place), happened))
    shown = [
        at for at in range(len(HEADER) + 1) if at != 2 or any(t.date is not None for t in campaign.tests)
    ]
    header, *cells = ([each[at] for at in shown] for each in (("", *HEADER), *rows))
    page.table(list(map(str, header)), cells)
    for line in basis(campaign):
        page.text(line, muted=True)


def _overlays(page: Page, campaign: Campaign) -> None:
    for kind, (title, time_title) in _OVERLAYS.items():
        checks = [test.check for test in campaign.tests if test.check and test.kind == kind]
        if len(firings := [firing for seen in checks for firing in firings_of(seen)]) > 1:
            latest = f": the latest {MOST_OVERLAID}" * (len(firings) > MOST_OVERLAID)
            add_overlays(page, firings[-MOST_OVERLAID:], title + latest, time_title, POINTS // 4)


def _chapter(page: Page, campaign: Campaign, test: CampaignTest, share: float) -> None:
    page.chapter(f"{campaign.tests.index(test) + 1}. {test.name}")
    if test.error:
        page.verdict("Not diagnosed" if test.check else "Not reviewed", test.error, "warn")
    if test.diagnosis and share:
        from lrejax.report.diagnosis_report import add_diagnosis

        add_diagnosis(page, test.diagnosis)
        page.section("")
        page.text("What follows is the review, which uses no model.", muted=True)
    if test.check:
        add_check(page, test.check, share)
    areas = campaign.areas.of([test.name])
    if areas.measurements or areas.skipped:
        page.section("Effective areas")
        flow_report.add_table(page, areas)
        flow_report.add_traces(page, areas.measurements if share else ())


def write_campaign_report(
    campaign: Campaign, path: PathLike, references: Mapping[str, str] | None = None
) -> None:
    """Writes one offline HTML file. `references` adds the engine's file and the map, with their SHA-256."""
    model = f", against the model “{campaign.engine.name}”" if campaign.engine else ""
    page = Page(f"Campaign {campaign.name}", counted(len(campaign.tests), "test") + model)
    _overview(page, campaign)
    add_trends(page, campaign)
    if (cold := campaign.cold_areas).measurements or cold.skipped:
        page.section("Effective areas from the cold flows")
        flow_report.add_table(page, cold)
    _overlays(page, campaign)
    plotted = sorted(campaign.tests, key=lambda test: test.verdict != "anomalous")[:MOST_PLOTTED]
    for test in campaign.tests:
        _chapter(page, campaign, test, 0.5 / len(plotted) if test in plotted else 0.0)
    if campaign.calibration:
        from lrejax.report.calibration_report import add_calibration

        page.chapter("Calibration")
        add_calibration(page, campaign.calibration)
    runs = (test.check.run for test in campaign.tests if test.check)
    page.inputs(
        {name: digest for run in runs for name, digest in run.sources.items()} | dict(references or {})
    )
    page.write(path)
