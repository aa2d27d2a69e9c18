"""An 8 kN N2O4/MMH lander engine at sea level, fired for 8 s. Sizes are as built.

Its tanks blow down, servo valves throttle it by a third and back, and the fuel cools the chamber. Only the
fuel has a flow meter.
"""

import numpy as np

from .faults import Unlisted, oscillation, slugs
from .hardware import AMBIENT, BAR, LITRE, MM2, STEP, Feed, Liquid, between, fill, follow, thrust_coefficients
from .stand import Sensor, Stand

N2O4, MMH = Liquid(293.0, 1446.0, 1.6e-3, 0.012), Liquid(293.0, 875.0, 1.1e-3, 0.016)
# Times and positions. The oxidiser leads into a low first stage, and the fuel lags at the shutdown.
OX_TIMES = (0.25, 0.26, 0.8, 1.0, 4.0, 4.3, 6.2, 6.5, 8.4, 8.41)
FUEL_TIMES = (0.28, 0.29, 0.8, 1.0, 4.0, 4.3, 6.2, 6.5, 8.45, 8.46)
OX_POSITIONS = (0, 0.5, 0.5, 0.9, 0.9, 0.58, 0.58, 0.9, 0.9, 0)
FUEL_POSITIONS = (0, 0.46, 0.46, 0.9, 0.9, 0.53, 0.53, 0.9, 0.9, 0)
# On the drawings.
OX_FLOW, FUEL_FLOW, OX_MANIFOLD, FUEL_MANIFOLD, CHAMBER = 2.19, 1.33, 24 * BAR, 23.5 * BAR, 18 * BAR
OX_LEAK = OX_FLOW / np.sqrt(2 * N2O4.rated_density * (OX_MANIFOLD - AMBIENT))
FUEL_LEAK = FUEL_FLOW / np.sqrt(2 * MMH.rated_density * (FUEL_MANIFOLD - AMBIENT))


def ox_command(time):
    return np.interp(time, OX_TIMES, OX_POSITIONS)


def fuel_command(time):
    return np.interp(time, FUEL_TIMES, FUEL_POSITIONS)


class BlowdownTank:
    """Helium that cools as it expands, and that the wall warms again. Its transducer is above the liquid."""

    def __init__(self, pressure, ullage, depth):
        self.initial, self.ullage, self.depth = pressure, ullage, depth
        self.swelling = self.warmth = 1.0  # the ullage's volume and temperature, over their first values

    def step(self, flow, density):
        """The pressures of the ullage and of the outlet."""
        growth = flow * STEP / (density * self.ullage)
        self.swelling = self.swelling + growth
        self.warmth = follow(self.warmth * (1 - 2 / 3 * growth / self.swelling), 1.0, 9.0)
        pressure = self.initial * self.warmth / self.swelling
        return pressure, pressure + density * 9.81 * self.depth * (1 - 0.8 * (self.swelling - 1))


class ServoValve:
    """A V-port ball on a geared motor, whose loop is of second order and whose gears have `backlash`."""

    def __init__(self, frequency, backlash):
        self.frequency, self.backlash = 2 * np.pi * frequency, backlash
        self.motor = self.speed = self.ball = 0.0

    def step(self, command):
        """The open share of the full area. A notch opens first, and the bore limits the last of the turn."""
        pull = self.frequency * (self.frequency * (command - self.motor) - 1.5 * self.speed)
        self.speed = between(self.speed + STEP * pull, -4.5, 4.0)
        self.motor = self.motor + STEP * self.speed
        self.ball = between(self.ball, self.motor - self.backlash / 2, self.motor + self.backlash / 2)
        turn = between((self.ball - 0.03) / 0.97, 1e-4)
        port = 0.22 * turn + 0.86 * turn**2.1
        return port * (1 + 0.36 * port**4) ** -0.25


def discharge(reynolds, viscous):
    """Lichtarowicz's law for a hole, 1/Cd = 1/Cd_∞ + k/Re, with Re and Cd as shares of their rated values."""
    return 1 / (1 - viscous + viscous / np.maximum(reynolds, 0.1))


def blasius(reynolds):
    """A smooth pipe's effective area, as a share of its rated one."""
    return np.maximum(reynolds, 0.1) ** 0.125


class CooledChamber:
    """A hypergolic chamber, with a thin liner and a heavy outer shell that the fuel warms.

    c* is a cubic in the mixture ratio. Mixing is best at one ratio of the jets' momenta, after Rupe, and slow
    jets make coarse drops that leave unburnt. Deposits slowly insulate the liner.
    """

    def __init__(self, temperature):
        self.pressure, self.oxidizer, self.fuel, self.deposit = AMBIENT, 0.0, 0.0, 0.0
        self.liner = self.shell = self.coolant = temperature
        self.coefficients = thrust_coefficients(1.21)

    def burn(self, oxidizer, fuel, efficiency, throat, nozzle_efficiency):
        """The thrust."""
        self.oxidizer, self.fuel = follow(self.oxidizer, oxidizer, 2e-3), follow(self.fuel, fuel, 4e-3)
        flow, ratio = self.oxidizer + self.fuel, between((self.oxidizer + 1e-9) / (self.fuel + 1e-9), 0.3, 4)
        excess = ratio - 1.65
        ideal = 1738 * (1 + 0.012 * excess - 0.105 * excess**2 + 0.028 * excess**3)
        mixing = 1 - 0.12 * np.tanh(np.log(ratio / 1.55)) ** 2
        vaporized = 1 - np.exp(-4.2 * np.sqrt(flow / (OX_FLOW + FUEL_FLOW) + 1e-3))
        contact = between(np.minimum(self.oxidizer / OX_FLOW, self.fuel / FUEL_FLOW) / 0.06, 0.12)
        throat = throat * (1 + 2.4e-5 * (self.liner - 290))
        cstar = ideal * mixing * vaporized * efficiency * contact
        self.pressure = fill(self.pressure, flow, cstar, throat, 3.1 * LITRE)
        exit_area = 11400 * MM2
        coefficient = np.interp(exit_area / throat, *self.coefficients) * (1 + 0.012 * excess)
        # The boundary layer takes more at a low pressure.
        coefficient = coefficient * nozzle_efficiency * (1 - 0.015 * (CHAMBER / self.pressure) ** 0.2)
        attached = coefficient * self.pressure * throat - AMBIENT * exit_area
        return np.maximum(attached, 1.1 * (self.pressure - AMBIENT) * throat)

    def cool(self, flow, inlet, transfer):
        """Warms the coolant from its `inlet` temperature. `transfer` scales the gas's conductance."""
        load = np.maximum(self.pressure - AMBIENT, 0) / (CHAMBER - AMBIENT)
        ratio = between(self.oxidizer / (self.fuel + 1e-9), 0, 2.5)
        self.deposit = self.deposit + 0.004 * STEP * load
        heat = 72 * transfer * (1 - self.deposit) * load**0.85 * (3000 * (ratio / 1.65) ** 0.35 - self.liner)
        taken = 640 * (flow / FUEL_FLOW + 0.01) ** 0.9 * (self.liner - (inlet + self.coolant) / 2)
        stored = 420 * (self.coolant - self.shell)
        self.liner = self.liner + STEP * (heat - taken) / 330
        self.shell = self.shell + STEP * stored / 2100
        self.coolant = self.coolant + STEP * ((taken - stored) / 2900 - flow * (self.coolant - inlet)) / 0.3


def engine(run, fault, roughness):
    ox_tank = BlowdownTank(run["ox_pressure"], run["ox_ullage"], depth=1.3)
    fuel_tank = BlowdownTank(run["fuel_pressure"], run["fuel_ullage"], depth=1.1)
    ox_valve, fuel_valve = ServoValve(9.0, backlash=0.006), ServoValve(10.5, backlash=0.004)
    ox = Feed(8e3, 0.11 * LITRE, OX_FLOW, reynolds_exponent=0, purge_time=0.12)
    fuel = Feed(15e3, 0.13 * LITRE, FUEL_FLOW, reynolds_exponent=0, purge_time=0.45)
    chamber = CooledChamber(run["fuel_temperature"])
    fuel_density, fuel_fluidity = MMH.density(run["fuel_temperature"]), MMH.fluidity(run["fuel_temperature"])
    face, rumble, creep = run["ox_temperature"], 0.0, 0.0

    def area(part, built):
        return built * MM2 * (1 - fault[f"{part}.blockage"] + fault.get(f"{part}.erosion", 0))

    for step, rough in enumerate(roughness):
        time, sleeve = step * STEP, 1 - fault["pintle_shift"]  # one sleeve sets both of the injector's gaps
        ox_density = N2O4.density(run["ox_temperature"])
        ox_ullage, supply = ox_tank.step(ox.flow, ox_density)
        ox_density = ox_density * (1 - fault["helium_ingestion"])
        reynolds = ox.flow / OX_FLOW * N2O4.fluidity(run["ox_temperature"])
        command = ox_command(time - run["latency"]) * (1 + 0.5 * fault["valve_hunting"])
        opening = ox_valve.step(command + run["ox_zero"])
        line = area("ox_line", 112) * blasius(reynolds)
        # Heat that soaks into the dome brings the oxidiser nearer to boiling, and its holes pass less.
        face = follow(face, run["ox_temperature"] + 0.12 * (chamber.liner - 290), 3.0)
        injector = area("ox_injector", 54.6) * run["ox_injector"] * sleeve * discharge(reynolds, 0.015)
        ox_flow = ox.step(
            *(supply, chamber.pressure, ox_density, 1.0, opening),
            line**-2 + (area("ox_valve", 56.5) * opening) ** -2,
            *(injector * (1 - 4e-4 * (face - 290)), OX_LEAK * fault["ox_leak.opens"]),
        )
        ox_feed = supply - (ox.flow / line) ** 2 / (2 * ox_density)

        fuel_ullage, supply = fuel_tank.step(fuel.flow, fuel_density)
        reynolds, warm = fuel.flow / FUEL_FLOW * fuel_fluidity, MMH.fluidity(chamber.coolant - 45)
        opening = fuel_valve.step(fuel_command(time - run["latency"]) + run["fuel_zero"])
        line = area("fuel_line", 106) * blasius(reynolds)
        # Through a cracked liner, fuel passes by the channels and the injector, and burns badly.
        bypass, thinner = 1 + fault["liner_crack"], np.sqrt(MMH.density(chamber.coolant) / fuel_density)
        channels = area("cooling_line", 55.0) * blasius(fuel.flow / FUEL_FLOW * np.sqrt(warm)) * bypass
        injector = area("fuel_injector", 42.4) * run["fuel_injector"] * sleeve * thinner * bypass
        fuel_flow = fuel.step(
            *(supply, chamber.pressure, fuel_density, 1.0, opening),
            line**-2 + (area("fuel_valve", 56.0) * opening) ** -2 + channels**-2,
            *(injector * discharge(fuel.flow / FUEL_FLOW * warm, 0.05), FUEL_LEAK * fault["fuel_leak.opens"]),
        )
        fuel_feed = supply - (fuel.flow / line) ** 2 / (2 * fuel_density)

        # A softer injector burns more roughly, and the oxidiser's line answers at a low frequency.
        rumble = follow(rumble, roughness[-1 - step], 0.02)
        softness = np.minimum(OX_FLOW / (ox.flow + 1e-9), 2) ** 1.5
        efficiency = run["efficiency"] * (1 + softness * (0.6 * rough + 0.4 * rumble) + fault["chug"])
        thrust = chamber.burn(
            *(ox_flow, fuel_flow),
            efficiency * (1 - fault["chamber.poor_combustion"]) * (1 - 0.25 * fault["liner_crack"]),
            3205 * MM2 * (1 + fault["nozzle.throat_erosion"]),
            0.975 * (1 - fault["nozzle.efficiency_loss"]),
        )
        transfer = run["heat_transfer"] * (1 + fault["jacket.coating_loss"])
        chamber.cool(fuel.flow / bypass, run["fuel_temperature"], transfer)

        # The flexures creep, and the feed hoses stiffen with pressure and carry some of the load.
        creep = follow(creep, 0.004 * thrust, 2.5)
        thrust = thrust + creep - 45 * (ox_feed + fuel_feed - 66 * BAR) / (10 * BAR)
        # The chamber's transducer is flush, so a step of heat bends its diaphragm until its body warms too.
        shock = 70 * (chamber.liner - run["fuel_temperature"] - 4 * (chamber.shell - run["fuel_temperature"]))
        # The engine's three transducers share an amplifier, whose ground can shift.
        ground = 0.5 * CHAMBER * fault["ground_shift"]
        yield (
            *(ox_ullage, fuel_ullage, ox_feed, fuel_feed, ox.pressure + ground, fuel.pressure + ground),
            *(chamber.pressure - shock + ground, 0.92 * chamber.coolant + 0.08 * chamber.shell),
            *(thrust, fuel.flow),
        )


STAND = Stand(
    name="lander",
    engine=engine,
    duration=9.6,
    mainstage=(1.5, 8.4),
    rate=250,
    scatter={
        "ox_pressure": (33.0 * BAR, 0.35 * BAR),
        "fuel_pressure": (33.0 * BAR, 0.35 * BAR),
        "ox_ullage": (130 * LITRE, 6 * LITRE),
        "fuel_ullage": (140 * LITRE, 6 * LITRE),
        "ox_temperature": (291.0, 3.0),
        "fuel_temperature": (292.0, 3.0),
        "latency": (0.012, 0.003),
        "ox_zero": (0.004, 0.002),
        "fuel_zero": (-0.005, 0.002),
        "ox_injector": (1.0, 0.004),
        "fuel_injector": (1.0, 0.003),
        "efficiency": (0.962, 0.003),
        "heat_transfer": (1.0, 0.02),
    },
    sensors=(
        Sensor("ox_tank.pressure", "POT", "bar", 33 * BAR, 0.001, 0.002, -0.002, 0.01),
        Sensor("fuel_tank.pressure", "PFT", "bar", 33 * BAR, 0.001, 0.002, 0.002, 0.01),
        Sensor("ox_feed.pressure", "POVI", "bar", 31.8 * BAR, 0.003, 0.002, 0.003, 0.003),
        Sensor("fuel_feed.pressure", "PFVI", "bar", 32 * BAR, 0.003, 0.002, -0.001, 0.003),
        Sensor("ox_manifold.pressure", "POJ", "bar", OX_MANIFOLD, 0.003, 0.003, 0.004, 0.005, 0.004),
        Sensor("jacket.pressure", "PFJ", "bar", FUEL_MANIFOLD, 0.003, 0.003, -0.003, 0.005, 0.007),
        Sensor("chamber.pressure", "PC", "bar", CHAMBER, 0.005, 0.003, 0.003, 0.001, 0.004),
        Sensor("jacket.temperature", "TFJ", "K", 342, 0.0006, 0.001, 0.001, 0.3, hold=25),
        Sensor("thrust", "FZ", "lbf", 8000, 0.004, 0.006, -0.006, 0.004, 0.003, ringing=17),
        Sensor("fuel_line.flow", "WF", "kg/s", FUEL_FLOW, 0.003, 0.001, 0.002, 0.07, hold=5),  # Coriolis
    ),
    commands={
        "OTV_CMD [%]": lambda time: 100 * ox_command(time),
        "FTV_CMD [%]": lambda time: 100 * fuel_command(time),
    },
    listed=(
        *(f"{side}_{part}.blockage" for side in ("ox", "fuel") for part in ("line", "valve", "injector")),
        *(f"{side}_{mode}" for side in ("ox", "fuel") for mode in ("injector.erosion", "leak.opens")),
        "cooling_line.blockage",
        "jacket.coating_loss",
        "chamber.poor_combustion",
        "nozzle.throat_erosion",
        "nozzle.efficiency_loss",
    ),
    unlisted={
        "helium_ingestion": Unlisted(slugs),
        "valve_hunting": Unlisted(oscillation(1.5, 4)),
        "liner_crack": Unlisted(),
        "pintle_shift": Unlisted(look_alike=("ox_injector.blockage", "fuel_injector.blockage")),
        "chug": Unlisted(oscillation(70, 110)),
        "ground_shift": Unlisted(),
    },
)
