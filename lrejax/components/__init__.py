"""One kind of hardware per file. Importing a kind registers it for engine files."""

from lrejax.components.base import KINDS, Branch, Component, Node
from lrejax.components.combustion.combustor import Chamber, GasGenerator
from lrejax.components.combustion.cooling.channels import CoolingChannels
from lrejax.components.combustion.injector import Injector
from lrejax.components.combustion.injector_valve import InjectorValve
from lrejax.components.combustion.jacket import Jacket
from lrejax.components.combustion.nozzle import Nozzle
from lrejax.components.control.controller import Controller, Loop
from lrejax.components.control.cutoff import Cutoff
from lrejax.components.control.flow_regulator import FlowRegulator
from lrejax.components.control.redline import Redline
from lrejax.components.declarations import (
    FailureMode,
    optional,
    output,
    parameter,
    port,
    rated,
    sized,
    state,
    table,
    trainable,
)
from lrejax.components.feed.boiling_tank import BoilingTank
from lrejax.components.feed.bottle import Bottle
from lrejax.components.feed.engine_draw import EngineDraw
from lrejax.components.feed.gas_cylinder import GasCylinder
from lrejax.components.feed.gas_orifice import GasOrifice
from lrejax.components.feed.pressurized_tank import PressurizedTank
from lrejax.components.feed.regulator import Regulator
from lrejax.components.feed.self_pressurized_tank import SelfPressurizedTank
from lrejax.components.feed.solenoid import Solenoid
from lrejax.components.feed.tank import Tank
from lrejax.components.fluid.ambient import Ambient
from lrejax.components.fluid.cryogenic_line import CryogenicLine
from lrejax.components.fluid.junction import GasPocket
from lrejax.components.fluid.leak import Leak
from lrejax.components.fluid.line import Line
from lrejax.components.fluid.orifice import Orifice, SonicNozzle
from lrejax.components.fluid.staged_valve import StagedValve, VentValve
from lrejax.components.fluid.valve import Valve
from lrejax.components.fluid.venturi import Venturi
from lrejax.components.fluid.volume import Volume
from lrejax.components.fluid.warm_pipe import WarmPipe
from lrejax.components.turbomachinery.interstage_vent import InterstageVent
from lrejax.components.turbomachinery.pump import Pump
from lrejax.components.turbomachinery.shaft import Motor, Shaft
from lrejax.components.turbomachinery.starter import Starter
from lrejax.components.turbomachinery.turbine import Turbine
from lrejax.components.vehicle.airframe import Airframe
from lrejax.components.vehicle.atmosphere import Atmosphere
from lrejax.components.vehicle.autopilot import Autopilot
from lrejax.components.vehicle.gimbal import Gimbal

__all__ = [
    "KINDS",
    "Airframe",
    "Ambient",
    "Atmosphere",
    "Autopilot",
    "BoilingTank",
    "Bottle",
    "Branch",
    "Chamber",
    "Component",
    "Controller",
    "CoolingChannels",
    "CryogenicLine",
    "Cutoff",
    "EngineDraw",
    "FailureMode",
    "FlowRegulator",
    "GasCylinder",
    "GasGenerator",
    "GasOrifice",
    "GasPocket",
    "Gimbal",
    "Injector",
    "InjectorValve",
    "InterstageVent",
    "Jacket",
    "Leak",
    "Line",
    "Loop",
    "Motor",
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
    "table",
    "trainable",
]
