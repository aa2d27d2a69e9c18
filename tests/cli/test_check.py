import hashlib
import json
import os
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

import lrejax
from lrejax.cli import app
from lrejax.telemetry.export import write_table

from ..firings import bump, burn, firing, ramp


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    shapes = {
        "hard": lambda t: burn()(t) + bump(t, 2.15, 0.03),
        "weak": lambda t: burn()(t) * (1 - 0.08 * ramp(t, 4, 0.1)),
        "idle": lambda t: 0 * t,
        **{f"good/{number}": burn() for number in range(5)},
    }
    for seed, (name, shape) in enumerate(shapes.items()):
        write_table(firing(shape, seed=seed, rate=200), folder / f"{name}.csv")
    return folder


def test_json_gives_each_log_its_verdict_without_importing_jax(cli, logs):
    names = [logs / name for name in ("good/0.csv", "hard.csv", "idle.csv")]
    done = cli("check", *names, "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    runs = json.loads(done.stdout)["runs"]
    assert done.returncode == 1
    assert [run["verdict"] for run in runs] == ["nominal", "anomalous", "no_firing"]
    assert list(runs[1]) == ["log", "verdict", "kind", "burns", "findings", "quality", "skipped", "doubts"]
    assert list(runs[1]["burns"][0]) == ["ignition", "shutdown", "span", "channels", "performance"]
    assert runs[1]["findings"][0]["kind"] == "hard_start"
    assert "lrejax.review" in done.stderr and " jax\n" not in done.stderr


def test_a_good_firing_exits_with_0_and_says_so_first(cli, logs):
    done = cli("check", logs / "good/0.csv")
    assert done.returncode == 0
    assert "NOMINAL" in done.stdout.splitlines()[0] and "Total impulse" in done.stdout


def test_good_runs_show_what_the_review_alone_cannot(cli, logs, tmp_path):
    scores, report = tmp_path / "scores.csv", tmp_path / "report.html"
    done = cli("check", logs / "weak.csv", "--good", logs / "good", "--scores", scores, "--report", report)
    table = pd.read_csv(scores)
    assert done.returncode == 1 and list(table) == ["time", "score", "alarm"]
    assert table.time[table.alarm == 1].iloc[0] == pytest.approx(4.05, abs=0.1)
    for log in (logs / "weak.csv", logs / "good/3.csv"):
        assert hashlib.sha256(log.read_bytes()).hexdigest() in report.read_text(encoding="utf-8")


def test_a_log_is_left_out_of_its_own_reference(cli, logs, tmp_path):
    good = shutil.copytree(logs / "good", tmp_path / "good")
    shutil.copy(logs / "weak.csv", good / "copy.csv")
    done = cli("check", logs / "weak.csv", "--good", good)
    assert done.returncode == 1 and "left out of its own reference" in done.stderr


def test_a_stored_model_and_several_logs_scores(cli, logs, tmp_path):
    model, scores = tmp_path / "model.npz", tmp_path / "scores.csv"
    lrejax.fit([lrejax.read(log) for log in sorted((logs / "good").iterdir())]).save(model)
    cli("check", logs / "weak.csv", logs / "good/0.csv", "--model", model, "--scores", scores)
    assert list(pd.read_csv(scores).groupby("log", sort=False).alarm.max()) == [1, 0]


def test_learning_from_the_first_rows(cli, logs):
    done = cli("check", logs / "weak.csv", "--window", "2.3:7.5", "--learn-first", 300, "--json")
    (finding, *_) = json.loads(done.stdout)["runs"][0]["findings"]
    assert (finding["kind"], finding["start"]) == ("deviation", pytest.approx(4.05, abs=0.1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("hard.csv --report hard.csv", "one of the inputs"),
        ("hard.csv --good good --scores good/1.csv", "one of the inputs"),
        ("hard.csv --good good --scores out --report out", "two outputs"),
        ("hard.csv --scores out", "come from a detector"),
        ("hard.csv --good good --learn-first 100", "only one of"),
        ("hard.csv --good hard.csv", "only good run"),
    ],
)
def test_a_request_that_cannot_be_met_changes_nothing(cli, logs, arguments, cause):
    before = {path: path.read_bytes() for path in logs.rglob("*") if path.is_file()}
    done = cli("check", *arguments.split(), cwd=logs)
    assert done.returncode == 2 and cause in done.stderr
    assert before == {path: path.read_bytes() for path in logs.rglob("*") if path.is_file()}


def test_a_log_with_no_numbers_gets_no_verdict(cli, tmp_path):
    (tmp_path / "log.csv").write_text("time,pc\n0,NaN\n1,NaN\n2,NaN\n")
    done = cli("check", tmp_path / "log.csv")
    assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr


def test_a_bad_file_costs_only_its_own_review(cli, logs, tmp_path):
    folder, report = shutil.copytree(logs / "good", tmp_path / "good"), tmp_path / "report.html"
    (folder / "2.csv").write_text("")
    done = cli("check", folder, "--report", report, "--json")
    verdicts = {run["log"]: run["verdict"] for run in json.loads(done.stdout)["runs"]}
    assert done.returncode == 2 and verdicts.pop("2.csv") == "not_reviewed"
    assert list(verdicts.values()) == ["nominal"] * 4 and "2.csv" in report.read_text(encoding="utf-8")


def test_following_the_message_settles_a_log_that_was_not_reviewed(cli, tmp_path):
    run, log, channels = firing(rate=50), tmp_path / "log.csv", tmp_path / "map.toml"
    pressures = {"PT1 [bar]": run["ox_injector_pressure"].values / 100, "PT2 [bar]": run["pc"].values}
    pd.DataFrame({"time [s]": run["pc"].time, **pressures}).to_csv(log, index=False)
    done = cli("check", log, "--json")
    (answer,) = json.loads(done.stdout)["runs"]
    assert (done.returncode, answer["verdict"]) == (2, "not_reviewed")
    channels.write_text(answer["doubts"][0]["remedy"])
    assert "NOMINAL" in cli("check", log, "--channels", channels).stdout
    assert cli("check", log, "--kind", "cold_flow").returncode == 0


def test_logs_that_are_shared_among_processes_give_the_same_answers(tmp_path, monkeypatch):
    for seed in range(3):
        write_table(firing(seed=seed, rate=50), tmp_path / f"{seed}.csv")
    (tmp_path / "3.csv").touch()
    alone = CliRunner().invoke(app, ["check", str(tmp_path)])
    monkeypatch.setattr("lrejax.telemetry.reading._LOGS_PER_WORKER", 2)
    shared = CliRunner().invoke(app, ["check", str(tmp_path)])
    assert (shared.exit_code, shared.output) == (2, alone.output) and shared.output.count("NOMINAL") == 3
