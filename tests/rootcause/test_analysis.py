import json
import os
from pathlib import Path

import fleets
import numpy as np
import pandas as pd
import pytest

import lrejax
from lrejax.learning.perceptron import Training
from lrejax.report.rootcause import write_rootcause_report
from lrejax.rootcause import search
from lrejax.rootcause.analysis import problem_of
from lrejax.rootcause.checkpoint import Checkpoint
from lrejax.rootcause.fleet import prepare_fleet

STORED = Path(__file__).parent / "stored"
SMALL = search.Grid((0.0, 0.5), (2, 3), 1)


def analyse(table, knowledge=None, **options):
    return lrejax.find_root_causes(table, "vibration", knowledge, grid=SMALL, **options)


def test_planted_causes_are_found_and_explained(table):
    result = analyse(table, STORED / "knowledge-1.toml")
    bore, gap = result.causes[:2]
    assert (result.supported, bore.feature, gap.feature) == (True, "bore", "gap")
    assert bore.trend > 0.9 > -0.9 > gap.trend
    assert min(bore.stability, gap.stability) > 0.9
    assert bore.mechanism.strength == pytest.approx(0.35)
    assert 0.07 < result.verdict.test_rmse < 0.12
    values, base = result.contributions
    np.testing.assert_allclose(values.sum(axis=1) + base, result.model(result.explained), rtol=1e-5)
    curve = result.partial_dependence("bore")
    assert np.polyfit(curve.points, np.log(curve.mean), 1)[0] == pytest.approx(0.3, abs=0.05)
    assert (
        result.to_xarray()["importance"].sel(feature="bore") == bore.importance == result.plot().data[0].y[0]
    )
    np.testing.assert_array_equal(curve.plot().data[0].y, curve.mean)


def test_noise_is_not_supported_and_the_constant_is_the_best_one(table):
    noise = np.exp(np.random.default_rng(1).normal(0, 0.5, len(table)))
    result = analyse(table.assign(vibration=noise))
    least = min(np.sqrt(np.mean((level / noise - 1) ** 2)) for level in np.linspace(0.3, 1.5, 200))
    assert not result.supported
    assert result.verdict.constant_rmse == pytest.approx(least, rel=0.05)


@pytest.mark.parametrize("name", ["coded_batches", "drift_by_written_date"])
def test_only_a_planted_cause_is_supported_among_dependent_rows(name):
    null, planted = (
        lrejax.find_root_causes(fleets.FLEETS[name](np.random.default_rng(0), effect), "y", grid=SMALL)
        for effect in (0.0, 1.0)
    )
    assert null.verdict.confounders
    assert (null.supported, planted.supported, planted.selected[0]) == (False, True, "x0")


def test_a_cause_of_a_skewed_target_is_supported():
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(60, 7)), columns=list("abcdefg"))
    table["vibration"] = np.exp(1.2 * random.normal(size=60))
    result = analyse(table.assign(a=table.vibration * random.normal(1, 0.1, 60)))
    assert (result.supported, result.selected[0]) == (True, "a")


def test_units_and_sign_change_nothing(table):
    plain, scaled = analyse(table), analyse(table * [1, 1e-6, 1e6, 1, 1, -1e3])
    assert scaled.selected == plain.selected
    assert scaled.verdict.test_rmse == pytest.approx(plain.verdict.test_rmse, rel=1e-3)


def test_a_target_of_zero_gets_absolute_errors(table):
    result = analyse(table.assign(vibration=(table.vibration - 30).clip(0)))
    assert (result.relative, result.supported, result.selected[0]) == (False, True, "bore")
    assert result.verdict.constant_rmse == pytest.approx(result.fleet.outcome.std(), rel=0.05)


def test_held_out_outcomes_do_not_reach_the_search(table):
    seen = np.arange(len(table)) < 70
    spoilt = table.assign(vibration=table.vibration.where(seen, 5 * table.fit))
    first, second = (
        search.search(problem_of(prepare_fleet(t, "vibration"), None), seen, SMALL) for t in (table, spoilt)
    )
    np.testing.assert_array_equal(first.errors, second.errors)
    assert first.tuned == 2


def test_an_interrupted_search_resumes(table, tmp_path, monkeypatch):
    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    whole, tune, calls = analyse(table), search.tune, []
    with pytest.raises(KeyboardInterrupt):
        analyse(table, checkpoint=tmp_path / "search.npz", progress=interrupt)
    monkeypatch.setattr(search, "tune", lambda *arguments: calls.append(1) or tune(*arguments))
    assert analyse(table, checkpoint=tmp_path / "search.npz").verdict.p_value == whole.verdict.p_value
    assert 0 < len(calls) < 6


def test_a_stored_checkpoint_loads():
    assert Checkpoint(STORED / "search-1.npz").get("cell") == Training(2, 16, 0.02, 80, 0.001)


def test_the_tuner_finds_a_known_optimum():
    best = search.tune(lambda t: np.log(t.penalty / 0.001) ** 2 + (t.depth != 2), 40, seed=0)
    assert best.depth == 2
    assert 0.0006 < best.penalty < 0.0016


def test_names_stay_text_in_the_report(table, tmp_path):
    result = analyse(table.rename(columns={"bore": "<img src=x>"}))
    write_rootcause_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<img src=x>" not in page
    assert "depends most on &lt;img src=x&gt;" in page


def test_the_command(table, cli, tmp_path):
    table.rename(columns={"vibration": "vibration [Pa]"}).to_csv(tmp_path / "fleet.csv")
    (table.vibration[:20] / 2000).rename("vibration [kPa]").to_csv(tmp_path / "after.csv")
    options = [
        "--target=Vibration",
        "--quick",
        "--after=after.csv",
        "--knowledge",
        STORED / "knowledge-1.toml",
    ]
    environment = os.environ | {"LREJAX_CACHE": str(tmp_path / "cache")}
    done = cli("rootcause", "fleet.csv", *options, "--json", "--report=r.html", cwd=tmp_path, env=environment)
    result = json.loads(done.stdout)
    assert (done.returncode, result["supported"], result["selected"][:2]) == (0, True, ["bore", "gap"])
    assert result["test_rmse"] < result["constant_rmse"] / 2
    assert result["change"]["after"]["mean"] == pytest.approx(table.vibration[:20].mean() / 2)
    assert "Through what mechanism" in (tmp_path / "r.html").read_text()
    assert not list((tmp_path / "cache" / "searches").iterdir())


def test_secom_runs_with_its_gaps_and_constant_columns(data):
    result = lrejax.find_root_causes(data / "secom" / "secom-subset.csv.gz", "Pass/Fail", grid=SMALL)
    assert list(result.fleet.left_out.values()).count("constant") >= 122
    assert result.fleet.missing.any()
    assert result.verdict.test_rmse == pytest.approx(result.verdict.constant_rmse, rel=0.2)
