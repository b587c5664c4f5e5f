"""Drop parts that do no harm to the fit, but much to its reading.

A factor that a subset of the rows seemed to need, and the whole table flattens, reads as
`2.6e9/(2.0e8 - x)`. A term that repeats one of the user's leaves both without a meaning.
"""

from collections.abc import Iterator
from math import log

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import jacobian, refit_to
from srtool.formula.expression import Node, Product, Ref, add, inputs_of, multiply, rewrite, walk
from srtool.formula.formula import Formula
from srtool.search.constraints import unmet
from srtool.search.scoring.score import LOSS_FLOOR
from srtool.search.settings import Constraints

# Only a factor whose standard deviation is below this share of its mean is tried.
_FLAT = 0.1
# The most that dropping one may cost, in `rows · log(squared error)`.
_ALLOWANCE = 3.0


def without_flat_factors(
    formula: Formula, problem: Problem, rows: float, constraints: Constraints
) -> Formula:
    """`formula` is fitted to the problem, which is worth `rows` independent rows."""
    for simpler in _less_one_factor(formula, problem):
        simpler, _ = refit_to(simpler, problem, steps=8, tolerance=1e-6)
        before, after = (max(problem.unexplained(f), 0) + LOSS_FLOOR for f in (formula, simpler))
        is_as_good = rows * log(after / before) < _ALLOWANCE
        if is_as_good and not unmet(simpler, constraints, problem.columns):
            return without_flat_factors(simpler, problem, rows, constraints)
    return formula


def without_repeats(formula: Formula, base: Formula, problem: Problem) -> Formula:
    """An extended formula, less the added terms that the `base`'s own constants can give."""
    own = [index for index in formula.free if index < base.size]
    body = Formula(formula.body, formula.constants)
    slopes = np.nan_to_num(jacobian(body, problem.x)[:, : len(own)])
    values, kept = formula.values, []
    for term in formula.terms:
        output = formula.evaluate(problem.x, term)
        shifts = np.linalg.lstsq(slopes, output)[0]
        is_added = all(n.index >= base.size for n in walk(term) if isinstance(n, Ref))
        if is_added and term not in base.terms and np.allclose(slopes @ shifts, output, 1e-8, 0):
            values[own] += shifts
        else:
            kept.append(term)
    return Formula(formula.wrap(add(*kept)), formula.with_values(values).constants)


def _less_one_factor(formula: Formula, problem: Problem) -> Iterator[Formula]:
    """Each flat factor in turn, with its mean moved into the product's coefficient."""
    for product in walk(formula.expression):
        match product:
            case Product((Ref(index), *factors)) if index in formula.free:
                for flat in filter(inputs_of, factors):
                    output = formula.evaluate(problem.x, flat)
                    if output.std() < _FLAT * abs(output.mean()):
                        values = formula.values
                        values[index] *= output.mean()
                        rest = multiply(Ref(index), *(f for f in factors if f is not flat))
                        expression = _replaced(formula.expression, product, rest)
                        yield formula.with_values(values).with_expression(expression)


def _replaced(expression: Node, old: Node, new: Node) -> Node:
    return rewrite(expression, lambda node: new if node == old else node)
