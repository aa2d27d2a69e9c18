from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import lrejax
from lrejax.components import Branch, output, parameter
from lrejax.engine.catalog import engine_text

WRONG = {
    "unknown key": ("efficiency = 0.66", "efficency = 0.66", r"components\.ox_pump.*'efficency'.*efficiency"),
    "unknown section": ("[firing]", "[fireing]", r"fireing.*Nearest: firing"),
    "unknown kind": ('kind = "turbine"', 'kind = "turbin"', r"components\.turbine.*Nearest: turbine"),
    "wrong unit": (
        '"0.45 MPa"',
        '"0.45 kg"',
        r"components\.ox_tank\.pressure.*'kg' cannot be converted to Pa",
    ),
    "hertz for a shaft": ('"30500 rpm"', '"508 Hz"', r"design\.shaft\.speed.*'Hz'"),
    "efficiency of 1.3": (
        "efficiency = 0.66",
        "efficiency = 1.3",
        r"ox_pump\.efficiency.*at most 1, not 1\.3",
    ),
    "true for a number": ("efficiency = 0.66", "efficiency = true", r"ox_pump\.efficiency"),
    "missing key": ("efficiency = 0.66, ", "", r"ox_pump\.efficiency.*missing"),
    "dangling port": (
        'inlet = "ox_feed", outlet = "ox_manifold"',
        'inlet = "ox_feed"',
        r"ox_venturi\.outlet.*not connected",
    ),
    "unknown node": (
        'outlet = "ox_suction"',
        'outlet = "ox_sucton"',
        r"ox_line\.outlet.*Nearest: ox_suction",
    ),
    "branch to branch": ('outlet = "ox_suction"', 'outlet = "ox_pump"', r"ox_line\.outlet.*meet in a volume"),
    "loose node": ("[design]", 'spare = { kind = "volume" }\n[design]', r"components\.spare.*Nothing flows"),
    "mixed liquids": (
        'inlet = "ox_feed", outlet = "ambient"',
        'inlet = "ox_feed", outlet = "fuel_suction"',
        r"ox_leak\.outlet.*another fluid",
    ),
    "uphill flow": ('"5.3 MPa"', '"4.3 MPa"', r"must fall across ox_injector"),
    "too few figures": (
        '"ox_manifold.pressure" = "5.3 MPa"',
        "",
        r"Nothing fixes .*ox_(injector|venturi)\.area",
    ),
    "too many figures": (
        "[design]",
        '[design]\n"chamber.temperature" = 2000',
        r"cannot balance.*1 more figure",
    ),
    "too weak a turbine": ("efficiency = 0.56", "efficiency = 0.005", r"cannot balance"),
    "unknown propellant": ('fuel = "UDMH"', 'fuel = "UDHM"', r"propellants\.fuel.*UDMH"),
    "times that fall": (
        "[0.15, 0], [0.25, 1]",
        "[0.35, 0], [0.25, 1]",
        r"schedules\.fuel_valve\.command.*rise",
    ),
    "a valve beyond open": (
        "[0.25, 1], [5.05",
        "[0.25, 1.5], [5.05",
        r"schedules\.fuel_valve\.command.*at most 1",
    ),
    "unknown sensor path": (
        '"exhaust.pressure" = { noise',
        '"exhaust.presure" = { noise',
        r"sensors\.exhaust\.presure",
    ),
    "propellants swapped": ('"N2O4"\nfuel = "UDMH"', '"UDMH"\nfuel = "N2O4"', r"propellants: .*Swap"),
    "an area in bare mm²": ('kind = "turbine"', 'kind = "turbine", area = 90', r"turbine: area: .*its unit"),
    "a bare share": ("[scatter.run]", '[scatter.run]\n"turbine.area" = 0.02', r"turbine\.area: .*2 %"),
    "a range in bare psi": (
        '"exhaust.pressure" = { noise',
        'spare = { path = "chamber.pressure", range = [0, 1000] }\n"exhaust.pressure" = { noise',
        r"sensors\.spare: .*1000 Pa",
    ),
    "not TOML": ("[design]", "[design", r"not valid TOML.*line \d+"),
    "a later format": ("format = 1", "format = 2", r"format version 2.*Upgrade"),
}


@pytest.mark.parametrize(("old", "new", "message"), WRONG.values(), ids=WRONG)
def test_a_wrong_file_gets_one_error_that_names_the_place(edited, old, new, message):
    with pytest.raises(lrejax.InputError, match=rf"mine\.toml: .*{message}") as error:
        edited("gas_generator", (old, new))
    assert "\n" not in str(error.value)


def test_sizing_meets_the_design_point_with_the_areas_of_the_textbook():
    design = lrejax.load_engine("gas_generator").design
    point = design.point
    assert (point["thrust"], point["mixture_ratio"], point["shaft.speed"]) == pytest.approx(
        (49e3, 2.14, 30500 * np.pi / 30)
    )
    area = point["ox_injector.flow"] / np.sqrt(2 * point["ox_manifold.density"] * 0.8e6)
    assert design.parameters["ox_injector.area"] == pytest.approx(area, rel=1e-5)
    gas = lrejax.combust(
        "N2O4", "UDMH", mixture_ratio=point["chamber.mixture_ratio"], pressure=4.5e6, area_ratio=55
    )
    assert design.parameters["nozzle.throat_area"] == pytest.approx(
        point["nozzle.flow"] * 0.97 * float(gas.cstar) / 4.5e6, rel=2e-3
    )
    ideal = point["nozzle.flow"] * float(gas.isp_vacuum) * 9.80665
    assert point["nozzle.thrust"] == pytest.approx(0.97 * 0.955 * ideal, rel=3e-3)


def test_the_order_of_the_components_does_not_matter(edited):
    listed = engine_text("gas_generator").split("[components]\n")[1].split("[design]")[0]
    shuffled = "\n".join(np.random.default_rng(0).permutation(listed.splitlines())) + "\n"
    assert edited("gas_generator", (listed, shuffled)).parameters == pytest.approx(
        lrejax.load_engine("gas_generator").parameters, rel=1e-7
    )


@pytest.mark.parametrize(("oxidizer", "fuel"), [("lox", "RP-1"), ("N2O4", "MMH")])
def test_the_small_engine_takes_other_propellants(edited, oxidizer, fuel):
    point = edited(
        "pressure_fed",
        ('"N2O"', f'"{oxidizer}"'),
        ('"ethanol"', f'"{fuel}"'),
        (', temperature = "-12 degC"', ""),
    ).design.point
    gas = lrejax.combust(
        oxidizer, fuel, mixture_ratio=point["mixture_ratio"], pressure=point["chamber.pressure"]
    )
    assert point["chamber.pressure"] * 220e-6 / point["flow"] == pytest.approx(
        0.92 * float(gas.cstar), rel=3e-3
    )


def test_a_propellant_of_the_users_own_matches_the_built_in_one(edited):
    own = '{ formula = "C2H5OH", enthalpy = "-277.51 kJ/mol", density = "0.785 g/cm^3" }'
    thrust = edited("pressure_fed", ('"ethanol"', own)).design.point["thrust"]
    assert thrust == pytest.approx(lrejax.load_engine("pressure_fed").design.point["thrust"], rel=1e-4)


def test_a_new_kind_of_component_is_one_small_class(edited):
    class Filter(Branch, kind="filter"):
        permeability = parameter("kg/(s*Pa)", "Flow per pressure drop")

        @output("kg/s")
        def flow(self):
            return self.permeability * self.pressure_drop

    line = 'kind = "line", inlet = "ox_tank", outlet = "ox_feed", area = "25 mm^2"'
    point = edited(
        "pressure_fed", (line, 'kind = "filter", inlet = "ox_tank", outlet = "ox_feed", permeability = 1e-6')
    ).design.point
    assert point["ox_injector.flow"] == pytest.approx(1e-6 * (42e5 - point["ox_feed.pressure"]))


def test_a_users_equations_may_make_small_arrays_of_their_scalars(edited):
    class Meshes(Branch, kind="meshes"):
        permeability = parameter("kg/(s*Pa)", "Of the finest")

        @output("kg/s")
        def flow(self):
            return jnp.array([self.permeability * self.pressure_drop, 0.1 * self.pressure_drop / 1e6]).sum()

    line = 'kind = "line", inlet = "ox_tank", outlet = "ox_feed", area = "25 mm^2"'
    engine = edited(
        "pressure_fed", (line, 'kind = "meshes", inlet = "ox_tank", outlet = "ox_feed", permeability = 1e-6')
    )
    for point, tank in (
        (engine.design.point, 42e5),
        (lrejax.steady(engine.set({"ox_tank.pressure": 4e6})), 4e6),
    ):
        assert point["ox_injector.flow"] == pytest.approx(1.1e-6 * (tank - point["ox_feed.pressure"]))


def test_set_takes_units_checks_bounds_and_does_not_size_again():
    engine = lrejax.load_engine("gas_generator")
    changed = engine.set({"fuel_tank.pressure": "27 psi"})
    assert [path for path in engine.parameters if changed[path] != engine[path]] == ["fuel_tank.pressure"]
    assert changed["fuel_tank.pressure"] == pytest.approx(186158.4)
    for changes, message in (
        ({"turbine.efficiency": 1.3}, "at most 1"),
        ({"turbine.eficiency": 0.5}, "Nearest: turbine.efficiency"),
        ({"chamber.pressure": 1e6}, "is an output"),
    ):
        with pytest.raises(lrejax.InputError, match=message):
            engine.set(changes)


def test_other_spellings_and_powershells_encoding_give_the_same_engine(tmp_path):
    text = engine_text("pressure_fed")
    for old, new in {
        '"N2O"': '"Nitrous"',
        'area = "1.2 mm^2"': f'Cd = 0.6, Diameter = "{np.sqrt(8 / np.pi)} mm", flashes = "Auto"',
        "[0.2, 0]": '["200 ms", "0 %"]',
    }.items():
        text = text.replace(old, new)
    (tmp_path / "mine.toml").write_text(text, encoding="utf-16")
    mine, built_in = (lrejax.load_engine(source) for source in (tmp_path / "mine.toml", "pressure_fed"))
    assert mine.parameters == pytest.approx(built_in.parameters)
    assert not mine.design.network.parts["fuel_manifold"].facts["flooded"]


def test_a_saved_engine_loads_with_its_changes(tmp_path):
    engine = (
        lrejax.load_engine("pressure_fed")
        .set({"chamber.efficiency": 0.9})
        .schedule("ox_tank.pressure", [0, 4], [1, 0.8])
    )
    engine.save(tmp_path / "saved.toml", "A comment\nof two lines")
    loaded = lrejax.load_engine(tmp_path / "saved.toml")
    assert loaded.parameters == engine.parameters
    np.testing.assert_equal(loaded.schedules, engine.schedules)


def test_an_engine_file_of_format_1_still_opens():
    engine = lrejax.load_engine(Path(__file__).with_name("engine-format-1.toml"))
    assert engine["chamber.efficiency"] == 0.9
    assert (engine["ox_injector.area"], engine["ox_tank.temperature"]) == pytest.approx((3.2e-6, 278.15))
    assert engine.design.point["thrust"] == pytest.approx(290.8, rel=2e-3)
