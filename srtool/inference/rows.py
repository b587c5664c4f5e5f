"""A model's predictors on groups of rows, each group with its own values of the constants."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.formula import Formula
from srtool.inference.predictors import Predictor, parts_of

Array = np.ndarray


class Derivatives(NamedTuple):
    """Each predictor's `slopes` in its own constants, as constants by rows, and the likelihood's
    weighted `score` and `information` in the predictors.
    """

    slopes: list[Array]
    score: Array
    information: Array


class GroupRows:
    """`problem` is sorted by group, and the groups have `sizes` rows. `values` are groups by
    constants. Parameters that have no predictor are held at the shape of the problem's family.
    """

    def __init__(
        self, predictors: Sequence[Formula | Predictor], problem: Problem, sizes: Array
    ) -> None:
        self.predictors, self.problem, self.sizes = tuple(predictors), problem, sizes
        self.starts = np.cumsum(sizes) - sizes
        self.constants = [constant for each in predictors for constant in each.constants]
        self.free = np.array([not constant.frozen for constant in self.constants], dtype=bool)
        self.parts = list(parts_of(predictors, problem.family.link))
        self.outcome = problem.outcome
        self.counts = np.ones(len(problem.y)) if problem.counts is None else problem.counts
        # Not rescaled, so that with true error bars the loss is χ².
        self.weights = self.counts * self.outcome.precision
        self._held = problem.family.shape[len(self.parts) - 1 :]
        # Optima are compared by the ratios of their losses, which must then be positive.
        self._least = problem.family.least_deviance(self.outcome) if self._held else 0.0
        self._is_balanced = sizes.min() == sizes.max()

    @classmethod
    def whole(cls, form: Formula, problem: Problem, copies: int = 1) -> "GroupRows":
        """All rows as one group; in several `copies`, to descend from several starts at once."""
        return cls([form], problem, np.array([len(problem.y)])).repeated(copies)

    def repeated(self, copies: int) -> "GroupRows":
        """All the groups, so many times over."""
        if copies == 1:
            return self
        rows = np.tile(np.arange(len(self.counts)), copies)
        return GroupRows(self.predictors, self.problem.take(rows), np.tile(self.sizes, copies))

    @property
    def form(self) -> Formula:
        assert isinstance(self.predictors[0], Formula)
        return self.predictors[0]

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def rounding(self) -> float:
        """A dispersion below this is only rounding."""
        y, family = self.problem.y, self.problem.family
        if not family.has_dispersion:
            return 1e-14
        size = np.mean(self.weights * y * y) / max(float(family.variance(y.mean())), 1e-300)
        return (1e-24 if family.is_quadratic else 1e-14) * float(size) + 1e-300

    def of_group(self, group: int) -> Problem:
        return self.problem.take(self.starts[group] + np.arange(self.sizes[group]))

    def only(self, kept: Array) -> "GroupRows":
        """The groups that are marked."""
        rows = np.flatnonzero(np.repeat(kept, self.sizes))
        return GroupRows(self.predictors, self.problem.take(rows), self.sizes[kept])

    def with_problem(self, **changes: Any) -> "GroupRows":
        return GroupRows(self.predictors, replace(self.problem, **changes), self.sizes)

    def sums(self, cells: Array) -> Array:
        """Over each group's rows, which are the last axis."""
        return np.add.reduceat(cells, self.starts, axis=-1)

    @np.errstate(all="ignore")
    def eta(self, values: Array) -> list[Any]:
        """Each parameter of the likelihood, on its link's scale."""
        x, own = self.problem.x, self._by_row(values)
        found = [predictor.evaluate(x, own[used]) for predictor, used in self.parts]
        return [found[0] + np.zeros(len(x)), *found[1:], *self._held]

    def mean(self, values: Array) -> Array:
        return self.problem.family.mean(self.eta(values))

    @np.errstate(all="ignore")
    def losses(self, values: Array) -> Array:
        """Each group's deviance: infinite where a predictor has no value."""
        deviance = self.problem.family.deviance(self.outcome, self.eta(values))
        return self.sums(self.weights * (deviance - self._least))

    @np.errstate(all="ignore")
    def residuals(self, values: Array) -> Array:
        """Pearson's, times the root of each row's count."""
        family, eta = self.problem.family, self.eta(values)
        if factors := family.factored_information(eta):
            weights = (factors[0][0] - factors[1][0] ** 2) * self.weights
            score = family.score(self.outcome, eta)[0] * self.weights
        else:
            (score, *_), ((weights, *_), *_) = self._in_predictors(eta)
        return np.where(weights > 0, score / np.sqrt(weights), 0.0)

    def pearson(self, values: Array) -> float:
        return float(np.sum(self.residuals(values) ** 2))

    def _linearised(self, values: Array) -> tuple[list[Any], list[Array]]:
        x, own = self.problem.x, self._by_row(values)
        found = [predictor.linearise(x, own[used]) for predictor, used in self.parts]
        eta = [found[0][0] + np.zeros(len(x)), *(value for value, _ in found[1:]), *self._held]
        return eta, [finite(slope) for _, slope in found]

    @np.errstate(all="ignore")
    def derivatives(self, values: Array) -> Derivatives:
        eta, slopes = self._linearised(values)
        return Derivatives(slopes, *self._in_predictors(eta))

    def _in_predictors(self, eta: list[Any]) -> tuple[Array, Array]:
        family = self.problem.family
        if family.is_quadratic and family.link == "identity":
            return (self.weights * (self.outcome.y - eta[0]))[None], self.weights[None, None]
        if len(self.parts) == 1:
            response, weights = family.working(self.outcome, eta[0])
            weights = weights * self.weights
            return ((response - eta[0]) * weights)[None], weights[None, None]
        score, information = family.score(self.outcome, eta), family.information(self.outcome, eta)
        return score * self.weights, information * self.weights

    @np.errstate(all="ignore")
    def linearise(self, values: Array) -> tuple[Array, Array]:
        """Each group's information `JᵀWJ`, and its score. Both are 0 for a frozen constant."""
        (eta, slopes), family, size = self._linearised(values), self.problem.family, len(self.free)
        gram, pull = np.zeros((len(self), size, size)), np.zeros((len(self), size))
        if factors := family.factored_information(eta):
            score, joint = (
                family.score(self.outcome, eta) * self.weights,
                np.zeros((size, len(eta[0]))),
            )
            for (_, own), slope, diagonal, vector in zip(self.parts, slopes, *factors, strict=True):
                gram[:, own[:, None], own] += self._products(
                    slope * (diagonal * self.weights), slope
                )
                joint[own] += slope * (vector * np.sqrt(self.weights))
            gram -= self._products(joint, joint)
        else:
            score, information = self._in_predictors(eta)
            for p, (_, own) in enumerate(self.parts):
                for q, (_, other) in enumerate(self.parts[: p + 1]):
                    block = self._products(slopes[p] * information[p, q], slopes[q])
                    gram[:, own[:, None], other] += block
                    if q < p:
                        gram[:, other[:, None], own] += block.mT
        for (_, own), slope, each in zip(self.parts, slopes, score, strict=False):
            pull[:, own] += self._products(slope, each[None])[:, :, 0]
        if not self.free.all():
            gram, pull = gram * np.outer(self.free, self.free), pull * self.free
        if not np.isfinite(gram.sum() + pull.sum()):
            unsound = ~np.isfinite(gram.sum(axis=(1, 2)) + pull.sum(axis=1))
            gram[unsound], pull[unsound] = 0.0, 0.0
        return gram, pull

    def _products(self, first: Array, second: Array) -> Array:
        if self._is_balanced:
            shape = len(self), self.sizes[0]
            left, right = (part.reshape(len(part), *shape) for part in (first, second))
            return left.transpose(1, 0, 2) @ right.transpose(1, 2, 0)
        sums = np.array([self.sums(row * second) for row in first])
        return sums.reshape(len(first), len(second), len(self)).transpose(2, 0, 1)

    def _by_row(self, values: Array) -> Array:
        return values[0] if len(self) == 1 else np.repeat(values.T, self.sizes, axis=1)


def finite(numbers: Array) -> Array:
    """With 0 for any other: a slope at the very edge of a domain says nothing of the way to go."""
    is_finite = np.isfinite(numbers)
    return numbers if is_finite.all() else np.where(is_finite, numbers, 0.0)
