"""An eroding turbine in one of four engines, as the engine's and the autopilot's sensors see it.

python examples/launch_vehicle.py plots/
"""

import sys
from pathlib import Path

import jax
import matplotlib.pyplot as plt

import lrejax

folder = Path(sys.argv[1] if sys.argv[1:] else "plots")
folder.mkdir(parents=True, exist_ok=True)

vehicle = lrejax.load_engine("launch_vehicle")
outputs = [*vehicle.design.sensors, "engine_1.thrust", "airframe.altitude"]

figure, axes = plt.subplots(3, 3, figsize=(13, 8), sharex=True, layout="constrained")
for label, size in (("Normal", 0.0), ("The turbine loses 15 % at 50 s", 0.15)):
    fault = lrejax.named_fault(vehicle, "engine_1.turbine.efficiency_loss", size, onset=50.0)
    flight = lrejax.simulate(vehicle, faults=fault, outputs=outputs)
    print(f"{label}: {flight['airframe.altitude'][-1]:.0f} m up at 80 s")
    axes[0, 0].plot(flight.time, flight["engine_1.thrust"] / 1e3, label=label)
    run = lrejax.measure(vehicle, flight, key=jax.random.key(0))
    for axis, channel in zip(axes.flat[1:], run.channels.values(), strict=True):
        axis.plot(channel.time, channel.values, linewidth=0.6)
        axis.set(title=channel.name, ylabel=channel.unit)
axes[0, 0].set(title="engine_1.thrust (true)", ylabel="kN")
axes[0, 0].legend()
figure.supxlabel("Time (s)")
figure.savefig(folder / "launch_vehicle.png")
