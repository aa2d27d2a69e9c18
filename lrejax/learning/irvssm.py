"""The recurrent variational state-space model, and its predictions from the prior, in NumPy or JAX.

From "Interpretable Recurrent Variational State-Space Model for Fault Detection of Complex Systems Based on
Multisensory Signals". Sensors s, weighted by their relevance, drive an LSTM h, which drives a stochastic
state z, which emits x. For a classifier x is the label, and for a detector the next row of sensors.
Sequences are `[time, example, ...]`.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from lrejax.learning.layers import dense, draw, draw_gates, lstm, scan, softmax

STATE, HIDDEN = 80, 32
RELEVANCE_PACE = 10.0
"""Under Adam, scaling the relevance network's output makes it learn so much faster than the rest."""


class Irvssm(NamedTuple):
    """The ablations have None for the relevance network, for the hidden layers, or for both.

    `rates` is the relevance network's fixed input. `transition` and `guide` give the mean and the raw
    spread of z. `carry` is a detector's alone: each sensor's share of its last value, and its raw noise.
    """

    rates: Any
    relevance: Any
    gates: Any
    transition_hidden: Any
    transition: Any
    emission_hidden: Any
    emission: Any
    carry: Any
    guide_hidden: Any = None
    guide: Any = None

    @classmethod
    def untrained(
        cls,
        sensors: int,
        classes: int | None,
        random: np.random.Generator,
        *,
        relevance: bool = True,
        nonlinear: bool = True,
        latent: int = 5,
        failure_rates: np.ndarray | None = None,
    ) -> Self:
        """With no `classes` it is a detector. The relevance starts in proportion to `failure_rates`."""

        def network(inputs: int, outputs: int, gain: float) -> tuple[Any, Any]:
            hidden = draw(random, inputs, HIDDEN) if nonlinear else None
            return hidden, draw(random, HIDDEN if nonlinear else inputs, outputs, gain)

        rates = np.ones(sensors) if failure_rates is None else np.asarray(failure_rates)
        return cls(
            (rates / rates.sum()).astype(np.float32),
            draw(random, sensors, sensors, 0.0) if relevance else None,
            draw_gates(random, sensors, STATE),
            *network(latent + STATE + (sensors if classes else 0), 2 * latent, 0.5),
            *network(latent, classes or sensors, 0.5 if classes else 0.1),
            None if classes else np.zeros((2, sensors), np.float32),
            *network(latent + STATE + (classes or sensors), 2 * latent, 0.5),
        )

    @property
    def latent(self) -> int:
        return int(self.transition.shape[1]) // 2

    def weights(self) -> Any:
        """Each sensor's relevance. They sum to 1."""
        xp = self.gates.__array_namespace__()
        if self.relevance is None:
            return xp.full(len(self.rates), 1 / len(self.rates), dtype=self.gates.dtype)
        return softmax(xp.log(self.rates) + RELEVANCE_PACE * dense(self.relevance, self.rates))

    def context(self, sensors: Any) -> Any:
        """What z depends on at each time: h, which has seen the earlier rows, and for a classifier s."""
        weighted = sensors * (len(self.rates) * self.weights())
        xp = weighted.__array_namespace__()
        hidden = lstm(self.gates, previous(weighted))
        return hidden if self.carry is not None else xp.concatenate([hidden, weighted], axis=-1)

    def prior(self, state: Any, context: Any) -> tuple[Any, Any]:
        """The mean and the standard deviation of the next z."""
        return _normal(self.transition_hidden, self.transition, state, context)

    def posterior(self, state: Any, context: Any, observed: Any) -> tuple[Any, Any]:
        """The same from the inference network, which sees x. It serves in training alone."""
        return _normal(self.guide_hidden, self.guide, state, context[..., :STATE], observed)

    def emit(self, states: Any, sensors: Any) -> Any:
        """The logits of the label, or the mean of the row of sensors."""
        emitted = _network(self.emission_hidden, self.emission, states)
        return emitted if self.carry is None else emitted + self.carry[0] * previous(sensors)

    def predict(self, sensors: Any, context: Any = None) -> Any:
        """What the prior's mean path emits at each time. It never sees x."""
        context = self.context(sensors) if context is None else context
        start = context.__array_namespace__().zeros_like(context[0, ..., : self.latent])
        return self.emit(scan(lambda z, row: (self.prior(z, row)[0],) * 2, start, context), sensors)


def previous(rows: Any) -> Any:
    xp = rows.__array_namespace__()
    return xp.concatenate([xp.zeros_like(rows[:1]), rows[:-1]])


def spread_of(raw: Any) -> Any:
    return raw.__array_namespace__().logaddexp(raw, 0.0) + 1e-3


def _network(hidden: Any, last: Any, inputs: Any) -> Any:
    return dense(last, inputs if hidden is None else inputs.__array_namespace__().tanh(dense(hidden, inputs)))


def _normal(hidden: Any, last: Any, *inputs: Any) -> tuple[Any, Any]:
    xp = inputs[-1].__array_namespace__()
    outputs, half = _network(hidden, last, xp.concatenate(inputs, axis=-1)), last.shape[1] // 2
    return outputs[..., :half], spread_of(outputs[..., half:])
