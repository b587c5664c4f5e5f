"""A partial derivative as an expression to print, in the formula's own shifts and scales.

It holds inside the guards.
"""

from collections import defaultdict

from srtool.formula.expression import (
    Call,
    Clamp,
    Input,
    Node,
    Number,
    Power,
    Product,
    Sum,
    add,
    inputs_of,
    multiply,
    without_guards,
)
from srtool.formula.formula import Formula, value_of
from srtool.formula.primitives import value_and_slope

ZERO, ONE, MINUS = Number(0.0), Number(1.0), Number(-1.0)


def symbolic_slope(formula: Formula, index: int, node: Node | None = None) -> Node:
    """The derivative of the formula, or of one `node`, along one input."""

    def derive(node: Node) -> Node:
        if index not in inputs_of(node):
            return ZERO
        match node:
            case Input():
                return ONE
            case Sum(terms):
                return _sum(*map(derive, terms))
            case Product(factors):
                others = (factors[:i] + factors[i + 1 :] for i in range(len(factors)))
                return _sum(*(product(derive(f), *o) for f, o in zip(factors, others, strict=True)))
            case Power(base, exponent):
                lowered = add(exponent, MINUS)
                if not inputs_of(exponent):
                    lowered = Number(value_of(formula, lowered))
                return _sum(
                    product(derive(base), exponent, Power(base, lowered)),
                    product(derive(exponent), Call("log", base), node),
                )
            case Call(argument=argument):
                return product(derive(argument), value_and_slope(node)[1])
            case Clamp(argument, low, high):
                inside = [] if low is None else [add(argument, Number(-low))]
                inside += [] if high is None else [add(Number(high), multiply(MINUS, argument))]
                return product(derive(argument), *(Call("step", side) for side in inside))
        return ZERO

    def product(*factors: Node) -> Node:
        """With its numbers multiplied out, and equal bases gathered into powers."""
        if ZERO in factors:
            return ZERO
        coefficient = 1.0
        powers: dict[Node, float] = defaultdict(float)
        flat = multiply(*factors)
        for factor in flat.factors if isinstance(flat, Product) else (flat,):
            if not inputs_of(factor):
                coefficient *= value_of(formula, factor)
            elif isinstance(factor, Power) and not inputs_of(factor.exponent):
                powers[factor.base] += value_of(formula, factor.exponent)
            else:
                powers[factor] += 1
        kept = (b if n == 1 else Power(b, Number(n)) for b, n in powers.items() if n != 0)
        return multiply(Number(coefficient), *kept)

    return derive(without_guards(node or formula.expression))


def _sum(*terms: Node) -> Node:
    return add(*(term for term in terms if term != ZERO))
