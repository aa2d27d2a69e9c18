import runpy
from pathlib import Path

import pytest

pytest.importorskip("matplotlib")


@pytest.mark.parametrize("name", ["pressurization", "feed_system", "oxygen_feed", "launch_vehicle"])
def test_an_example_draws_its_plot(name, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", [name, str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))
    assert (tmp_path / f"{name}.png").stat().st_size > 20_000
