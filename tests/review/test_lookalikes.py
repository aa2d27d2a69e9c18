"""What is no burn is not called one, and a detector's good runs settle what only a shape suggests."""

from collections import Counter

import numpy as np
import pytest

import lrejax
from lrejax import check

from .. import lookalikes
from ..firings import bump, burn
from ..stands import named_run, outcome

TIME = np.arange(600) / 50


@pytest.mark.parametrize(
    ("invent", "most_wrong"), [(lookalikes.floating, 3), (lookalikes.pressed, 3), (lookalikes.flight, 1)]
)
def test_few_lookalikes_pass_for_a_burn(invent, most_wrong):
    """The few are single, clean pulses, which a motor could give too."""
    logs = [invent(seed) for seed in range(25)]
    assert Counter(outcome(check(log.run), log.burn) for log in logs)["wrong"] <= most_wrong


def test_the_kind_of_test_settles_a_lookalike():
    assert len(check(lookalikes.pressed(1).run, kind="hot_fire").burns) == 2


def test_a_purge_is_no_part_of_the_burn_and_no_fault_if_a_valve_or_a_flow_shows_it():
    for log in map(lookalikes.purged, range(30)):
        result = check(log.run)
        assert [found.span for found in result.burns] == [pytest.approx(log.burn, abs=0.25)], log.description
        if {"main valve", "purge valve", "ox flow"} & set(log.run.channels):
            assert result.verdict == "nominal", log.description


def test_a_level_that_fades_with_no_witness_may_be_a_purge_or_a_flame_out():
    values = 25 * (burn(1, 5)(TIME) + 0.2 * burn(5, 8, decay=3)(TIME))
    result = check(named_run(TIME, {"pc": (values, "bar")}))
    assert (result.verdict, result.burns[0].shutdown) == ("not_reviewed", pytest.approx(5.05, abs=0.05))


def overshooting(name, seed, level=1.0):
    noise = np.random.default_rng(seed).standard_normal(TIME.size)
    return named_run(TIME, {name: (100 * level * (burn()(TIME) + 1.5 * bump(TIME, 2.3, 0.06)) + noise, "")})


@pytest.mark.parametrize(
    ("name", "level", "verdict", "severity"),
    [
        ("ai0", 1, "nominal", "info"),
        ("ai0", 1.5, "anomalous", "critical"),
        ("thrust", 1, "anomalous", "critical"),
    ],
)
def test_good_runs_outweigh_the_review_only_of_a_channel_chosen_by_its_shape(name, level, verdict, severity):
    detector = lrejax.fit([overshooting(name, seed) for seed in range(8)])
    result = check(overshooting(name, 99, level), detector)
    assert result.verdict == verdict
    assert [f.severity for f in result.findings if f.kind == "hard_start"] == [severity]


def test_a_process_that_is_no_firing_shows_no_burn(data):
    logs = sorted((data / "lam-etch/good").iterdir())[::5]
    assert not [log.name for log in logs if check(lrejax.read(log)).burns]
