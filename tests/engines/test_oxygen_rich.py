import jax
import numpy as np
import pytest

import lrejax
from lrejax.engine.fault_library import fault_library

COMMANDS = (0.5, 0.65, 0.8, 1.0, 1.05)

# A fault's size, what it raises and what it lowers. The regulator holds the preburner's fuel flow, so
# whatever costs oxygen makes the preburner hotter.
EFFECTS = {
    # Less back pressure gives the turbine a higher pressure ratio.
    "nozzle.throat_erosion": (0.2, "shaft.speed flow thrust", "chamber.pressure"),
    # So do narrower nozzles.
    "turbine.blockage": (0.1, "preburner.pressure turbine.pressure_drop shaft.speed", "mixture_ratio"),
    "nozzle.efficiency_loss": (0.05, "", "thrust specific_impulse"),
    "turbine.efficiency_loss": (0.2, "preburner.temperature", "shaft.speed thrust ox_valve.flow"),
    "turbine_leak.opens": (0.05, "turbine_leak.flow", "turbine.flow shaft.speed thrust"),
    "shaft.bearing_wear": (0.05, "preburner.temperature", "shaft.speed thrust"),
    "ox_boost_turbine.efficiency_loss": (0.2, "", "ox_boost_shaft.speed ox_suction.pressure mixture_ratio"),
    "fuel_boost_turbine.efficiency_loss": (
        0.2,
        "mixture_ratio",
        "fuel_boost_shaft.speed fuel_suction.pressure",
    ),
    "ox_pump.efficiency_loss": (0.1, "ox_discharge.temperature", "shaft.speed thrust"),
    "ox_pump.cavitation": (2.0, "shaft.speed preburner.temperature", "ox_valve.flow mixture_ratio"),
    "fuel_pump.head_loss": (0.1, "mixture_ratio jacket.temperature", "fuel_valve.flow"),
    "ox_line.blockage": (0.5, "", "ox_inlet.pressure ox_suction.pressure"),
    "ox_leak.opens": (0.05, "preburner.temperature", "ox_valve.flow specific_impulse"),
    "fuel_leak.opens": (0.05, "chamber.mixture_ratio", "fuel_valve.flow specific_impulse"),
    "gas_injector.blockage": (0.2, "gas_injector.pressure_drop", "shaft.speed thrust"),
    "gas_leak.opens": (0.05, "", "chamber.mixture_ratio specific_impulse"),
    "cooling_channels.blockage": (0.2, "jacket.wall_temperature mixture_ratio", "fuel_valve.flow"),
    # The leak is a way around the valve and the injector.
    "jacket_leak.opens": (0.1, "cooling_channels.flow", "fuel_valve.flow mixture_ratio"),
    "chamber.poor_combustion": (0.05, "shaft.speed", "chamber.temperature specific_impulse"),
    "preburner.poor_combustion": (0.05, "", "shaft.speed thrust"),
    "mixture_valve.blockage": (0.2, "mixture_ratio", "fuel_valve.flow"),
    "regulator.blockage": (0.1, "", "regulator.flow preburner.temperature thrust"),
    "regulator.weak_spring": (0.2, "", "regulator.flow thrust"),
    "kick_pump.head_loss": (0.3, "", "regulator.pressure_drop"),
}


@pytest.fixture(scope="module")
def engine():
    return lrejax.load_engine("oxygen_rich")


@pytest.fixture(scope="module")
def points(engine):
    """Steady points by name, from one batch."""
    library = fault_library(engine.design)
    cases = {"good": {}} | {
        command: {"regulator.command": command, "ambient.pressure": 0.0} for command in COMMANDS
    }
    for name, (size, _, _) in EFFECTS.items():
        fault = library[name]
        cases[name] = {fault.path: engine[fault.path] * (1 + size * fault.relative) + size * fault.absolute}
    engines = jax.tree.map(lambda *leaves: np.stack(leaves), *map(engine.set, cases.values()))
    found = jax.jit(jax.vmap(lrejax.steady))(engines)
    return {name: {path: float(found[path][row]) for path in found.paths} for row, name in enumerate(cases)}


@pytest.fixture(scope="module")
def firings(engine):
    """The nominal engine at sea level and in vacuum, and then fourteen with scatter."""
    draws = [lrejax.scatter(engine, jax.random.key(seed)) for seed in range(14)]
    engines = [engine, engine.set({"ambient.pressure": 0.0}), *draws]
    paths = ["thrust", "chamber.pressure", "chamber.mixture_ratio", "preburner.temperature", "shaft.speed"]
    paths += ["ox_injector.flow", "preburner_injector.flow", "fuel_injector.flow", "jacket.wall_temperature"]
    fire = jax.jit(jax.vmap(lambda one: lrejax.simulate(one, outputs=paths)))
    found = fire(jax.tree.map(lambda *leaves: np.stack(leaves), *engines))
    return {path: np.asarray(found[path]) for path in paths}


def at(seconds):
    return round(100 * seconds)


def test_it_has_the_figures_that_it_was_sized_to(points):
    good = points["good"]
    assert good["thrust"] == pytest.approx(1200e3)
    assert good["chamber.pressure"] == pytest.approx(18e6)
    assert good["mixture_ratio"] == pytest.approx(2.6)
    assert good["specific_impulse"] == pytest.approx(299.9, rel=2e-3)


def test_it_predicts_the_published_vacuum_performance(points):
    assert points[1.0]["thrust"] == pytest.approx(1340e3, rel=5e-3)
    assert points[1.0]["specific_impulse"] == pytest.approx(335, rel=5e-3)


def test_its_preburner_lies_between_those_of_the_nk_33_and_the_rd_170(points):
    assert 628 < points["good"]["preburner.temperature"] < 772
    assert 50 < points["good"]["preburner.mixture_ratio"] < 58


@pytest.mark.parametrize("command", COMMANDS)
def test_thrust_follows_its_command(points, command):
    assert points[command]["thrust"] / points[1.0]["thrust"] == pytest.approx(command, abs=0.01)
    assert points[command]["mixture_ratio"] == pytest.approx(2.6, rel=0.01)


def test_it_holds_thrust_and_mixture_ratio_over_the_published_range(engine):
    thrust, ratio = (np.ravel(x) for x in np.meshgrid([0.65 * 1200e3, 1.05 * 1200e3], [2.4, 2.8]))
    hold = jax.vmap(
        lambda *pair: lrejax.steady(engine, hold=dict(zip(engine.design.controls, pair, strict=True)))
    )
    found = jax.jit(hold)(thrust, ratio)
    np.testing.assert_allclose(found["thrust"], thrust, rtol=1e-7)
    np.testing.assert_allclose(found["mixture_ratio"], ratio, rtol=1e-7)
    assert np.all(found["mixture_valve.command"][:2] > found["mixture_valve.command"][2:])


@pytest.mark.parametrize("name", EFFECTS)
def test_a_fault_acts_as_physics_says(points, name):
    _, raised, lowered = EFFECTS[name]
    for path in raised.split():
        assert points[name][path] > 1.001 * points["good"][path], path
    for path in lowered.split():
        assert points[name][path] < 0.999 * points["good"][path], path


def test_the_regulator_rejects_a_change_in_its_pressure_drop(points):
    good, worn = points["good"], points["kick_pump.head_loss"]
    assert worn["regulator.pressure_drop"] < 0.6 * good["regulator.pressure_drop"]
    assert worn["regulator.flow"] == pytest.approx(good["regulator.flow"], rel=0.015)


def test_oxygen_leads_and_the_main_fuel_comes_last(firings):
    oxygen, preburner, main = (
        np.argmax(firings[f"{name}_injector.flow"] > 0.01, axis=1) for name in ("ox", "preburner", "fuel")
    )
    assert np.all((oxygen > 0) & (oxygen < preburner) & (preburner < main))


def test_every_start_reaches_mainstage_without_overheating_or_overshoot(firings):
    assert np.all(firings["preburner.temperature"] < 900)
    assert np.all(firings["jacket.wall_temperature"] < 850)
    for path in ("chamber.pressure", "shaft.speed"):
        settled = firings[path][:, at(4.9)]
        np.testing.assert_allclose(firings[path][:, at(3)], settled, rtol=5e-3)
        assert np.all(firings[path][:, : at(4.9)].max(axis=1) < 1.005 * settled)


def test_the_firing_settles_on_the_steady_points(firings, points):
    assert firings["thrust"][0, at(4.9)] == pytest.approx(points["good"]["thrust"], rel=1e-3)
    assert firings["thrust"][1, at(6.95)] == pytest.approx(points[0.65]["thrust"], rel=1e-3)


def test_it_shuts_down_rich_in_fuel(firings):
    # The NK-33 takes 0.8 s from 55% to a tenth of its chamber pressure.
    assert np.all(firings["chamber.pressure"][:, at(10.8) :] < 0.1 * 0.55 * 18e6)
    assert np.all(firings["chamber.mixture_ratio"][:, at(10.35)] < 2)
    assert np.all(firings["thrust"][:, -1] < 2e3)
