import json

import jax.numpy as jnp
import numpy as np
import pytest
from SALib.analyze.sobol import analyze

import lrejax
from lrejax.rootcause.engine_sensitivity import engine_bounds
from lrejax.rootcause.sensitivity import sobol_design, sobol_indices

BOX = dict.fromkeys("abc", (-np.pi, np.pi))
VARIANCE = 49 / 8 + 0.1 * np.pi**4 / 5 + 0.01 * np.pi**8 / 18 + 0.5
ALONE, JOINT = 0.5 * (1 + 0.1 * np.pi**4 / 5) ** 2, 0.01 * np.pi**8 * 8 / 225
FIRST, TOTAL = np.array([[ALONE, 49 / 8, 0], [ALONE + JOINT, 49 / 8, JOINT]]) / VARIANCE


def ishigami(x, sin=jnp.sin):
    return sin(x["a"]) * (1 + 0.1 * x["c"] ** 4) + 7 * sin(x["b"]) ** 2


def test_ishigami_has_its_exact_indices_inside_the_intervals():
    indices = lrejax.sobol(ishigami, BOX, samples=4096)
    np.testing.assert_allclose([indices.first[0], indices.total[0]], [FIRST, TOTAL], atol=0.01)
    assert np.all(abs(indices.first - FIRST) < indices.first_error)
    assert np.all(abs(indices.total - TOTAL) < indices.total_error)


def test_indices_and_intervals_match_salib():
    values = ishigami(dict(zip(BOX, sobol_design(BOX, 512).T, strict=True)), np.sin)
    ours = sobol_indices(values, list(BOX), ["y"])
    theirs = analyze({"num_vars": 3, "names": list(BOX)}, values, False, num_resamples=1000, seed=1)
    np.testing.assert_allclose([ours.first[0], ours.total[0]], [theirs["S1"], theirs["ST"]], atol=1e-12)
    errors = [ours.first_error[0], ours.total_error[0]]
    np.testing.assert_allclose(errors, [theirs["S1_conf"], theirs["ST_conf"]], rtol=0.12)


def test_outputs_keep_their_names_and_a_constant_has_no_indices():
    indices = lrejax.sobol(lambda x: {"sum": 1e9 + x["a"] + 2 * x["b"], "fixed": 192.53 + 0 * x["a"]}, BOX)
    totals = indices.to_pandas().total
    np.testing.assert_allclose(totals["sum"], [0.2, 0.8, 0], atol=0.01)
    assert not totals["fixed"].any()
    bars = {trace.name: trace.y for trace in indices.plot().data}
    np.testing.assert_array_equal(bars["sum"], indices.to_xarray()["total"].sel(output="sum"))


def test_a_failed_point_is_named():
    with pytest.raises(lrejax.SolveError, match=r"(?s)of 80 points failed.*a = -"):
        lrejax.sobol(lambda x: jnp.sqrt(x["a"]), BOX, samples=16)


@pytest.mark.parametrize(
    ("bounds", "samples", "cause"),
    [
        ({}, 16, "at least one"),
        ({"a": (1, 1)}, 16, "range of a"),
        (BOX, 100, "power of two"),
        (BOX, 2**30, "fewer"),
    ],
)
def test_bad_designs_are_refused(bounds, samples, cause):
    with pytest.raises(lrejax.InputError, match=cause):
        lrejax.sobol(ishigami, bounds, samples=samples)


def test_an_engines_ranges():
    engine = lrejax.load_engine("gas_generator")
    vary = {"ox_tank.pressure": ("4 bar", "5 bar"), "chamber.efficiency": "10 %", "turbine.efficiency": None}
    reach = 3**0.5 * engine.design.unit_scatter["turbine.efficiency"]
    expected = [(4e5, 5e5), (0.873, 1), (0.56 - reach, 0.56 + reach)]
    np.testing.assert_allclose(list(engine_bounds(engine, vary).values()), expected)
    with pytest.raises(lrejax.InputError, match=r"ox_leak\.area"):
        engine_bounds(engine, ["ox_leak.area"])


def test_an_engine_that_cannot_run_is_named():
    with pytest.raises(lrejax.SolveError, match=r"(?s)points failed.*ox_tank\.pressure = "):
        lrejax.engine_sobol(lrejax.load_engine("pressure_fed"), {"ox_tank.pressure": (1, 4e6)}, samples=16)


def test_the_command_shares_variance_as_the_slopes_do(cli):
    engine, paths = lrejax.load_engine("pressure_fed"), ["ox_injector.area", "fuel_injector.area"]
    thrusts = [[lrejax.steady(engine.set({p: engine[p] * f}))["thrust"] for f in (0.99, 1.01)] for p in paths]
    squares = np.diff(thrusts).ravel() ** 2
    done = cli("sobol", "pressure_fed", *(f"--vary={path}=1%" for path in paths), "--output=thrust", "--json")
    totals = [row["total"] for row in json.loads(done.stdout)["indices"]]
    np.testing.assert_allclose(totals, squares / squares.sum(), atol=0.01)


def test_a_moment_of_a_firing():
    plant, vary = (
        lrejax.load_engine("pressurization"),
        {"bottle.initial_pressure": "1 %", "solenoid.band": "1 %"},
    )
    indices = lrejax.engine_sobol(plant, vary, ["bottle.pressure"], time="100 ms", samples=256)
    np.testing.assert_allclose(indices.total, [[1, 0]], atol=0.02)
