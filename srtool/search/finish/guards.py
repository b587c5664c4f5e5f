"""Guards: clamps that keep a formula sane outside its training range, and change nothing inside.

Clamping every input is safe, but makes a true law go flat. So each input must earn its freedom:
the constants are refitted without its outer rows, and the formula must then predict those rows
clearly better than it does when held flat. Even then it is trusted only so far, and the noisier
the fit, the shorter that reach. A cycle that the record has shown in full always continues.
"""

from math import inf

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.bounds import value_range
from srtool.formula.cycles import cycles
from srtool.formula.expression import (
    Call,
    Clamp,
    Input,
    Node,
    Power,
    children,
    inputs_of,
    rewrite,
    with_children,
    without_guards,
)
from srtool.formula.formula import Formula, value_of
from srtool.formula.functions import FUNCTIONS
from srtool.likelihoods import Outcome
from srtool.search.families import piles_up_near_zero
from srtool.search.space.calendar import DAY, YEAR
from srtool.search.space.features import is_heavy_tailed, round_to

# A formula that leaves less than this share of the variance unexplained is taken for a law.
_LAW = 1e-3
_EXACT = 1e-10
_SIZE_OF_A_LAW = 6
# A target with this share of its rows at its least or greatest value can go no further.
_SHARE_AT_A_BOUND = 0.08
_OUTER_SHARE = 0.15
_MOST_ROWS = 2000
_LEAST_RISK = 1e-9
_LEAST_NOISE_OF_A_CHANCE = 0.05
_LARGEST_EXPONENT = 200.0

Limits = tuple[float, float]


def with_guards(formula: Formula, problem: Problem, trusted: bool = False) -> Formula:
    """The formula with all its guards. A `trusted` one gets only those that keep it finite."""
    formula = Formula(without_guards(formula.expression), formula.constants)
    if not formula.inputs:
        return formula
    if trusted:
        return _with_domain_guards(formula, problem)
    prediction = formula.evaluate(problem.x)
    unexplained = max(problem.unexplained(formula), 0.0)
    if problem.family.name not in ("normal", "relative"):
        # Rows that are parted perfectly into zeros and the rest show no law.
        unexplained = max(unexplained, _LEAST_NOISE_OF_A_CHANCE)
    # A long formula that fits well is less likely to be a law than a short one.
    unexplained *= max(len(formula.free) / _SIZE_OF_A_LAW, 1) ** 3
    sample = problem.take(np.arange(0, len(problem.y), -(-len(problem.y) // _MOST_ROWS)))
    expression, reach = formula.expression, 0.0
    for index in formula.inputs:
        if problem.columns[index].kind in ("number", "time"):
            low, high = float(problem.x[:, index].min()), float(problem.x[:, index].max())
            spans = _reach(formula, sample, index, unexplained) if high > low else 0.0
            if spans < inf:
                limits = _widened((low, high), spans)
                expression = _held(expression, index, limits, _lasting(formula, index, high - low))
            reach = max(reach, spans)
    guarded = _with_domain_guards(Formula(expression, formula.constants), problem)
    # Inputs within their ranges can still meet in a combination that no row had.
    seen = min(problem.y.min(), prediction.min()), max(problem.y.max(), prediction.max())
    low, high = _widened((float(seen[0]), float(seen[1])), reach * (1 + reach))
    if unexplained > _EXACT:
        low = float(seen[0]) if _is_a_bound(problem.y.min(), problem.y) else low
        high = float(seen[1]) if _is_a_bound(problem.y.max(), problem.y) else high
    if problem.family.link == "logit":
        low, high = _LEAST_RISK, 1 - _LEAST_RISK
    elif unexplained > _LAW and piles_up_near_zero(problem.y):
        low = max(low, 0.0)
    least, most = value_range(guarded, guarded.expression)
    if least >= low and most <= high:
        return guarded
    ends = low if least < low else None, high if most > high else None
    # A floor that training rows reach is part of the shape, and is printed in the formula.
    is_guard = prediction.min() >= low or problem.family.link == "logit"
    return Formula(Clamp(guarded.expression, *ends, is_guard), formula.constants)


def _is_a_bound(value: float, y: np.ndarray) -> bool:
    return int(np.count_nonzero(y == value)) > max(_SHARE_AT_A_BOUND * len(y), 5)


def _widened(limits: Limits, spans: float) -> Limits:
    low, high = limits
    if spans == inf:
        return -inf, inf
    if not spans or low == high:
        return limits
    margin = spans * (high - low)
    return round_to(low - margin, margin / 3), round_to(high + margin, margin / 3)


def _lasting(formula: Formula, index: int, span: float) -> set[Node]:
    """The cycles along one input that the record has shown often enough to go on for ever."""
    return {
        cycle.node
        for cycle in cycles(formula)
        if cycle.input == index and (cycle.period <= span / 2 or _is_a_year(cycle.period, span))
    }


def _is_a_year(period: float, span: float) -> bool:
    return abs(period / YEAR - 1) < 0.1 and span > 0.7 * YEAR


def _held(node: Node, index: int, limits: Limits, spared: set[Node]) -> Node:
    if isinstance(node, Input):
        return Clamp(node, *limits) if node.index == index else node
    if not (parts := children(node)) or (spared and isinstance(node, Call) and node in spared):
        return node
    return with_children(node, tuple([_held(part, index, limits, spared) for part in parts]))


def _reach(formula: Formula, sample: Problem, index: int, unexplained: float) -> float:
    """How many times its own range an input may go beyond that range."""
    values = sample.x[:, index]
    span = float(np.ptp(values))
    if unexplained < _EXACT and len(values) > 2 * formula.size:
        return inf
    if sample.columns[index].kind == "time" and span < 1.5 * YEAR:
        # Such a record cannot tell a trend from a season, least of all if the sun drives it.
        daily = any(abs(cycle.period / DAY - 1) < 0.01 for cycle in cycles(formula))
        if daily or unexplained > 10 * _LAW:
            return 0.0
    if unexplained > _LAW and (is_heavy_tailed(values) or unexplained > 0.6):
        return 0.0
    low, high = np.quantile(values, [_OUTER_SHARE, 1 - _OUTER_SHARE])
    inner = (values >= low) & (values <= high)
    if inner.all() or inner.sum() <= len(formula.free) or np.ptp(values[inner]) == 0:
        return inf if unexplained < _LAW else 0.0
    free = refit_to(formula, sample.take(inner), steps=6, tolerance=1e-6)[0]
    limits = float(values[inner].min()), float(values[inner].max())
    flat = _held(free.expression, index, limits, _lasting(formula, index, span))
    x, y = sample.x[~inner], sample.y[~inner]
    free_error, flat_error = (
        sample.weights[~inner] @ sample.family.losses(Outcome(y), free.evaluate(x, node))
        for node in (free.expression, flat)
    )
    if not free_error * (1 + 6 / len(y)) < flat_error:
        return 0.0
    return inf if unexplained < _LAW else 0.08 / unexplained


def _with_domain_guards(formula: Formula, problem: Problem) -> Formula:
    """Keep each argument that could leave its function's domain a little short of the edge."""

    def away_from_zero(argument: Node, may_touch: bool) -> Node:
        least, most = value_range(formula, argument)
        seen = formula.evaluate(problem.x, argument)
        if seen.min() >= 0:
            if least > 0 or (may_touch and least >= 0):
                return argument
            edge = float(seen.min()) / 100
            return Clamp(argument, 0.0 if may_touch or not edge else round_to(edge, edge), None)
        if seen.max() < 0 and most >= 0:
            edge = -float(seen.max()) / 100
            return Clamp(argument, None, -round_to(edge, edge))
        return argument

    def guard(node: Node) -> Node:
        if not isinstance(node, Call | Power) or not inputs_of(node):
            return node
        match node:
            case Call(function, argument) if (
                record := FUNCTIONS[function]
            ).pole or record.domain == (0, inf):
                return Call(function, away_from_zero(argument, not record.pole))
            case Call(function, argument) if FUNCTIONS[function].domain[1] < inf:
                return Call(function, Clamp(argument, *FUNCTIONS[function].domain))
            case Call("exp", argument) if value_range(formula, argument)[1] > _LARGEST_EXPONENT:
                seen = float(formula.evaluate(problem.x, argument).max())
                return Call("exp", Clamp(argument, None, max(_LARGEST_EXPONENT, seen)))
            case Power(base, exponent) if inputs_of(exponent):
                return Power(away_from_zero(base, False) if inputs_of(base) else base, exponent)
            case Power(base, exponent):
                power = value_of(formula, exponent)
                if power < 0 or power % 1:
                    return Power(away_from_zero(base, power > 0), exponent)
        return node

    return Formula(rewrite(formula.expression, guard), formula.constants)
