"""Choose a linear forecast's terms, one at a time, by the error over the whole horizon.

Every series has constants of its own. They share a normal prior, which is learnt from them all.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from srtool.forecasting.errors import Errors, Origins, features_of
from srtool.forecasting.terms import Term
from srtool.search.settings import Control

Array = np.ndarray

# The chi-squared statistics that a new term must reach: over the horizon, and at the first step.
# Among a hundred candidates, chance seldom gives the second.
_PRICE, _EVIDENCE = 5.0, 9.0
# Series of one table share their shocks, so together they tell less than their number says.
_PRICE_OF_MANY = 12.0
# A term's first prior counts for as much as this many series.
_PRIOR_SERIES = 2


def stepwise(
    sample: Sequence[Origins],
    terms: list[Term],
    candidates: list[Term],
    most: int,
    control: Control,
) -> list[Term]:
    """`most` caps the formula's constants. Each term that is returned has the prior learnt."""
    target, first, candidates = sample[0].series.target, list(terms), list(candidates)
    values = np.tile([term.mean for term in terms], (len(sample), 1))
    for _ in range(len(terms) + 3 * most):
        for _ in range(1 if len(sample) == 1 else 2):
            fits = [Errors(origins, terms) for origins in sample]
            values = np.array([f.fitted(v, 3) for f, v in zip(fits, values, strict=True)])
            variances = np.array([_variances(f, v) for f, v in zip(fits, values, strict=True)])
            if len(sample) > 1:
                terms = list(map(_learnt, first, values.T, variances.T))
        support = list(map(_support, terms, values.T, variances.T))
        is_too_long = len(features_of(terms, target)) > most
        if support and (min(support) < 0 or is_too_long):
            worst = int(np.argmin(support))
            del terms[worst], first[worst]
            values = np.delete(values, worst, axis=1)
            continue
        candidates = [c for c in candidates if len(features_of([*terms, c], target)) <= most]
        if not candidates or control.stop_reason:
            break
        pairs = zip(sample, values, strict=True)
        tests = np.array([_tests(Errors(o, terms), v, candidates) for o, v in pairs])
        gains, evidence = (_pooled(tests[:, k, 0], tests[:, k, 1]) for k in (0, 1))
        gains[evidence < _EVIDENCE] = 0
        if gains[best := int(gains.argmax())] < _price(len(sample)):
            break
        first.append(candidates.pop(best))
        terms = [*terms, first[-1]]
        values = np.pad(values, ((0, 0), (0, 1)))
    return terms


def _price(count: int) -> float:
    return _PRICE if count == 1 else _PRICE_OF_MANY


def _variances(fit: Errors, values: Array) -> Array:
    slopes = fit.slopes(values)[1] * (roots := fit.roots(values))
    covariance = _covariance(slopes.reshape(len(values), roots.size), fit.terms)
    return np.maximum(np.diag(covariance), 1e-300)


def _covariance(slopes: Array, terms: Sequence[Term]) -> Array:
    information = slopes @ slopes.T + np.diag([term.sd**-2.0 for term in terms])
    return np.linalg.pinv(information.reshape(len(terms), len(terms)), hermitian=True)


def _tests(fit: Errors, values: Array, candidates: list[Term]) -> list[tuple[Array, Array]]:
    """Each candidate's score and information beside the terms: over the horizon, and at one step.

    The first says how much it helps. Only the second is a fair test, as its errors are independent.
    """
    terms, size = [*fit.terms, *candidates], len(values)
    means, sds = np.array([(term.mean, term.sd) for term in terms]).T
    roots, values = fit.roots(values), np.pad(values, (0, len(candidates)))
    errors, slopes = replace(fit, terms=terms).slopes(values)

    def test(errors: Array, slopes: Array) -> tuple[Array, Array]:
        scores = slopes @ errors - (values - means) / sds**2
        cross = slopes[:size] @ slopes[size:].T
        taken = _covariance(slopes[:size], fit.terms) @ cross
        whole = np.sum(slopes[size:] ** 2, axis=1)
        left = np.maximum(whole - np.sum(taken * cross, axis=0), 1e-12 * whole)
        return scores[size:] - scores[:size] @ taken, left + sds[size:] ** -2.0

    first = roots[:, 0] / np.sqrt(fit.origins.importance[:, 0])
    return [
        test((errors * roots).ravel(), (slopes * roots).reshape(len(terms), -1)),
        test(errors[:, 0] * first, slopes[..., 0] * first),
    ]


def _pooled(scores: Array, information: Array) -> Array:
    """The chi-squared statistic of one constant for all series, or of one for each if higher."""
    shared = scores.sum(axis=0) ** 2 / information.sum(axis=0)
    return np.maximum(shared, _against_chance(scores**2 / information))


def _against_chance(statistics: Array) -> Array:
    """The sum of the series' chi-squared statistics, on the scale of one."""
    return 1 + (statistics - 1).sum(axis=0) / np.sqrt(len(statistics))


def _support(term: Term, values: Array, variances: Array) -> float:
    """Below 0 if the term does not pay its way."""
    statistics = values**2 / variances
    if term.name is None:
        return float(max(_against_chance(statistics), statistics.mean())) - _price(len(values)) / 2
    # The Savage–Dickey ratio. A term of the start stays until the rows speak against it.
    return (
        float(np.mean(statistics - (term.mean / term.sd) ** 2 - np.log(term.sd**2 / variances))) + 2
    )


def _learnt(term: Term, values: Array, variances: Array) -> Term:
    """The mean and spread of the series' constants, drawn towards the term's first prior."""
    count = len(values) + _PRIOR_SERIES
    mean = (values.sum() + _PRIOR_SERIES * term.mean) / count
    scatter = np.sum((values - mean) ** 2 + variances) + _PRIOR_SERIES * term.sd**2
    return replace(term, mean=float(mean), sd=float(np.sqrt(scatter / count)))
