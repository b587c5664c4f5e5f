"""Likelihoods of rows that may be known only to lie beyond a limit.

Each is a *transformation model*: a rising function z of the target and the predictors follows a
fixed *law*. A measured row has that law's density times the slope of z, and a censored row has a
tail's chance. A row that entered late is divided by its chance of lasting until then.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import log, tau
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtri

from srtool.likelihoods.base import Array, Outcome, Predictors, Working
from srtool.likelihoods.shaped import Shaped

_LOG_ROOT_TAU = log(tau) / 2
# From this log cumulative hazard, at a survival of 1e-24, the exponential goes on as a parabola.
# Newton's method would otherwise come back from there by only 1 a step.
_HOPELESS = 4.0
_LEAST_INFORMATION = 1e-6


class Law(NamedTuple):
    """Both functions take z and a side, which is 0 for the density and ±1 for a tail.

    `slopes` gives the first derivative of `log_chance`, and minus the second.
    """

    log_chance: Callable[[Array, Any], Array]
    slopes: Callable[[Array, Any], tuple[Array, Array]]
    quantile: Callable[[Any], Array]


def _normal_log_chance(z: Array, side: Any) -> Array:
    return np.where(side == 0, -z * z / 2 - _LOG_ROOT_TAU, log_ndtr(-side * z))


def _normal_slopes(z: Array, side: Any) -> tuple[Array, Array]:
    # Further out, rounding would swamp the difference below.
    beyond = np.minimum(side * z, 1e3)
    mills = np.exp(-beyond * beyond / 2 - _LOG_ROOT_TAU - log_ndtr(-beyond))
    slope = np.where(side == 0, -z, -side * np.maximum(mills, side * z))
    return slope, np.where(side == 0, 1.0, np.clip(mills * (mills - beyond), 0, 1))


def _logistic_slopes(z: Array, side: Any) -> tuple[Array, Array]:
    chance, times = expit(z), 1 + (side == 0)
    return (side <= 0) - times * chance, times * chance * (1 - chance)


def _extreme_log_chance(z: Array, side: Any) -> Array:
    if np.max(z, initial=0) <= _HOPELESS:
        return (side == 0) * z - np.exp(z)
    beyond = np.maximum(z - _HOPELESS, 0)
    return (side == 0) * z - np.exp(np.minimum(z, _HOPELESS)) * (1 + beyond + beyond**2 / 2)


def _extreme_slopes(z: Array, side: Any) -> tuple[Array, Array]:
    hazard = np.exp(np.minimum(z, _HOPELESS))
    return (side == 0) - hazard * (1 + np.maximum(z - _HOPELESS, 0)), hazard


NORMAL_LAW = Law(_normal_log_chance, _normal_slopes, ndtri)
LOGISTIC_LAW = Law(
    lambda z, side: (side <= 0) * z - (1 + (side == 0)) * np.logaddexp(0, z),
    _logistic_slopes,
    logit,
)
# Of the logarithm of a cumulative hazard. It is never censored from the left.
EXTREME_VALUE_LAW = Law(_extreme_log_chance, _extreme_slopes, lambda p: np.log(-np.log1p(-p)))


def sides(outcome: Outcome) -> Array:
    return np.zeros(len(outcome.y), np.int8) if outcome.censored is None else outcome.censored


def informative_rows(outcome: Outcome, counts: Array | None) -> float:
    """The events, or the rows of the rarer class: those that are neither censored, nor share the
    commonest value.
    """
    counts = (sides(outcome) == 0) * (1.0 if counts is None else counts)
    by_value = np.bincount(np.unique(outcome.y, return_inverse=True)[1], counts)
    return float(by_value.sum() - by_value.max())


@dataclass(frozen=True)
class Censorable(Shaped):
    """A subclass gives z and its slopes."""

    law: ClassVar[Law]

    @abstractmethod
    def _z(self, y: Array, eta: Predictors) -> Array: ...

    @abstractmethod
    def _z_slope(self, eta: Predictors) -> Any:
        """In the first predictor."""

    @abstractmethod
    def _z_shape_slopes(self, y: Array, eta: Predictors) -> Array:
        """In the other parameters, by rows."""

    @abstractmethod
    def _log_stretch(self, y: Array, eta: Predictors) -> Array:
        """The logarithm of the slope of z in the target."""

    @abstractmethod
    def _stretch_slopes(self, y: Array, eta: Predictors) -> Array:
        """Of `_log_stretch`, in the parameters after the first, by rows."""

    @np.errstate(all="ignore")
    def log_density(self, outcome: Outcome, eta: Predictors, dispersion: float = 1.0) -> Array:
        y, side = outcome.y, sides(outcome)
        total = self.law.log_chance(self._z(y, eta), side)
        total += (side == 0) * self._log_stretch(y, eta)
        if outcome.entry is None:
            return total
        return total - (outcome.entry > 0) * self.log_survival(_entries(outcome), eta)

    @np.errstate(all="ignore")
    def log_survival(self, y: Any, eta: Predictors) -> Array:
        """Of the chance of a value above `y`."""
        return self.law.log_chance(self._z(np.asarray(y, dtype=float), eta), 1)

    def least_deviance(self, outcome: Outcome) -> Any:
        return -2 * (sides(outcome) == 0) * self._log_stretch(outcome.y, (0.0, *self.shape))

    def cdf(self, y: Array, eta: Predictors, dispersion: Any = 1.0) -> Array:
        return -np.expm1(self.log_survival(y, eta))

    def mean(self, eta: Predictors) -> Array:
        """The median stands in for it, as the mean depends on a tail that no row has shown."""
        return self.quantile(0.5, eta)

    @np.errstate(all="ignore")
    def working(self, outcome: Outcome, linked: Array) -> Working:
        eta = linked, *self.shape
        slope, weights = self.law.slopes(self._z(outcome.y, eta), sides(outcome))
        if outcome.entry is not None:
            at_entry = self.law.slopes(self._z(_entries(outcome), eta), 1)
            slope = slope - (outcome.entry > 0) * at_entry[0]
            weights = np.abs(weights - (outcome.entry > 0) * at_entry[1])
        factor, weights = self._z_slope(eta), np.fmax(weights, _LEAST_INFORMATION)
        return Working(linked + slope / (weights * factor), weights * factor**2)

    @np.errstate(all="ignore")
    def _derivatives(self, outcome: Outcome, eta: Predictors) -> tuple[Array, list[Any]]:
        side, zeros = sides(outcome), np.zeros(len(outcome.y))
        stretch = np.vstack([zeros, self._stretch_slopes(outcome.y, eta)])
        score, factors = (side == 0) * stretch, [(stretch, side == 0)]
        ends: list[Any] = [(outcome.y, side, 1.0)]
        if outcome.entry is not None:
            ends.append((_entries(outcome), 1, -1.0 * (outcome.entry > 0)))
        for y, end, sign in ends:
            slope, curvature = self.law.slopes(self._z(y, eta), end)
            along = np.vstack([self._z_slope(eta) + zeros, self._z_shape_slopes(y, eta)])
            score += sign * slope * along
            factors.append((along, sign * curvature))
        return score, factors


def _entries(outcome: Outcome) -> Array:
    """A row that was there from the start gets its own time, which has a logarithm."""
    assert outcome.entry is not None
    return np.where(outcome.entry > 0, outcome.entry, outcome.y)


@dataclass(frozen=True)
class LocationScale(Censorable):
    """z is `(y - location) / scale`, or the same of log y. The shape is `log(1 / scale)`."""

    is_logarithmic: ClassVar[bool] = False

    @property
    def parameters(self) -> tuple[str, ...]:
        return "location", "log(1/scale)"

    @abstractmethod
    def _location(self, linked: Any) -> tuple[Any, Any]:
        """And its slope in the first predictor."""

    @np.errstate(all="ignore")
    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        value = self._location(eta[0])[0] + self.law.quantile(level) * np.exp(-eta[1])
        return np.exp(value) if self.is_logarithmic else value

    def _moments(self, outcome: Outcome, weights: Array) -> tuple[float, float]:
        """The location and the shape, if no row were censored."""
        values = self._even(outcome.y)
        centre = float(np.average(values, weights=weights))
        return centre, -log(np.average(np.abs(values - centre), weights=weights) or 1.0)

    def _even(self, y: Array) -> Array:
        return np.log(np.maximum(y, 0)) if self.is_logarithmic else y

    def _z(self, y: Array, eta: Predictors) -> Array:
        return (self._even(y) - self._location(eta[0])[0]) * np.exp(eta[1])

    def _z_slope(self, eta: Predictors) -> Any:
        return -self._location(eta[0])[1] * np.exp(eta[1])

    def _z_shape_slopes(self, y: Array, eta: Predictors) -> Array:
        return self._z(y, eta)[None]

    def _log_stretch(self, y: Array, eta: Predictors) -> Array:
        return eta[1] - self.is_logarithmic * self._even(y)

    def _stretch_slopes(self, y: Array, eta: Predictors) -> Array:
        return np.ones((1, len(y)))
