"""From a log to a case, with no firing of the model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lrejax
from lrejax.inference.cases import EVERYTHING, make_case
from lrejax.inference.cleaning import without_excursions
from lrejax.inference.commands import passes

ENGINE = lrejax.load_engine("pressure_fed")
TIME = np.arange(0, 6, 0.01)
POWER = np.interp(TIME, [1.3, 1.6, 5, 5.2], [0, 1, 1, 0])


def case_of(gauge=False, weight=0.0, more=()):
    noise = np.random.default_rng(0).normal(size=(2, TIME.size))
    channels = [
        lrejax.Channel("chamber.pressure", TIME, 15 * POWER + 1.01325 * (not gauge) + 0.02 * noise[0], "bar"),
        lrejax.Channel("thrust", TIME, 450 * POWER + weight + noise[1], "N"),
        *more,
    ]
    return make_case(ENGINE, lrejax.Run.from_channels("log", channels), {}, {}, EVERYTHING, None)


@given(st.booleans(), st.sampled_from([-300.0, -40.0, 25.0, 900.0]))
def test_neither_gauge_pressure_nor_a_weight_on_the_load_cell_reaches_the_fit(gauge, weight):
    measured = case_of(gauge, weight).measured
    assert measured["chamber.pressure"][200:450].mean() == pytest.approx(16.01325e5, rel=1e-3)
    assert measured["thrust"][200:450].mean() == pytest.approx(450, abs=1)


@pytest.mark.parametrize(
    ("shut", "full", "unit"), [(0, 1, ""), (0, 100, "%"), (0, 24, "V"), (170, 80, "deg")]
)
def test_a_valves_command_is_read_whatever_its_levels(shut, full, unit):
    levels = np.where((TIME > 1.095) & (TIME < 4.895), full, shut).astype(float)
    command = case_of(more=[lrejax.Channel("ox_valve cmd", TIME, levels, unit)]).commands["ox_valve.command"]
    assert passes(command.line) == pytest.approx([1.095, 4.895], abs=0.006)
    assert command.line[1].max() == 1 and command.is_stepped


def test_only_a_passing_lie_of_one_sensor_is_dropped():
    noise, bump = (
        0.002 * np.random.default_rng(0).normal(size=(2, TIME.size)),
        0.3 * (np.abs(TIME - 3) < 0.045),
    )

    def kept(one, other):
        return without_excursions({"one": (TIME, one + noise[0]), "other": (TIME, other + noise[1])})["one"][
            0
        ]

    assert np.setdiff1d(TIME, kept(1 + bump, 1)) == pytest.approx(TIME[bump > 0], abs=0.011)
    assert kept(1 + bump, 1 + bump).size == TIME.size
    assert kept(1.0 * (TIME > 0.1), 1).size == TIME.size, "a short rest before the start is no lie"


def test_a_command_that_opens_part_way_opens_then_and_not_when_it_is_throttled_up():
    line = np.array([0, 1, 1.01, 4, 4.5, 6, 6.5, 8, 8.01, 9]), np.array([0, 0, 4, 4, 10, 10, 3, 3, 0, 0]) / 10
    assert passes(line) == pytest.approx([1.005, 8.005], abs=1e-3)


def test_a_purge_before_the_start_is_not_a_sensors_zero():
    gauge = np.maximum(40 * POWER, 6 * (TIME > 0.25) * (TIME < 1.2)) + 0.01 * np.sin(999 * TIME)
    case = case_of(gauge=True, more=[lrejax.Channel("ox_manifold.pressure", TIME, gauge, "bar")])
    assert case.measured["ox_manifold.pressure"][200:450].mean() == pytest.approx(41.01325e5, rel=1e-3)
