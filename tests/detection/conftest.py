"""Synthetic runs for the detector tests."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from lrejax import Channel, Run

# unit, rated value, time constant, response to the unit's three scattered parameters, and to the fault
SENSORS = {
    "pump_pressure": ("bar", 70.0, 0.04, (0.9, 0.3, 0.0), -0.6),
    "ox_flow": ("kg/s", 11.0, 0.03, (0.7, 0.0, 0.3), -0.4),
    "chamber_pressure": ("bar", 45.0, 0.02, (0.6, 0.5, 0.2), -0.25),
    "fuel_flow": ("kg/s", 5.0, 0.03, (0.2, 0.9, 0.1), 0.0),
    "speed": ("rpm", 30_500.0, 0.15, (0.5, 0.4, 0.6), 0.0),
    "gas_temperature": ("K", 900.0, 0.1, (0.0, -0.4, 0.8), 0.0),
}


def coloured(rng, shape, memory=0.8):
    """Autocorrelated noise of unit variance along the last axis."""
    white = rng.normal(size=(*shape[:-1], shape[-1] + 100))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], white)[..., 100:]


@pytest.fixture(scope="session")
def make_firing():
    """1.5% scatter between units, 10 ms of valve jitter, and 0.3% of noise and of bias in each sensor."""

    def make(seed, fault=0.0, onset=3.0, lead=0.5, burn=4.5, tail=1.0, rate=100, slowness=1.0):
        rng = np.random.default_rng(seed)
        build, jitter, bias = 0.015 * rng.normal(size=3), 0.01 * rng.normal(size=(2, 2)), rng.normal(size=6)
        time = np.arange(round((lead + burn + tail) * rate)) / rate
        noise = coloured(rng, (len(SENSORS), len(time)))
        failed = fault * (1 - np.exp(-np.maximum(time - onset, 0) / 0.03))
        channels = []
        for index, (name, (unit, rated, lag, response, effect)) in enumerate(SENSORS.items()):
            opened, closed = (
                np.maximum(time - moment, 0) for moment in (lead, lead + burn) + jitter[index % 2]
            )
            level = (1 - np.exp(-opened / lag / slowness)) * np.exp(-closed / lag) * (burn > 0)
            level *= (1 + build @ response) * (1 + effect * failed)
            channels.append(Channel(name, time, rated * (level + 0.003 * (noise[index] + bias[index])), unit))
        return Run.from_channels(f"firing-{seed}", channels)

    return make


@pytest.fixture(scope="session")
def make_steady():
    """x and y move together, z on its own, and `fixed` not at all."""

    def make(seed, rows=400):
        time, noise = np.arange(rows) / 100, coloured(np.random.default_rng(seed), (3, rows))
        columns = {
            "x": (noise[0], "V"),
            "y": (noise[0] + 0.05 * noise[1], "V"),
            "z": (2e7 + 1e5 * noise[2], "Pa"),
            "fixed": (np.full(rows, 192.53), "K"),
        }
        return Run.from_channels(
            f"steady-{seed}", [Channel(name, time, *rest) for name, rest in columns.items()]
        )

    return make


@pytest.fixture(scope="session")
def edited():
    """A copy of a run in which each named channel's values are `change(time, values)`."""

    def edit(run, **changes):
        channels = dict(run.channels)
        for name, change in changes.items():
            channels[name] = replace(run[name], values=change(run[name].time, run[name].values))
        return replace(run, channels=channels)

    return edit
