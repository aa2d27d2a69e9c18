"""Measured products of a gas generator, for mixtures whose chemistry is too slow to reach equilibrium."""

from dataclasses import dataclass, fields

import numpy as np

from lrejax.errors import InputError
from lrejax.thermo.gas_tables import FRACTIONS, smooth_step
from lrejax.thermo.interface import LOWEST_GAMMA
from lrejax.thermo.splines import pchip

_BLEND = 0.15  # in oxidiser fraction
_MARGIN = 0.02  # the measured trend continues this far, so that the spline is exact up to the last point


@dataclass(frozen=True)
class MeasuredGas:
    """Temperature (K), gas constant (J/(kg K)) and gamma at rising mixture ratios, for any pressure."""

    mixture_ratio: tuple[float, ...]
    temperature: tuple[float, ...]
    gas_constant: tuple[float, ...]
    gamma: tuple[float, ...]

    def __post_init__(self) -> None:
        for field in fields(self):
            values = tuple(map(float, getattr(self, field.name)))
            object.__setattr__(self, field.name, values)
            if len(values) != len(self.mixture_ratio) or len(values) < 2:
                raise InputError(
                    f"Measured gas needs one {field.name} for each of two or more mixture ratios."
                )
            lowest = LOWEST_GAMMA if field.name == "gamma" else 0
            if not all(lowest < value < np.inf for value in values):
                raise InputError(f"Each {field.name} of a measured gas must be a number above {lowest}.")
        if np.any(np.diff(self.mixture_ratio) <= 0):
            raise InputError("The mixture ratios of a measured gas must rise.")

    def overlay(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The measurements as `gas_nodes`, and the weight that they take against the equilibrium's `nodes`.

        The weight fades towards the hottest mixture, where equilibrium is reached. On the other side the
        chemistry is slower still, so the last measurement holds and only its temperature follows equilibrium.
        """
        known = np.array(self.mixture_ratio) / (1 + np.array(self.mixture_ratio))
        table = np.transpose([self.temperature, self.gas_constant, self.gamma])
        values, slopes = (pchip(known, table, FRACTIONS, order) for order in (0, 1))
        nearest = FRACTIONS.clip(known[0], known[-1])
        continued = FRACTIONS.clip(known[0] - _MARGIN, known[-1] + _MARGIN)
        temperature, constant, gamma = (values + slopes * (continued - nearest)[:, None]).T
        gamma = np.maximum(gamma, LOWEST_GAMMA)
        adiabatic = (nodes[..., 0] + nodes[..., 1]).T
        trend = np.transpose([line - np.interp(continued, FRACTIONS, line) for line in adiabatic])
        zero = np.zeros_like(gamma)
        columns = [temperature, zero, (gamma - 1) / (gamma * constant), constant, zero, gamma, zero]
        measured = np.repeat(np.stack(columns, axis=-1)[:, None], nodes.shape[1], axis=1)
        measured[..., 0] += trend
        hottest = FRACTIONS[np.argmax(adiabatic[-1])]
        distance = FRACTIONS - continued
        fades = np.where(distance > 0, known[0] < hottest, known[-1] > hottest)
        return measured, (1 - fades * smooth_step(abs(distance) / _BLEND))[:, None, None]
