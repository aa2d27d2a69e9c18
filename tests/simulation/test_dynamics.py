"""The equations in other hands: stock solvers, SciPy, differences and closed forms."""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import optimistix
import pytest
from numpyro.infer.util import potential_energy
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import lrejax

INPUTS = {"ox_valve.command": 0.8}
TIMES = np.linspace(2, 2.5, 11)


@pytest.fixture(scope="module")
def engine():
    return lrejax.load_engine("pressure_fed")


@pytest.fixture(scope="module")
def model(engine):
    return lrejax.dynamics(engine)


@pytest.fixture(scope="module")
def y(engine, model):
    return model.state(lrejax.steady(engine))


def by_scipy(model, y, inputs):
    rates = jax.jit(lambda t, y: model.vector_field(t, y, inputs))
    return solve_ivp(rates, TIMES[[0, -1]], y, "LSODA", TIMES, rtol=1e-8, atol=1e-10).y.T


def test_a_state_times_its_scales_is_si(engine, model, y):
    flow = model.states.index("ox_line.flow")
    assert (y * model.scales)[flow] == pytest.approx(engine.design.point["ox_line.flow"])
    assert model.outputs(2.0, y)["thrust"] == pytest.approx(engine.design.point["thrust"])
    assert len(repr(model)) < 60


def test_a_step_diffrax_and_scipy_agree(model, y):
    control, term = diffrax.PIDController(1e-6, 1e-6), diffrax.ODETerm(model.vector_field)
    stock = diffrax.diffeqsolve(
        term, diffrax.Kvaerno5(), 2.0, 2.5, None, y, INPUTS, stepsize_controller=control
    )
    expected = by_scipy(model, y, INPUTS)[-1]
    assert np.abs(expected - y).max() > 0.1
    np.testing.assert_allclose(stock.ys[0], expected, atol=1e-5)
    np.testing.assert_allclose(model.step(2.0, y, INPUTS, 0.5), expected, atol=1e-5)


def test_optimistix_finds_the_steady_point(engine, model):
    changed = engine.set(INPUTS)
    expected = model.state(lrejax.steady(changed))
    root = optimistix.root_find(model.residual, optimistix.Newton(1e-9, 1e-9), model.guess, INPUTS)
    np.testing.assert_allclose(root.value, expected, atol=1e-9)
    solver = optimistix.Dogleg(1e-9, 1e-9)
    np.testing.assert_allclose(model.state(lrejax.steady(changed, solver=solver)), expected, atol=1e-9)
    with pytest.raises(lrejax.SolveError):
        lrejax.steady(engine.set({"ox_tank.pressure": "2 bar"}), solver=solver)


def test_the_linear_model_predicts_a_small_step(model, y):
    a, b, c, d = model.linearize(2.0, y, {"ox_valve.command": 1.0}, outputs=["thrust"])
    joined = np.block([[a, b], [np.zeros((1, len(y) + 1))]])
    predicted = -1e-3 * (c @ expm(0.02 * joined)[:-1, -1] + d[:, 0])
    nudged = {"ox_valve.command": 1 - 1e-3}
    thrusts = [
        model.outputs(2.0, x, nudged)["thrust"] for x in (y, model.step(2.0, y, nudged, 0.02, tolerance=1e-8))
    ]
    assert thrusts[1] - thrusts[0] == pytest.approx(float(predicted[0]), rel=0.02)


def test_a_firing_goes_on_from_any_of_its_states_under_its_schedules(engine, model):
    whole = lrejax.simulate(engine)
    later = lrejax.simulate(engine, whole.time + 0.4, start=model.state(whole)[40])
    np.testing.assert_allclose(later["thrust"][:-40], whole["thrust"][40:], atol=0.2)
    np.testing.assert_allclose(model.state("rest"), model.state(whole)[0])


def test_a_stock_solver_follows_a_feedback_law(engine, model, y):
    pressure = model.states.index("chamber.pressure")
    inputs = {"ox_valve.command": lambda t, y: 1.5 - y[pressure] + 0.1 * jnp.sin(20 * t)}
    firing = lrejax.simulate(engine, TIMES, start=y, inputs=inputs, solver=diffrax.Kvaerno5(), tolerance=1e-5)
    expected = by_scipy(model, y, inputs)
    np.testing.assert_allclose(model.state(firing), expected, atol=1e-4)
    commands = 1.5 - expected[:, pressure] + 0.1 * np.sin(20 * TIMES)
    np.testing.assert_allclose(firing["ox_valve.command"], commands, atol=1e-4)
    with pytest.raises(lrejax.SolveError, match=r"ox_valve\.command must be"):
        lrejax.simulate(
            engine, TIMES, start=0.4 * y, inputs=inputs, solver=diffrax.Kvaerno5(), tolerance=1e-5
        )


def test_a_closed_loop_has_the_gradient_of_differences(model, y):
    pressure = model.states.index("chamber.pressure")

    def cost(gain):
        def advance(y, t):
            command = 0.5 + gain * (0.8 - y[pressure])
            return model.step(t, y, {"ox_valve.command": command}, 0.001, tolerance=1e-7), y[pressure]

        return jnp.mean((jax.lax.scan(advance, y, 2 + 0.001 * np.arange(1000))[1] - 0.8) ** 2)

    below, (_, slope), above = map(jax.jit(jax.value_and_grad(cost)), (0.999, 1.0, 1.001))
    np.testing.assert_allclose(slope, (above[0] - below[0]) / 0.002, rtol=1e-4)


def test_a_failed_step_raises_or_leaves_the_other_members_alone(model, y):
    with pytest.raises(lrejax.SolveError):
        model.step(2.0, y * np.nan, INPUTS, 0.01)
    commands = jnp.array([0.8, 1.5])
    states = jax.vmap(lambda command: model.step(2.0, y, {"ox_valve.command": command}, 0.5))(commands)
    np.testing.assert_allclose(states[0], model.step(2.0, y, INPUTS, 0.5), atol=1e-9)
    assert np.isnan(states[1]).all()


def test_a_failed_state_leaves_a_shared_gradient_of_the_outputs_alone(model, y):
    def thrust(area, states):
        read = jax.vmap(lambda y: model.outputs(2.0, y, {"nozzle.throat_area": area}, ["thrust"]))(states)
        return jnp.nansum(read["thrust"])

    slopes = [float(jax.grad(thrust)(220e-6, jnp.stack([y, y * x]))) for x in (1, np.nan)]
    assert slopes[0] > 0 and slopes[1] == pytest.approx(slopes[0] / 2)


def test_a_linear_model_has_a_row_for_each_output_that_is_named(model, y):
    _, _, c, _ = model.linearize(2.0, y, outputs=["thrust", "nozzle.thrust", "thrust"])
    assert len(c) == 3 and np.array_equal(c[0], c[2])


def test_numpyro_rejects_a_first_draw_for_which_a_step_fails(model, y):
    def stepped():
        model.step(2.0, y, {"ox_valve.command": numpyro.sample("u", numpyro.distributions.Normal())}, 0.1)

    energies = [potential_energy(stepped, (), {}, {"u": jnp.array(u)}) for u in (0.5, 1.5)]
    assert np.isfinite(energies[0]) and energies[1] == np.inf


def test_what_cannot_work_is_refused(engine, model, y):
    refusals = {
        "vector of": lambda: model.vector_field(2.0, y[1:]),
        "Nearest": lambda: model.step(2.0, y, {"ox_valve.comand": 1.0}, 0.1),
        "adaptive": lambda: lrejax.simulate(engine, solver=diffrax.Euler()),
        "root finder": lambda: lrejax.steady(engine, solver="newton"),
        "as a list": lambda: model.outputs(2.0, y, paths="thrust"),
        "dictionary": lambda: model.step(2.0, y, np.ones(2), 0.1),
        "one number of seconds": lambda: model.step(2.0, y, INPUTS, np.ones(2)),
        "takes one value": lambda: lrejax.steady(engine, hold={"thrust": np.ones(2)}),
        "constant": lambda: model.residual(y, {"ox_valve.command": lambda t, y: 1.0}),
        "switches": lambda: lrejax.simulate(lrejax.load_engine("pressurization"), solver=diffrax.Tsit5()),
    }
    for words, call in refusals.items():
        with pytest.raises(lrejax.InputError, match=words):
            call()
