"""Results in a notebook, and in NumPyro."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pytest
from numpyro.infer.util import potential_energy

import lrejax


@pytest.fixture(scope="module")
def engine():
    return lrejax.load_engine("pressure_fed")


def test_a_steady_point_is_a_mapping(engine):
    point = lrejax.steady(engine)
    assert "thrust" in point and "ox_valve.inlet_pressure" in point and "thrusts" not in point
    assert dict(point)["thrust"] == point["thrust"] == point.to_pandas()["thrust"]
    assert (len(point), point.get("thrusts", 0)) == (len(point.paths), 0)
    assert point.to_xarray()["chamber.pressure"].units == "Pa"
    assert point.plot("thrust").data[0].x[0] == point["thrust"]


def test_a_batch_of_firings_becomes_tables_and_a_plot(engine):
    firing = lrejax.simulate(engine)
    assert firing.to_pandas().loc[2.0, "thrust"] == firing["thrust"][200]
    assert {line.name for line in firing.plot().data} == {x.path for x in engine.design.sensors.values()}
    batch = jax.tree.map(lambda x: np.stack([x] * 300), firing)
    assert batch.to_xarray()["thrust"].sizes == {"member": 300, "time": 501}
    assert batch.to_pandas().loc[(7, 2.0), ["thrust", "status"]].tolist() == [firing["thrust"][200], "ok"]
    assert len(repr(batch)) < 100


def test_numpyro_starts_from_its_defaults_and_rejects_draws_outside_the_bounds(engine):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/posterior.py"))
    assert example["efficiencies"].mean() == pytest.approx(0.93, abs=0.002)
    assert potential_energy(example["model"], (450.0,), {}, {"efficiency": jax.numpy.array(1.7)}) == np.inf
    with pytest.raises(lrejax.InputError):
        engine.set({"chamber.efficiency": jax.numpy.array(1.7)})


def test_a_fault_shows_its_path_also_stacked_and_traced():
    paths = ["nozzle.throat_area", "chamber.efficiency"]
    stack = repr(lrejax.Fault.stack([lrejax.Fault(path) for path in paths * 100]))
    shown = []
    jax.eval_shape(lambda size: shown.append(repr(lrejax.Fault(paths[0], factor=size))), 1.0)
    assert all(path in stack for path in paths) and len(stack) < 100 and paths[0] in shown[0]
