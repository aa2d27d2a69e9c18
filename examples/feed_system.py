"""A small engine with its feed system: a normal firing, two faults, and a tank that runs out.

python examples/feed_system.py plots/
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import lrejax

folder = Path(sys.argv[1] if sys.argv[1:] else "plots")
folder.mkdir(parents=True, exist_ok=True)

engine = lrejax.load_engine("pressure_fed_system")
cases = {
    "Normal": (engine, "regulator.creep", 0.0),
    "The regulator creeps": (engine, "regulator.creep", 0.7),
    "The fuel's ullage leaks": (engine, "fuel_tank.ullage_leak", 1.0),
    "Too little oxidiser": (engine.set({"ox_tank.load": "1.2 kg"}), "regulator.creep", 0.0),
}
panels = {
    "chamber.pressure": "Chamber (bar)",
    "ox_tank.ullage_pressure": "Nitrous oxide (bar)",
    "fuel_tank.ullage_pressure": "Ethanol's ullage (bar)",
    "bottle.pressure": "Bottle (bar)",
}

figure, axes = plt.subplots(2, 2, figsize=(11, 6), sharex=True, layout="constrained")
for label, (hardware, fault, size) in cases.items():
    firing = lrejax.simulate(hardware, faults=lrejax.named_fault(engine, fault, size, onset=3.0))
    print(f"{label}: {firing['thrust'].sum() / 100:.0f} N s")
    for axis, (path, title) in zip(axes.flat, panels.items(), strict=True):
        axis.plot(firing.time, firing[path] / 1e5, label=label)
        axis.set_ylabel(title)
axes[0, 0].legend()
figure.supxlabel("Time (s)")
figure.savefig(folder / "feed_system.png")
