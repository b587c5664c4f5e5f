"""Exponential dispersion families: the formula gives the mean μ, and the variance is `φ·V(μ)`.

The deviance of a row is `2 ∫ (y - t) / V(t) dt` from μ to y. For any V it is least on average at
the true mean, so the fit needs only the variance to be right (Wedderburn's quasi-likelihood).
"""

from abc import abstractmethod
from dataclasses import dataclass
from math import inf, tau
from typing import Any, ClassVar, Self

import numpy as np

from srtool.likelihoods import learners
from srtool.likelihoods.base import Array, Likelihood, Outcome, Prediction, Predictors, Working
from srtool.likelihoods.links import LINKS

# Keeps `0 · log(0)` at 0, and a variance above it.
TINY = 1e-300


@dataclass(frozen=True)
class ExponentialFamily(Likelihood):
    has_dispersion = True

    @abstractmethod
    def unit_deviance(self, y: Array, mean: Any) -> Array:
        """NaN or infinite where the mean is impossible."""

    def saturated(self, y: Array, precision: Any, dispersion: float) -> Array:
        """The log density of a row whose mean is its own value: by default the saddlepoint
        approximation, which is Nelder and Pregibon's extended quasi-likelihood.
        """
        return -np.log(tau * dispersion * self.variance(y) / precision) / 2

    def log_density(self, outcome: Outcome, eta: Predictors, dispersion: float = 1.0) -> Array:
        misfit = self.deviance(outcome, eta) * outcome.precision / (2 * dispersion)
        return self.saturated(outcome.y, outcome.precision, dispersion) - misfit

    def mean(self, eta: Predictors) -> Array:
        return self.unlinked(eta[0])

    def start(self, outcome: Outcome, weights: Array) -> Predictors:
        return (self.linked(np.average(outcome.y, weights=weights)),)

    def deviance(self, outcome: Outcome, eta: Predictors) -> Array:
        return self.losses(outcome, self.mean(eta))

    def losses(self, outcome: Outcome, prediction: Any) -> Array:
        with np.errstate(all="ignore"):
            deviance = self.unit_deviance(outcome.y, prediction)
        return np.where(np.isnan(deviance), inf, np.maximum(deviance, 0))

    def score(self, outcome: Outcome, eta: Predictors) -> Array:
        response, weights = self.working(outcome, eta[0])
        return ((response - eta[0]) * weights)[None]

    def information(self, outcome: Outcome, eta: Predictors) -> Array:
        return self.working(outcome, eta[0]).weights[None, None]

    @np.errstate(all="ignore")
    def working(self, outcome: Outcome, linked: Array) -> Working:
        mean = self.unlinked(linked) + np.zeros_like(outcome.y)
        slope = np.maximum(LINKS[self.link].slope(mean), 1e-30)
        if self.link == "identity":
            # A chance may round to 1 long before its formula's slope vanishes.
            variance = np.maximum(self.variance(mean.clip(max=self.support[1] - 1e-15)), TINY)
        else:
            variance = np.maximum(self.variance(mean), 1e-30)
        return Working(linked + (outcome.y - mean) / slope, slope * slope / variance)

    def standard_units(self, outcome: Outcome, weights: Array) -> tuple[float, float]:
        return 0.0, float(np.average(outcome.y, weights=weights)) or 1.0

    def with_best_shape(
        self, outcome: Outcome, weights: Array, linked: Any = None
    ) -> tuple[Self, float]:
        return self, float(self.start(outcome, weights)[0]) if linked is None else 0.0

    def explained(self, outcome: Outcome, prediction: Array, weights: Array) -> float:
        """The share of a constant's deviance. A constant target scores 1 if it is matched."""
        y = outcome.y
        if y.min() == y.max():
            return float(np.allclose(prediction, y, rtol=1e-12, atol=0))
        # The share is the same in any unit, and this one cannot overflow.
        unit = 1.0 if self.support[1] < inf else float(np.abs(y).max())
        scaled = Outcome(y / unit)
        total = weights @ self.losses(scaled, np.average(scaled.y, weights=weights))
        with np.errstate(over="ignore"):
            return float(1 - weights @ self.losses(scaled, prediction / unit) / total)

    def share_removed(self, deviance: Any, null: float) -> Any:
        return 1 - deviance / null if null else 0.0

    def _straight_line(self, x: Array, y: Array, weights: Array, new: Array) -> Prediction:
        """Least squares, kept just inside the bounds, where its deviance is finite."""
        (low, high), margin = self.support, 1e-3 * np.average(y, weights=weights)
        line = learners.least_squares(x, y, weights, new)
        return Prediction(self, line.clip(low + margin, high - margin))


@dataclass(frozen=True)
class PowerVariance(ExponentialFamily):
    """V(μ) is μ to a `power` of 1 or more. `regression` names its generalised linear model."""

    power: ClassVar[float]
    regression: ClassVar[str]

    def baselines(
        self, x: Array, outcome: Outcome, weights: Array, new: Array
    ) -> dict[str, Prediction]:
        rows, loss = (x, outcome.y, weights, new), "gamma" if self.power == 2 else "poisson"
        return {
            "linear regression": self._straight_line(*rows),
            self.regression: Prediction(self, learners.log_linear(self.power, *rows)),
            learners.BOOSTING: Prediction(self, learners.boosted(loss, *rows)),
        }
