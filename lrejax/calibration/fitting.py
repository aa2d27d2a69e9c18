"""Least squares on the solver's gradients, with a weak prior that settles what the data cannot."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from lrejax.calibration.cases import EVERYTHING, Window, make_case
from lrejax.calibration.model import Model
from lrejax.calibration.result import Calibration, Comparison, Estimate
from lrejax.engine.definition import at
from lrejax.engine.engine import Engine
from lrejax.errors import InputError, SolveError
from lrejax.telemetry.run import Run

MOST_RUNS, MOST_FREE = 64, 64
_PASSES = 3
_POOR_FIT = 0.1


def calibrate(
    engine: Engine,
    runs: Run | Sequence[Run],
    *,
    free: Sequence[str] | None = None,
    drift: Sequence[str] = (),
    inputs: Mapping[str, str] | None = None,
    match: Mapping[str, str] | None = None,
    window: Window | None = None,
    predict: Window | None = None,
) -> Calibration:
    """Fits the `free` parameters, by default those of `[scatter.unit]`, to the runs' samples in `window`.

    A parameter in `drift` also changes linearly in time. `inputs` and `match` give a channel's name by the
    path that it drives or measures; other channels are matched by name or role. The samples in `predict`
    are compared with the fitted model, and have no part in the fit.
    """
    runs = [runs] if isinstance(runs, Run) else list(runs)
    if window is None and predict is not None:
        window = (-np.inf, predict[0])
    cases = []
    for run in runs:
        with at(run.name):
            cases.append(make_case(engine, run, inputs or {}, match or {}, window or EVERYTHING, predict))
    if not 1 <= len(cases) <= MOST_RUNS:
        raise InputError(f"A calibration takes from 1 to {MOST_RUNS} runs.")
    free = (
        [path for path in engine.design.unit_scatter if path not in cases[0].inputs] if free is None else free
    )
    if not 1 <= len({*free, *drift}) <= MOST_FREE:
        raise InputError(f"Name from 1 to {MOST_FREE} parameters to fit, with --free PATH.")
    model = Model(engine, cases, free, drift)
    evaluate = functools.lru_cache(maxsize=2)(lambda variables: model(np.array(variables)))
    before, _, status = evaluate((0.0,) * len(model.unknowns))
    for case, good, message in zip(cases, status.ok, status.message, strict=True):
        if not good:
            raise SolveError(f"{engine.name} cannot be run as in {case.run.name}: {message}")

    variables, deviations, converged = _fit(model, evaluate)
    after = evaluate(tuple(variables))[0]
    comparisons = tuple(
        Comparison(
            case,
            path,
            *(outputs[row, : case.time.size, model.paths.index(path)] for outputs in (before, after)),
        )
        for row, case in enumerate(cases)
        for path in case.measured
    )
    estimates = tuple(
        Estimate(
            unknown.kind,
            unknown.name,
            {"drift": "1/s", "shift": "s"}.get(unknown.kind) or engine.unit(unknown.name),
            unknown.start,
            float(value),
            float(deviation * unknown.prior),
            bool(deviation < 0.5),
        )
        for unknown, value, deviation in zip(model.unknowns, model.values(variables), deviations, strict=True)
    )
    notes = tuple(_notes(model, variables, estimates, comparisons, converged))
    return Calibration(model.engine_at(variables), tuple(cases), estimates, comparisons, notes)


def _fit(model: Model, evaluate: Callable[[tuple], Any]) -> tuple[np.ndarray, np.ndarray, bool]:
    """The variables, their posterior standard deviations, and whether the last pass converged."""
    measured = model.measured()
    known = np.isfinite(measured)
    columns = np.nonzero(known)[2]
    typical = np.nanmax(np.abs(measured), axis=(0, 1)).clip(min=1e-12)
    count = len(model.unknowns)

    def residuals(variables: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return np.append((evaluate(tuple(variables))[0] - measured)[known] / noise[columns], variables)

    def jacobian(variables: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return np.vstack([evaluate(tuple(variables))[1][known] / noise[columns, None], np.eye(count)])

    bounds = np.array([(np.array([u.low, u.high]) - u.start) / u.prior for u in model.unknowns]).T
    variables, noise = np.zeros(count), 0.01 * typical * np.sqrt(known.sum(axis=(0, 1)))
    for _ in range(_PASSES):
        # The trust region is as large as the first point, so a fit from zero measures its variables from one.
        solution = least_squares(
            lambda x, noise: residuals(x - 1, noise),
            variables + 1,
            lambda x, noise: jacobian(x - 1, noise),
            bounds=bounds + 1,
            args=(noise,),
            ftol=1e-4,
            xtol=1e-6,
            max_nfev=40,
        )
        variables = solution.x - 1
        noise = np.maximum(_effective_noise(evaluate(tuple(variables))[0] - measured), 1e-4 * typical)
    information = jacobian(variables, noise)
    return variables, np.sqrt(np.diag(np.linalg.inv(information.T @ information))), solution.status > 0


def _effective_noise(misfit: np.ndarray) -> np.ndarray:
    """For each path, the white noise that would leave a mean as uncertain as this misfit does.

    Model error is smooth, so its samples are worth less than their number.
    """
    noise = []
    for column in misfit.reshape(-1, misfit.shape[-1]).T:
        errors = column[np.isfinite(column)]
        spectrum = np.abs(np.fft.rfft(errors, 2 * errors.size)) ** 2
        covariance = np.fft.irfft(spectrum)[: errors.size] / errors.size
        positive = covariance[: np.argmax(np.append(covariance, 0) <= 0)]
        noise.append(np.sqrt(2 * positive.sum() - covariance[0]))
    return np.array(noise)


def _notes(
    model: Model,
    variables: np.ndarray,
    estimates: Sequence[Estimate],
    comparisons: Sequence[Comparison],
    converged: bool,
) -> Iterator[str]:
    if model.start == "steady":
        yield "The engine is already running as the window opens, so the model starts from its steady point."
    if not converged:
        yield "The fit had not settled when it reached its limit of iterations."
    for comparison in comparisons:
        if (summary := comparison.summary())["fit_error"] > _POOR_FIT:
            yield (
                f"The model does not fit {summary['channel']} in {summary['log']}: "
                f"it is {summary['fit_error']:.0%} off. "
                "Check its unit, the window and the engine's schedules, or free other parameters."
            )
    if loose := [estimate.title for estimate in estimates if not estimate.determined]:
        yield f"These channels cannot separate {', '.join(loose)}. Their values lean on the engine's file."
    for unknown, value in zip(model.unknowns, model.values(variables), strict=True):
        if min(value - unknown.low, unknown.high - value) < 1e-3 * unknown.prior:
            yield f"{unknown.name} is at its bound."
