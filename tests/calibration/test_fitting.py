import dataclasses
import json

import jax
import numpy as np
import pytest

import lrejax
from lrejax.report.calibration_report import write_calibration_report

TRUTH = {
    "ox_injector.area": 3.5e-6,
    "fuel_injector.area": 1.1e-6,
    "nozzle.throat_area": 240e-6,
    "chamber.efficiency": 0.88,
}


@pytest.fixture(scope="module")
def engine():
    return lrejax.load_engine("pressure_fed")


@pytest.fixture(scope="module")
def runs(engine):
    """Two firings of one unit at other tank pressures, of unequal length, on other clocks, one with a gap."""
    logs = []
    for seed, (pressure, clock, end) in enumerate([(40e5, 100.0, 4.8), (47e5, 7.0, 3.0)]):
        unit = engine.set(TRUTH | {"ox_tank.pressure": pressure})
        run = lrejax.measure(unit, lrejax.simulate(unit), key=jax.random.key(seed)).window(0, end)
        channels = [
            dataclasses.replace(channel, time=channel.time + clock) for channel in run.channels.values()
        ]
        logs.append(lrejax.Run.from_channels(f"<b>run {seed}", channels))
    logs[0]["chamber.pressure"].values[200:260] = np.nan
    return logs


def changed(run, **values):
    channels = {name: dataclasses.replace(run[name], values=x) for name, x in values.items()}
    return dataclasses.replace(run, channels=run.channels | channels)


def test_whole_firings_give_back_the_hardware_that_made_them(engine, runs, tmp_path):
    calibration = lrejax.calibrate(engine, runs)
    for path, value in TRUTH.items():
        assert calibration.engine[path] == pytest.approx(value, rel=0.015)
    assert [e.value for e in calibration.estimates if e.kind == "shift"] == pytest.approx([100, 7], abs=0.005)
    assert all(row["fit_error"] < min(0.02, row["error_before"]) for row in calibration.to_json()["channels"])
    assert not calibration.groups and not calibration.drifts and not calibration.notes
    calibration.save(tmp_path / "unit.toml")
    assert lrejax.load_engine(tmp_path / "unit.toml").parameters == calibration.engine.parameters
    write_calibration_report(calibration, tmp_path / "report.html")
    assert "<b>run" not in (tmp_path / "report.html").read_text()


def test_a_wrong_start_does_not_bend_the_hardware(engine, runs):
    wrong = {"ox_injector.manifold_volume": 1.2, "fuel_injector.manifold_volume": 0.85, "ox_valve.area": 0.95}
    other = engine.set({path: engine[path] * factor for path, factor in wrong.items()})
    for estimate in lrejax.calibrate(other, runs).estimates[:4]:
        assert abs(estimate.value - TRUTH[estimate.name]) < 2.5 * estimate.error < 0.03 * estimate.value


def test_a_sensors_offset_is_found_in_the_log_that_has_it(engine, runs):
    shifted = [runs[0], changed(runs[1], thrust=runs[1]["thrust"].values + 40)]
    calibration = lrejax.calibrate(engine, shifted, offsets=["thrust"])
    assert [e.value for e in calibration.offsets] == pytest.approx([0, 40], abs=4)
    assert calibration.engine["nozzle.throat_area"] == pytest.approx(240e-6, rel=0.015)


def test_one_bad_channel_is_named_and_does_not_spoil_the_fit(engine, runs):
    calibration = lrejax.calibrate(engine, changed(runs[1], thrust=runs[1]["thrust"].values * 0.01))
    assert calibration.engine["ox_injector.area"] == pytest.approx(3.5e-6, rel=0.02)
    assert "does not fit thrust" in calibration.notes[0]
    assert [set(g.parameters) for g in calibration.groups] == [{"nozzle.throat_area", "chamber.efficiency"}]


def test_a_drifting_sensor_is_told_from_drifting_hardware(engine, runs):
    thrust = runs[0]["thrust"]
    drifting = changed(runs[0], thrust=thrust.values * (1 + 0.02 * (thrust.time - 100)))
    calibration = lrejax.calibrate(engine, drifting, drift="auto")
    assert [(d.kind, d.name) for d in calibration.drifts if d.possible] == [("sensor", "thrust")]
    assert calibration.estimates[-1].value == pytest.approx(0.02, rel=0.1)


def test_a_log_that_the_model_cannot_follow_is_refused(engine, runs, tmp_path):
    swinging = {
        name: channel.values * (1 + 0.8 * np.sin(9 * channel.time) * (channel.time > 8))
        for name, channel in runs[1].channels.items()
        if "tank" not in name
    }
    with pytest.raises(lrejax.InputError, match=r"cannot fit <b>run 1: at best it is \d+% off") as refusal:
        lrejax.calibrate(engine, changed(runs[1], **swinging))
    write_calibration_report(refusal.value.attempt, tmp_path / "report.html")
    assert "The model cannot fit these logs" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"unit": "", "values": np.full(481, 16.0)}, {}, "has no unit and reaches 16"),
        ({"unit": "kg"}, {}, "cannot be converted"),
        ({}, {"window": (0, 1)}, "too few samples"),
        ({}, {"free": ["ox_tank.pressure"]}, "driven by a channel"),
        ({}, {"free": ["nozzle.area"]}, "Nearest"),
        ({}, {"free": ["chamber.efficiency"], "per_run": ["chamber.efficiency"]}, "cannot both"),
        ({}, {"priors": {"chamber.efficiency": (0.9, 0)}}, "width above zero"),
        ({}, {"priors": {"nozzle.throat_area": "2 kg"}}, "cannot be converted"),
        ({}, {"bounds": {"chamber.efficiency": (0.9, 0.8)}}, "from low to high"),
        ({}, {"offsets": ["trust"]}, "Nearest: thrust"),
        ({}, {"drift": ["auto", "nozzle.throat_area"]}, "alone"),
        ({}, {"hold": ["thrust"]}, "Only a steady point"),
        ({"values": np.full(481, 1.1e5)}, {}, "no burn to fit"),
        ({}, {"method": "mcmc"}, "'laplace' or 'nuts'"),
    ],
)
def test_what_cannot_be_fitted_is_named(engine, runs, change, options, message):
    channels = runs[0].channels | {
        "chamber.pressure": dataclasses.replace(runs[0]["chamber.pressure"], **change)
    }
    with pytest.raises(lrejax.InputError, match=message):
        lrejax.calibrate(engine, dataclasses.replace(runs[0], channels=channels), **options)


def test_a_log_that_matches_nothing_says_so(engine):
    run = lrejax.Run.from_channels("other", [lrejax.Channel("AI 3", np.arange(9.0), np.ones(9))])
    with pytest.raises(lrejax.InputError, match="None of its channels is an output"):
        lrejax.calibrate(engine, run)


def test_the_uhoubolt_flight_has_several_drifts_that_it_cannot_separate(cli, data, tmp_path):
    names = ("chamber_pressure", "ox_tank_pressure", "fuel_tank_pressure")
    (tmp_path / "map.toml").write_text(
        "[channels]\n" + "".join(f'{name} = {{ unit = "bar", gauge = true }}\n' for name in names)
    )
    options = ["--window", "26.4:28.5", "--predict", "28.5:31.1", "--drift", "nozzle.throat_area", "--json"]
    done = cli(
        "calibrate",
        "pressure_fed",
        data / "uhoubolt/ecu_export.csv",
        "--channels",
        tmp_path / "map.toml",
        "--out",
        tmp_path / "fit.toml",
        *options,
    )
    result = json.loads(done.stdout)
    assert result["inputs"] == {
        "fuel_tank.pressure": "fuel_tank_pressure",
        "ox_tank.pressure": "ox_tank_pressure",
    }
    assert result["channels"][0]["prediction_error"] < 0.04
    possible = {drift["name"]: drift["rate"] for drift in result["drifts"] if drift["possible"]}
    assert (
        possible["nozzle.throat_area"] > 0 > max(possible["ox_injector.area"], possible["chamber.efficiency"])
    )
    assert "This log cannot separate those drifts." in result["notes"]


def test_a_short_burn_far_from_the_file_is_not_all_taken_for_a_transient(engine):
    unit = engine.set({"ox_injector.area": 2e-6, "fuel_injector.area": 0.75e-6})
    for valve in ("ox_valve", "fuel_valve"):
        unit = unit.schedule(f"{valve}.command", [6.2, 6.7, 8.2, 8.4], [0, 1, 1, 0])
    run = lrejax.measure(unit, lrejax.simulate(unit, np.arange(0, 14, 0.01)), key=jax.random.key(0))
    assert lrejax.calibrate(engine, run).engine["ox_injector.area"] == pytest.approx(2e-6, rel=0.05)
