"""What the classifiers' benchmarks share: results that are kept, so that they resume, and MiniRocket."""

import json
import time

import numpy as np
from simulated import work_folder

from lrejax.storage import write_text


def kept(name, measure):
    """The dict that `measure()` gives, with its CPU `seconds`. Remove the folder to measure again."""
    path = work_folder() / "classifiers" / f"{name}.json"
    if not path.exists():
        start = time.process_time()
        figures = measure()
        write_text(path, json.dumps({"seconds": time.process_time() - start, **figures}))
    return json.loads(path.read_text())


def spread(shares):
    return f"{100 * np.mean(shares):.2f} ± {100 * np.std(shares, ddof=1):.2f}"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def answers(classifier, runs):
    """The likeliest class of each run, its probability, and whether the run was called unknown."""
    shares = classifier.probabilities(runs)
    return {
        "given": [classifier.classes[index] for index in shares.argmax(axis=1)],
        "sure": shares.max(axis=1).tolist(),
        "unknown": [label == "unknown" for label in classifier.predict(runs)],
    }


def as_array(runs):
    return np.array([[channel.values for channel in run.channels.values()] for run in runs])


def minirocket(training, labels, tests, seed, kernels=10_000):
    """aeon's, on `[run, channel, time]`, with each channel standardised on the training runs."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    mean, deviation = (figure(training, axis=(0, 2), keepdims=True) for figure in (np.mean, np.std))
    training, tests = ((each - mean) / (deviation + 1e-12) for each in (training, tests))
    peer = MiniRocketClassifier(n_kernels=kernels, random_state=seed).fit(training, np.array(labels))
    return {"given": peer.predict(tests).tolist()}
