"""The vehicle against closed forms. A small pressure-fed model of its engine keeps compilation short."""

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lrejax
from lrejax.components import Ambient, Atmosphere
from lrejax.engine.catalog import engine_text
from lrejax.engine.fault_library import fault_library

ENGINE = """
propellants = { oxidizer = "LOX", fuel = "RP-1" }
design = { thrust = "1200 kN", mixture_ratio = 2.6, "chamber.pressure" = "10 MPa" }
[components]
ox_tank = { kind = "tank", propellant = "oxidizer", pressure = "13 MPa" }
fuel_tank = { kind = "tank", propellant = "fuel", pressure = "13 MPa" }
ox_valve = { kind = "orifice", inlet = "ox_tank", outlet = "chamber" }
fuel_valve = { kind = "orifice", inlet = "fuel_tank", outlet = "chamber" }
chamber = { kind = "chamber", volume = "80 L" }
nozzle = { kind = "nozzle", inlet = "chamber", outlet = "ambient", area_ratio = 15 }
cutoff = { kind = "redline", measured = "chamber.pressure", high = "11 MPa" }
"""
TEXT = (
    engine_text("launch_vehicle")
    .replace('"oxygen_rich"', '"simple.toml"')
    .replace("ox_boost_shaft.speed", "chamber.pressure")
)
SPACE = {"ambient.pressure": 0, "airframe.gravity": 0, "autopilot.final_pitch": "90 deg"}
NO_FAULT = lrejax.Fault("engine_1.nozzle.efficiency")


def load(folder, text=TEXT):
    (folder / "simple.toml").write_text(ENGINE)
    (folder / "rocket.toml").write_text(text)
    return lrejax.load_engine(folder / "rocket.toml")


@pytest.fixture(scope="module")
def vehicle(tmp_path_factory):
    return load(tmp_path_factory.mktemp("vehicle")).schedule("engine_3.nozzle.efficiency", [20, 30], [1, 1])


def fly(vehicle, changes=None, fault=NO_FAULT):
    return jax.device_get(lrejax.simulate(vehicle.set(changes or {}), faults=fault))


def test_the_rocket_equation_holds_in_vacuum(vehicle):
    flight = fly(vehicle, SPACE)
    thrust, flow = flight["engine_1.thrust"][0], flight["engine_1.nozzle.flow"][0]
    mass = 370e3 - 4 * flow * flight.time
    np.testing.assert_allclose(flight["airframe.mass"], mass, rtol=1e-7)
    np.testing.assert_allclose(flight["airframe.climb_rate"], thrust / flow * np.log(370e3 / mass), atol=1e-4)


def test_on_the_pad_each_engine_gives_its_sea_level_thrust(vehicle):
    flight = fly(vehicle)
    assert flight["thrust"][0] == pytest.approx(4 * 1200e3, 1e-4)
    assert flight["thrust"][-1] > 1.05 * flight["thrust"][0]


def test_angular_momentum_is_conserved_without_torque(vehicle):
    """Per kilogram, since the propellant that leaves takes its share."""
    spin = {"roll": 0.8, "yaw": 0.004, "pitch": -0.003}
    free = {f"engine_{n}.{key}": 0 for n in range(1, 5) for key in ("radius", "max_angle")}
    free |= {"autopilot.max_error": 100, "airframe.yaw_inertia": 4e7, "airframe.roll_inertia": 1.5e7}
    flight = fly(vehicle, SPACE | free | {f"airframe.initial_{axis}_rate": x for axis, x in spin.items()})
    attitude = Rotation.from_euler(
        "ZYX", np.transpose([flight[f"airframe.{axis}"] for axis in reversed(spin)])
    )
    rates = np.transpose([flight[f"airframe.{axis}_rate"] for axis in spin])
    momentum = attitude.apply(rates * [1.5e7, 4e7, 5e7])
    assert np.ptp(rates[:, 1]) > 0.004
    assert np.abs(momentum - momentum[0]).max() < 1e-7 * np.linalg.norm(momentum[0])


def test_it_holds_its_commanded_attitude_in_wind(vehicle):
    final = {"pitch": 40, "yaw": 10, "roll": 5}
    flight = fly(vehicle, {f"autopilot.final_{axis}": f"{angle} deg" for axis, angle in final.items()})
    assert flight["airframe.dynamic_pressure"].max() > 30e3
    for axis, angle in final.items():
        assert np.degrees(flight[f"autopilot.{axis}_command"][-1]) == pytest.approx(angle)
        assert (
            np.degrees(np.abs(flight[f"airframe.{axis}"] - flight[f"autopilot.{axis}_command"])).max() < 0.3
        )


def test_the_gimbal_channels_are_the_papers_mixtures(vehicle):
    flight = fly(vehicle, fault=lrejax.named_fault(vehicle, "engine_2.off_center", 0.02, 30))
    one, two, three, four = (flight[f"engine_{n}.angle"] for n in range(1, 5))
    mixed = {"pitch": (four - two) / 2, "yaw": (three - one) / 2, "roll": (one + two + three + four) / 4}
    for channel, expected in mixed.items():
        np.testing.assert_allclose(flight[f"autopilot.{channel}_gimbal"], expected, atol=1e-12)
    assert one[-1] + three[-1] - two[-1] - four[-1] == pytest.approx(-0.02, abs=1e-5)


@pytest.mark.parametrize(("engine", "channel", "load"), [(1, "pitch", "normal"), (4, "yaw", "lateral")])
def test_after_a_thrust_loss_it_settles_on_the_moment_balance(vehicle, engine, channel, load):
    """The lost thrust's moment, ΔF r, is met by the two engines across from it: 2 F x sin δ."""
    fault = lrejax.named_fault(vehicle, f"engine_{engine}.nozzle.efficiency_loss", 0.2, 50)
    flight = fly(vehicle, SPACE, fault)
    sound, weak = flight["engine_2.thrust"][-1], flight[f"engine_{engine}.thrust"][-1]
    assert weak == pytest.approx(0.8 * sound)
    sine = (weak - sound) * 1.3 / (2 * sound * flight["airframe.center_of_mass"][-1])
    gimbal = flight[f"autopilot.{channel}_gimbal"]
    assert np.abs(gimbal[flight.time <= 50]).max() < 1e-9
    assert gimbal[-1] == pytest.approx(np.arcsin(sine), 1e-3)
    sideways = 2 * sound * abs(sine) / (flight["airframe.mass"][-1] * 9.80665)
    assert abs(flight[f"airframe.{load}_load"][-1]) == pytest.approx(sideways, 1e-3)


def test_a_schedule_drives_one_engine_alone(vehicle):
    flight = fly(vehicle.schedule("engine_3.nozzle.efficiency", [20, 30], [1, 0.9]), SPACE)
    share = flight["engine_3.thrust"] / flight["engine_1.thrust"]
    np.testing.assert_allclose(share, np.interp(flight.time, [20, 30], [1, 0.9]), rtol=1e-7)


def test_an_engines_redline_ends_the_flight(vehicle):
    flight = fly(vehicle, fault=lrejax.named_fault(vehicle, "engine_2.nozzle.blockage", 0.4, 50))
    assert flight.status.message.startswith("engine_2: Shut down: cutoff rose above its limit (at 50")
    altitude = flight["airframe.altitude"]
    assert np.isfinite(altitude[flight.time <= 50]).all() and np.isnan(altitude[flight.time > 50.5]).all()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"autopilot.gain": 0}, "autopilot has lost control"),
        ({"airframe.load": "100 t"}, "airframe has spent its load"),
        ({"airframe.load": "500 t"}, "airframe has hit the ground"),
        ({"engine_4.cutoff.armed": 0, "engine_4.ox_tank.pressure": 1e10}, "engine_4: "),
    ],
)
def test_failures_are_named(vehicle, changes, words):
    with pytest.raises(lrejax.SolveError, match=words):
        fly(vehicle, changes)


def test_sensors_run_at_their_own_rates_and_take_faults(vehicle):
    fault = lrejax.named_fault(vehicle, "engine_1.ox_valve.flow.bias", 0.5, 40)
    run = lrejax.measure(vehicle, fly(vehicle, fault=fault), key=jax.random.key(0))
    assert [len(channel.time) for channel in run.channels.values()] == [4001] * 3 + [2001] * 5
    flow = run["engine_1.ox_valve.flow"].values
    assert flow[-500:].mean() / flow[:500].mean() == pytest.approx(1.5, 0.01)


def test_a_saved_vehicle_keeps_its_changes(tmp_path):
    changes = {"engine_2.nozzle.efficiency": 0.9, "airframe.load": 2e5}
    load(tmp_path).set(changes).save(tmp_path / "saved.toml")
    saved = lrejax.load_engine(tmp_path / "saved.toml")
    assert {path: saved[path] for path in changes} == changes and saved["engine_1.nozzle.efficiency"] == 0.97


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("simple.toml", "missing.toml", "missing.toml does not exist"),
        ("simple.toml", "rocket.toml", "Unknown key 'engine'"),
        ('azimuth = "0 deg"', 'azimuth = "0 deg", flow = 3', "engine_3.flow: Leave it out"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, old, new, words):
    with pytest.raises(lrejax.InputError, match=words):
        load(tmp_path, TEXT.replace(old, new))


def test_it_has_no_steady_point(vehicle):
    with pytest.raises(lrejax.InputError, match="no steady point"):
        lrejax.steady(vehicle)


def test_the_built_in_preset_names_faults_of_its_engine():
    design = lrejax.load_engine("launch_vehicle").design
    names = {case.split(":")[0] for case in design.definition.presets["erosion"].faults}
    assert len(names) == 3 and names <= fault_library(design).keys()


@pytest.mark.parametrize(
    ("altitude", "pressure", "density"), [(1e4, 26500, 0.41351), (5e4, 79.779, 1.0269e-3)]
)
def test_the_air_is_the_standard_atmosphere(altitude, pressure, density):
    air = Atmosphere("", ambient=Ambient("", pressure=101325.0, temperature=288.15)).air(altitude)
    assert air[:2] == pytest.approx((pressure, density), 1e-4)
