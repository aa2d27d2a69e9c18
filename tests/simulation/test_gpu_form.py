"""The program that a GPU would get, run here."""

import re

import jax
import numpy as np

import lrejax


def test_it_calls_nothing_on_the_host_and_gives_the_same_results():
    engine = lrejax.load_engine("pressure_fed")

    def results(efficiency):
        unit = engine.set({"chamber.efficiency": efficiency})
        fault = lrejax.Fault("ox_injector.area", factor=0.9, onset=2.0)
        firing = lrejax.simulate(unit, np.linspace(1, 3, 5), faults=fault, outputs=["thrust"])
        return lrejax.steady(unit, outputs=["thrust"])["thrust"], firing["thrust"]

    program, efficiencies = jax.jit(jax.vmap(results)), np.array([0.85, 0.9, 0.95])
    anywhere = [jax.export.DisabledSafetyCheck.platform()]
    exported = jax.export.export(program, platforms=["cuda"], disabled_checks=anywhere)(efficiencies)
    assert not re.findall(r"custom_call|stablehlo\.(?:send|recv|infeed|outfeed|case)", exported.mlir_module())
    for found, expected in zip(exported.call(efficiencies), program(efficiencies), strict=True):
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(found, expected, rtol=1e-7)
