"""`predict`: what a team reads before a test."""

from collections.abc import Sequence

from lrejax.components import Chamber, Tank
from lrejax.engine.engine import Engine
from lrejax.errors import InputError
from lrejax.prediction.ensemble import fire
from lrejax.prediction.margins import margins, needed_paths
from lrejax.prediction.redlines import armed_window, suggest
from lrejax.prediction.results import Prediction
from lrejax.telemetry.signals import stretches

FEWEST_RUNS = 20


def _usual_paths(engine: Engine) -> list[str]:
    """What the sensors read, or with none the pressure in each chamber and the flow from each tank."""
    parts = engine.design.network.parts
    chambers = [f"{name}.pressure" for name, part in parts.items() if part.is_a(Chamber)]
    flows = [f"{name}.flow" for name, part in parts.items() if part.is_a(Tank)]
    sensed = [sensor.path for sensor in engine.design.sensors.values()]
    return ["thrust"] * bool(chambers) + (sensed or chambers + flows)


def predict(
    engine: Engine, outputs: Sequence[str] = (), *, runs: int = 200, clearance: float = 0.1, seed: int = 0
) -> Prediction:
    """The expected traces, suggested redlines and margins of the firing that an engine's file schedules.

    The bands come from `runs` firings drawn from its `[scatter]`. `outputs` are paths to add to those that
    the sensors read. A redline lies beyond the worst of these firings' readings by the share `clearance` of
    the channel's design value. It raises `SolveError` if the nominal firing fails.
    """
    design = engine.design
    if design.mounts:
        raise InputError(f"{engine.name} is a vehicle. Predict the firing of its engine.")
    if not (runs >= FEWEST_RUNS and 0 <= clearance <= 1 and 0 <= seed < 2**32):
        raise InputError(f"Give at least {FEWEST_RUNS} runs, a clearance from 0 to 1, and a seed of 32 bits.")
    if not (paths := list(dict.fromkeys(map(design.network.output, [*_usual_paths(engine), *outputs])))):
        raise InputError(f"{engine.name} has no sensors. List some under [sensors], or name the outputs.")
    ensemble = fire(engine, paths + needed_paths(engine), runs, seed)
    redlines, notes = suggest(ensemble, clearance)
    if ensemble.endings[0]:
        notes.append(f"The nominal firing ends early. {ensemble.endings[0]}.")
    if not (design.unit_scatter or design.run_scatter):
        notes.append("The file has no [scatter], so the bands have no width.")
    if not engine.schedules:
        notes.append("The file has no [schedules], so every valve is open from the start and never shuts.")
    if not design.sensors:
        notes.append("The file has no [sensors], so there are no redlines.")
    time = ensemble.time
    return Prediction(
        engine=engine,
        runs=runs,
        time=time,
        outputs={path: ensemble.trace(path) for path in paths},
        mainstages=tuple((float(time[a]), float(time[b - 1])) for a, b in stretches(ensemble.in_mainstage)),
        redlines=tuple(redlines),
        armed=armed_window(ensemble, redlines),
        margins=tuple(margins(ensemble)),
        ended_early=ensemble.ended_early,
        notes=tuple(notes),
    )
