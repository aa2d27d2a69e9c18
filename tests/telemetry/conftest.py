import itertools

import pytest

import lrejax


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a new file, and returns its path."""
    numbers = itertools.count()

    def write(content, name=None):
        path = tmp_path / (name or f"log{next(numbers)}.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read_text(save):
    """Reads text as a log, with a channel map given as TOML text."""

    def read(text, channel_map=None, **options):
        return lrejax.read(save(text), channel_map and save(channel_map, "map.toml"), **options)

    return read
