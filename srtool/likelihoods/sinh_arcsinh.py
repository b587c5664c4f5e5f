"""A skewed, long-tailed distribution, by its mean and standard deviation.

A normal score Z first gets Johnson's tails, `W = sinh(tails·Z) / tails`. Jones and Pewsey's (2009)
sinh-arcsinh then bends it into `sinh(shoulders·asinh(W) + skew)`, which is standardised. It is the
normal distribution with no skew, no tails and shoulders of 1. Either bend alone misplaces the outer
centiles of real growth data. As the first parameter is the mean, a formula means the same whatever
the shape.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import log, tau
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, roots_hermitenorm

from srtool.likelihoods.base import Array, Likelihood, Outcome, Predictors

# Beyond these the shape hardly changes, or its variance hangs on values that no table holds.
_MOST_SKEW, _MOST_LOG_SHOULDERS, _MOST_TAILS = 3.0, 1.0, 1.0
_LEAST_TAILS = 1e-9
_NODES, _WEIGHTS = roots_hermitenorm(120)


class Bend(NamedTuple):
    """The shape within its limits, and the mean and standard deviation of the bent score."""

    skew: Any
    shoulders: float
    tails: float
    centre: Any
    unit: Any

    @classmethod
    def of(cls, eta: Predictors) -> "Bend":
        skew = np.clip(eta[2], -_MOST_SKEW, _MOST_SKEW)
        shoulders = float(np.exp(np.clip(eta[3], -_MOST_LOG_SHOULDERS, _MOST_LOG_SHOULDERS)))
        tails = float(np.clip(abs(eta[4]), _LEAST_TAILS, _MOST_TAILS))
        centre = np.sinh(skew) * _mean_cosh(shoulders, tails)
        square = (np.cosh(2 * skew) * _mean_cosh(2 * shoulders, tails) - 1) / 2
        return cls(skew, shoulders, tails, centre, np.sqrt(square - centre**2))


@dataclass(frozen=True)
class SinhArcsinh(Likelihood):
    """The shoulders and the tails are the same in every row."""

    meaning = "a mean, a spread, a skew and tails"

    @property
    def parameters(self) -> tuple[str, ...]:
        return "mean", "log sd", "skew", "log shoulders", "tails"

    def log_density(self, outcome: Outcome, eta: Predictors, dispersion: float = 1.0) -> Array:
        score, slope = _unbent(outcome.y, eta)
        return np.log(slope) - eta[1] - (score**2 + log(tau)) / 2

    def information(self, outcome: Outcome, eta: Predictors) -> Array:
        """The score's outer product, which unlike the curvature is never negative."""
        score = self.score(outcome, eta)
        return score[:, None] * score

    def normal_score(self, y: Array, eta: Predictors) -> Array:
        return _unbent(y, eta)[0]

    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return ndtr(self.normal_score(y, eta))

    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        skew, shoulders, tails, centre, unit = Bend.of(eta)
        bent = np.sinh(shoulders * np.arcsinh(np.sinh(tails * ndtri(level)) / tails) + skew)
        return eta[0] + np.exp(eta[1]) * (bent - centre) / unit

    def mean(self, eta: Predictors) -> Array:
        return eta[0]

    def start(self, outcome: Outcome, weights: Array) -> Predictors:
        mean = np.average(outcome.y, weights=weights)
        variance = np.average((outcome.y - mean) ** 2, weights=weights)
        return mean, np.log(variance) / 2, 0.0, 0.0, 0.0


def _unbent(y: Array, eta: Predictors) -> tuple[Array, Array]:
    """The normal score, and its slope in the standardised target."""
    skew, shoulders, tails, centre, unit = Bend.of(eta)
    bent = centre + unit * (y - eta[0]) * np.exp(-eta[1])
    w = np.sinh((np.arcsinh(bent) - skew) / shoulders)
    slope = unit / shoulders * np.sqrt((1 + w**2) / ((1 + bent**2) * (1 + (tails * w) ** 2)))
    return np.arcsinh(tails * w) / tails, slope


@lru_cache(maxsize=16)
def _mean_cosh(power: float, tails: float) -> float:
    """Of `cosh(power·asinh(W))`, by quadrature."""
    values = np.cosh(power * np.arcsinh(np.sinh(tails * _NODES) / tails))
    return float(np.average(values, weights=_WEIGHTS))
