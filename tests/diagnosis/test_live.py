"""The streams come from a unit that differs from the file which watches them."""

import json

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

import lrejax
from lrejax.cli import app, options
from lrejax.diagnosis.live.watch import EngineWatch

ENGINE = lrejax.load_engine("pressure_fed")
UNIT = ENGINE.set({"nozzle.throat_area": 1.02 * ENGINE["nozzle.throat_area"], "chamber.efficiency": 0.9})


def rows(fault="ox_injector.blockage", size=0.0, clock=0.0, first=0.0, change=lambda table: None):
    """A firing that is throttled from 1.5 to 2 s, with any fault from 2.4 s.

    If it starts at rest, its pressures are gauge and not said to be.
    """
    unit = UNIT.schedule("ox_tank.pressure", [1.5, 2], [1, 0.8])
    firing = lrejax.simulate(unit, faults=[lrejax.named_fault(ENGINE, fault, size, 2.4)])
    run, times = lrejax.measure(ENGINE, firing, key=jax.random.key(0)), np.asarray(firing.time)
    zero = 101325 * (first == 0)
    table = {"time [s]": times + clock} | {
        f"{name} [{x.unit}]": np.interp(times, x.time, x.values) - zero * (x.unit == "Pa")
        for name, x in run.channels.items()
    }
    change(table)
    cells = np.column_stack(list(table.values()))[times >= first]
    return [",".join(table), *(",".join(f"{x:.8g}" for x in row) for row in cells)]


@pytest.mark.parametrize("options", [{"clock": 500.0}, {"first": 1.0}])
def test_a_throttled_firing_raises_no_alarm(options):
    watch, lines = EngineWatch(ENGINE), rows(**options)
    assert watch.feed(lines[:280] if "first" in options else lines) == []
    assert watch.has_run


def test_a_shutdown_that_comes_a_little_early_raises_no_alarm():
    def sooner(table):
        time = table["time [s]"]
        table["time [s]"] = time - np.interp(time, [3.0, 3.9], [0, 0.06])

    assert EngineWatch(ENGINE).feed(rows(change=sooner)) == []


def test_it_alarms_soon_after_a_fault_and_names_it_with_no_look_ahead():
    lines, watch = rows(size=0.1, clock=7.0), EngineWatch(ENGINE)
    alarms = [(place, alarm) for place, line in enumerate(lines[:380]) for alarm in watch.feed([line])]
    (place, first), last = alarms[0], alarms[-1][1].hypotheses[0]
    assert first.kind == "deviation" and 9.4 < first.time < 9.55
    assert first.time == pytest.approx(float(lines[place].split(",")[0]))
    assert (last.fault, last.onset) == ("ox_injector.blockage", pytest.approx(9.4, abs=0.05))
    assert last.size == pytest.approx(0.1, rel=0.4)
    assert [alarm for _, alarm in alarms] == EngineWatch(ENGINE).feed(lines[:380])


def test_it_watches_a_second_firing_after_a_gap_and_with_slow_channels():
    def slow(table):
        for title in list(table)[1:]:
            table[title][np.arange(table[title].size) % 4 != 3] = np.nan

    first, second = rows(change=slow), rows(size=0.15, clock=30.0, change=slow)
    alarms = EngineWatch(ENGINE).feed([*first[:160], *first[220:], *second[1:330]])
    assert [x.time for x in alarms if x.kind == "deviation"] == [pytest.approx(32.5, abs=0.1)]


def test_a_channel_that_goes_silent_is_an_alarm():
    lines = rows(change=lambda table: table["thrust [N]"].__setitem__(slice(150, None), np.nan))
    assert [(x.kind, x.channels) for x in EngineWatch(ENGINE).feed(lines[:300])] == [("no_data", ("thrust",))]


def test_the_command_says_what_it_saw_or_that_it_saw_nothing(monkeypatch):
    monkeypatch.setattr(options, "prepare_for_command", lambda: None)

    def watch(lines, *more):
        return CliRunner().invoke(app, ["watch", "--engine", "pressure_fed", *more], input="\n".join(lines))

    lines = rows("chamber.pressure.bias", 0.1)[:320]
    done = watch(lines, "--json")
    assert done.exit_code == 1
    assert json.loads(done.stdout.splitlines()[-1])["hypotheses"][0]["fault"] == "chamber.pressure.bias"
    assert "ALARM at 2.4" in watch(lines).stdout
    assert "never started" in str(watch(lines[:15]).exception)
    in_ms = rows(change=lambda table: table.update({"time [s]": 1000 * table["time [s]"]}))
    assert "unit of the time column" in str(watch(in_ms).exception)
