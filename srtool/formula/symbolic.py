"""A formula as a SymPy expression.

SymPy would multiply out `2.5·(x - 1000)` and pull constants out of powers and exponentials, which
makes huge numbers that cancel or overflow. So only sums and numeric coefficients are evaluated.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cmp_to_key
from typing import Any

import sympy

from srtool.columns import UNSEEN, Column
from srtool.formula.expression import (
    ByLevel,
    Call,
    Clamp,
    Input,
    Level,
    Node,
    Number,
    Offset,
    Power,
    Product,
    Ref,
    Softmax,
    Sum,
)
from srtool.formula.formula import Formula
from srtool.formula.primitives import STEP, is_primitive, spelled_out
from srtool.formula.printing.digits import ALL_DIGITS, simple_value

SAFE_OFFSET = 300


def to_sympy(formula: Formula, columns: Sequence[Column], guards: bool = True) -> sympy.Expr:
    """The formula on plain symbols named exactly as the columns.

    A softmax gives a tuple, of each class's probability.
    """

    def convert(part: Node) -> sympy.Expr:
        match part:
            case Number(value):
                return _number(value, fixed=True)
            case Ref(index):
                return _number(formula.constants[index].value, formula.constants[index].frozen)
            case Input(index):
                return sympy.Symbol(columns[index].name)
            case Level(index, code, share):
                unseen = {UNSEEN: _number(share, fixed=True)} if share else {}
                return _by_code(convert(Input(index)), {code: 1, **unseen}, 0)
            case ByLevel(index, values, other):
                seen = dict(enumerate(map(convert, values)))
                return _by_code(convert(Input(index)), seen, convert(other))
            case Offset(index, keys, offsets):
                groups = (int(key) if key % 1 == 0 else _number(key, False) for key in keys)
                sizes = (_number(size, fixed=False) for size in offsets)
                return _by_code(convert(Input(index)), dict(zip(groups, sizes, strict=True)), 0)
            case Softmax(scores):
                return _softmax([convert(score) for score in scores])
            case Sum(terms):
                return sympy.Add(*map(convert, terms))
            case Product(factors):
                return _product(map(convert, factors))
            case Power(base, exponent):
                return _power(convert(base), convert(exponent))
            case Call(function, argument) if is_primitive(function):
                return _primitive(function, convert(argument))
            case Call():
                return convert(spelled_out(part))
            case Clamp(argument, low, high, guard):
                result = convert(argument)
                for hold, limit in ((sympy.Max, low), (sympy.Min, high)):
                    if limit is not None and (guards or not guard):
                        result = hold(result, _number(limit, fixed=True), evaluate=False)
                return result

    return convert(formula.expression)


def _number(value: float, fixed: bool) -> sympy.Expr:
    if fixed and (simple := simple_value(value)):
        return sympy.Rational(simple.numerator, simple.denominator) * sympy.pi**simple.pi_power
    # At a float's own precision, SymPy would print only 15 digits.
    return sympy.Float(repr(float(value)), ALL_DIGITS)


def _product(parts: Iterable[sympy.Expr]) -> sympy.Expr:
    factors = [factor for part in parts for factor in sympy.Mul.make_args(part)]
    coefficient = sympy.Mul(*(factor for factor in factors if factor.is_Number))
    # In SymPy's own order, the result equals the same product typed by a user.
    rest = sorted((f for f in factors if not f.is_Number), key=cmp_to_key(sympy.Basic.compare))
    return sympy.Mul(*([] if coefficient == 1 else [coefficient]), *rest, evaluate=False)


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    numbers = base.is_Number and exponent.is_Number and base > 0 and abs(exponent) <= 12
    return sympy.Pow(base, exponent, evaluate=bool(numbers or exponent == 1))


def _by_code(symbol: sympy.Expr, values: Mapping[Any, Any], other: Any) -> sympy.Expr:
    cases = ((value, sympy.Eq(symbol, code, evaluate=False)) for code, value in values.items())
    return sympy.Piecewise(*cases, (other, True), evaluate=False)


def _softmax(scores: Sequence[sympy.Expr]) -> sympy.Tuple:
    def probability(own: int) -> sympy.Expr:
        less = _product([sympy.S.NegativeOne, scores[own]])
        others = (score for other, score in enumerate(scores) if other != own)
        odds = (_primitive("exp", sympy.Add(score, less)) for score in others)
        return _power(sympy.Add(1, *odds), sympy.S.NegativeOne)

    return sympy.Tuple(*map(probability, range(len(scores))))


def _primitive(function: str, argument: sympy.Expr) -> sympy.Expr:
    match function:
        case "exp" if abs(_offset(argument)) > SAFE_OFFSET:
            # Renaming a symbol, as lambdify does, would split exp(x - 1000) into 0 times infinity.
            return _power(_number(math.e, fixed=False), argument)
        case "sqrt":
            return _power(argument, sympy.S.Half)
        case "abs":
            return sympy.Abs(argument, evaluate=False)
    if function == STEP:
        return sympy.Heaviside(argument, 0, evaluate=False)
    return getattr(sympy, function)(argument, evaluate=False)


def _offset(expression: sympy.Expr) -> float:
    """The constant term that is left when SymPy multiplies numbers into sums."""
    if expression.is_Add:
        return sum(map(_offset, expression.args))
    if expression.is_Mul and len(expression.args) == 2 and expression.args[0].is_Number:
        return float(expression.args[0]) * _offset(expression.args[1])
    return float(expression) if expression.is_Number else 0.0
