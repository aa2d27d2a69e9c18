"""What a calibration found."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from lrejax.calibration.cases import Case
from lrejax.engine.engine import Engine
from lrejax.storage import PathLike


@dataclass(frozen=True)
class Estimate:
    """`error` is one standard deviation. It is `determined` if the data more than halved its prior's."""

    kind: str
    name: str
    unit: str
    start: float
    value: float
    error: float
    determined: bool

    @property
    def title(self) -> str:
        return {"value": self.name, "drift": f"drift of {self.name}", "shift": f"time shift of {self.name}"}[
            self.kind
        ]


@dataclass(frozen=True)
class Comparison:
    """One channel against the model, before and after the fit, in SI at the case's times."""

    case: Case
    path: str
    before: np.ndarray
    after: np.ndarray

    @property
    def measured(self) -> np.ndarray:
        return self.case.measured[self.path]

    def error(self, model: np.ndarray, samples: np.ndarray) -> float:
        """The RMS of the difference over the RMS of the measurement."""
        kept = samples & np.isfinite(self.measured)
        size = np.linalg.norm(self.measured[kept])
        return float(np.linalg.norm((model - self.measured)[kept]) / size) if size else np.nan

    def summary(self) -> dict[str, Any]:
        return {
            "log": self.case.run.name,
            "channel": self.case.channels[self.path],
            "path": self.path,
            "error_before": self.error(self.before, self.case.fitted),
            "fit_error": self.error(self.after, self.case.fitted),
            "prediction_error": self.error(self.after, self.case.predicted),
        }


@dataclass(frozen=True)
class Calibration:
    """`engine` holds the fitted values; one that drifts has its value at the start of the fitted window."""

    engine: Engine
    cases: tuple[Case, ...]
    estimates: tuple[Estimate, ...]
    comparisons: tuple[Comparison, ...]
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "parameters": [asdict(estimate) for estimate in self.estimates],
            "channels": [comparison.summary() for comparison in self.comparisons],
            "inputs": {path: self.cases[0].channels[path] for path in self.cases[0].inputs},
            "notes": list(self.notes),
        }

    def save(self, path: PathLike) -> None:
        """Writes an engine file, with the estimates and their errors as comments."""
        lines = [f"Calibrated on {', '.join(case.run.name for case in self.cases)}."]
        lines += [f"{e.title}: {e.value:.6g} ± {e.error:.2g} {e.unit}".rstrip() for e in self.estimates]
        self.engine.save(path, "\n".join(lines))
