"""Random intercepts: what the rows of one subject, store or site have in common.

Any input whose values repeat may name such groups. Each group's *offset* is its mean residual,
shrunk by the ridge `λ = noise variance / variance between groups`. Whether an input has offsets at
all is judged twice, by the marginal likelihood and by leaving each row out. The first alone would
take uneven noise for shared noise, and the second would trust a few large residuals.
"""

from collections.abc import Iterator, Sequence
from math import log
from typing import NamedTuple

import numpy as np

from srtool.columns import UNSEEN
from srtool.fitting.problem import Problem
from srtool.fitting.response import Response
from srtool.formula.expression import Offset

Array = np.ndarray

# Fewer groups say too little of their variance. A formula can give each a constant instead.
_FEWEST_GROUPS = 5
# Ridges, in units of a row's weight.
_RIDGES = np.geomspace(1e-3, 300, 18)[:, None]
# A table of offsets is long to print, so it must remove this share of the residual variance.
_LEAST_SHARE = 0.01
_SWEEPS = 4
# Without a dispersion, offsets have a standard deviation of at most 5 on the link's scale.
_LEAST_PRECISION = 0.04


class Grouping(NamedTuple):
    """The distinct values of an input, and each row's position among them.

    A blank is a group of its own in `codes`, past the last of the `keys`. Numbers that have
    fractions, or whose frequency follows their size, are measured rather than labels.
    """

    input: int
    keys: Array
    codes: Array
    is_measured: bool


def groupings(problem: Problem, inputs: Sequence[int]) -> Iterator[Grouping]:
    """Those of the inputs whose values repeat."""
    for index in inputs:
        values, column = problem.x[:, index], problem.columns[index]
        is_blank = (values == UNSEEN) & (column.kind == "category")
        keys, codes = np.unique(values[~is_blank], return_inverse=True)
        if _FEWEST_GROUPS <= len(keys) <= 0.9 * len(codes):
            every = len(keys) + np.cumsum(is_blank) - 1
            every[~is_blank] = codes
            is_measured = column.kind != "category" and bool(
                np.any(keys % 1) or has_trend(np.sqrt(np.bincount(codes)))
            )
            yield Grouping(index, keys, every, is_measured)


@np.errstate(all="ignore")
def has_trend(values: Array) -> bool:
    """Whether BIC prefers any short cosine series to a constant: an order selection test."""
    count, mirrored = len(values), np.append(values, values[::-1]) - values[0]
    squares, terms = np.abs(np.fft.rfft(mirrored)[1:]) ** 2, np.arange(1, count // 3 + 1)
    left = np.maximum(1 - squares.cumsum()[terms - 1] / squares.sum(), 0)
    return bool(np.any((count - 1 - terms) * np.log(left) + terms * log(count) < 0))


def price_of_offsets(choices: int, rows: int) -> float:
    """In twice the log likelihood: for the variance, the choice of an input, and the table."""
    return 4 + 2 * log(max(choices, 1)) + _LEAST_SHARE * rows


class SharedNoise:
    """What offsets would gain beside one predictor, in twice the log likelihood."""

    def __init__(self, response: Response, linked: Array) -> None:
        self.response, self.linked = response, linked
        working = response.working(np.empty(0), linked)
        self.residual, self.weights = working.response - linked, working.root_weights**2
        has_dispersion = response.family.has_dispersion
        self._ridges = _RIDGES * (
            self.weights.mean() if has_dispersion else _LEAST_PRECISION / _RIDGES.min()
        )
        self._squares = float(self.weights @ self.residual**2) + 1e-300
        self._deviance = float(response.deviance(linked))

    def gain(
        self, codes: Array, least: float = -np.inf, is_measured: bool = False
    ) -> tuple[float, float]:
        """And the best ridge. A gain that is plainly under `least` is not worked out in full.

        A measurement seldom names groups, so its oddest value, which may hold an outlier, is no
        evidence that it does.
        """
        weights, residual, ridges = self.weights, self.residual, self._ridges
        sizes, sums = np.bincount(codes, weights), np.bincount(codes, weights * residual)
        explained = sums**2 / (sizes + ridges)
        odd = explained.max(axis=1) * is_measured
        marginal = self._gain(self._squares - odd, self._squares - explained.sum(axis=1))
        marginal -= np.log1p(sizes / ridges).sum(axis=1)
        if marginal.max() < least:
            return float(marginal.max()), np.inf
        others = (sums[codes] - weights * residual) / (sizes[codes] - weights + ridges)
        left_out = self._gain(self._deviance, self.response.deviance(self.linked + others))
        best = left_out.argmax()
        if self.response.family.has_dispersion:
            best = max(best, marginal.argmax())
        return float(min(marginal.max(), left_out[best])), float(ridges[best, 0])

    def offsets(self, codes: Array, ridge: float, present: Array) -> Array:
        """One Newton step from the `present` ones, which the predictor holds.

        They are shrunk towards their own mean. Under a link that is not 0, which stays the right
        offset for a new group.
        """
        sizes = np.bincount(codes, self.weights)
        sums = np.bincount(codes, self.weights * self.residual) + sizes * present
        mean = np.sum(sums / (sizes + ridge)) / np.sum(sizes / (sizes + ridge))
        return (sums + ridge * mean) / (sizes + ridge)

    def levels(self, codes: Array) -> Array:
        """Each group's mean residual, in standard deviations of what offsets would make it."""
        sizes = np.bincount(codes, self.weights) + 1e-300
        variances = 1 / sizes + 1 / self.gain(codes)[1]
        means = np.bincount(codes, self.weights * self.residual) / sizes
        return (means - np.average(means, weights=1 / variances)) / np.sqrt(variances)

    def _gain(self, before: float, after: Array) -> Array:
        if not self.response.family.has_dispersion:
            return before - after
        return len(self.linked) * np.log(before / np.maximum(after, 1e-9 * before))


def fit_offsets(
    response: Response, linked: Array, offered: Sequence[Grouping], price: float = -np.inf
) -> list[Offset]:
    """Those that earn their price beside a predictor: by forward selection and backfitting."""
    fitted: dict[int, Array] = {}
    ridges: dict[int, float] = {}

    def beside_the_fitted() -> SharedNoise:
        return SharedNoise(response, linked + sum(v[offered[k].codes] for k, v in fitted.items()))

    hopeful = list(range(len(offered)))
    while hopeful:
        noise = beside_the_fitted()
        gains = {k: noise.gain(offered[k].codes, price, offered[k].is_measured) for k in hopeful}
        hopeful = sorted((k for k in hopeful if gains[k][0] > price), key=gains.__getitem__)
        if hopeful:
            best = hopeful.pop()
            fitted[best], ridges[best] = np.zeros(offered[best].codes.max() + 1), gains[best][1]
            for k in [*fitted][::-1] * _SWEEPS:
                fitted[k] = beside_the_fitted().offsets(offered[k].codes, ridges[k], fitted[k])
    tables = ((offered[k], values.tolist()) for k, values in fitted.items())
    return [
        Offset(index, tuple(keys.tolist()), tuple(values[: len(keys)]))
        for (index, keys, *_), values in tables
    ]
