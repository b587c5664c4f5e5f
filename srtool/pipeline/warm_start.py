"""An earlier model's formulas, renumbered for the columns of a new fit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.expression import (
    ByLevel,
    Input,
    Level,
    Node,
    Number,
    add,
    rewrite,
    without_guards,
    without_offsets,
)
from srtool.formula.formula import Formula
from srtool.model.model import Model
from srtool.table.names import listed

MOST_FORMULAS = 3


def warm_formulas(earlier: Model, columns: Sequence[Column]) -> tuple[Formula, ...]:
    """The chosen one and its neighbours, of those whose inputs are still there.

    Guards and offsets belong to the earlier rows, so the new fit finds its own.
    """
    positions = {(column.name, column.kind): index for index, column in enumerate(columns)}

    def moved(node: Node) -> Node:
        if not isinstance(node, Input | Level | ByLevel):
            return node
        old = earlier.columns[node.index]
        index = positions[old.name, old.kind]
        new = columns[index]
        if isinstance(node, ByLevel):
            known = dict(zip(old.levels, node.values, strict=True))
            values = tuple(known.get(level, node.unseen) for level in new.levels)
            return replace(node, index=index, values=values)
        if isinstance(node, Level):
            level = old.levels[node.code]
            return Level(index, new.levels.index(level)) if level in new.levels else Number(0.0)
        if new.kind == "time" and new.origin != old.origin:
            # Hours are counted from each table's own first day.
            shift = old.encode(pd.Series([pd.Timestamp(new.origin)]))[0]
            return add(Input(index), Number(float(shift)))
        return Input(index)

    formulas = []
    for entry in sorted(earlier.front, key=lambda e: abs(e.formula.size - earlier.n_constants)):
        with suppress(KeyError):
            bare = without_offsets(without_guards(entry.formula.expression))
            formulas.append(entry.formula.with_expression(rewrite(bare, moved)))
    if earlier.required_inputs and not any(formula.inputs for formula in formulas):
        raise SrtoolError(
            f"the earlier model uses {listed(earlier.required_inputs)}, which these inputs lack"
        )
    return tuple(formulas[:MOST_FORMULAS])
