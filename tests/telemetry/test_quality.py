import numpy as np
import pytest

from lrejax import Channel, Run
from lrejax.telemetry.quality import assess
from lrejax.telemetry.roles import guess_role

TIME = np.arange(10_000) / 1000
BURN = 20 * np.clip((TIME - 3) / 0.1, 0, 1) * np.clip((7 - TIME) / 0.3, 0, 1)


def noise(size=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, size, len(TIME))


def found(values, name="pc", unit="bar", time=TIME, **fields):
    return assess(
        Run.from_channels("run", [Channel(name, time, values, unit, guess_role(name, unit), **fields)])
    )


def changed(where, values):
    trace = BURN + noise()
    trace[where] = values
    return trace


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("step", [1e-9, 0.01, 0.1, 0.3, 1, 5])
def test_a_healthy_channel_has_no_findings_at_any_resolution(step, seed):
    assert found(np.round((BURN + noise(seed=seed)) / step) * step) == []


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("pc", BURN),
        ("pc", np.maximum(BURN + noise() - 0.5, 0)),
        ("pc", np.repeat((BURN + noise())[::50], 50)),
        ("pc", BURN + noise() + 5 * np.sin(2000 * TIME) * (abs(TIME - 5) < 0.3)),
        ("pc", np.where(TIME > 3, 20 * np.exp((3 - TIME) / 3), 0) + noise()),
        ("main_valve_cmd", 0 * TIME),
        ("Step Number", 0 * TIME + 4),
        ("trigger", 1.0 * (TIME == 3)),
    ],
    ids=["noise-free", "floor at zero", "held", "oscillation", "decay", "valve", "step", "pulse"],
)
def test_ordinary_traces_have_no_findings(name, values):
    assert found(values, name, "bar" if name == "pc" else "") == []


@pytest.mark.parametrize(
    ("kind", "values", "start", "end"),
    [
        ("dead", 0 * TIME + 192.53, 0, 9.999),
        ("frozen", changed(slice(4000, 4500), 20.03), 4, 4.499),
        ("frozen", changed(slice(4000, None), 20.03), 4, 9.999),
        ("clipped", np.minimum(BURN + noise(), 15), 3.075, 6.775),
        ("spike", changed([1000, 5000], [9, 60]), 5, 5),
        ("gap", changed(slice(4000, 4500), np.nan), 4, 4.499),
        ("missing", changed(5000, np.nan), 5, 5),
        ("below_vacuum", BURN + noise() - 2, 6.99, 9.999),
        ("zero_shift", BURN + noise() + 1.0 * (TIME > 5), 8.45, 9.999),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_found_once(kind, values, start, end):
    (finding,) = found(values)
    assert (finding.kind, finding.channels) == (kind, ("pc",))
    assert (finding.start, finding.end) == pytest.approx((start, end), abs=0.02)


def test_vacuum_depends_on_gauge_or_absolute():
    values = BURN + noise(0.01) - 0.5
    assert found(values) == found(values - 5, "injector dp") == []
    assert [finding.kind for finding in found(values, gauge=False)] == ["below_vacuum"]


def test_unplugged_sensors_are_dead_though_noisy():
    assert found(noise() - 273.1, "wall", "°C")[0].kind == found(noise(1e-6), "loop", "A")[0].kind == "dead"


def test_gaps_are_merged_over_time_and_channels():
    time = TIME + 2.0 * (TIME >= 1) + 0.5 * (TIME >= 8)
    (gap,) = assess(Run.from_channels("run", [Channel(name, time, noise()) for name in "ab"]))
    assert (gap.kind, gap.channels, gap.figures["count"], gap.start, gap.end) == (
        "gap",
        ("a", "b"),
        2,
        0.999,
        3,
    )
