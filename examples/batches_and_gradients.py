"""Steady points under vmap and grad."""

import jax
import numpy as np

import lrejax

engine = lrejax.load_engine("pressure_fed")


def thrust(pressure):
    return lrejax.steady(engine.set({"ox_tank.pressure": pressure}), outputs=["thrust"])["thrust"]


pressures = np.linspace(35e5, 50e5, 4)
forces, slopes = jax.vmap(jax.value_and_grad(thrust))(pressures)
for pressure, force, slope in zip(pressures, forces, slopes, strict=True):
    print(f"{pressure / 1e5:.0f} bar: {force:.1f} N, and {slope * 1e5:.2f} N for each further bar")
