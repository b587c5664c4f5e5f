"""Counts. At a dispersion φ, the count over φ is Poisson."""

from dataclasses import dataclass
from math import inf, tau
from typing import Any

import numpy as np
from scipy.special import gammaincc, gammaln, pdtrik, xlogy

from srtool.likelihoods.base import Array, Outcome, Predictors
from srtool.likelihoods.exponential import TINY, PowerVariance


@dataclass(frozen=True)
class Poisson(PowerVariance):
    link: str = "log"

    name, aliases, meaning = "count", ("poisson",), "counts"
    support, demand = (0, inf), "0 or more"
    power, regression, even_scale, is_whole = 1.0, "Poisson regression", "root", True

    def variance(self, mean: Any) -> Array:
        return np.asarray(mean, dtype=float)

    def unit_deviance(self, y: Array, mean: Any) -> Array:
        return 2 * (y * (np.log(y + TINY) - np.log(mean + TINY)) - y + mean)

    def is_tallied(self, outcome: Outcome) -> bool:
        return has_whole_events(outcome)

    def saturated(self, y: Array, precision: Any, dispersion: float) -> Array:
        # A zero has a chance, where any other value has a density.
        return log_chance_of_mean(y * precision / dispersion) - np.log(dispersion) * (y > 0)

    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return gammaincc(np.floor(y / dispersion + 1e-9) + 1, self.mean(eta) / dispersion)

    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return np.ceil(pdtrik(level, self.mean(eta) / dispersion) - 1e-9).clip(0) * dispersion


def has_whole_events(outcome: Outcome) -> bool:
    events = outcome.y * outcome.precision
    return bool(np.allclose(events, events.round(), rtol=1e-9, atol=1e-9))


def log_chance_of_mean(events: Any) -> Array:
    """Of a Poisson count that equals its mean. A large one would lose every digit to rounding."""
    events = np.maximum(events, 0)
    exact = xlogy(events, events) - events - gammaln(events + 1)
    return np.where(events < 1e7, exact, -np.log(tau * np.maximum(events, 1)) / 2)
