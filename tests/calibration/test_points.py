import numpy as np
import pandas as pd
import pytest

import lrejax
from lrejax.calibration.points import read_points, steady_stretches
from lrejax.report.calibration_report import write_calibration_report

ENGINE = """
propellants = { oxidizer = "N2O", fuel = "ethanol" }
controls = { thrust = "ox_tank.pressure" }
scatter.unit = { "ox_injector.area" = "1 %", "nozzle.throat_area" = "1 %" }

[components]
ox_tank = { kind = "tank", propellant = "oxidizer", pressure = "42 bar", temperature = "-5 degC" }
fuel_tank = { kind = "tank", propellant = "fuel", pressure = "32 bar" }
ox_injector = { kind = "injector", inlet = "ox_tank", outlet = "chamber", area = "3 mm^2" }
fuel_injector = { kind = "injector", inlet = "fuel_tank", outlet = "chamber", area = "1.2 mm^2" }
chamber = { kind = "chamber", efficiency = 0.92 }
nozzle = { kind = "nozzle", inlet = "chamber", outlet = "ambient", throat_area = "220 mm^2", area_ratio = 3 }
"""
TRUTH = {"ox_injector.area": 3.3e-6, "nozzle.throat_area": 240e-6}
OUTPUTS = ["chamber.pressure", "thrust"]


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    (path := tmp_path_factory.mktemp("engine") / "small.toml").write_text(ENGINE)
    return lrejax.load_engine(path)


def table_of(unit, seed=0, noise=0.003):
    random, rows = np.random.default_rng(seed), []
    for pressure in np.linspace(30e5, 50e5, 6):
        point = lrejax.steady(unit.set({"ox_tank.pressure": pressure}), outputs=OUTPUTS)
        readings = {path: float(point[path]) * (1 + noise * random.normal()) for path in OUTPUTS}
        rows.append({"ox_tank.pressure": pressure} | readings)
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def table(engine):
    return table_of(engine.set(TRUTH))


def test_a_table_as_it_is_saved_gives_back_the_hardware(engine, table, tmp_path):
    saved = pd.DataFrame({"Date": "2024-05-02", "Test": list("abcdef")})
    saved["Ox_Tank.Pressure [bar]"] = (table["ox_tank.pressure"] / 1e5).where(table.index != 2)
    saved["Chamber pressure [MPa]"], saved["Thrust [kN]"] = (
        table["chamber.pressure"] / 1e6,
        table["thrust"] / 1e3,
    )
    saved.loc[6] = ["Total", "", *saved.iloc[:, 2:].sum()]
    saved.to_csv(tmp_path / "points.csv", sep=";", decimal=",", index=False)
    calibration = lrejax.calibrate(engine, read_points(tmp_path / "points.csv"), steady=True, predict=(6, 9))
    for estimate in calibration.estimates:
        assert estimate.interval[0] < TRUTH[estimate.name] < estimate.interval[1]
        assert estimate.determined and estimate.value == pytest.approx(TRUTH[estimate.name], rel=0.01)
    assert calibration.cases[0].time.tolist() == [1, 2, 4, 5, 6]
    assert calibration.cases[0].predicted.tolist() == [False] * 4 + [True]
    assert calibration.notes == ("Points of points.csv left out for lack of an input: 1.",)
    write_calibration_report(calibration, tmp_path / "report.html")
    assert '"markers"' in (tmp_path / "report.html").read_text()


def test_the_errors_are_those_of_linear_theory(engine, table):
    calibration = lrejax.calibrate(engine, table, model_error=0.0)
    noise = np.array([residual.noise for residual in calibration.residuals])
    fitted, paths = calibration.engine, list(TRUTH)
    moved = [
        table_of(fitted.set({path: fitted[path] * 1.0001}), noise=0) - table_of(fitted, noise=0)
        for path in paths
    ]
    slopes = np.array(
        [
            (x[OUTPUTS] / noise).to_numpy().ravel() / (1e-4 * fitted[p])
            for x, p in zip(moved, paths, strict=True)
        ]
    )
    information = slopes @ slopes.T + np.diag([(0.2 * engine[path]) ** -2 for path in paths])
    np.testing.assert_allclose(calibration.covariance, np.linalg.inv(information), rtol=0.01)


def test_each_run_has_its_conditions_beside_the_shared_hardware(engine):
    tables = [
        table_of(engine.set(TRUTH | {"chamber.efficiency": x}), seed) for seed, x in enumerate([0.85, 0.95])
    ]
    known = {"ox_injector.area": ("3.3 mm^2", "0.1 %")}
    calibration = lrejax.calibrate(engine, tables, per_run=["chamber.efficiency"], priors=known)
    assert [e.value for e in calibration.conditions] == pytest.approx([0.85, 0.95], rel=0.01)
    assert [e.log for e in calibration.conditions] == ["table (1)", "table (2)"]
    assert calibration.engine["chamber.efficiency"] == 0.92
    assert calibration.engine["nozzle.throat_area"] == pytest.approx(240e-6, rel=0.01)


def test_a_bound_holds_and_is_named(engine, table):
    calibration = lrejax.calibrate(engine, table, bounds={"nozzle.throat_area": (None, "235 mm^2")})
    throat = calibration.estimates[1]
    assert throat.interval[0] < throat.interval[1] == throat.value == pytest.approx(235e-6)
    assert "nozzle.throat_area is at its bound." in calibration.notes


def test_a_held_output_stands_in_for_a_control_that_was_not_logged(engine, table):
    rows = table.drop(columns="ox_tank.pressure")
    calibration = lrejax.calibrate(engine, rows, hold=["thrust"], free=["nozzle.throat_area"])
    assert calibration.engine["nozzle.throat_area"] == pytest.approx(240e-6, rel=0.01)


def test_what_trades_off_is_named_with_the_combination_that_is_fixed(engine, table):
    """Thrust and chamber pressure fix the throat, and leave the flow to trade against c*."""
    free = [*TRUTH, "chamber.efficiency", "chamber.volume"]
    groups = lrejax.calibrate(engine, table.iloc[3:4], free=free).groups
    assert [(g.parameters, g.determined) for g in groups] == [
        (("ox_injector.area", "chamber.efficiency"), 1),
        (("chamber.volume",), 0),
    ]
    assert groups[0].combinations[0].powers == pytest.approx(
        {"chamber.efficiency": 1, "ox_injector.area": 1}, rel=0.2
    )


def test_an_engine_of_another_size_is_refused(engine, table):
    with pytest.raises(lrejax.InputError, match="small cannot fit"):
        lrejax.calibrate(engine, table.assign(thrust=table["thrust"] * 25))


def test_a_throttled_log_is_fitted_on_its_plateaus(engine, table):
    time, random = np.arange(0, 14, 0.01), np.random.default_rng(0)
    corners, channels = [0.5, 1, 4, 4.5, 8, 9, 12, 12.5], []
    for name, column in table.items():
        levels = np.repeat(column.to_numpy()[[5, 0, 3]], 2)
        ends = levels[[0, -1]] * (name == "ox_tank.pressure") + 101325 * (name == "chamber.pressure")
        values = np.interp(time, corners, [ends[0], *levels, ends[1]]) + 0.004 * levels[0] * random.normal(
            size=time.size
        )
        channels.append(lrejax.Channel(name, time, values))
    calibration = lrejax.calibrate(engine, lrejax.Run.from_channels("steps", channels), steady=True)
    found, plateaus = calibration.cases[0].stretches, np.reshape(corners[1:-1], (3, 2))
    assert np.all((found[:, 0] >= plateaus[:, 0]) & (found[:, 1] <= plateaus[:, 1]) & (np.diff(found).T > 2))
    assert calibration.engine["nozzle.throat_area"] == pytest.approx(240e-6, rel=0.01)


def test_the_readings_at_rest_settle_gauge_pressure_and_a_load_cells_zero(engine, table):
    time, row = np.arange(0, 6, 0.01), table.iloc[3]
    running = np.interp(time, [1, 1.2, 5, 5.2], [0, 1, 1, 0])
    noise = 1 + 0.003 * np.random.default_rng(0).normal(size=(3, time.size))
    channels = [
        lrejax.Channel(
            "chamber.pressure", time, running * (row["chamber.pressure"] - 101325) / 1e5 * noise[0], "bar"
        ),
        lrejax.Channel("ox_tank.pressure", time, (row["ox_tank.pressure"] - 101325) / 1e5 * noise[1], "bar"),
        lrejax.Channel("thrust", time, 40 + running * row["thrust"] * noise[2], "N"),
    ]
    calibration = lrejax.calibrate(engine, lrejax.Run.from_channels("raw", channels), steady=True)
    assert [calibration.engine[path] for path in TRUTH] == pytest.approx(list(TRUTH.values()), rel=0.015)


def test_a_prior_that_contradicts_its_bounds_is_refused(engine, table):
    path = "nozzle.throat_area"
    with pytest.raises(lrejax.InputError, match="contradicts its bounds"):
        lrejax.calibrate(engine, table, priors={path: ("300 mm^2", "1 %")}, bounds={path: (2e-4, 2.4e-4)})


def test_a_ramp_has_no_steady_stretch():
    time = np.arange(0, 5, 0.01)
    assert not steady_stretches({"thrust": (time, 100 - 10 * time)}, "thrust", (0, 5)).size
