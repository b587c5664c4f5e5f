"""The constituents of earlier formulas, refitted to these rows, as features to start from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.expression import Call, Product, Ref, multiply, walk
from srtool.formula.formula import Formula
from srtool.formula.functions import FUNCTIONS
from srtool.likelihoods.normal import standard_deviation
from srtool.search.space.features import Feature, piece
from srtool.search.tuning import LEAVING_ONE_OUT, TUNING


def earlier_features(formulas: Sequence[Formula], problem: Problem) -> list[list[Feature]]:
    """For each formula that has a value on every row."""
    if formulas and len(problem.family.parameters) > 1:
        family, _ = problem.family.with_best_shape(problem.outcome, problem.weights)
        problem = replace(problem, family=family)
    bare = [f.unguarded() for f in formulas]
    fits = [refit_to(formula, problem, steps=30, tolerance=1e-8) for formula in bare]
    found = [list(_pieces(formula, problem)) for formula, loss in fits if loss < inf]
    return list(filter(None, found))


def _pieces(formula: Formula, problem: Problem) -> Iterator[Feature]:
    is_linked = problem.family.link != "identity"
    if is_linked == bool(formula.link):
        terms = formula.constituents
    else:
        terms = (Call("log", formula.expression) if is_linked else formula.expression,)
    for term in terms if formula.inputs else ():
        match term:
            case Product((Ref(), *factors)):
                term = multiply(*factors)  # the search gives it a multiplier of its own
        shape = formula.with_expression(term)
        values = shape.evaluate(problem.x)
        if np.isfinite(values).all() and (scale := standard_deviation(values)):
            calls = sum(FUNCTIONS[n.function].price for n in walk(term) if isinstance(n, Call))
            yield piece(shape, scale, calls + len(shape.free) * (LEAVING_ONE_OUT + TUNING.constant))
