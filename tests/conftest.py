import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import lrejax  # noqa: F401  (turns on 64-bit mode before any test imports JAX)

# Property tables and the command's compiled code stay out of the user's own cache.
os.environ.setdefault("LREJAX_CACHE", str(Path(__file__).parent.parent / ".pytest_cache" / "lrejax"))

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
