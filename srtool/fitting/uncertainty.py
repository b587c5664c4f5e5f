"""How well the rows determine a formula's constants, and anything computed from them.

With `J = Q·R` the weighted Jacobian, the constants' error is `R⁻¹·Qᵀe`. For independent rows `Qᵀe`
has the covariance `σ²·I`, which gives the textbook `σ²(JᵀJ)⁻¹`. Autocorrelation and groups change
only that middle part. The formula's form and its frozen constants are taken as given.

A family enters through the weights, which are divided by its variance, as in Fisher scoring. `σ²`
is then the *dispersion*.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np
from scipy import linalg
from scipy.special import chdtrc, stdtrit

from srtool.fitting.autocorrelation import covariance_of_sums
from srtool.fitting.problem import Problem
from srtool.formula.expression import Ref
from srtool.formula.formula import Formula
from srtool.formula.slopes import slopes
from srtool.likelihoods import NORMAL, Likelihood

RANK_TOLERANCE = 1e-11
# With more groups than this, no one of them pulls the fit enough to need a correction.
MAX_JACKKNIFE_GROUPS = 500
# Counts keep the dispersion of 1 that theory gives them, unless theirs would be this unlikely.
OVERDISPERSED = 0.001


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The free constants' covariance is `root @ root.T`, with `freedom` degrees of freedom.

    A constant is not `determined` if others can make up for any change in it. The errors are
    `robust` if they allow for an order or for groups.
    """

    formula: Formula
    root: np.ndarray
    determined: np.ndarray
    freedom: float
    is_robust: bool = False

    @property
    def standard_errors(self) -> np.ndarray:
        return np.where(self.determined, np.linalg.norm(self.root, axis=1), np.nan)

    def propagate(self, statistic: Callable[[Formula], np.ndarray]) -> np.ndarray:
        """The standard errors of a smooth function of the constants, by the delta method."""
        step = 0.01
        variance = np.zeros_like(statistic(self.formula))
        for direction in self.root.T:
            shift = np.zeros(self.formula.size)
            shift[self.formula.free] = step * direction
            above = statistic(self.formula.with_values(self.formula.values + shift))
            below = statistic(self.formula.with_values(self.formula.values - shift))
            variance += ((above - below) / (2 * step)) ** 2
        return np.sqrt(variance)

    def reach(self, level: float) -> float:
        """How many standard errors an interval at `level` reaches to each side."""
        return float(stdtrit(self.freedom, (1 + level) / 2))


def with_errors(formula: Formula, problem: Problem, order: int | None = None) -> Formula:
    """The formula with a standard error on each free constant that the rows determine."""
    found = uncertainty_on(formula, problem, order)
    errors = dict(zip(formula.free, found.standard_errors, strict=True)) if found else {}
    errors = {index: float(error) for index, error in errors.items() if np.isfinite(error)}
    constants = (replace(c, standard_error=errors.get(i)) for i, c in enumerate(formula.constants))
    return Formula(formula.expression, tuple(constants))


def uncertainty_on(
    formula: Formula, problem: Problem, order: int | None = None
) -> Uncertainty | None:
    x, y, groups = problem.x, problem.y, problem.groups
    if order is None and problem.position is not None:
        x, order = np.column_stack([x, problem.position]), x.shape[1]
    noise = order, groups, problem.counts, problem.family, problem.sigma
    return estimate_uncertainty(formula, x, y, problem.weights, *noise)


def estimate_uncertainty(
    formula: Formula,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    order: int | None = None,
    groups: np.ndarray | None = None,
    counts: np.ndarray | None = None,
    family: Likelihood = NORMAL,
    sigma: np.ndarray | None = None,
) -> Uncertainty | None:
    """None if nothing was fitted, or no rows are left over to show the size of the errors.

    `weights` are those of the fit, at any scale. `order` is the column of `x` along which errors
    are autocorrelated, and rows with one code in `groups` are not independent either. `counts` and
    `sigma` are as in a `Problem`, and already part of `weights`.
    """
    if not formula.free:
        return None
    tallied = is_tallied(y, family, sigma)
    if tallied:
        weights = np.ones(len(y)) if counts is None else counts
        weights = weights if sigma is None else weights / sigma**2
    mean = formula.evaluate(x)
    variance = np.maximum(family.variance(mean), np.finfo(float).tiny)
    root_weights = np.sqrt(1.0 if weights is None else weights) / np.sqrt(variance)
    residual = (y - mean) * root_weights
    jacobian = slopes(formula, x, [Ref(index) for index in formula.free])
    jacobian *= root_weights[:, None]
    jacobian[~np.isfinite(jacobian)] = 0.0
    scales = np.array([np.abs(column).max() or 1.0 for column in jacobian.T])
    jacobian /= scales
    basis, triangle = linalg.qr(jacobian, mode="economic", overwrite_a=True, check_finite=False)
    left, singular, right = np.linalg.svd(triangle)
    rank = int((singular > RANK_TOLERANCE * singular[0]).sum())
    freedom = (len(y) if counts is None else float(counts.sum())) - rank
    if rank == 0 or freedom <= 0 or not np.isfinite(residual).all():
        return None

    # Squares of very large or very small units would overflow.
    unit = np.abs(residual).max() or 1.0
    residual /= unit
    middle = None if order is None else covariance_of_sums(basis, residual, x[:, order])
    if middle is None:
        dispersion = residual @ residual / freedom
        misfit = dispersion * freedom * unit**2 if tallied else inf
        if tallied and (family.name == "binary" or chdtrc(freedom, misfit) > OVERDISPERSED):
            dispersion, freedom = unit**-2, inf
        middle = dispersion * np.eye(basis.shape[1])
    if groups is not None:
        codes = np.unique(groups, return_inverse=True)[1]
        if codes.max() > 0:
            # Few groups cannot show every direction, so they may only widen the errors.
            excess = _root(_between_groups(basis, residual, codes) - middle)
            middle = middle + excess @ excess.T
            freedom = min(freedom, codes.max())

    inverse = right[:rank].T / singular[:rank] * (unit / scales[:, None])
    root = inverse @ _root(left[:, :rank].T @ middle @ left[:, :rank])
    determined = np.linalg.norm(right[rank:], axis=0) < 1e-6
    return Uncertainty(formula, root, determined, freedom, order is not None or groups is not None)


def is_tallied(y: np.ndarray, family: Likelihood, sigma: np.ndarray | None) -> bool:
    """Whether the target counts events, over a denominator of `1 / sigma²` if there is one."""
    if family.name not in ("binary", "count") and (family.name != "proportion" or sigma is None):
        return False
    events = y if sigma is None else y / sigma**2
    return bool(np.allclose(events, events.round(), rtol=1e-9, atol=1e-9))


def _between_groups(basis: np.ndarray, residual: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The jackknife covariance of `Qᵀe` that leaves out one group at a time."""
    sums = np.column_stack([np.bincount(codes, column * residual) for column in basis.T])
    if len(sums) > MAX_JACKKNIFE_GROUPS:
        return sums.T @ sums
    members = np.split(np.argsort(codes), np.cumsum(np.bincount(codes))[:-1])
    for group, rows in enumerate(members):
        rest = np.eye(basis.shape[1]) - basis[rows].T @ basis[rows]
        sums[group] = linalg.pinvh(rest, atol=1e-6) @ sums[group]
    return sums.T @ sums * (1 - 1 / len(sums))


def _root(matrix: np.ndarray) -> np.ndarray:
    """A square root of the positive part of a symmetric matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(values, 0))
