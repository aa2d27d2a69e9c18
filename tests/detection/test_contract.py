"""What every detector must do."""

import functools
import gc
import json
import pickle
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lrejax
from lrejax import Channel, InputError, Run
from lrejax.detection import detectors
from lrejax.detection.detectors import METHODS, fit_first
from lrejax.telemetry import frames

STORED = Path(__file__).with_name("stored")
STORED_SCORES = json.loads((STORED / "scores.json").read_text())


@pytest.fixture(scope="module", params=METHODS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def good(make_steady):
    return [make_steady(seed) for seed in range(12)]


@pytest.fixture(scope="module")
def detector(name, good):
    return lrejax.fit(good, name)


@pytest.fixture(scope="module")
def fresh(make_steady):
    return make_steady(100)


@pytest.fixture(scope="module")
def faulty(fresh, edited):
    return edited(fresh, z=lambda t, z: z - 2e6 * ((t >= 2) & (t < 3)))


def with_channel(run, name, **changes):
    return replace(run, channels={**run.channels, name: replace(run[name], **changes)})


def streamed(stream, run):
    table = run.to_pandas()
    readings = [
        stream.push(time, row) for time, row in zip(table.index, table.to_dict("records"), strict=True)
    ]
    return [reading for reading in readings if reading is not None]


def test_a_good_run_is_nominal(detector, fresh):
    detection = detector.check(fresh)
    assert (detection.verdict, detection.findings, detection.quality) == ("nominal", (), ())
    np.testing.assert_array_equal(detection.time, fresh["x"].time)
    np.testing.assert_array_equal(detection.score, np.max(list(detection.channel_scores.values()), axis=0))
    band = detection.bands["z"]
    assert np.mean((band.low < fresh["z"].values) & (fresh["z"].values < band.high)) > 0.97


def test_a_fault_is_placed_named_and_sized(detector, faulty):
    (finding,) = detector.check(faulty).findings
    assert (finding.kind, finding.channels[0]) == ("deviation", "z")
    assert (finding.start, finding.end) == (pytest.approx(2, abs=0.02), pytest.approx(3, abs=0.15))
    size, rest = finding.message.removeprefix("z is ").split(" Pa ", 1)
    assert float(size.replace(",", "")) == pytest.approx(2e6, rel=0.15)
    assert "below the good runs" in rest


def test_a_step_in_a_constant_channel_alarms(detector, fresh, edited):
    (finding,) = detector.check(edited(fresh, fixed=lambda t, v: v + 0.01 * (t >= 3))).findings
    assert (finding.channels[0], finding.start) == ("fixed", pytest.approx(3, abs=0.02))


def test_a_huge_fault_leaves_earlier_scores_alone(detector, fresh, edited):
    after = detector.check(edited(fresh, x=lambda t, x: np.where(t >= 3, 1e200, x)))
    np.testing.assert_allclose(after.score[:300], detector.check(fresh.window(0, 2.995)).score, rtol=1e-6)
    assert after.alarm[305:].all()


def test_a_broken_relation_alarms(name, detector, fresh, edited):
    apart = edited(fresh, x=lambda t, x: np.where(t >= 2, 1.0, x), y=lambda t, y: np.where(t >= 2, -1.0, y))
    detection = detector.check(apart)
    if name == "redline":  # A redline is a range for each channel, and both are within theirs.
        assert detection.verdict == "nominal"
        assert detector.check(edited(apart, y=lambda t, y: np.where(t >= 2, -6.0, y))).alarm[210:].all()
        return
    assert detection.alarm[210:].all()
    (finding,) = detection.findings
    assert (finding.start, finding.end) == pytest.approx((2, 4), abs=0.05)
    assert finding.channels[0] in ("x", "y")


def test_a_whole_run_biased_by_a_tenth_alarms(detector, fresh, edited):
    assert detector.check(edited(fresh, z=lambda t, z: 1.1 * z)).alarm[5:].all()


@pytest.mark.parametrize(("channel", "count"), [("z", 1), ("y", 60)])
def test_missing_values_are_masked_and_reported(detector, fresh, edited, channel, count):
    lost = np.isin(np.arange(400), 150 + np.arange(count))
    detection = detector.check(edited(fresh, **{channel: lambda t, values: np.where(lost, np.nan, values)}))
    (masked,) = detection.quality
    assert (masked.kind, masked.channels, masked.figures["samples"]) == ("masked", (channel,), count)
    assert detection.verdict == "nominal"


def test_missing_values_in_good_runs_do_not_blind_it(name, good, fresh, faulty, edited):
    holed = [edited(run, z=lambda t, z: np.where((t > 1) & (t < 1.3), np.nan, z)) for run in good]
    detector = lrejax.fit(holed, name)
    assert [detector.check(run).verdict for run in (fresh, faulty)] == ["nominal", "anomalous"]


def test_no_score_is_never_nominal(detector, fresh, edited):
    silent = edited(fresh, **dict.fromkeys(fresh.channels, lambda t, values: np.where(t > 3, np.nan, values)))
    detection = detector.check(silent)
    assert detection.verdict == "anomalous"
    assert np.isnan(detection.score[-1])
    assert [finding.kind for finding in detection.findings] == ["no_data"]
    assert streamed(detector.stream(), silent)[-1].alarm


@pytest.fixture(scope="module")
def on_firings(name, make_firing):
    return lrejax.fit([make_firing(seed) for seed in range(8)], name)


@pytest.mark.parametrize(
    ("lost", "since", "until"), [(5, 0.1, 9), (2, 2, 9), (1, 0.4, 5.2), (1, 3.2, 9), (3, 1, 2.8)]
)
def test_lost_channels_are_never_nominal(on_firings, make_firing, edited, lost, since, until):
    names = on_firings.channels[:lost]
    lose = dict.fromkeys(names, lambda t, values: np.where((since < t) & (t < until), np.nan, values))
    detection = on_firings.check(edited(make_firing(40), **lose))
    assert detection.verdict != "nominal"
    assert ", ".join(names) in detection.reason == detection.skipped[0].reason


@pytest.mark.parametrize("window", [(0, 0.21), (0, 1.5), (2, 2.5), (5.3, 6)])
def test_a_fragment_of_a_firing_is_never_nominal(on_firings, make_firing, window):
    assert on_firings.check(make_firing(40).window(*window)).verdict != "nominal"


def test_a_fragment_of_a_steady_process_is_not_reviewed(detector, fresh):
    verdicts = [detector.check(fresh.window(0, end)).verdict for end in (0.21, 0.8)]
    assert verdicts == ["not_reviewed", "nominal"]


def test_a_run_in_which_nothing_happens_is_anomalous(on_firings, make_firing, edited):
    run = make_firing(40)
    stills = [
        edited(run, **dict.fromkeys(run.channels, lambda t, v, k=k: np.full_like(v, v[k]))) for k in (5, 300)
    ]
    unlit = edited(run, chamber_pressure=lambda t, v: 0.15 * v)
    for each in (make_firing(40, burn=0, tail=3), make_firing(40, burn=0.3, tail=5.2), unlit, *stills):
        detection = on_firings.check(each)
        assert (detection.verdict, detection.findings[0].kind) == ("anomalous", "deviation")
        assert any(reading.alarm for reading in streamed(on_firings.stream(), each))
    assert on_firings.check(make_firing(40, lead=9)).verdict == "nominal"


def test_a_channel_that_never_moves_is_anomalous(detector, fresh, edited):
    (finding,) = detector.check(edited(fresh, z=lambda t, z: np.full_like(z, 2e7))).findings
    assert finding.channels[0] == "z"


def test_channels_match_by_name(detector, faulty):
    extra = Channel("spare", faulty["x"].time, np.zeros(400))
    shuffled = detector.check(Run.from_channels("shuffled", [extra, *reversed(faulty.channels.values())]))
    np.testing.assert_array_equal(shuffled.score, detector.check(faulty).score)
    assert "spare" in shuffled.skipped[0].reason


def test_other_units_are_converted(detector, faulty):
    other = with_channel(faulty, "z", values=faulty["z"].values / 1e5, unit="bar")
    other = with_channel(other, "fixed", values=faulty["fixed"].values - 273.15, unit="degC")
    detection = detector.check(other)
    np.testing.assert_allclose(detection.score, detector.check(faulty).score, rtol=1e-4)
    assert detection.bands["z"].centre == pytest.approx(200, rel=0.01)
    assert detection.bands["fixed"].centre == pytest.approx(-80.62)
    assert " bar " in detection.findings[0].message
    scores = [
        reading.score for reading in streamed(detector.stream(units={"z": "bar", "fixed": "degC"}), other)
    ]
    np.testing.assert_allclose(scores, detection.score, rtol=1e-4)


def test_a_channel_that_cannot_be_used_is_refused_by_name(detector, fresh):
    without = Run.from_channels("short", [fresh["x"], fresh["y"], fresh["fixed"]])
    empty = with_channel(fresh, "z", values=np.full(400, np.nan))
    for run in (without, empty, with_channel(fresh, "z", unit="K")):
        with pytest.raises(InputError, match="'z'"):
            detector.check(run)


@settings(max_examples=4)
@given(scale=st.floats(1e-6, 1e6), start=st.floats(-1e4, 1e4))
def test_scores_depend_on_neither_scale_nor_clock(name, detector, good, faulty, scale, start):
    def moved(run):
        time = run["x"].time + start
        channels = [replace(c, time=time, values=scale * c.values) for c in run.channels.values()]
        return Run.from_channels(run.name, channels)

    detection = lrejax.fit(map(moved, good), name).check(moved(faulty))
    np.testing.assert_allclose(detection.score, detector.check(faulty).score, rtol=1e-3, atol=1e-3)
    assert detection.findings[0].start == pytest.approx(start + 2, abs=0.02)


def test_a_stream_gives_the_offline_scores(name, make_firing, edited):
    def with_slow_channel(run):
        return with_channel(run, "speed", time=run["speed"].time[::4], values=run["speed"].values[::4])

    detector = lrejax.fit([with_slow_channel(make_firing(seed)) for seed in range(5)], name)
    run = edited(
        with_slow_channel(make_firing(50)),
        ox_flow=lambda t, flow: np.where((t > 1.5) & (t < 1.7), np.nan, flow * (1 + 3 * (abs(t - 3) < 0.4))),
    )
    offline, readings = detector.check(run, align=False), streamed(detector.stream(), run)
    assert offline.alarm.any()
    for channel, scores in offline.channel_scores.items():
        np.testing.assert_allclose(
            [r.channel_scores[channel] for r in readings], scores, rtol=1e-5, atol=1e-6
        )


def test_long_logs_are_averaged_alike_offline_and_streamed(name, good, faulty, monkeypatch):
    monkeypatch.setattr(detectors, "MOST_VALUES", 600)
    detector = lrejax.fit(good, name)
    offline = detector.check(faulty)
    assert (detector.stride, len(offline.time), offline.verdict) == (3, 133, "anomalous")
    np.testing.assert_allclose(
        [r.score for r in streamed(detector.stream(), faulty)], offline.score, rtol=1e-5
    )


def test_scores_do_not_depend_on_the_blocks(detector, faulty, monkeypatch):
    whole = detector.check(faulty).score
    monkeypatch.setattr(frames, "BLOCK_VALUES", 4 * 17)
    np.testing.assert_allclose(detector.check(faulty).score, whole, rtol=1e-6)


@pytest.mark.parametrize("most_values", [600, 10**6])
def test_a_stream_takes_blocks_of_any_size(name, detector, good, faulty, edited, monkeypatch, most_values):
    monkeypatch.setattr(detectors, "MOST_VALUES", most_values)
    detector = lrejax.fit(good[:2], name) if most_values == 600 else detector
    run = edited(faulty, y=lambda t, y: np.where((t > 0.95) & (t < 1.2), np.nan, y))
    stream, table = detector.stream(), run.to_pandas()
    parts = np.split(np.arange(400), [1, 1, 2, 97, 100, 399])
    scores = [stream.push_block(table.index[rows], table.to_numpy()[rows])[1] for rows in parts]
    offline = np.transpose(list(detector.check(run).channel_scores.values()))
    np.testing.assert_allclose(np.concatenate(scores), offline, rtol=1e-5, atol=1e-6)


def test_a_stream_keeps_constant_memory(detector, make_steady):
    stream, table = detector.stream(), make_steady(5, rows=600).to_pandas()
    rows, sizes = list(zip(table.index, table.to_dict("records"), strict=True)), []
    tracemalloc.start()
    for half in (rows[:300], rows[300:]):
        for time, row in half:
            stream.push(time, row)
        gc.collect()  # which empties the lists of spare tuples that Python keeps
        sys._clear_type_cache()  # and its bounded cache of attribute names, which NumPy keeps filling
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 300 * 4 * 8


def test_a_stream_refuses_bad_rows_and_goes_on(detector):
    stream, row = detector.stream(), {"x": 0.0, "y": 0.0, "z": 2e7, "fixed": 192.53}
    stream.push(1.0, row)
    with pytest.raises(InputError, match="does not come after"):
        stream.push(0.5, row)
    with pytest.raises(InputError, match="'z'"):
        stream.push(1.01, {"x": 0.0, "y": 0.0, "fixed": 192.53})
    assert not stream.push(1.01, row).alarm


def test_it_survives_saving(name, make_firing, tmp_path):
    detector, run = lrejax.fit([make_firing(seed) for seed in range(3)], name), make_firing(9, fault=0.3)
    detector.save(tmp_path / "model")
    loaded = lrejax.load_detector(tmp_path / "model")
    np.testing.assert_array_equal(loaded.check(run).score, detector.check(run).score)
    assert (loaded.notes, loaded.runs, loaded.signals) == (detector.notes, detector.runs, detector.signals)


@pytest.mark.parametrize("file", STORED_SCORES)
def test_stored_models_keep_their_scores(file, make_firing, edited):
    """`scores.json` has the mean scores that each file gave when written. A name ends in its format."""
    detector = lrejax.load_detector(STORED / file)
    run = make_firing(20, burn=1.0, rate=40)
    surged = edited(run, ox_flow=lambda t, flow: flow * (1 + (t > 1)))
    detections = [detector.check(each) for each in (run, surged)]
    assert [each.verdict for each in detections] == ["nominal", "anomalous"]
    assert [each.score.mean() for each in detections] == pytest.approx(STORED_SCORES[file], rel=1e-4)


def test_every_detector_has_a_stored_file(name):
    assert any(file.startswith(f"{name}-") for file in STORED_SCORES)


def test_a_pickle_is_refused(tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps({"name": "pca"}))
    with pytest.raises(InputError, match="not an lrejax detector"):
        lrejax.load_detector(tmp_path / "model")


def test_a_lone_good_run_passes_its_own_check(name, make_firing):
    run = make_firing(0)
    assert lrejax.fit([run], name).check(run).verdict == "nominal"


def test_it_learns_from_first_rows(name, make_steady, edited):
    run = edited(make_steady(7, rows=1500), z=lambda t, z: z + 2e6 * (t >= 12))
    findings = fit_first(run, 1000, name).check(run).findings
    assert (findings[-1].channels[0], findings[-1].start) == ("z", pytest.approx(12, abs=0.02))


@pytest.fixture(scope="module")
def short(make_firing):
    return functools.cache(lambda seed: make_firing(seed, lead=0.2, burn=0.6, tail=0.2))


def test_the_false_alarm_rate_per_firing_holds(name, short):
    """`benchmarks/false_alarms.py` puts every detector to the full test, which here only three take."""
    runs, rate = (1000, 0.01) if name in ("envelope", "pca", "redline") else (100, 0.1)
    detector = lrejax.fit(map(short, range(runs)), name, false_alarm_rate=rate)
    alarms = [detector.check(short(seed)).verdict == "anomalous" for seed in range(runs, 3 * runs)]
    assert not any("extrapolated" in note for note in detector.notes)
    assert rate / 5 <= np.mean(alarms) <= 2 * rate
