"""The products of combustion and their NASA polynomials."""

import functools
import json
from collections.abc import Iterable
from importlib import resources
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from lrejax.errors import InputError
from lrejax.thermo.reactants import ATOMIC_MASSES

STANDARD_PRESSURE = 1e5
LOWEST_TEMPERATURE, SWITCH_TEMPERATURE, HIGHEST_TEMPERATURE = 200.0, 1000.0, 6000.0
GRAPHITE = "C(gr)"

Points = Float[Array, " points"]
BySpecies = Float[Array, "species points"]


@functools.cache
def species_data() -> dict[str, Any]:
    return json.loads(resources.files("lrejax.thermo").joinpath("data/species.json").read_text("utf-8"))


def _weights(terms: list[float]) -> np.ndarray:
    """The weights of 1, T, T², T³, T⁴, 1/T and ln T in cp/R, h/RT and s/R."""
    a = np.array(terms)
    return np.array(
        [[*a[:5], 0, 0], [*a[:5] / [1, 2, 3, 4, 5], a[5], 0], [a[6], *a[1:5] / [1, 2, 3, 4], 0, a[0]]]
    )


def _both_ranges(entry: dict[str, Any]) -> np.ndarray:
    return np.hstack([_weights(entry["cold"]), _weights(entry["hot"])])


def _basis(log_temperature: Points) -> Float[Array, "7 points"]:
    t = jnp.exp(log_temperature)
    return jnp.stack([jnp.ones_like(t), t, t**2, t**3, t**4, 1 / t, log_temperature])


class Products:
    """The species that some elements can form.

    Carbon is the last element, and every gas's properties are counted from the graphite that its carbon
    could be. The amount of graphite then drops out of the equations: it is whatever carbon the gas leaves.
    """

    def __init__(self, elements: frozenset[str]) -> None:
        gases = {n: e for n, e in species_data()["gases"].items() if elements.issuperset(e["atoms"])}
        self.elements = tuple(element for element in ATOMIC_MASSES if element in elements)
        self.names = tuple(gases)
        self.atoms = np.array([[gas["atoms"].get(e, 0.0) for gas in gases.values()] for e in self.elements])
        if not self.atoms.any(axis=1).all():
            raise InputError("These reactants form no gas. One of them must hold hydrogen or oxygen.")
        self.has_carbon = "C" in elements
        self.carbon_atoms = np.array([gas["atoms"].get("C", 0.0) for gas in gases.values()])
        graphite = _both_ranges(species_data()["condensed"][GRAPHITE])
        shifted = [_both_ranges(gas) - gas["atoms"].get("C", 0.0) * graphite for gas in gases.values()]
        self._weights = np.stack([*shifted, graphite], axis=1)

    def standard_state(self, log_temperature: Points) -> Float[Array, "3 species+1 points"]:
        """cp/R, h/RT and s/R at 1 bar, for each gas and lastly for graphite."""
        basis, hot = _basis(log_temperature), log_temperature > np.log(SWITCH_TEMPERATURE)
        return self._weights @ jnp.concatenate([jnp.where(hot, 0, basis), jnp.where(hot, basis, 0)])


_products = functools.cache(Products)


def products_of(elements: Iterable[str]) -> Products:
    return _products(frozenset(elements))


def water_condenses(log_temperature: Points, log_partial_pressure: Points) -> Bool[Array, " points"]:
    """Whether steam at this partial pressure (in bar) has more Gibbs energy than water or ice."""
    data, basis = species_data(), _basis(log_temperature)

    def gibbs(entry: dict[str, Any]) -> Array:
        _, enthalpy, entropy = _weights(entry["cold"])
        return (enthalpy - entropy) @ basis

    ice, water = data["condensed"]["H2O(s)"], data["condensed"]["H2O(L)"]
    melting, _, hottest = np.log(water["temperatures"])
    condensed = jnp.where(log_temperature < melting, gibbs(ice), gibbs(water))
    return (log_temperature < hottest) & (gibbs(data["gases"]["H2O"]) + log_partial_pressure > condensed)
