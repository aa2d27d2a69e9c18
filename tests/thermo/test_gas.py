import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrejax import InputError, combust
from lrejax.thermo import gas_tables
from lrejax.thermo.fluids import MeasuredGas, combustion_gas, propellant

SHAPE = (gas_tables.FRACTION_CELLS + 1, gas_tables.PRESSURE_CELLS + 1)  # shares the tables' compilation
# N2O4/UDMH gas generator, from NASA SP-125.
DRIVE_GAS = MeasuredGas((0.11, 0.22, 0.382), (1033.15, 1144.26, 1310.93), (470.8, 514.9, 582.2), (1.42,) * 3)


def gas_of(oxidizer, fuel, measured=None):
    return combustion_gas(propellant(oxidizer), propellant(fuel), measured)


def cstar(pressure, state):
    return np.sqrt(pressure / state.density) / gas_tables.flow_function(state.gamma)


@pytest.mark.parametrize(
    ("pair", "ratios", "enthalpy", "area_ratio", "cstar_error", "temperature_error"),
    [
        (("LOX", "LH2"), (3, 8), 0.0, 40.0, 3e-4, 3e-4),
        (("LOX", "LH2"), (3, 8), 0.5e6, 40.0, 1e-3, 2e-3),
        (("LOX", "LH2"), (0.8, 1), 2e6, 2.0, 4e-3, 1e-2),
        (("N2O4", "UDMH"), (0.1, 10), 0.0, 4.0, 1e-3, 2e-3),
        (("N2O4", "UDMH"), (12, 18), -1e5, 2.0, 2e-3, 2e-3),
    ],
)
def test_tables_follow_the_solver(pair, ratios, enthalpy, area_ratio, cstar_error, temperature_error):
    random = np.random.default_rng(0)
    ratio, pressure = random.uniform(*ratios, SHAPE), np.exp(random.uniform(*np.log([1e5, 6e7]), SHAPE))
    eroded = area_ratio * 1.6 ** random.uniform(-1, 1, SHAPE)
    exact = combust(*pair, mixture_ratio=ratio, pressure=pressure, area_ratio=eroded, enthalpy=enthalpy)
    gas, point = gas_of(*pair), (pressure, enthalpy, ratio / (1 + ratio))
    state = gas.properties(*point)
    np.testing.assert_allclose(state.temperature, exact.temperature, rtol=temperature_error)
    np.testing.assert_allclose(cstar(pressure, state), exact.cstar, rtol=cstar_error)
    thrust_coefficient = gas.nozzle(area_ratio).thrust_coefficient(*point, eroded)
    np.testing.assert_allclose(thrust_coefficient, exact.thrust_coefficient_vacuum, rtol=5e-3)
    assert gas.covers(*point).all()


@pytest.mark.parametrize("pair", [("LOX", "LH2"), ("N2O4", "UDMH"), ("N2O4", "UDMH", DRIVE_GAS)])
def test_sound_travels_at_every_mixture(pair):
    gas = gas_of(*pair)
    grid = np.geomspace(100, 6e7, 12), np.linspace(-1e6, 3e6, 5), np.linspace(0, 1, 400)
    pressure, enthalpy, fraction = np.meshgrid(*grid)
    state = gas.properties(pressure, enthalpy, fraction)
    isentrope = pressure, pressure / np.asarray(state.density)
    _, change = jax.jvp(lambda p, h: gas.properties(p, h, fraction), (pressure, enthalpy), isentrope)
    assert np.all(change.density / state.density > 0.3)
    coldest = min(100, gas.fuel.reactant.temperature)
    assert np.all((state.gamma > 1.05) & (state.gamma < 1.6) & (state.temperature >= coldest))


@jax.jit
def third_derivatives(point):
    return jax.jacfwd(jax.jacfwd(jax.grad(lambda x: sum(gas_of("LOX", "LH2").properties(*x)))))(point)


@given(st.tuples(*[st.floats(-1e12, 1e12)] * 3))
def test_derivatives_are_finite_anywhere(point):
    assert np.isfinite(third_derivatives(np.array(point))).all()


def test_derivatives_match_central_differences():
    def density(x):
        return gas_of("LOX", "LH2").properties(*(x * np.array([5e6, 1e5, 0.83]))).density

    for function in (density, jax.jit(jax.grad(density))):
        differences = [(function(1 + step) - function(1 - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
        np.testing.assert_allclose(
            jax.jit(jax.jacfwd(function))(np.ones(3)), differences, rtol=1e-5, atol=1e-8
        )


def test_leaving_the_table_is_reported():
    gas = gas_of("LOX", "LH2")
    assert gas.covers(1e3, 0.0, np.array([0.0, 1.0])).all()
    assert not gas.covers(np.array([-1, 7e7, 1e6, np.nan]), 0.0, np.array([0.5, 0.5, 1.1, 0.5])).any()


def test_measurements_replace_equilibrium_only_where_it_is_slow():
    measured, plain = gas_of("N2O4", "UDMH", DRIVE_GAS), gas_of("N2O4", "UDMH")
    # SP-125's row at O/F 0.165 is not among the points given.
    state = measured.properties(4e6, 0.0, 0.165 / 1.165)
    assert state.temperature == pytest.approx(1088.71, rel=2e-3)
    assert 4e6 / (state.density * state.temperature) == pytest.approx(492.8, rel=2e-3)
    cooled = measured.properties(4e6, -1e5, 0.165 / 1.165)
    assert 1e5 / (state.temperature - cooled.temperature) == pytest.approx(1666.35, rel=3e-3)
    np.testing.assert_allclose(measured.properties(4e6, 0.0, 0.68), plain.properties(4e6, 0.0, 0.68))
    assert np.all(np.diff(measured.properties(4e6, 0.0, np.linspace(0, 0.7, 300)).temperature) > 0)


def test_the_ideal_nozzle_matches_the_isentropic_tables():
    # For gamma 1.4, Mach 3 needs an area ratio of 4.2346 and leaves 0.027224 of the pressure.
    expected = 0.027224 * 4.2346 * (1 + 1.4 * 9)
    assert gas_tables.ideal_thrust_coefficient(np.array(1.4), 4.2346) == pytest.approx(expected, rel=1e-4)
    nozzle = gas_of("N2O4", "UDMH", DRIVE_GAS).nozzle(4.0)
    ideal = gas_tables.ideal_thrust_coefficient(np.array(1.42), 4.0)
    assert nozzle.thrust_coefficient(3e5, -3e5, 0.14, 4.0) == pytest.approx(ideal, rel=1e-5)


@pytest.mark.parametrize("ratios", [(0.2,), (0.3, 0.2), (0.1, float("nan"))])
def test_bad_measurements_are_refused(ratios):
    with pytest.raises(InputError, match=r"mixture.ratio"):
        MeasuredGas(ratios, (1e3, 1e3), (500.0, 500.0), (1.4, 1.4))


def test_the_cache_is_reused_and_may_be_damaged_or_unwritable(tmp_path, monkeypatch):
    reactants = propellant("LOX").reactant, propellant("LH2").reactant
    monkeypatch.setenv("LREJAX_CACHE", str(tmp_path))
    nodes = gas_tables.gas_nodes(*reactants)
    (stored,) = tmp_path.rglob("*.npz")
    with monkeypatch.context() as patch:
        patch.delattr(gas_tables, "performance")
        np.testing.assert_array_equal(gas_tables.gas_nodes(*reactants), nodes)
    stored.write_bytes(stored.read_bytes()[:500])
    np.testing.assert_array_equal(gas_tables.gas_nodes(*reactants), nodes)
    monkeypatch.setenv("LREJAX_CACHE", str(stored / "under a file"))
    np.testing.assert_array_equal(gas_tables.gas_nodes(*reactants), nodes)
