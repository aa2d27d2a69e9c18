"""One flight of the pressurization plant, then 3,000 builds and what drives their valve's wear.

python examples/pressurization.py plots/
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import lrejax
from lrejax.simulation.pressurization import latin_hypercube, switch_times, wear

folder = Path(sys.argv[1] if sys.argv[1:] else "plots")
folder.mkdir(parents=True, exist_ok=True)

plant = lrejax.load_engine("pressurization")
flight = lrejax.simulate(plant)
print(f"The valve toggles {len(switch_times(flight))} times, first at {switch_times(flight)[0]:.4f} s.")

builds = latin_hypercube(plant, 3000)
leaks = wear(plant, builds).expected_leak
correlations = {path: np.corrcoef(values, leaks)[0, 1] for path, values in builds.items()}
ranked = sorted(correlations, key=lambda path: abs(correlations[path]))

figure, axes = plt.subplot_mosaic("ac;bc", figsize=(12, 6), layout="constrained", width_ratios=[2, 1])
axes["a"].plot(flight.time, flight["fuel_tank.ullage_pressure"] / 1e3)
axes["a"].fill_between(flight.time, 300, 320, where=flight["solenoid.position"] > 0, alpha=0.15, linewidth=0)
axes["a"].set(ylabel="Ullage pressure (kPa)", title="The valve is open where shaded")
axes["b"].plot(flight.time, flight["fuel_tank.ullage_temperature"], label="Ullage")
axes["b"].plot(flight.time, flight["bottle.temperature"], label="Bottle")
axes["b"].set(xlabel="Time (s)", ylabel="Temperature (K)")
axes["b"].legend()
axes["c"].barh(ranked, [correlations[path] for path in ranked])
axes["c"].set(xlabel="Correlation with the expected leak", title="3,000 builds")
figure.savefig(folder / "pressurization.png")
