"""A function that the user defines. It is written out on the tape, so nothing is compiled."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from srtool.fitting.tape import ADD, CALL, COLUMN, FREE, FROZEN, NODE, Batch, FormulaTape
from srtool.formula.definitions import Definition
from srtool.formula.formula import Formula
from srtool.formula.functions import FUNCTIONS, Function, Start
from srtool.search.tapes.grammar import NAMES

# Nothing is known of its shape, so it starts in several places. Those without a value drop out.
_STARTS = (Start(1.0), Start(-1.0), Start(3.0, "quartiles"), Start(1.0, "beyond"))


class Defined(str):
    """The function's name, which carries its definition."""

    definition: Definition
    record: Function
    _template: list[Any]
    # How many nodes come before the argument's first copy.
    lead: int

    def __new__(cls, definition: Definition) -> Self:
        self = super().__new__(cls, definition.name)
        self.definition = definition
        self.record = Function(lambda _, u: (definition(u), None), starts=_STARTS, price=2.0)
        self._template = np.frombuffer(FormulaTape(Formula(definition.body)).code, NODE).tolist()
        self.lead = [node[0] for node in self._template].index(COLUMN)
        return self

    def around(self, argument: list[Any]) -> list[Any]:
        """The definition's nodes. Later copies of the argument share the first's constants."""
        nodes: list[Any] = []
        for node in self._template:
            if node[0] != COLUMN:
                nodes.append(node)
                continue
            back = len(nodes) - self.lead
            for op, arg, tie, *rest in argument:
                shared = tie if tie == FROZEN or not back else back + tie * (tie != FREE)
                nodes.append((op, arg, shared, *rest))
            nodes.append((ADD, 1, *node[2:]))
        return nodes


def record_of(function: str) -> Function:
    return function.record if isinstance(function, Defined) else FUNCTIONS[function]


def written_out(
    batch: Batch, firsts: Sequence[int], defined: Sequence[Defined]
) -> tuple[Batch, np.ndarray]:
    """The batch with each call of a user's function replaced by its definition, and where each of
    its nodes went. `firsts` are where their subtrees start.
    """
    nodes: list[Any] = []
    places, begins = np.zeros((2, len(batch.nodes)), np.int64)
    for i, node in enumerate(batch.nodes.tolist()):
        begins[i] = len(nodes)
        if node[0] == CALL and node[1] >= len(NAMES):
            function, begin = defined[node[1] - len(NAMES)], begins[firsts[i]]
            nodes[begin:] = function.around(nodes[begin:])
            places[firsts[i] : i] += function.lead
            node = (ADD, 1, *node[2:])
        places[i] = len(nodes)
        nodes.append(node)
    return Batch(np.array(nodes, NODE), np.append(0, places[batch.starts[1:] - 1] + 1)), places
