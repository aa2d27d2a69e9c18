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


def test_whole_firings_give_back_the_hardware_that_made_them(engine, runs, tmp_path):
    calibration = lrejax.calibrate(engine, runs)
    for path, value in TRUTH.items():
        assert calibration.engine[path] == pytest.approx(value, rel=0.015)
    assert [e.value for e in calibration.estimates if e.kind == "shift"] == pytest.approx([100, 7], abs=0.005)
    assert all(row["fit_error"] < min(0.02, row["error_before"]) for row in calibration.to_json()["channels"])
    calibration.save(tmp_path / "unit.toml")
    assert lrejax.load_engine(tmp_path / "unit.toml").parameters == calibration.engine.parameters
    write_calibration_report(calibration, tmp_path / "report.html")
    assert "<b>run" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"unit": "", "values": np.full(481, 16.0)}, {}, "has no unit and reaches 16"),
        ({"unit": "kg"}, {}, "cannot be converted"),
        ({}, {"window": (0, 1)}, "too few samples"),
        ({}, {"free": ["ox_tank.pressure"]}, "driven by a channel"),
        ({}, {"free": ["nozzle.area"]}, "Nearest"),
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
    with pytest.raises(lrejax.InputError, match="--match PATH=CHANNEL"):
        lrejax.calibrate(engine, run)


def test_the_uhoubolt_flight_is_predicted_with_a_throat_that_erodes(cli, data, tmp_path):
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
