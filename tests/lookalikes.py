"""Logs that pass for a firing, or for a longer one: a floating input, a hand, a flight, a purge."""

import numpy as np
from scipy.signal import lfilter

from .firings import burn
from .stands import Log, named_run


def _drifting(generator, time, seconds):
    """AR(1) noise of unit variance, with this time constant."""
    pole = np.exp(-(time[1] - time[0]) / seconds)
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], generator.standard_normal(time.size))


def _clock(generator, length):
    return np.arange(0, length, 1 / generator.choice([10, 20, 80, 200]))


def _load_cell(generator, newtons):
    """Under one of the names and scales that teams use."""
    name, unit, scale, zero = [
        ("thrust", "N", 1, 0),
        ("load", "kg", 1 / 9.81, 0),
        ("force", "", 1, 0),
        ("ch0", "", 430, 85_000),
    ][generator.integers(4)]
    values = scale * (newtons + 0.2 * generator.standard_normal(newtons.size)) + zero
    return {name: (np.round(values) if zero else values, unit)}


def floating(seed):
    """An input with no sensor on it, or with a loose wire."""
    generator = np.random.default_rng(seed)
    time = _clock(generator, generator.choice([15, 40, 120]))
    slow, white = _drifting(generator, time, generator.uniform(0.5, 8)), generator.standard_normal(time.size)
    kicks = generator.standard_normal(time.size) * (generator.random(time.size) < 5 / time.size)
    shapes = {
        "walk": np.cumsum(white) / np.sqrt(time.size),
        "drift": slow + 0.02 * white,
        "smooth": lfilter([0.1], [1, -0.9], slow) + 0.01 * white,
        "railed": np.clip(slow + 0.03 * white, generator.uniform(-0.5, 0.8), 2),
        "beat": np.maximum(np.sin(time * generator.uniform(0.5, 4) + slow / 2) + 0.02 * white, 0),
        "loose": (_drifting(generator, time, 3) > 0.8) * (1 + 0.3 * slow) + 0.01 * white,
        "static": lfilter([1], [1, -np.exp(-time[1] / 2)], kicks) + 0.05 * slow + 0.01 * white,
    }
    kind = generator.choice(list(shapes))
    name, unit, scale = [("thrust", "N", 300), ("pc", "bar", 20), ("A0", "", 200), ("thrust", "", 4e4)][
        generator.integers(4)
    ]
    return Log(named_run(time, {name: (scale * shapes[kind], unit)}), None, f"{seed}: {kind}, {name}")


def pressed(seed):
    """A hand tries the load cell. Its force takes a few tenths of a second to build, drifts and trembles."""
    generator = np.random.default_rng(seed)
    time, count = _clock(generator, 40), generator.choice([1, 1, 2, 3, 5])
    force, start = np.zeros(time.size), generator.uniform(2, 6)
    for _ in range(count):
        length, (rise, fall) = generator.uniform(1, 4), generator.uniform([0.25, 0.15], [0.8, 0.5])
        force += (
            generator.uniform(20, 200)
            * np.sin(np.pi / 2 * burn(start, start + length, rise, fall)(time)) ** 2
        )
        start += length + generator.uniform(1, 3)
    width = max(1, round(0.15 / time[1]))
    unsteady = np.convolve(_drifting(generator, time, 0.4), np.ones(width) / width, "same")
    columns = _load_cell(generator, force * (1 + 0.08 * unsteady + 0.008 * np.sin(2 * np.pi * 9.3 * time)))
    if generator.random() < 0.3:
        columns["pc"] = (1 + 0.03 * generator.standard_normal(time.size), "bar")
    return Log(named_run(time, columns), None, f"{seed}: {count} presses, {[*columns]}")


def flight(seed):
    """An altimeter with no header. Only its accelerometer, if it has one, shows the burn."""
    generator = np.random.default_rng(seed)
    length, speed = generator.uniform(0.6, 3), generator.uniform(35, 250)
    time, descent = (
        np.arange(0, 400, step := generator.choice([0.02, 0.05, 0.1])),
        generator.choice([5, 8, 25, 999]),
    )
    sensed = (speed / length + 9.81) * burn(5, 5 + length, 0.05, 0.15)(time)
    velocity = np.maximum(np.cumsum((sensed - 9.81) * (time > 5.03)) * step, -descent)
    height = np.cumsum(velocity) * step
    aloft = (height > 0) | (time < 6)
    kept = time < time[aloft][-1] + generator.choice([-1, 3, 30])
    quantities = {
        "height": height * aloft * generator.choice([1, 3.28]) + generator.choice([0, 640]),
        "barometer": 101_325 * np.exp(-height * aloft / 8400),
        "speed": velocity * aloft,
        "acceleration": sensed + 9.81 * ((time < 5) | (velocity <= -descent) | ~aloft),
    }
    logged = [["height"], ["height"], ["barometer"], ["height", "speed"], ["height", "acceleration"]]
    names = logged[generator.integers(5)]
    columns = {
        f"column_{at}": (np.round(quantities[name] + 0.3 * generator.standard_normal(time.size), 1)[kept], "")
        for at, name in enumerate(names, 2)
    }
    return Log(named_run(time[kept], columns), (5, 5.1 + length), f"{seed}: {names}, {descent}")


def purged(seed):
    """Nitrogen follows the shutdown, from a regulator or from a bottle that runs down."""
    generator = np.random.default_rng(seed)
    time, end = _clock(generator, 25), generator.uniform(6, 12)
    wait, share = generator.choice([0, 0, 0.15, 0.4, 1]), generator.uniform(0.12, 0.35)
    opens, closes, decay = end + wait, end + wait + generator.uniform(1, 6), generator.choice([np.inf, 8, 3])
    lit, purge = burn(3, end)(time), share * burn(opens, closes, decay=decay)(time)
    witnesses = {
        "thrust": (900 * (lit + 0.6 * purge), "N"),
        "main valve": (1.0 * ((time > 2.8) & (time < end - 0.05)), ""),
        "purge valve": (1.0 * ((time > opens - 0.05) & (time < closes)), ""),
        "ox flow": (0.3 * lit, "kg/s"),
        "fuel injector pressure": (32 * lit + 25 * generator.uniform(2.5, 5) * purge, "bar"),
    }
    columns = {"pc": (25 * (lit + purge), "bar")} | {
        k: x for k, x in witnesses.items() if generator.random() < 0.35
    }
    for name, (values, unit) in columns.items():
        columns[name] = (
            values + 0.004 * bool(unit) * values.max() * generator.standard_normal(time.size),
            unit,
        )
    description = f"{seed}: {share:.2f} after {wait} s, decay {decay}, {[*columns]}"
    return Log(named_run(time, columns), (3, end + 0.1), description)
