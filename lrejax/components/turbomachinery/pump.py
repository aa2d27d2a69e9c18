"""A centrifugal or axial pump."""

import functools

import jax.numpy as jnp
import numpy as np

from lrejax.components.base import Scalar
from lrejax.components.declarations import FailureMode, optional, output, parameter, rated, sized, table
from lrejax.components.fluid.line import Column
from lrejax.components.turbomachinery import maps
from lrejax.components.turbomachinery.shaft import Rotor
from lrejax.errors import InputError
from lrejax.thermo.interface import smooth_floor


class Pump(Rotor, Column, kind="pump"):
    """With speed n and volume flow q as shares of their rated values, head and torque are quadratics.

    head / rated head = a n² + b n q - c q|q|,   torque / rated torque = (1 - t) n² + t n q

    a is `shutoff_head`; b and c follow from the rated point and `head_slope`; t = 1 + `head_slope` -
    `efficiency_slope`. Both are finite at rest. The pressure rise is the head times the mean density, so
    the efficiency is polytropic, which matters for hydrogen.

    A `map` replaces the quadratics. It gives their shapes, which pass through the rated point at `map_flow`.
    """

    head = sized("J/kg", "Head at the rated point")
    efficiency = parameter("", "Efficiency at the rated point", high=1.0)
    shutoff_head = parameter("", "Head at no flow over rated head", 1.15)
    head_slope = parameter("", "Slope of head against flow at the rated point", -0.35, low=-3.0, high=0.0)
    efficiency_slope = parameter("", "Slope of efficiency against flow there", 0.0, low=-1.0, high=1.0)
    required_suction = optional("Pa", "Inlet pressure above vapour that costs 3% of head at rated speed")
    map = table(("", "", ""), "Rows of flow, head and efficiency at one speed, in any units", required=False)
    map_flow = optional("", "Flow of the rated point, in the map's unit; 1 if left out")
    speed_map = table(("", ""), "Rows of speed over the rated, and a factor on efficiency", required=False)

    drives = False
    failure_modes = {
        "efficiency_loss": FailureMode("efficiency", -1, "Impeller damage or rubbing lowers the efficiency"),
        "head_loss": FailureMode("head", -1, "A worn impeller makes less head"),
        "cavitation": FailureMode("required_suction", 1, "A damaged inducer needs more suction pressure"),
    }

    @classmethod
    def check_tables(cls, tables: dict[str, np.ndarray]) -> None:
        if "speed_map" in tables and "map" not in tables:
            raise InputError("A speed_map corrects a map. Give that too.")
        for name, rows in tables.items():
            maps.check_map(name, rows)

    @rated("m^3/s")
    def rated_flow(self) -> Scalar:
        """Volume flow at the rated point"""
        return self._flow / self.inlet.density

    @functools.cached_property
    def rated_shares(self) -> tuple[Scalar, Scalar]:
        """The speed and the volume flow, each over its rated value. They follow from states alone."""
        return self.speed / self.rated_speed, self._flow / (self.inlet.density * self.rated_flow)

    @functools.cached_property
    def _priming(self) -> Scalar:
        """The share of the impeller's work that cavitation leaves."""
        if self.required_suction is None:
            return 1.0
        margin = self.inlet.pressure - self.inlet.fluid.vapor_pressure(self.inlet.temperature)
        shortage = (
            self.required_suction
            * self.rated_shares[0] ** 2
            / smooth_floor(margin, 0.0, self.required_suction / 10)
        )
        return 1 / (1 + 0.031 * shortage**4)

    @property
    def _map_flow(self) -> Scalar:
        return 1.0 if self.map_flow is None else self.map_flow

    @functools.cached_property
    def _heads(self) -> tuple[Scalar, Scalar]:
        """Over the rated head: what the impeller gives, and what the flow loses."""
        n, q = self.rated_shares
        if self.map is None:
            loss = 1 - self.shutoff_head - self.head_slope
            given = self.shutoff_head * n * jnp.abs(n) + (self.head_slope + 2 * loss) * n * q
            return given, loss * q * jnp.abs(q)
        known = maps.pump_map(self.map)
        value, beyond, continued = known.head.split(self._map_flow * q, jnp.abs(n))
        rated = known.head(self._map_flow)
        given, lost = n * (jnp.abs(n) * value + continued), known.resistance * beyond * jnp.abs(beyond)
        return given / rated, lost / rated

    @functools.cached_property
    def _torque_share(self) -> Scalar:
        n, q = self.rated_shares
        if self.map is None:
            slope = 1 + self.head_slope - self.efficiency_slope
            return (1 - slope) * n * jnp.abs(n) + slope * n * jnp.abs(q)
        curve = maps.pump_map(self.map).torque
        value, _, continued = curve.split(self._map_flow * jnp.abs(q), jnp.abs(n))
        share = n * (jnp.abs(n) * value + continued) / curve(self._map_flow)
        if self.speed_map is None:
            return share
        factor = maps.speed_factor(self.speed_map)
        return share * factor(1.0) / factor(jnp.abs(n))

    @output("Pa")
    def pressure_rise(self) -> Scalar:
        impeller, loss = self._heads
        density = (self.inlet.density + self.outlet.density) / 2
        return density * self.head * (self._priming * impeller - loss)

    @output("N*m")
    def torque(self) -> Scalar:
        rated = self.inlet.density * self.rated_flow * self.head / (self.efficiency * self.rated_speed)
        return rated * self._priming * self._torque_share

    @property
    def net_pressure(self) -> Scalar:
        return self.pressure_drop + self.pressure_rise

    def limits(self) -> dict[str, Scalar]:
        if self.map is not None:
            return {
                "has a map_flow that is off its map": maps.pump_map(self.map).torque.covers(self._map_flow)
            }
        falls = self.shutoff_head + self.head_slope < 1
        return {"has a head that rises with flow: shutoff_head + head_slope must be under 1": falls}

    def dead_ends(self) -> dict[str, Scalar]:
        return {} if self.required_suction is None else {"breaks down in cavitation": self._priming > 0.9}

    def estimate(self, flow: float) -> dict[str, Scalar]:
        return {"head": -self.pressure_drop / self.inlet.density, "_flow": flow}
