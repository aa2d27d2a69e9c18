"""Functions among the inputs, on a feed line that compiles quickly."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lrejax

LINE = """format = 1
[propellants]
oxidizer = "N2O"
fuel = "ethanol"
[components]
tank = { kind = "tank", propellant = "fuel", pressure = "10 bar" }
pipe = { kind = "line", inlet = "tank", outlet = "duct", area = "9 mm^2" }
duct = { kind = "volume" }
plate = { kind = "orifice", inlet = "duct", outlet = "ambient", area = "4 mm^2" }
limit = { kind = "redline", measured = "duct.pressure", high = "15 bar" }
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("feedback") / "line.toml"
    path.write_text(LINE)
    return lrejax.dynamics(lrejax.load_engine(path))


def test_a_law_sees_a_change_to_a_variable_that_it_reads(model):
    setting, flow = {}, model.states.index("pipe.flow")
    inputs = {"tank.pressure": lambda t, y: setting["pressure"]}
    for pressure in (8e5, 12e5):
        setting["pressure"] = pressure
        expected = np.sqrt((pressure - 101325) / (10e5 - 101325))
        assert model.step(0.0, model.guess, inputs, 1.0)[flow] == pytest.approx(expected, rel=1e-3)


def test_members_that_end_early_leave_the_gradient_of_a_shared_law_alone(model):
    def member(gain, area, rise):
        law = {"tank.pressure": lambda t, y: 1e6 * (gain - 0.1 * jnp.sin(y[1])) + rise * t}
        engine, paths = model.engine.set({"plate.area": area}), ["pipe.flow", "tank.pressure"]
        firing = lrejax.simulate(
            engine, [0.0, 0.01, 0.02, 0.5], start=model.guess, inputs=law, outputs=paths, tolerance=1e-7
        )
        return jnp.nansum(firing["pipe.flow"] * firing["tank.pressure"]), firing.status.outcome

    def total(gain):
        areas, rises = 4e-6 * np.array([1, np.nan, 1, 1, 1.5]), np.array([0, 0, 6e6, -2e7, 0])
        values, outcomes = jax.vmap(member, (None, 0, 0))(gain, areas, rises)
        return values.sum(), outcomes

    both = jax.jit(jax.value_and_grad(total, has_aux=True))
    ((below, _), _), ((_, outcomes), slope), ((above, _), _) = map(both, (1.099, 1.1, 1.101))
    assert np.minimum(outcomes, 2).tolist() == [0, 2, 1, 2, 0]
    np.testing.assert_allclose(slope, (above - below) / 0.002, rtol=1e-3, equal_nan=False)
