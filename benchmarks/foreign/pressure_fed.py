"""A 3 kN pressure-fed LOX/ethanol engine with a heat-sink chamber, fired for 6 s. Sizes are as built."""

import numpy as np

from .faults import Unlisted, oscillation, slugs
from .hardware import AMBIENT, BAR, ETHANOL, LITRE, LOX, MM2, STEP, BallValve, Chamber, Feed, Tank, follow
from .stand import Sensor, Stand, open_between

OX_VALVE, FUEL_VALVE = (0.20, 6.20), (0.30, 6.35)
OX_FLOW, FUEL_FLOW, OX_MANIFOLD, FUEL_MANIFOLD = 0.828, 0.55, 27.1 * BAR, 26.2 * BAR  # on the drawings
# The areas that would pass the whole rated flow overboard.
OX_LEAK = OX_FLOW / np.sqrt(2 * LOX.rated_density * (OX_MANIFOLD - AMBIENT))
FUEL_LEAK = FUEL_FLOW / np.sqrt(2 * ETHANOL.rated_density * (FUEL_MANIFOLD - AMBIENT))


def engine(run, fault, roughness):
    ox_tank = Tank(run["ox_pressure"], droop=0.045, sag=0.004, rated_flow=OX_FLOW)
    fuel_tank = Tank(run["fuel_pressure"], droop=0.03, sag=0.003, rated_flow=FUEL_FLOW)
    ox_valve = BallValve(*OX_VALVE, run["ox_dead_time"], run["ox_stroke"])
    fuel_valve = BallValve(*FUEL_VALVE, run["fuel_dead_time"], run["fuel_stroke"])
    ox = Feed(14e3, 0.075 * LITRE, OX_FLOW, reynolds_exponent=-0.03, purge_time=0.18)
    fuel = Feed(19e3, 0.055 * LITRE, FUEL_FLOW, reynolds_exponent=0.06, purge_time=0.35)
    chamber = Chamber(1720, 1.55, 1.18, 20 * BAR, OX_FLOW + FUEL_FLOW, 1.25 * LITRE, 4400 * MM2, 0.955)
    warmth = 1.0  # of the oxidiser's line, which chills once it flows

    for step, rough in enumerate(roughness):
        time = step * STEP
        ox_pressure = ox_tank.step(ox.flow) * (1 + 0.5 * fault["regulator_oscillation"])
        fuel_pressure = fuel_tank.step(fuel.flow)
        warmth = follow(warmth, ox.flow < 0.1 * OX_FLOW, 0.7)
        # The oxygen is stratified, so it comes warmer as the tank drains.
        ox_temperature = run["ox_temperature"] + 0.08 * ox_tank.drawn**2 + 8 * warmth
        ox_temperature = ox_temperature + 150 * fault["warm_oxidizer"]
        ox_density = LOX.density(ox_temperature)
        fuel_density = ETHANOL.density(run["fuel_temperature"]) * (1 - fault["gas_ingestion"])

        opening = ox_valve.step(time)
        line = 39.0 * MM2 * (1 - fault["ox_line.blockage"])
        valve = 52.5 * MM2 * (1 - fault["ox_valve.blockage"]) * opening
        injector = run["ox_injector"] * (1 - fault["ox_injector.blockage"] + fault["ox_injector.erosion"])
        ox_flow = ox.step(
            *(ox_pressure, chamber.pressure, ox_density, LOX.fluidity(ox_temperature), opening),
            *(line**-2 + valve**-2, injector, OX_LEAK * fault["ox_leak.opens"]),
        )

        opening = fuel_valve.step(time)
        line = 37.5 * MM2 * (1 - fault["fuel_line.blockage"])
        valve = 37.0 * MM2 * (1 - fault["fuel_valve.blockage"]) * opening
        injector = run["fuel_injector"] * (
            1 - fault["fuel_injector.blockage"] + fault["fuel_injector.erosion"]
        )
        fluidity = ETHANOL.fluidity(run["fuel_temperature"] + 12 * chamber.heat)  # the injector's face warms
        fuel_flow = fuel.step(
            *(fuel_pressure, chamber.pressure, fuel_density, fluidity, opening),
            *(line**-2 + valve**-2, injector, FUEL_LEAK * fault["fuel_leak.opens"]),
        )

        efficiency = run["efficiency"] * (1 + rough + fault["chug"]) * (1 - fault["chamber.poor_combustion"])
        throat = 1075 * MM2 * (1 + fault["nozzle.throat_erosion"])
        thrust = chamber.step(ox_flow, fuel_flow, efficiency, throat, fault["burn_through"])
        # Turbine meters count volume, which the stand turns into mass at a fixed density.
        metered = ox.flow * LOX.rated_density / ox_density, fuel.flow * ETHANOL.rated_density / fuel_density
        yield ox_pressure, fuel_pressure, ox.pressure, fuel.pressure, chamber.pressure, thrust, *metered


STAND = Stand(
    name="pressure_fed",
    engine=engine,
    duration=7.6,
    mainstage=(1.0, 6.2),
    scatter={
        "ox_pressure": (30.5 * BAR, 0.45 * BAR),
        "fuel_pressure": (29.5 * BAR, 0.45 * BAR),
        "ox_temperature": (92.0, 1.0),
        "fuel_temperature": (289.0, 4.0),
        "ox_dead_time": (0.055, 0.010),
        "fuel_dead_time": (0.040, 0.008),
        "ox_stroke": (0.27, 0.020),
        "fuel_stroke": (0.22, 0.012),
        "ox_injector": (19.7 * MM2, 0.06 * MM2),
        "fuel_injector": (19.0 * MM2, 0.06 * MM2),
        "efficiency": (0.92, 0.003),
    },
    sensors=(
        # The tanks' transducers sit behind snubbers.
        Sensor("ox_tank.pressure", "PT-101", "psi", 30 * BAR, 0.002, 0.002, 0.003, 0.06, gauge=True),
        Sensor("fuel_tank.pressure", "PT-201", "psi", 29 * BAR, 0.002, 0.002, -0.002, 0.06, gauge=True),
        Sensor(
            "ox_manifold.pressure", "PT-102", "psi", OX_MANIFOLD, 0.004, 0.003, -0.004, 0.004, -0.008, True
        ),
        Sensor(
            "fuel_manifold.pressure", "PT-202", "psi", FUEL_MANIFOLD, 0.004, 0.003, 0.003, 0.004, 0.003, True
        ),
        Sensor("chamber.pressure", "PT-301", "bar", 20.3 * BAR, 0.004, 0.003, 0.002, 0.006, 0.014),
        Sensor("thrust", "LC-301", "N", 3090, 0.005, 0.012, -0.008, 0.002, 0.006, ringing=38),
        Sensor("ox_line.flow", "FM-101", "kg/s", OX_FLOW, 0.008, 0.002, 0.009, 0.035),
        Sensor("fuel_line.flow", "FM-201", "kg/s", FUEL_FLOW, 0.006, 0.002, -0.005, 0.025),
    ),
    commands={"MOV cmd": open_between(*OX_VALVE), "MFV cmd": open_between(*FUEL_VALVE)},
    listed=(
        *(f"{side}_{part}.blockage" for side in ("ox", "fuel") for part in ("line", "valve", "injector")),
        *(f"{side}_{mode}" for side in ("ox", "fuel") for mode in ("injector.erosion", "leak.opens")),
        "chamber.poor_combustion",
        "nozzle.throat_erosion",
    ),
    unlisted={
        "gas_ingestion": Unlisted(slugs),
        "regulator_oscillation": Unlisted(oscillation(2, 5)),
        "burn_through": Unlisted(look_alike=("chamber.poor_combustion", "nozzle.throat_erosion")),
        "warm_oxidizer": Unlisted(),
        "chug": Unlisted(oscillation(55, 85)),
        "excitation_sag": Unlisted(),
    },
)
