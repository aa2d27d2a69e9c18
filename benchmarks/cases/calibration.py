"""Twenty parameters of `gas_generator`, each up to 3% off, from the noisy logs of whole firings.

The peer is SciPy's `least_squares` with forward differences around `solve_ivp`, at lrejax's tolerance and
step. It is told each firing's timing and conditions, which lrejax fits, and it estimates no errors. It runs
in full on lrejax's compiled equations and their exact Jacobian. On equations written in Python a whole fit
takes most of an hour, so that row is one timed solve times the same count of solves.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from peers.by_hand import VARIED, ByHand, python_ops
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares
from timing import draw, median_time, row, timed

import lrejax
from lrejax.simulation.firing import arguments_at, firing_model
from lrejax.simulation.forcing import Layout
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


class Peer:
    """The sensors' true readings by `solve_ivp`, for the free parameters and a tank pressure."""

    def __init__(self, engine):
        design, self.solves = engine.design, 0
        self.times, self.sensors = design.times, list(design.sensors.values())
        layout = Layout(tuple(design.parameters), tuple(engine.schedules), (), 0)
        self.model = model = firing_model(design, layout)
        places, paths = tuple(np.transpose(model.system.pattern)), tuple(s.path for s in self.sensors)

        def drive(vector):
            unit = engine.unflatten([*FREE, "ox_tank.pressure"], vector)
            return layout.drive(unit.parameters, unit.schedules, ())

        def rates(t, y, vector):
            return model.system(y[:, None], arguments_at(drive(vector), t[None]))[:, 0]

        def jacobian(t, y, vector):
            entries = model.system.linearize(y[:, None], arguments_at(drive(vector), t[None]))[1].entries
            return jnp.zeros((len(y), len(y))).at[places].set(jnp.concatenate(entries))

        def read(states, vector):
            values = model.reader(paths)(
                jnp.ones(states.shape[1]), *states, *arguments_at(drive(vector), self.times)
            )
            return lagged(self.times, jnp.stack(values, axis=1), np.array([s.lag for s in self.sensors]))

        self.first = jax.jit(lambda vector: model.first_state(drive(vector), jnp.zeros(()), "rest")[0])
        self.rates, self.jacobian, self.read = map(jax.jit, (rates, jacobian, read))

    def __call__(self, method, vector):
        self.solves += 1
        f, jac = (
            lambda t, y, g=g: np.asarray(g(np.float64(t), y, vector)) for g in (self.rates, self.jacobian)
        )
        options = {"jac": jac, "t_eval": self.times, "rtol": TOLERANCE, "atol": TOLERANCE * self.model.floor}
        solution = solve_ivp(f, self.times[[0, -1]], np.asarray(self.first(vector)), method, **options)
        return np.asarray(self.read(solution.y, vector))

    def fit(self, method, start, runs, pressures):
        logs = [run.to_pandas()[[sensor.name for sensor in self.sensors]].to_numpy() for run in runs]
        noise = np.array([sensor.noise for sensor in self.sensors])

        def residuals(shares):
            readings = [self(method, np.append(shares * start, pressure)) for pressure in pressures]
            return np.nan_to_num((np.array(readings) - logs) / noise).ravel()

        return least_squares(residuals, np.ones(start.size), diff_step=STEP, ftol=1e-3, xtol=1e-4).x * start


def by_hand_seconds(engine):
    model, varied = ByHand(engine, python_ops(engine)), engine.flatten(VARIED)[0].tolist()
    times, floor = engine.design.times, 0.1 * model.scales(engine, model.states)
    options = {"t_eval": times, "rtol": TOLERANCE, "atol": TOLERANCE * floor}
    first = model.at_rest(varied)
    return timed(
        lambda: (
            solve_ivp(lambda t, y: model(t, y.tolist(), varied), times[[0, -1]], first, "LSODA", **options).y
        )
    )[0]


def run(quick):
    engine, pressures = lrejax.load_engine("gas_generator"), [0.42e6, 0.48e6][: 1 if quick else 2]
    truth, start = draw(engine, FREE, 1, 0.03)[0], np.asarray(engine.flatten(FREE)[0])
    runs = list(make_logs(engine.unflatten(FREE, truth), pressures))

    def ours():
        return np.array(
            [(e.value, e.error) for e in lrejax.calibrate(engine, runs, free=FREE).estimates[: len(FREE)]]
        ).T

    first_seconds, (values, errors) = timed(ours)
    seconds = median_time(ours, 1 if quick else 3)

    peer, vector = Peer(engine), np.append(start, pressures[0])
    peer("LSODA", vector)
    _, method = min((timed(functools.partial(peer, name, vector))[0], name) for name in ("LSODA", "BDF"))
    peer.solves = 0
    peer_seconds, peer_values = timed(lambda: peer.fit(method, start, runs, pressures))
    error, peer_error, error_before = (
        np.sqrt(np.mean((x / truth - 1) ** 2)) for x in (values, peer_values, start)
    )
    assert error < error_before / 2 and peer_error < error_before
    more = {
        "parameters": len(FREE),
        "error": error,
        "peer_error": peer_error,
        "error_before": error_before,
        "largest_miss_in_errors": np.abs((values - truth) / errors).max(),
        "peer_solves": peer.solves,
    }
    peers = {
        f"SciPy least_squares, {method}, compiled equations": peer_seconds,
        "SciPy least_squares, LSODA, Python (projected)": peer.solves * by_hand_seconds(engine),
    }
    return [
        row("calibration", name, seconds, x, first_seconds - seconds, **more) for name, x in peers.items()
    ]
