"""A user's own detectors and classifiers beside the built-ins, and data sets as arrays."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from planted import planted_runs
from sklearn.ensemble import RandomForestClassifier
from sklearn.mixture import GaussianMixture
from sklearn.svm import LinearSVC

import lrejax
from lrejax import Dataset, InputError, Labelled, Method, evaluate

RUNS, LABELS = planted_runs(48)
DATASET = Dataset(
    tuple(
        Labelled(run, "train" if index < 36 else "test", fault=label)
        for index, (run, label) in enumerate(zip(RUNS, LABELS, strict=True))
    )
)
GOOD = [firing.run for firing in DATASET.split("train") if firing.is_good]


@dataclass(frozen=True)
class ZScore(Method):
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def learn(cls, runs):
        values = np.concatenate([run.values for run in runs])
        return cls(np.nanmean(values, axis=0), np.nanstd(values, axis=0))

    def scorer(self):
        return lambda phase, values: np.abs(values - self.mean)[None] / self.deviation

    def expected(self, phase):
        return np.tile(self.mean, (len(phase), 1)), np.tile(3 * self.deviation, (len(phase), 1))


def surged(run):
    channel = run["s2"]
    values = channel.values + 3 * np.abs(channel.values).max() * (channel.time > 1)
    return replace(run, channels={**run.channels, "s2": replace(channel, values=values)})


@pytest.mark.parametrize("method", [ZScore, GaussianMixture()])
def test_a_users_detector_places_and_names_a_fault(method):
    detector = lrejax.fit(GOOD[1:], method)
    (finding,) = detector.check(surged(GOOD[0])).findings
    assert (finding.channels[0], finding.start) == ("s2", pytest.approx(1, abs=0.05))
    assert detector.check(GOOD[0]).verdict == "nominal"
    assert not hasattr(method, "means_")


def test_only_arrays_are_stored(tmp_path):
    detector = lrejax.fit(GOOD, ZScore)
    detector.save(path := tmp_path / "model")
    loaded = lrejax.load_detector(path, ZScore)
    np.testing.assert_array_equal(loaded.check(RUNS[1]).score, detector.check(RUNS[1]).score)
    with pytest.raises(InputError, match="its own class"):
        lrejax.load_detector(path)
    for model in (lrejax.fit(GOOD, GaussianMixture), lrejax.train(RUNS, LABELS, LinearSVC())):
        with pytest.raises(InputError, match="only arrays"):
            model.save(tmp_path / "other")


def test_what_is_no_method_is_refused():
    class Flat(ZScore):
        def scorer(self):
            return lambda phase, values: np.abs(values - self.mean)

    with pytest.raises(InputError, match=r"scorer of Flat must give an array \[statistic, row, channel\]"):
        lrejax.fit(GOOD, Flat)
    with pytest.raises(InputError, match="score_samples"):
        lrejax.fit(GOOD, LinearSVC())
    with pytest.raises(InputError, match="estimator with fit"):
        lrejax.train(RUNS, LABELS, len)


def test_an_aeon_classifier_gets_channels_by_frames():
    nearest = pytest.importorskip("aeon.classification").DummyClassifier()
    classifier = lrejax.train(RUNS, LABELS, nearest)
    assert classifier.own.estimator.metadata_["n_channels"] == len(RUNS[0].channels)
    np.testing.assert_allclose(classifier.probabilities(RUNS[:2]), 1 / 3)


def test_own_methods_are_scored_beside_the_built_ins_for_each_seed():
    stump = RandomForestClassifier(1, max_features=1, max_depth=1)
    board = evaluate(DATASET, ["envelope", ZScore], ["signature", LinearSVC(), stump], seeds=3)
    accuracy = board.classifiers.pivot(index="seed", columns="classifier", values="accuracy")
    assert (accuracy[["signature", "LinearSVC"]] > 0.9).all(axis=None)
    assert accuracy["RandomForestClassifier"].nunique() > 1
    caught = board.summary()["detectors"]["caught", "mean"]
    assert list(caught.index) == ["envelope", "ZScore", "pca", "redline", "always alarm"]
    assert caught["envelope"] == caught["always alarm"] == 8
    assert len(repr(board)) < 1500
    assert board.to_xarray()["caught"].sel(kind="detector", name="envelope", seed=2) == 8
    assert list(board.plot().data[1].x) == list(board.classifiers.accuracy)


def test_results_are_tables_and_figures_with_short_reprs():
    detection, classifier = lrejax.fit(GOOD).check(surged(RUNS[-3])), lrejax.train(RUNS[:36], LABELS[:36])
    answer, trial = classifier.diagnose(RUNS[-2]), classifier.test(RUNS[36:], LABELS[36:])
    assert detection.to_xarray()["s2"].max() == detection.score.max() == detection.plot().data[2].y.max()
    assert answer.to_pandas().probability.idxmax() == LABELS[-2] == answer.plot().data[0].x[0]
    assert trial.to_xarray()["leak"].sel(true="leak") == 4 == trial.plot().data[0].z.max()
    results = (detection, detection.bands["s2"], classifier, answer, trial, DATASET.arrays("test"))
    assert max(len(repr(each)) for each in results) < 80


def test_splits_become_arrays_of_one_shape_and_unit():
    other = RUNS[47].window(0, 1)
    other = replace(other, channels={n: replace(c, time=c.time + 7) for n, c in other.channels.items()})
    dataset = Dataset((*DATASET[:47], Labelled(other, "test", 7.5, "leak")))
    train, test = dataset.arrays("train", "validation"), dataset.arrays("test")
    np.testing.assert_array_equal(train.values[3], RUNS[3].to_pandas().to_numpy().T)
    assert (list(train.labels), test.values.shape[1:]) == (LABELS[:36], train.values.shape[1:])
    np.testing.assert_array_equal(np.isnan(test.values[-1, 0]), test.time > 1.001)
    assert test.onsets[-1] == 0.5
