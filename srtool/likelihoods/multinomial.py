"""Three or more classes. The target is a class's number, and each class has a predictor: its
score. A formula gives the softmax of the scores, as rows by classes. A target may be such
shares too.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from scipy.special import log_softmax

from srtool.likelihoods import learners
from srtool.likelihoods.base import Array, Likelihood, Outcome, Prediction, Predictors
from srtool.likelihoods.class_measures import class_measures


@dataclass(frozen=True)
class Multinomial(Likelihood):
    link: str = "softmax"

    name, aliases, meaning = "classes", ("multinomial",), "several classes"
    support, demand = (0, inf), "classes"
    has_classes = True

    def log_density(self, outcome: Outcome, eta: Predictors, dispersion: float = 1.0) -> Array:
        shares = _indicators(outcome.y, len(eta))
        return (np.where(shares, _log_chances(eta), 0.0) * shares).sum(axis=0)

    def score(self, outcome: Outcome, eta: Predictors) -> Array:
        return _indicators(outcome.y, len(eta)) - np.exp(_log_chances(eta))

    def information(self, outcome: Outcome, eta: Predictors) -> Array:
        chances = np.exp(_log_chances(eta)) + np.zeros(len(outcome.y))
        return chances * (np.eye(len(eta))[:, :, None] - chances[:, None])

    def factored_information(self, eta: Predictors) -> tuple[Array, Array]:
        return (chances := np.exp(_log_chances(eta))), chances

    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return (np.exp(_log_chances(eta)) * (np.arange(len(eta))[:, None] <= y)).sum(axis=0)

    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return 1.0 * (np.exp(_log_chances(eta)).cumsum(axis=0)[:-1] < level).sum(axis=0)

    def mean(self, eta: Predictors) -> Array:
        """Of the classes' indicators."""
        return np.exp(_log_chances(eta)).T

    def start(self, outcome: Outcome, weights: Array) -> Predictors:
        return self.linked(np.bincount(outcome.y.astype(int), weights) / weights.sum())

    def linked(self, prediction: Any) -> Any:
        return np.log(prediction + 1e-30)

    def unlinked(self, linked: Any) -> Any:
        return np.exp(log_softmax(linked, axis=-1))

    def predictors(self, prediction: Any) -> Predictors:
        return self.linked(prediction).T

    def null_deviance(self, outcome: Outcome, weights: Array) -> float:
        deviances = self.deviance(outcome, self.start(outcome, weights))
        return float(np.average(deviances, weights=weights))

    def share_removed(self, deviance: Any, null: float) -> Any:
        return 1 - deviance / null if null else 0.0

    def measures(self, outcome: Outcome, prediction: Array, weights: Array) -> dict[str, float]:
        return class_measures(outcome.y, prediction, weights)

    def baselines(
        self, x: Array, outcome: Outcome, weights: Array, new: Array
    ) -> dict[str, Prediction]:
        shares = _indicators(outcome.y, int(outcome.y.max()) + 1).T
        linear, boosted = learners.class_chances(x, shares, weights, new)
        return {
            "multinomial logistic regression": Prediction(self, linear),
            learners.BOOSTING: Prediction(self, boosted),
        }


def _log_chances(eta: Predictors) -> Array:
    scores = np.array(np.broadcast_arrays(*map(np.atleast_1d, eta)), dtype=float)
    scores -= scores.max(axis=0)
    return scores - np.log(np.exp(scores).sum(axis=0))


def _indicators(y: Array, classes: int) -> Array:
    return y.T if y.ndim == 2 else np.arange(classes)[:, None] == y
