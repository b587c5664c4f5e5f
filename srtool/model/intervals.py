"""Prediction intervals from a formula's held-out errors.

An error is measured on the scale `∫ dμ / √V(μ)`, on which the family's noise has an even size. The
way back from that scale ends at the family's bounds, so a limit is always a possible value. For yes
or no, whose outcome no interval can narrow down, the limits are for the risk, in log odds.
"""

from collections.abc import Callable
from math import pi

import numpy as np

from srtool.errors import SrtoolError
from srtool.formula.expression import (
    Call,
    Clamp,
    Input,
    Node,
    Number,
    Power,
    Product,
    Ref,
    Sum,
    rewrite,
)
from srtool.formula.formula import Formula
from srtool.likelihoods import Likelihood
from srtool.model.records import Spread

Map = Callable[[Node], Node]

# In log odds, the nearest to certainty that rounding leaves below it.
_SUREST = 36.0
_TINY = 1e-300
# The share of a standard error over which the log odds are taken to be straight.
_STEP = 0.01


def _power(exponent: float, high: float | None = None) -> Map:
    return lambda u: Power(Clamp(u, 0.0, high), Number(exponent))


def _log(u: Node) -> Node:
    return Call("log", Clamp(u, _TINY, None))


def _minus(first: Node, second: Node) -> Node:
    return Sum((first, Product((Number(-1.0), second))))


# By a likelihood's `even_scale`, the way there and the way back.
_SCALES: dict[str, tuple[Map, Map]] = {
    "identity": (lambda y: y, lambda u: u),
    "log": (_log, lambda u: Call("exp", u)),
    "root": (_power(0.5), _power(2.0)),
    "fourth root": (_power(0.25), _power(4.0)),
    "logit": (
        lambda y: _minus(_log(y), _log(_minus(Number(1.0), y))),
        lambda u: Call("logistic", Clamp(u, -_SUREST, _SUREST)),
    ),
    "arcsine": (
        lambda y: Call("asin", _power(0.5, 1.0)(y)),
        lambda u: _power(2.0)(Call("sin", Clamp(u, 0.0, pi / 2))),
    ),
}


def evened(node: Node, family: Likelihood) -> Node:
    """A target or a prediction on the scale where its errors are measured."""
    return _SCALES[family.even_scale][0](node)


def unevened(node: Node, family: Likelihood) -> Node:
    return _SCALES[family.even_scale][1](node)


def supports(spread: Spread | None, level: float) -> bool:
    """Whether there were enough held-out rows for this level."""
    return spread is not None and level * (spread.rows + 1) <= spread.rows


def prediction_interval(
    spread: Spread | None,
    level: float,
    mean: np.ndarray,
    evaluate: Callable[[Formula], np.ndarray],
    denominators: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Limits that hold a new row's target with probability `level`, in the target's own units.

    `mean` is the formula's own value on some rows, and `evaluate` gives another's on those.
    """
    spread = _checked(spread, level)
    scale = evaluate(_scale(spread))
    if spread.per_denominator:
        scale = scale / np.sqrt(np.maximum(denominators, _TINY))
    both = np.column_stack([mean, scale])
    lower, upper = (
        Formula(limit).evaluate(both) * denominators
        for limit in _limits(spread, level, Input(0), Input(1))
    )
    if spread.per_denominator or spread.family.is_whole:
        # A limit of 1.99 would shut out every 2.
        lower, upper = lower.round(), upper.round()
    prediction = mean * denominators
    return np.minimum(lower, prediction), np.maximum(upper, prediction)


def interval_formulas(
    formula: Formula, spread: Spread | None, level: float
) -> tuple[Formula, Formula]:
    """The limits of `prediction_interval` for a denominator of 1, before counts are rounded."""
    spread = _checked(spread, level)
    scale = _scale(spread)
    lower, upper = _limits(spread, level, formula.expression, _in_numbers(scale, scale.values))
    return formula.with_expression(lower), formula.with_expression(upper)


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise SrtoolError(f"an interval's level must lie between 0 and 1, not {level}")


def _checked(spread: Spread | None, level: float) -> Spread:
    check_level(level)
    if spread is None:
        raise SrtoolError(
            "intervals need a validated model, and this formula has no held-out errors"
        )
    if not supports(spread, level):
        most = spread.rows / (spread.rows + 1)
        raise SrtoolError(f"{spread.rows} held-out rows support a level of {most:.3f} at most")
    return spread


def _limits(spread: Spread, level: float, mean: Node, scale: Node) -> list[Node]:
    # The conformal rank: a new error is one more among the held-out ones.
    rank = level * (spread.rows + 1)
    ranks = np.linspace(1, spread.rows, len(spread.quantiles))
    if spread.signed:
        outside = (spread.rows + 1 - rank) / 2
        below, above = np.interp([outside, outside + rank], ranks, spread.quantiles)
    else:
        above = np.interp(rank, ranks, spread.quantiles)
        below = -above
    there, back = _SCALES[spread.family.even_scale]
    multiples = min(float(below), 0.0), max(float(above), 0.0)
    limits = [back(Sum((there(mean), Product((Number(k), scale))))) for k in multiples]
    return limits if spread.floor is None else [Clamp(u, spread.floor, None) for u in limits]


def _scale(spread: Spread) -> Formula:
    scale = spread.scale
    if not spread.shifts:
        return scale
    squares = []
    for shift in spread.shifts:
        values = scale.values
        values[scale.free] += _STEP * np.array(shift)
        squares.append(Power(_minus(_in_numbers(scale, values), scale.expression), Number(2.0)))
    return Formula(Product((Number(1 / _STEP), Call("sqrt", Sum(tuple(squares))))), scale.constants)


def _in_numbers(formula: Formula, values: np.ndarray) -> Node:
    return rewrite(
        formula.expression,
        lambda node: Number(float(values[node.index])) if isinstance(node, Ref) else node,
    )
