"""A turbine, driven by gas or by liquid."""

import functools

import jax.numpy as jnp
import numpy as np

from lrejax.components.base import Scalar
from lrejax.components.declarations import FailureMode, optional, output, parameter, rated, table
from lrejax.components.fluid.flow_laws import LAMINAR_DROP, signed_root
from lrejax.components.fluid.orifice import Orifice
from lrejax.components.turbomachinery import maps
from lrejax.components.turbomachinery.shaft import Rotor
from lrejax.thermo.fluids import Liquid


class Turbine(Rotor, Orifice, kind="turbine"):
    """Its nozzles pass flow as an orifice does, and it gives η ṁ C²/2, with C the isentropic jet speed.

    η is a parabola ν (2 - ν) in the blade speed over C, with ν = 1 at its peak. So the torque falls in a
    straight line from its stall value, and is finite at rest.

    A `map` replaces the parabola. It gives its shape, which passes through the rated point at `map_speed`.
    A `flow_map` makes `area` the greatest of an effective area that varies.
    """

    efficiency = parameter("", "Efficiency at the rated point", high=1.0)
    speed_ratio = parameter("", "ν at the rated point: its blade speed ratio over the best", 0.8, high=1.9)
    map = table(("", ""), "Rows of blade speed over jet speed, in any unit, and efficiency", required=False)
    map_speed = optional("", "That ratio at the rated point, in the maps' unit; 1 if left out")
    flow_map = table(
        ("", "", ""), "Rows of pressure ratio, that speed ratio, and effective area", required=False
    )

    drives = True
    failure_modes = {
        "efficiency_loss": FailureMode("efficiency", -1, "Eroded or lost blades lower the efficiency"),
        "blockage": FailureMode("area", -1, "The nozzles are partly blocked"),
        "nozzle_erosion": FailureMode("area", 1, "The nozzles wear wider"),
    }

    @classmethod
    def check_tables(cls, tables: dict[str, np.ndarray]) -> None:
        if "map" in tables:
            maps.check_map("map", tables["map"])
        if "flow_map" in tables:
            maps.flow_map(tables["flow_map"])

    @functools.cached_property
    def _jet_speed(self) -> Scalar:
        pressure, density = self.inlet.pressure, self.inlet.density
        drop = self.pressure_drop
        if not isinstance(self.inlet.fluid, Liquid):
            exponent = 1 - 1 / self.inlet.properties.gamma
            cooling = jnp.exp(exponent * jnp.log(self.outlet.driving_pressure / pressure))
            drop = pressure * (1 - cooling) / exponent
        return jnp.sqrt(2 / density) * signed_root(drop, LAMINAR_DROP)

    @rated("m/s")
    def rated_jet_speed(self) -> Scalar:
        """Isentropic jet speed at the rated point"""
        return self._jet_speed

    @property
    def _map_speed(self) -> Scalar:
        return 1.0 if self.map_speed is None else self.map_speed

    @functools.cached_property
    def _blade_speed(self) -> Scalar:
        """Scaled so that it equals the jet speed at the rated point."""
        return self.rated_jet_speed * self.speed / self.rated_speed

    @output("kg/s")
    def flow(self) -> Scalar:
        if self.flow_map is None:
            return super().flow
        speed_ratio = self._map_speed * self._blade_speed / (jnp.abs(self._jet_speed) + 1e-9)
        share = maps.flow_map(self.flow_map)(self.inlet.pressure / self.outlet.pressure, speed_ratio)
        return share * super().flow

    @output("N*m")
    def torque(self) -> Scalar:
        if self.map is None:
            push = (2 * self._jet_speed - self.speed_ratio * self._blade_speed) / (2 - self.speed_ratio)
        else:
            curve, jet = maps.turbine_torque(self.map), jnp.maximum(self._jet_speed, 0)
            value, _, continued = curve.split(self._map_speed * self._blade_speed, jet)
            push = (jet * value + continued) / curve(self._map_speed)
        return (
            self.efficiency * self.rated_jet_speed / (2 * self.rated_speed) * jnp.maximum(self.flow, 0) * push
        )

    def limits(self) -> dict[str, Scalar]:
        if self.map is None:
            return {}
        return {"has a map_speed that is off its map": maps.turbine_torque(self.map).covers(self._map_speed)}
