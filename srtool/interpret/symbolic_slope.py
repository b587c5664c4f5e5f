"""A partial derivative as an expression to print, in the formula's own shifts and scales.

It holds inside the guards. Beside the formula's functions it may call `sign`, and `step`, which is
1 above zero and 0 elsewhere.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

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
from srtool.formula.functions import FUNCTIONS

ZERO, ONE, MINUS = Number(0.0), Number(1.0), Number(-1.0)


def symbolic_slope(formula: Formula, index: int) -> Node:
    """The derivative along one input, over the formula's table of constants."""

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
            case Call(function, argument):
                outer = FUNCTIONS[function](_NAMESPACE, _Term(argument))[1]
                return product(derive(argument), outer.node)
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

    return derive(without_guards(formula.expression))


def _sum(*terms: Node) -> Node:
    return add(*(term for term in terms if term != ZERO))


@dataclass(frozen=True)
class _Term:
    """A node with the arithmetic that the functions' definitions use."""

    node: Node

    def __mul__(self, other: "_Term") -> "_Term":
        if other == self:
            return _Term(Power(self.node, Number(2.0)))
        if self == -other:
            return -(other * other)
        return _Term(multiply(self.node, other.node))

    def __rmul__(self, number: float) -> "_Term":
        return _Term(multiply(Number(float(number)), self.node))

    def __neg__(self) -> "_Term":
        return -1 * self

    def __radd__(self, number: float) -> "_Term":
        return _Term(add(Number(float(number)), self.node))

    def __rsub__(self, number: float) -> "_Term":
        return number + -self

    def __rtruediv__(self, number: float) -> "_Term":
        return number * _Term(Power(self.node, MINUS))


def _call(function: str, term: _Term) -> _Term:
    if function == "sign" and isinstance(term.node, Call) and term.node.function == "hinge":
        return _Term(Call("step", term.node.argument))
    return _Term(Call(function, term.node))


_NAMESPACE = SimpleNamespace(
    **{name: partial(_call, name) for name in (*FUNCTIONS, "sign")},
    arctan=partial(_call, "atan"),
    arcsinh=partial(_call, "asinh"),
    maximum=lambda term, _: _call("hinge", term),
)
