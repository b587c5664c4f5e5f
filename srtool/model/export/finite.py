"""A formula for arithmetic that has no infinity, as a spreadsheet's has not.

`predict` may pass through infinity to a finite value: `1/(1 + (ec50/x)^hill)` is 0 at x = 0. A
spreadsheet stops there with an error. So wherever an enclosing quotient, limit or bounded function
would absorb an infinity, a huge number stands in for it. Elsewhere the error stays.
"""

import math

from srtool.formula.bounds import value_range
from srtool.formula.expression import (
    Call,
    Clamp,
    Node,
    Number,
    Power,
    Product,
    Sum,
    children,
    inputs_of,
    negated,
    walk,
    with_children,
)
from srtool.formula.formula import Formula, value_of
from srtool.formula.primitives import STEP, is_primitive, spelled_out

# The largest exponent of e. The first leaves room for the factors around it. The second is where
# `predict` overflows, for places where the size of a huge number still matters.
ROOMY, LARGEST = 600.0, 709.0
TINY = Number(1e-260)
_ABSORBING = ("exp", "tanh", "atan", "erf", STEP)
_ORDINARY = 1e30  # no cell is taken to be larger


def without_infinities(formula: Formula, node: Node, cap: float | None = None) -> Node:
    """`cap` is the largest exponent that may be left in the node, if what is around absorbs it."""

    def inner(part: Node, limit: float | None) -> Node:
        return without_infinities(formula, part, limit)

    def reach(part: Node) -> tuple[float, float]:
        return value_range(formula, part, dict.fromkeys(inputs_of(part), (-_ORDINARY, _ORDINARY)))

    def not_zero(part: Node, limit: float) -> Node:
        low, high = reach(part)
        finite = inner(part, limit)
        return finite if cap is None or low > 0 or high < 0 else Sum((finite, TINY))

    def divisor(part: Node) -> Node:
        base = children(part)[0]
        return with_children(part, (not_zero(base, LARGEST), Number(-1.0)))

    def held(part: Node, limit: float) -> Node:
        low, high = reach(part)
        is_within = -limit <= low and high <= limit
        return part if is_within else Clamp(part, -limit, limit, guard=False)

    if not inputs_of(node):
        return node
    match node:
        case Call(function) if not is_primitive(function):
            return inner(spelled_out(node), cap)
        case Call("exp", argument) if cap:
            return Call("exp", held(inner(argument, cap), cap))
        case Call("log", argument) if cap and not reach(argument)[0] > 0:
            finite = inner(argument, LARGEST)
            is_zero = Call(STEP, Sum((TINY, negated(finite))))
            plunge = Product((Number(-1 / TINY.value), is_zero))
            return Sum((Call("log", Sum((finite, TINY))), plunge))
        case Call(function, argument):
            limit = cap or ROOMY if function in _ABSORBING else cap and LARGEST
            return Call(function, inner(argument, limit))
        case Clamp(argument):
            return with_children(node, (inner(argument, cap or ROOMY),))
        case Power(base, exponent):
            power = math.nan if inputs_of(exponent) else value_of(formula, exponent)
            is_safe = power >= 0 and (cap is None or power <= 1 or power % 1 == 0)
            finite = inner(base, cap) if is_safe else not_zero(base, cap or ROOMY)
            if abs(power) <= 1:
                return Power(finite, exponent)
            if cap is None and not inputs_of(base) and 0 < (size := value_of(formula, base)) != 1:
                least = -ROOMY / math.log(size)
                low, high = (least, None) if size > 1 else (None, least)
                return Power(base, Clamp(inner(exponent, None), low, high, guard=False))
            if cap is None:
                finite = _flushed(finite, power) if power > 1 else finite
                return Power(finite, inner(exponent, None))
            if power % 1 == 0:  # the base may be negative
                limit = math.exp(cap / abs(power))
                raised = held(finite if power > 0 else Power(finite, Number(-1.0)), limit)
                return Power(_flushed(raised, abs(power)), Number(abs(power)))
            logarithm = Product((inner(exponent, cap), Call("log", finite)))
            return Call("exp", held(logarithm, cap))
        case Product(factors) if above := _exponentials(*(f for f in factors if not _divides(f))):
            # Two huge numbers may have a ratio that matters, unless they are one and the same.
            if len(above) == 1 and above == _exponentials(*filter(_divides, factors)):
                return Product(tuple(inner(factor, cap or ROOMY) for factor in factors))
            return Product(tuple(divisor(f) if _divides(f) else inner(f, cap) for f in factors))
    return with_children(node, tuple(inner(part, cap) for part in children(node)))


def _flushed(base: Node, power: float) -> Node:
    """LibreOffice gives an error for a power too small for a float, but none for a power of 0."""
    if not (_exponentials(base) or TINY in walk(base)):
        return base
    is_large = Call(STEP, Sum((Call("abs", base), Number(-math.exp(-ROOMY / power)))))
    return Product((base, is_large))


def _divides(node: Node) -> bool:
    return isinstance(node, Power) and node.exponent == Number(-1.0)


def _exponentials(*nodes: Node) -> set[Node]:
    parts = (part for node in nodes for part in walk(node))
    return {part for part in parts if isinstance(part, Call) and part.function == "exp"}
