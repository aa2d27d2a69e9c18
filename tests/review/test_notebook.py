"""Runs, checks and comparisons as a notebook shows them."""

from dataclasses import replace

import numpy as np
import pytest

import lrejax
from lrejax.review import review
from lrejax.telemetry.export import write_table

from ..firings import bump, burn, firing

HARD = firing(lambda t: burn()(t) + bump(t, 2.2, 0.04), rate=1000, only=["pc", "thrust"])


def test_reprs_are_short():
    run = firing(rate=100)
    seen, compared = lrejax.check(run), lrejax.compare([run] * 9)
    shown = [run, seen, *seen.burns, seen.activity, *seen.activity.burns, compared, compared[0]]
    assert max(len(repr(each)) for each in shown) < 250
    assert len(repr(review(run))) < 1500


def test_a_run_is_a_mapping_that_equals_only_itself():
    assert (list(HARD), "pc" in HARD, "p" in HARD, HARD.get("p")) == (["pc", "thrust"], True, False, None)
    assert len({HARD, replace(HARD)}) == 2
    table = HARD.to_xarray()
    assert table["pc"].units == "bar" and np.array_equal(table["pc"], HARD["pc"].values)


def test_a_plot_of_a_long_channel_keeps_its_peak():
    (line,) = HARD.plot("pc").data
    assert len(line.y) < HARD["pc"].values.size / 2 and max(line.y) == HARD["pc"].values.max()
    with pytest.raises(lrejax.InputError, match="Nearest: thrust"):
        HARD.plot("trust")


def test_a_check_as_a_mapping_a_table_and_a_figure():
    seen = lrejax.check(HARD)
    assert seen["verdict"] == "anomalous" and {"log", *seen} == set(seen.to_json())
    (row,) = seen.to_pandas().itertuples()
    assert (row.kind, row.ratio) == ("hard_start", pytest.approx(2, abs=0.1))
    table = seen.to_xarray()
    assert table["time"][table["burning"]].values[[0, -1]] == pytest.approx([2, 8.1], abs=0.02)
    assert {round(shape.x0, 1) for shape in seen.plot().layout.shapes} == {2.0, 2.2}
    assert lrejax.check(firing(rate=100)).to_pandas()["kind"].empty


def test_a_comparison_is_in_the_first_firings_units():
    first, later = firing(rate=100, only=["pc"]), firing(burn(4, 9), rate=100, level=25, only=["pc"])
    in_kpa = replace(later["pc"], values=100 * later["pc"].values, unit="kPa")
    compared = lrejax.compare([first, lrejax.Run.from_channels("later", [in_kpa])])
    assert compared.to_xarray()["Chamber pressure, mean [bar]"].values == pytest.approx([20, 25], rel=0.01)
    levels = [np.interp(2, line.x, line.y) for line in compared.plot().data]
    assert levels == pytest.approx([20, 25], rel=0.03)


def test_the_logs_of_a_folder_are_checked_in_order(tmp_path):
    write_table(firing(rate=50), tmp_path / "2.csv")
    write_table(HARD, tmp_path / "10.csv")
    assert [seen.verdict for seen in lrejax.check_logs(tmp_path)] == ["nominal", "anomalous"]
