"""A linear formula's errors over the horizon, from many origins, as a predictor for the one fit.

Run forward, a linear formula takes each of its own errors in as if it were a value. So with `e` the
one-step errors after an origin, and `ψ` the formula's response to an impulse, the error `h` steps
ahead is `Σ ψ[j] e[h - j]`. That is one matrix product for all origins, with no recursion.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from scipy.linalg import solve_triangular

from srtool.columns import Column
from srtool.fitting.problem import Problem
from srtool.forecasting.terms import Feature, Term, intercept
from srtool.formula.expression import Input
from srtool.formula.formula import Constant, Formula
from srtool.inference import Fit, Prior, Spec, fit
from srtool.model.forecasting.panel import Panel

Array = np.ndarray

# The steps that are scored are evenly spaced in their logarithm, so the near ones count for more.
_STEPS = 8
# The errors h steps ahead of h neighbouring origins overlap, and count as one. Each scored step
# repeats much of the others, and so counts for this share.
_SHARE = 0.4


class Origins:
    """The origins of one series, whose gaps are filled, and what each knew of the steps ahead."""

    def __init__(
        self,
        series: Panel,
        is_seen: Array,
        horizon: int,
        first: int,
        cells: int,
        keeps: bool = True,
    ) -> None:
        self.series, self.horizon, self._keeps = series, horizon, keeps
        origins = first + np.flatnonzero(is_seen[first:])
        if len(origins) > (most := max(cells // horizon, 200)):
            origins = np.sort(np.random.default_rng(0).choice(origins, most, replace=False))
        self.origins, self.age = origins, min(4 * len(is_seen) // 5, 5000)
        places = origins[:, None] + np.arange(horizon)
        self.is_seen = np.pad(is_seen, (0, horizon))[places]
        changes = np.diff(series.y, prepend=series.y[0])
        self.changes, self.unit = changes.take(places, mode="clip"), float(changes.std())
        self.steps = np.unique(np.geomspace(1, horizon, _STEPS).round().astype(int)) - 1
        # Series change their ways, so an origin's weight rises with its place.
        recency, shares = origins / origins.mean(), _SHARE / (self.steps + 1)
        self.importance = self.is_seen[:, self.steps] * np.outer(recency, shares)
        self._features: dict[Feature, Array] = {}

    def values(self, feature: Feature) -> Array:
        """Origins by steps, and 0 where there is no target to compare with."""
        if (found := self._features.get(feature)) is None:
            column = Column(feature.source, filters=feature.filters)
            found = self.series.ahead(column, self.origins, self.horizon)
            if feature.node != Input(0):
                found = Formula(feature.node).evaluate(found.reshape(-1, 1)).reshape(found.shape)
            found = found * self.is_seen
            if self._keeps:
                self._features[feature] = found
        return found


@cache
def _response(feature: Feature, horizon: int, age: int) -> Array:
    """The feature at each step from an impulse in the series, if that is its source."""
    impulse = np.eye(1, age + horizon, age)[0]
    panel = Panel("", {"": impulse}, np.arange(age + horizon), np.zeros(age + horizon, int))
    return panel.column("", feature.filters)[age:].copy()


@dataclass(frozen=True, eq=False)
class Errors:
    """The weighted errors of these terms."""

    origins: Origins
    terms: Sequence[Term]
    # A fit asks for the errors and then for their slopes, at the same constants.
    _latest: dict[bytes, tuple[Array, Array]] = field(default_factory=dict, init=False)

    @cached_property
    def features(self) -> list[Feature]:
        return features_of(self.terms, self.origins.series.target)

    def coefficients(self, values: Array) -> tuple[Array, Array]:
        """Of the features, and their slopes as constants by features."""
        weights, (own, other) = self._products
        factors = np.append(values, 1.0)
        slopes = np.zeros((len(factors), len(own)))
        slopes[own, np.arange(len(own))] = factors[other]
        slopes[other, np.arange(len(own))] = factors[own]
        return (factors[own] * factors[other]) @ weights, slopes[:-1] @ weights

    def errors(self, values: Array) -> Array:
        """Origins by scored steps."""
        single, carried = self._carried(self.coefficients(values)[0])
        return single @ carried[:, self.origins.steps]

    def slopes(self, values: Array) -> tuple[Array, Array]:
        """The errors, and the forecasts' slopes as constants by origins by scored steps."""
        coefficients, of_coefficients = self.coefficients(values)
        single, carried = self._carried(coefficients)
        errors, scored = single @ carried, carried[:, self.origins.steps]
        # A feature is itself off by its response to the errors so far.
        echoes = _toeplitz(self._responses @ carried, self.origins.steps)
        slopes = errors @ -echoes
        for row, cells in zip(slopes, self._design, strict=True):
            row += cells @ scored
        return errors[:, self.origins.steps], np.tensordot(of_coefficients, slopes, 1)

    def sizes(self, errors: Array) -> Array:
        """The mean absolute error at each scored step."""
        weights = self.origins.importance
        sizes = (np.abs(errors) * weights).sum(axis=0) / (weights.sum(axis=0) + 1e-300)
        return np.maximum(sizes, 1e-9 * self.origins.unit + 1e-150)

    def roots(self, values: Array) -> Array:
        """The roots of Huber's weights, for errors whose size differs by step."""
        errors = self.errors(values)
        sizes = self.sizes(errors)
        return np.sqrt(self.origins.importance / np.maximum(np.abs(errors) / sizes, 1)) / sizes

    def fitted(self, values: Array, rounds: int = 1) -> Array:
        """The constants, from these starting values. Each round renews the weights."""
        sds = np.array([term.sd for term in self.terms])
        for _ in range(rounds * sds.any()):
            values, before = self._fit(values, 4).values[0], values
            if (np.abs(values - before) < 0.05 * sds).all():
                break
        return values

    def occam(self, values: Array) -> float:
        """The nats that state the constants. A mean that centres terms has Schwarz's price."""
        nats = any(term.is_centred for term in self.terms) * np.log(len(self.origins.origins)) / 2
        if any(term.sd for term in self.terms):
            found = self._fit(values, 0)
            nats += found.log_likelihood - found.log_evidence
        return float(nats)

    def _fit(self, values: Array, steps: int) -> Fit:
        prior = Prior(*np.array([(term.mean, term.sd) for term in self.terms]).T)
        predictor = _Predictor(self, self.roots(values), [Constant(v) for v in values])
        zeros = np.zeros(predictor.roots.size)
        problem = Problem((), np.empty((len(zeros), 0)), zeros)
        return fit(Spec(predictor, prior=prior, dispersion=1.0), problem, steps, 1e-3)

    def _carried(self, coefficients: Array) -> tuple[Array, Array]:
        """The one-step errors, and the matrix that carries each on to the later steps."""
        origins, key = self.origins, coefficients.tobytes()
        if key in self._latest:
            return self._latest[key]
        single = origins.changes * origins.is_seen
        for k in np.flatnonzero(coefficients):
            single -= coefficients[k] * self._design[k]
        feedback = -coefficients @ self._responses
        feedback[0], feedback[1:2] = 1.0, feedback[1:2] - 1
        steps = np.arange(origins.horizon)
        response = solve_triangular(_toeplitz(feedback, steps), steps == 0, "T", check_finite=False)
        self._latest.clear()
        self._latest[key] = single, _toeplitz(response, steps)
        return self._latest[key]

    @cached_property
    def _design(self) -> list[Array]:
        """Not stacked, since the candidates' features would be copied for every test."""
        return [self.origins.values(feature) for feature in self.features]

    @cached_property
    def _responses(self) -> Array:
        origins, found = self.origins, np.zeros((len(self.features), self.origins.horizon))
        # Series of about one length share their responses.
        age = int(1.2 ** round(np.log(origins.age) / np.log(1.2)))
        for row, feature in zip(found, self.features, strict=True):
            if feature.source == origins.series.target and feature.filters:
                row[:] = _response(feature._replace(source=""), origins.horizon, age)
        return found

    @cached_property
    def _products(self) -> tuple[Array, Array]:
        """Each part's weights on the features, and the positions of its two constants."""
        named = {term.name: k for k, term in enumerate(self.terms)} | {None: len(self.terms)}
        places = {feature: k for k, feature in enumerate(self.features)}
        parts = [(k, p) for k, t in enumerate(self.terms) for p in t.parts if p.times in named]
        weights = np.zeros((len(parts), len(places)))
        for row, (k, part) in zip(weights, parts, strict=True):
            term, place = self.terms[k], places[part.feature]
            row[place] = part.weight
            if term.is_scaled or term.is_centred:
                cells = self._design[places[term.parts[0].feature]][:, 0]
                if term.is_centred:
                    row[places[intercept(self.origins.series.target)]] = -cells.mean()
                if term.is_scaled:
                    spread = cells.std() if np.ptp(cells) else abs(cells[0]) * (not term.is_centred)
                    row *= self.origins.unit / spread if spread else 0.0
        return weights, np.array([(k, named[p.times]) for k, p in parts], int).reshape(-1, 2).T


def features_of(terms: Sequence[Term], target: str) -> list[Feature]:
    names = {None, *(term.name for term in terms)}
    features = [part.feature for term in terms for part in term.parts if part.times in names]
    return list(dict.fromkeys(features + [intercept(target)] * any(t.is_centred for t in terms)))


@dataclass(frozen=True, eq=False)
class _Predictor:
    errors: Errors
    roots: Array
    constants: Sequence[Constant]

    def evaluate(self, x: Array, values: Array) -> Array:
        return -(self.errors.errors(values) * self.roots).ravel()

    def linearise(self, x: Array, values: Array) -> tuple[Array, Array]:
        errors, slopes = self.errors.slopes(values)
        return -(errors * self.roots).ravel(), (slopes * self.roots).reshape(len(values), -1)


def _toeplitz(responses: Array, steps: Array) -> Array:
    """What an impulse at each step, by row, has become at these `steps`."""
    delays = steps - np.arange(responses.shape[-1])[:, None]
    return np.where(delays >= 0, responses[..., delays], 0.0)
