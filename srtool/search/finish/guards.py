"""Guards: clamps that keep a formula sane outside its training range, and change nothing inside.

Each input goes beyond its range as far as the rows support its effect: see `extrapolation`. A cycle
that the record has shown in full always continues. The prediction may go where those inputs take
it, and each function's argument stays within its domain.
"""

from math import inf

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.bounds import value_range
from srtool.formula.cycles import Cycle, cycles
from srtool.formula.expression import (
    Call,
    Clamp,
    Input,
    Node,
    Power,
    inputs_of,
    rewrite,
)
from srtool.formula.formula import Formula, value_of
from srtool.formula.functions import FUNCTIONS
from srtool.search.finish.extrapolation import LinkTest, substituted
from srtool.search.space.calendar import DAY, YEAR
from srtool.search.space.features import round_to

# A formula that leaves less than this share of the deviance is exact, and no limit is put on it.
_EXACT = 1e-10
# One that leaves less than this has shown how its inputs combine.
_CLOSE = 0.02
# A target with this share of its rows at its least or greatest value can go no further.
_SHARE_AT_A_BOUND = 0.08
_MOST_ROWS = 2000
_LEAST_RISK = 1e-9
_LARGEST_EXPONENT = 200.0


def with_guards(formula: Formula, problem: Problem, trusted: bool = False) -> Formula:
    """The formula with all its guards. A `trusted` one gets only those that keep it finite."""
    formula = formula.unguarded()
    if not formula.inputs:
        return formula
    if trusted:
        return _with_domain_guards(formula, problem)
    prediction, y = formula.evaluate(problem.x), problem.y
    # A risk is on another scale than its times, and a limit is no bound on the true value.
    y = y if problem.family.estimates_target else prediction
    low, high = -inf, inf
    # Classes or zeros can be parted perfectly without any law.
    if not problem.family.has_dispersion or problem.unexplained(formula) > _EXACT:
        seen = float(min(y.min(), prediction.min())), float(max(y.max(), prediction.max()))
        is_kept = _overshoots(formula, problem, seen)
        formula, changes = _with_input_guards(formula, problem)
        fall, rise = np.where(is_kept, 0.0, changes)
        low, high = _beyond(seen[0], -fall), _beyond(seen[1], rise)
        low = seen[0] if _is_a_bound(y.min(), y) else low
        high = seen[1] if _is_a_bound(y.max(), y) else high
        is_positive = _piles_up_near_zero(y) or (y.min() >= 0 and not np.any(y % 1))
        if is_positive and not problem.family.has_events:
            low = max(low, 0.0)
    if problem.family.link == "logit":
        low, high = _LEAST_RISK, 1 - _LEAST_RISK
    guarded = _with_domain_guards(formula, problem)
    # Bounds are slow to work out, and several inputs' are seldom within the limits.
    is_simple = len(formula.inputs) == 1 and (low, high) != (-inf, inf)
    least, most = value_range(guarded, guarded.expression) if is_simple else (-inf, inf)
    expression = guarded.expression
    if prediction.min() < low and problem.family.link != "logit":
        # A floor that training rows reach is part of the shape, and is printed in the formula.
        expression, least = Clamp(expression, low, None, guard=False), low
    if least < low or most > high:
        expression = Clamp(expression, low if least < low else None, high if most > high else None)
    return Formula(expression, formula.constants)


def _overshoots(formula: Formula, problem: Problem, seen: tuple[float, float]) -> np.ndarray:
    """Whether inputs within their ranges, in a combination that no row had, take the prediction far
    below or above what was `seen`. A sum of separate effects may go there, and so may a close fit.
    """
    joined = [formula.body] if formula.link else formula.terms
    if all(len(inputs_of(term)) < 2 for term in joined) or problem.unexplained(formula) < _CLOSE:
        return np.zeros(2, dtype=bool)
    mixed = np.zeros((_MOST_ROWS, len(problem.columns)), order="F")
    for index in formula.inputs:
        # Seeded by the name, so that the order of the columns plays no part.
        rng = np.random.default_rng(list(problem.columns[index].name.encode()))
        mixed[:, index] = rng.choice(problem.x[:, index], _MOST_ROWS)
    values, (low, high) = formula.evaluate(mixed), seen
    return np.array([(values < 2 * low - high).any(), (values > 2 * high - low).any()])


def _piles_up_near_zero(y: np.ndarray) -> bool:
    """Whether zero is a floor that the values crowd against, and not just below them all."""
    low, middle, high = np.quantile(y, [0.1, 0.5, 0.9])
    is_skewed = low < 0.25 * high and high - middle > 1.2 * (middle - low)
    return bool(y.min() == 0 or (y.min() > 0 and is_skewed))


def _is_a_bound(value: float, y: np.ndarray) -> bool:
    return int(np.count_nonzero(y == value)) > max(_SHARE_AT_A_BOUND * len(y), 5)


def _beyond(edge: float, distance: float) -> float:
    """Rounded, so that it is short to print."""
    limit = float(edge + distance)
    return round_to(limit, abs(distance) / 3) if 0 < abs(distance) < inf else limit


def _with_input_guards(formula: Formula, problem: Problem) -> tuple[Formula, np.ndarray]:
    """Also how far the inputs' freedom can take the prediction down and up."""
    waves, test = cycles(formula), LinkTest(formula, problem.sample(_MOST_ROWS))
    guards: dict[int, Node] = {}
    lasting: set[Node] = set()
    changes = np.zeros(2)
    for index in formula.term_inputs:
        column, values = problem.columns[index], problem.x[:, index]
        if column.kind not in ("number", "time") or column.derived:
            continue
        low, high = float(values.min()), float(values.max())
        own = [cycle for cycle in waves if cycle.input == index]
        lasting |= {cycle.node for cycle in own if _lasts(cycle, high - low)}
        # Two values show a difference, but no shape.
        has_shape = np.any((values > low) & (values < high))
        if has_shape and not _may_be_a_season(column.kind, own, high - low):
            (below, above), change = test.support(index, (low, high), lasting)
            low, high, changes = _beyond(low, -below), _beyond(high, above), changes + change
        if (low, high) != (-inf, inf):
            ends = low if low > -inf else None, high if high < inf else None
            guards[index] = Clamp(Input(index), *ends)
    return Formula(substituted(formula.expression, guards, lasting), formula.constants), changes


def _lasts(cycle: Cycle, span: float) -> bool:
    """Whether the record has shown a cycle often enough for it to go on for ever."""
    return cycle.period <= span / 2 or (abs(cycle.period / YEAR - 1) < 0.1 and span > 0.7 * YEAR)


def _may_be_a_season(kind: str, waves: list[Cycle], span: float) -> bool:
    """What the sun drives daily, it drives yearly too, and a short record shows that as a trend."""
    is_daily = any(abs(cycle.period / DAY - 1) < 0.01 for cycle in waves)
    return kind == "time" and is_daily and span < 1.5 * YEAR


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
