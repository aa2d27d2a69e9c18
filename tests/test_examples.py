"""The examples, and the Python and the engine file in the manual's first pages, run as written."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import lrejax

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_batches_and_gradients():
    example = runpy.run_path(str(ROOT / "examples/batches_and_gradients.py"))
    pressures, forces, slopes = (np.asarray(example[name]) for name in ("pressures", "forces", "slopes"))
    assert np.diff(forces) / np.diff(pressures) == pytest.approx((slopes[1:] + slopes[:-1]) / 2, rel=0.01)


def test_monte_carlo():
    example = runpy.run_path(str(ROOT / "examples/monte_carlo.py"))
    assert example["table"]["thrust"].mean() == pytest.approx(
        example["engine"].design.point["thrust"], rel=2e-3
    )
    assert set(example["table"]["status"]) == {"ok"}


def test_calibration():
    example = runpy.run_path(str(ROOT / "examples/calibration.py"))
    assert example["calibration"].engine["nozzle.throat_area"] == pytest.approx(250e-6, rel=0.02)


def test_the_small_engine_of_the_manual_sizes_and_fires(tmp_path):
    (tmp_path / "small.toml").write_text(blocks("docs/engine-files.md", "toml")[0])
    firing = lrejax.simulate(lrejax.load_engine(tmp_path / "small.toml"))
    assert firing["thrust"][-1] == pytest.approx(2000, rel=1e-4)
