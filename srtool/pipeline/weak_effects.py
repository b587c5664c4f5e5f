"""A searched risk, with the inputs that tell too little to pay their way one by one.

A few hundred events leave many real effects below the search's price, and shrunk together these
still help. So the searched risk is averaged with a ridge regression on its terms and the other
inputs, as far as the evidence favours that. Terms then go for as long as the rest can imitate the
average (Harrell's model approximation). All this uses the likelihood's quadratic approximation.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp, softmax

from srtool.fitting.problem import Problem
from srtool.formula.expression import (
    Input,
    Level,
    Node,
    Product,
    Ref,
    add,
    inputs_of,
    multiply,
    without_guards,
)
from srtool.formula.formula import Constant, Formula
from srtool.formula.simplify import with_numbers
from srtool.likelihoods.censoring import sides
from srtool.model.records import Entry
from srtool.search import with_guards
from srtool.search.settings import Found

Array = np.ndarray

_MOST_ROWS, _MOST_TERMS, _MOST_LEVELS = 20_000, 100, 8
# The ridge's prior standard deviations of a log hazard ratio, for one standard deviation of a term.
_WIDTHS = np.geomspace(0.03, 1.0, 12)
# In nats: what a searched term costs, about as in BIC, and the evidence for no effect at all that
# keeps a constant risk. Evidence is tempered, since averaging gains even from the worse model.
_PRICE, _EVIDENCE_OF_NOTHING, _TEMPER = 3.0, 1.0, 4.0
# Dropping terms may cost this share of the risk's χ², and at most this much of it.
_SHARE_LOST, _MOST_LOST = 0.01, 1.0
# A few far rows must not give their column a large coefficient at little cost.
_WIDEST = 5.0


@np.errstate(all="ignore")
def with_weak_effects(found: Found, problem: Problem, most_terms: int | None) -> Found:
    """The rows must be independent, or chance would pass for weak effects."""
    searched = found.front[found.chosen]
    is_dependent = problem.groups is not None or found.order is not None
    if is_dependent or found.stop_reason or len(problem.y) > _MOST_ROWS:
        return found
    problem = replace(problem, family=found.family)
    formula = _widened(searched.formula, problem)
    terms = _terms(formula, problem.x)
    if not 0 < len(terms) <= _MOST_TERMS:
        return found

    risk, design = formula.evaluate(problem.x), np.array(list(terms.values()))
    response, weights = problem.family.working(problem.outcome, risk)
    # Under accelerated time, this takes the risk to about the scale of a log hazard.
    unit = np.sqrt(weights.sum() / np.sum(sides(problem.outcome) == 0))
    weights = weights * (1.0 if problem.counts is None else problem.counts)
    centres = design @ weights / weights.sum()
    scales = np.maximum(design.std(axis=1), np.ptp(design, axis=1) / _WIDEST)
    design = (design - centres[:, None]) / scales[:, None]
    gram, own = (design * weights) @ design.T, formula.values[list(terms)] * scales
    pull = gram @ own + design @ (weights * (response - risk))

    ridge, evidence = _ridge(gram, pull, _WIDTHS / unit)
    if evidence < -_EVIDENCE_OF_NOTHING:
        return found
    rival = pull @ own - own @ gram @ own / 2 - _PRICE * np.count_nonzero(own)
    share = expit((evidence - rival) / _TEMPER)
    slopes = _imitation(gram, share * ridge + (1 - share) * own) / scales
    values = formula.values
    values[-1] -= centres @ (slopes - values[list(terms)])
    values[list(terms)] = slopes
    dropped = {index: 0.0 for index, slope in zip(terms, slopes, strict=True) if not slope}
    formula = with_guards(with_numbers(formula.with_values(values), dropped), problem)

    if most_terms is not None and len(formula.constituents) > most_terms:
        return found
    r2 = problem.r_squared(formula.evaluate(problem.x))
    lineage = searched.lineage_to(formula, r2, "shrink", "all inputs together")
    return found.with_choice(Entry(formula, r2, lineage))


def _widened(formula: Formula, problem: Problem) -> Formula:
    """With a term of size 0 for each input that has none of its own. The intercept is last."""
    bare = replace(formula, expression=without_guards(formula.expression))
    level = sum(bare.evaluate(problem.x[:1], t)[0] for t in bare.terms if not inputs_of(t))
    present = {index for t in bare.constituents if len(inputs_of(t)) == 1 for index in inputs_of(t)}
    nodes = list(_plain_inputs(problem, present))
    more = [multiply(Ref(bare.size + k), node) for k, node in enumerate(nodes)]
    constants = (*bare.constants, *[Constant(0.0)] * len(nodes), Constant(float(level)))
    return Formula(add(Ref(len(constants) - 1), *bare.constituents, *more), constants)


def _plain_inputs(problem: Problem, present: set[int]) -> Iterator[Node]:
    for index, (column, values) in enumerate(zip(problem.columns, problem.x.T, strict=True)):
        if index in present or column.is_group or not np.ptp(values):
            continue
        if column.kind == "number":
            yield Input(index)
        elif column.kind == "category" and len(column.levels) <= _MOST_LEVELS:
            shares = np.bincount(values.astype(int), problem.weights) / len(values)
            others = (code for code in np.flatnonzero(shares) if code != shares.argmax())
            yield from (Level(index, int(code), float(shares[code])) for code in others)


def _terms(formula: Formula, x: Array) -> dict[int, Array]:
    """For each coefficient, what it multiplies. Tables of levels are shrunk already, and stay."""
    terms: dict[int, Array] = defaultdict(lambda: np.zeros(len(x)))
    for term in formula.constituents:
        if isinstance(term, Product) and isinstance(first := term.factors[0], Ref):
            terms[first.index] += formula.evaluate(x, multiply(*term.factors[1:]))
    return {k: v for k, v in terms.items() if k in formula.free and 0 < np.ptp(v) < np.inf}


def _ridge(gram: Array, pull: Array, widths: Array) -> tuple[Array, float]:
    """The posterior mean over the `widths`, and the log evidence against no effect at all."""
    sizes, axes = np.linalg.eigh(gram)
    along, precisions = pull @ axes, sizes + widths[:, None] ** -2
    logs = (along**2 / precisions - np.log(precisions * widths[:, None] ** 2)).sum(axis=1) / 2
    return axes @ (softmax(logs) @ (along / precisions)), logsumexp(logs) - np.log(len(logs))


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
