"""`calibrate`: an engine's parameters from its logs, with their uncertainty."""

import dataclasses
from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from lrejax.calibration import drifts, summary
from lrejax.calibration.model import Model
from lrejax.calibration.notes import notes_on, refusal
from lrejax.calibration.options import Options, checked
from lrejax.calibration.placing import is_unlit, placed
from lrejax.calibration.points import from_frame, make_point_case
from lrejax.calibration.posterior import Point, Posterior
from lrejax.calibration.result import Calibration, Comparison, MisfitError
from lrejax.calibration.ringing import ringing_fit
from lrejax.calibration.settings import JUDGING
from lrejax.calibration.unknowns import Unknown, choose_unknowns, drift_of, duration
from lrejax.calibration.weighing import outlying_paths, refine, retimed, rough_fit
from lrejax.engine.definition import at
from lrejax.engine.engine import Engine
from lrejax.errors import InputError, SolveError
from lrejax.inference.alignment import Alignment
from lrejax.inference.cases import EVERYTHING, Case, Window, make_case
from lrejax.inference.logged_tanks import with_logged_tanks
from lrejax.inference.matching import paths_by_role
from lrejax.inference.ringing import is_ringing_bench
from lrejax.inference.sampling import sample
from lrejax.telemetry.roles import CHAMBER_PRESSURE
from lrejax.telemetry.run import Run

MOST_RUNS = 64


def calibrate(
    engine: Engine,
    runs: Run | pd.DataFrame | Sequence[Run | pd.DataFrame],
    *,
    free: Sequence[str] | None = None,
    window: Window | None = None,
    **options: Unpack[Options],
) -> Calibration:
    """Fits the `free` parameters, by default those of `[scatter.unit]`, to the runs' samples in `window`.

    `calibrate(engine, runs)` is the usual call, and `lrejax.calibration.options.Options` has the other
    keywords. A DataFrame is a table of steady points. `MisfitError` says that the model cannot fit.
    """
    given = [runs] if isinstance(runs, Run | pd.DataFrame) else list(runs)
    if not 1 <= len(given) <= MOST_RUNS:
        raise InputError(f"A calibration takes from 1 to {MOST_RUNS} runs.")
    options = checked(options, any(isinstance(run, pd.DataFrame) for run in given))
    logs = [run if isinstance(run, Run) else from_frame(run) for run in given]
    whole, engine = (
        engine,
        with_logged_tanks(engine, logs[0], options["inputs"] or {}, options["match"] or {}),
    )
    cases, alignments = _cases(engine, logs, window, options)
    named, is_auto = _drifts(options["drift"], cases)
    unknowns = choose_unknowns(
        engine,
        cases,
        alignments,
        free=free,
        drift=named,
        per_run=options["per_run"],
        priors=options["priors"] or {},
        bounds=options["bounds"] or {},
        offsets=options["offsets"],
    )
    # A ringing bench has no mainstage, on which to learn the model's error or to screen a trend.
    rings, share, settled = bool(alignments) and is_ringing_bench(engine), 0.0, True
    model = Model(engine, cases, alignments, len(named), options["max_steps"])
    before, posterior, point = _first_fit(model, unknowns, rings)
    outlying = outlying_paths(posterior, point.readings)
    if not rings:
        posterior, point, share, settled = refine(posterior, point, options["model_error"], outlying)

    trend = None
    if not rings and len(named) < 2 and duration(cases) and all(run.timed for run in logs):
        trend = drifts.screen(posterior, point.x, 0.0 if is_auto else JUDGING.notable_trend)
    if is_auto and trend and trend.refits:
        posterior, point, share, settled = refine(*trend.refits[0][:2], options["model_error"], outlying)
    point = retimed(posterior, point)
    posterior = posterior.holding(np.zeros(point.x.size, bool))
    comparisons = _compare_or_refuse(posterior, before, point)

    local, drawn, sampling = posterior.quadratic(posterior.linearize(point.x, central=True)), None, None
    covariance = local.covariance * np.outer(posterior.each("scale"), posterior.each("scale"))
    if options["method"] == "nuts":
        drawn, sampling = sample(
            posterior, point.x, local, options["draws"], options["seed"], options["progress"]
        )
    estimates, groups = summary.estimates_of(posterior, point.x, covariance, drawn)
    calibration = dataclasses.replace(
        summary.gather(posterior, estimates, comparisons, covariance, drawn),
        groups=groups,
        drifts=tuple(summary.drifts_of(trend.refits if trend else ())),
        residuals=tuple(summary.residuals_of(posterior, point.readings)),
        model_error=share,
        sampling=sampling,
    )
    notes = notes_on(calibration, posterior, point.x, estimates, trend, settled)
    fitted = {x.name: x.value for x in estimates if x.kind == "value" and x.name in whole.parameters}
    return dataclasses.replace(calibration, engine=whole.set(fitted), notes=tuple(notes))


def _cases(
    engine: Engine, runs: Sequence[Run], window: Window | None, options: Options
) -> tuple[list[Case], list[Alignment]]:
    """Steady points, which have no alignments, or else firings."""
    predict, steady, offsets = options["predict"], options["steady"], options["offsets"]
    window = window or (EVERYTHING if predict is None else (-np.inf, predict[0] - 1e-9 * steady))
    named, cases, alignments = (options["inputs"] or {}, options["match"] or {}), list[Case](), []
    for run in runs:
        untared = list(run.channels) if "*" in offsets else offsets
        with at(run.name):
            if steady:
                cases.append(make_point_case(engine, run, *named, options["hold"], window, predict, untared))
            elif run.timed or run.doubts:
                case, alignment = placed(engine, make_case(engine, run, *named, window, predict, untared))
                cases.append(case)
                alignments.append(alignment)
            else:
                raise InputError(
                    "It has no times. Give its time column or its rate in a channel map, or read it as a "
                    "table if its rows are steady points."
                )
        if steady or not is_unlit(alignments[-1]):
            _refuse_idle(engine, cases[-1])
    return cases, alignments


def _drifts(asked: Sequence[str], cases: Sequence[Case]) -> tuple[list[str], bool]:
    """The drifts that are named, and whether the likeliest is wanted instead."""
    named = [asked] if isinstance(asked, str) else list(dict.fromkeys(asked))
    if "auto" not in named:
        return named, False
    if len(named) > 1:
        raise InputError("Give the drift 'auto' alone, or name every drift.")
    drift_of("auto", cases)  # It refuses cases that span no time.
    return [], True


def _refuse_idle(engine: Engine, case: Case) -> None:
    path = paths_by_role(engine).get(CHAMBER_PRESSURE, "")
    if (
        path in case.measured
        and np.nanmax(case.measured[path][case.fitted]) < JUDGING.lit * engine["ambient.pressure"]
    ):
        raise MisfitError(
            f"{case.run.name}: {case.channels[path]} stays near ambient pressure, so there is no burn to "
            "fit. Check the window and the channel's unit."
        )


def _first_fit(model: Model, unknowns: Sequence[Unknown], rings: bool) -> tuple[np.ndarray, Posterior, Point]:
    """The readings at the start, and the rough fit from there."""
    start = np.array([np.clip(unknown.mean, unknown.low, unknown.high) for unknown in unknowns])
    before = model.readings(unknowns, start[None])[0]
    if np.isnan(before).any():
        for case, message in zip(model.cases, model.failures(unknowns, start), strict=True):
            if message != "ok":
                raise SolveError(f"{model.engine.name} cannot be run as in {case.run.name}: {message}")
    posterior, point = (ringing_fit if rings else rough_fit)(model, unknowns, start)
    _compare_or_refuse(posterior, before, point)
    return before, posterior, point


def _compare_or_refuse(posterior: Posterior, before: np.ndarray, point: Point) -> tuple[Comparison, ...]:
    model, comparisons = posterior.model, summary.compare(posterior, before, point)
    if message := refusal(posterior, point.x, comparisons):
        raise MisfitError(message, Calibration(model.engine, tuple(model.cases), (), comparisons, (message,)))
    return comparisons
