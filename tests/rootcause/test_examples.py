import runpy
from pathlib import Path

import lrejax
from lrejax.rootcause.search import Grid

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_fleet_example_gives_up_its_planted_cause(tmp_path):
    runpy.run_path(EXAMPLES / "fleet.py")["main"](tmp_path)
    knowledge = lrejax.load_knowledge(tmp_path / "knowledge.toml")
    layers = [len(knowledge.layer(name)) for name in ("manufacturing", "system", "performance", "observed")]
    result = lrejax.find_root_causes(
        tmp_path / "fleet.csv", "vibration", knowledge, grid=Grid((0.2,), (3,), 1)
    )
    assert (layers, result.fleet.values.shape, result.supported) == ([47, 28, 16, 1], (124, 47), True)
    path = ("ox injector test drop", "ox_injector.area", "ox_injector.pressure_drop", "vibration")
    assert result.causes[0].mechanism.nodes == path


def test_the_noise_example_states_the_three_claims(tmp_path, capsys):
    runpy.run_path(EXAMPLES / "noise_study.py")["main"](tmp_path / "noise.html", quick=True)
    assert capsys.readouterr().out.lower().count("confirmed: ") == 3
    assert "solenoid.diameter" in (tmp_path / "noise.html").read_text()
