import json
import subprocess
import sys

import numpy as np
import pytest

from lrejax import InputError
from lrejax.cli.logs import parse_window

LOG = "time,Pc (bar),wall (C)\n" + "".join(f"{k / 10},{k},-273.1\n" for k in range(30))


def test_inspect_lists_channels_and_quality(cli, save):
    result = json.loads(cli("inspect", save(LOG), "--json", "--window", "1:").stdout)
    expected = {
        "name": "Pc",
        "unit": "bar",
        "samples": 20,
        "start": 1,
        "end": 2.9,
        "minimum": 10,
        "maximum": 29,
    }
    assert expected.items() <= result["channels"][0].items()
    assert [(found["kind"], found["channels"]) for found in result["quality"]] == [("dead", ["wall"])]


def test_inspect_shows_guesses_and_never_overwrites_a_map(cli, save, tmp_path):
    arguments = ("inspect", save(LOG), "--write-map", tmp_path / "map.toml")
    assert "chamber_pressure (guessed)" in cli(*arguments).stdout
    again = cli(*arguments)
    assert (again.returncode, "exists" in again.stderr) == (2, True)


def test_a_file_with_no_data_exits_with_status_2(cli, save):
    result = cli("inspect", save("time,pc\n"))
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_inspect_does_not_import_jax(save):
    code = "import sys, lrejax.cli as c; c.app(standalone_mode=False); sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, "inspect", save(LOG)], check=False).returncode == 0


def test_windows():
    assert (parse_window("-1:500 ms"), parse_window(":2")) == ((-1, 0.5), (-np.inf, 2))
    for text in ("3", "2:1", "a:b"):
        with pytest.raises(InputError):
            parse_window(text)
