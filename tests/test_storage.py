from pathlib import Path

import pytest

import lrejax
from lrejax.detection.fitted import FORMAT
from lrejax.storage import load_archive, save_archive


def test_a_detector_of_a_newer_format_is_refused(tmp_path):
    stored = next((Path(__file__).parent / "detection" / "stored").glob("pca-*.npz"))
    save_archive(tmp_path / "model.npz", "detector", FORMAT + 1, *load_archive(stored, "detector", FORMAT))
    with pytest.raises(lrejax.InputError, match=rf"model\.npz has format version {FORMAT + 1}.*Upgrade"):
        lrejax.load_detector(tmp_path / "model.npz")
