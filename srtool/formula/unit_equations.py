"""The unit of each constant of a formula.

A unit is a vector of exponents, so the unit of every node is linear in the unknown units of the
constants. The terms of a sum must agree, and a function's argument must be a pure number: each is a
linear equation. Wishes then settle what those leave open. In order: a literal, a logarithm's
argument and the base of a fitted power have no unit, and nor has a constant.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from srtool.columns import Column
from srtool.formula.expression import (
    ByLevel,
    Call,
    Clamp,
    Input,
    Node,
    Number,
    Offset,
    Power,
    Product,
    Ref,
    Sum,
    children,
    inputs_of,
    walk,
)
from srtool.formula.formula import Formula, value_of
from srtool.formula.functions import FUNCTIONS
from srtool.formula.simplify import nearly_simple
from srtool.units import parse_unit, registry

_TINY = 1e-7


def unit_of(column: Column) -> str | None:
    """The unit of a column's encoded values."""
    if column.kind == "category" or column.derived:
        return "1"
    return column.unit or unit_in(column.name) if column.kind == "number" else "h"


def unit_in(name: str) -> str | None:
    """The unit that ends a name such as "length (m)" or "speed [km/h]", if it is one."""
    match = re.search(r"\((.+)\)$|\[(.+)\]$", name)
    return match[0][1:-1] if match and parse_unit(match[0][1:-1]) is not None else None


def constant_units(
    formula: Formula, columns: Sequence[Column], target_unit: str | None
) -> tuple[str | None, ...]:
    """The unit of each constant: "" for a pure number, and None if it is unknown."""
    if not any([target_unit, *(columns[index].unit for index in formula.inputs)]):
        return (None,) * formula.size
    system = UnitEquations(formula, columns, target_unit)
    if system.conflict:
        return (None,) * formula.size
    return tuple(map(system.text, system.solution[: formula.size]))


def named_units(text: str | None) -> dict[str, float] | None:
    unit = parse_unit(text, literally=text == "1") if text else None
    return None if unit is None else dict((1 * unit).unit_items())


def as_matrix(rows: Sequence[Mapping[str, Any]]) -> tuple[np.ndarray, list[str]]:
    names = list(dict.fromkeys(name for row in rows for name in row))
    values = [[float(row.get(name, 0)) for name in names] for row in rows]
    return np.reshape(values, (len(rows), len(names))), names


class UnitEquations:
    """A node's unit is one vector: its powers of the unknown units, then of the named ones.

    `conflict` has the first two parts whose units cannot agree, each with its unit. `impure` are
    the numbers, and arguments of logarithms and powers, that cannot be pure.
    """

    def __init__(self, formula: Formula, columns: Sequence[Column], target: str | None) -> None:
        self.formula, self.columns = formula, columns
        texts = [*(unit_of(columns[index]) for index in formula.inputs), target]
        # A unit that is not known gets a name of its own, which agrees with anything.
        named = [named_units(text) for text in texts]
        rows = [{f"?{k}": 1.0} if own is None else own for k, own in enumerate(named)]
        given, self.names = as_matrix(rows)
        self.is_unknown = np.array([name[0] == "?" for name in self.names], dtype=bool)
        known = [{} if n[0] == "?" else registry().get_dimensionality(n) for n in self.names]
        self.dimensions = as_matrix(known)[0]
        self.count = formula.size + sum(
            isinstance(n, Number | Power | Offset) for n in walk(formula.expression)
        )
        self.unknowns = np.eye(self.count, self.count + len(self.names))
        self.spare = iter(self.unknowns[formula.size :])
        self.pure = np.zeros(self.count + len(self.names))
        given = np.pad(given, ((0, 0), (self.count, 0)))
        self.given = dict(zip(formula.inputs, given, strict=False))
        self.equations = np.empty((0, len(self.pure)))
        self.conflict: tuple[Node, str | None, Node | str, str | None] | None = None
        self.wishes: list[tuple[np.ndarray, Node]] = []
        self.fallbacks: list[np.ndarray] = []
        self._demand(self.unit(formula.expression), given[-1], formula.expression, "the target")
        wishes = [*self.wishes, *((self.unknowns[k], Ref(k)) for k in range(formula.size))]
        unmet = [node for unit, node in self.wishes if self._impose(unit).any()]
        for unit in self.fallbacks:
            self._impose(unit)
        unmet += [node for unit, node in wishes[len(self.wishes) :] if self._impose(unit).any()]
        self.impure = unmet
        self.solution = [self._reduced(unit)[self.count :] for unit in self.unknowns]

    def unit(self, node: Node, may_adapt: bool = False) -> np.ndarray:
        """A literal `may_adapt` to the sum that it is in, as the shift in `x - 1000` does."""
        match node:
            case Ref(index):
                return self.unknowns[index]
            case Input(index):
                return self.given[index]
            case Number(value) if value and (may_adapt or nearly_simple(value, 1e-14) is None):
                return self._wished(next(self.spare), node)
            case Number(0.0) | Offset():
                return next(self.spare)
            case Clamp(argument):
                return self.unit(argument)
            case Product(factors):
                return np.sum([self.unit(factor) for factor in factors], axis=0)
            case Sum() | ByLevel():
                first, *others = children(node)
                unit = self.unit(first, may_adapt=True)
                for other in others:
                    self._demand(self.unit(other, may_adapt=True), unit, other, first)
                return unit
            case Power(base, exponent):
                return self._power(base, exponent)
            case Call("log", argument):
                self._wished(self.unit(argument), argument)
            case Call(function, argument) if (degree := FUNCTIONS[function].degree) is not None:
                return degree * self.unit(argument)
            case Call(function, argument):
                self._demand(
                    self.unit(argument), self.pure, argument, f"the argument of {function}"
                )
        return self.pure

    def _power(self, base: Node, exponent: Node) -> np.ndarray:
        unit = self.unit(base, may_adapt=isinstance(base, Number))
        self._demand(self.unit(exponent), self.pure, exponent, "an exponent")
        if inputs_of(exponent):
            self._wished(unit, base)
            return self.pure
        raised = value_of(self.formula, exponent) * unit
        if not any(isinstance(n, Ref) and n.index in self.formula.free for n in walk(exponent)):
            return raised
        # Before a fit the exponent could be anything, so its value can make no conflict.
        self._wished(unit, base)
        result = next(self.spare)
        self.fallbacks.append(result - raised)
        return result

    def _wished(self, unit: np.ndarray, node: Node) -> np.ndarray:
        self.wishes.append((unit, node))
        return unit

    def _reduced(self, unit: np.ndarray) -> np.ndarray:
        """The same unit, with the unknowns that the equations fix taken out."""
        return unit - (unit[: self.count] @ self.equations[:, : self.count].T) @ self.equations

    def _impose(self, unit: np.ndarray) -> np.ndarray:
        """Make `unit` a pure number. If that cannot be, mark the dimensions that it has."""
        unit = self._reduced(unit)
        if (length := np.linalg.norm(unit[: self.count])) > _TINY:
            self.equations = np.vstack([self.equations, unit / length])
            return np.zeros(0, dtype=bool)
        is_known = np.abs(unit[self.count :][self.is_unknown]).sum() < _TINY
        return is_known & (np.abs(unit[self.count :] @ self.dimensions) > _TINY)

    def _demand(self, unit: np.ndarray, wanted: np.ndarray, node: Node, other: Node | str) -> None:
        if self._impose(unit - wanted).any() and not self.conflict:
            has, needs = (self.text(self._reduced(u)[self.count :]) for u in (unit, wanted))
            self.conflict = node, has, other, needs

    def text(self, exponents: np.ndarray) -> str | None:
        if np.abs(exponents[self.is_unknown]).sum() > _TINY:
            return None
        powers = {
            n: float(f"{e:.4g}")
            for n, e in zip(self.names, exponents, strict=True)
            if abs(e) > _TINY
        }
        # pint's symbol for a year is "a", which few would recognise.
        return re.sub(r"\ba\b", "yr", f"{registry().Unit(registry().UnitsContainer(powers)):~C}")
