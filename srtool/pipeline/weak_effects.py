"""A searched risk, with the inputs that tell too little to pay their way one by one.

A few hundred events, or answers of yes or no, leave many real effects below the search's price, and
shrunk together these still help. So the risk is refitted by a ridge regression on its terms and, if
the evidence favours that, on the other inputs. Terms then go for as long as the rest can imitate it
(Harrell's model approximation). All this uses the likelihood's quadratic approximation.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import logsumexp, softmax

from srtool.fitting.problem import Problem
from srtool.fitting.response import Response
from srtool.formula.expression import (
    ByLevel,
    Call,
    Input,
    Level,
    Node,
    Offset,
    Product,
    Ref,
    add,
    inputs_of,
    multiply,
    walk,
)
from srtool.formula.formula import Constant, Formula
from srtool.formula.functions import INVERSE_LINKS
from srtool.formula.simplify import with_numbers
from srtool.inference.arrow import outer
from srtool.likelihoods.censoring import sides
from srtool.model.records import Entry
from srtool.search import with_guards
from srtool.search.settings import Found

Array = np.ndarray

_MOST_ROWS, _MOST_TERMS, _MOST_LEVELS = 20_000, 100, 12
# Prior standard deviations of a log hazard ratio, for one standard deviation of a term.
_WIDTHS = np.geomspace(0.02, 1.0, 9)
# In nats, the evidence for no effect at all that keeps a constant risk.
_EVIDENCE_OF_NOTHING = 1.0
# Dropping terms may cost this share of the risk's χ², and at most this much of it.
_SHARE_LOST, _MOST_LOST = 0.01, 1.0
# A few far rows must not give their column a large coefficient at little cost.
_WIDEST = 5.0
# A miss of the deviance by this much shows that the approximation has failed. It does where a term
# makes some rows certain: they then have no weight, and the term looks idle.
_MOST_MISS = 4.0


@np.errstate(all="ignore")
def with_weak_effects(found: Found, problem: Problem, most_terms: int | None) -> Found:
    """The rows must be independent, or chance would pass for weak effects."""
    searched = found.front[found.chosen]
    is_dependent = any(part is not None for part in (problem.groups, problem.position, found.order))
    if is_dependent or found.outliers or found.stop_reason or len(problem.y) > _MOST_ROWS:
        return found
    problem = replace(problem, family=found.family)
    link = INVERSE_LINKS.get(found.family.link)
    if searched.formula.inputs and searched.formula.link != link:
        return found
    formula = _widened(searched.formula.unguarded(), problem)
    terms = _terms(formula, problem.x)
    if not 0 < len(terms) <= _MOST_TERMS:
        return found

    risk, design = formula.evaluate(problem.x), np.array(list(terms.values()))
    response, weights = problem.family.working(problem.outcome, risk)
    # This takes log odds, or an accelerated time, to about the scale of a log hazard.
    unit = np.sqrt(weights.sum() / np.sum(sides(problem.outcome) == 0))
    counts = np.ones(len(risk)) if problem.counts is None else problem.counts
    weights = weights * counts
    centres = design @ weights / weights.sum()
    scales = np.maximum(design.std(axis=1), np.ptp(design, axis=1) / _WIDEST)
    design = (design - centres[:, None]) / scales[:, None]
    gram, own = (design * weights) @ design.T, formula.values[list(terms)] * scales
    pull = gram @ own + design @ (weights * (response - risk))

    ridges = (_ridge(gram, pull, priors) for priors in _priors(own != 0, _WIDTHS / unit))
    ridge, evidence = max(ridges, key=lambda each: each[1])
    if evidence < -_EVIDENCE_OF_NOTHING:
        return found
    slopes = _imitation(gram, ridge) / scales
    values = formula.values
    values[-1] -= centres @ (slopes - values[list(terms)])
    values[list(terms)] = slopes
    dropped = {index: 0.0 for index, slope in zip(terms, slopes, strict=True) if not slope}
    formula = with_numbers(formula.with_values(values), dropped)
    new, rows = formula.evaluate(problem.x), Response(found.family, problem.outcome, counts)
    expected = weights @ ((response - new) ** 2 - (response - risk) ** 2)
    if rows.deviance(new) - rows.deviance(risk) - expected > _MOST_MISS:
        return found
    linked = Call(link, formula.expression) if link else formula.expression
    formula = with_guards(replace(formula, expression=linked), problem)

    if most_terms is not None and len(formula.constituents) > most_terms:
        return found
    r2 = problem.r_squared(formula.evaluate(problem.x))
    lineage = searched.lineage_to(formula, r2, "shrink", "all inputs together")
    return found.with_choice(Entry(formula, r2, lineage))


def _widened(bare: Formula, problem: Problem) -> Formula:
    """On the link's scale, with a term of size 0 for each number and level that has none of its
    own. The intercept is last.
    """
    level = sum(bare.evaluate(problem.x[:1], t)[0] for t in bare.terms if not inputs_of(t))
    level = level if bare.link else problem.family.linked(level)
    nodes = list(_plain_inputs(problem, [t for t in bare.constituents if len(inputs_of(t)) == 1]))
    more = [multiply(Ref(bare.size + k), node) for k, node in enumerate(nodes)]
    constants = (*bare.constants, *[Constant(0.0)] * len(nodes), Constant(float(level)))
    return Formula(add(Ref(len(constants) - 1), *bare.constituents, *more), constants)


def _plain_inputs(problem: Problem, terms: list[Node]) -> Iterator[Node]:
    """Those that the `terms` lack."""
    parts = [node for term in terms for node in walk(term)]
    whole = {node.index for node in parts if isinstance(node, Input | ByLevel | Offset)}
    levels = {(node.index, node.code) for node in parts if isinstance(node, Level)}
    for index, (column, values) in enumerate(zip(problem.columns, problem.x.T, strict=True)):
        if index in whole or column.is_group or not np.ptp(values):
            continue
        if column.kind == "number":
            yield Input(index)
        elif column.kind == "category" and len(column.levels) <= _MOST_LEVELS:
            shares = np.bincount(values.astype(int), problem.weights) / len(values)
            new = [code for code in np.flatnonzero(shares) if (index, code) not in levels]
            # The commonest is the reference.
            others = sorted(sorted(new, key=lambda code: -shares[code])[1:])
            yield from (Level(index, int(code), float(shares[code])) for code in others)


def _terms(formula: Formula, x: Array) -> dict[int, Array]:
    """For each coefficient, what it multiplies. Tables of levels are shrunk already, and stay."""
    terms: dict[int, Array] = defaultdict(lambda: np.zeros(len(x)))
    for term in formula.constituents:
        if isinstance(term, Product) and isinstance(first := term.factors[0], Ref):
            terms[first.index] += formula.evaluate(x, multiply(*term.factors[1:]))
    return {k: v for k, v in terms.items() if k in formula.free and 0 < np.ptp(v) < np.inf}


def _priors(is_searched: Array, widths: Array) -> Iterator[Array]:
    """For all terms, of which the searched have the wider prior; then for those alone."""
    pairs = combinations_with_replacement(widths, 2)
    yield np.array([np.where(is_searched, wider, narrower) for narrower, wider in pairs])
    if is_searched.any():
        yield np.outer(widths, is_searched)


def _ridge(gram: Array, pull: Array, priors: Array) -> tuple[Array, float]:
    """The posterior mean over the `priors`, which are rows of standard deviations, and the log
    evidence against no effect at all.
    """
    precisions = gram * outer(priors, priors) + np.eye(len(pull))
    means = np.linalg.solve(precisions, (priors * pull)[:, :, None])[:, :, 0] * priors
    logs = (means @ pull - np.linalg.slogdet(precisions)[1]) / 2
    return softmax(logs) @ means, logsumexp(logs) - np.log(len(logs))


def _imitation(gram: Array, wanted: Array) -> Array:
    """The coefficients of the fewest terms that give nearly the same risks."""
    inverse = np.linalg.inv(gram + 1e-6 * np.diag(np.diag(gram)))
    slopes, room = wanted.copy(), min(_SHARE_LOST * wanted @ gram @ wanted, _MOST_LOST)
    kept = np.ones(len(slopes), dtype=bool)
    while kept.any():
        harms = np.where(kept, slopes**2 / np.diag(inverse), np.inf)
        k = int(harms.argmin())
        if (room := room - harms[k]) < 0:
            break
        shares, kept[k] = inverse[k] / inverse[k, k], False
        slopes, inverse = slopes - shares * slopes[k], inverse - np.outer(shares, inverse[k])
    return slopes * kept
