"""Jobs of several processes, all on this machine's loopback address, and jobs that are killed."""

import signal

import jax
import pandas as pd
import pytest

import lrejax
from lrejax.runtime import join_hosts

# A process is killed once it has done as many parts as its entry in the last argument says.
PROGRAM = """
import os, signal, sys
import jax, lrejax
folder, cores, lives = sys.argv[1:]
lrejax.use_cores(int(cores))
lrejax.keep_compilations()
lrejax.join_hosts()
told = []

def progress(count):
    told.append(count)
    if str(len(told)) == lives.split(",")[jax.process_index()]:
        os.kill(os.getpid(), signal.SIGKILL)

engine = lrejax.load_engine("pressure_fed")
draw = lambda unit, key: jax.random.normal(key)
study = lrejax.monte_carlo(engine, draw, 61, seed=5, folder=folder, size=3, progress=progress)
assert sum(told) == 61
study.to_pandas().to_parquet(folder + "/table.parquet")
"""


@pytest.fixture(scope="module")
def alone():
    engine = lrejax.load_engine("pressure_fed")
    return lrejax.monte_carlo(engine, lambda _, key: jax.random.normal(key), 61, seed=5).to_pandas()


def test_a_job_that_loses_a_process_finishes_without_it(on_hosts, alone, tmp_path):
    first, second = on_hosts(2, "-c", PROGRAM, tmp_path, 1, "never,2")
    assert (first.returncode, second.returncode) == (0, -signal.SIGKILL), first.stderr
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "table.parquet"), alone, check_exact=True)


def test_a_killed_job_resumes_on_other_devices_with_nothing_lost_or_doubled(on_hosts, alone, tmp_path):
    assert [done.returncode for done in on_hosts(2, "-c", PROGRAM, tmp_path, 1, "2,3")] == [
        -signal.SIGKILL
    ] * 2
    before = {path: path.stat().st_ino for path in tmp_path.rglob("*.npz")}
    assert sorted(int(path.stem) for path in before) == [0, 3, 6, 9, 15]
    (done,) = on_hosts(1, "-c", PROGRAM, tmp_path, 2, "never")
    assert done.returncode == 0, done.stderr
    assert before == {path: path.stat().st_ino for path in before}
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "table.parquet"), alone, check_exact=True)


@pytest.fixture
def no_joining(monkeypatch):
    monkeypatch.setattr("jax.distributed.initialize", lambda *_, **__: pytest.fail("It looked for a cluster"))
    monkeypatch.setenv("SLURM_NTASKS", "2")
    monkeypatch.setenv("SLURM_PROCID", "1")


def test_one_machine_never_looks_for_a_cluster_even_inside_a_slurm_job(no_joining, monkeypatch):
    monkeypatch.delenv("LREJAX_COORDINATOR", raising=False)
    assert join_hosts() is None


@pytest.mark.parametrize(
    ("address", "number"), [("127.0.0.1", "0"), ("127.0.0.1:1", "2"), ("127.0.0.1:1", "one")]
)
def test_an_incomplete_description_of_the_hosts_is_refused(no_joining, monkeypatch, address, number):
    monkeypatch.setenv("LREJAX_COORDINATOR", address)
    monkeypatch.setenv("LREJAX_PROCESS", number)
    with pytest.raises(lrejax.InputError, match="HOST:PORT"):
        join_hosts()
