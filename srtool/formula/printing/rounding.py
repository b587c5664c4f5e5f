"""How many digits each number in a printed formula needs.

The digits are chosen on rows that fill the training ranges. No such sample can vouch for the
training rows themselves: one of them may lie on a steep step, beside a pole or just past a
threshold. So a fit ends with `with_digits`, which checks every training row, and records in the
formula the digits that they need.
"""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from srtool.columns import Column
from srtool.formula.expression import (
    ByLevel,
    Clamp,
    Input,
    Node,
    Number,
    children,
    negated,
    rewrite,
    walk,
    with_children,
)
from srtool.formula.formula import Formula
from srtool.formula.functions import INVERSE_LINKS
from srtool.formula.printing.digits import ALL_DIGITS, SHORT_DIGITS, round_to, simple_value
from srtool.formula.printing.view import Fitted, View
from srtool.formula.sampling import SAMPLE_ROWS, sample_rows
from srtool.formula.shorthands import HOURS_IN

# A printed formula may be off by this share of the prediction's spread.
TOLERANCE = 2e-4
FEWEST_DIGITS = 3
_WORST_ROWS = 64

# Magnitudes that are printed with the same digits: one, or those of a table by level.
Group = tuple[float, ...]


@lru_cache(maxsize=64)
def rounding(formula: Formula, columns: tuple[Column, ...]) -> tuple[View, Mapping[float, float]]:
    """The formula's view, and what to print for each magnitude in it."""
    view = View(formula, columns)
    return view, _printed(_sampled_digits(view, columns))


def with_digits(formula: Formula, columns: Sequence[Column], x: np.ndarray) -> Formula:
    """The same formula, which prints with the digits that all the encoded rows `x` need."""
    # A guard changes no training row.
    view = View(formula.unguarded(), columns, exact=True)
    rows = _Rows(view, x)
    digits = _starting_digits(rows.node, rows.x[:SAMPLE_ROWS])
    fewest = dict(digits)
    while (errors := rows.errors(digits)).max(initial=0) > 1 + 1e-6:
        count = min(len(errors), _WORST_ROWS)
        _add_digits(digits, rows.take(np.argpartition(errors, -count)[-count:]))
    more = tuple((group[0], n) for group, n in digits.items() if n > fewest[group])
    return replace(formula, digits=more)


def printed_values(formula: Formula, columns: Sequence[Column]) -> list[float]:
    """Each constant of a typed formula, with the fewest digits that still give its predictions."""
    printed = rounding(formula, tuple(columns))[1]
    return [
        math.copysign(printed.get(abs(v), round_to(v, SHORT_DIGITS)), v) for v in formula.values
    ]


def limit_digits(limit: float, held: np.ndarray) -> int:
    """A guard acts outside the sampled ranges, so its limit is judged by the values `held`."""
    allowed = TOLERANCE * _spread(held)
    return next((n for n in range(4, 17) if abs(round_to(limit, n) - limit) <= allowed), ALL_DIGITS)


class _Rows:
    """Rows, with the formula's exact values and how far a printed one may be from each."""

    def __init__(self, view: View, x: np.ndarray) -> None:
        self.node, self.inputs = view.of(), view.formula.inputs
        exact = self._values(self.node, x)
        finite = np.isfinite(exact).all(axis=1)
        self.x: np.ndarray = x if finite.all() else x[finite]
        self.exact: np.ndarray = exact[finite]
        middle = np.median(self.exact, axis=0) if len(self.x) else 0
        # Far-out values, such as those near a pole, need only the same relative accuracy.
        self.allowed = TOLERANCE * np.maximum(_spread(exact), np.abs(self.exact - middle))
        if view.formula.link == INVERSE_LINKS["log"]:
            self.allowed = np.minimum(self.allowed, 5 * TOLERANCE * self.exact + 1e-300)

    def take(self, rows: np.ndarray) -> "_Rows":
        part = copy(self)
        part.x, part.exact, part.allowed = self.x[rows], self.exact[rows], self.allowed[rows]
        return part

    def errors(self, digits: Mapping[Group, int]) -> np.ndarray:
        """Each row's error as a share of what is allowed, with only these groups rounded."""
        printed = _printed(digits)
        if all(value == rounded for value, rounded in printed.items()):
            return np.zeros(len(self.x))
        return self._shares(self._values(_substitute(self.node, printed), self.x))

    def worst_alone(self, digits: Mapping[Group, int]) -> dict[Group, float]:
        """The worst error with each group rounded alone.

        Plain numbers are tried in one pass: each becomes an input, on a copy of the rows for each.
        """
        node, places = self._with_inputs
        plain = [group for group in digits if len(group) == 1 and group[0] in places]
        x = np.empty((self.x.shape[1] + len(places), len(plain), len(self.x)))
        x[self.inputs] = self.x.T[self.inputs, None]
        x[self.x.shape[1] :] = np.reshape(list(places), (-1, 1, 1))
        for trial, (value,) in enumerate(plain):
            x[places[value], trial] = round_to(value, digits[value,])
        values = self._values(node, x.reshape(len(x), len(plain) * len(self.x)).T)
        shares = self._shares(values.reshape(len(plain), *self.exact.shape)).max(axis=1)
        found = dict(zip(plain, shares, strict=True))
        return {g: found[g] if g in found else self.errors({g: digits[g]}).max() for g in digits}

    @cached_property
    def _with_inputs(self) -> tuple[Node, dict[float, int]]:
        """With an input for each magnitude that is neither a limit nor in a table."""
        places: dict[float, int] = {}
        others = {
            abs(value)
            for node in walk(self.node)
            for value in ((node.low, node.high) if isinstance(node, Clamp) else ())
            if value
        }

        def change(node: Node) -> Node:
            if isinstance(node, Number) and abs(node.value) not in others | {0, 1, 2}:
                place = Input(places.setdefault(abs(node.value), self.x.shape[1] + len(places)))
                return negated(place) if node.value < 0 else place
            if isinstance(node, ByLevel):
                return node
            return with_children(node, tuple(map(change, children(node))))

        return change(self.node), places

    def _shares(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            shares = (np.abs(values - self.exact) / self.allowed).max(axis=-1)
        return np.where(np.isnan(shares), np.inf, shares)

    @staticmethod
    def _values(node: Node, x: np.ndarray) -> np.ndarray:
        values = Formula(node).evaluate(x)
        return values if values.ndim == 2 else values[:, None]


def _sampled_digits(view: View, columns: Sequence[Column]) -> dict[Group, int]:
    inputs = view.formula.inputs
    levels = max((len(columns[index].levels) for index in view.formula.term_inputs), default=0)
    rows = _Rows(view, sample_rows(columns, inputs, max(SAMPLE_ROWS, levels)))
    digits = _starting_digits(rows.node, rows.x)
    fewest, recorded = FEWEST_DIGITS if len(rows.x) else SHORT_DIGITS, dict(view.formula.digits)
    digits = {group: max(n, fewest, recorded.get(group[0], 0)) for group, n in digits.items()}
    if len(rows.x):
        _add_digits(digits, rows)
    return digits


def _add_digits(digits: dict[Group, int], rows: _Rows) -> None:
    """Each group gets the fewest digits that, alone, use up a share of the tolerance. The worst
    offender then gains a digit until they also pass together."""

    errors = dict.fromkeys(digits, math.inf)
    while wanting := [g for g in _inexact(digits) if errors[g] > 0.6]:
        errors |= rows.worst_alone({group: digits[group] for group in wanting})
        for group in wanting:
            digits[group] += int(errors[group] > 0.6)
    while rows.errors(digits).max() > 1:
        worst = max(_inexact(digits), key=errors.__getitem__)
        digits[worst] += 1
        errors |= rows.worst_alone({worst: digits[worst]})


def _inexact(digits: Mapping[Group, int]) -> list[Group]:
    return [group for group, n in digits.items() if any(round_to(v, n) != v for v in group)]


def _printed(digits: Mapping[Group, int]) -> dict[float, float]:
    """A magnitude that is in several groups gets the most digits of any."""
    rising = sorted(digits.items(), key=lambda item: item[1])
    return {value: round_to(value, n) for group, n in rising for value in group}


def _spread(values: np.ndarray) -> float:
    if not len(values := values[np.isfinite(values)]):
        return 1.0
    low, high = np.sort(values)[[round(share * (len(values) - 1)) for share in (0.16, 0.84)]]
    return float(high - low or np.ptp(values) or abs(high) or 1.0)


def _starting_digits(whole: Node, x: np.ndarray) -> dict[Group, int]:
    digits: dict[Group, int] = {}
    rates = {1 / hours for hours in HOURS_IN.values()}

    def need(values: Sequence[float], fewest: int, fixed: bool) -> None:
        if group := tuple(abs(value) for value in values if math.isfinite(value)):
            value = group[0]
            is_short = round_to(value, SHORT_DIGITS) == value or value in rates
            if fixed and (is_short or simple_value(value)):
                fewest = ALL_DIGITS
            digits[group] = max(digits.get(group, 0), fewest)

    def visit(node: Node) -> None:
        match node:
            case Number(value):
                need([value], FEWEST_DIGITS, not isinstance(node, Fitted))
            case ByLevel():
                need([n.value for n in walk(node) if isinstance(n, Number)], FEWEST_DIGITS, False)
                return
            case Clamp(argument, low, high):
                for limit in filter(None, (low, high)):
                    need([limit], limit_digits(limit, Formula(argument).evaluate(x)), True)
        for child in children(node):
            visit(child)

    visit(whole)
    return digits


def _substitute(whole: Node, printed: Mapping[float, float]) -> Node:
    def swap(value: float) -> float:
        return math.copysign(printed.get(abs(value), value), value)

    def change(node: Node) -> Node:
        if isinstance(node, Number):
            return Number(swap(node.value))
        if isinstance(node, Clamp):
            return replace(
                node, low=node.low and swap(node.low), high=node.high and swap(node.high)
            )
        return node

    return rewrite(whole, change)
