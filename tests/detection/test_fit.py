"""What learning sets aside, refuses and says, in Python and on the command line."""

import json
from dataclasses import replace

import numpy as np
import pytest

import lrejax
from lrejax import InputError, Run
from lrejax.detection.detectors import fit_first
from lrejax.detection.threshold import Peaks


@pytest.fixture(scope="module")
def good(make_firing):
    return [make_firing(seed) for seed in range(7)]


def test_few_runs_state_the_rate_that_they_support(good):
    (note,) = lrejax.fit(good).notes
    assert note.startswith("7 good runs support a false-alarm rate of 12.5% per firing")
    assert lrejax.fit(good, false_alarm_rate=0.2).notes == ()


def test_unfit_runs_are_set_aside_by_name(good, make_firing):
    stub = replace(make_firing(8).window(0, 0.02), name="stub")
    lacking = Run.from_channels("lacking", list(make_firing(9).channels.values())[1:])
    detector = lrejax.fit([stub, lacking, *good, replace(make_firing(10, fault=0.8), name="failed")])
    assert detector.runs == tuple(run.name for run in good)
    assert [note.split(":")[0] for note in detector.notes[:3]] == [
        f"Set aside {name}" for name in ("stub", "lacking", "failed")
    ]


def test_a_channel_without_readings_is_not_learnt(good, edited):
    detector = lrejax.fit(edited(run, speed=lambda t, speed: speed * np.nan) for run in good)
    assert "speed" not in detector.channels
    assert "speed" in detector.notes[0]


def test_good_runs_may_differ_in_units(good):
    flow = replace(good[0]["ox_flow"], values=1000 * good[0]["ox_flow"].values, unit="g/s")
    mixed = [replace(good[0], channels={**good[0].channels, "ox_flow": flow}), *good[1:]]
    np.testing.assert_allclose(lrejax.fit(mixed).limits, lrejax.fit(good).limits, rtol=1e-6)


def test_bad_requests_are_refused(good):
    for call, message in [
        (lambda: lrejax.fit([]), "one or more good runs"),
        (lambda: lrejax.fit(["good.csv"]), "lrejax.read"),
        (lambda: lrejax.fit(good, "envelop"), "Nearest: envelope"),
        (lambda: lrejax.fit(good, false_alarm_rate=5), "between 0 and 1"),
        (lambda: lrejax.fit([good[0].window(0, 0.1)]), "at least 20 rows"),
        (lambda: fit_first(good[0], 600), "some must be left"),
        (lambda: lrejax.fit(good[:1]).check(good[1].window(0, 0.02)), "too short"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("runs", [40, 400])
def test_limits_meet_the_rate_on_a_known_distribution(runs):
    rng = np.random.default_rng(0)
    limits = [Peaks(rng.gumbel(4, 0.4, (runs, 1, 1)), 1.0).limits(0.01).item() for _ in range(300)]
    assert 0.003 < np.mean(1 - np.exp(-np.exp(-(np.array(limits) - 4) / 0.4))) < 0.015


def test_the_command_writes_a_model_that_check_uses(cli, good, make_firing, tmp_path):
    folder, model = tmp_path / "good", tmp_path / "engine.model"
    folder.mkdir()
    for run in good:
        run.to_pandas().to_csv(folder / f"{run.name}.csv")
    make_firing(20, fault=0.1).to_pandas().to_csv(tmp_path / "faulty.csv")
    fitted = json.loads(cli("fit", folder, "--ignore", "speed", "--out", model, "--json").stdout)
    assert (fitted["detector"], len(fitted["runs"]), len(fitted["channels"])) == ("envelope", 7, 5)
    checked = cli("check", tmp_path / "faulty.csv", "--model", model, "--json")
    assert checked.returncode == 1
    assert "deviation" in [finding["kind"] for finding in json.loads(checked.stdout)["runs"][0]["findings"]]
    overwriting = cli("fit", folder, "--out", folder / "firing-0.csv")
    assert (overwriting.returncode, "one of the inputs" in overwriting.stderr) == (2, True)
