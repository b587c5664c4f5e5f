"""A row is an outlier only if no formula explains it.

Errors are a mixture. Most follow Student's t, with tails as heavy as they need, so a long tail is
no fault. The rest are gross errors of any size. The search first sees every row. If its errors then
call for the second kind, or an input has a value far from all others, it runs again without those
rows, and the mixture's likelihood on all rows says which formula stands.
"""

from collections.abc import Callable
from dataclasses import replace
from math import log
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from srtool.fitting.problem import Problem
from srtool.formula.expression import without_guards
from srtool.likelihoods import NORMAL, Outcome
from srtool.search.criterion import code_length
from srtool.search.settings import Found
from srtool.search.tuning import TUNING

Array = np.ndarray

_DEGREES_OF_FREEDOM = np.array([1.0, 2.0, 4.0, 10.0, 100.0])[:, None]
# A gross error's size is spread evenly over this many factors of e, either way.
_RANGE_OF_SIZES = 2 * 40.0
_MOST_SHARE = 0.1
# Dropping a true value biases every mean, so a gross error must be this much the likelier.
_ODDS = 10.0
# In standard deviations by the median: no mixture would call a smaller error gross.
_LEAST_GROSS = 6.0
_ROUNDING = 1e-9
_FEWEST_ROWS, _FITTED_ROWS, _ROUNDS = 12, 5000, 15


class Mixture(NamedTuple):
    """`nats` is minus its log likelihood, and `is_gross` marks the likely gross errors."""

    nats: float
    is_gross: Array


def without_outliers(search: Callable[[Problem], Found], problem: Problem) -> Found:
    found = search(problem)
    # Yes or no cannot be far off, and a family without a dispersion has tails of its own.
    has_tails = found.family.has_dispersion and found.family.support[1] > 1
    if not has_tails or found.stop_reason or "outliers" in TUNING.skipped:
        return found
    far = far_inputs(problem)
    suspects = gross_errors(_errors(found, problem)) | far | _off_a_robust_line(found, problem)
    for _ in range(2):
        kept = np.flatnonzero(~suspects)
        if not suspects.any() or suspects.mean() > _MOST_SHARE or not np.ptp(problem.y[kept]):
            break
        rival = search(problem.take(kept))
        if rival.stop_reason or rival.family.objection(problem.y):
            break
        outliers = gross_errors(_errors(rival, problem))
        is_shorter = _length(rival, problem, far) < _length(found, problem, far)
        if is_shorter and outliers[suspects].any():
            found = replace(rival, outliers=tuple(np.flatnonzero(suspects & outliers).tolist()))
        if (outliers == suspects).all():
            break
        suspects = outliers
    return found


def gross_errors(errors: Array) -> Array:
    """Mark those that no tail of the others could give."""
    sizes = np.abs(errors)
    if len(sizes) < _FEWEST_ROWS or not sizes.max() > _LEAST_GROSS * 1.48 * np.median(sizes):
        return np.zeros(len(sizes), dtype=bool)
    return _mixture(sizes).is_gross


def far_values(values: Array) -> Array:
    """Mark those that lie beyond any tail of the other distinct values."""
    distinct, codes = np.unique(values, return_inverse=True)
    return gross_errors(distinct - np.median(distinct))[codes]


def far_inputs(problem: Problem) -> Array:
    """Mark the rows that have one. A formula can bend to reach them, and then shows no error."""
    far = np.zeros(len(problem.y), dtype=bool)
    for column, values in zip(problem.columns, problem.x.T, strict=True):
        if column.kind in ("number", "time"):
            low, high = np.quantile(values[:: len(values) // _FITTED_ROWS + 1], [0.05, 0.95])
            if np.ptp(values) > _LEAST_GROSS * (high - low):
                far |= far_values(values)
    return far


def _off_a_robust_line(found: Found, problem: Problem) -> Array:
    """A few slips can hide an exact sum, as a formula that bends towards them then fits better."""
    numbers = [k for k, column in enumerate(problem.columns) if column.kind == "number"]
    rows, none = len(problem.y), np.zeros(len(problem.y), dtype=bool)
    if not max(3 * len(numbers), _FEWEST_ROWS) < rows <= _FITTED_ROWS:
        return none
    x = problem.x[:, numbers] - problem.x[:, numbers].mean(axis=0)
    design = np.column_stack([np.ones(rows), x / (np.abs(x).max(axis=0) + 1e-300)])
    y, weights = problem.y / _unit(problem), np.ones(rows)
    for _ in range(_ROUNDS):  # of least absolute deviations
        weighted = design.T * weights
        slopes = np.linalg.solve(weighted @ design + 1e-9 * np.eye(len(design.T)), weighted @ y)
        sizes = np.maximum(np.abs(y - design @ slopes), _ROUNDING)
        weights = 1 / np.maximum(sizes / np.median(sizes), 1.0)
    own = _errors(replace(found, family=NORMAL), problem)
    return gross_errors(sizes) if np.median(sizes) < np.median(own) / 2 else none


def _unit(problem: Problem) -> float:
    return float(np.median(np.abs(problem.y[problem.y != 0]))) if problem.y.any() else 1.0


def _errors(found: Found, problem: Problem) -> Array:
    """The roots of the chosen formula's deviances. Rounding sets their floor."""
    formula, family = found.front[found.chosen].formula, found.family
    unit = _unit(problem)
    mean = formula.evaluate(problem.x, without_guards(formula.expression)) / unit
    losses = family.losses(Outcome(problem.y / unit), mean) * problem.outcome.precision
    return np.clip(np.sqrt(losses), _ROUNDING * np.sqrt(np.mean(problem.outcome.precision)), 1e100)


def _length(found: Found, problem: Problem, far: Array) -> float:
    """On the scale of the target itself, so that two families compare.

    A `far` input may itself be the slip. Its row's target is then just one of the table's.
    """
    formula = found.front[found.chosen].formula
    errors = _errors(replace(found, family=NORMAL), problem)
    constants = len(formula.free) * log(len(errors)) / 2
    deviations = np.abs(problem.y - np.median(problem.y)) / _unit(problem)
    wider = max(float(np.median(deviations) / np.median(errors)), 1.0)
    is_slip = far & (errors > deviations)
    nats = _mixture(np.where(is_slip, deviations / wider, errors)).nats + is_slip.sum() * log(wider)
    return nats + constants + code_length(formula, problem)


def _mixture(sizes: Array) -> Mixture:
    """The likeliest, by expectation–maximisation for each of a few degrees of freedom."""
    nu, some = _DEGREES_OF_FREEDOM, sizes[:: len(sizes) // _FITTED_ROWS + 1]
    scale = np.full(nu.shape, 1.48 * np.quantile(some, 0.5) or sizes.mean())
    share = np.full(nu.shape, 1 / len(sizes))

    def log_densities(sizes: Array) -> tuple[Array, Array]:
        height = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.sqrt(np.pi * nu) * scale)
        usual = height - (nu + 1) / 2 * np.log1p((sizes / scale) ** 2 / nu)
        gross = -np.log(_RANGE_OF_SIZES * np.maximum(sizes, scale))
        return usual + np.log1p(-share), gross + np.log(share)

    for _ in range(_ROUNDS):
        usual, gross = log_densities(some)
        chances = np.exp(usual - np.logaddexp(usual, gross))
        squares = chances * (nu + 1) / (1 + nu * (scale / np.maximum(some, 1e-150)) ** 2)
        scale = scale * np.sqrt(squares.sum(axis=1) / chances.sum(axis=1))[:, None]
        share = np.clip(1 - chances.mean(axis=1), 1 / len(sizes), _MOST_SHARE)[:, None]
    usual, gross = log_densities(sizes)
    nats = -np.logaddexp(usual, gross).sum(axis=1)
    best = nats.argmin()
    return Mixture(float(nats[best]), gross[best] > usual[best] + log(_ODDS))
