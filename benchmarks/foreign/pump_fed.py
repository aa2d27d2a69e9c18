"""A 120 kN LOX/kerosene gas-generator engine at sea level, fired for 7 s. Sizes are as built.

One shaft carries both pumps. A cartridge spins it up, and plain orifices meter the gas generator.
"""

from dataclasses import dataclass

import numpy as np

from .faults import Unlisted, oscillation, slugs
from .hardware import (
    AMBIENT,
    BAR,
    KEROSENE,
    LITRE,
    LOX,
    MM2,
    STEP,
    BallValve,
    Chamber,
    Feed,
    Tank,
    between,
    choked_flux,
    fill,
    follow,
)
from .stand import Sensor, Stand, open_between

OX_VALVE, FUEL_VALVE, GG_VALVES = (0.25, 7.15), (0.20, 7.25), (0.60, 7.00)
# On the drawings.
OX_FLOW, FUEL_FLOW, OX_MANIFOLD, FUEL_MANIFOLD, SPEED = 31.4, 14.7, 73 * BAR, 72 * BAR, 24000 * np.pi / 30
GG_OX_FLOW, GG_FUEL_FLOW = 0.44, 1.26
OX_LEAK = (OX_FLOW - GG_OX_FLOW) / np.sqrt(2 * LOX.rated_density * (OX_MANIFOLD - AMBIENT))
FUEL_LEAK = (FUEL_FLOW - GG_FUEL_FLOW) / np.sqrt(2 * KEROSENE.rated_density * (FUEL_MANIFOLD - AMBIENT))


@dataclass(frozen=True)
class Pump:
    """Euler's head, less friction and incidence losses. Torque is Euler's, with disc friction and
    recirculation at low flow. `head` and `efficiency` hold at the rated speed and `volume_flow`.
    """

    head: float
    volume_flow: float
    efficiency: float

    def work(self, speed, flow, density, head_loss, efficiency_loss):
        """The pressure rise and the torque, at a `speed` that is a share of the rated one."""
        through = flow / (density * self.volume_flow)
        euler = speed * (1.42 * speed - 0.30 * through)
        head = euler - 0.12 * through * through - 0.26 * (speed - through) ** 2
        recirculation = 0.22 * np.maximum(speed - through, 0) ** 2
        torque = 0.75 * through * (1.42 * speed - 0.30 * through) + 0.16 * speed**1.8 + recirculation
        scale = density * self.head * (1 - head_loss)
        return scale * head, scale * torque * self.volume_flow / (
            SPEED * self.efficiency * (1 - efficiency_loss)
        )


OX_PUMP, FUEL_PUMP = Pump(7120, 0.0290, 0.655), Pump(10600, 0.0177, 0.67)


class Turbine:
    """A fuel-rich gas generator, its impulse turbine and their exhaust. Soot slowly closes the nozzles."""

    def __init__(self):
        self.pressure = self.exhaust = AMBIENT
        self.temperature, self.wall, self.soot = 290.0, 290.0, 0.0

    def step(self, oxidizer, fuel, cartridge, speed, combustion, area, efficiency, hole):
        """The torque and the exhaust's thrust. A `hole` lets that share of the nozzles' flow overboard."""
        flow = oxidizer + fuel + cartridge + 1e-6
        ratio = between(oxidizer / (fuel + 1e-6), 0, 1.2)
        flame = (290 + 2150 * ratio - 760 * ratio * ratio) * combustion**2
        mixed = ((oxidizer + fuel) * flame + cartridge * 1150 + 290e-6) / flow
        self.temperature = follow(self.temperature, mixed - 0.05 * (mixed - self.wall), 0.01 + 0.002 / flow)
        self.wall = follow(self.wall, self.temperature, 2.5)
        self.soot = self.soot + 0.0012 * STEP * fuel
        gas_constant, gamma = 0.335 * np.maximum(self.temperature, 700) - 57, 1.115
        cstar = np.sqrt(gas_constant * self.temperature) / choked_flux(gamma)
        area = area * (1 - self.soot)
        self.pressure = fill(self.pressure, flow, cstar, area * (1 + hole), 2.2 * LITRE)
        flow = flow / (1 + hole)
        self.exhaust = fill(self.exhaust, flow, 0.93 * cstar, 4000 * MM2, 9 * LITRE)
        expansion = np.minimum(self.exhaust / self.pressure, 1) ** (1 - 1 / gamma)
        jet = np.sqrt(2 * gamma / (gamma - 1) * gas_constant * self.temperature * (1 - expansion))
        # Euler's turbine equation, and windage. Blades run at 300 m/s, and the scale is 1 at a jet of 1,080.
        swirl = np.maximum(0.93 * jet - 300 * speed, 0) - 24 * speed * speed
        torque = efficiency * flow * swirl / 680 * 1080**2 / (2 * SPEED)
        return torque, 1.2 * (self.exhaust - AMBIENT) * 4000 * MM2


def engine(run, fault, roughness):
    ox_tank = Tank(run["ox_pressure"], droop=0.05, sag=0.005, rated_flow=OX_FLOW)
    fuel_tank = Tank(run["fuel_pressure"], droop=0.04, sag=0.003, rated_flow=FUEL_FLOW)
    ox_valve = BallValve(*OX_VALVE, run["ox_dead_time"], 0.33)
    fuel_valve = BallValve(*FUEL_VALVE, run["fuel_dead_time"], 0.27)
    gg_valve = BallValve(*GG_VALVES, run["gg_dead_time"], 0.16)  # one actuator turns both balls
    ox = Feed(900, 1.7 * LITRE, OX_FLOW - GG_OX_FLOW, reynolds_exponent=-0.02, purge_time=0.2)
    fuel = Feed(2200, 1.5 * LITRE, FUEL_FLOW - GG_FUEL_FLOW, reynolds_exponent=0.05, purge_time=0.4)
    gg_ox = Feed(25e3, 0.022 * LITRE, GG_OX_FLOW, reynolds_exponent=-0.02, purge_time=0.1)
    gg_fuel = Feed(14e3, 0.05 * LITRE, GG_FUEL_FLOW, reynolds_exponent=0.05, purge_time=0.25)
    chamber = Chamber(1805, 2.3, 1.18, 60 * BAR, 45.2, 14 * LITRE, 0.155, 0.965)
    turbine, speed, warmth = Turbine(), 0.0, 1.0

    def area(part, built):
        return built * MM2 * (1 - fault[f"{part}.blockage"] + fault.get(f"{part}.erosion", 0))

    for step, rough in enumerate(roughness):
        time = step * STEP
        ox_total, fuel_total = ox.flow + gg_ox.flow, fuel.flow + gg_fuel.flow
        ox_pressure, fuel_pressure = ox_tank.step(ox_total), fuel_tank.step(fuel_total)
        warmth = follow(warmth, ox_total < 0.1 * OX_FLOW, 0.8)
        ox_temperature = run["ox_temperature"] + 0.04 * ox_tank.drawn**2 + 4 * warmth
        ox_temperature = ox_temperature + 70 * fault["warm_oxidizer"]
        ox_density, ox_fluidity = LOX.density(ox_temperature), LOX.fluidity(ox_temperature)
        fuel_density = KEROSENE.density(run["fuel_temperature"])
        # Bubbles fill the meter and the pump, and collapse at its discharge.
        inlet_density = fuel_density * (1 - 0.6 * fault["gas_ingestion"])

        head_loss = fault["ox_pump.head_loss"] + fault["cavitation_surge"]
        rise, ox_torque = OX_PUMP.work(
            speed, ox_total, ox_density, head_loss, fault["ox_pump.efficiency_loss"]
        )
        ox_discharge = ox_pressure - (ox_total / (2750 * MM2)) ** 2 / (2 * ox_density) + rise
        losses = fault["fuel_pump.head_loss"], fault["fuel_pump.efficiency_loss"]
        rise, fuel_torque = FUEL_PUMP.work(speed, fuel_total, inlet_density, *losses)
        fuel_discharge = fuel_pressure - (fuel_total / (1980 * MM2)) ** 2 / (2 * inlet_density) + rise

        opening = ox_valve.step(time)
        ox_flow = ox.step(
            *(ox_discharge, chamber.pressure, ox_density, ox_fluidity, opening),
            *(
                (area("ox_valve", 745) * opening) ** -2,
                area("ox_injector", 548),
                OX_LEAK * fault["ox_leak.opens"],
            ),
        )
        # The fuel cools the chamber on its way. Where the wall burns through, some bypasses the injector.
        opening, heated = fuel_valve.step(time), run["fuel_temperature"] + 75 * chamber.heat
        losses = (area("fuel_valve", 455) * opening) ** -2 + area("cooling_line", 298) ** -2
        injector = area("fuel_injector", 312) * (1 + 2 * fault["burn_through"])
        fuel_flow = fuel.step(
            *(fuel_discharge, chamber.pressure, KEROSENE.density(heated), KEROSENE.fluidity(heated), opening),
            *(losses, injector, FUEL_LEAK * fault["fuel_leak.opens"]),
        )
        efficiency = run["efficiency"] * (1 + 0.7 * rough) * (1 - fault["chamber.poor_combustion"])
        efficiency = efficiency * (1 - 0.4 * fault["burn_through"])
        thrust = chamber.step(
            ox_flow, fuel_flow, efficiency, 12550 * MM2 * (1 + fault["nozzle.throat_erosion"])
        )

        opening = gg_valve.step(time)
        gg_ox_flow = gg_ox.step(
            *(ox_discharge, turbine.pressure, ox_density, ox_fluidity, opening),
            *((area("gg_ox_valve", 6.1) * opening) ** -2, area("gg_ox_injector", 8.9)),
        )
        gg_fuel_flow = gg_fuel.step(
            *(
                fuel_discharge,
                turbine.pressure,
                fuel_density,
                KEROSENE.fluidity(run["fuel_temperature"]),
                opening,
            ),
            *((area("gg_fuel_valve", 17.9) * opening) ** -2, area("gg_fuel_injector", 31.2)),
        )
        burn = time - run["cartridge_delay"]
        cartridge = run["cartridge_flow"] * between((burn - 0.1) / 0.04) * between((1.0 - burn) / 0.35) ** 1.5
        torque, exhaust_thrust = turbine.step(
            *(gg_ox_flow, gg_fuel_flow, cartridge, speed),
            (1 + 0.4 * roughness[-1 - step]) * (1 - fault["gas_generator.poor_combustion"]),
            318 * MM2 * (1 - fault["turbine.blockage"] + fault["turbine.nozzle_erosion"]),
            run["turbine_efficiency"] * (1 - fault["turbine.efficiency_loss"]),
            fault["hot_gas_leak"],
        )
        friction = 1.5 * np.tanh(50 * speed) + 3 * speed  # N m: seals and bearings
        speed = np.maximum(speed + STEP * (torque - ox_torque - fuel_torque - friction) / (0.027 * SPEED), 0)

        yield (
            *(ox_pressure, fuel_pressure, ox_discharge, fuel_discharge, ox.pressure, fuel.pressure),
            *(chamber.pressure, turbine.pressure, 0.97 * turbine.temperature + 0.03 * turbine.wall),
            *(speed * SPEED, thrust + exhaust_thrust),
            *(ox_total * LOX.rated_density / ox_density, fuel_total * KEROSENE.rated_density / inlet_density),
        )


STAND = Stand(
    name="pump_fed",
    engine=engine,
    duration=8.8,
    mainstage=(1.8, 7.0),
    scatter={
        "ox_pressure": (5.1 * BAR, 0.1 * BAR),
        "fuel_pressure": (3.6 * BAR, 0.07 * BAR),
        "ox_temperature": (91.3, 0.7),
        "fuel_temperature": (290.0, 4.0),
        "ox_dead_time": (0.045, 0.008),
        "fuel_dead_time": (0.035, 0.006),
        "gg_dead_time": (0.025, 0.005),
        "cartridge_delay": (0.015, 0.008),
        "cartridge_flow": (0.85, 0.025),
        "efficiency": (0.94, 0.002),
        "turbine_efficiency": (0.60, 0.003),
    },
    sensors=(
        Sensor("ox_tank.pressure", "P_OT", "kPa", 5 * BAR, 0.003, 0.003, 0.002, 0.02, gauge=True),
        Sensor("fuel_tank.pressure", "P_FT", "kPa", 3.5 * BAR, 0.003, 0.003, -0.003, 0.02, gauge=True),
        Sensor("ox_pump.outlet_pressure", "P_OPD", "MPa", 82 * BAR, 0.004, 0.002, 0.003, 0.003, -0.006, True),
        Sensor(
            "fuel_pump.outlet_pressure", "P_FPD", "MPa", 92 * BAR, 0.004, 0.002, -0.002, 0.003, 0.001, True
        ),
        Sensor("ox_manifold.pressure", "P_OJ", "MPa", OX_MANIFOLD, 0.004, 0.002, -0.003, 0.004, -0.007, True),
        Sensor(
            "fuel_manifold.pressure", "P_FJ", "MPa", FUEL_MANIFOLD, 0.004, 0.002, 0.004, 0.004, 0.005, True
        ),
        Sensor("chamber.pressure", "P_C", "MPa", 60 * BAR, 0.003, 0.002, -0.002, 0.005, 0.010),
        Sensor("gas_generator.pressure", "P_GG", "MPa", 45 * BAR, 0.004, 0.003, 0.004, 0.008, 0.012),
        Sensor("gas_generator.temperature", "T_GG", "K", 947, 0.002, 0.004, -0.008, 0.22),
        Sensor("shaft.speed", "N_TP", "rpm", SPEED, 0.001, 0.0, 0.0, 0.01),
        Sensor("thrust", "F_AX", "kN", 120e3, 0.004, 0.008, 0.006, 0.002, -0.005, ringing=24),
        Sensor("ox_line.flow", "W_OX", "kg/s", OX_FLOW, 0.005, 0.002, -0.007, 0.04),
        Sensor("fuel_line.flow", "W_FU", "kg/s", FUEL_FLOW, 0.005, 0.002, 0.005, 0.03),
    ),
    commands={
        "MOV_CMD": open_between(*OX_VALVE),
        "MFV_CMD": open_between(*FUEL_VALVE),
        "GGV_CMD": open_between(*GG_VALVES),
    },
    listed=(
        *(
            f"{side}_{part}.blockage"
            for side in ("ox", "fuel", "gg_ox", "gg_fuel")
            for part in ("valve", "injector")
        ),
        *(f"{side}_pump.{mode}_loss" for side in ("ox", "fuel") for mode in ("head", "efficiency")),
        *(f"{side}_{mode}" for side in ("ox", "fuel") for mode in ("injector.erosion", "leak.opens")),
        *(f"turbine.{mode}" for mode in ("efficiency_loss", "blockage", "nozzle_erosion")),
        "cooling_line.blockage",
        "chamber.poor_combustion",
        "gas_generator.poor_combustion",
        "nozzle.throat_erosion",
    ),
    unlisted={
        "gas_ingestion": Unlisted(slugs),
        "cavitation_surge": Unlisted(oscillation(4, 12)),
        "burn_through": Unlisted(look_alike=("fuel_injector.erosion", "chamber.poor_combustion")),
        "warm_oxidizer": Unlisted(),
        "hot_gas_leak": Unlisted(look_alike=("turbine.nozzle_erosion", "turbine.efficiency_loss")),
        "excitation_sag": Unlisted(),
    },
)
