"""Alarms from lines of text, as they arrive and as loggers spoil them."""

import io
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import lrejax
from lrejax import ChannelMap, InputError
from lrejax.detection.live import Troubles, Watch, waiting_lines


@pytest.fixture(scope="module")
def detector(make_steady):
    return lrejax.fit([make_steady(seed) for seed in range(12)])


@pytest.fixture(scope="module")
def faulty(make_steady, edited):
    return edited(make_steady(100), z=lambda t, z: z - 2e6 * ((t >= 2) & (t < 2.5)))


@pytest.fixture(scope="module")
def lines(faulty):
    return faulty.to_pandas().to_csv().splitlines()


def watched(detector, lines, block=1000, **options):
    watch = Watch(detector, **options)
    return [
        alarm for at in range(0, len(lines), block) for alarm in watch.feed(lines[at : at + block])
    ], watch


def assert_offline_alarm(alarms, detector, faulty):
    offline, (alarm,) = detector.check(faulty, align=False), alarms
    first = offline.alarm.argmax()
    assert (alarm.time, alarm.channels[0]) == (pytest.approx(offline.time[first]), "z")
    assert alarm.score == pytest.approx(offline.score[first], rel=1e-4)


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_it_alarms_once_as_the_offline_check_does(detector, faulty, lines, block):
    alarms, watch = watched(detector, lines, block)
    assert_offline_alarm(alarms, detector, faulty)
    assert (watch.rows, watch.troubles) == (400, {})


def respelled(table, form):
    if form == "semicolons":
        return "Stand 4\n\n" + table.to_csv(sep=";", decimal=",", lineterminator="\r\n")
    if form == "thousands":
        return table.assign(z=table["z"].map("{:,.3f}".format)).to_csv()
    if form == "units":
        table = table.assign(z=table["z"] / 1e5, state="armed").rename(columns={"z": "Z (bar)"})
        return "\ufeff" + table.set_axis(table.index * 1000).rename_axis("Time [ms]").to_csv(sep="\t")
    if form == "bare ms":
        return table.set_axis(np.arange(400) * 10).rename_axis("time").to_csv()
    if form == "dates":
        dates = np.datetime64("2024-03-01T23:59:59") + np.arange(400) * np.timedelta64(10, "ms")
        return table.set_axis(dates).rename_axis("timestamp").to_csv(quoting=1)
    return table.to_csv(index=False)


@pytest.mark.parametrize("form", ["semicolons", "thousands", "units", "bare ms", "dates", "no clock"])
def test_other_spellings_give_the_same_alarm(detector, faulty, form):
    source, watch = io.BytesIO(respelled(faulty.to_pandas(), form).encode()), Watch(detector)
    assert_offline_alarm(
        [alarm for lines in waiting_lines(source) for alarm in watch.feed(lines)], detector, faulty
    )


def test_a_channel_map_applies(detector, faulty):
    table = faulty.to_pandas().rename(columns={"z": "ai3"}).eval("ai3 = ai3 / 4e6")
    settings = ChannelMap.from_dict({"channels": {"z": {"source": "ai3", "scale": 40, "unit": "bar"}}})
    assert_offline_alarm(
        watched(detector, table.to_csv().splitlines(), 50, channels=settings)[0], detector, faulty
    )
    with pytest.raises(InputError, match="tare"):
        Watch(detector, ChannelMap.from_dict({"channels": {"z": {"tare": [0, 1]}}}))


@pytest.mark.parametrize("block", [1, 1000])
def test_it_goes_on_through_bad_rows(detector, lines, block):
    spoilt = [
        *lines[:20],
        lines[5],
        "0.195,1.2",
        "\0\0garbage",
        lines[0],
        "9999,0,0,2e7,192.53",
        *lines[20:60],
    ]
    spoilt += ["0.585,ERR,,2e7,192.53", *lines[80:]]
    (alarm,), watch = watched(detector, spoilt, block)
    assert alarm.time == pytest.approx(2.02, abs=0.03)
    assert watch.troubles == {
        "late rows": 1,
        "malformed rows": 3,
        "early rows": 1,
        "unreadable cells": 1,
        "gaps": 1,
    }


def test_a_restarted_clock_does_not_blind_it(detector, lines):
    alarms, watch = watched(detector, lines + lines[1:])
    assert [round(alarm.time) for alarm in alarms] == [2, 2]
    assert watch.troubles["clock restarts"] == 1


def test_silence_is_never_nominal(detector, lines):
    notes, silent = [], [f"{row / 100},,,," for row in range(100, 170)]
    (alarm,), _ = watched(detector, lines[:101] + silent, 10, note=notes.append)
    assert alarm.kind == "no_data"
    assert "x has stopped giving readings." in notes


@pytest.mark.parametrize("block", [1, 1000])
def test_lost_channels_and_long_gaps_alarm(detector, make_steady, block):
    table = make_steady(101).to_pandas()
    (gap,), _ = watched(detector, table.drop(table.index[100:200]).to_csv().splitlines(), block)
    table.loc[2:, ["x", "z"]] = np.nan
    (lost,), _ = watched(detector, table.to_csv().splitlines(), block)
    assert (lost.kind, lost.channels, lost.time) == ("no_data", ("x", "z"), pytest.approx(2.5, abs=0.02))
    assert (gap.kind, gap.time) == ("no_data", 2)


@pytest.mark.parametrize("since", [2.0, 2.01, 2.02])
def test_a_slow_channel_does_not_hide_the_loss_of_the_others(make_steady, edited, since):
    runs = [edited(make_steady(k), z=lambda t, z: np.where(np.arange(400) % 3, np.nan, z)) for k in range(7)]
    table = runs.pop().to_pandas()
    table.loc[since:, ["x", "y", "fixed"]] = np.nan
    alarms, _ = watched(lrejax.fit(runs), table.to_csv().splitlines())
    assert [(alarm.kind, alarm.channels) for alarm in alarms] == [("no_data", ("x", "y", "fixed"))]


@pytest.mark.parametrize("block", [1, 100])
@pytest.mark.parametrize(
    ("times", "silent", "expected"),
    [
        (range(12), [3, 4, 5, 6, 9, 10, 11], [(5, ("b",)), (11, ("b",))]),
        (range(5), range(5), [(3, ("b",))]),
        ([0, 1, 2, 9, 10], [], [(9, ("a", "b"))]),
        ([0, 5, 10, 15, 20], [3, 4], [(15, ("b",))]),
    ],
    ids=["twice", "from the start", "a gap", "slow rows"],
)
def test_each_loss_alarms_once(times, silent, expected, block):
    times, troubles = np.array(times, float), Troubles(print)
    rows = np.ones((len(times), 2))
    rows[list(silent), 1] = np.nan
    blocks = [slice(at, at + block) for at in range(0, len(times), block)]
    alarms = [alarm for part in blocks for alarm in troubles.losses(["a", "b"], times[part], rows[part], 2.5)]
    assert [(alarm.time, alarm.channels) for alarm in alarms] == expected


def test_rows_that_cannot_be_used_are_refused_by_name(detector, faulty, lines):
    slow = faulty.to_pandas().rename(lambda time: 1000 * time).to_csv().splitlines()
    for rows, message in [
        (["time,x,y,w,fixed", *lines[1:]], "'z'"),
        (["time,x,y,z [K],fixed", *lines[1:]], "'z' is in 'K'"),
        (lines[1:], "no header"),
        ([*lines, "time,y,x,z,fixed"], "other columns"),
        (slow, "10 s apart"),
    ]:
        with pytest.raises(InputError, match=message):
            watched(detector, rows)


def test_memory_stays_constant(detector, lines):
    watch, sizes = Watch(detector), []
    tracemalloc.start()
    for _ in range(6):
        watch.feed([*lines, "noise"])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[2] < 400 * 5 * 8


def test_the_command_prints_an_alarm_before_its_input_ends(detector, lines, tmp_path):
    detector.save(tmp_path / "model")
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "lrejax",
        "watch",
        "--json",
        "--model",
        tmp_path / "model",
    ]
    with (
        (tmp_path / "notes").open("w") as notes,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=notes, text=True
        ) as process,
    ):
        print(*lines[:220], sep="\n", file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["channels"][0] == "z"
    assert process.returncode == 1
    assert " jax\n" not in (tmp_path / "notes").read_text()
