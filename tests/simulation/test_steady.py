import jax
import jax.numpy as jnp
import numpy as np
import pytest
from peers.by_hand import VARIED

import lrejax
from lrejax import Outcome
from lrejax.engine.catalog import engine_text

LANES = 8


@pytest.fixture(scope="module")
def engine():
    return lrejax.load_engine("gas_generator")


@pytest.fixture(scope="module")
def solve(engine):
    """Steady points, one for each set of changes, from one compilation."""
    compiled = jax.jit(jax.vmap(lambda parameters: lrejax.steady(engine.set(parameters))))

    def solve(*changes):
        padded = [*changes, *[{}] * (LANES - len(changes))]
        return jax.device_get(
            compiled(
                {
                    path: np.array([row.get(path, x) for row in padded], float)
                    for path, x in engine.parameters.items()
                }
            )
        )

    return solve


def test_the_network_agrees_with_the_hand_written_casadi_model(engine, solve):
    casadi_model = pytest.importorskip("peers.casadi_model")
    draws = np.array(engine.flatten(VARIED)[0]) * np.random.default_rng(0).uniform(
        0.9, 1.1, (LANES, len(VARIED))
    )
    points, peer = (
        solve(*(dict(zip(VARIED, draw, strict=True)) for draw in draws)),
        casadi_model.Steady(engine),
    )
    for member, draw in enumerate(draws):
        for state, value in peer.solve(draw).items():
            assert points[state.replace("._", ".")][member] == pytest.approx(value, rel=1e-6), state


def test_a_cavitating_venturi_ignores_the_pressure_downstream(engine, solve):
    points = solve({}, {"ox_injector.area": 1.1 * engine["ox_injector.area"]})
    assert points["ox_manifold.pressure"][1] < points["ox_manifold.pressure"][0] - 1e5
    assert points["ox_venturi.flow"][1] == pytest.approx(points["ox_venturi.flow"][0], rel=1e-6)


def test_each_failure_has_its_own_status_and_leaves_the_others_untouched(solve):
    points = solve({}, {"turbine.efficiency": 0.1}, {"turbine.efficiency": 1.3}, {"ox_pump.head": np.nan})
    assert points.status.ok.tolist() == [True, False, False, False, True, True, True, True]
    assert "shaft" in points.status.message[1]
    assert points.status.message[2] == "turbine.efficiency must be above 0 and at most 1."
    assert points.status.outcome[3] == Outcome.BAD_PARAMETER
    assert np.isnan(points["thrust"][1:4]).all()
    np.testing.assert_allclose(points["thrust"][4:], 49e3, rtol=1e-9)


def test_an_engine_of_a_thousandth_of_the_flow_converges_as_well(solve, tmp_path):
    text = (
        engine_text("gas_generator")
        .replace('"49 kN"', '"49 N"')
        .replace('"1 W/K"', '"1 mW/K"')
        .replace('"0.2 W/K"', '"0.2 mW/K"')
    )
    (tmp_path / "tiny.toml").write_text(text)
    tiny = lrejax.steady(
        lrejax.load_engine(tmp_path / "tiny.toml").set({"turbine.efficiency": 0.5}), outputs=["thrust"]
    )
    assert 1000 * tiny["thrust"] == pytest.approx(solve({"turbine.efficiency": 0.5})["thrust"][0], rel=1e-5)


@pytest.fixture(scope="module")
def small():
    return lrejax.load_engine("pressure_fed")


def test_a_failure_outside_jit_raises(small):
    with pytest.raises(lrejax.SolveError, match=r"fuel_injector would flow backward|fuel_"):
        lrejax.steady(small.set({"fuel_tank.pressure": "2 bar"}))


def test_holds_free_their_controls(small):
    held = lrejax.steady(small, hold={"thrust": "100 lbf", "mixture_ratio": 3.0})
    again = lrejax.steady(
        small.set({path: held[path] for path in ("ox_tank.pressure", "fuel_tank.pressure")})
    )
    assert (again["thrust"], again["mixture_ratio"]) == pytest.approx((444.822, 3.0), rel=1e-5)
    with pytest.raises(lrejax.InputError, match="can hold: thrust, mixture_ratio"):
        lrejax.steady(small, hold={"chamber.pressure": 1e6})


def test_masking_by_status_leaves_a_shared_parameters_gradient_finite_and_right(small):
    def total(efficiency, pressures):
        def thrust(pressure):
            point = lrejax.steady(
                small.set({"chamber.efficiency": efficiency, "ox_tank.pressure": pressure}),
                outputs=["thrust"],
            )
            return jnp.where(point.status.ok, point["thrust"], 0)

        return jax.vmap(thrust)(pressures).sum()

    pressures = np.array([40e5, 42e5, np.nan, 44e5, -1, 46e5, 48e5, 50e5])
    compiled = jax.jit(jax.value_and_grad(total, (0, 1)))

    def both(*arguments):
        return jax.device_get(compiled(*arguments))

    _, (shared, own) = both(0.9, pressures)
    assert shared == pytest.approx(
        (both(0.9 + 1e-5, pressures)[0] - both(0.9 - 1e-5, pressures)[0]) / 2e-5, rel=1e-6
    )
    assert (own != 0).tolist() == (pressures > 0).tolist()
    assert np.isfinite(own).all()
