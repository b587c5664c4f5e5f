"""How well the rows determine a fit's constants.

Where the constants' information is the identity, their error is the score, whose covariance for
independent rows is `φ·I`. Rows that depend on each other change only that middle part.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from srtool.inference.arrow import RIDGE, Arrow, diagonals, outer
from srtool.inference.dependence import between_clusters, series_covariance, series_of
from srtool.inference.rows import finite

if TYPE_CHECKING:
    from srtool.inference.result import Fit

Array = np.ndarray

# A singular value of the slopes below this share of the largest is rounding.
_RANK_TOLERANCE = 1e-11
# Treating all groups and predictors together costs the rows times the square of their slopes.
_MOST_JOINT_WORK = 5e8
# Stands for the standard error of a constant that moves nothing.
_ENDLESS = 1e50
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Covariance:
    """Each group's constants have the covariance `root @ root.T`, for its entry in `roots`. That is
    an estimate on `df` degrees of freedom.

    If it `is_robust`, it allows for dependent rows, and the roots give the covariance between
    groups too. At a dispersion of 1, `firm` are the roots in the directions that the rows
    determine, and `loose` those in the others, which only a ridge keeps finite.
    """

    roots: Array
    df: float
    firm: Array
    loose: Array
    is_robust: bool = False

    def determines(self, slopes: Array) -> Array:
        """For each group, whether the rows determine a quantity that has these slopes."""
        firm, loose = (np.einsum("gi,gir->gr", slopes, root) for root in (self.firm, self.loose))
        return np.linalg.norm(loose, axis=1) <= np.linalg.norm(firm, axis=1)

    @property
    def determined(self) -> Array:
        """Groups by constants."""
        return np.linalg.norm(self.loose, axis=2) <= np.linalg.norm(self.firm, axis=2)


@np.errstate(all="ignore")
def covariance_of(fit: "Fit") -> Covariance:
    objective = fit.objective
    count = objective.shared.sum() + objective.varies.sum() * len(fit.rows)
    work = (count * len(fit.rows.parts)) ** 2 * max(count, len(fit.rows.counts))
    is_small = work <= _MOST_JOINT_WORK or len(fit.rows) == len(fit.rows.parts) == 1
    is_joint = fit.mixed is None and count > 0 and is_small
    return _jointly(fit) if is_joint else _by_group(fit)


def _by_group(fit: "Fit") -> Covariance:
    objective, values, bare = fit.objective, fit.values, fit.arrow.covariance
    damped = Arrow(objective, values, *objective.linearise(values), 1e-10, 1e-10).covariance
    idle = np.eye(values.shape[1]) * ((diagonals(bare) == 0) & fit.rows.free)[:, None]
    # A variance that a slight damping cuts thirtyfold hangs on the ridge.
    loose = np.concatenate([root_of((bare - damped) * 30 / 29), idle * _ENDLESS], axis=2)
    covariance = bare * np.nan_to_num(fit.dispersion)
    covariance += fit.mixed.added_covariance(fit.arrow) if fit.mixed else 0
    df = np.inf if fit.known_dispersion else fit.residual_df
    return Covariance(root_of(covariance), df, root_of(bare), loose)


def _jointly(fit: "Fit") -> Covariance:
    objective, rows = fit.objective, fit.rows
    slopes, score, information = rows.derivatives(fit.values)
    # Where each group's constants stand among all. Frozen ones share a last place, which is idle.
    shared, own = int(objective.shared.sum()), int(objective.varies.sum())
    size = shared + own * len(rows)
    places = np.full(fit.values.shape, size)
    places[:, objective.shared] = np.arange(shared)
    places[:, objective.varies] = np.arange(shared, size).reshape(len(rows), own)
    precision = np.zeros(size + 1)
    precision[places] = objective.prior_precision

    def in_basis(basis: Array, among: Any = slice(None)) -> Array:
        """Predictors by the basis's columns by rows: the slopes along those columns."""
        groups = member[among]
        found = np.empty((len(slopes), basis.shape[1], len(groups)))
        edges = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
        for part, slope, (_, used) in zip(found, slopes, rows.parts, strict=True):
            slope = slope[:, among]
            for start, end in pairwise(edges):
                part[:, start:end] = basis[places[groups[start], used]].T @ slope[:, start:end]
        return found

    def gram_of(basis: Array, among: Any) -> Array:
        some, weights = in_basis(basis, among), information[: len(slopes), : len(slopes), among]
        return (some @ np.einsum("pqn,qkn->pkn", weights, some).mT).sum(axis=0)

    def diagonalised(basis: Array) -> tuple[Array, Array]:
        gram = sum((gram_of(basis, among) for among in blocks), basis.T * precision @ basis)
        values, vectors = np.linalg.eigh(finite(gram))
        return values, basis @ vectors

    member = np.repeat(np.arange(len(rows)), rows.sizes)
    blocks = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(member), _ROWS_AT_ONCE)]
    squares = precision.copy()
    for p, (slope, (_, used)) in enumerate(zip(slopes, rows.parts, strict=True)):
        for place, own_slope in zip(places.T[used], slope, strict=True):
            np.add.at(squares, place, finite(rows.sums(own_slope**2 * abs(information[p, p]))))
    scales = np.where(squares > 0, squares**-0.5, _ENDLESS)
    # The information squares the slopes' condition number. A second pass wins those digits back.
    values, basis = diagonalised(np.eye(size + 1, size) * scales[:, None])
    values, basis = diagonalised(basis / np.sqrt(np.abs(values) + RIDGE))
    is_firm = values > _RANK_TOLERANCE**2 / RIDGE
    firm, loose = basis[:, is_firm] / np.sqrt(values[is_firm]), basis[:, ~is_firm]

    spare, dispersion = fit.residual_df + loose.shape[1], fit.known_dispersion
    df = np.inf if dispersion else spare
    dispersion = dispersion or (fit.pearson / spare if spare > 0 else 0.0)
    middle, is_robust = dispersion * np.eye(firm.shape[1]), False
    problem, clusters = rows.problem, rows.problem.groups
    is_noisy = dispersion > 1e3 * rows.rounding and is_firm.any() and fit.given_dispersion is None
    if is_noisy and (series := series_of(problem, fit.order, rows.sizes, fit.residuals)):
        first = in_basis(firm)[0] * np.sqrt(np.maximum(information[0, 0], 0))
        if found := series_covariance(first, fit.residuals, *series):
            middle = middle + found[0] - dispersion * first @ first.T
            df, is_robust = min(df, found[1]), True
    # A group's own constants already absorb what its rows have in common.
    if is_noisy and clusters is not None and (clusters != clusters[rows.starts][member]).any():
        scores = np.einsum("pkn,pn->kn", in_basis(firm), score[: len(slopes)])
        between, count = between_clusters(scores, clusters, partial(gram_of, firm))
        # Few clusters cannot show every direction, so they may only widen the errors.
        excess = _positive_root(between - middle)
        middle, df, is_robust = middle + excess @ excess.T, min(df, count - 1), True
    roots = firm @ _positive_root(middle)
    return Covariance(roots[places], df, firm[places], loose[places], is_robust)


def root_of(covariance: Array) -> Array:
    """A square root of each matrix, whatever the units of its rows."""
    scales = np.sqrt(np.maximum(diagonals(covariance), 0))
    with np.errstate(all="ignore"):
        scaled = np.nan_to_num(covariance / outer(scales, scales), posinf=0, neginf=0)
    return scales[..., :, None] * _positive_root(scaled)


def _positive_root(matrices: Array) -> Array:
    """A square root of the positive part of each symmetric matrix."""
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices))
    return vectors * np.sqrt(np.maximum(values, 0))[..., None, :]
