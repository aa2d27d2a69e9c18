import json

import pytest

POINT = ("--mixture-ratio", 6, "--pressure", "200 bar", "--area-ratio", 69)


def test_json_gives_ceas_figures_for_a_reactant_defined_per_kilogram(cli):
    done = cli("combust", "--oxidizer", "lox", "--fuel", "H2:-4470.5 kJ/kg", *POINT, "--json")
    result = json.loads(done.stdout)
    assert result["temperature"] == pytest.approx(3595.43, rel=3e-3)
    assert result["isp_vacuum"] == pytest.approx(462.831, rel=1.5e-3)
    assert next(iter(result["mole_fractions"])) == "H2O"


@pytest.mark.parametrize(
    ("fuel", "cause"), [("methan", "Unknown propellant"), ("N2H4:5 psi", "energy per mole")]
)
def test_a_bad_fuel_is_one_clear_error(cli, fuel, cause):
    done = cli("combust", "--oxidizer", "LOX", "--fuel", fuel, *POINT)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1
