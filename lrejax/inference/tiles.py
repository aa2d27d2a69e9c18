"""The likelihood of an error whose size changes with time and frequency, and is known only roughly.

Each channel is cut into blocks of samples, and each block's cosine transform into bands. The coefficients of
one such tile are taken as Student's t with one scale, as in Whittle's likelihood with an uncertain spectrum.
"""

from collections.abc import Iterable

import numpy as np
from scipy import fft, ndimage
from scipy.special import logsumexp

from lrejax.inference.settings import TILES


def power(signals: np.ndarray) -> np.ndarray:
    """Each tile's mean square: from (..., samples) to (..., blocks, bands). A short last one is dropped."""
    whole = signals[..., : signals.shape[-1] // TILES.block * TILES.block]
    spectra = fft.dct(whole.reshape(*whole.shape[:-1], -1, TILES.block), norm="ortho")
    return np.mean(spectra.reshape(*spectra.shape[:-1], -1, TILES.band) ** 2, axis=-1)


def blurred_power(signals: np.ndarray) -> np.ndarray:
    """`power`, with some of it passed to the neighbouring tiles."""
    later = ndimage.correlate1d(power(signals), [TILES.onward, 1 - TILES.onward, 0], -2, mode="nearest")
    return (1 - TILES.across) * later + TILES.across * later.mean(axis=-1, keepdims=True)


def _log_mean(terms: list[np.ndarray]) -> np.ndarray:
    return logsumexp(terms, axis=0) - np.log(len(terms))


class Evidence:
    """Log marginal likelihoods of one log's `departure` from the good ones, up to a constant.

    A fault adds the model's effect s, and leaves an error whose variance in a tile is `noise`² + f × `spread`
    + κ² × (the power of s). The factors f and κ are summed over. Each block has one of the `weights`.
    """

    def __init__(
        self, departure: np.ndarray, noise: np.ndarray, spread: np.ndarray, weights: np.ndarray
    ) -> None:
        self.weights = np.isfinite(power(departure)) * weights[:, None] / TILES.redundancy
        self._departure = np.nan_to_num(departure)
        self._floors = [noise[:, None, None] ** 2 + factor * spread for factor in TILES.repeats]

    def _by_band(self, powers: np.ndarray, variances: np.ndarray) -> np.ndarray:
        count, freedom = TILES.band, TILES.freedom
        costs = (freedom + count) * np.log1p(powers / variances * (count / freedom)) + count * np.log(
            variances
        )
        return -np.sum(self.weights * costs, axis=(-3, -2)) / 2

    def _summed(
        self, misfit: np.ndarray, strength: np.ndarray | float, shares: Iterable[float]
    ) -> np.ndarray:
        powers, errors = power(misfit), [share**2 * strength for share in shares]
        return _log_mean(
            [
                _log_mean([self._by_band(powers, floor + x) for x in errors]).sum(axis=-1)
                for floor in self._floors
            ]
        )

    def of_sound(self) -> float:
        return float(self._summed(self._departure, 0.0, [0.0]))

    def of_unknown(self, waves: np.ndarray) -> float:
        """Of a departure of any shape, which is strong where these waves are."""
        return float(self._summed(self._departure, blurred_power(waves), TILES.unknown_shares))

    def of_effects(self, effects: np.ndarray) -> np.ndarray:
        """One that is NaN, where the model could not be run, is impossible."""
        usable, effects = np.isfinite(effects).all(axis=(1, 2)), np.nan_to_num(effects)
        found = self._summed(self._departure - effects, blurred_power(effects), TILES.effect_errors)
        return np.where(usable, found, -np.inf)
