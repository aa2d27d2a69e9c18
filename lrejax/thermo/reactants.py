"""What goes into a chamber: a reactant's chemistry, and a propellant's properties as a stored liquid."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array

from lrejax.errors import InputError, unknown_name
from lrejax.units import STANDARD_ATMOSPHERE

MOLAR_GAS_CONSTANT = 8.314462618  # J/(mol K)
ATOMIC_MASSES = {"H": 1.00794e-3, "O": 15.9994e-3, "N": 14.0067e-3, "C": 12.0107e-3}  # kg/mol

_TROUTON = 10.6  # the entropy of boiling at one atmosphere, over R
_TERM = re.compile(r"([A-Z][a-z]?)\s*(\d+\.?\d*|\.\d+)?\s*")


def count_atoms(formula: str) -> dict[str, float]:
    """The atoms of each element in a formula such as "C2H5OH" or "CH1.95"."""
    if _TERM.sub("", formula).strip():
        raise InputError(f"'{formula}' is not a chemical formula such as C2H5OH or CH1.95.")
    atoms: dict[str, float] = {}
    for element, count in _TERM.findall(formula):
        if element not in ATOMIC_MASSES:
            raise InputError(f"'{formula}' holds {element}. Reactants are made of C, H, O and N only.")
        atoms[element] = atoms.get(element, 0.0) + float(count or 1)
    if not any(atoms.values()):
        raise InputError(f"The formula '{formula}' holds no atoms.")
    return {element: count for element, count in atoms.items() if count}


def _require_positive(owner: object, label: str, *names: str) -> None:
    for name in names:
        if not 0 < (value := getattr(owner, name)) < math.inf:
            raise InputError(f"The {name} of {label} must be a positive number, not {value}.")


@dataclass(frozen=True)
class Reactant:
    """A substance as it enters the chamber.

    `formula` holds C, H, O and N, with counts that may be fractions. `enthalpy` is in J/mol of that formula,
    at `temperature` (K) and in the phase that is fed, with the elements at 298.15 K as zero: for a storable
    liquid it is the standard enthalpy of formation.
    """

    formula: str
    enthalpy: float
    temperature: float = 298.15

    def __post_init__(self) -> None:
        count_atoms(self.formula)
        _require_positive(self, self.formula, "temperature")
        if not math.isfinite(self.enthalpy):
            raise InputError(f"The enthalpy of {self.formula} must be a finite number, in J/mol.")

    @property
    def molar_mass(self) -> float:
        """kg/mol."""
        return sum(ATOMIC_MASSES[element] * count for element, count in count_atoms(self.formula).items())

    @property
    def gas_constant(self) -> float:
        """J/(kg K), of its vapour."""
        return MOLAR_GAS_CONSTANT / self.molar_mass

    @property
    def specific_enthalpy(self) -> float:
        """J/kg."""
        return self.enthalpy / self.molar_mass

    @property
    def side(self) -> str | None:
        """Whether it is an "oxidizer" or a "fuel", by its valences. Water and nitrogen are neither."""
        atoms = self.elements
        excess = 2 * atoms.get("O", 0) - 4 * atoms.get("C", 0) - atoms.get("H", 0)
        return None if abs(excess) < 1e-6 else "oxidizer" if excess > 0 else "fuel"

    @property
    def elements(self) -> dict[str, float]:
        """Moles of each element's atoms in a kilogram."""
        return {element: count / self.molar_mass for element, count in count_atoms(self.formula).items()}


@dataclass(frozen=True)
class Propellant:
    """A reactant as a liquid at the reactant's temperature.

    `density` is in kg/m³, `bulk_modulus` (isentropic) and `vapor_pressure` in Pa, `specific_heat` in
    J/(kg K). `latent_heat` (J/mol) sets how the vapour pressure changes with temperature; left out, it
    follows from Trouton's rule. `liquid_range` runs from its freezing point to its critical point, in K.
    One that is `gaseous` is fed as a gas: its density is that at one atmosphere, and it never boils.
    A coolant needs a `viscosity` (Pa s) and a `conductivity` (W/(m K)), unless `transport` has fits for it.
    """

    name: str
    reactant: Reactant
    density: float
    bulk_modulus: float
    specific_heat: float
    vapor_pressure: float
    latent_heat: float | None = None
    liquid_range: tuple[float, float] = (0.0, math.inf)
    gaseous: bool = False
    viscosity: float | None = None
    conductivity: float | None = None

    def __post_init__(self) -> None:
        _require_positive(self, self.name, "density", "bulk_modulus", "specific_heat", "vapor_pressure")
        given = (
            name for name in ("latent_heat", "viscosity", "conductivity") if getattr(self, name) is not None
        )
        _require_positive(self, self.name, *given)

    @property
    def boiling_slope(self) -> float:
        """d ln p/d ln T of the vapour pressure, at the reactant's temperature."""
        if self.latent_heat is None:
            return max(_TROUTON - math.log(self.vapor_pressure / STANDARD_ATMOSPHERE), 1.0)
        return self.latent_heat / (MOLAR_GAS_CONSTANT * self.reactant.temperature)

    def boiling_point(self, pressure: ArrayLike) -> Array:
        """K, by Clausius and Clapeyron's law. It stops at four times the reactant's temperature."""
        coldness = 1 - jnp.log(pressure / self.vapor_pressure) / self.boiling_slope
        return self.reactant.temperature / jnp.maximum(coldness, 0.25)


def _gas(name: str, gas: Reactant, specific_heat: float, liquid_range: tuple[float, float]) -> Propellant:
    density = STANDARD_ATMOSPHERE / (gas.gas_constant * gas.temperature)
    stiffness = 1.4 * STANDARD_ATMOSPHERE
    return Propellant(
        name, gas, density, stiffness, specific_heat, STANDARD_ATMOSPHERE, None, liquid_range, True
    )


# Enthalpies are those of NASA CEA's library. It has no liquid N2O (its gas, plus CoolProp's departure of the
# saturated liquid) and no isopropanol (CRC Handbook). LN2, and the liquid properties of LOX, LH2, CH4, N2O
# and ethanol, are CoolProp's, with the latent heat that gives the slope of its vapour pressure.
# The others are typical values.
_BUILT_IN = (
    Propellant(
        "LOX", Reactant("O2", -12979.0, 90.17), 1141.3, 9.33e8, 1699.0, 101_140.0, 7071.0, (54.36, 154.6)
    ),
    Propellant(
        "LH2", Reactant("H2", -9012.0, 20.27), 70.83, 8.75e7, 9729.0, 101_290.0, 1012.0, (13.8, 32.94)
    ),
    Propellant("RP-1", Reactant("CH1.95", -24717.7), 805.0, 1.35e9, 2010.0, 200.0, 48_000.0, (225.0, 680.0)),
    Propellant(
        "CH4", Reactant("CH4", -89233.0, 111.643), 422.4, 7.57e8, 3481.0, 101_120.0, 8539.0, (90.69, 190.6)
    ),
    Propellant(
        "N2O4", Reactant("N2O4", -17549.0), 1433.0, 1.4e9, 1550.0, 120_000.0, 33_000.0, (261.9, 431.0)
    ),
    Propellant(
        "UDMH", Reactant("C2H8N2", 48900.0), 786.0, 1.22e9, 2730.0, 22_300.0, 35_000.0, (216.0, 523.0)
    ),
    Propellant("MMH", Reactant("CH6N2", 54200.0), 870.0, 2.08e9, 2930.0, 6_600.0, 40_400.0, (220.8, 585.0)),
    Propellant(
        "ethanol", Reactant("C2H5OH", -277510.0), 785.0, 1.022e9, 2435.0, 7_886.0, 42_660.0, (159.0, 514.7)
    ),
    Propellant("N2O", Reactant("N2O", 71022.6), 742.9, 9.16e7, 3915.0, 5_652_000.0, 16_380.0, (182.3, 309.5)),
    Propellant(
        "isopropanol", Reactant("C3H8O", -318100.0), 781.0, 1.01e9, 2600.0, 5_900.0, 45_400.0, (185.3, 508.3)
    ),
    Propellant(
        "water", Reactant("H2O", -285830.0), 997.05, 2.234e9, 4181.0, 3_170.0, 43_990.0, (273.15, 647.1)
    ),
    Propellant(
        "LN2", Reactant("N2", -12088.0, 77.355), 806.08, 5.843e8, 2041.5, 101_325.0, 5865.0, (63.15, 126.2)
    ),
    _gas("GOX", Reactant("O2", 0.0), 918.0, (54.36, 154.6)),
    _gas("GCH4", Reactant("CH4", -74600.0), 2225.0, (90.69, 190.6)),
    _gas("GH2", Reactant("H2", 0.0), 14304.0, (13.96, 33.15)),
    _gas("nitrogen", Reactant("N2", 0.0), 1040.0, (63.15, 126.2)),
)
# Viscosities and conductivities at 298.15 K: CoolProp's for ethanol and water, and otherwise typical values.
_TRANSPORT: dict[str, dict[str, Any]] = {
    "RP-1": {"viscosity": 1.7e-3, "conductivity": 0.115},
    "N2O4": {"viscosity": 4.0e-4, "conductivity": 0.13},
    "UDMH": {"viscosity": 4.9e-4, "conductivity": 0.16},
    "MMH": {"viscosity": 7.8e-4, "conductivity": 0.25},
    "ethanol": {"viscosity": 1.08e-3, "conductivity": 0.163},
    "isopropanol": {"viscosity": 2.04e-3, "conductivity": 0.135},
    "water": {"viscosity": 8.9e-4, "conductivity": 0.607},
}
PROPELLANTS = tuple(replace(known, **_TRANSPORT.get(known.name, {})) for known in _BUILT_IN)
_OTHER_NAMES = {
    "water": ("h2o",),
    "lox": ("liquid oxygen", "lo2"),
    "gox": ("gaseous oxygen", "go2"),
    "gch4": ("gaseous methane",),
    "gh2": ("gaseous hydrogen",),
    "nitrogen": ("n2", "gn2"),
    "ln2": ("liquid nitrogen",),
    "n2o": ("nitrous oxide", "nitrous"),
    "n2o4": ("nto",),
    "lh2": ("liquid hydrogen",),
    "ch4": ("methane", "liquid methane", "lch4"),
    "rp-1": ("rp1", "kerosene", "jet-a", "jet a", "jet a-1"),
    "isopropanol": ("ipa", "isopropyl alcohol"),
}


def _folded(name: str) -> str:
    key = name.strip().casefold().replace("_", " ")
    return next((usual for usual, others in _OTHER_NAMES.items() if key in others), key)


def is_inert(name: str) -> bool:
    """Whether this names a fluid that only stands in for a propellant, in a flow test."""
    return _folded(name) in ("water", "nitrogen", "ln2")


def propellant(name: str) -> Propellant:
    """A built-in propellant by name, in any letter case."""
    by_name = {known.name.casefold(): known for known in PROPELLANTS}
    if (found := by_name.get(_folded(name))) is None:
        spelling = name.upper() if len(name) <= 5 else name.lower()
        raise unknown_name("propellant", spelling, [known.name for known in PROPELLANTS])
    return found


def as_reactant(given: str | Reactant | Propellant) -> Reactant:
    if isinstance(given, str):
        return propellant(given).reactant
    return given.reactant if isinstance(given, Propellant) else given
