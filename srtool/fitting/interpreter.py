"""Evaluate a tape and its Jacobian on a block of rows, one vectorised loop a node.

`raw[i]` is node i's operation before it is multiplied by its value. The *adjoint* of a node is the
sensitivity of the weighted output to that node's result. The backward pass finds all adjoints, and
a free value's row of the Jacobian is its node's adjoint times `raw`.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from srtool.fitting import vector_math
from srtool.fitting.compiling import inlined, scalar, shared_subroutine, subroutine
from srtool.fitting.tape import (
    ADD,
    CALL,
    COLUMN,
    FREE,
    FUNCTION_CODES,
    MAXIMUM,
    MULTIPLY,
    ONE,
    POWER,
)
from srtool.formula.functions import FUNCTIONS

Array = np.ndarray


@cache
def _loop_of(name: str) -> Callable[..., None]:
    function = scalar(FUNCTIONS[name].definition)

    def call(scale: float, raw: Array, slope: Array, i: int, rows: int) -> None:
        for k in range(rows):
            raw[i, k], slope[i, k] = function(vector_math, scale * raw[i - 1, k])

    # Compiled symbols are named after the function, so each closure needs its own name.
    call.__qualname__ = f"call_{name}"
    return subroutine(call)


def caller_of(names: Iterable[str]) -> Callable[..., None]:
    """Compile a choice among these functions by their code, as nested `if code < ...`."""
    listed = sorted(names, key=FUNCTION_CODES.__getitem__)
    if len(listed) == 1:
        loop = _loop_of(listed[0])
        return inlined(lambda code, scale, raw, slope, i, rows: loop(scale, raw, slope, i, rows))
    half = len(listed) // 2
    low, high = caller_of(listed[:half]), caller_of(listed[half:])
    middle = FUNCTION_CODES[listed[half]]

    def choose(code: int, scale: float, raw: Array, slope: Array, i: int, rows: int) -> None:
        if code < middle:
            low(code, scale, raw, slope, i, rows)
        else:
            high(code, scale, raw, slope, i, rows)

    return inlined(choose)


_call_function: Any = caller_of(FUNCTIONS)


@scalar
def arity(op: int, arg: int) -> int:
    return 0 if op <= COLUMN else arg if op == ADD else 1 if op == CALL else 2


@shared_subroutine
def link(nodes: Array) -> tuple[Array, Array, int]:
    """Where each node's subtree starts, each node's constant (or -1), and how many there are."""
    first = np.empty(len(nodes), np.int64)
    slot = np.empty(len(nodes), np.int64)
    constants = 0
    for i in range(len(nodes)):
        tie, start = nodes[i].tie, i
        for _ in range(arity(nodes[i].op, nodes[i].arg)):
            start = first[start - 1]
        first[i] = start
        slot[i] = constants if tie == FREE else slot[i - tie] if tie > 0 else -1
        constants += tie == FREE
    return first, slot, constants


@shared_subroutine
def forward(
    nodes: Array, first: Array, columns: Array, offset: int, rows: int, raw: Array, slope: Array
) -> None:
    for i in range(len(nodes)):
        op = nodes[i].op
        if op == ONE:
            for k in range(rows):
                raw[i, k] = 1.0
        elif op == COLUMN:
            column = columns[nodes[i].arg, offset:]
            for k in range(rows):
                raw[i, k] = column[k]
        elif op == ADD:
            for k in range(rows):
                raw[i, k] = 0.0
            child = i - 1
            while child >= first[i]:
                scale = nodes[child].value
                for k in range(rows):
                    raw[i, k] += scale * raw[child, k]
                child = first[child] - 1
        elif op == CALL:
            _call_function(nodes[i].arg, nodes[i - 1].value, raw, slope, i, rows)
        else:
            left, right = first[i - 1] - 1, i - 1
            a, b = nodes[left].value, nodes[right].value
            if op == MULTIPLY:
                for k in range(rows):
                    raw[i, k] = (a * b) * raw[left, k] * raw[right, k]
            elif op == POWER:
                for k in range(rows):
                    raw[i, k], slope[i, k] = _power(a * raw[left, k], b * raw[right, k])
            else:
                side = 1.0 if op == MAXIMUM else -1.0
                for k in range(rows):
                    u, v = a * raw[left, k], b * raw[right, k]
                    limited = side * u < side * v
                    raw[i, k], slope[i, k] = v if limited else u, 0.0 if limited else 1.0


@scalar
def _power(base: float, exponent: float) -> tuple[float, float]:
    """The power, and the logarithm of the base's size."""
    logarithm = vector_math.log(np.abs(base))
    size = 1.0 if exponent == 0 else vector_math.exp(exponent * logarithm)
    sign = 1.0 if np.rint(exponent / 2) * 2 == exponent else -1.0
    sign = sign if np.rint(exponent) == exponent else np.nan
    return sign * size if base < 0 else size, logarithm


@shared_subroutine
def backward(
    nodes: Array,
    first: Array,
    slot: Array,
    rows: int,
    raw: Array,
    slope: Array,
    adjoint: Array,
    jacobian: Array,
) -> None:
    """Fill `adjoint` and `jacobian`, given the last node's adjoint: the rows' root weights."""
    for i in range(len(nodes) - 1, -1, -1):
        op, scale = nodes[i].op, nodes[i].value
        if op == ADD:
            child = i - 1
            while child >= first[i]:
                for k in range(rows):
                    adjoint[child, k] = scale * adjoint[i, k]
                child = first[child] - 1
        elif op == CALL:
            for k in range(rows):
                adjoint[i - 1, k] = scale * adjoint[i, k] * slope[i, k]
        elif op > COLUMN:
            left, right = first[i - 1] - 1, i - 1
            a, b = nodes[left].value, nodes[right].value
            if op == MULTIPLY:
                for k in range(rows):
                    adjoint[left, k] = (scale * b) * adjoint[i, k] * raw[right, k]
                for k in range(rows):
                    adjoint[right, k] = (scale * a) * adjoint[i, k] * raw[left, k]
            elif op == POWER:
                for k in range(rows):
                    adjoint[right, k] = scale * adjoint[i, k] * raw[i, k]
                for k in range(rows):
                    adjoint[left, k] = adjoint[right, k] * b * raw[right, k] / (a * raw[left, k])
                for k in range(rows):
                    adjoint[right, k] *= slope[i, k]
            else:
                for k in range(rows):
                    adjoint[left, k] = scale * adjoint[i, k] * slope[i, k]
                for k in range(rows):
                    adjoint[right, k] = scale * adjoint[i, k] - adjoint[left, k]
    for i in range(len(nodes)):
        row, shared = slot[i], nodes[i].tie != FREE
        if row >= 0:
            for k in range(rows):
                # A kink such as sqrt(0) gives no direction; it must not spoil the other rows.
                part = adjoint[i, k] * raw[i, k]
                part = part if np.abs(part) < np.inf else 0.0
                jacobian[row, k] = part + (jacobian[row, k] if shared else 0.0)
