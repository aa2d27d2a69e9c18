import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lrejax import InputError
from lrejax.telemetry.roles import guess_role
from lrejax.telemetry.starter_map import starter_map
from lrejax.units import convert, to_si

LOG = """time,AI0 (V),Load 1 (N),Load 2 (kN),pc (psig)
0,0.5,1,0.001,0
1,0.5,3,0.001,-999
2,2.5,10,0.1,7
3,5.5,20,0.2,8
"""

FORMAT_1 = """
format = 1
[file]
missing = [-999]
[engine]
throat_diameter = "20 mm"
ambient_pressure = "0.9 bar"
[channels.chamber]
source = "ai0"
role = "chamber_pressure"
unit = "bar"
scale = 10
offset = -4
gauge = false
redline = [-inf, 45]
time_offset = "250 ms"
[channels.tank]
source = "AI0 (V)"
calibration = [[4.5, 50], [0.5, 0], [2.5, 20]]
[channels.thrust]
sum = ["Load 1", "Load 2"]
tare = [0, 1]
"""


def test_a_map_calibrates_names_and_derives(read_text):
    run = read_text(LOG, FORMAT_1)
    chamber = run["chamber"]
    assert_allclose(chamber.values, [1, 1, 21, 51])
    assert (chamber.unit, chamber.gauge, chamber.redline, chamber.time[0]) == (
        "bar",
        False,
        (-np.inf, 45),
        0.25,
    )
    assert_allclose(run["tank"].values, [0, 0, 20, 65])
    assert [note.kind for note in run.notes] == ["extrapolated"]
    assert_allclose(run["thrust"].values, [-1, 1, 107, 217])
    assert_array_equal(run["pc"].values, [0, np.nan, 7, 8])
    assert run["pc"].gauge
    assert run.constants == pytest.approx({"throat_area": np.pi * 1e-4, "ambient_pressure": 9e4})
    roles = {c.name: (c.role, c.role_guessed) for c in run.channels.values() if c.role}
    assert roles == {"chamber": ("chamber_pressure", False), "thrust": ("thrust", True)}


@pytest.mark.parametrize(
    ("channel_map", "message"),
    [
        ("[channels.pc]\nscael = 2", r"channels\.pc: Unknown key 'scael'. Nearest: scale"),
        ('[channels.pc]\nrole = "chamber"', "Nearest: chamber_pressure"),
        ('[channels."Lod 1"]', "Nearest: Load 1"),
        ("[channels.pc]\nredline = [5, 1]", "below the second"),
        ("[channels.pc]\nscale = nan", "finite"),
        ("[channels.pc]\ntare = [10, 11]", "holds no samples"),
        ('[channels.pc]\nsource = "AI0"', "second channel called 'pc'"),
        ('[channels.x]\nsum = ["pc", "Load 1"]', "cannot be converted"),
        ('[engine]\nthroat_area = "3 kg"', "throat_area"),
        ('[time]\ncolumn = "tim"', "Nearest: time"),
        ("format = 2", "Upgrade"),
        ("[channels", "not TOML"),
        ('[file]\nignore = ["*"]', "no numbers left"),
    ],
)
def test_a_wrong_map_names_the_key(read_text, channel_map, message):
    with pytest.raises(InputError, match=message):
        read_text(LOG, channel_map)


def test_ignore_and_window(read_text):
    run = read_text(LOG, ignore=["load*", "PC (psig)", "typo"], window=(1, 2))
    assert_array_equal(run["AI0"].time, [1, 2])
    assert (list(run.channels), [note.kind for note in run.notes]) == (["AI0"], ["not_ignored"])
    with pytest.raises(InputError, match="spans 0 to 3 s"):
        read_text(LOG, window=(5, 6))


def test_the_starter_map_changes_nothing(read_text):
    def described(run):
        return [(c.name, c.unit, c.role, c.values.tolist()) for c in run.channels.values()]

    log = LOG.replace("AI0", '"a.b ""c"" \\').replace("(V)", '(V)"')
    assert described(read_text(log, starter_map(read_text(log)))) == described(read_text(log))


@pytest.mark.parametrize(
    ("name", "unit", "role"),
    [
        ("chamber.pressure", "Pa", "chamber_pressure"),
        ("Pc1", "", "chamber_pressure"),
        ("combustionChamberPressure", "", "chamber_pressure"),
        ("Chamber", "PSI", "chamber_pressure"),
        ("T_chamber", "", None),
        ("gas_generator.pressure", "Pa", None),
        ("Thrust", "kg", "thrust"),
        ("Load cell", "N", "thrust"),
        ("LOX tank load", "lbf", "oxidizer_tank_weight"),
        ("ox_tank.pressure", "Pa", "oxidizer_tank_pressure"),
        ("N2 tank pressure", "", None),
        ("PT_FUEL_MANIFOLD", "", "fuel_injector_pressure"),
        ("injector pressure", "V", "feed_pressure"),
        ("ox_injector.pressure_drop", "Pa", None),
        ("ox_injector.flow", "kg/s", "oxidizer_flow"),
        ("N2O flow", "psi", None),
        ("Main valve cmd", "", "valve_command"),
        ("LOX_main_cmd", "", "valve_command"),
        ("ox vent valve", "", None),
        ("thrust_valve.position", "%", None),
        ("Thrust cmd", "kN", None),
        ("Pc_command", "bar", None),
        ("igniter current", "A", "igniter"),
        ("accel_z", "g", "acceleration"),
    ],
)
def test_roles_are_guessed(name, unit, role):
    assert guess_role(name, unit) == role


def test_units_as_logs_spell_them():
    assert convert(212.0, "F", "°C") == pytest.approx(100)
    assert convert(1.0, "PSIG", "Pa") == pytest.approx(6894.757)
    with pytest.raises(InputError, match="gauge"):
        to_si("27 psig", "Pa")
