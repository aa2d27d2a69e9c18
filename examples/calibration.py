"""Recovers a worn throat from the noisy log of a simulated firing."""

import jax

import lrejax

engine = lrejax.load_engine("pressure_fed")
worn = engine.set({"nozzle.throat_area": "250 mm^2"})
log = lrejax.measure(worn, lrejax.simulate(worn), key=jax.random.key(0))

calibration = lrejax.calibrate(engine, log, window=(1.5, 3.5))
for estimate in calibration.estimates:
    print(f"{estimate.title}: {estimate.value:.4g} {estimate.unit} (truly {worn[estimate.name]:.4g})")
