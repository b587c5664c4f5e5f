"""A search scores all formulas under one shape of the likelihood. Each then needs its own."""

from dataclasses import replace

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.expression import Ref, without_guards, without_offsets
from srtool.formula.formula import Formula
from srtool.likelihoods import LINKS, Likelihood
from srtool.likelihoods.shaped import Shaped
from srtool.model.records import Entry
from srtool.search import with_guards
from srtool.search.settings import Found

_STEPS, _TOLERANCE = 40, 1e-6
_ROUNDING = 0.01


def with_own_shapes(found: Found, problem: Problem) -> Found:
    if not (found.family.shape and isinstance(found.family, Shaped)):
        return found
    problem = replace(problem, family=found.family)
    pairs = enumerate(found.front)
    resized = (_resized(e, problem) if k < found.chosen else (e, problem) for k, e in pairs)
    entries = [_with_own_shape(*pair) for pair in resized]
    chosen = entries[found.chosen]
    # A formula that has lost its intercept may have no shape that suits it.
    front = tuple(entry for entry in entries if entry is chosen or entry.train_r2 > -_ROUNDING)
    family = chosen.family or found.family
    return replace(found, front=front, chosen=front.index(chosen), family=family)


def shape_for(rows: np.ndarray, formula: Formula, family: Likelihood, train: Problem) -> Likelihood:
    """If all these rows are of new groups, the shape must take in what offsets explained."""
    is_new = [not np.isin(rows[:, each.index], each.keys).any() for each in formula.offsets]
    if not (is_new and all(is_new) and family.shape and isinstance(family, Shaped)):
        return family
    linked = family.linked(formula.evaluate(train.x, without_offsets(formula.expression)))
    return family.regress(train.outcome, train.weights, np.empty((0, len(linked))), [], linked)[0]


def _resized(entry: Entry, problem: Problem) -> tuple[Entry, Problem]:
    """A short risk is too large if it was fitted to a much steeper baseline than its own."""
    if not (family := problem.family).has_events:
        return entry, problem
    risk = entry.formula.evaluate(problem.x)
    own = family.with_best_shape(problem.outcome, problem.weights, risk)[0]
    if own.restated(family, risk) is None:
        return entry, problem
    problem = replace(problem, family=own)
    bare = replace(entry.formula, expression=without_guards(entry.formula.expression))
    formula = refit_to(bare, problem, steps=_STEPS, tolerance=_TOLERANCE)[0]
    return replace(entry, formula=with_guards(formula, problem)), problem


def _with_own_shape(entry: Entry, problem: Problem) -> Entry:
    """Only the intercept moves with the shape: the other constants would lose their shrinkage."""
    formula, family = entry.formula, problem.family
    assert isinstance(family, Shaped)
    levels = [t.index for t in formula.terms if isinstance(t, Ref) and t.index in formula.free]
    levels = levels[: formula.link == LINKS[family.link].function]
    # With the user's groups, new ones matter. Offsets would leave a shape that is too sure of them.
    is_marginal = problem.groups is not None and family.needs_intercept
    expression = without_offsets(formula.expression) if is_marginal else formula.expression
    linked, values = family.linked(formula.evaluate(problem.x, expression)), formula.values
    ones = np.ones((len(levels), len(linked)))
    family, shifts = family.regress(problem.outcome, problem.weights, ones, ones[:, 0] * 0, linked)
    values[levels] += shifts
    formula = formula.with_values(values)
    r2 = replace(problem, family=family).r_squared(formula.evaluate(problem.x))
    return replace(entry, formula=formula, train_r2=r2, family=family)
