"""Each firing on the engine's clock, lit or unlit, and the parameters that only its transients show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrejax.components import Chamber, Injector, Shaft
from lrejax.engine.engine import Engine
from lrejax.inference.alignment import Alignment, alignments
from lrejax.inference.cases import Case
from lrejax.inference.forward import POINTS, fire_as_scheduled
from lrejax.inference.matching import leading_path, sensor_on
from lrejax.inference.ringing import is_ringing_bench, pulsed
from lrejax.inference.settings import CLEANING
from lrejax.inference.zeros import resting_value


def _unlit(engine: Engine) -> Engine:
    parts = engine.design.network.parts
    return engine.set({f"{name}.flame": 0.0 for name, part in parts.items() if part.is_a(Chamber)})


def is_unlit(alignment: Alignment) -> bool:
    return any(path.endswith(".flame") and not x for path, x in alignment.engine.parameters.items())


def _is_cold_flow(case: Case, alignment: Alignment) -> bool:
    """Whether the channels' highest levels are nearer to those of the unlit model than of the lit one."""
    paths, times = (
        list(case.measured),
        np.linspace(0, min(alignment.span[1], case.time[-1] - alignment.origin), POINTS),
    )
    scales = np.array([sensor_on(alignment.engine, path).scale for path in paths])
    logged = np.array(
        [np.quantile(np.interp(times + alignment.origin, *line), 0.9) for line in case.lines.values()]
    )
    if (logged > scales / 2)[paths.index(leading_path(alignment.engine, paths))]:
        return False
    lit, unlit = (
        np.quantile(fire_as_scheduled(engine, paths, list(case.inputs), times)[0], 0.9, axis=1)
        for engine in (alignment.engine, _unlit(alignment.engine))
    )
    # Only what the flame changes manyfold counts, and one channel that shows a burn is enough.
    telling = lit > 2 * np.abs(unlit)
    return bool(telling.any() and np.all(logged[telling] < (lit + 1.5 * unlit)[telling] / 2.5))


def _is_astir(engine: Engine, case: Case, samples: np.ndarray) -> bool:
    """Whether the engine still burns in these samples, or is purged or chilled."""
    rests = {path: rest for path in case.measured if (rest := resting_value(engine, path)) is not None}
    rises = (case.measured[path] - rest for path, rest in (rests or {case.lead: 0.0}).items())
    return any(np.any(rise[samples] > CLEANING.starting * np.nanmax(rise)) for rise in rises)


def placed(engine: Engine, case: Case) -> tuple[Case, Alignment]:
    """The case, less any cut-off or purge that the model cannot follow, and its alignment."""
    if is_ringing_bench(engine):
        return pulsed(engine, case)
    alignment = alignments(engine, case.lines, list(case.inputs), case.commands, case.ignition is not None)[
        -1
    ]
    if (alignment.start == "rest" or case.ignition is not None) and _is_cold_flow(case, alignment):
        alignment = replace(alignment, engine=_unlit(alignment.engine))
    outside = (
        case.time < alignment.origin + alignment.span[0],
        case.time > alignment.origin + alignment.span[1],
    )
    if alignment.start == "steady" and case.ignition is not None:
        return case.cropped(~np.any(outside, axis=0)), alignment
    for end in outside:
        if _is_astir(engine, case, end):
            case = replace(case, fitted=case.fitted & ~end, predicted=case.predicted & ~end)
    return case, alignment


def timing_paths(engine: Engine, cases: Sequence[Case]) -> list[str]:
    """With logged commands: each valve's delay and travel, how manifolds fill and drain, and the ignition."""
    valves = dict.fromkeys(path.partition(".")[0] for case in cases for path in case.commands)
    paths = [f"{valve}.{key}" for valve in valves for key in ("delay", "max_rate", "deadband")]
    for name, part in engine.design.network.parts.items():
        paths += [f"{name}.{key}" for key in ("manifold_volume", "drain_time") if part.is_a(Injector)]
        paths += [f"{name}.{key}" for key in ("ignition_delay", "burn_time") if part.kind is Chamber]
        paths += [f"{name}.inertia"] * part.is_a(Shaft)
    return [path for path in paths if path in engine.parameters] if valves else []
