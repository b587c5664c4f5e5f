"""Several classes, where the user gives a part of the scores or a column of groups."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import Node, Ref, Softmax, add, shifted, without_guards
from srtool.formula.formula import Formula
from srtool.given.candidates import fit_candidate
from srtool.given.plan import Candidate, Plan, with_names
from srtool.given.result import CandidateFit
from srtool.inference import Bounds, Prior, Spec, fit
from srtool.model.records import Entry
from srtool.pipeline.classes.pool import shape_of
from srtool.pipeline.classes.run import brier_skill
from srtool.search.settings import Found

Search = Callable[[Problem], Found]


def extended_scores(base: Formula, problem: Problem, search: Search) -> Found:
    """The user's scores, and those with the searched constituents that they lack."""
    found = search(problem)
    searched = found.front[found.chosen].formula
    known = {shape_of(t) for score in _scores(base) for t in Formula(score).constituents}
    whole = Formula(base.expression, base.constants + searched.constants)
    scores = []
    for own, more in zip(_scores(base), _scores(searched), strict=True):
        terms = (shifted(term, base.size) for term in Formula(more).constituents)
        scores.append(add(own, *(t for t in terms if shape_of(without_guards(t)) not in known)))
    whole = whole.with_expression(Softmax(tuple(scores)))
    is_added = np.array([constant.name is None for constant in whole.constants])
    whole = fit(Spec(whole, prior=_at_own_sizes(whole, is_added)), problem).formulas[0]
    front = tuple(Entry(f, brier_skill(f, problem)) for f in (base, whole)[: 1 + is_added.any()])
    return replace(found, front=front, chosen=len(front) - 1)


def grouped_scores(plan: Plan, problem: Problem, search: Search) -> CandidateFit:
    """Searched scores that the groups share, but for their constant terms."""
    x = problem.x.copy()
    x[:, plan.by] = 0
    found = search(replace(problem, x=x))
    form = with_names(found.front[found.chosen].formula, problem.columns)
    terms = (term for score in _scores(form) for term in Formula(score).terms)
    varying = [term.index for term in terms if isinstance(term, Ref)]
    is_shared = ~np.isin(np.arange(form.size), varying)
    candidate = Candidate(
        "",
        form,
        Bounds.none(form.size),
        problem.family,
        shared=np.flatnonzero(is_shared).tolist(),
        prior=_at_own_sizes(form, is_shared),
    )
    return fit_candidate(candidate, plan, problem, [form.values])


def _at_own_sizes(formula: Formula, is_searched: np.ndarray) -> Prior:
    """A search has shrunk its coefficients, and a refit must not let them grow without limit."""
    values = formula.values
    return Prior(values, np.where(is_searched & (values != 0), np.abs(values) / 2, np.inf))


def _scores(formula: Formula) -> tuple[Node, ...]:
    assert isinstance(formula.expression, Softmax)
    return formula.expression.scores
