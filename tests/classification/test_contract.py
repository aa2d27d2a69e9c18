"""What every classifier must do."""

import contextlib
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import equinox as eqx
import numpy as np
import pytest
from explanations import CARRIERS, is_planted, peak, top_sensors, without
from planted import FAULTS, KNOWN, planted_run, planted_runs

import lrejax
from lrejax import Channel, InputError, Run, storage
from lrejax.classification import CLASSIFIERS
from lrejax.classification.settings import STATE_SPACE
from lrejax.report.classifier_report import write_classification_report, write_training_report

STORED = Path(__file__).with_name("stored")
RUNS, LABELS = planted_runs(90)
TESTS, TRUTH = planted_runs(30, 1000)
LEAK = planted_run(500, "leak", size=0.08)


def trained(name, labels=LABELS):
    settings = {} if name == "signature" else {"epochs": 25 if name in STATE_SPACE else 15}
    settings |= {"window": 0.3, "stride": 0.1, "epochs": 40} if name == "attention-bilstm" else {}
    onsets = [FAULTS[label][1] if label in FAULTS else np.nan for label in labels]
    return lrejax.train(RUNS, labels, name, onsets=onsets, **settings)


@pytest.fixture(scope="module", params=CLASSIFIERS)
def classifier(request):
    return trained(request.param)


def changed(run, change):
    return Run.from_channels(run.name, [replace(c, **change(c)) for c in run.channels.values()])


def shares(classifier, run):
    return {each.fault: each.probability for each in classifier.diagnose(run).hypotheses}


def test_it_names_the_faults_of_new_runs(classifier):
    trial = classifier.test(TESTS, TRUTH)
    assert trial.accuracy >= 0.9
    assert trial.unknown.sum() <= 2
    assert trial.calibration_error < 0.15


def test_the_answer_is_hypotheses_that_sum_to_one(classifier):
    result = classifier.diagnose(LEAK)
    probabilities = [each.probability for each in result.hypotheses]
    assert (result.hypotheses[0].fault, result.hypotheses[0].kind) == ("leak", "hardware")
    assert {each.fault for each in result.hypotheses} == {*KNOWN, "unknown"}
    assert (sum(probabilities), sorted(probabilities)) == (pytest.approx(1), probabilities[::-1])
    assert result.channels[0] == "s2"
    assert json.loads(json.dumps(result.to_json()))["hypotheses"][0]["fault"] == "leak"


def test_a_fault_that_was_not_in_training_is_unknown(classifier):
    runs = planted_runs(10, 2000, ["surge"])[0]
    assert classifier.predict(runs) == ["unknown"] * 10
    assert classifier.diagnose(runs[0]).hypotheses[0].kind == "unknown"


def test_a_wild_reading_is_unknown(classifier):
    wild = changed(TESTS[0], lambda c: {"values": np.where(c.time > 1.9, 1e200, c.values)})
    assert classifier.predict([wild]) == ["unknown"]


def test_order_units_and_clock_do_not_matter(classifier):
    other = changed(LEAK, lambda c: {"time": c.time + 1.7e4, "values": c.values * 100, "unit": "kPa"})
    spare = Channel("spare", other["s0"].time, other["s0"].values)
    other = Run.from_channels("other", [spare, *reversed(other.channels.values())])
    assert shares(classifier, other) == pytest.approx(shares(classifier, LEAK), abs=1e-4)
    result = classifier.diagnose(other)
    assert (result.time[0], result.bands["s0"].centre[-1]) == (1.7e4, pytest.approx(5000, rel=0.02))
    assert "spare" in result.notes[0]


def test_a_log_that_starts_earlier_is_aligned(classifier):
    result = classifier.diagnose(planted_run(7, "blockage", size=0.08, lead=3.0))
    assert (result.hypotheses[0].fault, result.time[0]) == ("blockage", pytest.approx(3.0, abs=0.01))


def test_gaps_and_an_early_end_are_bridged_and_named(classifier):
    holed = changed(LEAK, lambda c: {"values": np.where(abs(c.time - 1.1) < 0.1, np.nan, c.values)})
    result = classifier.diagnose(holed.window(0, 1.8))
    assert result.hypotheses[0].fault == "leak"
    assert "no readings" in result.notes[0]


def test_a_log_that_cannot_be_judged_is_refused(classifier):
    in_milliseconds = changed(LEAK, lambda c: {"time": 1000 * c.time})
    for run, message in [
        (LEAK.window(0, 0.3), "at least 1 s"),
        (changed(LEAK, lambda c: {"values": np.where(c.time > 0.3, np.nan, c.values)}), "at least 1 s"),
        (in_milliseconds, "time column"),
        (Run.from_channels("few", [LEAK["s0"]]), "'s1'"),
        (changed(LEAK, lambda c: {"unit": "K"}), "'s0'"),
    ]:
        with pytest.raises(InputError, match=message):
            classifier.diagnose(run)


def test_a_log_that_was_mostly_unseen_is_not_called_good(classifier):
    good = RUNS[LABELS.index("none")]
    blind = changed(good, lambda c: {"values": np.where((c.time > 0.1) & (c.name != "s0"), np.nan, c.values)})
    with contextlib.suppress(InputError):
        assert classifier.diagnose(blind).hypotheses[0].fault != "none"


def test_the_weights_rank_the_sensors_that_carry_the_faults_first(classifier):
    assert set(top_sensors(classifier)) == CARRIERS
    top, others = (classifier.test(without(TESTS, x), TRUTH).accuracy for x in (CARRIERS, ["s0", "s5"]))
    assert top < 0.5 < 0.85 < others


def test_the_explanation_peaks_where_the_fault_is(classifier):
    results = [(label, classifier.diagnose(run)) for run, label in zip(TESTS[:15], TRUTH, strict=False)]
    assert (results[0][1].attention is not None) == classifier.attends
    if classifier.name in STATE_SPACE:
        course = np.mean(
            [result.over_time[label] for label, result in results if label == "blockage"], axis=0
        )
        assert course[results[0][1].time < 1.2].max() < 0.5 < course[-1]
    else:
        assert (
            np.mean([is_planted(label, *peak(result)) for label, result in results if label in FAULTS]) >= 0.8
        )


def test_a_network_is_a_pure_function_of_readings(classifier):
    readings = {name: channel.values for name, channel in LEAK.channels.items()}
    if classifier.name == "signature":
        with pytest.raises(InputError, match="cannot be traced"):
            classifier.log_probabilities(LEAK["s0"].time, readings)
        return
    import jax

    scores = jax.jit(lambda x: classifier.log_probabilities(LEAK["s0"].time, x))(readings)
    smoothing = classifier.neural.blend.smoothing
    np.testing.assert_allclose(np.exp(scores), classifier.probabilities([LEAK])[0], atol=smoothing)


def test_it_survives_saving(classifier, tmp_path):
    classifier.save(tmp_path / "model")
    loaded = lrejax.load_classifier(tmp_path / "model")
    assert loaded.diagnose(LEAK).to_json() == classifier.diagnose(LEAK).to_json()
    if classifier.neural is not None:
        assert eqx.tree_equal(loaded.neural.network, classifier.neural.network)
    assert (loaded.sensor_weights, loaded.held_out.to_json()) == (
        classifier.sensor_weights,
        classifier.held_out.to_json(),
    )


def test_its_reports_are_written(classifier, tmp_path):
    write_classification_report(classifier.diagnose(LEAK), LEAK, tmp_path / "run.html")
    write_training_report(classifier, tmp_path / "training.html")
    run, training = ((tmp_path / name).read_text("utf-8") for name in ("run.html", "training.html"))
    assert ("The network&#39;s attention" in run) == classifier.attends
    assert ("Learning curves" in training) == (classifier.neural is not None)


@pytest.mark.parametrize("name", ["signature", "attention-bilstm", "irvssm"])
def test_shuffled_labels_give_chance_and_say_so(name):
    classifier = trained(name, list(np.random.default_rng(0).permutation(LABELS)))
    runs, truth = planted_runs(90, 3000)
    assert classifier.test(runs, truth).accuracy < 0.55
    assert classifier.probabilities(runs).max(axis=1).mean() < 0.55


def test_each_format_gives_the_stored_answers_in_a_new_process():
    """`answers.json` has the probabilities that each file gave in the process that trained it."""
    script = (
        "import json, sys, pathlib, lrejax, planted\n"
        "run = planted.planted_run(500, 'leak', size=0.05, rate=10)\n"
        "files = pathlib.Path(sys.argv[1]).glob('*.npz')\n"
        "found = {f.name: lrejax.load_classifier(f).probabilities([run])[0].tolist() for f in files}\n"
        "print(json.dumps(found))"
    )
    command = [sys.executable, "-c", script, str(STORED)]
    found = json.loads(subprocess.check_output(command, cwd=STORED.parents[2] / "benchmarks"))
    expected = json.loads((STORED / "answers.json").read_text())
    assert found == {name: pytest.approx(answer, abs=1e-4) for name, answer in expected.items()}


def test_a_file_that_lacks_a_layer_is_refused(tmp_path):
    metadata, arrays = storage.load_archive(STORED / "cnn-1.npz", "classifier", 1)
    del arrays["network.readout"]
    storage.save_archive(tmp_path / "model", "classifier", 1, metadata, arrays)
    with pytest.raises(InputError, match="its network lacks readout"):
        lrejax.load_classifier(tmp_path / "model")


def test_an_absolute_log_is_classed_as_the_gauge_one():
    """The file learnt from runs in bar that were marked as gauge."""
    classifier = lrejax.load_classifier(STORED / "signature-2.npz")
    run = planted_run(501, "leak", size=0.02, rate=10)
    absolute = changed(run, lambda c: {"values": c.values + 1.01325, "unit": "bara"})
    np.testing.assert_allclose(*classifier.layout.read([run, absolute]).level)
