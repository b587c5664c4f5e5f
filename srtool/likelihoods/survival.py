"""The time to an event. The formula gives a row's *risk*: the higher, the sooner.

Under proportional hazards the risk adds to the logarithm of the hazard. Under accelerated time it
is the logarithm of how fast the row's clock runs.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf, log
from typing import Any, ClassVar, Self

import numpy as np

from srtool.likelihoods.base import Array, Likelihood, Outcome, Prediction, Predictors
from srtool.likelihoods.censoring import (
    EXTREME_VALUE_LAW,
    LOGISTIC_LAW,
    NORMAL_LAW,
    Censorable,
    LocationScale,
    sides,
)
from srtool.likelihoods.concordance import concordance
from srtool.likelihoods.risk_sets import cox_regression, integrated_brier_score

# Each knot of the baseline needs events to place it, and a few draw any usual hazard.
_EVENTS_A_KNOT, _MOST_KNOTS = 25, 5
# Of the logarithm of the baseline's slope. A few steps of a fit make up for less.
_SLIGHT_CHANGE = 0.2
# A prior standard deviation of 0.3 for a standardised input. With none, a rare level would make
# Cox regression too easy to beat.
_BASELINE_RIDGE = 10.0
# In AIC. Hazard ratios are what readers expect, so accelerated time needs strong evidence.
_EVIDENCE_TO_ACCELERATE = 6.0


@dataclass(frozen=True)
class Survival(Censorable):
    support, demand = (0, inf), "above 0"
    has_events = needs_intercept = True

    @property
    def ratio(self) -> str:
        return "hazard ratio"

    def for_effects(self) -> Likelihood:
        return self if isinstance(self, Hazards) else Hazards()

    def admits(self, y: Array) -> Array:
        return y > 0

    def survival(self, times: Any, risk: Array) -> Array:
        """The chance of no event until then. The two broadcast."""
        return np.exp(self.log_survival(times, self.predictors(risk)))

    def measures(self, outcome: Outcome, prediction: Array, weights: Array) -> dict[str, float]:
        def survival(times: Array) -> Array:
            return self.survival(times, prediction)

        return {
            "concordance": concordance(outcome, prediction, weights, with_error=False)[0],
            "integrated Brier score": integrated_brier_score(outcome, survival, weights),
        }

    def baselines(
        self, x: Array, outcome: Outcome, weights: Array, new: Array
    ) -> dict[str, Prediction]:
        """Cox's coefficients, over the same smooth baseline as a formula's."""
        if not (sides(outcome) == 0).any():
            return {}
        slopes = cox_regression(x, outcome, weights, _BASELINE_RIDGE)
        family, shift = Hazards().with_best_shape(outcome, weights, x @ slopes)
        return {"Cox regression": Prediction(family, shift + new @ slopes)}


@dataclass(frozen=True)
class Hazards(Survival):
    """`log H(t) = s(log t) + risk`, where H is the cumulative hazard (Royston and Parmar, 2002).

    The slope of the spline s runs straight from knot to knot, and stays level beyond them. The
    shape is its logarithm at each knot, so no survival curve can rise.

    Attributes
    ----------
    knots : tuple of float
        Logarithms of times.
    reference : float
        The time at which s is 0, so that `exp(risk)` is the cumulative hazard then.
    """

    knots: tuple[float, ...] = (0.0,)
    reference: float = 1.0

    name = "hazards"
    meaning = "proportional hazards over a smooth baseline"
    law = EXTREME_VALUE_LAW
    most_knots: ClassVar[int] = _MOST_KNOTS

    @property
    def parameters(self) -> tuple[str, ...]:
        return "risk", *(f"log slope at {np.exp(knot):.3g}" for knot in self.knots)

    def start(self, outcome: Outcome, weights: Array) -> Predictors:
        """A constant hazard."""
        waited = outcome.y - (0.0 if outcome.entry is None else outcome.entry)
        events = weights @ (sides(outcome) == 0) or weights.min()
        return log(events / (weights @ waited) * self.reference), *np.zeros(len(self.knots))

    @np.errstate(all="ignore")
    def quantile(self, level: Any, eta: Predictors, dispersion: Any = 1.0) -> Array:
        knots, slopes = np.array(self.knots), np.exp([np.mean(each) for each in eta[1:]])
        heights = self._z(np.exp(knots), (0.0, *np.log(slopes)))
        wanted = self.law.quantile(level) - eta[0]
        piece = np.searchsorted(heights, wanted)
        bends = np.concatenate([[0.0], np.diff(slopes) / np.diff(knots), [0.0]])[piece]
        last = np.maximum(piece - 1, 0)
        rise, slope = wanted - heights[last], slopes[last]
        return np.exp(knots[last] + 2 * rise / (slope + np.sqrt(slope**2 + 2 * bends * rise)))

    def restated(self, other: Self, linked: Array) -> Array | None:
        """With the same median times."""
        if np.abs(np.subtract(self.shape, other.shape)).mean() < _SLIGHT_CHANGE:
            return None
        medians = other.quantile(0.5, (linked, *other.shape))
        medians = medians.clip(np.exp(self.knots[0] - 2), np.exp(self.knots[-1] + 2))
        return (
            linked + other._z(medians, (0.0, *other.shape)) - self._z(medians, (0.0, *self.shape))
        )

    def rivals(self, outcome: Outcome, weights: Array, linked: Array) -> list[Likelihood]:
        """The kind of accelerated time that suits this risk best, if it beats these hazards."""
        if not np.ptp(linked):
            return []
        design = np.vstack([np.ones(len(linked)), linked - linked.mean()])

        def criterion(family: Survival, *start: float) -> float:
            family, line = family.regress(outcome, weights, design, start)
            deviance = weights @ family.losses(outcome, line @ design)
            return float(deviance) + 2 * len(family.shape)

        # The spline's knots must not count against hazards that have no need of them.
        straight = Weibull(shape=(float(np.mean(self.shape)),), reference=self.reference)
        least = min(criterion(family, linked.mean(), 1.0) for family in (self, straight))
        least, best = least - _EVIDENCE_TO_ACCELERATE, []
        for kind in (LogNormal(), LogLogistic()):
            level, shape = kind.start(outcome, weights)
            if (own := criterion(replace(kind, shape=(shape,)), level, 0.0)) < least:
                least, best = own, [kind]
        return [*best]

    def _laid_out(self, outcome: Outcome, weights: Array) -> Self:
        is_event = sides(outcome) == 0
        rows = is_event if is_event.any() else slice(None)
        count = int(np.clip(1 + is_event.sum() // _EVENTS_A_KNOT, 1, self.most_knots))
        shares = np.linspace(0.05, 0.95, count) if count > 1 else [0.5]
        middle, *times = np.quantile(
            outcome.y[rows], [0.5, *shares], weights=weights[rows], method="inverted_cdf"
        )
        knots = tuple(np.log(np.unique(times)).tolist())
        return replace(self, knots=knots, reference=float(f"{middle:.2g}"))

    def _spline(self, y: Array) -> Array:
        cells = np.ascontiguousarray(y, dtype=float).tobytes()
        return _basis(cells, self.knots, self.reference).reshape(2, len(self.knots), *y.shape)

    def _z(self, y: Array, eta: Predictors) -> Array:
        return _combined(self._spline(y)[0], eta[1:]) + eta[0]

    def _z_slope(self, eta: Predictors) -> Any:
        return 1.0

    def _z_shape_slopes(self, y: Array, eta: Predictors) -> Array:
        return self._spline(y)[0] * np.exp(eta[1:]).reshape(len(self.knots), -1)

    def _log_stretch(self, y: Array, eta: Predictors) -> Array:
        return np.log(_combined(self._spline(y)[1], eta[1:]) / y + 1e-300)

    def _stretch_slopes(self, y: Array, eta: Predictors) -> Array:
        parts = self._spline(y)[1] * np.exp(eta[1:]).reshape(len(self.knots), -1)
        return parts / (parts.sum(axis=0) + 1e-300)


def _combined(basis: Array, log_slopes: Predictors) -> Array:
    slopes = np.exp(log_slopes)
    if basis.ndim == 2 and slopes.ndim == 1:
        return slopes @ basis
    return np.sum([slope * part for slope, part in zip(slopes, basis, strict=True)], axis=0)


# A search asks for the same exits and entries thousands of times.
@lru_cache(maxsize=2)
def _basis(times: bytes, knots: tuple[float, ...], reference: float) -> Array:
    """What a slope of 1 at each knot adds to the spline, and to its slope: 2 by knots by times."""
    logs = np.log(np.maximum(np.append(np.frombuffer(times), reference), 1e-300))
    starts, widths = np.array(knots[:-1])[:, None], np.diff(knots)[:, None]
    ramps = np.clip((logs - starts) / widths, 0, 1)
    areas = widths * ramps**2 / 2 + np.maximum(logs - starts - widths, 0)
    heights = -np.diff(np.vstack([logs, areas, 0 * logs]), axis=0)
    slopes = -np.diff(np.vstack([np.ones_like(logs), ramps, 0 * logs]), axis=0)
    return np.array([heights[:, :-1] - heights[:, -1:], slopes[:, :-1]])


@dataclass(frozen=True)
class Weibull(Hazards):
    name, meaning = "weibull", "proportional hazards over a Weibull baseline"
    most_knots = 1


@dataclass(frozen=True)
class LogNormal(LocationScale, Survival):
    """The median time is `exp(-risk)`."""

    name, meaning = "lognormal", "accelerated time, with log-normal times"
    law, ratio_sign = NORMAL_LAW, -1
    is_logarithmic = True

    @property
    def ratio(self) -> str:
        return "time ratio"

    def start(self, outcome: Outcome, weights: Array) -> Predictors:
        location, shape = self._moments(outcome, weights)
        return -location, shape

    def _location(self, linked: Any) -> tuple[Any, Any]:
        return -linked, -1.0


@dataclass(frozen=True)
class LogLogistic(LogNormal):
    name, meaning = "loglogistic", "accelerated time, with log-logistic times"
    law = LOGISTIC_LAW
