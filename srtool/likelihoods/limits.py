"""A target with detection limits: Tobin's censored regression, of the value or its logarithm."""

from dataclasses import dataclass, replace
from math import inf, log
from typing import Any, Self

import numpy as np

from srtool.likelihoods.base import Array, Likelihood, Outcome, Prediction, Predictors
from srtool.likelihoods.censoring import NORMAL_LAW, LocationScale
from srtool.likelihoods.normal import location_and_scale


@dataclass(frozen=True)
class CensoredNormal(LocationScale):
    """The formula gives the true value's mean, which may lie beyond a limit."""

    name, meaning = "censored", "errors of even size, and detection limits"
    law = NORMAL_LAW

    def start(self, outcome: Outcome, weights: Array) -> Predictors:
        return self._moments(outcome, weights)

    def variance(self, mean: Any) -> Array:
        square = np.exp(-2 * sum(self.shape))
        return np.expm1(square) * np.square(mean) if self.is_logarithmic else square + 0 * mean

    def standard_units(self, outcome: Outcome, weights: Array) -> tuple[float, float]:
        return location_and_scale(outcome.y, weights)

    def rescaled(self, factor: float) -> Self:
        return replace(self, shape=tuple(value - log(factor) for value in self.shape))

    def rivals(self, outcome: Outcome, weights: Array, linked: Array) -> list[Likelihood]:
        return [CensoredLogNormal()] if outcome.y.min() > 0 else []

    def baselines(
        self, x: Array, outcome: Outcome, weights: Array, new: Array
    ) -> dict[str, Prediction]:
        family, level = self.with_link(self.usual_link).with_best_shape(outcome, weights)
        design = np.vstack([np.ones(len(x)), x.T])
        family, line = family.regress(outcome, weights, design, [level, *np.zeros(x.shape[1])])
        values = family.unlinked(line[0] + new @ line[1:])
        return {"censored linear regression": Prediction(family, values)}

    def _location(self, linked: Any) -> tuple[Any, Any]:
        return linked, 1.0


@dataclass(frozen=True)
class CensoredLogNormal(CensoredNormal):
    """The formula gives the true value's median."""

    link: str = "log"

    name, meaning = "censored-relative", "relative errors about a median, and detection limits"
    support, demand = (0, inf), "above 0"
    is_logarithmic = has_open_link = True

    def admits(self, y: Array) -> Array:
        return y > 0

    def start(self, outcome: Outcome, weights: Array) -> Predictors:
        location, shape = self._moments(outcome, weights)
        return self.linked(np.exp(location)), shape

    def standard_units(self, outcome: Outcome, weights: Array) -> tuple[float, float]:
        return 0.0, float(np.average(outcome.y, weights=weights))

    def rescaled(self, factor: float) -> Self:
        return self

    def rivals(self, outcome: Outcome, weights: Array, linked: Array) -> list[Likelihood]:
        # An enzyme's rate has relative errors, but no exponential around it.
        return [CensoredLogNormal("identity")] if self.link == "log" else []

    def _location(self, linked: Any) -> tuple[Any, Any]:
        return (linked, 1.0) if self.link == "log" else (np.log(linked), 1 / linked)
