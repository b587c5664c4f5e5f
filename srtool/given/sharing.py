"""Decide which constants of a form vary between groups, which are shared, and which are plain."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import (
    Node,
    Number,
    Power,
    Product,
    Ref,
    Sum,
    add,
    multiply,
    rewrite,
    walk,
)
from srtool.formula.formula import Formula
from srtool.given.candidates import rows_by_group
from srtool.given.plan import Candidate
from srtool.given.result import CandidateFit
from srtool.given.separate import fit_separately
from srtool.inference import Bounds
from srtool.inference.arrow import Arrow, Objective, descend, diagonals
from srtool.inference.rows import GroupRows

_PLAIN_VALUES = np.array([0, 1, -1, 2, -2, 0.5, -0.5, 3, -3])
# In units of -2·log(likelihood): for each part of a form, and in favour of a textbook's.
_PRICE_OF_A_PART = 0.5
_CREDIT_OF_A_NAME = 6.0
# Changes are tried in the order of their expected gain, until this many have failed.
_PATIENCE = 3
# In squared standard errors, a change that is not worth a refit.
_HOPELESS = 100.0
_LEAST_PRECISION = 0.03**-2


def criterion(fit: CandidateFit, varying: int | None = None) -> float:
    """The Bayesian information criterion, in which a group's own constant is known from that
    group's rows alone, corrected for few rows as AICc is. `varying` supposes that only so many
    constants varied.
    """
    rows, groups = fit.rows.counts.sum(), len(fit.rows)
    varying = int(fit.objective.varies.sum()) if varying is None else varying
    spare = rows - fit.form.size - varying * (groups - 1) - 2
    if spare <= 0 or not np.isfinite(fit.misfit):
        return np.inf
    own = varying * (groups - 1) * max(np.log(rows / groups), 2)
    price = (own + fit.form.size * np.log(rows)) * rows / spare
    price += _PRICE_OF_A_PART * sum(part != Number(-1.0) for part in walk(fit.form.expression))
    # Between a decay and a growth at a negative rate.
    price += 0.01 * (fit.constants < 0).sum()
    return float(
        fit.misfit + price - fit.smoothness - _CREDIT_OF_A_NAME * bool(fit.candidate.title)
    )


def promise(fit: CandidateFit) -> float:
    """The criterion as if each group had its own noise, which a few stuck groups barely spoil."""
    rows = fit.rows
    losses = np.maximum(rows.losses(fit.values) / rows.sizes, rows.rounding)
    if fit.known_dispersion or not np.isfinite(losses).all():
        return criterion(fit)
    spare = np.maximum(rows.sizes - fit.objective.varies.sum(), 0)
    return criterion(fit) + float(spare @ np.log(losses / np.average(losses, weights=rows.sizes)))


def first_fit(candidate: Candidate, problem: Problem, by: int) -> CandidateFit:
    """A short descent with every constant varying; or none, if the groups are too small."""
    rows = rows_by_group(candidate.form, problem, by)
    varies = rows.free & (np.median(rows.sizes) > rows.free.sum() + 1)
    objective = Objective(rows, varies, candidate.bounds)
    values = descend(objective, np.tile(candidate.form.values, (len(rows), 1)), 25, 1e-5)[1]
    return CandidateFit(objective, values, candidate=candidate, by=by)


def explored(fit: CandidateFit) -> CandidateFit:
    """With a search for better optima in the worst fitted groups."""
    if not fit.objective.varies.any():
        return fit
    seeds = [fit.values, np.median(fit.values, axis=0)]
    return replace(fit, values=fit_separately(fit.objective, seeds, quick=True))


def simplified(fit: CandidateFit) -> CandidateFit:
    """The fit after every change to one constant that improves the criterion."""
    while True:
        better = next((f for f in _changes(fit) if criterion(f) < criterion(fit)), None)
        if better is None:
            return fit
        fit = better


def _changes(fit: CandidateFit) -> Iterator[CandidateFit]:
    objective, values = fit.objective, fit.values
    arrow = Arrow(objective, values, *objective.linearise(values))
    noise = max(fit.dispersion, fit.rows.rounding)
    precision = 1 / (diagonals(arrow.covariance) * noise + 1e-300)
    tries: list[tuple[float, int, float | None]] = []
    for index, varies in enumerate(objective.varies):
        own, known = (a[: len(values) if varies else 1, index] for a in (values, precision))
        centre = np.average(own, weights=known / known.max())
        if varies:
            tries.append((float(np.mean(known * (own - centre) ** 2)), index, None))
        plain = float(_PLAIN_VALUES[np.abs(_PLAIN_VALUES - centre).argmin()])
        # A vague constant may be near anything, but only 0 and 1 take it out of the form.
        if plain in (0, 1) or known.sum() > _LEAST_PRECISION:
            tries.append((float(np.mean(known * (own - plain) ** 2)) + 0.1, index, plain))
    hopeful = sorted((each for each in tries if each[0] < _HOPELESS), key=lambda each: each[0])
    for _, index, value in hopeful[:_PATIENCE]:
        yield _with_sharing(fit, index, False) if value is None else _with_value(fit, index, value)
    freed = (_with_sharing(fit, index, True) for index in np.flatnonzero(objective.shared).tolist())
    if np.median(fit.rows.sizes) <= fit.form.size + 1:
        yield from sorted(freed, key=criterion)[:1]


def _refitted(fit: CandidateFit) -> CandidateFit:
    return replace(fit, values=descend(fit.objective, fit.values, 20, 1e-6)[1])


def _with_sharing(fit: CandidateFit, index: int, varies: bool) -> CandidateFit:
    others = np.arange(fit.form.size) != index
    objective = replace(fit.objective, varies=np.where(others, fit.objective.varies, varies))
    values = np.where(others, fit.values, np.median(fit.values[:, index]))
    return _refitted(replace(fit, objective=objective, values=values))


def _with_value(fit: CandidateFit, index: int, value: float) -> CandidateFit:
    """The constant becomes a number. What that makes idle goes too."""
    marked = fit.form.with_values(range(fit.form.size))
    form = with_numbers(marked, {index: value})
    kept = form.values.astype(int)
    if not len(kept):
        return fit
    bounds = fit.objective.bounds
    stay = ~np.delete(bounds.matrix, kept, axis=1).any(axis=1)
    bounds = Bounds(bounds.matrix[stay][:, kept], bounds.limits[stay])
    # Without its offset a textbook form keeps its name, but not with another exponent.
    title = fit.candidate.title if value == 0 and len(kept) == marked.size - 1 else None
    title = title if Ref(index) in fit.form.terms else None
    candidate = replace(fit.candidate, form=form, bounds=bounds, title=title)
    rows = GroupRows([form], fit.rows.problem, fit.rows.sizes)
    objective = Objective(rows, fit.objective.varies[kept], bounds)
    changed = replace(fit, candidate=candidate, objective=objective, values=fit.values[:, kept])
    return _refitted(changed)


def with_numbers(formula: Formula, numbers: Mapping[int, float]) -> Formula:
    """The formula with numbers for some constants, and without idle zeros and ones."""
    zero, one = Number(0.0), Number(1.0)

    def tidy(node: Node) -> Node:
        match node:
            case Ref(index) if index in numbers:
                return Number(numbers[index])
            case Sum(terms):
                return add(*(term for term in terms if term != zero))
            case Product(factors):
                return zero if zero in factors else multiply(*(f for f in factors if f != one))
            case Power(base, exponent) if exponent in (zero, one) or base == one:
                return base if exponent == one else one
        return node

    return formula.with_expression(rewrite(formula.expression, tidy))
