"""Whether the best law displaces the guided search's choice, and the front that then results."""

from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from srtool.fitting.problem import Problem
from srtool.fitting.refit import jacobian, refit, refit_to
from srtool.formula.dimensions import units_needed
from srtool.formula.formula import Formula
from srtool.likelihoods import NORMAL, family_named, r_squared
from srtool.model.records import Entry, Step
from srtool.search.constraints import unmet
from srtool.search.finish.guards import with_guards
from srtool.search.laws.curves import with_sharp_steps
from srtool.search.laws.front import Candidate, Front
from srtool.search.laws.noise import Arcsinh, LeastSquares
from srtool.search.laws.tidying import cleared
from srtool.search.settings import Found, Settings

# The share of the variance that a shorter formula may fail to predict, as no user would see it.
_NEGLIGIBLE = 0.005
_MOST_LEFT_IN_A_SERIES = 0.02
# Nor may a law add this share to the error of a close fit.
_NEGLIGIBLE_SHARE = 0.5
_FINALISTS = 5
_RELATIVE = family_named("relative")
# In nats: two ways to write one formula may differ by this much.
_TIE = 0.75


def with_best_law(found: Found, front: Front, problem: Problem, settings: Settings) -> Found:
    """The shortest that meets the constraints, if it is shorter than the `holder` and predicts as
    well. The criterion trusts its model of the errors, and a real table may break that.
    """
    holder = front.holder
    if (best := front.best) and (best.length.misfit < holder.nats or holder.length.is_exact):
        front.enter_holder()
        front.shorten()
        if not (best := front.ranked[0]).name:
            front.enter_snapped(best.formula)
    for law in (law for law in front.ranked[:_FINALISTS] if law.nats < holder.nats - _TIE):
        if (law.length.is_exact or _predicts_as_well(law, front, found)) and (
            amended := _amended(found, law, problem, settings)
        ):
            return amended
    return found


def _predicts_as_well(law: Candidate, front: Front, found: Found) -> bool:
    formulas = law.formula, front.holder.formula
    own, theirs = (_left_out(formula, front.problem) for formula in formulas)
    # Some curve always follows a random walk, so in a series a law must leave very little.
    may_be_noise = found.memory and own > _MOST_LEFT_IN_A_SERIES
    if may_be_noise or not own - theirs < _NEGLIGIBLE:
        return False
    if law.family != front.problem.family:
        # Where errors grow with the value, plain squares would let a few rows decide that share.
        evened = replace(front.problem, family=law.family)
        own, theirs = (_left_out(formula, evened) for formula in formulas)
    return not own / (theirs + 1e-300) > 1 + _NEGLIGIBLE_SHARE


def _left_out(formula: Formula, problem: Problem) -> float:
    """The leave-one-out squared error, to first order, as a share of the variance."""
    squares = LeastSquares(problem, formula)
    slopes = jacobian(formula, problem.x) * np.sqrt(squares.weights)[:, None]
    slopes = np.nan_to_num(slopes / np.abs(slopes).max(axis=0), posinf=0, neginf=0)
    leverages = np.minimum(((orth(slopes) if slopes.size else slopes) ** 2).sum(axis=1), 0.99)
    return squares.share(squares.errors(formula) / (1 - leverages))


def _amended(found: Found, law: Candidate, problem: Problem, settings: Settings) -> Found | None:
    """With the law as the choice, fitted to all rows but the outliers that it misses."""
    formula, constraints, is_exact = law.formula, settings.constraints, law.length.is_exact
    errors = np.abs(LeastSquares(replace(problem, family=law.family), formula).errors(formula))
    largest = max(np.delete(errors, found.outliers).max(), 1e-12 * np.abs(problem.y).std())
    outliers = tuple(row for row in found.outliers if not errors[row] < 3 * largest)
    problem = problem.without(outliers)
    family, scale = law.family, getattr(law.family, "scale", np.inf)
    formula = with_sharp_steps(formula, LeastSquares(replace(problem, family=family), formula))
    if isinstance(family, Arcsinh):
        is_relative = problem.y.min() > 0 and scale < np.median(problem.y)
        family = _RELATIVE.with_link("identity") if is_relative else NORMAL
    # The stage tells only whether errors grow with the value, so counts and amounts stay such.
    is_open = is_exact or found.family.with_link(found.family.usual_link) in (NORMAL, _RELATIVE)
    if not (settings.chooses_family and is_open):
        family = found.family.with_link("identity")
    problem = replace(problem, family=family)
    if family.is_quadratic:
        # Weights from the prediction make it the mean, where a fit of asinh gives the median.
        weights = problem.weights / (1 + (formula.evaluate(problem.x) / scale) ** 2)
        formula, loss = refit(formula, problem.x, problem.y, weights, steps=10)
    else:
        formula, loss = refit_to(formula, problem, steps=0 if is_exact else 20)
    name, formula = law.name, formula if law.name else cleared(formula)
    if (
        loss == np.inf
        or formula.evaluate(problem.x).min() < family.support[0]
        or len(formula.constituents) > (settings.max_terms or np.inf)
        or (constraints.strict_units and units_needed(formula, problem.columns, problem.unit))
        or unmet(formula := with_guards(formula, problem), constraints, problem.columns)
    ):
        return None
    r2 = r_squared(problem.y, formula.evaluate(problem.x), problem.weights)
    step = Step("law", name or "a law", (), formula.size, r2, r2)
    smaller = [entry for entry in found.front if entry.formula.size < formula.size]
    larger = [e for e in found.front if e.formula.size > formula.size and e.train_r2 > r2]
    entries = (*smaller, Entry(formula, r2, (step,), name=name), *larger)
    return replace(found, front=entries, chosen=len(smaller), outliers=outliers, family=family)
