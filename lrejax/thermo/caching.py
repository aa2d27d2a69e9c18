"""Tables that are slow to make, kept on disk under what they were made from."""

import contextlib
import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from lrejax.errors import InputError
from lrejax.runtime import cache_folder, require_64_bit
from lrejax.storage import load_archive, save_archive

# Raise this with any change to a grid, its fields or the species, so that old caches are left alone.
TABLE_VERSION = 3


def cached(compute: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
    """`compute(*arguments)`. The `repr` of each argument must hold all of it."""
    require_64_bit()
    key = repr((TABLE_VERSION, compute.__name__, arguments))
    path = cache_folder() / "tables" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"
    with contextlib.suppress(InputError, OSError):
        return load_archive(path, "gas table", TABLE_VERSION)[1]["nodes"]
    nodes = compute(*arguments)
    with contextlib.suppress(InputError, OSError):
        save_archive(path, "gas table", TABLE_VERSION, {"key": key}, {"nodes": nodes}, cached=True)
    return nodes
