"""Jones and Pewsey's (2009) sinh-arcsinh distribution, by its mean and standard deviation.

A normal score Z is bent into `sinh(t·asinh(Z) + a)`, which is then standardised. A positive `a`
skews it to the right, and a `t` above 1 lengthens both tails. At 0 and 1 it is the normal
distribution. As the first parameter is the mean, a formula means the same whatever the shape.
"""

from dataclasses import dataclass
from math import exp, log, pi, sqrt, tau
from typing import Any

import numpy as np
from scipy.special import kv, ndtr, ndtri

from srtool.likelihoods.base import Array, Likelihood, Outcome, Predictors

# Beyond these the shape hardly changes, or its variance hangs on values that no table holds.
_MOST_SKEW, _MOST_LOG_TAILS = 3.0, 1.0


@dataclass(frozen=True)
class SinhArcsinh(Likelihood):
    """Its predictors are the mean, the log of the standard deviation, `a` and the log of `t`."""

    meaning = "a mean, a spread, a skew and tails"

    @property
    def parameters(self) -> tuple[str, ...]:
        return "mean", "log sd", "skew", "log tails"

    def log_density(self, outcome: Outcome, eta: Predictors, dispersion: float = 1.0) -> Array:
        skew, tails, centre, unit = _bend(eta)
        bent = centre + unit * (outcome.y - eta[0]) * np.exp(-eta[1])
        inner = (np.arcsinh(bent) - skew) / tails
        slope = np.cosh(inner) * unit / (tails * np.hypot(1, bent))
        return np.log(slope) - eta[1] - (np.sinh(inner) ** 2 + log(tau)) / 2

    def information(self, outcome: Outcome, eta: Predictors) -> Array:
        """The score's outer product, which unlike the curvature is never negative."""
        score = self.score(outcome, eta)
        return score[:, None] * score

    def normal_score(self, y: Array, eta: Predictors) -> Array:
        skew, tails, centre, unit = _bend(eta)
        return np.sinh((np.arcsinh(centre + unit * (y - eta[0]) * np.exp(-eta[1])) - skew) / tails)

    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return ndtr(self.normal_score(y, eta))

    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        skew, tails, centre, unit = _bend(eta)
        bent = np.sinh(tails * np.arcsinh(ndtri(level)) + skew)
        return eta[0] + np.exp(eta[1]) * (bent - centre) / unit

    def mean(self, eta: Predictors) -> Array:
        return eta[0]

    def start(self, outcome: Outcome, weights: Array) -> Predictors:
        mean = np.average(outcome.y, weights=weights)
        return mean, np.log(np.average((outcome.y - mean) ** 2, weights=weights)) / 2, 0.0, 0.0


def _bend(eta: Predictors) -> tuple[Any, Any, Any, Any]:
    """`a` and `t`, and the mean and standard deviation of the score that they bend."""
    skew = np.clip(eta[2], -_MOST_SKEW, _MOST_SKEW)
    tails = np.exp(np.clip(eta[3], -_MOST_LOG_TAILS, _MOST_LOG_TAILS))
    centre = np.sinh(skew) * _mean_cosh(tails)
    return (
        skew,
        tails,
        centre,
        np.sqrt((np.cosh(2 * skew) * _mean_cosh(2 * tails) - 1) / 2 - centre**2),
    )


def _mean_cosh(power: Any) -> Any:
    """The mean of `cosh(power·asinh(Z))`."""
    return exp(0.25) / sqrt(8 * pi) * (kv((power + 1) / 2, 0.25) + kv((power - 1) / 2, 0.25))
