import itertools
import re
import xml.etree.ElementTree as ET

import pytest

import lrejax
from lrejax.components import Ambient, Redline
from lrejax.engine.catalog import built_in_engines, built_in_plants, engine_text
from lrejax.report.schematic import schematic


def components(drawing):
    return {group.get("data-name"): group for group in ET.fromstring(drawing).iterfind(".//*[@data-name]")}


def place(group):
    return tuple(map(float, re.findall(r"[-\d.]+", group.get("transform"))))


def wires(drawing, style):
    """The corners of each wire of a style."""
    outline = ET.fromstring(drawing).find(f".//*[@class='{style}']").get("d")
    return [[tuple(map(float, xy.split())) for xy in wire.split("L")] for wire in outline.split("M")[1:]]


@pytest.mark.parametrize("name", built_in_engines() + built_in_plants())
def test_every_component_has_a_place_of_its_own(name):
    engine = lrejax.load_engine(name)
    drawing = schematic(engine)
    drawn, parts = components(drawing), getattr(engine.design, "engine", engine.design).network.parts
    assert set(drawn) == {key for key, part in parts.items() if not issubclass(part.kind, Ambient | Redline)}
    for (x, y), (other_x, other_y) in itertools.combinations(map(place, drawn.values()), 2):
        assert abs(x - other_x) > 20 or abs(y - other_y) > 20
    assert drawing == schematic(engine)
    assert not re.search(r"href|url\(|<script|<style", drawing)


def test_wires_join_what_the_file_connects_in_the_colour_of_the_fluid():
    drawing = schematic(lrejax.load_engine("oxygen_rich"))
    names = {place(group): name for name, group in components(drawing).items()}

    def joined(style):
        return {frozenset((names[wire[0]], names[wire[-1]])) for wire in wires(drawing, style)}

    assert {"ox_injector", "preburner"} in joined("oxidiser")
    assert {"preburner_injector", "preburner"} in joined("fuel")
    assert {"fuel_boost_turbine", "fuel_suction"} in joined("fuel")
    assert {"turbine", "gas_duct"} in joined("hot-gas")
    assert {"jacket_leak", "chamber"} in joined("leak")
    assert joined("heat") == {frozenset(("jacket", "chamber"))}
    on_shaft = {name for pair in joined("shaft") if "shaft" in pair for name in pair}
    assert on_shaft == {"shaft", "turbine", "ox_pump", "fuel_pump", "kick_pump"}


def test_flow_runs_down_the_page_unless_it_recirculates():
    engine = lrejax.load_engine("oxygen_rich")
    height = {name: place(group)[1] for name, group in components(schematic(engine)).items()}
    parts = engine.design.network.parts
    rising = [name for name in height if height[name] < height.get(parts[name].ports.get("inlet"), 0)]
    assert rising == ["fuel_boost_turbine"]


@pytest.mark.parametrize("marked", [["ox_valve"], "ox_valve", ("ox_valve.area", "ox_valve.late")])
def test_a_component_is_marked_by_its_name_or_a_path(marked):
    drawn = components(schematic(lrejax.load_engine("pressure_fed"), marked))
    assert [name for name, group in drawn.items() if "marked" in group.get("class")] == ["ox_valve"]


def test_a_vehicle_shows_the_marks_of_its_engines():
    drawn = components(
        schematic(lrejax.load_engine("launch_vehicle"), ["engine_3.turbine.area", "autopilot"])
    )
    assert [name for name, group in drawn.items() if "marked" in group.get("class")] == ["turbine"]


def test_a_misspelt_mark_is_named():
    with pytest.raises(lrejax.InputError, match="ox_valve"):
        schematic(lrejax.load_engine("pressure_fed"), ["ox_vlave"])


def test_a_users_text_stays_text(tmp_path):
    description = 'description = "<b>Hot</b> & \\u0007loud"'
    text = re.sub(r"(?m)^description = .*$", lambda _: description, engine_text("pressure_fed"), count=1)
    (path := tmp_path / "R&D 'two'.toml").write_text(text, encoding="utf-8")
    words = list(ET.fromstring(schematic(lrejax.load_engine(path))).itertext())
    assert "R&D 'two'" in words
    assert "<b>Hot</b> & loud" in words
