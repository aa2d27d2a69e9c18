"""The SSME against its published figures and sequence, and the direction of each of its faults."""

import jax
import numpy as np
import pytest

import lrejax
from lrejax.engine.design import sample_times
from lrejax.engine.fault_library import fault_library, named_fault
from lrejax.engine.faults import Fault
from lrejax.simulation.campaign import parse_case
from lrejax.simulation.status import Outcome
from lrejax.units import to_si

RATED_PRESSURE = to_si("3006 psi", "Pa")
LEVELS = (0.65, 0.8, 1.0, 1.04, 1.09)

# Phase II at 104%, as listed in the Space Shuttle Ultra simulator.
PUBLISHED = {
    "chamber.pressure": "3126.2 psi",
    "hot_gas_manifold.pressure": "3366.87 psi",
    "mov.manifold_pressure": "3720.01 psi",
    "fpb.pressure": "5234.98 psi",
    "opb.pressure": "5299.15 psi",
    "hpfp.inlet_pressure": "260.81 psi",
    "hpfp.outlet_pressure": "6418.12 psi",
    "hpop.inlet_pressure": "383.517 psi",
    "hpop.outlet_pressure": "4317.02 psi",
    "pbp.outlet_pressure": "7388.36 psi",
    "lpft.inlet_pressure": "4651.61 psi",
    "lpftp.speed": "15953.7 rpm",
    "hpftp.speed": "35231.2 rpm",
    "lpotp.speed": "5161.29 rpm",
    "hpotp.speed": "28165 rpm",
    "fuel_tank.flow": "155.399 lbm/s",
    "ox_tank.flow": "934.115 lbm/s",
    "fpov.position": "0.762557",
    "opov.position": "0.685252",
    "thrust": "492035 lbf",
    "specific_impulse": "452.581 s",
    "lpft.inlet_temperature": "461.257 degR",
    "hpfp.inlet_temperature": "42.7938 degR",
    "hpfp.outlet_temperature": "95.2211 degR",
    "hpop.inlet_temperature": "169.801 degR",
    "hpop.outlet_temperature": "192.728 degR",
    "pbp.outlet_temperature": "206.023 degR",
    "hpft.outlet_temperature": "1641.05 degR",
    "hpot.outlet_temperature": "1354.61 degR",
}

# Each fault's size, and the outputs that it raises (+) or lowers (-) while the loops hold 104%.
EFFECTS = {
    # A low-pressure pump adds its rise to the tank's pressure, and nothing controls its speed.
    "fuel_tank.pressure_loss": (0.1, "-hpfp.inlet_pressure"),
    "ox_tank.pressure_loss": (0.1, "-hpop.inlet_pressure"),
    "lpfp.efficiency_loss": (0.05, "-lpftp.speed -hpfp.inlet_pressure +hpfp.inlet_temperature"),
    "lpop.efficiency_loss": (0.05, "-lpotp.speed -hpop.inlet_pressure"),
    "lpft.efficiency_loss": (0.05, "-lpftp.speed -hpfp.inlet_pressure"),
    "lpot.efficiency_loss": (0.05, "-lpotp.speed -hpop.inlet_pressure"),
    "lpftp.bearing_wear": (0.05, "-lpftp.speed -hpfp.inlet_pressure"),
    "lpotp.bearing_wear": (0.05, "-lpotp.speed -hpop.inlet_pressure"),
    "lpot.blockage": (0.05, "-lpotp.speed -hpop.flow"),
    "lpot.nozzle_erosion": (0.05, "+lpotp.speed +hpop.flow"),
    "lpft.blockage": (0.05, "+lpft.inlet_pressure -lpft.flow"),
    "lpft.nozzle_erosion": (0.05, "-lpft.inlet_pressure +lpft.flow"),
    # An impeller that does less work takes less torque, and must turn faster for the same flow.
    "lpfp.head_loss": (0.05, "+lpftp.speed"),
    "lpop.head_loss": (0.05, "+lpotp.speed"),
    "hpfp.head_loss": (0.05, "+hpftp.speed"),
    "hpop.head_loss": (0.05, "+hpotp.speed"),
    "lpfp.cavitation": (1.0, "+lpftp.speed"),
    "lpop.cavitation": (2.0, "+lpotp.speed"),
    "hpfp.cavitation": (0.5, "+hpftp.speed"),
    "hpop.cavitation": (0.5, "+hpotp.speed"),
    # Lost power is made up with more oxygen in that side's preburner, whose gas gets hotter.
    "hpfp.efficiency_loss": (0.03, "+fpov.position +hpft.outlet_temperature +hpfp.outlet_temperature"),
    "hpop.efficiency_loss": (0.05, "+opov.position +hpot.outlet_temperature +hpop.outlet_temperature"),
    "pbp.efficiency_loss": (0.1, "+opov.position +pbp.outlet_temperature"),
    "hpft.efficiency_loss": (0.05, "+fpov.position +hpft.outlet_temperature"),
    "hpot.efficiency_loss": (0.05, "+opov.position +hpot.outlet_temperature"),
    "hpftp.bearing_wear": (0.05, "+fpov.position +hpft.outlet_temperature"),
    "hpotp.bearing_wear": (0.05, "+opov.position +hpot.outlet_temperature"),
    "fpb.poor_combustion": (0.02, "+fpov.flow"),
    "opb.poor_combustion": (0.02, "+opov.flow"),
    "turbine_leak.opens": (0.05, "+fpov.flow +hpft.outlet_temperature"),
    # The same flow through a smaller area needs more pressure upstream, or a valve opened further.
    "mfv.blockage": (0.2, "+hpfp.outlet_pressure +hpftp.speed"),
    "mfv.stays_shut": (0.2, "+hpfp.outlet_pressure -mfv.position"),
    "mov.blockage": (0.1, "+hpop.outlet_pressure +hpotp.speed"),
    "mov.stays_shut": (0.05, "+hpop.outlet_pressure -mov.position"),
    "fpov.blockage": (0.1, "+fpov.position"),
    "opov.blockage": (0.1, "+opov.position"),
    "fpov.stays_shut": (0.05, "+mixture_loop.trim"),
    "opov.stays_shut": (0.05, "+thrust_loop.trim"),
    "pbp.head_loss": (0.05, "-pbp.outlet_pressure +fpov.position +opov.position"),
    "mov.injector_blockage": (0.05, "+mov.manifold_pressure"),
    "mov.injector_erosion": (0.05, "-mov.manifold_pressure"),
    "fpov.injector_blockage": (0.05, "+fpov.manifold_pressure +fpov.position"),
    "fpov.injector_erosion": (0.05, "-fpov.manifold_pressure -fpov.position"),
    "opov.injector_blockage": (0.05, "+opov.manifold_pressure +opov.position"),
    "opov.injector_erosion": (0.05, "-opov.manifold_pressure -opov.position"),
    "hpft.blockage": (0.05, "+fpb.pressure"),
    "hpft.nozzle_erosion": (0.05, "-fpb.pressure"),
    "hpot.blockage": (0.05, "+opb.pressure"),
    "hpot.nozzle_erosion": (0.05, "-opb.pressure"),
    "hpft_duct.blockage": (0.1, "+hpft.outlet_pressure"),
    "hpot_duct.blockage": (0.1, "+hpot.outlet_pressure"),
    "hot_gas_injector.blockage": (0.05, "+hot_gas_manifold.pressure +fpb.pressure +opb.pressure"),
    # Parallel paths share the fuel: what one loses, the others get.
    "fpb_fuel_injector.blockage": (0.1, "+hpft.outlet_temperature -hpot.outlet_temperature"),
    "opb_fuel_injector.blockage": (0.1, "+hpot.outlet_temperature -hpft.outlet_temperature"),
    "chamber_channels.blockage": (0.1, "-lpft.flow +lpft.inlet_temperature +chamber_jacket.wall_temperature"),
    "nozzle_tubes.blockage": (0.2, "+lpft.flow +hpfp.outlet_pressure"),
    "ccv.blockage": (0.2, "+lpft.flow -chamber_jacket.wall_temperature"),
    "ccv.stays_shut": (0.1, "+lpft.flow -chamber_jacket.wall_temperature"),
    "jacket_leak.opens": (0.1, "-lpft.flow -lpft.inlet_pressure -lpftp.speed"),
    # More heat into a wall, or warm gas into a pump.
    "chamber_jacket.coating_loss": (0.1, "+lpft.inlet_temperature +chamber_jacket.wall_temperature"),
    "nozzle_jacket.coating_loss": (0.1, "+nozzle_jacket.temperature"),
    "turbine_seal_leak.opens": (0.02, "+hpfp.inlet_temperature -lpftp.speed +hpftp.speed"),
    # At a held pressure the flow goes as throat area over c*.
    "chamber.poor_combustion": (0.01, "+flow -specific_impulse"),
    "nozzle.throat_erosion": (0.02, "+flow +thrust"),
    "nozzle.blockage": (0.02, "-flow -thrust"),
    "nozzle.efficiency_loss": (0.02, "-thrust -specific_impulse"),
    # The loop meters what leaves the tanks, so propellant lost overboard is missing from the chamber.
    "fuel_leak.opens": (0.02, "+chamber.mixture_ratio -specific_impulse"),
    "nozzle_leak.opens": (0.02, "+chamber.mixture_ratio -specific_impulse"),
    "turbine_casing_leak.opens": (0.02, "+chamber.mixture_ratio +hpft.outlet_temperature"),
    "ox_leak.opens": (0.02, "-chamber.mixture_ratio -specific_impulse"),
    "thrust_loop.sensor_shift": (0.02, "-chamber.pressure -thrust"),
    "mixture_loop.sensor_shift": (0.02, "-mixture_ratio"),
}
ONSET, SETTLED = 6.0, 9.9

# A late or slow valve lags its schedule: the size, a time while it moves, and the effects then.
LAGS = {
    "mfv.late": (0.1, 0.2, "-mfv.position -fuel_tank.flow"),
    "mfv.slow": (0.7, 0.2, "-mfv.position"),
    "mov.late": (0.1, 1.0, "-mov.position -mov.fill"),
    "mov.slow": (0.85, 1.0, "-mov.position -mov.fill"),
    "fpov.late": (0.1, 0.35, "-fpov.position -fpov.fill"),
    "fpov.slow": (0.7, 0.35, "-fpov.position -fpov.fill"),
    "opov.late": (0.1, 0.3, "-opov.position -opov.fill"),
    "opov.slow": (0.7, 0.3, "-opov.position -opov.fill"),
    "ccv.late": (0.1, 1.7, "+ccv.position"),
    "ccv.slow": (0.9, 1.7, "+ccv.position"),
}

# Faults that the engine cannot run with, and the limit that stops it.
TRIPS = {
    ("mfv.stays_shut", 1.0, 0.0): "speed_check",
    ("hpft.efficiency_loss", 0.3, ONSET): "hpft_redline",
    ("opb_fuel_injector.blockage", 0.5, ONSET): "hpot_redline",
    ("opov.stays_shut", 1.0, ONSET): "pressure_redline",
    ("mov.stays_shut", 0.5, 0.0): "pbp_overpressure",
}
GOOD = ("hpft.efficiency_loss", 0.0, 0.0)
ALSO_GOOD = ("jacket_leak.opens", 0.0, 0.0)
CASES = [
    GOOD,
    ALSO_GOOD,
    *TRIPS,
    *((name, size, ONSET) for name, (size, _) in EFFECTS.items()),
    *((name, size, 0.0) for name, (size, _, _) in LAGS.items()),
]


@pytest.fixture(scope="module")
def engine():
    return lrejax.load_engine("ssme")


@pytest.fixture(scope="module")
def levels(engine):
    """Steady points in vacuum, at each of `LEVELS`."""
    in_vacuum = engine.set({"ambient.pressure": 0.0})

    def point(level):
        hold = {"chamber.pressure": level * RATED_PRESSURE, "mixture_ratio": 6.011}
        return lrejax.steady(in_vacuum, hold=hold)

    return jax.device_get(jax.jit(jax.vmap(point))(np.array(LEVELS)))


@pytest.fixture(scope="module")
def firings(engine):
    """The default firing for each of `CASES`, from one compilation."""
    watched = " ".join(entry[-1] for entry in (*EFFECTS.values(), *LAGS.values())).split()
    outputs = sorted({word[1:] for word in watched} | set(PUBLISHED))
    faults = Fault.stack([named_fault(engine, *case) for case in CASES])
    fire = jax.jit(jax.vmap(lambda fault: lrejax.simulate(engine, faults=fault, outputs=outputs)))
    batch = jax.device_get(fire(faults))
    return {case: jax.tree.map(lambda leaf, row=row: leaf[row], batch) for row, case in enumerate(CASES)}


def at(firing, path, time):
    return np.interp(time, firing.time, firing[path])


def assert_effects(firing, good, time, effects):
    for word in effects.split():
        sign, path = {"+": 1, "-": -1}[word[0]], word[1:]
        before = at(good, path, time)
        assert sign * (at(firing, path, time) - before) > 3e-4 * abs(before) + 1e-6, word


@pytest.mark.parametrize("path", PUBLISHED)
def test_it_matches_phase_two_at_104_percent(engine, levels, path):
    unit = engine.unit(path)
    expected = pytest.approx(to_si(PUBLISHED[path], unit), rel=0.04 if unit == "K" else 0.02)
    assert levels[path][LEVELS.index(1.04)] == expected


def test_its_efficiencies_are_plausible(engine):
    for name in ("lpfp", "hpfp", "lpop", "hpop", "pbp", "hpft", "hpot", "lpot"):
        assert 0.6 < engine[f"{name}.efficiency"] < 0.83
    # The LPFT has partial admission, and here its efficiency includes the ducts after it.
    assert 0.4 < engine["lpft.efficiency"] < 0.6


def test_it_throttles_from_65_to_109_percent(levels):
    assert levels.status.ok.all()
    np.testing.assert_allclose(levels["thrust_loop.command"], LEVELS, rtol=1e-6)
    np.testing.assert_allclose(levels["thrust"] / levels["thrust"][LEVELS.index(1.0)], LEVELS, rtol=0.005)
    for path in ("fpov.position", "opov.position", "hpftp.speed", "hpotp.speed", "hpft.outlet_temperature"):
        assert np.all(np.diff(levels[path]) > 0), path


def test_it_primes_in_the_published_order_and_times(firings):
    good = firings[GOOD]
    for full in (0.9, 0.95, 0.99):
        times = [good.time[np.argmax(good[f"{valve}.fill"] > full)] for valve in ("fpov", "mov", "opov")]
        assert times[0] < times[1] < times[2]
        np.testing.assert_allclose(times, [1.4, 1.5, 1.6], atol=0.2)


def test_it_starts_from_rest_and_reaches_rated_power_by_five_seconds(firings):
    good = firings[GOOD]
    assert good.status.ok
    assert good["hpftp.speed"][0] == good["hpotp.speed"][0] == 0
    assert good["chamber.pressure"][0] == pytest.approx(101325, rel=1e-3)
    assert at(good, "hpftp.speed", 1.25) > to_si("4600 rpm", "rad/s")
    assert at(good, "chamber.pressure", 5) == pytest.approx(RATED_PRESSURE, rel=0.005)
    assert at(good, "mixture_ratio", 5) == pytest.approx(6.011, rel=0.005)
    assert good["chamber.pressure"][good.time <= 5].max() < 1.03 * RATED_PRESSURE


def test_no_turbine_nears_its_limit_even_while_the_redlines_are_off(firings):
    assert firings[GOOD]["hpft.outlet_temperature"].max() < 0.9 * to_si("1960 degR", "K")
    assert firings[GOOD]["hpot.outlet_temperature"].max() < 0.9 * to_si("1760 degR", "K")


@pytest.mark.parametrize(("level", "time"), [(1.04, SETTLED), (0.65, 15.9), (1.09, 21.9)])
def test_its_loops_settle_on_the_steady_points(firings, levels, level, time):
    for path in PUBLISHED.keys() - {"thrust", "specific_impulse"}:
        expected = pytest.approx(levels[path][LEVELS.index(level)], rel=0.005)
        assert at(firings[GOOD], path, time) == expected, path


def test_it_holds_its_mixture_ratio_while_it_throttles(firings):
    good = firings[GOOD]
    np.testing.assert_allclose(good["mixture_ratio"][(good.time > 5) & (good.time < 24)], 6.011, rtol=0.02)


def test_it_shuts_down_rich_in_fuel_and_within_the_limit_on_thrust_decay(firings):
    good = firings[GOOD]
    after = good.time > 24.1
    assert good["chamber.mixture_ratio"][after].max() < 6
    assert -np.gradient(good["thrust"], good.time).min() < to_si("700000 lbf", "N")
    assert good["chamber.pressure"][-1] < 0.01 * RATED_PRESSURE
    assert good["hpftp.speed"][-1] < 0.2 * at(good, "hpftp.speed", SETTLED)


def test_every_hardware_fault_has_an_argued_effect(engine):
    library = fault_library(engine.design)
    assert {name for name, fault in library.items() if fault.kind == "hardware"} == {*EFFECTS, *LAGS}


@pytest.mark.parametrize("name", EFFECTS)
def test_a_fault_in_mainstage_acts_as_physics_says(firings, name):
    size, effects = EFFECTS[name]
    firing, good = firings[name, size, ONSET], firings[GOOD]
    assert firing.status.outcome <= Outcome.REDLINE
    assert at(firing, "hpftp.speed", 5.9) == pytest.approx(at(good, "hpftp.speed", 5.9), rel=1e-5)
    assert_effects(firing, good, SETTLED, effects)


@pytest.mark.parametrize("name", LAGS)
def test_a_late_or_slow_valve_lags(firings, name):
    size, time, effects = LAGS[name]
    assert_effects(firings[name, size, 0.0], firings[GOOD], time, effects)


def test_a_fault_of_size_zero_changes_nothing(firings):
    np.testing.assert_array_equal(firings[ALSO_GOOD]["thrust"], firings[GOOD]["thrust"])


@pytest.mark.parametrize("case", TRIPS, ids=lambda case: case[0])
def test_a_severe_fault_trips_its_redline(firings, case):
    status = firings[case].status
    assert status.outcome == Outcome.REDLINE
    assert TRIPS[case] in status.message
    assert case[2] < status.time < case[2] + 2


@pytest.mark.parametrize(
    ("name", "runs", "samples", "sensors"),
    [("starts", 500, 2001, 28), ("mainstage", 50, 5500, 28), ("mainstage_48", 20, 20000, 48)],
)
def test_its_presets_have_the_papers_sizes(engine, name, runs, samples, sensors):
    design = engine.design
    preset = design.definition.presets[name]
    assert (preset.runs, len(sample_times(preset.duration, preset.rate))) == (runs, samples)
    assert len(set(preset.sensors or design.sensors) & set(design.sensors)) == sensors
    cases = [parse_case(text) for text in preset.faults]
    assert [bool(case) for case in cases] == [False, True, True, True, True]
    assert {fault.name for case in cases for fault in case} <= set(fault_library(design))
