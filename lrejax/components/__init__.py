"""One kind of hardware per file. Importing a kind registers it for engine files."""

from lrejax.components.airframe import Airframe
from lrejax.components.ambient import Ambient
from lrejax.components.atmosphere import Atmosphere
from lrejax.components.autopilot import Autopilot
from lrejax.components.base import KINDS, Branch, Component, Node
from lrejax.components.bottle import Bottle
from lrejax.components.combustor import Chamber, GasGenerator
from lrejax.components.controller import Controller
from lrejax.components.declarations import FailureMode, optional, output, parameter, port, rated, sized, state
from lrejax.components.engine_draw import EngineDraw
from lrejax.components.flow_regulator import FlowRegulator
from lrejax.components.gas_orifice import GasOrifice
from lrejax.components.gimbal import Gimbal
from lrejax.components.injector import Injector
from lrejax.components.injector_valve import InjectorValve
from lrejax.components.jacket import Jacket
from lrejax.components.leak import Leak
from lrejax.components.line import Line
from lrejax.components.nozzle import Nozzle
from lrejax.components.orifice import Orifice, SonicNozzle
from lrejax.components.pressurized_tank import PressurizedTank
from lrejax.components.pump import Pump
from lrejax.components.redline import Redline
from lrejax.components.regulator import Regulator
from lrejax.components.self_pressurized_tank import SelfPressurizedTank
from lrejax.components.shaft import Shaft
from lrejax.components.solenoid import Solenoid
from lrejax.components.staged_valve import StagedValve, VentValve
from lrejax.components.starter import Starter
from lrejax.components.tank import Tank
from lrejax.components.turbine import Turbine
from lrejax.components.valve import Valve
from lrejax.components.venturi import Venturi
from lrejax.components.volume import Volume
from lrejax.components.warm_pipe import WarmPipe

__all__ = [
    "KINDS",
    "Airframe",
    "Ambient",
    "Atmosphere",
    "Autopilot",
    "Bottle",
    "Branch",
    "Chamber",
    "Component",
    "Controller",
    "EngineDraw",
    "FailureMode",
    "FlowRegulator",
    "GasGenerator",
    "GasOrifice",
    "Gimbal",
    "Injector",
    "InjectorValve",
    "Jacket",
    "Leak",
    "Line",
    "Node",
    "Nozzle",
    "Orifice",
    "PressurizedTank",
    "Pump",
    "Redline",
    "Regulator",
    "SelfPressurizedTank",
    "Shaft",
    "Solenoid",
    "SonicNozzle",
    "StagedValve",
    "Starter",
    "Tank",
    "Turbine",
    "Valve",
    "VentValve",
    "Venturi",
    "Volume",
    "WarmPipe",
    "optional",
    "output",
    "parameter",
    "port",
    "rated",
    "sized",
    "state",
]
