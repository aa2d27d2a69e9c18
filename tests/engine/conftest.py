import pytest

import lrejax
from lrejax.engine.catalog import engine_text


@pytest.fixture
def edited(tmp_path):
    """Loads a built-in engine's file after replacing pieces of its text."""

    def load(name, *replacements):
        text = engine_text(name)
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "mine.toml").write_text(text)
        return lrejax.load_engine(tmp_path / "mine.toml")

    return load
