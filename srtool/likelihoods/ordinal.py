"""Ordered levels, by McCullagh's (1980) proportional odds.

The target is a level's number, from 0. The formula gives a *score*, and the chance of a level above
the k-th is `logistic(score - cut[k])`. So the exponential of a difference in scores is the odds
ratio of a higher level, wherever the scale is cut. The first cut point is 0, as the formula has the
intercept.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from scipy.special import expit, logit

from srtool.likelihoods import learners
from srtool.likelihoods.base import Array, Outcome, Prediction, Predictors, Working
from srtool.likelihoods.class_measures import class_measures
from srtool.likelihoods.shaped import Shaped

# A level that a fold's training rows lack keeps about this chance, or a quarter of it.
_LEAST_GAP = 1e-3
# No score this far from a cut point leaves any doubt, and its exponential is still finite.
FAR = 300.0


@dataclass(frozen=True)
class Ordinal(Shaped):
    """The shape is the logarithm of each gap between cut points, which keeps them in order."""

    levels: int = 3

    name, meaning = "ordinal", "ordered levels, with proportional odds"
    support, demand = (0, inf), "ordered levels"
    has_classes = needs_intercept = True

    @property
    def parameters(self) -> tuple[str, ...]:
        return "score", *(f"log(cut{k + 1} - cut{k})" for k in range(1, self.levels - 1))

    @property
    def ratio(self) -> str:
        return "odds ratio"

    @property
    def cuts(self) -> Array:
        return np.append(0.0, _gaps(self.predictors(0.0)).cumsum())

    def admits(self, y: Array) -> Array:
        return np.isin(y, np.arange(self.levels))

    def chances(self, score: Array) -> Array:
        """Rows by levels."""
        y = np.arange(self.levels)
        return np.exp(self.log_density(Outcome(y), self.predictors(score[:, None])))

    def log_density(self, outcome: Outcome, eta: Predictors, dispersion: float = 1.0) -> Array:
        lower, upper = self._ends(outcome.y, eta)
        odds = np.exp(np.clip(eta[0], -FAR, FAR))
        misses = (1 + odds * np.exp(-upper)) * (1 + np.exp(lower) / odds)
        return np.log(-np.expm1(lower - upper) / misses)

    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return expit(self._ends(y, eta)[1] - eta[0])

    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return np.searchsorted(self.cuts, eta[0] + logit(level)) + 0.0 * eta[0]

    def mean(self, eta: Predictors) -> Array:
        """Of the level's number."""
        return expit(eta[0]) + expit(eta[0] - _gaps(eta).cumsum(axis=0)).sum(axis=0)

    def start(self, outcome: Outcome, weights: Array) -> Predictors:
        counts = np.bincount(outcome.y.astype(int), weights / weights.mean(), self.levels) + 0.1
        cuts = logit(counts.cumsum()[:-1] / counts.sum())
        return -cuts[0], *np.log(np.diff(cuts))

    def working(self, outcome: Outcome, linked: Array) -> Working:
        above, below = self._misses(outcome.y, (linked, *self.shape))
        weights = np.maximum(above * (1 - above) + below * (1 - below), 1e-12)
        return Working(linked + (below - above) / weights, weights)

    def share_removed(self, deviance: Any, null: float) -> Any:
        """McFadden's, as for other classes."""
        return 1 - deviance / null if null else 0.0

    def measures(self, outcome: Outcome, prediction: Array, weights: Array) -> dict[str, float]:
        chances = self.chances(prediction)
        found = class_measures(outcome.y, chances, weights)
        misses = np.abs(self.quantile(0.5, self.predictors(prediction)) - outcome.y)
        return {
            "log loss": found["log loss"],
            "accuracy": found["accuracy"],
            "mean miss in levels": float(np.average(misses, weights=weights)),
        }

    def baselines(
        self, x: Array, outcome: Outcome, weights: Array, new: Array
    ) -> dict[str, Prediction]:
        """Boosting predicts the level's number, which then gets a slope and cut points."""
        null, level = self.with_best_shape(outcome, weights)

        def regressed(known: Array, wanted: Array) -> Prediction:
            design = np.vstack([np.ones(len(known)), known.T])
            family, line = null.regress(outcome, weights, design, [level, *0 * known[0]])
            return Prediction(family, line[0] + wanted @ line[1:])

        def boosted(rows: Any, wanted: Array) -> Array:
            y = outcome.y[rows] + 1
            return learners.boosted("squared_error", x[rows], y, weights[rows], wanted)[:, None]

        # Rows that it has seen would make the slope too steep.
        unseen, is_odd = np.empty((len(x), 1)), np.arange(len(x)) % 2 == 1
        for half in (is_odd, ~is_odd):
            unseen[half] = boosted(~half, x[half])
        return {
            "proportional odds regression": regressed(x, new),
            learners.BOOSTING: regressed(unseen, boosted(slice(None), new)),
        }

    def _ends(self, y: Array, eta: Predictors) -> tuple[Array, Array]:
        """The cut points below and above each row's level."""
        gaps, numbers = _gaps(eta), np.arange(1, self.levels - 1)[:, None]
        lower, upper = ((gaps * (numbers <= k)).sum(axis=0) for k in (y - 1, y))
        return np.where(y > 0, lower, -inf), np.where(y < self.levels - 1, upper, inf)

    def _misses(self, y: Array, eta: Predictors) -> tuple[Array, Array]:
        """The chances of a level above each row's own, and of one below."""
        lower, upper = self._ends(y, eta)
        return expit(eta[0] - upper), expit(lower - eta[0])

    def _derivatives(self, outcome: Outcome, eta: Predictors) -> tuple[Array, list[Any]]:
        y, gaps, numbers = outcome.y, _gaps(eta), np.arange(1, self.levels - 1)[:, None]
        above, below = self._misses(y, eta)
        ones = np.ones(len(y))
        # The slopes of each end's distance from the score, and of the log of its own gap's share.
        lower, upper = (np.vstack([-ones, gaps * (numbers <= k)]) for k in (y - 1, y))
        own = np.vstack([0 * ones, gaps * (numbers == y) / np.expm1(gaps)])
        factors = [(upper, above * (1 - above)), (lower, below * (1 - below))]
        score = above * upper - below * lower + own
        return score, [*factors, (own, np.exp((upper - lower).sum(axis=0)))]


def _gaps(eta: Predictors) -> Array:
    """Between the cut points, by one column or by rows."""
    logs = np.array(np.broadcast_arrays(*eta[1:]), dtype=float)
    return np.exp(logs.clip(np.log(_LEAST_GAP), np.log(FAR / len(eta)))).reshape(len(logs), -1)
