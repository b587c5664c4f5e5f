"""A multinomial regression that learns its own shrinkage, and shorter ones that imitate it.

The *design* has one column for each constituent, after a first one of ones. The *coefficients* are
columns by classes, and each has a normal prior about 0. The posterior's covariance is
Laplace's approximation.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import log_softmax

from srtool import inference
from srtool.fitting.problem import Problem
from srtool.formula.formula import Constant
from srtool.inference import Linear, Prior, Spec
from srtool.likelihoods import family_named

INTERCEPT_VARIANCE = 25.0
# A group's variance is drawn towards the common one as if by this many coefficients.
PRIOR_COEFFICIENTS = 0.4
# And by this many more for each column a row, since among many some will stand out by chance.
CROWDING = 6.0
ROUNDS = 4
# A fit ends with a step that gains about this much in log likelihood.
LAST_GAIN = 0.05
# An imitation's prior is this much wider: what it imitates has been shrunk already.
LOOSER = 15.0
SHORTER = 0.75


@dataclass(frozen=True, eq=False)
class Regression:
    """`shares` are rows by classes and add up to 1. A coefficient of no variance stays at 0.

    Once it is fitted, `covariance` is that of the free coefficients, in their row-major order.
    """

    design: np.ndarray
    shares: np.ndarray
    weights: np.ndarray
    variances: np.ndarray
    coefficients: np.ndarray
    covariance: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def chances(self) -> np.ndarray:
        return np.exp(log_softmax(self.design @ self.coefficients, axis=1))

    def loss(self, scores: np.ndarray) -> float:
        return -float(self.weights @ (self.shares * log_softmax(scores, axis=1)).sum(axis=1))

    def fitted(self) -> "Regression":
        free, rows = self.variances > 0, len(self.design)
        scores = [
            Linear(self.design[:, own], [Constant(value) for value in values[own].tolist()])
            for own, values in zip(free.T, self.coefficients.T, strict=True)
        ]
        prior = Prior(np.zeros(free.sum()), np.sqrt(self.variances.T[free.T]))
        problem = Problem((), np.empty((rows, 0)), self.shares, self.weights)
        spec = Spec(scores, family_named("classes"), prior=prior)
        found = inference.fit(spec, problem, 50, LAST_GAIN / self.weights.sum())
        coefficients, places = np.zeros(free.shape), np.zeros(free.shape, dtype=int)
        coefficients.T[free.T], places.T[free.T] = found.constants, np.arange(free.sum())
        covariance = found.arrow.own[0][np.ix_(places[free], places[free])]
        return replace(self, coefficients=coefficients, covariance=covariance)

    def left_out_loss(self) -> float:
        """Of each row under a fit without it, by one Newton step. All coefficients must be free."""
        columns, classes = self.variances.shape
        covariance = self.covariance.reshape(columns, classes, columns, classes)
        chances, design = self.chances, self.design
        # The covariance of each row's scores, times its weight.
        half = (
            design @ covariance.reshape(columns, -1) for covariance in covariance.swapaxes(0, 1)
        )
        leverage = np.stack(
            [np.einsum("nj,njl->nl", design, h.reshape(-1, columns, classes)) for h in half], axis=1
        )
        leverage *= self.weights[:, None, None]
        curvature = chances[:, :, None] * (np.eye(classes) - chances[:, None, :])
        pull = leverage @ (chances - self.shares)[:, :, None]
        shift = np.linalg.solve(np.eye(classes) - leverage @ curvature, pull)[:, :, 0]
        return self.loss(design @ self.coefficients + shift)


def shrunk_regression(
    design: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    is_found: np.ndarray,
) -> tuple[Regression, float]:
    """The fit, and its loss on left-out rows. Columns of one of the `groups` share a variance.

    A group's variance is its coefficients' sum of squares over how many of them the rows determine
    (MacKay's rule). Groups that a search has found share one common variance, and the rest another.
    One factor on all variances is then chosen by the loss on left-out rows.
    """
    classes = shares.shape[1]

    def refitted(fit: Regression, variances: np.ndarray) -> Regression:
        by_column = np.append(INTERCEPT_VARIANCE, variances[groups])
        return replace(fit, variances=np.repeat(by_column[:, None], classes, axis=1)).fitted()

    start = np.zeros((design.shape[1], classes))
    others = np.count_nonzero(~is_found[groups])
    variances = np.where(is_found, 0.5, 4 / (8 + others))
    pull = PRIOR_COEFFICIENTS + np.where(is_found, 0, CROWDING * others / len(design))
    tier = is_found.astype(int)
    fit = refitted(Regression(design, shares, weights, start, start), variances)
    for _ in range(ROUNDS * bool(len(groups))):
        left = np.diag(fit.covariance).reshape(start.shape) / fit.variances
        known = np.bincount(groups, (1 - left[1:]).sum(axis=1))
        squares = np.bincount(groups, (fit.coefficients[1:] ** 2).sum(axis=1))
        common = np.bincount(tier, squares)[tier] / np.bincount(tier, known)[tier] + 1e-8
        variances = (squares + pull * common) / (known + pull)
        fit = refitted(fit, variances)

    best, least = fit, fit.left_out_loss()
    for factor in (0.5, 2.0):
        for steps in range(1, 5):
            trial = refitted(best, variances * factor**steps)
            if (loss := trial.left_out_loss()) >= least:
                break
            best, least = trial, loss
    return best, least


def imitations(
    full: Regression, chances: np.ndarray, most_columns: int | None
) -> Iterator[tuple[np.ndarray, float]]:
    """Ever fewer coefficients, fitted to `chances`, and the loss by which each is worse than all.

    Imitating, rather than fitting the classes anew, keeps the choice of coefficients from adding
    any overfit of its own.
    """
    fit = replace(full, shares=chances, variances=full.variances * LOOSER)
    if chances.shape[1] == 2:  # only the difference of two scores matters
        scores = fit.coefficients - fit.coefficients[:, :1]
        fit = replace(fit, coefficients=scores, variances=fit.variances * [0, 2])
    fit = fit.fitted()
    while most_columns and (count := int(fit.variances[1:].any(axis=1).sum())) > most_columns:
        fit = _narrowed(fit, max(int(SHORTER * count), most_columns)).fitted()
    least = fit.loss(fit.design @ fit.coefficients)
    yield fit.coefficients, 0.0
    while count := int(np.count_nonzero(fit.variances[1:])):
        fit = _pruned(fit, count - int(SHORTER * count)).fitted()
        yield fit.coefficients, fit.loss(fit.design @ fit.coefficients) - least


def _narrowed(fit: Regression, columns: int) -> Regression:
    """Keep the columns whose coefficients, taken together, the others could least make up for."""
    free = fit.variances > 0
    owners, values = np.nonzero(free)[0], fit.coefficients[free]
    covariance, worth = fit.covariance, np.full(len(free), -1.0)
    for column in np.unique(owners):
        own = owners == column
        worth[column] = values[own] @ np.linalg.solve(covariance[np.ix_(own, own)], values[own])
    worth[0] = np.inf
    kept = np.isin(np.arange(len(free)), np.argsort(-worth)[: columns + 1])
    return replace(fit, variances=fit.variances * kept[:, None])


def _pruned(fit: Regression, count: int) -> Regression:
    """Drop, one at a time, the coefficient for which the others can best make up."""
    free = fit.variances > 0
    covariance, values = fit.covariance.copy(), fit.coefficients[free]
    droppable = np.nonzero(free)[0] > 0
    kept = np.ones(len(values), dtype=bool)
    for _ in range(count):
        open_ = np.flatnonzero(droppable & kept)
        worst = open_[np.argmin(values[open_] ** 2 / np.diag(covariance)[open_])]
        link = covariance[worst] / covariance[worst, worst]
        values = values - link * values[worst]
        covariance -= np.outer(link, covariance[worst])
        kept[worst] = False
    coefficients, variances = np.zeros((2, *free.shape))
    coefficients[free], variances[free] = values, fit.variances[free] * kept
    return replace(fit, variances=variances, coefficients=coefficients)
