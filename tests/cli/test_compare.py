import json
from dataclasses import replace

import pandas as pd
import pytest

import lrejax
from lrejax.telemetry.export import write_table

from ..firings import burn, firing


def test_firings_line_up_at_ignition_in_one_unit(cli, tmp_path):
    first = firing(rate=200, only=["pc", "thrust"])
    later = firing(burn(4, 9), rate=500, level=25, only=["pc", "thrust"])
    in_psi = replace(later["pc"], name="chamber pressure", values=14.5038 * later["pc"].values, unit="psi")
    formula = replace(later["pc"], name="=1+1", unit="", role=None)
    write_table(first, tmp_path / "a/log.csv")
    write_table(lrejax.Run.from_channels("b", [in_psi, later["thrust"], formula]), tmp_path / "b/log.csv")
    options = ["--report", "both.html", "--table", "table.csv", "--export", "out", "--json"]
    done = cli("compare", "a/log.csv", "b/log.csv", *options, cwd=tmp_path)

    assert [f["ignition"] for f in json.loads(done.stdout)["firings"]] == pytest.approx(
        [2.01, 4.01], abs=0.003
    )
    table = pd.read_csv(tmp_path / "table.csv")
    assert list(table["Chamber pressure, mean [bar]"]) == pytest.approx([20, 25], rel=0.002)
    assert table["Firing"].is_unique
    exports = sorted((tmp_path / "out").iterdir())
    ignitions = [lrejax.check(lrejax.read(path)).burns[0].ignition for path in exports]
    assert ignitions == pytest.approx([0, 0], abs=0.002)
    assert "'=1+1" in pd.read_csv(exports[1])
    html = (tmp_path / "both.html").read_text(encoding="utf-8")
    assert "Chamber pressure [bar]" in html and "Chamber pressure [psi]" not in html


def test_an_export_is_calibrated_and_no_output_replaces_a_log(cli, tmp_path):
    write_table(firing(rate=100, only=["pc"]), tmp_path / "log.csv")
    (tmp_path / "map.toml").write_text('[channels.pc]\nscale = 100\nunit = "kPa"\n')
    done = cli("compare", "log.csv", "--channels", "map.toml", "--export", "out", cwd=tmp_path)
    assert "Rise time" in done.stdout
    (export,) = (tmp_path / "out").iterdir()
    assert pd.read_csv(export)["pc [kPa]"].max() == pytest.approx(2000, rel=0.02)
    assert cli("compare", "log.csv", "--table", "log.csv", cwd=tmp_path).returncode == 2
