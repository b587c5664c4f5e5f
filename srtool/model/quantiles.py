"""The distribution of a new row's target: its quantiles, and the z-score of a measured value.

It comes from the formulas for the spread if there are any, else from the held-out errors, and else
from the family. Quantiles of one distribution cannot cross.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtri

from srtool.errors import SrtoolError
from srtool.formula.expression import Input, without_offsets
from srtool.formula.formula import Formula
from srtool.likelihoods import Likelihood, Predictors
from srtool.likelihoods.sinh_arcsinh import SinhArcsinh
from srtool.model.intervals import evened, unevened
from srtool.model.records import Entry, Spread

Array = np.ndarray

_TINY = 1e-300
# Beyond the held-out errors, a tail goes on as a normal one would, out to this z-score.
_FAR = 1e6


class Distribution(Protocol):
    """Of some rows' targets, on the formula's scale."""

    def quantile(self, level: float) -> Array: ...

    def normal_score(self, y: Array) -> Array: ...


def distribution_of(
    entry: Entry, family: Likelihood, evaluate: Callable[[Formula], Array], denominators: Array
) -> Distribution:
    """`evaluate` gives a formula's value on the rows."""
    formula, centiles, spread = entry.formula, entry.centiles, entry.spread
    if centiles is not None:
        mean = evaluate(formula.with_expression(without_offsets(formula.expression)))
        log_sd = np.log(np.maximum(evaluate(centiles.sd), _TINY))
        shape = evaluate(centiles.skew), log(centiles.shoulders), centiles.tails
        return _Bent((mean, log_sd, *shape))
    mean, sizes = evaluate(formula), np.maximum(denominators, _TINY)
    if spread is not None and not family.has_classes:
        scale = evaluate(spread.scale) / (np.sqrt(sizes) if spread.per_denominator else 1)
        return _HeldOut(spread, mean, scale)
    if family.has_dispersion and entry.dispersion is None:
        raise SrtoolError("quantiles need the size of the errors, which this model does not hold")
    dispersion = max(entry.dispersion, _TINY) if entry.dispersion is not None else 1.0
    step = (family.is_whole or family.has_classes) / sizes
    return _OfFamily(family, family.predictors(mean), dispersion / sizes, step)


@dataclass(frozen=True)
class _Bent:
    eta: Predictors

    def quantile(self, level: float) -> Array:
        return SinhArcsinh().quantile(level, self.eta)

    def normal_score(self, y: Array) -> Array:
        return SinhArcsinh().normal_score(y, self.eta)


@dataclass(frozen=True)
class _OfFamily:
    """A whole number, whose neighbour is a `step` below, is scored at the middle of its chance."""

    family: Likelihood
    eta: Predictors
    dispersion: Array
    step: Array

    def quantile(self, level: float) -> Array:
        return self.family.quantile(level, self.eta, self.dispersion)

    def normal_score(self, y: Array) -> Array:
        if self.family.is_quadratic:  # a chance would round to 1 beyond a score of 8
            return (y - self.family.mean(self.eta)) / np.sqrt(self.dispersion)
        below, up_to = (self.family.cdf(v, self.eta, self.dispersion) for v in (y - self.step, y))
        below = np.where(y - self.step < self.family.support[0], 0.0, below)
        return ndtri(np.clip((below + up_to) / 2, 1e-16, 1 - 1e-16)) + 0 * y


class _HeldOut:
    """Each held-out error stands at the normal score of its rank, with straight lines between."""

    def __init__(self, spread: Spread, mean: Array, scale: Array) -> None:
        self.spread, self.scale, self.centre = spread, scale, _evened(evened, mean, spread)
        errors = np.array(spread.errors or spread.quantiles)
        ranks = np.linspace(1, spread.rows, len(errors)) / (spread.rows + 1)
        if not (spread.signed or spread.errors):
            errors, ranks = (
                np.append(-errors[::-1], errors),
                np.append(1 - ranks[::-1], 1 + ranks) / 2,
            )
        scores = ndtri(ranks)
        further = _FAR * np.ptp(errors) / np.ptp(scores)
        self.scores = np.array([scores[0] - _FAR, *scores, scores[-1] + _FAR])
        self.errors = np.array([errors[0] - further, *errors, errors[-1] + further])

    def quantile(self, level: float) -> Array:
        error = np.interp(ndtri(level), self.scores, self.errors)
        values = _evened(unevened, self.centre + error * self.scale, self.spread)
        return values if self.spread.floor is None else np.maximum(values, self.spread.floor)

    def normal_score(self, y: Array) -> Array:
        errors = (_evened(evened, y, self.spread) - self.centre) / self.scale
        return np.interp(errors, self.errors, self.scores)


def _evened(way: Callable[..., Any], values: Array, spread: Spread) -> Array:
    return Formula(way(Input(0), spread.family)).evaluate(values[:, None])
