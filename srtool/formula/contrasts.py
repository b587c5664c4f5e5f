"""A formula's terms as a statistician would report them, with the same predictions.

A category's effects are collected, and measured from a reference level. The inputs of an
interaction are centred, so that each main effect is the slope at the other inputs' usual values.
A change is made only where the formula's own constants can take it up, so none adds a constant.
"""

from collections.abc import Sequence
from math import floor, log10

import numpy as np

from srtool.columns import Column
from srtool.formula.expression import (
    ByLevel,
    Input,
    Level,
    Node,
    Number,
    Product,
    Ref,
    Sum,
    add,
    inputs_of,
    multiply,
    walk,
)
from srtool.formula.formula import Constant, Formula, value_of


def with_contrasts(formula: Formula, columns: Sequence[Column], x: np.ndarray) -> Formula:
    """`formula` is simplified and has no guards yet. `x` are its encoded training rows."""
    terms = _Terms(formula)
    if () not in terms.coefficients:
        return formula
    for index in formula.term_inputs:
        if columns[index].kind == "category":
            terms.collect_levels(index, columns[index], x[:, index])
    for factors in sorted(terms.coefficients, key=len, reverse=True):
        if len(inputs_of(Product(factors))) > 1:
            terms.centre(factors, columns, x)
    return terms.formula() if terms.is_changed else formula


def reference_level(column: Column, counts: np.ndarray) -> int:
    """The first of ordered levels, and else the commonest."""
    return int(np.argmax(counts > 0 if column.is_ordered else counts))


def _centre(values: np.ndarray) -> float:
    """A round number near the mean. A switch is measured from its lower value."""
    low, high = values.min(), values.max()
    if not np.any((values > low) & (values < high)):
        return float(low)
    spread = (high - low) * (values / (high - low)).std()  # with no square that could vanish
    if abs(values.mean()) < spread / 2:
        return 0.0
    return round(float(values.mean()), -floor(log10(spread)))


class _Terms:
    """The free `coefficients` of a sum by the factors that they multiply, and its other terms."""

    def __init__(self, formula: Formula) -> None:
        self.source, self.constants, self.is_changed = formula, list(formula.constants), False
        uses = [node.index for node in walk(formula.expression) if isinstance(node, Ref)]
        own = {Ref(k) for k in formula.free if uses.count(k) == 1 and not self.constants[k].name}
        self.coefficients: dict[tuple[Node, ...], float] = {}
        self.others: list[Node] = []
        for term in formula.terms:
            first, *factors = term.factors if isinstance(term, Product) else (term,)
            if first in own:
                self._add(tuple(factors), value_of(formula, first))
            else:
                self.others.append(term)

    def formula(self) -> Formula:
        # Main effects come before interactions.
        ranked = sorted(self.coefficients, key=lambda factors: len(inputs_of(Product(factors))))
        terms = [multiply(self._new(self.coefficients[f]), *f) for f in ranked]
        expression = self.source.wrap(add(*terms, *self.others))
        return Formula(expression, tuple(self.constants)).with_expression(expression)

    def collect_levels(self, index: int, column: Column, codes: np.ndarray) -> None:
        def is_own(node: Node) -> bool:
            return isinstance(node, Level | ByLevel) and node.index == index

        singles = {f: v for f, v in self.coefficients.items() if len(f) == 1 and is_own(f[0])}
        tables = [term for term in self.others if isinstance(term, ByLevel) and is_own(term)]
        # The last row is an unseen level.
        rows = np.tile(np.append(np.arange(len(column.levels)), -1.0)[:, None], index + 1)
        parts = [*tables, *(multiply(Number(v), *factors) for factors, v in singles.items())]
        effects = self.source.evaluate(rows, add(*parts))
        counts = np.bincount(codes[codes >= 0].astype(int), minlength=len(column.levels))
        base = effects[reference_level(column, counts)]
        effects -= base
        differing = np.flatnonzero((effects[:-1] != 0) & (counts > 0))
        distinct = dict.fromkeys(effects[differing].tolist())
        before = len(singles) + len({n for t in tables for n in walk(t) if isinstance(n, Ref)})
        # One level against all the others is shorter as it stands.
        if not parts or len(distinct) > before or (not tables and len(differing) > len(singles)):
            return
        self.is_changed = True
        self.coefficients[()] += base
        self.coefficients = {f: v for f, v in self.coefficients.items() if f not in singles}
        self.others = [term for term in self.others if term not in tables]
        if tables:
            refs: dict[float, Node] = {value: self._new(value) for value in distinct}
            *values, unseen = (refs.get(value, Number(value)) for value in effects.tolist())
            self.others.append(ByLevel(index, tuple(values), unseen))
        else:
            for code in differing.tolist():
                self._add((Level(index, code, float(counts[code] / counts.sum())),), effects[code])

    def centre(self, factors: tuple[Node, ...], columns: Sequence[Column], x: np.ndarray) -> None:
        for place, factor in enumerate(factors):
            line = self._line(factor)
            if line is None or factors not in self.coefficients:
                continue
            if columns[line[0]].kind != "number":
                continue
            index, sign, shift = line
            centre, rest = _centre(x[:, index]), (*factors[:place], *factors[place + 1 :])
            new = add(Input(index), *[Number(-centre)] * bool(centre))
            # c·(±x + s)·rest is ±c·(x - centre)·rest + c·(s ± centre)·rest.
            value = self.coefficients[factors]
            if new != factor and self._take_up(rest, value * (shift + sign * centre)):
                del self.coefficients[factors]
                factors, self.is_changed = (*factors[:place], new, *factors[place + 1 :]), True
                self._add(factors, sign * value)

    def _take_up(self, factors: tuple[Node, ...], value: float) -> bool:
        """Add to the term that has these factors, or to the main effect that they are a form of."""
        line = self._line(factors[0]) if len(factors) == 1 else None
        for other in self.coefficients:
            if line and len(other) == 1 and (main := self._line(other[0])) and main[0] == line[0]:
                ratio = line[1] / main[1]
                self.coefficients[other] += value * ratio
                self.coefficients[()] += value * (line[2] - ratio * main[2])
                return True
            if len(other) == len(factors) and set(other) == set(factors):
                self.coefficients[other] += value
                return True
        return False

    def _line(self, node: Node) -> tuple[int, float, float] | None:
        """The input, sign and shift of `±input + shift`."""
        parts = node.terms if isinstance(node, Sum) else (node,)
        shifts = [part for part in parts if isinstance(part, Number | Ref)]
        match [part for part in parts if part not in shifts]:
            case [Input(index)]:
                sign = 1.0
            case [Product((Number(-1.0), Input(index)))]:
                sign = -1.0
            case _:
                return None
        return index, sign, value_of(self.source, add(*shifts)) if shifts else 0.0

    def _add(self, factors: tuple[Node, ...], value: float) -> None:
        self.coefficients[factors] = self.coefficients.get(factors, 0.0) + value

    def _new(self, value: float) -> Ref:
        self.constants.append(Constant(float(value)))
        return Ref(len(self.constants) - 1)
