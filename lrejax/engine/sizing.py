"""Finds the hardware that the file leaves open, so that the engine balances at its design point."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lrejax.engine.first_guess import Guess, as_number
from lrejax.engine.network import Network, checked
from lrejax.errors import InputError

_LANES = 256
_NUDGE = 1e-7
_BALANCED = 1e-9
_LOGARITHMIC = ("Pa", "rad/s", "K")


def _widen(value: float) -> np.ndarray:
    return np.full(_LANES, value, float)


def differences(
    function: Callable[[np.ndarray], Sequence[Any]], point: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A function's values and Jacobian. It gets its arguments along the first axis, for many points at once.

    The equations run eagerly, on arrays of one shape, since compiling them would take longer than sizing.
    """
    count = len(point) + 1
    points = point[:, None] + _NUDGE * np.eye(len(point), -(-count // _LANES) * _LANES, 1)
    blocks = np.hsplit(points, points.shape[1] // _LANES)
    with np.errstate(all="ignore"):
        values = np.hstack(
            [[np.broadcast_to(result, _LANES) for result in function(block)] for block in blocks]
        )
        return values[:, 0], (values[:, 1:count] - values[:, :1]) / _NUDGE


@dataclass(frozen=True)
class Scaling:
    """Maps a variable of order one, zero at `value`, to a quantity."""

    value: float
    scale: float
    logarithmic: bool

    def __call__(self, variable: Any, exp: Callable = np.exp) -> Any:
        return self.value * exp(variable) if self.logarithmic else self.value + self.scale * variable


def state_scaling(network: Network, path: str, value: float) -> Scaling:
    state = network.states[path]
    return Scaling(value, state.scale or abs(value), state.unit in _LOGARITHMIC and value > 0)


def size(network: Network, targets: Mapping[str, float]) -> tuple[dict[str, float], dict[str, float]]:
    """Every parameter, and every state and output, at the design point."""
    if not network.unknowns and not (targets and any(part.carries_flow for part in network.parts.values())):
        return _as_given(network)
    with np.errstate(all="ignore"):
        guess = Guess(network, targets, _widen if network.is_built_in else np.float64).make()
    states = [path for path in network.unknowns if not network.states[path].trim]
    hardware = [
        path for path, p in network.parameters.items() if p.source == "sized" and path not in network.given
    ]
    scalings = {path: state_scaling(network, path, guess[path]) for path in states}
    scalings |= {path: Scaling(abs(guess.get(path, 1.0)), 1.0, True) for path in hardware}
    names = [network.equation(path) for path in states] + [f"the design value of {path}" for path in targets]

    def values_at(variables: np.ndarray) -> dict[str, np.ndarray]:
        values = {path: _widen(value) for path, value in guess.items()}
        return values | {
            path: scaling(x) for (path, scaling), x in zip(scalings.items(), variables, strict=True)
        }

    @network.for_arrays
    def equations(values: dict[str, Any]) -> list[Any]:
        assembly = network.assemble(values, settled=True)
        balances = assembly.collect("balances")
        return [balances[path] for path in states] + [
            assembly[path] - value for path, value in targets.items()
        ]

    solution, residuals, jacobian = _solve(lambda x: equations(values_at(x)), len(scalings), names)
    _check_determined(jacobian, list(scalings), hardware)
    if not np.all(np.abs(residuals) < _BALANCED):
        raise _unbalanced(residuals, names, surplus=len(names) - len(scalings))
    return _read(network, values_at(solution[:, None] + _widen(0)))


def _as_given(network: Network) -> tuple[dict[str, float], dict[str, float]]:
    """Inventories alone, or an orifice on a tank, have nothing to balance. The design point is the start."""
    for path, parameter in network.parameters.items():
        if parameter.source == "sized" and path not in network.given:
            raise InputError(
                f"components.{path}: This key is missing, and there is no balance to size it by."
            )
    return _read(network, {path: _widen(x) for path, x in network.given.items()})


def _read(network: Network, values: dict[str, np.ndarray]) -> tuple[dict[str, float], dict[str, float]]:
    quantities = (*network.outputs, *network.states)

    @network.for_arrays
    def read(values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        assembly = network.assemble(values, settled=True)
        limits = assembly.collect("limits", " ") | assembly.collect("steady_limits", " ")
        return limits, {path: assembly[path] for path in (*network.parameters, *quantities)}

    limits, found = read(values)
    for words, holds in limits.items():
        if not np.all(holds):
            raise InputError(f"design: At the design point {words}.")
    numbers = {path: as_number(value) for path, value in found.items()}
    parameters = {
        path: checked(f"design: {path}", x, numbers[path]) for path, x in network.parameters.items()
    }
    return parameters, {path: numbers[path] for path in quantities}


def _solve(equations: Callable, count: int, names: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Least squares, with each equation scaled by its largest derivative, afresh as the point moves."""
    from scipy.optimize import least_squares

    last: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def evaluate(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if (key := point.tobytes()) not in last:
            last.clear()
            last[key] = differences(equations, point)
        return last[key]

    point = np.zeros(count)
    for _ in range(12):
        residuals, jacobian = evaluate(point)
        if not (finite := np.isfinite(jacobian).all(axis=1)).all():
            raise InputError(
                f"design: No value could be found for {names[np.argmin(finite)]}. "
                "State more of the design's pressures and flows."
            )
        weights = 1 / np.maximum(np.abs(jacobian).max(axis=1), 1e-300)
        if np.all(np.abs(weights * residuals) < 1e-3 * _BALANCED):
            break
        step = least_squares(
            lambda x, w, origin: w * evaluate(origin + x)[0],
            np.zeros(count),
            lambda x, w, origin: w[:, None] * evaluate(origin + x)[1],
            args=(weights, point),
            max_nfev=8,
            xtol=1e-13,
            gtol=1e-14,
        )
        point = point + step.x
    residuals, jacobian = evaluate(point)
    return point, weights * residuals, weights[:, None] * jacobian


def _check_determined(jacobian: np.ndarray, unknowns: list[str], hardware: list[str]) -> None:
    if (missing := jacobian.shape[1] - jacobian.shape[0]) <= 0:
        singular = np.linalg.svdvals(jacobian)
        if singular[-1] > 1e-9 * singular[0]:
            return
    free = np.linalg.norm(np.linalg.svd(jacobian)[2][-max(missing, 1) :], axis=0)
    loose = sorted(hardware or unknowns, key=lambda path: -free[unknowns.index(path)])[: max(missing, 1) + 2]
    raise InputError(
        f"design: Nothing fixes {', '.join(path.replace('._', '.') for path in loose)}. "
        f"Give {max(missing, 1)} more of these, or as many more design pressures, flows or speeds."
    )


def _unbalanced(residuals: np.ndarray, names: list[str], surplus: int) -> InputError:
    worst = [names[index] for index in np.argsort(-np.abs(residuals))[:3]]
    remedy = "Check the sizes and pressures there, and their units."
    if surplus > 0:
        remedy = f"It has {surplus} more figures than hardware to size."
    return InputError(
        f"design: The design point cannot balance; furthest off are {', '.join(worst)}. {remedy}"
    )
