import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lrejax
from lrejax import ChannelMap, InputError
from lrejax.telemetry.reading import find_logs


def table(header, *columns):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def test_a_file_for_each_channel_is_named_after_its_file(save):
    files = [
        save(table("time,value", 1.7e9 + np.arange(start, 9), np.arange(start, 9)), f"{name}.csv")
        for name, start in (("thrust", 3), ("pc", 0))
    ]
    run = lrejax.read(files)
    assert [(c.name, c.role) for c in run.channels.values()] == [
        ("thrust", "thrust"),
        ("pc", "chamber_pressure"),
    ]
    assert_array_equal(run["thrust"].time, run["thrust"].values)
    assert len(set(run.sources.values())) == 2


def test_consecutive_files_are_chained(save, tmp_path):
    for part in (1, 2, 10):
        save(table("time,a,b", [part, part + 0.5], [part] * 2, [0, 0]), f"part{part}.csv")
    save("Read me", "README.txt")
    files = find_logs([tmp_path])
    assert [file.stem for file in files] == ["part1", "part2", "part10"]
    assert_array_equal(lrejax.read(files[::-1])["a"].values, [1, 1, 2, 2, 10, 10])


@pytest.fixture
def recorders(save):
    def burn(time):
        return np.clip((time - 20) / 0.2, 0, 1) * np.clip((25 - time) / 0.5, 0, 1)

    noise = np.random.default_rng(0).normal
    fast, slow = np.arange(15, 30, 0.002), np.arange(0, 60, 0.02)
    return [
        save(table("time,pc", fast, 20 * burn(fast) + noise(1, 0.2, len(fast))), "fast.csv"),
        save(
            table("time,thrust,idle", slow + 123.456, 900 * burn(slow) + noise(0, 9, 3000), noise(size=3000)),
            "slow.csv",
        ),
    ]


def test_the_offset_between_two_clocks_is_estimated(recorders):
    run = lrejax.read(recorders, ChannelMap(join={"align": ["pc", "thrust"]}))
    assert run["idle"].time[0] == pytest.approx(0, abs=0.005)
    assert run.notes[0].figures["offset"] == pytest.approx(-123.456, abs=0.005)
    with pytest.raises(InputError, match="no clear event"):
        lrejax.read(recorders, ChannelMap(join={"align": ["pc", "idle"]}))


def test_clocks_that_do_not_overlap_are_reported_until_an_offset_is_given(recorders):
    assert [note.kind for note in lrejax.read(recorders).notes] == ["clock_offset"]
    run = lrejax.read(recorders, ChannelMap(join={"offsets": {"slow*": -123.456}}))
    assert (run["thrust"].time[0], run.notes) == (0, ())


def test_sensors_whose_clocks_do_not_overlap_are_not_chained(save):
    files = [
        save(table("time,value", [t, t + 1], [1, 2]), f"{name}.csv")
        for name, t in (("pc", 0), ("thrust", 90))
    ]
    assert list(lrejax.read(files).channels) == ["pc", "thrust"]
