"""The fluids that flow through an engine. `interface` states what they share."""

from lrejax.thermo.gas import CombustionGas, Nozzle, combustion_gas
from lrejax.thermo.interface import Fluid, Properties
from lrejax.thermo.liquid import Liquid
from lrejax.thermo.measured import MeasuredGas
from lrejax.thermo.reactants import PROPELLANTS, Propellant, Reactant, propellant
from lrejax.thermo.real import RealFluid, real_fluid

__all__ = [
    "PROPELLANTS",
    "CombustionGas",
    "Fluid",
    "Liquid",
    "MeasuredGas",
    "Nozzle",
    "Propellant",
    "Properties",
    "Reactant",
    "RealFluid",
    "combustion_gas",
    "propellant",
    "real_fluid",
]
