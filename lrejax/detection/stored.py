"""A detector as one archive of JSON and arrays. The tables here are the format: change them only with it."""

import dataclasses

import numpy as np

from lrejax import storage
from lrejax.detection.activity import Activity
from lrejax.detection.coverage import Coverage
from lrejax.detection.fitted import Detector
from lrejax.detection.guard import Guard
from lrejax.detection.methods import METHODS
from lrejax.detection.methods.base import Method
from lrejax.errors import InputError
from lrejax.telemetry.alignment import STORED_ALIGNMENT, Alignment
from lrejax.telemetry.frames import Signal

FORMAT = 5
"""Format 2 added the guard, 3 the signals' gauge and ambient, 4 the activity and the coverage, and 5 the
envelope's slow channels and the course of `pca`."""

_SETTINGS = ("name", "interval", "stride", "false_alarm_rate", "runs", "notes")
_COURSE = (
    "span centre scatter resolution doubt=level_error timing trend wander=random_walk creep=bounded_drift "
    "drift_time interval"
)
_MODELS = {
    "envelope": f"{_COURSE} windows noise weights spreads slow",
    "shift": f"{_COURSE} windows noise slow covariance",
    "pca": f"{_COURSE} components variances limits",
    "redline": "middle half_range",
    "fusion": f"{_COURSE} spread taps gain weights signal_to_noise chosen fisher fisher_signal_to_noise",
    "cusum": f"{_COURSE} spread taps",
    "rvm": f"{_COURSE} kernel_width relevance_vectors",
    "arma": f"{_COURSE} spread taps",
    "lssvm": f"{_COURSE} sphering points coefficients settings",
    "cnn-lstm": f"{_COURSE} spread convolution gates readout",
    "irvssm": f"{_COURSE} spread rates relevance gates transition_hidden transition emission_hidden emission "
    "carry",
}
_PARTS = {
    "alignment": (Alignment, STORED_ALIGNMENT),
    "guard": (Guard, f"{_COURSE} weights spread"),
    "activity": (Activity, "level side needed due"),
    "coverage": (Coverage, "span least_frames shares"),
}


def _schema(name: str, method: type[Method]) -> storage.Schema:
    """The arrays of a user's own method are its dataclass's fields."""
    if method is METHODS.get(name):
        return {"model": (method, _MODELS[name]), **_PARTS}
    if not dataclasses.is_dataclass(method):
        raise InputError(f"{name} is no dataclass of arrays, so it cannot be stored.")
    return {"model": (method, " ".join(field.name for field in dataclasses.fields(method))), **_PARTS}


def _flat_course(mean: np.ndarray, spread: np.ndarray) -> dict[str, np.ndarray]:
    """A course that stays at `mean`, with no allowance for drift."""
    none = np.zeros((2, len(mean)))
    course = {"span": np.array([0.0, 1.0]), "centre": mean[None], "scatter": spread[None], "timing": none[:1]}
    course |= dict.fromkeys(("resolution", "doubt", "creep"), none[0]) | {"trend": none, "wander": none}
    course |= dict.fromkeys(("drift_time", "interval"), np.array(1.0))
    return {f"model/{name}": array for name, array in course.items()}


def save_detector(detector: Detector, path: storage.PathLike) -> None:
    metadata = {key: getattr(detector, key) for key in _SETTINGS}
    metadata["signals"] = [signal.to_json() for signal in detector.signals]
    schema = _schema(detector.name, type(detector.model))
    arrays = storage.pack(schema, {part: getattr(detector, part) for part in schema})
    if any(np.asarray(array).dtype == object for array in arrays.values()):
        raise InputError(f"{detector.name} holds Python objects, and a detector's file holds only arrays.")
    storage.save_archive(path, "detector", FORMAT, metadata, arrays | {"limits": detector.limits})


def load_detector(path: storage.PathLike, method: type[Method] | None = None) -> Detector:
    """Reads a file that `Detector.save` or `lrejax fit` wrote. `method` is its class, if that is your own."""
    metadata, arrays = storage.load_archive(path, "detector", FORMAT)
    if (method := method or METHODS.get(name := metadata["name"])) is None:
        raise InputError(f"{path} holds a '{name}' detector, which needs its own class or a later lrejax.")
    settings = {key: metadata[key] for key in _SETTINGS}
    settings |= {key: tuple(metadata[key]) for key in ("runs", "notes")}
    signals = tuple(Signal(**signal) for signal in metadata["signals"])
    if metadata["name"] == "envelope":
        arrays.setdefault("model/slow", np.zeros(len(signals), bool))
    if metadata["name"] == "pca" and "model/mean" in arrays:
        arrays |= _flat_course(arrays["model/mean"], arrays["model/spread"])
    parts = storage.unpack(_schema(metadata["name"], method), arrays, path)
    if parts["coverage"] is None:
        parts["coverage"] = Coverage.assumed(len(signals), parts["alignment"], metadata["interval"])
    return Detector(signals=signals, limits=arrays["limits"], **settings, **parts)
