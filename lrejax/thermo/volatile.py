"""A liquid that is stored close to boiling, such as nitrous oxide."""

import functools
import json
from importlib import resources
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array

from lrejax.thermo.boiling import Boiling, lagging
from lrejax.thermo.interface import LOWEST_GAMMA, Properties
from lrejax.thermo.liquid import Liquid
from lrejax.thermo.reactants import Propellant
from lrejax.thermo.splines import polynomial

# √K: the fits hold their values beyond these roots of the distance from the critical temperature.
_NEAREST, _FURTHEST = 0.5, 12.0


@functools.cache
def saturation_fits() -> dict[str, dict[str, Any]]:
    return json.loads((resources.files("lrejax.thermo") / "data" / "saturation.json").read_text())


class VolatileLiquid(Liquid):
    """Its enthalpy alone sets its temperature, as on the saturation curve, and that sets the rest.

    The fits are polynomials in r = √(T_c - T). The liquid is compressed from its saturated state, and
    stays a liquid below its vapour pressure: the vapour is accounted for in the flow through a restriction.
    """

    def __init__(self, propellant: Propellant) -> None:
        super().__init__(propellant)
        self._fits = saturation_fits()[propellant.reactant.formula]
        self._critical = self._fits["critical_temperature"]
        self._square, self._linear = (-term for term in self._fits["enthalpy"][:2])
        stored = np.sqrt(self._critical - self._temperature)
        self._top = float(stored * (self._linear + self._square * stored))

    def _root(self, enthalpy: ArrayLike) -> Array:
        discriminant = self._linear**2 + 4 * self._square * (self._top - jnp.asarray(enthalpy))
        return (jnp.sqrt(jnp.maximum(discriminant, 1.0)) - self._linear) / (2 * self._square)

    def _fitted(self, name: str, root: Array) -> Array:
        return polynomial(self._fits[name], jnp.clip(root, _NEAREST, _FURTHEST))

    def properties(
        self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike = 0.0
    ) -> Properties:
        pressure, enthalpy = jnp.broadcast_arrays(pressure, enthalpy)
        root = self._root(enthalpy)
        yielding = jnp.exp(self._fitted("log_yielding", root))
        excess = pressure - jnp.exp(self._fitted("log_pressure", root))
        density = self._fitted("density", root) + yielding * excess
        gamma = LOWEST_GAMMA + density / (yielding * jnp.sqrt(pressure * pressure + 1e4))
        return Properties(density, self._critical - root * jnp.abs(root), gamma)

    def covers(self, pressure: ArrayLike, enthalpy: ArrayLike, oxidizer_fraction: ArrayLike = 0.0) -> Array:
        density, temperature, _ = self.properties(pressure, enthalpy)
        return (density > 0) & (density < self.propellant.density * 2) & (temperature > 0)

    def enthalpy(self, pressure: ArrayLike, temperature: ArrayLike) -> Array:
        root = jnp.sqrt(jnp.maximum(self._critical - jnp.asarray(temperature), 1e-6))
        return self._top - root * (self._linear + self._square * root) + 0 * pressure

    def vapor_pressure(self, temperature: ArrayLike) -> Array:
        return jnp.exp(self._fitted("log_pressure", self._root(self.enthalpy(0.0, temperature))))

    def boiling_point(self, pressure: ArrayLike) -> Array:
        """K. Below the triple point's pressure it stays close to the freezing point."""
        return polynomial(self._fits["boiling_point"], jnp.log(jnp.clip(pressure, 1e5, 1e7)))

    def boiling(self, pressure: ArrayLike, enthalpy: ArrayLike) -> Boiling:
        root = self._root(enthalpy)
        onset, expansion = (jnp.exp(self._fitted(name, root)) for name in ("log_pressure", "log_swelling"))
        quality = 1 / self._fitted("inverse_quality", root)
        return Boiling(onset, lagging(self.propellant, quality, expansion), expansion * quality)
