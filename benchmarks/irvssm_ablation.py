"""The IRVSSM paper's ablation. `python benchmarks/irvssm_ablation.py [PRESET [CLASSIFIER]...]`

As in the paper, mainstage runs are cut into short subsequences, each labelled with the engine's state then.
Each of five seeds tests on another fifth of the firings, every one of which is another engine unit.
"""

import functools
import sys
from dataclasses import replace

import numpy as np
from classifier_tools import answers, as_array, kept, minirocket, row, spread
from simulated import firings
from sklearn.metrics import balanced_accuracy_score

import lrejax
from lrejax.runtime import keep_compilations

# The length of a subsequence and the size of z.
PRESETS = {"mainstage": (25, 5), "mainstage_48": (20, 8)}
NETWORKS = ("dssm", "dssm-a", "dssm-nl", "irvssm")
SUBSEQUENCES, CLASSES, SEEDS, EPOCHS = 1200, 5, 5, 15


@functools.cache
def subsequences(preset):
    """(run, label, firing), evenly from each firing. None spans an onset."""
    length, everything, pieces = PRESETS[preset][0], firings("ssme", preset), []
    for index, firing in enumerate(everything):
        channels = list(firing.run.channels.values())
        for first in np.linspace(0, len(channels[0].time) - length, SUBSEQUENCES // len(everything)).astype(
            int
        ):
            time = channels[0].time[first : first + length]
            if not time[0] < firing.onset <= time[-1]:
                cut = (replace(c, time=time, values=c.values[first : first + length]) for c in channels)
                label = firing.fault if time[0] >= firing.onset else "none"
                pieces.append((lrejax.Run.from_channels(f"{index}@{first}", cut), label, index))
    return pieces


def measure(preset, name, seed):
    pieces = subsequences(preset)
    tested = seed % min(SEEDS, (pieces[-1][2] + 1) // CLASSES)
    training, tests = ([p for p in pieces if (p[2] // CLASSES % SEEDS == tested) == t] for t in (False, True))
    (runs, labels, units), (test_runs, truth, _) = zip(*training, strict=True), zip(*tests, strict=True)
    if name == "minirocket":
        given = minirocket(as_array(runs), labels, as_array(test_runs), seed, 2520)["given"]
    else:
        settings = {"epochs": EPOCHS, "latent": PRESETS[preset][1]} if name in NETWORKS else {}
        onsets = [0.0] * len(runs)
        classifier = lrejax.train(runs, labels, name, units=units, onsets=onsets, seed=seed, **settings)
        given = answers(classifier, test_runs)["given"]
    return {"accuracy": np.mean(np.array(truth) == given), "balanced": balanced_accuracy_score(truth, given)}


if __name__ == "__main__":
    keep_compilations()
    row("Data set", "Classifier", "Accuracy, %", "Mean over classes, %")
    for preset in sys.argv[1:2] or PRESETS:
        for name in sys.argv[2:] or (*NETWORKS, "signature", "minirocket"):
            results = [
                kept(f"{preset}-{name}-{k}", functools.partial(measure, preset, name, k))
                for k in range(SEEDS)
            ]
            row(preset, name, *(spread([each[key] for each in results]) for key in ("accuracy", "balanced")))
