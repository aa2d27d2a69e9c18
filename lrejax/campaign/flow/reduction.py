"""One feed in one log: the area of each passage is the mass flow over the mass flux."""

from collections.abc import Iterator

import numpy as np

from lrejax.campaign.flow import weighing
from lrejax.campaign.flow.bins import Bins, Pressure, absolute_pressures, filled, noise_of
from lrejax.campaign.flow.feeds import Feed, Passage
from lrejax.campaign.flow.results import Measurement, Trace
from lrejax.campaign.flow.stream import MEASURED, Stream
from lrejax.campaign.flow.stretches import (
    FEWEST_STEADY_BINS,
    FLOWING,
    error_of_median,
    inflation,
    levels,
    rest_around,
    risen,
    smoothed,
    steady,
    without_outliers,
)
from lrejax.errors import InputError
from lrejax.telemetry.run import Channel, Run
from lrejax.telemetry.trace import median_between
from lrejax.units import STANDARD_ATMOSPHERE, convert

# Standard deviations of a sensor's gain, where no engine's file gives them.
METER_BIAS, SCALE_BIAS, PRESSURE_BIAS = 0.015, 0.005, 0.005
# s: the standard deviation of the lag between the sensors, which tells in a blowdown.
LAG = 0.1
# A meter's lowest level is its zero below the first share of its highest, and may be up to the second.
_SURELY_ZERO, _PERHAPS_ZERO = 0.03, 0.3
# Through a valve, only bins within this share of the widest area count: in the others it is not wide open.
_WIDE_OPEN = 0.1
# kg/m³ for each Pa of nitrogen, the heaviest of the usual pressurants, at room temperature.
_PRESSURANT = 1.15e-5


class Reduction:
    """Raises `InputError` with the reason where the feed, or one of its passages, gives no area."""

    def __init__(self, run: Run, feed: Feed, source: Channel, stream: Stream, air: float | None) -> None:
        self.run, self.feed, self.source, self.stream = run, feed, source, stream
        taps = [tap for passage in feed.passages for tap in (passage.upstream, passage.downstream) if tap]
        self.bins = Bins([source, *taps])
        self._lowest = [passage for passage in feed.passages if not passage.obstacle][-1]
        self._has_rest = True
        self.flowing = self._metered() if source is feed.meter else self._weighed()
        before, after = rest_around(self.flowing, self.bins.width)
        self._rest = (before if before.sum() >= min(4, after.sum()) else after) & self._has_rest
        self._pressures, self.ambient, self._unsettled = absolute_pressures(
            self.bins, taps, self.flowing, self._rest, air
        )
        if self._lowest.always_open:
            self._require_drop(self._lowest)
        self.stream = stream.settled(self._supply_pressure(), self._logged_temperature())
        self.flow, self._flow_noise, self._flow_bias = (
            self._meter() if source is feed.meter else self._weight()
        )

    def _notes(self, passage: Passage) -> Iterator[str]:
        if self.stream.deviation > MEASURED:
            kelvin = f"{self.stream.temperature:.0f} ± {self.stream.deviation:.0f} K"
            yield f"No channel gives the temperature of the {self.stream.name}, so it is taken as {kelvin}."
        if self._unsettled:
            yield (
                f"Nothing tells whether {' and '.join(self._unsettled)} is gauge or absolute, so the "
                "interval covers both. Give `gauge` in a channel map."
            )
        if not self._rest.any():
            yield f"{self.run.name} shows no rest, so its sensors' zeros are taken as logged."
        if passage.downstream is None:
            yield f"{passage.name} is taken to empty into the air."

    def _lowest_pressure(self) -> np.ndarray:
        return self.bins.mean(self._lowest.upstream, "Pa")

    def _metered(self) -> np.ndarray:
        readings = self.bins.mean(self.source)
        readings = -readings if -np.nanmin(smoothed(readings)) > np.nanmax(smoothed(readings)) else readings
        low, high = levels(readings)
        self._has_rest = low < _SURELY_ZERO * high
        if not self._has_rest and low < _PERHAPS_ZERO * high:
            # A flow that is low but real needs a pressure that goes as its square, and seldom recurs.
            pressure, smooth = smoothed(self._lowest_pressure()), smoothed(readings)
            least, most = (np.median(pressure[at]) for at in (smooth < 1.1 * low, smooth >= high))
            drop = min(abs(least), abs(least - STANDARD_ATMOSPHERE))
            is_driven = 0.5 < drop / (most - least + drop) / (low / high) ** 2 < 2
            self._has_rest = not is_driven or smooth[[0, -1]].max() < 1.2 * low
        zero = low * self._has_rest
        if not high - zero > 8 * noise_of(readings) or not high > 0:
            raise InputError(f"'{self.source.name}' shows no flow.")
        return risen(readings, zero, high, FLOWING)

    def _weighed(self) -> np.ndarray:
        """A manifold's pressure shows the flow more sharply than a weight does."""
        low, high = levels(pressure := self._lowest_pressure())
        if self._lowest.always_open and high - low > max(0.5 * high, 8 * noise_of(pressure)):
            return risen(pressure, low, high, FLOWING**2)
        flowing = weighing.changing(weighing.mass_of(self.bins, self.source), self.source.name)
        if not flowing.any():
            raise InputError(f"The weight '{self.source.name}' does not change steadily.")
        return flowing

    def _ends(self, passage: Passage) -> tuple[Pressure, Pressure]:
        air = Pressure(np.full(self.bins.time.size, self.ambient))
        downstream = self._pressures[passage.downstream.name] if passage.downstream else air
        return self._pressures[passage.upstream.name], downstream

    def _drop(self, passage: Passage) -> np.ndarray:
        upstream, downstream = self._ends(passage)
        return upstream.values - downstream.values

    def _errors(self, passage: Passage, used: np.ndarray) -> tuple[list[float], list[float]]:
        """The pressure at each end, and its standard deviation."""
        ends = list(zip((passage.upstream, passage.downstream), self._ends(passage), strict=True))
        middles = [float(np.median(filled(end.values)[used])) for _, end in ends]
        gains = [self.feed.biases.get(tap.name, PRESSURE_BIAS) if tap else 0.0 for tap, _ in ends]
        return middles, [
            float(np.hypot(gain * (middle - self.ambient), end.deviation))
            for gain, middle, (_, end) in zip(gains, middles, ends, strict=True)
        ]

    def _require_drop(self, passage: Passage) -> None:
        (upstream, downstream), errors = self._errors(passage, self.flowing)
        noise = noise_of(self._drop(passage)[self.flowing])
        if not upstream - downstream > max(3 * float(np.linalg.norm(errors)), 3 * noise, 0.01 * self.ambient):
            raise InputError(
                f"The pressure falls by {(upstream - downstream) / 1e5:.2g} bar across {passage.name}, which "
                "is too little for its sensors to measure."
            )

    def _flux(self, passage: Passage) -> np.ndarray:
        upstream, downstream = (end.values for end in self._ends(passage))
        forward = self.flowing & (upstream > downstream) & (downstream > 0)
        flux = np.full(forward.size, np.nan)
        if forward.any():
            flux[forward] = self.stream.flux(passage, upstream[forward], downstream[forward])
        return flux

    def _steady(self, *signals: np.ndarray) -> np.ndarray:
        used = steady(self.flowing, self.bins.width, *signals)
        if used.sum() < FEWEST_STEADY_BINS:
            raise InputError(f"It is never steady for {FEWEST_STEADY_BINS * self.bins.width:.2g} s.")
        return used

    def _supply_pressure(self) -> float:
        return float(np.median(filled(self._ends(self.feed.passages[0])[0].values)[self.flowing]))

    def _logged_temperature(self) -> float:
        if self.feed.thermometer is None:
            return np.nan
        first, last = self.bins.time[self.flowing][[0, -1]]
        return float(
            convert(median_between(self.feed.thermometer, first, last), self.feed.thermometer.unit, "K")
        )

    def _meter(self) -> tuple[np.ndarray, float, float]:
        """The flow in each bin, with the shares by which its noise and its bias make it uncertain."""
        flow = self.stream.mass_flow(self.bins, self.source, self._supply_pressure())
        resting = flow[self._rest & np.isfinite(flow)]
        flow = flow - (np.median(resting) if resting.size else 0.0)
        level = np.nanmedian(flow[self.flowing])
        noise = error_of_median(resting) / abs(level)
        return flow * np.sign(level), float(noise), self.feed.biases.get(self.source.name, METER_BIAS)

    def _weight(self) -> tuple[np.ndarray, float, float]:
        """The flux through the last passage gives the flow its shape in time, and the weight its size."""
        flux, weight = self._flux(self._lowest), weighing.mass_of(self.bins, self.source)
        whole = self.flowing if self._lowest.always_open else None
        area, noise = weighing.area_by_weight(
            self.bins, weight, self.source.name, flux, self._steady(flux), whole
        )
        # Gas that takes the liquid's place adds weight, unless its bottle is on the scale too.
        pressure = self._supply_pressure()
        pressurant = min(_PRESSURANT * pressure / self.stream.density(pressure), 0.1)
        return area * flux, noise, float(np.hypot(SCALE_BIAS, pressurant / np.sqrt(2)))

    def _bias(self, passage: Passage, used: np.ndarray) -> float:
        """Each sensor's error and the temperature's, carried through the flow law."""
        (upstream, downstream), (up, down) = self._errors(passage, used)
        steps = np.vstack([np.zeros(3), np.diag([up, down, self.stream.temperature_step])]).T
        flux = self.stream.flux(passage, upstream + steps[0], downstream + steps[1], steps[2])
        rate = np.mean(np.gradient(filled(self.flow), self.bins.width)[used]) / self.flow[used].mean()
        return float(np.linalg.norm([self._flow_bias, LAG * rate, *np.nan_to_num(flux[1:] / flux[0] - 1)]))

    def measure(self, passage: Passage) -> Measurement:
        if passage.obstacle:
            raise InputError(passage.obstacle)
        self._require_drop(passage)
        flux, drop = self._flux(passage), self._drop(passage)
        areas, used = self.flow / flux, self._steady(self.flow, flux)
        if not passage.always_open:
            smooth = smoothed(np.where(used, areas, np.nan))
            used &= smooth > (1 - _WIDE_OPEN) * np.quantile(smooth[used], 0.8) - 3 * noise_of(areas[used])
        used = without_outliers(areas, used)
        area = float(self.flow[used].sum() / flux[used].sum())
        residuals = (self.flow[used] / area - flux[used]) / flux[used].mean()
        noise = np.sqrt(residuals @ residuals) / residuals.size * inflation(residuals)
        return Measurement(
            passage.name,
            self.run.name,
            self.stream.name,
            area,
            float(np.hypot(noise, self._flow_noise)),
            self._bias(passage, used),
            float(self.flow[used].mean()),
            float(drop[used].mean()),
            self.stream.temperature,
            float(used.sum() * self.bins.width),
            self.source.name,
            passage.parameters,
            Trace(self.bins.time, self.flow, drop, areas, used),
            tuple(self._notes(passage)),
        )
