"""A search scores all formulas under one shape of the likelihood. Each then needs its own."""

from dataclasses import replace

from srtool.fitting.problem import Problem
from srtool.formula.expression import Ref, without_offsets
from srtool.formula.formula import Formula
from srtool.inference import Spec, fit
from srtool.model.records import Entry
from srtool.search.settings import Found

_STEPS, _TOLERANCE = 40, 1e-6


def with_own_shapes(found: Found, problem: Problem) -> Found:
    if not found.family.shape:
        return found
    problem = replace(problem, family=found.family)
    front = tuple(_with_own_shape(entry, problem) for entry in found.front)
    return replace(found, front=front, family=front[found.chosen].family or found.family)


def _with_own_shape(entry: Entry, problem: Problem) -> Entry:
    """Only the intercept moves with the shape: the other constants would lose their shrinkage."""
    formula = entry.formula
    moving = {term.index for term in formula.terms if isinstance(term, Ref)} & set(formula.free)
    held = tuple(replace(c, frozen=k not in moving) for k, c in enumerate(formula.constants))
    # With the user's groups, new ones matter. Offsets would leave a shape that is too sure of them.
    is_marginal = problem.groups is not None and problem.family.needs_intercept
    expression = without_offsets(formula.expression) if is_marginal else formula.expression
    found = fit(Spec(Formula(expression, held)), problem, _STEPS, _TOLERANCE)
    formula = formula.with_values(found.constants[: formula.size])
    r2 = replace(problem, family=found.likelihood).r_squared(formula.evaluate(problem.x))
    return replace(entry, formula=formula, train_r2=r2, family=found.likelihood)
