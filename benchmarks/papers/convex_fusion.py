"""The results of "Anomaly Detection Method for Rocket Engines Based on Convex Optimized Information Fusion".

Each seed is 25 flights, of which the first 5 train. As in the paper, all of them have a fault at 50 s, so
the detectors learn what is normal from the time before it. Scores are those of a live stream, and the
methods run without a guard. Good flights show who alarms merely because 50 s have passed.
"""

from dataclasses import replace

import numpy as np
from article import main
from simulated import firings

import lrejax
from lrejax.detection.fusion import ALPHAS
from lrejax.detection.methods.residuals import residuals
from lrejax.evaluation.detectors import Alarms, alarms_of, delays, score
from lrejax.telemetry.frames import Table

FAULTS = ("nozzle.throat_erosion", "turbine.efficiency_loss", "ox_boost_turbine.efficiency_loss")
SINGLE = "engine_1.ox_boost_shaft.speed"
# By detector and added noise: the paper's accuracy, mIoU and delay.
ROWS = {
    ("lssvm", 0.0): "92.9, 86.7, 1.88",
    ("cnn-lstm", 0.0): "94.3, 89.0, 2.03",
    ("one cusum", 0.0): "85.2, 74.2, 1.48",
    ("fusion", 0.0): "98.7, 97.4, 1.12",
    ("fusion", 0.05): "98.6, 97.1, 1.15",
    ("fusion", 0.15): "95.5, 91.3, 1.14",
    **{(name, noise): "" for name in ("shift", "envelope") for noise in (0.0, 0.15)},
    **{(name, 0.0): "" for name in ("pca", "redline", "clock", "always alarm")},
}


def good_flights(seed):
    # A fault of no size keeps the compiled shape.
    idle = firings("launch_vehicle", "erosion", 200 + seed, [f"engine_1.{FAULTS[0]}:0@0"])
    return [replace(flight, onset=np.inf, fault="none", size=np.nan) for flight in idle]


def throats(seed):
    """Flights to train on, faulty ones to test, and good ones."""
    flights = firings("launch_vehicle", "erosion", 300 + seed, [f"engine_1.{FAULTS[0]}:0..0.2@50"])
    return flights[:5], flights[5:], good_flights(seed)[5:]


def random_onsets(seed):
    faulty = firings("launch_vehicle", "erosion", 100 + seed, [f"engine_1.{f}:0..0.2@15..70" for f in FAULTS])
    good = good_flights(seed)
    return faulty[:5] + good[:5], faulty[5:], good[5:]


def changed(flights, change):
    def new(run):
        channels = (change(channel) for channel in run.channels.values())
        return run.from_channels(run.name, filter(None, channels))

    return [replace(flight, run=new(flight.run)) for flight in flights]


def with_noise(training, tests, share, seed):
    """White noise on the engine's channels, as a share of the range that the paper scales to 0..1."""
    names, random = (
        [name for name in training[0].run.channels if name.startswith("engine")],
        np.random.default_rng(seed),
    )
    spread = {name: share * np.ptp([flight.run[name].values for flight in training]) for name in names}

    def noisy(channel):
        return replace(channel, values=random.normal(channel.values, spread.get(channel.name, 0.0)))

    return changed(training, noisy), changed(tests, noisy)


def alarms(name, training, tests):
    time = tests[0].run[SINGLE].time
    if name in ("clock", "always alarm"):
        start = np.median([f.onset for f in training if not f.is_good]) if name == "clock" else 0
        return [Alarms(time, time >= start)] * len(tests)
    if name == "one cusum":
        training, tests = (
            changed(part, lambda c: c if c.name == SINGLE else None) for part in (training, tests)
        )
    return alarms_of(name.removeprefix("one "), training, tests, 0.01, align=False, guarded=False)


def table_row(name, noise, sets):
    scores, times, false = [], [], 0
    for seed, (training, faulty, good) in enumerate(sets):
        training, tests = with_noise(training, faulty + good, noise, seed)
        found = alarms(name, training, tests)
        scores.append(score(name, faulty, found[: len(faulty)]))
        times += list(delays(faulty, found[: len(faulty)]))
        false += sum(each.alarm.any() for each in found[len(faulty) :])
    shares = 100 * np.array([(each.accuracy, each.miou) for each in scores]).T
    caught, early = np.sum([(each.caught, each.early) for each in scores], axis=0)
    return [
        name + f", {noise:.0%} noise" * bool(noise),
        *(f"{each.mean():.1f} ± {each.std():.1f}" for each in shares),
        f"{np.nanmean(times):.2f}" if caught else "",
        *(caught, early, false),
    ]


HEADER = ("Method", "Accuracy, %", "mIoU, %", "Delay, s", "Caught", "Early", "Good flights that alarm")


def comparison(article):
    sets = [throats(seed) for seed in range(article.size(2, 10))]
    rows = ([*table_row(*key, sets), paper] for key, paper in ROWS.items())
    title = f"Throat erosion at 50 s: {20 * len(sets)} faulty flights, and as many good ones"
    article.table("table-2", title, (*HEADER, "The paper's"), rows)


def onsets(article):
    """Not in the paper: all three faults, at any time, and five good flights also train."""
    sets = [random_onsets(seed) for seed in range(article.size(2, 10))]
    rows = (table_row(name, noise, sets) for name, noise in ROWS if not noise)
    title = f"Onsets from 15 to 70 s: {20 * len(sets)} faulty flights, and as many good ones"
    article.table("onsets", title, HEADER, rows)


def traces(article):
    """One flight of each fault, of the size nearest 10%."""
    flights = firings("launch_vehicle", "erosion")
    training, good = flights[:5], [flight.run.window(-np.inf, 49.999) for flight in flights[:5]]
    throat, turbine, boost = (
        min((f for f in flights[5:] if f.fault == f"engine_1.{fault}"), key=lambda f: abs(f.size - 0.1))
        for fault in FAULTS
    )
    fusion = lrejax.fit(good, "fusion", faulty=[(flight.run, flight.onset) for flight in training])
    single = lrejax.fit([run.from_channels(run.name, [run[SINGLE]]) for run in good], "cusum")
    model, figures = fusion.model, fusion.figures

    def normalised(run):
        frames = Table(run, fusion.signals, fusion.interval).frames()
        return frames.time, residuals(model, frames.phase, frames.values) * model.gain

    with article.figure(
        "figure-3", f"The engine and the autopilot, with {boost.fault} at 50 s", 1, 2
    ) as axes:
        for each, name in zip(axes, (SINGLE, "autopilot.yaw_gimbal"), strict=True):
            channel = boost.run.window(40, 60)[name]
            each.plot(channel.time, channel.values, lw=0.6)
            each.set(title=name, xlabel="Time (s)", ylabel=channel.unit)
    with article.figure("figure-6", f"Each channel over its range, with {boost.fault} at 50 s", 4, 2) as axes:
        for each, name in zip(axes, fusion.channels, strict=True):
            values = boost.run[name].values
            each.plot(boost.run[name].time, (values - values.min()) / np.ptp(values), lw=0.6)
            each.set(title=name, xlabel="Time (s)")
    with article.figure("figure-7", f"The weight α, of which {figures['alpha']:g} is chosen", 1, 2) as axes:
        axes[0].plot(ALPHAS, np.mean([(normalised(run)[1] @ model.weights.T).var(0) for run in good], axis=0))
        axes[0].set(xlabel="α", ylabel="Variance before the fault")
        axes[1].plot(ALPHAS, model.signal_to_noise, label="The program's weights")
        axes[1].axhline(model.fisher_signal_to_noise, color="grey", label="Fisher's direction")
        axes[1].set(xlabel="α", ylabel="Signal over noise")
    rows = [(name, figures["weight"][name], figures["sign"][name]) for name in fusion.channels]
    article.table("table-1", f"The weights at α = {figures['alpha']:g}", ("Channel", "Weight", "Sign"), rows)
    with article.figure("figure-8", "The fused signal of three flights") as (axes,):
        for flight in (throat, turbine, boost):
            time, values = normalised(flight.run)
            axes.plot(time, values @ model.weights[model.chosen], lw=0.6, label=flight.fault)
        axes.set(xlabel="Time (s)", ylabel="Standard deviations")
    pairs = [(flight, detector) for flight in (throat, turbine) for detector in (fusion, single)]
    for number, (flight, detector) in enumerate(pairs, 9):
        detection = replace(detector, guard=None, activity=None).check(flight.run, align=False)
        title = f"The chart on {'the fused signal' if detector is fusion else 'one speed'}: {flight.fault}"
        with article.figure(f"figure-{number}", title) as (axes,):
            axes.plot(detection.time, detection.score, lw=0.7)
            axes.axhline(1, color="red", label="Limit")
            axes.axvline(flight.onset, color="grey", label=f"Onset, of {flight.size:.0%}")
            axes.set(xlabel="Time (s)", ylabel="Score", yscale="symlog", ylim=(0, None))
        early, late = np.split(detection.alarm, [np.searchsorted(detection.time, flight.onset)])
        delay = f"{late.argmax() * detector.interval:.2f} s" if late.any() else "never"
        print(f"It alarms on {early.mean():.1%} of the samples before the onset, and after it: {delay}.")


if __name__ == "__main__":
    main(__doc__, traces, comparison, onsets)
