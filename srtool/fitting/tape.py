"""The flat form of a formula that every back end fits.

A tape lists nodes in postfix order. Each node's result is its `value` times its operation:

    ONE       1
    COLUMN    row `arg` of the data's columns
    ADD       the sum of the `arg` results before it
    MULTIPLY  the product of the two results before it
    POWER     base ** exponent, the two results before it
    CALL      function number `arg` of the result before it
    MAXIMUM, MINIMUM  of the two results before it

`tie` says whether a fit may change `value`: it is FROZEN, it is FREE, or it counts the nodes back
to the free node whose value it shares. A free node adds `penalty · value²` to the loss. As nothing
refers to a position, tapes can be joined byte for byte. `stiffness` and `pooled` are a search's own
notes, which no back end reads.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from srtool.formula.expression import (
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
    Sum,
    as_levels,
)
from srtool.formula.formula import Formula
from srtool.formula.functions import FUNCTIONS

ONE, COLUMN, ADD, MULTIPLY, POWER, CALL, MAXIMUM, MINIMUM = range(8)
FREE, FROZEN = -1, -2
FUNCTION_CODES = {name: code for code, name in enumerate(FUNCTIONS)}
Leaf = Input | Level | Offset

NODE = np.dtype(
    [(name, "i8") for name in ("op", "arg", "tie")]
    + [(name, "f8") for name in ("value", "penalty", "stiffness")]
    + [("pooled", "i8")]
)
pack = struct.Struct("=qqqdd16x").pack
pack_with_notes = struct.Struct("=qqqdddq").pack


@dataclass(frozen=True)
class Batch:
    """Tapes end to end: tape `k` is `nodes[starts[k]:starts[k + 1]]`."""

    nodes: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, tapes: Sequence[bytes]) -> "Batch":
        starts = np.array([0, *accumulate([len(tape) // NODE.itemsize for tape in tapes])])
        return cls(np.frombuffer(bytearray().join(tapes), dtype=NODE), starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        return self.nodes[self.starts[index] : self.starts[index + 1]]


class FormulaTape:
    """A general formula as a tape, with the way back from fitted nodes to its constants.

    `leaves` are the formula's inputs, levels and offsets: one for each column that the tape
    reads. Tapes that are fitted together share them.
    """

    def __init__(self, formula: Formula, leaves: dict[Leaf, int] | None = None) -> None:
        self.formula = formula
        self.leaves = {} if leaves is None else leaves
        self.positions: dict[int, int] = {}
        self._nodes: list[bytes] = []
        self._emit(as_levels(formula.expression))
        self.code = b"".join(self._nodes)

    def columns(self, x: np.ndarray) -> np.ndarray:
        columns = np.empty((len(self.leaves), len(x)))
        for row, leaf in enumerate(self.leaves):
            columns[row] = (
                x[:, leaf.index] if isinstance(leaf, Input) else Formula(leaf).evaluate(x)
            )
        return columns

    def fitted(self, nodes: np.ndarray) -> Formula:
        values = self.formula.values
        values[list(self.positions)] = nodes["value"][list(self.positions.values())]
        return self.formula.with_values(values)

    def _push(self, op: int, arg: int, scale: Number | Ref | None = None) -> None:
        tie, value = FROZEN, 1.0
        if isinstance(scale, Number):
            value = scale.value
        elif isinstance(scale, Ref):
            constant = self.formula.constants[scale.index]
            value = constant.value
            if not constant.frozen:
                here = len(self._nodes)
                tie = here - self.positions.setdefault(scale.index, here) or FREE
        self._nodes.append(pack(op, arg, tie, value, 0.0))

    def _emit(self, node: Node, scale: Number | Ref | None = None) -> None:
        match node:
            case Number() | Ref():
                self._push(ONE, 0, node)
            case Input() | Level() | Offset():
                self._push(COLUMN, self.leaves.setdefault(node, len(self.leaves)), scale)
            case Sum(terms):
                for term in terms:
                    self._emit(term)
                self._push(ADD, len(terms), scale)
            case Product((Number() | Ref() as first, second)) if scale is None and not isinstance(
                second, Number | Ref
            ):
                self._emit(second, first)
            case Product(factors):
                self._emit(factors[0])
                for count, factor in enumerate(factors[1:], start=2):
                    self._emit(factor)
                    self._push(MULTIPLY, 2, scale if count == len(factors) else None)
            case Power(base, exponent):
                self._emit(base)
                self._emit(exponent)
                self._push(POWER, 2, scale)
            case Call(function, argument):
                self._emit(argument)
                self._push(CALL, FUNCTION_CODES[function], scale)
            case Clamp(argument, low, high):
                self._emit(argument)
                for op, limit in ((MAXIMUM, low), (MINIMUM, high)):
                    if limit is not None:
                        self._emit(Number(limit))
                        self._push(op, 2)
                self._push(ADD, 1, scale)
