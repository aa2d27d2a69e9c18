"""The finished tunings of a search, kept on disk so that an interrupted one resumes."""

import hashlib
import json
import threading
from pathlib import Path

import numpy as np

from lrejax.learning.perceptron import Training
from lrejax.storage import PathLike, load_archive, save_archive

FORMAT = 1
_KIND = "root-cause search"


def fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else json.dumps(part).encode())
    return digest.hexdigest()[:24]


class Checkpoint:
    """A tuning is filed under the fingerprint of all that it depends on, so other data cannot pick it up."""

    def __init__(self, path: PathLike | None = None) -> None:
        self.path, self._lock = path, threading.Lock()
        self._entries = load_archive(path, _KIND, FORMAT)[0] if path and Path(path).exists() else {}

    def get(self, key: str) -> Training | None:
        entry = self._entries.get(key)
        return entry and Training(**entry)

    def put(self, key: str, training: Training) -> None:
        with self._lock:
            self._entries[key] = training._asdict()
            if self.path:
                save_archive(self.path, _KIND, FORMAT, self._entries, {})
