"""Errors in proportion to the value."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from scipy.special import gammainc, gammaincinv

from srtool.likelihoods.base import Array, Predictors
from srtool.likelihoods.exponential import PowerVariance
from srtool.likelihoods.poisson import log_chance_of_mean


@dataclass(frozen=True)
class Gamma(PowerVariance):
    link: str = "log"

    name, aliases, meaning = "relative", ("gamma",), "errors in proportion to the value"
    support, demand = (0, inf), "above 0"
    power, regression, even_scale = 2.0, "gamma regression", "log"
    has_open_link = True

    def admits(self, y: Array) -> Array:
        return y > 0

    def variance(self, mean: Any) -> Array:
        return np.square(mean)

    def unit_deviance(self, y: Array, mean: Any) -> Array:
        excess = (y - mean) / mean
        return 2 * (excess - np.log1p(excess))

    def saturated(self, y: Array, precision: Any, dispersion: float) -> Array:
        shape = precision / dispersion
        return log_chance_of_mean(shape) + np.log(shape) - np.log(y)

    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return gammainc(1 / dispersion, y / (self.mean(eta) * dispersion))

    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return gammaincinv(1 / dispersion, level) * self.mean(eta) * dispersion
