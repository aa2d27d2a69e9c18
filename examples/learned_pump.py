"""A neural network inside a pump learns how the real pump's curve departs from the drawn one."""

import tempfile
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

import lrejax
from lrejax.components import Pump, output
from lrejax.engine.catalog import engine_text


class LearnedPump(Pump, kind="learned_pump"):
    """A pump whose pressure rise has a correction, a function of flow over speed."""

    correction = eqx.nn.MLP("scalar", "scalar", 70, 2, jnp.tanh, key=jax.random.key(0))  # 5,181 weights

    @output("Pa")
    def pressure_rise(self):
        speed, flow = self.rated_shares
        return super().pressure_rise * (1 + 0.1 * self.correction(5 * (flow / jnp.maximum(speed, 0.01) - 1)))


with tempfile.TemporaryDirectory() as folder:
    text = engine_text("gas_generator").replace(
        'ox_pump = { kind = "pump"', 'ox_pump = { kind = "learned_pump"'
    )
    (file := Path(folder, "learned.toml")).write_text(text)
    engine = lrejax.load_engine(file)

# The test stand: the same engine with a steeper pump, run at several sizes of its venturi.
real = lrejax.load_engine("gas_generator").set({"ox_pump.head_slope": -0.8, "ox_pump.shutoff_head": 1.5})
sizes, withheld = jnp.linspace(0.7, 1.05, 8), jnp.linspace(0.71, 1.04, 15)


def pump_curve(engine, sizes):
    """Pressure rise over speed squared."""

    def coefficient(size):
        unit = engine.set({"ox_venturi.area": size * real["ox_venturi.area"]})
        point = lrejax.steady(unit, outputs=["ox_pump.pressure_rise", "shaft.speed"])
        return point["ox_pump.pressure_rise"] / point["shaft.speed"] ** 2

    return jax.vmap(coefficient)(sizes)


measured, optimizer = pump_curve(real, sizes), optax.adam(optax.cosine_decay_schedule(0.01, 200))


def misfit(network):
    return jnp.mean((pump_curve(engine.set({"ox_pump.correction": network}), sizes) / measured - 1) ** 2)


@eqx.filter_jit
def improve(network, state):
    changes, state = optimizer.update(eqx.filter_grad(misfit)(network), state)
    return eqx.apply_updates(network, changes), state


network = engine["ox_pump.correction"]
state = optimizer.init(eqx.filter(network, eqx.is_array))
for _ in range(200):
    network, state = improve(network, state)

trained, truth = engine.set({"ox_pump.correction": network}), pump_curve(real, withheld)
before, after = (jnp.abs(pump_curve(unit, withheld) / truth - 1).max() for unit in (engine, trained))
print(f"Largest error at sizes that it never saw: {before:.1%} before, {after:.2%} after")
