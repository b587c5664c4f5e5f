"""How well the rows determine a fit's constants.

Where the constants' information is the identity, their error is the score, whose covariance for
independent rows is `φ·I`. Rows that depend on each other change only that middle part.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from srtool.inference.arrow import RIDGE, Arrow, diagonals, outer
from srtool.inference.dependence import between_clusters, series_covariance, series_of

if TYPE_CHECKING:
    from srtool.inference.result import Fit

Array = np.ndarray

# A singular value of the slopes below this share of the largest is rounding.
_RANK_TOLERANCE = 1e-11
# The cost of treating all groups' constants together grows with the square of their number.
_MOST_JOINT = 300
# Stands for the standard error of a constant that moves nothing.
_ENDLESS = 1e50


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
    is_joint = fit.mixed is None and count > 0 and (len(fit.rows) == 1 or count <= _MOST_JOINT)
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

    def in_basis(basis: Array) -> list[Array]:
        """Each predictor's slopes along the basis's columns."""
        spans = [slice(a, a + n) for a, n in zip(rows.starts, rows.sizes, strict=True)]
        groups = list(zip(basis[places], spans, strict=True))
        return [
            np.hstack([root[used].T @ slope[:, span] for root, span in groups])
            for slope, (_, used) in zip(slopes, rows.parts, strict=True)
        ]

    def gram_of(parts: list[Array], among: Array | slice = slice(None)) -> Array:
        some = np.array([part[:, among] for part in parts])
        weights = information[: len(parts), : len(parts), among]
        return (some @ np.einsum("pqn,qkn->pnk", weights, some)).sum(axis=0)

    def diagonalised(basis: Array) -> tuple[Array, Array]:
        gram = gram_of(in_basis(basis)) + basis.T * precision @ basis
        values, vectors = np.linalg.eigh(np.nan_to_num(gram))
        return values, basis @ vectors

    squares = np.zeros(size + 1)
    np.add.at(squares, places, np.abs(diagonals(objective.linearise(fit.values)[0])))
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
    series = series_of(problem, fit.order, rows.sizes)
    is_noisy = dispersion > 1e3 * rows.rounding and is_firm.any() and fit.given_dispersion is None
    parts = in_basis(firm) if is_noisy and (series or clusters is not None) else []
    if parts and series:
        first = parts[0] * np.sqrt(np.maximum(information[0, 0], 0))
        if found := series_covariance(first, rows.residuals(fit.values), *series):
            middle = middle + found[0] - dispersion * first @ first.T
            df, is_robust = min(df, found[1]), True
    # A group's own constants already absorb what its rows have in common.
    if (
        parts
        and clusters is not None
        and (clusters != clusters[rows.starts].repeat(rows.sizes)).any()
    ):
        scores = np.einsum("pkn,pn->kn", parts, score[: len(parts)])
        between, count = between_clusters(scores, clusters, lambda among: gram_of(parts, among))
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
