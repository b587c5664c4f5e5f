"""Exact slopes of a formula on rows, with respect to any of its nodes."""

from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any

import numpy as np

from srtool.formula.expression import (
    ByLevel,
    Call,
    Clamp,
    Node,
    Power,
    Product,
    Sum,
    as_levels,
)
from srtool.formula.formula import Formula, evaluated
from srtool.formula.functions import FUNCTIONS

Slopes = dict[int, Any]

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
    found = np.zeros((len(x), len(alongs)), order="F")
    columns = {along: column for column, along in enumerate(alongs)}
    with np.errstate(all="ignore"):
        for start in range(0, len(x), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            own = linearised(node or formula.expression, formula.values, x[rows], columns)[1]
            for column, along in enumerate(alongs):
                found[rows, column] = own.get(columns[along], 0.0)
    return found


def linearised(
    node: Node, values: Any, x: np.ndarray, alongs: Mapping[Any, int]
) -> tuple[Any, Slopes]:
    """The node's value, and its slope along each of `alongs` that moves it, by that one's number.

    `values[k]` is the k-th constant: a number, or one for each row.
    """
    if not alongs:
        return evaluated(node, values, x), {}
    kinds = set(map(type, alongs))

    def derive(part: Node) -> tuple[Any, Slopes]:
        if type(part) in kinds and part in alongs:
            return evaluated(part, values, x), {alongs[part]: 1.0}
        match part:
            case Sum():
                total, found = derive(part.terms[0])
                for value, own in map(derive, part.terms[1:]):
                    total, found = total + value, _added(found, own)
                return total, found
            case Product():
                total, found = derive(part.factors[0])
                for value, own in map(derive, part.factors[1:]):
                    total, found = total * value, _added(_chain(value, found), _chain(total, own))
                return total, found
            case Power():
                (u, of_base), (v, of_exponent) = derive(part.base), derive(part.exponent)
                value = np.power(u, v)
                found = _chain(v * np.power(u, v - 1), of_base) if of_base else {}
                if of_exponent:
                    found = _added(found, _chain(np.log(u), _chain(value, of_exponent)))
                return value, found
            case Call():
                u, own = derive(part.argument)
                value, rate = FUNCTIONS[part.function](np, u)
                return value, _chain(rate, own)
            case Clamp():
                u, own = derive(part.argument)
                value = np.clip(u, part.low, part.high)
                return value, _chain(1.0 * (value == u), own)
            case ByLevel():
                return derive(as_levels(part))
        return evaluated(part, values, x), {}

    return derive(node)


def _added(first: Slopes, second: Slopes) -> Slopes:
    for key, rate in second.items():
        first[key] = first[key] + rate if key in first else rate
    return first


def _chain(outer: Any, inner: Slopes) -> Slopes:
    """Products in which zero beats infinity: `sqrt(b·x)` does not move with `b` at x = 0."""
    found = {}
    for key, rate in inner.items():
        if type(rate) is float:
            found[key] = outer if rate == 1 else outer * rate
        elif isnan(np.vdot(product := outer * rate, product)):
            found[key] = np.where((rate == 0) | (outer == 0), 0.0, product)
        else:
            found[key] = product
    return found
