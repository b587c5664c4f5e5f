"""Errors of even size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from srtool.likelihoods.base import Array, Outcome, Predictors
from srtool.likelihoods.exponential import ExponentialFamily

# A target further from zero than this many standard deviations would lose digits uncentred.
_FAR_FROM_ZERO = 30.0


@dataclass(frozen=True)
class Normal(ExponentialFamily):
    name, aliases, meaning = "normal", ("gaussian",), "errors of even size"
    is_quadratic = True

    def unit_deviance(self, y: Array, mean: Any) -> Array:
        return (y - mean) ** 2

    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return ndtr((y - self.mean(eta)) / np.sqrt(dispersion))

    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return self.mean(eta) + np.sqrt(dispersion) * ndtri(level)

    def standard_units(self, outcome: Outcome, weights: Array) -> tuple[float, float]:
        return location_and_scale(outcome.y, weights)


NORMAL = Normal()


def location_and_scale(y: Array, weights: Array) -> tuple[float, float]:
    """Zero stays the origin where it can, so that a formula may do without an intercept."""
    mean, unit = float(np.average(y, weights=weights)), standard_deviation(y, weights) or 1.0
    return mean if abs(mean) > _FAR_FROM_ZERO * unit else 0.0, unit


def standard_deviation(values: Array, weights: Array | None = None) -> float:
    """With no square that could overflow or vanish."""
    deviations = values - np.average(values, weights=weights)
    largest = float(np.abs(deviations).max())
    return largest and largest * float(np.average((deviations / largest) ** 2, 0, weights)) ** 0.5


def r_squared(y: Array, prediction: Array, weights: Array) -> float:
    return NORMAL.explained(Outcome(y), prediction, weights)
