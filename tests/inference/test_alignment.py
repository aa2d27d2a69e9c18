"""A log on the clock of an engine whose file has no schedules."""

import numpy as np
import pytest

import lrejax
from lrejax.calibration.placing import placed
from lrejax.engine.catalog import engine_text
from lrejax.inference.alignment import alignments
from lrejax.inference.cases import EVERYTHING, make_case
from lrejax.inference.zeros import resting_value

TIME = np.arange(0, 9, 0.01)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    lines = engine_text("pressure_fed").splitlines()
    path = tmp_path_factory.mktemp("engine") / "unscheduled.toml"
    path.write_text("\n".join(line for line in lines if '.command" =' not in line))
    return lrejax.load_engine(path)


def case_of(engine, shutdown, valves=("ox_valve", "fuel_valve")):
    power = np.interp(TIME, [1.1, 1.3, shutdown, shutdown + 0.2], [0, 1, 1, 0])
    noise = np.random.default_rng(0).normal(0, 0.02, (2, TIME.size))
    channels = [
        lrejax.Channel("chamber.pressure", TIME, 1 + 15 * power + noise[0], "bara"),
        lrejax.Channel("ox_manifold.pressure", TIME, 40 * power + noise[1], "bar"),
        *(lrejax.Channel(f"{x} cmd", TIME, 1.0 * ((TIME > 1) & (shutdown > TIME))) for x in valves),
    ]
    return make_case(engine, lrejax.Run.from_channels("log", channels), {}, {}, EVERYTHING, None)


def test_logged_commands_say_how_much_longer_one_burn_is_than_another(engine):
    short, long = (
        alignments(engine, case.lines, [], case.commands, True)[-1]
        for case in (case_of(engine, 4), case_of(engine, 7))
    )
    assert long.overrun - short.overrun == pytest.approx(3, abs=0.02)


@pytest.mark.parametrize("valves", [(), ("ox_valve",)])
def test_with_no_sequence_for_a_propellant_only_the_mainstage_is_fitted(engine, valves):
    case, alignment = placed(engine, case_of(engine, 4, valves))
    assert alignment.start == "steady" and not case.commands
    assert 1.3 < case.time[0] < 1.7 and 3.6 < case.time[-1] < 4


def test_a_manifold_behind_an_unscheduled_valve_rests_at_the_ambient_pressure(engine):
    assert case_of(engine, 4).measured["ox_manifold.pressure"][:50].mean() == pytest.approx(101325, rel=0.01)
    assert resting_value(engine, "ox_feed.pressure") is None


def test_propellant_that_flows_on_after_a_flame_out_is_still_mainstage(engine):
    def until(end):
        return TIME, np.interp(TIME, [1.1, 1.3, end, end + 0.1], [101325, 2e6, 2e6, 101325])

    lines = {"chamber.pressure": until(3), "ox_manifold.pressure": until(6)}
    (found,) = alignments(engine, lines, [], {}, True)
    assert 5.5 < found.origin + found.span[1] < 6


def scheduled(engine):
    for valve in ("ox_valve", "fuel_valve"):
        engine = engine.schedule(f"{valve}.command", [0.2, 0.4, 6, 6.2], [0, 1, 1, 0])
    return engine


@pytest.mark.parametrize("shutdown", [2.1, 4])
def test_a_purge_that_follows_a_short_burn_is_no_flow_of_propellant(engine, shutdown):
    lines = case_of(engine, shutdown, ()).lines
    time, pressure = lines["ox_manifold.pressure"]
    lines["ox_manifold.pressure"] = time, np.maximum(pressure, 8e5 * (np.abs(time - shutdown - 1.5) < 1.5))
    found = alignments(scheduled(engine), lines, [], {}, True)[-1]
    assert found.origin + 6 + found.overrun == pytest.approx(shutdown, abs=0.25)


def test_a_file_that_states_no_duration_fires_to_the_end_of_its_sequence(tmp_path):
    text = (
        engine_text("pressure_fed")
        .replace('duration = "5 s"', "")
        .replace("[4.1, 1], [4.3, 0]", "[8, 1], [9, 0]")
    )
    (tmp_path / "long.toml").write_text(text)
    assert 9.5 < lrejax.load_engine(tmp_path / "long.toml").design.times[-1] < 10


def test_a_prestage_over_half_power_is_not_mainstage(engine):
    pressure = np.interp(TIME, [1.1, 1.2, 2.2, 2.3, 7, 7.1], [101325, 1.3e6, 1.3e6, 2e6, 2e6, 101325])
    (found,) = alignments(engine, {"chamber.pressure": (TIME, pressure)}, [], {}, True)
    assert 2.3 < found.origin + found.span[0] < 2.8
