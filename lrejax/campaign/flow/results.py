"""What flow tests give: an effective area for each restriction, or the reason for none."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from lrejax.errors import InputError, unknown_name
from lrejax.storage import PathLike

if TYPE_CHECKING:
    from lrejax.engine.engine import Engine

# Standard deviations to either end of a 90% interval.
Z90 = 1.645
# Scale of the half-normal prior on the scatter between tests, as a share of the area.
SCATTER_PRIOR = 0.05


@dataclass(frozen=True, eq=False)
class Trace:
    """Means over short bins of time, in SI. `area` is NaN where nothing flows; `used` marks what counts."""

    time: np.ndarray
    flow: np.ndarray
    pressure_drop: np.ndarray
    area: np.ndarray
    used: np.ndarray


@dataclass(frozen=True, eq=False)
class Measurement:
    """One restriction in one test, in SI, from `seconds` of steady flow as the channel `source` gives it.

    `noise` and `bias` are standard deviations as shares of the area: another test averages only the first
    away. `parameters` are the engine's areas that the sensors bracket, several if they lie in series.
    `notes` is what had to be assumed.
    """

    name: str
    log: str
    fluid: str
    area: float
    noise: float
    bias: float
    flow: float
    pressure_drop: float
    temperature: float
    seconds: float
    source: str
    parameters: tuple[str, ...]
    trace: Trace = field(repr=False)
    notes: tuple[str, ...] = ()

    @property
    def area_interval(self) -> tuple[float, float]:
        return _around(self.area, Z90 * float(np.hypot(self.noise, self.bias)))

    def to_json(self) -> dict[str, Any]:
        keys = ("log", "area", "area_interval", "flow", "pressure_drop", "temperature", "seconds", "source")
        return {key: getattr(self, key) for key in keys}


def _around(area: float, share: float) -> tuple[float, float]:
    return area * float(np.exp(-share)), area * float(np.exp(share))


@dataclass(frozen=True, eq=False)
class Restriction:
    """`area` is Cd·A in m², and its interval holds 90%. `scatter` is the share by which the tests differ."""

    name: str
    fluid: str
    area: float
    area_interval: tuple[float, float]
    scatter: float | None
    tests: tuple[Measurement, ...]

    @classmethod
    def pooled(cls, tests: Sequence[Measurement]) -> "Restriction":
        """A random-effects mean of the logarithms, with the scatter between tests integrated out."""
        first = tests[0]
        if len(tests) == 1:
            return cls(first.name, first.fluid, first.area, first.area_interval, None, (first,))
        logs = np.log([test.area for test in tests])
        scatters = np.linspace(0, 4 * max(SCATTER_PRIOR, logs.std()), 400)[1:, None]
        weights = 1 / (scatters**2 + np.square([test.noise for test in tests]))
        means, variances = weights @ logs / weights.sum(1), 1 / weights.sum(1)
        misfit = np.sum(weights * (logs - means[:, None]) ** 2 - np.log(weights), 1) - np.log(variances)
        posterior = special.softmax(-(misfit + (scatters[:, 0] / SCATTER_PRIOR) ** 2) / 2)
        mean, errors = posterior @ means, np.sqrt(variances + np.mean([test.bias for test in tests]) ** 2)
        reach = np.linspace(0, 2 * errors.max(), 2000)[:, None]
        held = special.ndtr((mean + reach - means) / errors) - special.ndtr((mean - reach - means) / errors)
        area, share = float(np.exp(mean)), float(np.interp(0.9, held @ posterior, reach[:, 0]))
        return cls(first.name, first.fluid, area, _around(area, share), float(logs.std(ddof=1)), tuple(tests))

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.tests[0].parameters

    def to_json(self) -> dict[str, Any]:
        keys = ("name", "fluid", "area", "area_interval", "scatter", "parameters")
        return {key: getattr(self, key) for key in keys} | {"tests": [test.to_json() for test in self.tests]}


@dataclass(frozen=True)
class Omission:
    """Why a log gives no area for the restriction or the feed `name`."""

    log: str
    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class FlowAreas:
    """`skipped` is what gave no area."""

    measurements: tuple[Measurement, ...] = ()
    skipped: tuple[Omission, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        """What had to be assumed."""
        return tuple(dict.fromkeys(note for each in self.measurements for note in each.notes))

    @property
    def restrictions(self) -> list[Restriction]:
        groups: dict[tuple[str, str], list[Measurement]] = {}
        for each in self.measurements:
            groups.setdefault((each.name, each.fluid), []).append(each)
        return list(map(Restriction.pooled, groups.values()))

    def __getitem__(self, name: str) -> Restriction:
        by_name = {restriction.name: restriction for restriction in self.restrictions}
        if name not in by_name:
            raise unknown_name("restriction", name, by_name)
        return by_name[name]

    def __add__(self, other: "FlowAreas") -> "FlowAreas":
        return FlowAreas(self.measurements + other.measurements, self.skipped + other.skipped)

    def of(self, logs: Collection[str]) -> "FlowAreas":
        """Only what these logs gave."""
        measurements = tuple(each for each in self.measurements if each.log in logs)
        return FlowAreas(measurements, tuple(each for each in self.skipped if each.log in logs))

    def applied_to(self, engine: "Engine", *, only_if_different: bool = False) -> "Engine":
        """The engine with these areas, or `only_if_different` with those whose interval excludes its own.

        Areas in series are scaled alike until they combine to what was measured, 1/A² = Σ 1/Aᵢ², but any
        that was also measured on its own keeps that value.
        """
        changes: dict[str, float] = {}
        for found in sorted(self.restrictions, key=lambda found: len(found.parameters)):
            if not found.parameters:
                raise InputError(f"{found.name} was measured without an engine, so it has no place in one.")
            drawn = sum(changes.get(path, float(engine[path])) ** -2 for path in found.parameters) ** -0.5
            if only_if_different and found.area_interval[0] < drawn < found.area_interval[1]:
                changes = {path: float(engine[path]) for path in found.parameters} | changes
                continue
            free = {path: float(engine[path]) for path in found.parameters if path not in changes}
            left = found.area**-2 - sum(changes[path] ** -2 for path in found.parameters if path in changes)
            if free and left > 0:
                factor = np.sqrt(sum(area**-2 for area in free.values()) / left)
                changes |= {path: factor * area for path, area in free.items()}
        return engine.set(changes)

    def save(self, engine: "Engine", path: PathLike) -> None:
        """Writes the engine's file with these areas, and their intervals as comments."""
        lines = [f"Areas from {', '.join(dict.fromkeys(each.log for each in self.measurements))}."]
        for found in self.restrictions:
            low, high = (1e6 * end for end in found.area_interval)
            series = " In series, so each is scaled alike." * (len(found.parameters) > 1)
            lines.append(
                f"{found.name}: {1e6 * found.area:.4g} mm^2 with {found.fluid}, "
                f"90% from {low:.4g} to {high:.4g}.{series}"
            )
        self.applied_to(engine).save(path, "\n".join(lines))

    def to_json(self) -> dict[str, Any]:
        return {
            "restrictions": [restriction.to_json() for restriction in self.restrictions],
            "skipped": [asdict(omission) for omission in self.skipped],
            "notes": list(self.notes),
        }
