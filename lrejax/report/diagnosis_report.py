"""The report of a diagnosis by the engine's model: the suspect part, and the evidence against it."""

from collections.abc import Iterator, Sequence

import numpy as np

from lrejax.diagnosis.result import Diagnosis, Overlay
from lrejax.report.figures import COLOURS
from lrejax.report.page import Page, Tone
from lrejax.report.schematic import schematic
from lrejax.report.strips import Strips
from lrejax.report.wording import size_unit, titled
from lrejax.simulation.inputs import gauge_zero
from lrejax.storage import PathLike
from lrejax.telemetry.hypothesis import Hypothesis
from lrejax.units import convert

HEADER = ("fault", "kind", "probability", "size (90% interval)", "onset")
_SHOWN = 4
_TONES: dict[str, Tone] = {"none": "good", "unknown": "warn", "sensor": "warn", "hardware": "bad"}


def _size(hypothesis: Hypothesis) -> str:
    if hypothesis.size is None or hypothesis.size_interval is None:
        return ""
    scale, unit = size_unit(hypothesis.fault)
    size, low, high = (f"{scale * x:.3g}" for x in (hypothesis.size, *hypothesis.size_interval))
    return f"{size}{unit}" + f" ({low} to {high})" * (low != high)


def _onset(hypothesis: Hypothesis) -> str:
    if hypothesis.onset is None:
        return "before the log" if hypothesis.size is not None else ""
    within = f" ± {max(np.ptp(hypothesis.onset_interval) / 2, 0.01):.2f}" if hypothesis.onset_interval else ""
    ramp = f", over {hypothesis.ramp:.2g} s" if hypothesis.ramp else ""
    return f"{hypothesis.onset:.2f}{within} s{ramp}"


def headline(hypothesis: Hypothesis) -> str:
    if hypothesis.kind == "none":
        return "No fault that these sensors would show"
    onset = f" from {_onset(hypothesis)}" if _onset(hypothesis) else ""
    words = hypothesis.fault + f", {_size(hypothesis)}," * bool(_size(hypothesis)) + onset
    if hypothesis.kind == "unknown":
        words = f"No known fault explains the log{onset}"
    others = dict.fromkeys(other.fault for other in hypothesis.look_alikes if other.fault != hypothesis.fault)
    words += "".join(f"; or {other}" for other in others)
    return words + (f"; and also {headline(hypothesis.second)}" if hypothesis.second else "")


def rows(hypotheses: Sequence[Hypothesis]) -> Iterator[tuple[str, ...]]:
    """A row for each fault, under `HEADER`. Look-alikes and second faults follow their hypothesis."""
    for hypothesis in hypotheses:
        for lead, member in (("", hypothesis), *(("or ", other) for other in hypothesis.look_alikes)):
            chance = "" if lead else f"{member.probability:.1%}"
            yield lead + member.fault, member.kind, chance, _size(member), _onset(member)
            if second := member.second:
                yield f"and {second.fault}", second.kind, "", _size(second), _onset(second)


def _suspect_parts(diagnosis: Diagnosis) -> list[str]:
    """A sensor's fault marks the part that it measures."""
    best, design = diagnosis.hypotheses[0], diagnosis.engine.design
    members = [best, *best.look_alikes]
    owners = (h.fault.rpartition(".")[0] for h in (*members, *(m.second for m in members if m.second)))
    paths = (
        design.sensors[owner].path if owner in design.sensors and owner not in design.network.parts else owner
        for owner in owners
    )
    return [name for path in paths if (name := path.partition(".")[0]) in design.network.parts]


def _strips(diagnosis: Diagnosis, overlays: Sequence[Overlay]) -> Strips:
    engine, best = diagnosis.engine, diagnosis.hypotheses[0]
    units = [diagnosis.run[overlay.channel].unit or engine.unit(overlay.path) for overlay in overlays]
    strips = Strips([titled(o.channel, unit) for o, unit in zip(overlays, units, strict=True)], points=1500)
    for row, (overlay, unit) in enumerate(zip(overlays, units, strict=True)):
        channel = diagnosis.run.window(*overlay.time[[0, -1]])[overlay.channel]
        zero = gauge_zero(engine, overlay.path, channel)
        sound, faulty = (
            convert(x - zero, engine.unit(overlay.path), unit) for x in (overlay.sound, overlay.faulty)
        )
        strips.line(row, overlay.time, sound, "Sound model", COLOURS[2])
        if not np.array_equal(sound, faulty):
            strips.line(row, overlay.time, faulty, "Model with the fault", COLOURS[1])
        strips.line(row, channel.time, channel.values, "Log", "rgba(25,45,80,0.45)")
        if best.onset is not None:
            strips.mark(row, best.onset)
    return strips


def add_diagnosis(page: Page, diagnosis: Diagnosis) -> None:
    best = diagnosis.hypotheses[0]
    detail = [diagnosis.meaning(best.fault), f"Probability {best.probability:.0%}"]
    if best.look_alikes:
        detail.append("These sensors cannot tell the faults named apart")
    page.verdict(headline(best), ". ".join(filter(None, detail)) + ".", _TONES[best.kind])
    page.table([title.capitalize() for title in HEADER], rows(diagnosis.hypotheses))
    for note in diagnosis.notes:
        page.text(note, muted=True)
    page.section("The log against the model")
    page.figure(
        _strips(diagnosis, diagnosis.overlays[:_SHOWN]).figure(),
        "The channels that depart most from a sound engine.",
    )
    if marked := _suspect_parts(diagnosis):
        page.section("Where")
        page.drawing(schematic(diagnosis.engine, marked), f"Marked: {', '.join(dict.fromkeys(marked))}.")
    if others := diagnosis.overlays[_SHOWN:]:
        page.section("The other channels", folded=True)
        page.figure(_strips(diagnosis, others).figure())


def write_diagnosis_report(diagnosis: Diagnosis, path: PathLike) -> None:
    page = Page(diagnosis.run.name, f"Diagnosis by the model “{diagnosis.engine.name}”")
    add_diagnosis(page, diagnosis)
    page.inputs(diagnosis.run.sources)
    page.write(path)
