import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import settings

from lrejax import runtime  # It turns on 64-bit mode before any test imports JAX.

# Workers and commands share tables and compiled code, which stay out of the user's own cache.
os.environ.setdefault("LREJAX_CACHE", str(Path(__file__).parent.parent / ".pytest_cache" / "lrejax"))
runtime.keep_compilations()
runtime.collect_garbage_rarely()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real logs and public data sets."""
    if not os.environ.get("LREJAX_DATA"):
        pytest.skip("LREJAX_DATA does not name a folder of real logs")
    return Path(os.environ["LREJAX_DATA"])


@pytest.fixture(scope="session")
def cli():
    """Runs the command as a user would, and returns the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "lrejax", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture(scope="session")
def on_hosts():
    """Runs Python with these arguments as each task of a Slurm job on loopback. One task runs alone."""

    def run(count, *arguments):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}" if count > 1 else ""
        shared = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
        shared |= {"LREJAX_COORDINATOR": address, "SLURM_NTASKS": str(count), "JAX_PLATFORMS": "cpu"}

        def task(number):
            command, own = [sys.executable, *map(str, arguments)], shared | {"SLURM_PROCID": str(number)}
            return subprocess.run(command, env=own, capture_output=True, text=True, check=False, timeout=600)

        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(task, range(count)))

    return run
