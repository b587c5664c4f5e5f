"""Shares of trials, and a single yes or no."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv

from srtool.likelihoods import learners
from srtool.likelihoods.base import Array, Outcome, Prediction, Predictors
from srtool.likelihoods.class_measures import class_measures
from srtool.likelihoods.exponential import TINY, ExponentialFamily
from srtool.likelihoods.poisson import has_whole_events, log_chance_of_mean

# A chance that has been rounded to 0 or 1 is scored as this near to it.
_LEAST_CHANCE = 1e-30


@dataclass(frozen=True)
class Binomial(ExponentialFamily):
    """Its quantiles are those of the beta distribution with the same mean and variance."""

    link: str = "logit"

    name, meaning = "proportion", "proportions"
    support, demand = (0, 1), "from 0 to 1"
    even_scale = "arcsine"

    def variance(self, mean: Any) -> Array:
        return mean * (1 - mean) + _LEAST_CHANCE

    def unit_deviance(self, y: Array, mean: Any) -> Array:
        yes = y * (np.log(y + TINY) - np.log(mean + _LEAST_CHANCE))
        no = (1 - y) * (np.log(1 - y + TINY) - np.log(1 - mean + _LEAST_CHANCE))
        return 2 * (yes + no)

    def is_tallied(self, outcome: Outcome) -> bool:
        has_trials = np.ndim(outcome.precision) > 0 or self.has_classes
        return has_trials and has_whole_events(outcome)

    def saturated(self, y: Array, precision: Any, dispersion: float) -> Array:
        trials = precision / dispersion
        yes, no, both = map(log_chance_of_mean, (y * trials, (1 - y) * trials, trials))
        return yes + no - both - np.log(dispersion) * ((y > 0) & (y < 1))

    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return betainc(*self._beta(eta, dispersion), y)

    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return betaincinv(*self._beta(eta, dispersion), level)

    def standard_units(self, outcome: Outcome, weights: Array) -> tuple[float, float]:
        return 0.0, 1.0

    def baselines(
        self, x: Array, outcome: Outcome, weights: Array, new: Array
    ) -> dict[str, Prediction]:
        y = outcome.y
        linear, boosted = learners.class_chances(x, np.column_stack([1 - y, y]), weights, new)
        return {
            "linear regression": self._straight_line(x, y, weights, new),
            "logistic regression": Prediction(self, linear[:, 1]),
            learners.BOOSTING: Prediction(self, boosted[:, 1]),
        }

    def _beta(self, eta: Predictors, dispersion: Any) -> tuple[Array, Array]:
        mean, size = self.mean(eta), np.maximum(1 / dispersion - 1, 1e-3)
        return mean * size, (1 - mean) * size


@dataclass(frozen=True)
class Bernoulli(Binomial):
    name, aliases, meaning, demand = "binary", ("binomial",), "yes or no", "0 or 1"
    has_dispersion, has_classes = False, True
    even_scale = "logit"

    def measures(self, outcome: Outcome, prediction: Array, weights: Array) -> dict[str, float]:
        return class_measures(outcome.y, np.column_stack([1 - prediction, prediction]), weights)

    def admits(self, y: Array) -> Array:
        return (y == 0) | (y == 1)

    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return np.where(y < 1, 1 - self.mean(eta), 1.0)

    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return 1.0 * (level > 1 - self.mean(eta))
