"""The distribution of a new row's target: its quantiles, and the z-score of a measured value.

It comes from the formulas for the spread if there are any, else from the held-out errors, and else
from the family. Quantiles of one distribution cannot cross.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import log
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtri

from srtool.errors import SrtoolError
from srtool.formula.expression import Input, without_offsets
from srtool.formula.formula import Formula
from srtool.likelihoods import Likelihood, Predictors
from srtool.likelihoods.limits import CensoredNormal
from srtool.likelihoods.sinh_arcsinh import SinhArcsinh
from srtool.model.bands import is_new_group, row_band
from srtool.model.estimates import Estimates
from srtool.model.intervals import evened, unevened
from srtool.model.records import Entry, Spread

Array = np.ndarray

_TINY = 1e-300
# Beyond the held-out errors, a tail goes on as a normal one would, out to this z-score.
_FAR = 1e6
# The intervals between whose limits a new group's quantiles are interpolated.
_LEVELS = np.array([0.5, 0.8, 0.9, 0.95, 0.99])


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


def with_new_groups(
    known: Distribution, formula: Formula, estimates: Estimates | None, x: Array, sizes: Array
) -> Distribution:
    """Add the spread between groups, for the encoded rows `x` that are of none that was fitted.

    The scale of held-out errors allows for an unknown offset already.
    """
    if isinstance(known, _OfFamily) and isinstance(family := known.family, CensoredNormal):
        linked, log_precision = known.eta
        between = sum(
            np.mean(np.square(own.values)) * ~np.isin(x[:, own.index], own.keys)
            for own in formula.offsets
        ) / (linked**2 if family.is_logarithmic and family.link != "log" else 1)
        return replace(known, eta=(linked, -np.log(np.exp(-2 * log_precision) + between) / 2))
    if estimates is None or isinstance(known, _Bent) or not estimates.family.estimates_target:
        return known
    if estimates.family.has_classes or not (is_new := is_new_group(estimates, x)).any():
        return known
    limits = [row_band(estimates, x[is_new], level, sizes[is_new]) for level in _LEVELS]
    values = np.vstack([formula.evaluate(x[is_new]), *limits])
    return _NewGroups(known, is_new, np.sort(values, axis=0), estimates.family.support)


class _NewGroups:
    """For the rows that `is_new`, the curve and the limits of their intervals stand at their normal
    scores, with straight lines between and beyond.
    """

    def __init__(
        self, known: Distribution, is_new: Array, values: Array, support: tuple[float, float]
    ) -> None:
        self.known, self.is_new, self.values, self.support = known, is_new, values, support
        self.scores = np.sort(ndtri((1 + np.r_[0, _LEVELS, -_LEVELS]) / 2))

    def quantile(self, level: float) -> Array:
        found, score = self.known.quantile(level), ndtri(level)
        start, value, slope = self._line(score > self.scores[1:-1, None])
        found[self.is_new] = np.clip(value + slope * (score - start), *self.support)
        return found

    def normal_score(self, y: Array) -> Array:
        found, own = self.known.normal_score(y), y[self.is_new]
        start, value, slope = self._line(own > self.values[1:-1])
        found[self.is_new] = start + (own - value) / slope
        return found

    def _line(self, is_past: Array) -> tuple[Array, Array, Array]:
        """Each row's line, after the inner knots that it `is_past`: its start, value and slope."""
        n, rows = is_past.sum(axis=0), np.arange(self.values.shape[1])
        slopes = np.diff(self.values, axis=0) / np.diff(self.scores)[:, None]
        return self.scores[n], self.values[n, rows], slopes[n, rows]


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
