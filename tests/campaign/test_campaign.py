"""A simulated campaign on an engine that is not built in, logged by two boards under the crew's own names."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import lrejax
from lrejax.campaign.baseline import BaselineSearch
from lrejax.report.campaign_report import write_campaign_report

from ..firings import burn, firing

ENGINE = """
format = 1
[propellants]
oxidizer = "LOX"
fuel = "ethanol"
[components]
dewar = { kind = "tank", propellant = "oxidizer", pressure = "28 bar" }
mov = { kind = "valve", inlet = "dewar", outlet = "dome", area = "40 mm^2" }
dome = { kind = "volume" }
posts = { kind = "injector", inlet = "dome", outlet = "mcc", area = "12 mm^2" }
keg = { kind = "tank", propellant = "fuel", pressure = "27 bar" }
mfv = { kind = "valve", inlet = "keg", outlet = "gallery", area = "35 mm^2" }
gallery = { kind = "volume" }
annulus = { kind = "injector", inlet = "gallery", outlet = "mcc", area = "10 mm^2" }
mcc = { kind = "chamber", volume = "0.9 L", efficiency = 0.94 }
bell = { kind = "nozzle", inlet = "mcc", outlet = "ambient", throat_area = "800 mm^2", area_ratio = 3 }
[firing]
duration = "5 s"
rate = "200 Hz"
[schedules]
"mfv.command" = [[1.0, 0], [1.3, 1], [4.0, 1], [4.2, 0]]
"mov.command" = [[1.05, 0], [1.35, 1], [3.95, 1], [4.15, 0]]
[scatter.unit]
"posts.area" = "5 %"
"annulus.area" = "5 %"
"mcc.efficiency" = "2 %"
"""
CHANNELS = """
format = 1
[time]
column = "unix"
unit = "s"
[channels]
PT301 = { unit = "psig", role = "chamber_pressure" }
PT101 = { unit = "psig", role = "oxidizer_tank_pressure" }
PT102 = { unit = "psig", role = "oxidizer_injector_pressure" }
PT201 = { unit = "psig", role = "fuel_tank_pressure" }
PT202 = { unit = "psig", role = "fuel_injector_pressure" }
LC1 = { unit = "lbf", role = "thrust" }
FM2 = { unit = "L/min", role = "fuel_flow" }
"""
# Each board's rate and its columns: the output, and the size of the column's unit in SI.
PSI = 6894.757
BOARDS = {
    "fast": (
        200,
        {"PT301": ("mcc.pressure", PSI), "LC1": ("thrust", 4.44822), "PT102": ("dome.pressure", PSI)},
    ),
    "slow": (
        40,
        {
            "PT101": ("dewar.pressure", PSI),
            "PT201": ("keg.pressure", PSI),
            "PT202": ("gallery.pressure", PSI),
            "FM2": ("mfv.volume_flow", 1e-3 / 60),
        },
    ),
}
AS_BUILT = {"posts.area": 12.4e-6, "annulus.area": 9.5e-6, "mcc.efficiency": 0.92}
# In the order of their dates, which is not that of their names.
TESTS = {
    "wet run": ("mcc.no_ignition", 1.0, 0.0),
    "maiden": ("posts.blockage", 0.05, 2.6),
    "second": ("mcc.flame_out", 0.0, 0.0),
    "cough": ("mcc.flame_out", 1.0, 2.3),
    "again": ("mcc.flame_out", 0.0, 0.0),
    "clogged": ("annulus.area", -0.12, -1.0),
    "last fire": ("mcc.no_ignition", 1.0, 0.0),
}
MONDAY = 1_772_445_600


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spring")
    (folder / "engine.toml").write_text(ENGINE)
    (folder / "channels.toml").write_text(CHANNELS)
    (folder / "checklist.txt").write_text("Chill the dewar.\nClear the pad.\n")
    (folder / "broken.csv").write_bytes(b"\x00\xff\x13 card pulled out")
    unit, random = lrejax.load_engine(folder / "engine.toml").set(AS_BUILT), np.random.default_rng(0)
    for day, (name, fault) in enumerate(TESTS.items()):
        fired = lrejax.simulate(unit, faults=[lrejax.named_fault(unit, *fault)])
        (folder / name).mkdir()
        for late, (board, (rate, columns)) in enumerate(BOARDS.items()):
            time = np.arange(0.31 * late, 5, 1 / rate)
            table = {"unix": MONDAY + 86_400 * day + time}
            for column, (path, size) in columns.items():
                truth = np.interp(time, fired.time, fired[path]) - 101_325 * (size == PSI)
                table[column] = (truth + random.normal(0, 0.003 * unit.design.point[path], time.size)) / size
            pd.DataFrame(table).to_csv(folder / name / f"{board}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def campaign(folder):
    return lrejax.review_campaign(
        folder, lrejax.load_engine(folder / "engine.toml"), folder / "channels.toml"
    )


def test_tests_are_sorted_by_date_and_kind_and_a_broken_file_costs_only_itself(campaign):
    assert [test.name for test in campaign.tests if test.check] == list(TESTS)
    assert [campaign[name].kind for name in TESTS] == ["cold_flow", *["hot_fire"] * 5, "cold_flow"]
    assert [test.name for test in campaign.tests if test.error] == ["broken.csv"]
    assert campaign["broken.csv"].verdict == "not_reviewed"


def test_faults_that_the_review_passes_do_not_reach_the_calibration(campaign):
    assert campaign["maiden"].check.verdict == campaign["clogged"].check.verdict == "nominal"
    assert [test.name for test in campaign.tests if test.good] == ["second", "again"]
    assert campaign.cold_areas["annulus"].area == pytest.approx(AS_BUILT["annulus.area"], rel=0.01)
    for path, truth in AS_BUILT.items():
        assert campaign.engine[path] == pytest.approx(truth, rel=0.02)


def test_a_first_firing_that_is_faulty_throughout_yields_to_later_ones_that_agree(folder, campaign):
    drawn, cold = lrejax.load_engine(folder / "engine.toml"), [campaign["wet run"].check.run]
    search = BaselineSearch(drawn, campaign.cold_areas.applied_to(drawn), cold, True, lambda _: None)
    baseline = search.baseline([campaign[name].check.run for name in ("clogged", "second", "again")])
    assert [run.name for run in baseline.good] == ["second", "again"]


def test_every_firing_gets_its_fault(campaign):
    best = {name: campaign[name].hypotheses[0] for name in list(TESTS)[1:]}
    assert (best["second"].fault, best["again"].fault) == ("none", "none")
    assert (best["cough"].fault, best["cough"].onset) == ("mcc.flame_out", pytest.approx(2.3, abs=0.1))
    assert (best["maiden"].fault, best["maiden"].onset) == ("posts.blockage", pytest.approx(2.6, abs=0.1))
    assert (best["clogged"].fault, best["clogged"].size) == (
        "annulus.blockage",
        pytest.approx(0.12, abs=0.02),
    )
    assert best["last fire"].fault == "mcc.no_ignition"
    assert [campaign[name].verdict for name in ("maiden", "second")] == ["anomalous", "nominal"]


def test_the_unmetered_flow_and_the_efficiency_are_inferred(campaign):
    assert "mixture_ratio" in campaign["second"].burn.inferred
    # The file's oxidiser injector is 3% too small, and so the flow is about 2% too low.
    assert campaign["second"].cstar_efficiency == pytest.approx(0.92 * 1.02, rel=0.015)


def test_the_trends_the_table_and_the_report(campaign, tmp_path):
    table = campaign.to_pandas().set_index("test")
    for column in ("annulus [m^2]", "annulus.area, fitted [m^2]"):
        assert table[column]["clogged"] / table[column]["again"] == pytest.approx(0.88, abs=0.02)
    assert campaign["cough"].condition == {}
    write_campaign_report(campaign, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("What happened") < page.index("Trends") < page.index('id="chapter-0"')
    assert page.count('class="chapter"') == len(campaign.tests) + 1


def test_a_cold_flow_that_is_named_after_water_is_reduced_as_water(folder, tmp_path):
    shutil.copytree(folder / "wet run", tmp_path / "Water flow 1")
    found = lrejax.review_campaign(tmp_path, channels=folder / "channels.toml").cold_areas["fuel_injector"]
    # The same volume of a denser liquid, under the same drop, needs more room.
    as_water = AS_BUILT["annulus.area"] * np.sqrt(997 / 785)
    assert (found.fluid, found.area) == ("water", pytest.approx(as_water, rel=0.015))


def test_with_no_engine_it_reviews_and_compares_without_jax_and_can_be_repeated(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "logs", ignore=shutil.ignore_patterns("engine.toml"))
    no_jax = "import sys, lrejax; sys.modules['jax'] = None; from lrejax.cli import main; main()"
    command = [sys.executable, "-c", no_jax, "campaign", copy, "--out", copy / "results", "--json"]
    first = subprocess.run(command, capture_output=True, text=True, check=False)
    assert first.returncode == 2, first.stderr
    assert "channels.toml" in first.stderr
    assert "checklist.txt" in first.stderr
    (copy / "broken.csv").unlink()
    second = subprocess.run(command, capture_output=True, text=True, check=False)
    assert second.returncode == 1, second.stderr
    tests = json.loads(second.stdout)["tests"]
    assert [test["name"] for test in tests] == list(TESTS)
    assert [test["name"] for test in tests if test["verdict"] == "anomalous"] == ["cough"]
    assert all(test["hypotheses"] == [] for test in tests)
    assert "Hot fires, overlaid" in (copy / "results/report.html").read_text(encoding="utf-8")
    assert len(pd.read_csv(copy / "results/tests.csv")) == len(TESTS)


def test_a_fault_in_a_later_burn_is_found_and_a_train_of_pulses_is_only_reviewed(folder, tmp_path):
    for name in ("second", "again"):
        shutil.copytree(folder / name, tmp_path / name)
    for board in BOARDS:
        sound, faulty = (pd.read_csv(folder / name / f"{board}.csv") for name in ("again", "maiden"))
        faulty["unix"] = sound["unix"] + 10
        (tmp_path / "twice").mkdir(exist_ok=True)
        pd.concat([sound, faulty]).to_csv(tmp_path / "twice" / f"{board}.csv", index=False)
    pulses = firing(lambda t: sum(burn(at, at + 0.2, 0.02, 0.02)(t) for at in range(2, 8)), only=["pc"])["pc"]
    table = {"unix": MONDAY + pulses.time, "PT301": pulses.values * 1e5 / PSI}
    (tmp_path / "pulses").mkdir()
    (tmp_path / "pulses/channels.toml").write_text(CHANNELS.partition("PT101")[0])
    pd.DataFrame(table).to_csv(tmp_path / "pulses/fast.csv", index=False)
    engine = lrejax.load_engine(folder / "engine.toml")
    campaign = lrejax.review_campaign(tmp_path, engine, folder / "channels.toml")
    best = campaign["twice"].hypotheses[0]
    assert (best.fault, best.onset) == ("posts.blockage", pytest.approx(12.6, abs=0.1))
    pulsed = campaign["pulses"]
    assert (len(pulsed.check.burns), pulsed.hypotheses, pulsed.error) == (6, (), None)


def test_a_start_that_differs_from_the_file_in_every_firing_is_no_fault(folder):
    drawn = lrejax.load_engine(folder / "engine.toml")
    unit, random = drawn.set({"mcc.ignition_delay": 0.3}), np.random.default_rng(1)
    fired, runs = lrejax.simulate(unit), []
    for name in "abc":
        channels = {}
        for path in ("mcc.pressure", "thrust", "dome.pressure", "gallery.pressure", "mfv.flow"):
            values = fired[path] + random.normal(0, 0.003 * drawn.design.point[path], fired.time.size)
            channels[path] = lrejax.Channel(
                path, np.asarray(fired.time), np.asarray(values), drawn.unit(path)
            )
        runs.append(lrejax.Run(name, channels))
    baseline = BaselineSearch(drawn, drawn, [], False, lambda _: None).baseline(runs)
    assert "taken as the engine's own" in baseline.notes[0]
    assert all(baseline.passes(run, lambda _: None) for run in runs)
