"""Lumped laws that the engines share. Values are SI, and arrays run over a batch of firings."""

from dataclasses import dataclass

import numpy as np

STEP = 1e-3  # s
AMBIENT = 99.2e3  # Pa: the stands are 180 m above the sea
BAR, MM2, LITRE = 1e5, 1e-6, 1e-3


def follow(value, target, time_constant):
    """A backward Euler step of a first-order lag."""
    return value + (target - value) * (STEP / (STEP + time_constant))


def between(value, low=0.0, high=1.0):
    return np.minimum(np.maximum(value, low), high)


@dataclass(frozen=True)
class Liquid:
    """Density is linear in temperature, and viscosity exponential, about `temperature`."""

    temperature: float
    rated_density: float
    expansion: float  # 1/K
    thinning: float  # 1/K

    def density(self, temperature):
        return self.rated_density * (1 - self.expansion * (temperature - self.temperature))

    def fluidity(self, temperature):
        """The rated viscosity over that at this temperature."""
        return np.exp(self.thinning * (temperature - self.temperature))


LOX = Liquid(90.2, 1141.0, 4.5e-3, 0.025)
ETHANOL = Liquid(293.0, 789.0, 1.1e-3, 0.019)
KEROSENE = Liquid(293.0, 806.0, 0.9e-3, 0.017)


class Tank:
    """A regulator that locks up at rest, droops with flow, and sags further as its bottle empties."""

    def __init__(self, setting, droop, sag, rated_flow):
        self.setting, self.droop, self.sag, self.rated_flow = setting, droop, sag, rated_flow
        self.demand = self.drawn = 0.0

    def step(self, flow):
        self.demand = follow(self.demand, flow / self.rated_flow, 0.45)
        self.drawn = self.drawn + flow * (STEP / self.rated_flow)
        return self.setting * (1 - self.droop * self.demand - self.sag * self.drawn)


class BallValve:
    """A pneumatic actuator with a dead time and a stroke time. The ball seals for its first 8% of travel."""

    def __init__(self, opens, shuts, dead_time, stroke):
        self.opens, self.shuts, self.travel = opens + dead_time, shuts + dead_time, STEP / stroke
        self.position = 0.0

    def step(self, time):
        """The open share of the full area."""
        gap = ((time > self.opens) & (time < self.shuts)) - self.position
        # The spring shuts it faster than the gas opens it, and a cushion slows the end of each stroke.
        self.position = self.position + between(gap * (STEP / 0.02), -1.3 * self.travel, self.travel)
        turn = np.maximum(self.position - 0.08, 1e-3) / 0.92
        return turn * turn / (1.6 - 0.6 * turn)


@dataclass
class Feed:
    """A column of liquid from a supply, through a manifold that must prime, to an injector.

    I dṁ/dt = Δp − (ṁ²/A² + (ṁ − leak)²/A_injector²) / 2ρ, by backward Euler, behind a check valve. The
    injector's discharge coefficient goes as the Reynolds number to the power `reynolds_exponent`.
    """

    inertance: float
    volume: float
    rated_flow: float
    reynolds_exponent: float
    purge_time: float
    flow: float = 0.0
    fill: float = 0.0
    pressure: float = AMBIENT  # in the manifold

    def step(self, supply, back_pressure, density, fluidity, opening, losses, injector, leak_area=0.0):
        """The flow into the chamber. `losses` is the sum of 1/A² over what lies before the manifold."""
        leak = leak_area * np.sqrt(2 * density * np.maximum(self.pressure - AMBIENT, 0))
        leak = np.minimum(leak, self.flow)
        reynolds = np.maximum((self.flow - leak) * fluidity / self.rated_flow, 0.05)
        primed = between((self.fill - 0.55) / 0.45) ** 2
        face = (primed / (injector * reynolds**self.reynolds_exponent)) ** 2 / (2 * density)
        inertia = self.inertance / STEP
        square, linear = losses / (2 * density) + face, inertia - 2 * face * leak
        drive = np.maximum(supply - back_pressure + inertia * self.flow - face * leak * leak, 0)
        self.flow = 2 * drive / (linear + np.sqrt(linear * linear + 4 * square * drive))
        entering, held = np.maximum(self.flow - leak, 0), density * self.volume
        self.pressure = back_pressure + face * entering * entering
        purged = self.fill * held / self.purge_time * (opening < 0.02)
        leaving = primed * entering + purged
        self.fill = between(self.fill + (entering - leaving) * STEP / held)
        return leaving


def choked_flux(gamma):
    """The Vandenkerckhove function: ṁ √(RT) / (p A)."""
    return np.sqrt(gamma) * (2 / (gamma + 1)) ** ((gamma + 1) / (2 * gamma - 2))


def fill(pressure, flow, cstar, area, volume):
    """A step of a gas volume's pressure. It tends to ṁ c*/A when choked, and to the ambient with no flow."""
    settled = np.sqrt(np.sqrt((flow * cstar / area) ** 4 + AMBIENT**4))
    return follow(pressure, settled, volume / (0.42 * cstar * area))


def thrust_coefficients(gamma):
    """Area ratios, and the vacuum thrust coefficients of a perfect gas at them."""
    pressure = np.geomspace(0.3, 1e-3, 200)
    speed = np.sqrt(2 * gamma / (gamma - 1) * (1 - pressure ** (1 - 1 / gamma)))
    ratio = choked_flux(gamma) / (pressure ** (1 / gamma) * speed)
    return ratio, choked_flux(gamma) * speed + pressure * ratio


@dataclass
class Chamber:
    """A thrust chamber. c* is a skewed bell in the logarithm of the mixture ratio, fitted to equilibrium.

    Drops take 3 ms to burn, and burn better when injected faster. A cold wall takes 2% of c*, and the throat
    closes by 0.8% as it heats.
    """

    peak_cstar: float
    peak_ratio: float
    gamma: float
    rated_pressure: float
    rated_flow: float
    volume: float
    exit_area: float
    nozzle_efficiency: float
    pressure: float = AMBIENT
    oxidizer: float = 0.0
    fuel: float = 0.0
    flame: float = 0.0
    heat: float = 0.0  # of the wall, from 0 to 1

    def __post_init__(self):
        self.coefficients = thrust_coefficients(self.gamma)

    def step(self, oxidizer, fuel, efficiency, throat, hole=0.0):
        """The thrust. A `hole` in the converging wall has its area as a share of the throat's."""
        self.oxidizer, self.fuel = follow(self.oxidizer, oxidizer, 3e-3), follow(self.fuel, fuel, 3e-3)
        flow, load = self.oxidizer + self.fuel, self.pressure / self.rated_pressure
        self.flame = follow(self.flame, np.minimum(self.oxidizer, self.fuel) > 0.015 * self.rated_flow, 0.015)
        self.heat = follow(self.heat, self.flame * load, 1.8)
        lean = between(np.log((self.oxidizer + 1e-9) / (self.fuel + 1e-9) / self.peak_ratio), -4, 4)
        ideal = self.peak_cstar * (1 + (lean / np.where(lean < 0, 0.45, 0.62)) ** 2) ** -0.15 * load**0.008
        losses = 0.02 * (1 - self.heat) + 0.05 * (1 - flow / self.rated_flow)
        cstar = ideal * efficiency * (1 - losses) * (0.15 + 0.85 * self.flame)
        throat = throat * (1 - 0.008 * self.heat)
        self.pressure = fill(self.pressure, flow, cstar, throat * (1 + hole), self.volume)
        coefficient = np.interp(self.exit_area / throat, *self.coefficients) * (1 + 0.06 * np.tanh(lean))
        attached = self.nozzle_efficiency * coefficient * self.pressure * throat - AMBIENT * self.exit_area
        separated = 1.15 * (self.pressure - AMBIENT) * throat
        return np.maximum(attached, separated) + 0.55 * hole * separated
