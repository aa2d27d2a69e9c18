"""A classifier as one archive of JSON and arrays. The tables here are the format."""

import numpy as np

from lrejax import storage
from lrejax.classification.baseline import Baseline
from lrejax.classification.classification import Trial
from lrejax.classification.classifier import Classifier
from lrejax.classification.layout import Layout
from lrejax.classification.settings import CLASSIFIERS
from lrejax.classification.signature import Signature
from lrejax.classification.views import NAMES, Views
from lrejax.errors import InputError
from lrejax.learning.blending import Blend
from lrejax.learning.gaussians import Gaussians
from lrejax.telemetry.alignment import STORED_ALIGNMENT, Alignment
from lrejax.telemetry.frames import Signal

FORMAT = 4
"""Format 3 added the views' local noise, and in 4 a network's weights became a part like the others."""

_LISTS = ("classes", "kinds", "counts", "notes")
_LAYOUT = ("duration", "frames", "shortest", "sequenced")
_BLEND = (Blend, "weights biases doubt=smoothing loss")
_PARTS: storage.Schema = {
    "held_out": (dict, "confusion unknown confidence"),
    "alignment": (Alignment, STORED_ALIGNMENT),
    "baseline": (Baseline, "centre scatter noise"),
    "views": (Views, "step_scatter lossy unrest=local_noise"),
    "signature": (dict, "usual spread limit"),
    "blend": _BLEND,
    "temperature": _BLEND,
    **dict.fromkeys(NAMES, (Gaussians, "ridge axes variances means directions")),
}

_CONVOLUTIONS = "convolutions.first convolutions.second"
_LINEAR = "parts.rates parts.gates parts.transition parts.emission parts.guide"
_NONLINEAR = f"{_LINEAR} parts.transition_hidden parts.emission_hidden parts.guide_hidden"
_WEIGHTS = {
    "attention-bilstm": f"sensor_attention {_CONVOLUTIONS} gates time_attention readout",
    "cnn": f"{_CONVOLUTIONS} readout",
    "cnn-svm": f"{_CONVOLUTIONS} hidden readout support sharpness",
    "cnn-lstm": f"{_CONVOLUTIONS} gates readout",
    "irvssm": f"{_NONLINEAR} parts.relevance",
    "dssm": _LINEAR,
    "dssm-a": f"{_LINEAR} parts.relevance",
    "dssm-nl": _NONLINEAR,
}


def _schema(name: str) -> storage.Schema:
    return {**_PARTS, "network": (dict, _WEIGHTS.get(name, ""))}


def save_classifier(classifier: Classifier, path: storage.PathLike) -> None:
    if classifier.own is not None:
        raise InputError(f"{classifier.name} is a Python object, and a classifier's file holds only arrays.")
    layout, signature, neural = classifier.layout, classifier.signature, classifier.neural
    metadata = {key: getattr(classifier, key) for key in ("name", "sensor_weights", *_LISTS)}
    metadata |= {key: getattr(layout, key) for key in _LAYOUT}
    metadata |= {
        "signals": [signal.to_json() for signal in layout.signals],
        "design": neural and neural.design,
    }
    parts = {
        "held_out": classifier.held_out,
        "alignment": layout.alignment,
        "baseline": classifier.baseline,
        "views": classifier.views,
        "signature": signature,
        "blend": signature.blend,
        "temperature": neural and neural.blend,
        "network": neural and neural.network,
        **dict(zip(NAMES, signature.models, strict=True)),
    }
    arrays = storage.pack(_schema(classifier.name), parts) | ({"history": neural.history} if neural else {})
    storage.save_archive(path, "classifier", FORMAT, metadata, arrays)


def load_classifier(path: storage.PathLike) -> Classifier:
    """Reads a file that `Classifier.save` or `lrejax train` wrote."""
    metadata, arrays = storage.load_archive(path, "classifier", FORMAT)
    arrays.setdefault("views/unrest", np.ones((metadata["frames"], len(metadata["signals"]))))
    arrays = {key.replace("network.", "network/"): array for key, array in arrays.items()}
    if (name := metadata["name"]) not in CLASSIFIERS:
        raise InputError(f"{path} holds a '{name}' classifier, which needs a later lrejax.")
    parts = storage.unpack(_schema(name), arrays, path)
    signals, neural = tuple(Signal(**signal) for signal in metadata["signals"]), None
    if design := metadata["design"]:
        from lrejax.classification.neural import Neural, untrained, with_weights

        network = with_weights(
            untrained(name, design, len(signals), len(metadata["classes"])), parts["network"]
        )
        neural = Neural(design, network, parts["temperature"], arrays["history"])
    return Classifier(
        name=name,
        **{key: tuple(metadata[key]) for key in _LISTS},
        sensor_weights=metadata["sensor_weights"],
        held_out=Trial(tuple(metadata["classes"]), **parts["held_out"]),
        layout=Layout(signals, alignment=parts["alignment"], **{key: metadata[key] for key in _LAYOUT}),
        baseline=parts["baseline"],
        views=parts["views"],
        signature=Signature(tuple(parts[view] for view in NAMES), parts["blend"], **parts["signature"]),
        neural=neural,
        own=None,
    )
