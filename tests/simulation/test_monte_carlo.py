import jax
import numpy as np
import pytest
from scipy import stats

import lrejax

VARY = {
    "ox_tank.pressure": "1 bar",
    "fuel_tank.pressure": ("30 bar", "34 bar"),
    "chamber.efficiency": stats.beta(40, 5),
}


@pytest.fixture(scope="module")
def engine():
    return lrejax.load_engine("pressure_fed")


def noise(unit, key):
    return {"noise": jax.random.normal(key), "both": unit["ox_tank.pressure"] + unit["fuel_tank.pressure"]}


def test_draws_follow_their_distributions_and_are_independent(engine):
    table = lrejax.monte_carlo(engine, noise, 20_000, vary=VARY).to_pandas()
    expected = {
        "ox_tank.pressure": stats.truncnorm(-3, 3, engine["ox_tank.pressure"], 1e5),
        "fuel_tank.pressure": stats.uniform(30e5, 4e5),
        "chamber.efficiency": stats.beta(40, 5),
        "noise": stats.norm(),
    }
    for name, distribution in expected.items():
        assert stats.kstest(table[name], distribution.cdf).pvalue > 0.001, name
    np.testing.assert_allclose(table[list(expected)].corr(), np.eye(4), atol=0.03)
    np.testing.assert_array_equal(table["both"], table["ox_tank.pressure"] + table["fuel_tank.pressure"])


def test_a_study_becomes_a_data_set_and_a_plot(engine):
    study = lrejax.monte_carlo(engine, noise, 50, vary=VARY, seed=3)
    np.testing.assert_array_equal(study.to_xarray()["both"], study.results["both"])
    np.testing.assert_array_equal(study.plot("noise").data[0].x, study.results["noise"])
    with pytest.raises(lrejax.InputError, match="noise"):
        study.plot("nois")
    study = lrejax.monte_carlo(engine, lambda unit, key: lrejax.simulate(unit, outputs=["thrust"]), 3)
    table = study.to_xarray()
    assert table["thrust"].dims == ("member", "time") and table["ox_tank.pressure"].dims == ("member",)
    np.testing.assert_array_equal(study.plot().data[2].y, table["thrust"][2])


def test_a_member_depends_on_the_seed_and_its_index_alone(engine):
    whole = lrejax.monte_carlo(engine, noise, 50, vary=VARY, seed=3).to_pandas()
    fewer = dict(list(VARY.items())[1::-1])
    start = lrejax.monte_carlo(engine, noise, 23, vary=fewer, seed=3, size=5).to_pandas()
    assert start.equals(whole.loc[:22, start.columns])
    assert not np.any(lrejax.monte_carlo(engine, noise, 50, vary=VARY, seed=4).to_pandas() == whole)


def test_a_folder_gives_a_study_its_own_results_and_never_those_of_another(engine, tmp_path):
    def study(factor=2.0, ends=(30e5, 34e5), unit=engine):
        def function(unit, _):
            return factor * unit["fuel_tank.pressure"] + unit["ox_tank.pressure"]

        found = lrejax.monte_carlo(
            unit, function, 10, vary={"fuel_tank.pressure": ends}, folder=tmp_path, size=4
        )
        drawn = found.inputs["fuel_tank.pressure"]
        assert np.all((ends[0] < drawn) & (drawn < ends[1]))
        np.testing.assert_allclose(found.results, factor * drawn + unit["ox_tank.pressure"])
        np.testing.assert_array_equal(np.hstack([results for _, results in found.parts()]), found.results)
        return {path: path.stat().st_ino for path in tmp_path.rglob("*.npz")}

    assert study() == study()
    study(factor=3.0), study(ends=(20e5, 24e5)), study(unit=engine.set({"ox_tank.pressure": 40e5}))
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize(
    ("count", "vary", "message"),
    [
        (0, None, "from 1 to"),
        (10**9, None, "Give a folder"),
        (5, {"ox_tank.presure": "1 %"}, "Nearest: ox_tank.pressure"),
        (5, {"chamber.efficiency": (0.9, 1.1)}, "chamber.efficiency: Each end must be"),
        (5, {"chamber.efficiency": np.ones(4)}, "each of the 5 members"),
        (5, {"chamber.efficiency": None}, "Give a spread"),
    ],
)
def test_what_cannot_be_drawn_is_named(engine, count, vary, message):
    with pytest.raises(lrejax.InputError, match=message):
        lrejax.monte_carlo(engine, noise, count, vary=vary)
