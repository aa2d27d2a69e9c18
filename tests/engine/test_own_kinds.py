"""A user's own components: redefined, holding arrays and networks, or trimming a valve."""

import gc
import weakref

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lrejax
from lrejax.components import KINDS, Branch, Component, output, sized, trainable
from lrejax.engine import caching
from lrejax.simulation.steady import steady_model

# Liquid from a tank through two restrictions, with a closed form where both are linear.
BENCH = """
propellants = { oxidizer = "LOX", fuel = "ethanol" }
[components]
tank = { kind = "tank", propellant = "fuel", pressure = "11 bar" }
ambient = { pressure = "1 bar" }
first = { kind = "linear", inlet = "tank", outlet = "duct" }
duct = { kind = "volume" }
second = { inlet = "duct", outlet = "ambient", %s }
%s
[design]
flow = 0.4
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in ("linear", "own"):
        monkeypatch.setitem(KINDS, name, Branch)

    class Linear(Branch, kind="linear"):
        conductance = sized("kg/(s*Pa)", "Flow per pressure drop")

        def estimate(self, flow):
            return {"conductance": flow / self.pressure_drop}

        @output("kg/s")
        def flow(self):
            return self.conductance * self.pressure_drop

    def load(second='kind = "own"', more=""):

        (tmp_path / "bench.toml").write_text(BENCH % (second, more))
        return lrejax.load_engine(tmp_path / "bench.toml")

    return load


def test_a_redefined_class_or_a_changed_one_gives_its_new_equations(load):
    for conductance in (1e-6, 3e-6):

        class Own(Branch, kind="own"):
            constant = conductance

            @output("kg/s")
            def flow(self):
                return self.constant * self.pressure_drop

        assert lrejax.steady(load())["duct.pressure"] == pytest.approx(1e5 + 0.4 / conductance, rel=1e-5)
    Own.constant = 2e-6
    assert load().design.point["duct.pressure"] == pytest.approx(1e5 + 0.4 / 2e-6, rel=1e-5)


def test_a_users_class_replaces_a_built_in_kind_in_a_file_that_was_loaded_before(load):
    before = lrejax.load_engine("pressure_fed")
    assert lrejax.load_engine("pressure_fed").design is before.design
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(KINDS, "valve", KINDS["valve"])

        class Half(KINDS["valve"], kind="valve"):
            opening = property(lambda valve: valve.position / 2)

        assert (
            lrejax.load_engine("pressure_fed").design.point["thrust"] < 0.97 * before.design.point["thrust"]
        )
    assert lrejax.load_engine("pressure_fed").design.point == before.design.point


def test_arrays_and_networks_are_leaves_that_change_results_and_have_gradients(load, tmp_path):
    features = np.array([0.3, -0.7])

    class Own(Branch, kind="own"):
        network = eqx.nn.MLP(2, "scalar", 3, 1, jnp.tanh, key=jax.random.key(0))
        shares = trainable([0.25, 0.5], "Of two paths")

        @output("kg/s")
        def flow(self):
            return 1e-6 * self.shares.sum() * jnp.exp(self.network(features)) * self.pressure_drop

    def closed_form(unit):
        second = 1e-6 * unit["second.shares"].sum() * jnp.exp(unit["second.network"](features))
        return 10e5 / (1 / unit["first.conductance"] + 1 / second)

    def settled(unit):
        return lrejax.steady(unit, outputs=["second.flow"])["second.flow"]

    def fired(unit):
        return lrejax.simulate(unit, [1.0], outputs=["second.flow"], tolerance=1e-7)["second.flow"][0]

    other = eqx.nn.MLP(2, "scalar", 3, 1, jnp.tanh, key=jax.random.key(1))
    engine = load().set({"second.network": other, "second.shares": [0.5, 1.0]})
    expected, slopes = eqx.filter_value_and_grad(closed_form)(engine)
    for function in (settled, fired):
        value, found = eqx.filter_value_and_grad(function)(engine)
        assert value == pytest.approx(float(expected), rel=1e-5)
        for one, right in zip(*map(jax.tree.leaves, (found.arrays, slopes.arrays)), strict=True):
            np.testing.assert_allclose(one, right, rtol=1e-4)
    with pytest.raises(lrejax.InputError, match="same structure"):
        engine.set({"second.network": eqx.nn.MLP(2, "scalar", 3, 1, jnp.sin, key=jax.random.key(1))})
    with pytest.raises(lrejax.InputError, match="tree_serialise_leaves"):
        engine.save(tmp_path / "trained.toml")


def test_any_component_with_a_trim_can_be_a_valves_controller(load):
    class Own(Component, kind="own"):
        @output("")
        def trim(self):
            return -0.25

    engine = load('kind = "valve", area = 2e-5, controller = "bias"', 'bias = { kind = "own" }')
    assert engine.design.point["second.position"] == pytest.approx(0.75)


def test_a_firing_has_the_hessian_of_its_closed_form(load):
    engine = load('kind = "linear", conductance = 1e-6')

    def fired(x):
        unit = engine.set({"first.conductance": 1e-6 * x[0], "second.conductance": 1e-6 * x[1]})
        return lrejax.simulate(unit, [1.0], outputs=["second.flow"], tolerance=1e-7)["second.flow"][0]

    x = jnp.array([0.7, 1.2])
    np.testing.assert_allclose(jax.hessian(fired)(x), jax.hessian(lambda x: 1 / (1 / x).sum())(x), rtol=1e-4)


def test_what_was_made_for_an_engine_leaves_memory_once_enough_others_have_been_used(load):
    engine = load('kind = "linear", conductance = 1e-6')
    model = weakref.ref(steady_model(engine.design, ()))
    assert steady_model(engine.design, ()) is model()
    for other in range(caching.MOST_DESIGNS):
        caching.per_design(str)(other)
    gc.collect()
    assert model() is None


def test_formulas_that_need_each_other_are_named_even_through_an_override(load):
    class Own(KINDS["linear"], kind="own"):
        @output("kg/s")
        def flow(self):
            return super().flow * (1 + self.swirl)

        @output("")
        def swirl(self):
            return 0.1 * self.flow

    with pytest.raises(lrejax.InputError, match=r"second.flow needs second.swirl, which needs second.flow"):
        load()
