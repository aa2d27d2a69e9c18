"""Each rule finds its fault, and is silent on good firings."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from lrejax import check
from lrejax.review import review

from ..firings import bump, burn, fed, firing, ramp, tone

LIT = burn()
CONDITIONS = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 9999),
        "rate": st.sampled_from([50.0, 100.0, 500.0, 2000.0]),
        "noise": st.sampled_from([0.0, 0.003, 0.02]),
    }
)


def rough(time):
    return LIT(time) * (
        1 + 0.012 * lfilter([1], [1, -0.9], np.random.default_rng(1).standard_normal(time.size))
    )


GOOD = {
    "plain": {},
    "slow start": {"shape": burn(rise=2, fall=1.5)},
    "blowdown": {"shape": burn(decay=4)},
    "no plateau": {"shape": burn(decay=0.8, end=99), "only": ["pc", "thrust"]},
    "progressive": {"shape": lambda t: LIT(t) * (0.3 + 0.1 * t)},
    "mild overshoot": {"shape": lambda t: LIT(t) + 0.15 * bump(t, 2.2, 0.08)},
    "long tail-off": {"shape": lambda t: ramp(t, 2, 0.1) * np.exp(-np.maximum(t - 8, 0))},
    "prestage": {"shape": lambda t: 0.3 * LIT(t) + 0.7 * burn(3.5, rise=0.5)(t)},
    "igniter pulse": {"shape": lambda t: 0.15 * burn(1, 1.3)(t) + LIT(t)},
    "commanded step": {
        "shape": lambda t: LIT(t) * (1 - 0.4 * ramp(t, 5, 0.1)),
        "valve": [(1.8, 8), (1.8, 4.9)],
    },
    "pulse train": {
        "shape": lambda t: sum(burn(at, at + 0.3, 0.02, 0.02)(t) for at in range(2, 8)),
        "valve": [(at - 0.02, at + 0.3) for at in range(2, 8)],
    },
    "rough combustion": {"shape": rough},
    "mains hum": {"shape": lambda t: LIT(t) + 0.04 * tone(t, 60, 0, 99)},
    "lone spikes": {"shape": lambda t: LIT(t) + 3 * np.isclose(t, 2.3) - np.isclose(t, 5)},
    "run to depletion": {"shape": burn(2, 6), "tank": lambda t: np.exp(-np.maximum(t - 6, 0) / 4)},
    "ringing stand": {
        "shape": lambda t: LIT(t) * (1 + 0.6 * tone(t, 20, 2, 9) * np.exp(-np.abs(t - 2) / 0.2)),
        "only": ["thrust"],
    },
}


def widening(size, start, seconds):
    def throat(time):
        return 1 + size * ramp(time, start, seconds)

    return {"shape": lambda t: LIT(t) / throat(t), "throat": throat}


# The firing, then the finding's kind, its start and the tolerance of that.
FAULTY = {
    "spike": ({"shape": lambda t: LIT(t) + 0.8 * bump(t, 2.14, 0.03)}, "hard_start", 2.14, 0.021),
    "detonation": ({"shape": lambda t: LIT(t) + 8 * bump(t, 2.1, 0.02)}, "hard_start", 2.1, 0.021),
    "falter": ({"shape": lambda t: LIT(t) * (1 - 0.8 * bump(t, 2.5, 0.1))}, "interrupted_start", 2.4, 0.05),
    "false start": ({"shape": lambda t: 0.7 * burn(2, 2.3)(t) + burn(3)(t)}, "interrupted_start", 2.39, 0.03),
    "chug": ({"shape": lambda t: LIT(t) * (1 + 0.9 * tone(t, 8, 3, 6))}, "oscillation", 3, 0.15),
    "step": (
        {"shape": lambda t: LIT(t) * (1 - 0.3 * ramp(t, 5, 0.05)), "only": ["pc", "main_valve"]},
        "pressure_loss",
        5,
        0.06,
    ),
    "flame-out": ({"shape": burn(2, 5)}, "pressure_loss", 5, 0.06),
    "abort": ({"shape": burn(2, 2.3)}, "pressure_loss", 2.3, 0.06),
    "burst line": ({"tank": lambda t: 1 - 0.4 * ramp(t, 5, 0.05)}, "feed_pressure_loss", 5, 0.06),
    "broken insert": (widening(0.1, 5, 0.1), "throat_change", 5, 0.4),
    "blockage": (widening(-0.2, 5, 0.1), "throat_change", 5, 0.4),
    "erosion": (widening(0.2, 2, 6), "throat_change", 4, 1),
}


@pytest.mark.parametrize("name", GOOD)
@settings(max_examples=8)
@given(conditions=CONDITIONS)
def test_a_good_firing_has_no_anomaly(name, conditions):
    seen = review(firing(**GOOD[name], **conditions))
    assert seen.burns
    assert not [finding for finding in seen.findings if finding.severity != "info"]


@pytest.mark.parametrize("name", FAULTY)
@settings(max_examples=8)
@given(conditions=CONDITIONS)
def test_a_fault_is_named_and_timed(name, conditions):
    options, kind, start, tolerance = FAULTY[name]
    (finding,) = [f for f in review(firing(**options, **conditions)).findings if f.severity != "info"]
    assert finding.kind == kind
    assert finding.start == pytest.approx(start, abs=tolerance)


@given(seed=st.integers(0, 9999), frequency=st.floats(10, 900), share=st.floats(0.04, 0.4))
@example(seed=0, frequency=24.875, share=0.25)  # strongest in a window longer than itself
@example(seed=526, frequency=897.6, share=0.26)  # near half the sampling rate
@example(seed=7522, frequency=666.8, share=0.2)  # three samples a cycle
def test_an_oscillation_has_its_frequency_amplitude_and_times(seed, frequency, share):
    run = firing(lambda t: LIT(t) * (1 + share * tone(t, frequency, 4, 6)), rate=2000, noise=0.01, seed=seed)
    (finding,) = review(run).findings
    assert finding.channels[:2] == ("pc", "thrust")
    assert finding.figures["frequency"] == pytest.approx(frequency, rel=0.01)
    assert finding.figures["relative_amplitude"] == pytest.approx(share, rel=0.15)
    assert (finding.start, finding.end) == pytest.approx((4, 6), abs=0.1)


def test_an_oscillation_through_the_whole_burn_at_a_low_rate():
    (finding,) = review(firing(lambda t: LIT(t) * (1 + 0.05 * tone(t, 12, 0, 99)), rate=50)).findings
    assert finding.figures["frequency"] == pytest.approx(12, abs=0.1)


def changed(run, name, **changes):
    return replace(run, channels={**run.channels, name: replace(run[name], **changes)})


def test_a_spike_that_the_sensor_clips_is_still_a_hard_start():
    run = firing(lambda t: LIT(t) + 2 * bump(t, 2.2, 0.03), only=["pc"])
    (finding,) = check(changed(run, "pc", values=np.minimum(run["pc"].values, 26))).findings
    assert finding.kind == "hard_start" and "clips" in finding.message


def test_chamber_pressure_that_vanishes_while_thrust_goes_on():
    run = firing(only=["pc", "thrust"])
    (finding,) = review(changed(run, "pc", values=firing(burn(2, 5))["pc"].values)).findings
    assert (finding.kind, finding.start) == ("pressure_loss", pytest.approx(5, abs=0.06))


def test_an_igniter_valve_that_closes_early_does_not_excuse_a_flame_out():
    run = firing(burn(2, 6), only=["pc", "main_valve"])
    igniter = replace(firing(valve=[(1, 2.5)])["main_valve"], name="torch_valve")
    (finding,) = review(replace(run, channels={**run.channels, igniter.name: igniter})).findings
    assert finding.kind == "flame_out"


def test_a_load_cell_that_drifts_or_clips_is_no_throat_change():
    run = firing(burn(decay=8))
    thrust = run["thrust"]
    assert not check(changed(run, "thrust", values=thrust.values + 200 * ramp(thrust.time, 2, 6))).findings
    clipped = check(changed(run, "thrust", values=np.minimum(thrust.values, 800)))
    assert not clipped.findings
    assert "throat_change" in {skipped.check for skipped in clipped.skipped}


def test_a_low_redline_holds_in_mainstage_and_a_high_one_always():
    assert check(changed(firing(), "pc", redline=(15, 25))).verdict == "nominal"
    (low,) = review(changed(firing(burn(decay=8), noise=0), "pc", redline=(15, 25))).findings
    assert (low.kind, low.start) == ("redline", pytest.approx(2 + 8 * np.log(20 / 15), abs=0.002))
    idle = changed(
        firing(lambda t: 0 * t, tank=lambda t: 1 + t / 20, noise=0), "ox_tank_pressure", redline=(0, 40)
    )
    (high,) = check(idle).anomalies
    assert high.start == pytest.approx(5, abs=0.002)


def test_each_check_that_cannot_run_is_listed():
    skipped = {item.check for item in check(firing(only=["pc"], rate=5)).skipped}
    assert skipped >= {
        "oscillation",
        "throat_change",
        "valve_delay",
        "feed_pressure_loss",
        "cstar",
        "deviation",
    }
    assert {item.check for item in review(firing(rate=20_000, length=9)).skipped} == {"redline"}


@pytest.mark.parametrize(
    ("frequency", "share", "seconds"), [(7, 0.03, 3), (180, 0.04, 0.4), (3100, 0.03, 0.1), (6000, 0.2, 0.01)]
)
def test_a_long_fast_log_gives_its_tone_and_figures(frequency, share, seconds):
    def shape(time):
        return burn(2, 20)(time) * (1 + share * tone(time, frequency, 9, 9 + seconds))

    result = check(firing(shape, rate=20_000, length=22, only=["pc", "thrust"]))
    (found,) = result.findings
    assert found.figures["frequency"] == pytest.approx(frequency, rel=0.02)
    assert found.figures["relative_amplitude"] == pytest.approx(share, rel=0.1)
    assert result.burns[0].span == pytest.approx((2.01, 20.09), abs=0.002)
    assert result.burns[0].performance["chamber_pressure"] == pytest.approx(20, rel=1e-3)


def short_burn_then_long(only):
    def shape(time):
        return burn(2, 2.5, 0.05, 0.05)(time) + burn(4, 9, 0.05, 0.05)(time)

    return firing(shape, valve=[(1.95, 2.5), (3.95, 9)], only=only)


def test_a_short_burn_that_both_flows_stop_for_is_no_false_start():
    run = short_burn_then_long(["pc", "ox_flow", "fuel_flow"])
    assert not check(run).anomalies
    flowing = firing(burn(2, 9))
    for name in ("ox_flow", "fuel_flow"):
        run = changed(run, name, values=flowing[name].values)
    assert [finding.kind for finding in check(run).anomalies] == ["interrupted_start"]


def test_a_switch_that_leads_each_burn_is_a_command_and_a_flame_flag_is_not():
    run = short_burn_then_long(["pc", "main_valve"])
    switch = replace(run["main_valve"], name="DO3", role=None)
    run = replace(run, channels={"pc": run["pc"], "DO3": switch})
    assert check(run).verdict == "nominal"
    for threshold in (1, 10):
        flagged = changed(run, "DO3", values=1.0 * (run["pc"].values > threshold))
        assert [finding.kind for finding in check(flagged).anomalies] == ["interrupted_start"]


def test_a_commanded_prestage_and_tail_are_left_out_of_the_performance():
    def shape(time):
        return 0.55 * burn(1, 10.5)(time) + 0.45 * burn(4, 9)(time)

    (staged,) = review(firing(shape, valve=[(0.9, 10.5), (3.9, 9)])).burns
    assert staged.performance["chamber_pressure"] == pytest.approx(20, rel=0.005)
    assert staged.steady == pytest.approx((4.2, 8.9), abs=0.25)


def test_a_purge_after_a_cold_flow_is_no_flow():
    run = fed(lambda t: 0 * t, cold=0.0)
    purge = 8 * burn(9.5, 11)(run["pc"].time)
    run = changed(run, "ox_injector_pressure", values=run["ox_injector_pressure"].values + purge)
    assert check(run).flows == (pytest.approx((2, 8.1), abs=0.1),)
