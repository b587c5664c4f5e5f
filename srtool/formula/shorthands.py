"""Functions that may be typed, and are printed by name, but that a formula holds written out."""

from collections.abc import Callable, Sequence
from functools import cache
from math import pi

from srtool.columns import Column
from srtool.formula.definitions import Definition
from srtool.formula.expression import (
    Call,
    Input,
    Node,
    Number,
    Power,
    Product,
    Sum,
    children,
    inputs_of,
    inverted,
    multiply,
    negated,
)

_U, _V, _ONE, _HALF = Input(0), Input(1), Number(1.0), Number(0.5)
_EXPONENTIALS = Call("exp", _U), Call("exp", negated(_U))
_BODIES: dict[str, Node] = {
    "log10": Product((Call("log", _U), inverted(Call("log", Number(10.0))))),
    "log2": Product((Call("log", _U), inverted(Call("log", Number(2.0))))),
    "logit": Call("log", Product((_U, inverted(Sum((_ONE, negated(_U))))))),
    "tan": Product((Call("sin", _U), inverted(Call("cos", _U)))),
    "acos": Sum((Number(pi / 2), negated(Call("asin", _U)))),
    "sinh": Product((_HALF, Sum((_EXPONENTIALS[0], negated(_EXPONENTIALS[1]))))),
    "cosh": Product((_HALF, Sum(_EXPONENTIALS))),
    "erfc": Sum((_ONE, negated(Call("erf", _U)))),
    "normcdf": Product((_HALF, Sum((_ONE, Call("erf", Product((_U, Number(0.5**0.5)))))))),
    "max": Sum((_U, Call("hinge", Sum((_V, negated(_U)))))),
    "min": Sum((_U, negated(Call("hinge", Sum((_U, negated(_V))))))),
}
SHORTHANDS = {name: Definition(name, body) for name, body in _BODIES.items()}

# A bare timestamp is in hours. `days(time)` and its like count the same time in other units.
HOURS_IN = {"years": 8766.0, "days": 24.0, "minutes": 1 / 60, "seconds": 1 / 3600}
CLOCKS = {
    unit: Definition(unit, Product((_U, Number(1 / hours)))) for unit, hours in HOURS_IN.items()
}

_INVERSES: dict[str, Callable[[Node], Node]] = {
    "log": lambda y: Call("exp", y),
    "log10": lambda y: Power(Number(10.0), y),
    "log2": lambda y: Power(Number(2.0), y),
    "exp": lambda y: Call("log", y),
    "sqrt": lambda y: Power(y, Number(2.0)),
    "inverse": inverted,
    "logit": lambda y: Call("logistic", y),
    "logistic": SHORTHANDS["logit"].of,
    "asin": lambda y: Call("sin", y),
    "atan": SHORTHANDS["tan"].of,
    "asinh": SHORTHANDS["sinh"].of,
}


def as_call(node: Node, others: Sequence[Definition] = ()) -> tuple[str, Sequence[Node]] | None:
    """The name and the arguments of the shorthand, or one of the `others`, that gives this node."""
    for shorthand in (*reversed(others), *_made_of(tuple(map(type, (node, *children(node)))))):
        if (arguments := shorthand.arguments_in(node)) is not None:
            return shorthand.name, arguments
    return None


@cache
def _made_of(kinds: tuple[type, ...]) -> list[Definition]:
    """The shorthands that a node could be, by its own kind and then those of its children."""
    kind, *parts = kinds
    return [
        own
        for own in SHORTHANDS.values()
        if type(own.body) is kind
        and all(type(p) in (Input, k) for p, k in zip(children(own.body), parts, strict=False))
    ]


def as_clock(node: Node, columns: Sequence[Column]) -> tuple[str, Sequence[Input]] | None:
    """The unit and the timestamp, if this node is one such as `days(time)`."""
    match node:
        case Product((Input(index) as time, _)) if columns[index].kind == "time":
            return next(((unit, [time]) for unit, c in CLOCKS.items() if c.of(time) == node), None)
    return None


def solved(left: Node, right: Node) -> Node | None:
    """The one input of `left` for which it equals `right`, if each step can be undone."""
    if isinstance(left, Input):
        return right
    call = as_call(left) or ((left.function, [left.argument]) if isinstance(left, Call) else None)
    if call is not None:
        name, (argument, *_) = call
        return solved(argument, _INVERSES[name](right)) if name in _INVERSES else None
    varying = [part for part in children(left) if inputs_of(part)]
    fixed = [part for part in children(left) if not inputs_of(part)]
    match left, varying:
        case Sum(), [only]:
            return solved(only, Sum((right, *map(negated, fixed))))
        case Product(), [only]:
            return solved(only, multiply(right, *map(_reciprocal, fixed)))
        case Power(base, exponent), [only] if only == base:
            return solved(base, Power(right, _reciprocal(exponent)))
    return None


def _reciprocal(node: Node) -> Node:
    if isinstance(node, Power) and node.exponent == Number(-1.0):
        return node.base
    return node if node == Number(-1.0) else inverted(node)
