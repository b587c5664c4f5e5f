"""Skewed amounts that may be zero: a Poisson number of exponential parts, so V(μ) is μ^1.5."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from scipy.special import chndtr, chndtrinc, i1e

from srtool.likelihoods.base import Array, Predictors
from srtool.likelihoods.exponential import PowerVariance


@dataclass(frozen=True)
class Tweedie(PowerVariance):
    link: str = "log"

    name, aliases, meaning = "amount", ("tweedie",), "skewed amounts"
    support, demand = (0, inf), "0 or more"
    power, regression, even_scale = 1.5, "Tweedie regression", "fourth root"
    has_open_link = True

    def variance(self, mean: Any) -> Array:
        return mean * np.sqrt(mean)

    def unit_deviance(self, y: Array, mean: Any) -> Array:
        root = np.sqrt(mean)
        return 4 * (np.sqrt(y) - root) ** 2 / root

    @np.errstate(all="ignore")
    def saturated(self, y: Array, precision: Any, dispersion: float) -> Array:
        parts = 2 * np.sqrt(y) * precision / dispersion
        return np.where(y > 0, np.log(parts * i1e(2 * parts) / y), 0.0)

    # In its unit the amount is a noncentral χ² of no degrees of freedom. That is the complement of
    # one of two degrees, with the value and the noncentrality exchanged.
    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        mean = self.mean(eta)
        unit = dispersion * np.sqrt(mean) / 4
        return 1 - chndtr(mean / unit, 2, y / unit)

    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        mean = self.mean(eta)
        unit = dispersion * np.sqrt(mean) / 4
        is_zero = level <= np.exp(-mean / unit / 2)
        return np.where(is_zero, 0.0, unit * chndtrinc(mean / unit, 2, 1 - level))
