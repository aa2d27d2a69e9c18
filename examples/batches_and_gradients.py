"""Steady points under vmap and grad, then a Monte Carlo study of the unit-to-unit scatter."""

import jax
import numpy as np

import lrejax

engine = lrejax.load_engine("pressure_fed")


def thrust(pressure):
    return lrejax.steady(engine.set({"ox_tank.pressure": pressure}), outputs=["thrust"])["thrust"]


pressures = np.linspace(35e5, 50e5, 4)
for pressure, force, slope in zip(pressures, *jax.vmap(jax.value_and_grad(thrust))(pressures), strict=True):
    print(f"{pressure / 1e5:.0f} bar: {force:.1f} N, and {slope * 1e5:.2f} N for each further bar")


def one_unit(seed):
    return lrejax.steady(lrejax.scatter(engine, jax.random.key(seed)), outputs=["thrust", "mixture_ratio"])


fleet = lrejax.batch(one_unit, np.arange(20_000))
assert fleet.status.ok.all()
for path in ("thrust", "mixture_ratio"):
    print(f"{path}: {fleet[path].mean():.4g} ± {fleet[path].std():.2g} {engine.unit(path)}")
