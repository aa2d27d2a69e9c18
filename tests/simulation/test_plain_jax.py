"""Without lrejax's compiler. `make test-plain` runs all the numerical tests that way."""

import subprocess
import sys
from pathlib import Path

import pytest

import lrejax

SCRIPT = """
import runpy, sys, traceback
sys.modules["llvmlite"] = None
import jax, jax.numpy as jnp, lrejax
lrejax.keep_compilations()
model = lrejax.dynamics(runpy.run_path(sys.argv[1])["engine"])
with jax.debug_nans(True), jax.disable_jit():
    model.vector_field(2.0, model.guess)
    try:
        model.vector_field(2.0, model.guess.at[model.states.index("chamber.pressure")].set(jnp.inf))
    except FloatingPointError:
        print("lrejax/components/" in traceback.format_exc().replace("\\\\", "/"))
"""


def test_it_exports_agrees_with_the_compiler_and_finds_the_line_of_a_nan():
    example = Path(__file__).parents[2] / "examples/exported.py"
    done = subprocess.run([sys.executable, "-c", SCRIPT, example], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    thrust, located = done.stdout.split()
    expected = lrejax.steady(lrejax.load_engine("pressure_fed").set({"chamber.efficiency": 0.9}))["thrust"]
    assert (float(thrust), located) == (pytest.approx(float(expected), rel=1e-10), "True")
