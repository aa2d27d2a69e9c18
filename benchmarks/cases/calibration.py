"""Twenty parameters of `gas_generator`, each up to 3% off, from the noisy logs of whole firings.

The peer is SciPy's `least_squares` with forward differences around `solve_ivp` (LSODA), at lrejax's tolerance
and step. It is told each firing's timing and conditions, which lrejax fits, and it estimates no errors. It
runs in full on the hand-written equations in CasADi, with their exact Jacobian. On the same equations in
plain Python a fit takes half an hour, so that row is one timed solve times the same count of solves.
"""

import dataclasses

import casadi as ca
import jax
import jax.numpy as jnp
import numpy as np
from peers.by_hand import VARIED, ByHand, python_ops
from peers.casadi_model import Transient
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares
from timing import draw, median_time, row, timed

import lrejax
from lrejax.simulation.equations import firing_model
from lrejax.simulation.forcing import Layout, arguments_at
from lrejax.simulation.sensing import lagged

FREE = [path for path in VARIED if not path.endswith(("tank.pressure", "valve.area"))]
TOLERANCE, STEP = 1e-5, 2e-3


def make_logs(unit, pressures):
    for seed, pressure in enumerate(pressures):
        fired = unit.set({"ox_tank.pressure": pressure})
        run = lrejax.measure(fired, lrejax.simulate(fired), key=jax.random.key(seed))
        time = run["thrust"].time
        tank = lrejax.Channel("ox_tank.pressure", time, np.full(time.size, pressure), "Pa", gauge=False)
        yield dataclasses.replace(run, name=f"firing {seed}", channels=run.channels | {tank.name: tank})


def as_numpy(function):
    """A CasADi function of a time, a state and the varied parameters, without CasADi's cost of a call."""
    arguments = [np.zeros(function.nnz_in(place)) for place in range(3)]
    result, (buffer, evaluate) = np.zeros(function.size_out(0)[::-1]), function.buffer()
    for place, argument in enumerate(arguments):
        buffer.set_arg(place, memoryview(argument))
    buffer.set_res(0, memoryview(result.ravel()))

    def call(time, state, varied, _alive=buffer):
        arguments[0][0], arguments[1][:], arguments[2][:] = time, state, varied
        evaluate()
        return result.T.squeeze().copy()

    return call


class Peer:
    """States come from `solve_ivp`, and lrejax's compiled formulas turn them into the sensors' readings."""

    def __init__(self, engine):
        design, transient = engine.design, Transient(engine)
        self.times, self.sensors, self.solves = design.times, list(design.sensors.values()), 0
        self.by_hand, self.scales = ByHand(engine, python_ops(engine)), transient.scales
        self.nominal = {path: float(engine[path]) for path in VARIED}
        time, state, varied, rates = (transient.problem[key] for key in ("t", "x", "p", "ode"))
        none = ca.SX(0, 1)
        jacobian = ca.densify(transient.options["cache"]["jacF"](time, state, none, varied, 0)[0])
        self.rates, self.jacobian = (
            as_numpy(ca.Function("f", [time, state, varied], [x])) for x in (rates, jacobian)
        )
        layout = Layout(tuple(design.parameters), tuple(engine.schedules), (), 0)
        reader, _ = firing_model(design, layout).reader(tuple(sensor.path for sensor in self.sensors), True)

        @jax.jit
        def read(states, varied):
            # The states of an unlit chamber, which the hand-written equations lack, stay at zero.
            known = dict(zip(self.by_hand.states, states, strict=True))
            states = jnp.stack([known.get(path, 0 * states[0]) for path in design.network.states])
            unit = engine.unflatten(VARIED, varied)
            arguments = arguments_at(layout.drive(unit.parameters, unit.schedules, ()), self.times)
            values = jnp.stack(reader(jnp.ones(self.times.size), states, *arguments), axis=1)
            return lagged(self.times, values, np.array([sensor.lag for sensor in self.sensors]))

        self.read = read

    def solve(self, rates, jacobian, varied):
        first = self.by_hand.at_rest(varied.tolist()) / self.scales
        options = {"t_eval": self.times, "rtol": TOLERANCE, "atol": 0.1 * TOLERANCE, "args": (varied,)}
        return (
            solve_ivp(rates, self.times[[0, -1]], first, "LSODA", jac=jacobian, **options).y
            * self.scales[:, None]
        )

    def in_python(self):
        def rates(time, state, varied):
            return self.by_hand(time, (state * self.scales).tolist(), varied.tolist()) / self.scales

        return self.solve(rates, None, np.array(list(self.nominal.values())))

    def readings(self, values, pressure):
        self.solves += 1
        changes = dict(zip(FREE, values, strict=True)) | {"ox_tank.pressure": pressure}
        varied = np.array(list((self.nominal | changes).values()))
        return np.asarray(self.read(self.solve(self.rates, self.jacobian, varied), varied))

    def fit(self, start, runs, pressures):
        """It allows for each sensor's stated bias, and leaves out readings near the end of a range."""
        logs = np.array([run.to_pandas()[[sensor.name for sensor in self.sensors]] for run in runs])
        noise, low = np.array([(sensor.noise, sensor.low) for sensor in self.sensors]).T
        logs[logs < low + 10 * noise] = np.nan
        bias, counts = (
            np.array([sensor.bias for sensor in self.sensors]),
            np.isfinite(logs).sum(axis=1, keepdims=True),
        )
        shrinkage = 1 - 1 / np.sqrt(1 + counts * (bias / noise) ** 2)

        def residuals(shares):
            errors = (
                np.array([self.readings(shares * start, pressure) for pressure in pressures]) - logs
            ) / noise
            return np.nan_to_num(errors - shrinkage * np.nanmean(errors, axis=1, keepdims=True)).ravel()

        return least_squares(residuals, np.ones(start.size), diff_step=STEP, ftol=1e-3, xtol=1e-4).x * start


def run(quick):
    engine, pressures = lrejax.load_engine("gas_generator"), [0.42e6, 0.48e6][: 1 if quick else 2]
    truth, start = draw(engine, FREE, 1, 0.03)[0], np.asarray(engine.flatten(FREE)[0])
    runs = list(make_logs(engine.unflatten(FREE, truth), pressures))

    def ours(**options):
        estimates = lrejax.calibrate(engine, runs, free=FREE, **options).estimates[: len(FREE)]
        return np.array([(estimate.value, estimate.error) for estimate in estimates]).T

    def error(values):
        return np.sqrt(np.mean((values / truth - 1) ** 2))

    # Like the peer, this trusts the equations. The default allows for their error too.
    first_seconds, (values, errors) = timed(lambda: ours(model_error=0.0))
    seconds = median_time(lambda: ours(model_error=0.0), 1 if quick else 3)
    default_seconds, (default_values, default_errors) = timed(ours)

    peer = Peer(engine)
    peer.readings(start, pressures[0])
    peer_seconds, peer_values = timed(lambda: peer.fit(start, runs, pressures))
    more = {
        "error_before": error(start),
        "error": error(values),
        "peer_error": error(peer_values),
        "largest_miss_in_sigmas": np.abs((values - truth) / errors).max(),
        "largest_difference_in_sigmas": np.abs((values - peer_values) / errors).max(),
        "default_seconds": default_seconds,
        "default_error": error(default_values),
        "default_largest_miss_in_sigmas": np.abs((default_values - truth) / default_errors).max(),
        "peer_solves": peer.solves - 1,
    }
    peers = {
        "SciPy least_squares, CasADi's equations": peer_seconds,
        "SciPy least_squares, plain Python (projected)": more["peer_solves"] * timed(peer.in_python)[0],
    }
    rows = [
        row("calibration", name, seconds, x, first_seconds - seconds, **more) for name, x in peers.items()
    ]
    assert more["largest_miss_in_sigmas"] < 4 and more["largest_difference_in_sigmas"] < 4, rows
    return rows
