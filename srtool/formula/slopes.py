"""Exact slopes of a formula on rows, with respect to any of its nodes."""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce

import numpy as np

from srtool.formula.expression import (
    ByLevel,
    Call,
    Clamp,
    Node,
    Number,
    Power,
    Product,
    Sum,
    children,
    walk,
    with_children,
)
from srtool.formula.formula import Formula
from srtool.formula.functions import FUNCTIONS

_ROWS_AT_ONCE = 20_000


def slope(formula: Formula, x: np.ndarray, along: Node, node: Node | None = None) -> np.ndarray:
    """The partial derivative of the formula, or of one `node`, with respect to the node `along`.

    A guard sits exactly on the outermost training rows, so there the slope is the inner one.
    """
    return slopes(formula, x, [along], node)[:, 0]


def slopes(
    formula: Formula, x: np.ndarray, alongs: Sequence[Node], node: Node | None = None
) -> np.ndarray:
    """Rows by `alongs`. These share the values of the formula's parts."""
    found = np.empty((len(x), len(alongs)), order="F")
    with np.errstate(all="ignore"):
        for start in range(0, len(x), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            value = cache(partial(formula.evaluate, x[rows]))
            for column, along in enumerate(alongs):
                found[rows, column] = _derived(node or formula.expression, along, value)
    return found


def _derived(whole: Node, along: Node, value: Callable[[Node], np.ndarray]) -> np.ndarray | float:
    def depends(part: Node) -> bool:
        return along in walk(part)

    def derive(part: Node) -> np.ndarray | float:
        if part == along:
            return 1.0
        if not depends(part):
            return 0.0
        match part:
            case Sum(terms):
                return reduce(np.add, map(derive, terms))
            case Product(factors):
                return sum(
                    reduce(np.multiply, map(value, factors[:i] + factors[i + 1 :]), derive(factor))
                    for i, factor in enumerate(factors)
                    if depends(factor)
                )
            case Power(base, exponent):
                u, v = value(base), value(exponent)
                total = _chain(v * u ** (v - 1), derive(base))
                if depends(exponent):
                    total += _chain(np.log(u), u**v * derive(exponent))
                return total
            case Call(function, argument):
                return _chain(FUNCTIONS[function](np, value(argument))[1], derive(argument))
            case Clamp(argument, low, high):
                u = value(argument)
                return np.where(np.clip(u, low, high) == u, derive(argument), 0.0)
            case ByLevel():
                own = [Number(float(np.ravel(derive(child))[0])) for child in children(part)]
                return value(with_children(part, tuple(own)))
        raise TypeError(part)

    return derive(whole)


def _chain(outer: np.ndarray, inner: np.ndarray | float) -> np.ndarray:
    """A product in which zero beats infinity: `sqrt(b·x)` does not move with `b` at x = 0."""
    return np.where(inner == 0, 0.0, outer * inner)
