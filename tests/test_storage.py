from pathlib import Path

import pandas as pd
import pytest

import lrejax
from lrejax.detection.stored import FORMAT
from lrejax.report.page import Page
from lrejax.storage import DATASET, load_archive, output, save_archive, write_text
from lrejax.telemetry.export import write_table

WRITERS = {
    "table": lambda path, n: write_table(pd.DataFrame({"a": [n]}), path),
    "scores": lambda path, n: write_table(pd.DataFrame({"b": [n]}), path, "table of scores"),
    "engine": lambda path, n: write_text(path, f"a = {n}\n", "engine file"),
    "report": lambda path, n: Page(str(n)).write(path),
    "detector": lambda path, n: save_archive(path, "detector", 1, {"n": n}, {}),
    "classifier": lambda path, n: save_archive(path, "classifier", 1, {"n": n}, {}),
}
EARLIER = WRITERS | {
    "simulated log": lambda path, n: write_table(pd.DataFrame({"a": [n]}), path, DATASET),
    "user's log": lambda path, n: path.write_text(f"a\n{n}\n"),
    "user's page": lambda path, n: path.write_text("<!DOCTYPE html><p>lrejax notes"),
    "user's zip": lambda path, n: path.write_bytes(b"PK\x05\x06" + bytes(18)),
}


@pytest.mark.parametrize("earlier", EARLIER)
def test_an_output_replaces_only_its_own_kind(tmp_path, earlier):
    for kind, write in WRITERS.items():
        EARLIER[earlier](path := tmp_path / kind, 1)
        before = path.read_bytes()
        if kind == earlier:
            write(path, 2)
        else:
            with pytest.raises(lrejax.InputError, match="left as it is"):
                write(path, 2)
        assert (path.read_bytes() != before) == (kind == earlier)


@pytest.mark.parametrize("extended_attributes", [True, False])
def test_an_edited_file_is_kept(tmp_path, monkeypatch, extended_attributes):
    if not extended_attributes:
        monkeypatch.delattr("os.setxattr", raising=False)
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for number in (1, 1, 2):
        WRITERS["engine"](path := tmp_path / "out" / "engine.toml", number)
    assert list(path.parent.iterdir()) == [path]
    path.write_text("a = 3\n")
    with pytest.raises(lrejax.InputError, match="has changed"):
        WRITERS["engine"](path, 4)
    assert path.read_text() == "a = 3\n"


def test_a_users_file_stays_theirs_after_an_equal_output(tmp_path):
    (path := tmp_path / "engine.toml").write_text("a = 1\n")
    WRITERS["engine"](path, 1)
    with pytest.raises(lrejax.InputError, match="not an earlier"):
        WRITERS["engine"](path, 2)


def test_a_file_that_appears_during_the_write_is_kept(tmp_path):
    path = tmp_path / "late.csv"
    with pytest.raises(lrejax.InputError), output(path, "table") as scratch:
        scratch.write_text("ours")
        path.write_text("theirs")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["theirs"]


def test_a_model_of_an_earlier_release_is_replaced(tmp_path):
    stored = next((Path(__file__).parent / "detection" / "stored").glob("pca-*.npz"))
    (path := tmp_path / "model.npz").write_bytes(stored.read_bytes())
    WRITERS["detector"](path, 7)
    assert load_archive(path, "detector", 1)[0] == {"n": 7}


def test_a_detector_of_a_newer_format_is_refused(tmp_path):
    stored = next((Path(__file__).parent / "detection" / "stored").glob("pca-*.npz"))
    save_archive(tmp_path / "model.npz", "detector", FORMAT + 1, *load_archive(stored, "detector", FORMAT))
    with pytest.raises(lrejax.InputError, match=rf"model\.npz has format version {FORMAT + 1}.*Upgrade"):
        lrejax.load_detector(tmp_path / "model.npz")
