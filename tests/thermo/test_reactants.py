import pytest

from lrejax import InputError, Propellant, Reactant
from lrejax.thermo.fluids import Liquid, propellant


def test_formulas_take_groups_and_fractions():
    assert Reactant("C2H5OH", 0.0).molar_mass == pytest.approx(46.06844e-3)
    assert propellant("rp-1").reactant.specific_enthalpy == pytest.approx(-1768558.7)


@pytest.mark.parametrize(
    ("formula", "cause"), [("AlH3", "holds Al"), ("(CH3)2", "not a chemical formula"), ("", "no atoms")]
)
def test_a_bad_formula_is_named(formula, cause):
    with pytest.raises(InputError, match=cause):
        Reactant(formula, 0.0)


def test_an_unknown_propellant_gets_the_nearest_name():
    with pytest.raises(InputError, match="Nearest: ethanol"):
        propellant("Etanol")


def test_a_users_propellant_is_checked_and_hashable():
    hydrazine = {"name": "hydrazine", "reactant": Reactant("N2H4", 50.4e3), "specific_heat": 3080.0}
    made = Propellant(**hydrazine, density=1004.0, bulk_modulus=4.3e9, vapor_pressure=1900.0)
    assert made in {made}
    # Hydrazine boils at 387 K.
    assert Liquid(made).vapor_pressure(387.0) == pytest.approx(101_325, rel=0.6)
    with pytest.raises(InputError, match="density of hydrazine"):
        Propellant(**hydrazine, density=-1.0, bulk_modulus=4.3e9, vapor_pressure=1900.0)


@pytest.mark.parametrize(("name", "boiling"), [("ethanol", 351.4), ("UDMH", 336.0), ("N2O4", 294.3)])
def test_a_liquid_boils_at_its_boiling_point(name, boiling):
    assert Liquid(propellant(name)).vapor_pressure(boiling) == pytest.approx(101_325, rel=0.12)


def test_a_liquids_enthalpy_inverts_its_temperature():
    liquid = Liquid(propellant("RP-1"))
    state = liquid.properties(13.6e6, liquid.enthalpy(13.6e6, 320.0), 0.0)
    assert state.temperature == pytest.approx(320.0)
    assert state.density == pytest.approx(805.0 * 1.01)
    assert liquid.covers(13.6e6, 0.0, 0.0)
    assert not liquid.covers(1e5, -1e6, 0.0)
