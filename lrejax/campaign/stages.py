"""`review_campaign`: a folder of raw logs through every stage."""

import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from lrejax.campaign.attempts import Progress, attempt
from lrejax.campaign.flow import FlowAreas, Omission, effective_areas
from lrejax.campaign.folder import Reviewer, read_tests
from lrejax.campaign.results import Campaign
from lrejax.storage import PathLike
from lrejax.telemetry.burns import Kind
from lrejax.telemetry.channel_map import ChannelMap
from lrejax.telemetry.titles import words

if TYPE_CHECKING:
    from lrejax.engine.engine import Engine


def _named_fluid(test: str) -> Mapping[str, str] | str | None:
    """The stand-in that a cold flow is named after. Liquid nitrogen stands in for the oxidiser alone."""
    named = {"water", "waterflow"} & set(words(test))
    if re.search("(?<![a-z])ln2", test.lower()):
        return {"oxidizer": "LN2"} | ({"fuel": "water"} if named else {})
    return "water" if named else None


def review_campaign(
    folder: PathLike,
    engine: "Engine | None" = None,
    channels: ChannelMap | PathLike | None = None,
    *,
    fluid: Mapping[str, str] | str | None = None,
    kind: Mapping[str, Kind] | Kind | None = None,
    throttled: bool = False,
    ignore: Iterable[str] = (),
    progress: Progress = lambda _: None,
) -> Campaign:
    """Reviews every test in a folder: each log in it, and each subfolder of several boards' logs.

    With an `engine` it also reduces the flows to areas, calibrates on the good firings and the cold flows,
    and diagnoses every hot fire. `fluid` is what the cold flows ran on, if not the propellants, as in
    `effective_areas`; else a test's name may say water or LN2. `kind` and `throttled` are as in `check`, and
    `kind` may map names of tests, with * for any text, to their kinds. `progress` is called with a line as
    each step begins. A test that cannot be read or diagnosed has an `error`, and the others go on.
    """
    folder = Path(folder)
    channel_map = (
        channels if channels is None or isinstance(channels, ChannelMap) else ChannelMap.load(channels)
    )
    effective_areas((), fluid=fluid)  # An unknown fluid is refused before any work.
    ignored = [ignore] if isinstance(ignore, str) else list(ignore)
    reviewer = Reviewer(channel_map, ignored, {"*": kind} if isinstance(kind, str) else kind or {}, throttled)
    tests, notes = read_tests(folder, reviewer, progress)

    cold = {test.name: fluid or _named_fluid(test.name) for test in tests if test.kind == "cold_flow"}
    stand_ins = {name: flowed for name, flowed in cold.items() if flowed}
    if stand_ins and not fluid:
        notes.append(f"What flowed in {', '.join(stand_ins)} is taken from the name of the test.")
    areas = FlowAreas()
    for test in tests:
        if test.check and (engine or test.name in stand_ins) and test.kind in ("cold_flow", "hot_fire"):
            progress(f"Reducing the flows of {test.name}")
            step = functools.partial(effective_areas, test.check.run, engine, fluid=stand_ins.get(test.name))
            found, error = attempt(step)
            areas += found or FlowAreas(skipped=(Omission(test.name, "log", str(error)),))

    campaign = Campaign(folder.resolve().name, tuple(tests), areas, notes=tuple(notes))
    if engine is None:
        return campaign
    from lrejax.campaign.modelling import with_engine

    return with_engine(campaign, engine, stand_ins, reviewer.review, progress)
