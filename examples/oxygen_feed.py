"""Pre-cooling on a test bed: 37 normal tests as the sensors saw them, and two with a leaking valve.

python examples/oxygen_feed.py plots/
"""

import sys
from pathlib import Path

import jax
import matplotlib.pyplot as plt

import lrejax

folder = Path(sys.argv[1] if sys.argv[1:] else "plots")
folder.mkdir(parents=True, exist_ok=True)

feed = lrejax.load_engine("oxygen_feed")
tests = [(lrejax.named_fault(feed, "valve_leak.opens", 0.0), {"color": "0.7", "linewidth": 0.5})] * 37
tests += [
    (lrejax.named_fault(feed, "valve_leak.opens", 0.4, 7.0, ramp=2.0), {"label": "Leaks outward from 7 s"}),
    (lrejax.named_fault(feed, "seat_leak.opens", 0.03), {"label": "Leaks past its seat"}),
]

figure, axes = plt.subplots(3, figsize=(9, 8), sharex=True, layout="constrained")
for number, (fault, style) in enumerate(tests):
    scatter_key, noise_key = jax.random.split(jax.random.key(number))
    truth = lrejax.simulate(lrejax.scatter(feed, scatter_key), faults=fault)
    run = lrejax.measure(feed, truth, key=noise_key)
    for axis, channel in zip(axes, run.channels.values(), strict=True):
        axis.plot(channel.time, channel.values / 1e3, **style)
        axis.set(title=channel.name, ylabel="kPa")
axes[1].legend()
axes[2].set_xlabel("Time (s)")
figure.savefig(folder / "oxygen_feed.png")
