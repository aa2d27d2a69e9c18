"""Recovers a worn throat from the steady stretch in the noisy log of a simulated firing."""

import jax

import lrejax

engine = lrejax.load_engine("pressure_fed")
worn = engine.set({"nozzle.throat_area": "250 mm^2"})
log = lrejax.measure(worn, lrejax.simulate(worn), key=jax.random.key(0))

calibration = lrejax.calibrate(engine, log, steady=True)
for estimate in calibration.estimates:
    low, high = estimate.interval
    print(f"{estimate.title}: {low:.4g} to {high:.4g} {estimate.unit} (truly {worn[estimate.name]:.4g})")
