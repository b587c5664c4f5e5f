"""The layout that text, LaTeX and MathML share: terms, fractions, comparisons and shorthands."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from srtool.columns import Column
from srtool.formula.definitions import Definition
from srtool.formula.expression import (
    ByLevel,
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
    Softmax,
    Sum,
    children,
    inputs_of,
    negated,
    walk,
)
from srtool.formula.formula import Formula
from srtool.formula.primitives import STEP, spelled_out
from srtool.formula.printing.digits import SHORT_DIGITS, round_to, simple_value
from srtool.formula.printing.guard_places import Statement
from srtool.formula.printing.notation import ATOM, POWER, PRODUCT, Notation, Piece
from srtool.formula.printing.rounding import limit_digits, rounding
from srtool.formula.printing.times import date_text
from srtool.formula.printing.view import Fitted, View
from srtool.formula.sampling import sample_rows
from srtool.formula.shorthands import as_call, as_clock

__all__ = ["ATOM", "POWER", "PRODUCT", "Piece", "Printer"]

# Among numbers alone, a table of up to this many levels is written out as a sum.
MOST_LEVELS_INLINE = 8
TYPED_DIGITS = 12


@dataclass
class _Ratio:
    """The factors in order, each with whether it divides."""

    factors: list[tuple[Piece, bool]] = field(default_factory=list)
    negative: bool = False


class Printer(Notation):
    """Prints the nodes of one formula. An `exact` printer keeps every digit and every guard.

    A `named` one prints a typed formula as it was typed, and any table by level by its name.
    The user's own `definitions` are printed by name wherever their expression stands whole.
    """

    def __init__(
        self,
        formula: Formula,
        columns: Sequence[Column],
        exact: bool = False,
        named: bool = False,
        definitions: Sequence[Definition] = (),
    ) -> None:
        self.formula = formula
        self.columns = tuple(columns)
        self.named = named
        self.definitions = [own for own in definitions if not isinstance(own.body, Input)]
        self.called: set[str] = set()
        self.rounded: Mapping[float, float] | None = None
        if exact:
            self.view = View(formula, columns, exact)
        else:
            self.view, self.rounded = rounding(formula, self.columns)
        self.as_typed = named and self.view.is_typed

    def print(self, node: Node | None = None) -> str:
        return self._text(self.view.of(node, self.named))

    def pieces(self, node: Node | None = None) -> list[Piece]:
        """The terms of a sum, but for those that are zero."""
        return self._terms(self.view.of(node, self.named))

    def terms(self, node: Node | None = None) -> list[str]:
        return self.added(self.pieces(node) or [self.number(0.0)])

    def linked_terms(self) -> tuple[list[str], str | None]:
        """The formula's terms, and the link around them if nothing else is."""
        if all(isinstance(w, Call) or w in self.view.lifted for w in self.formula.wrappers):
            return self.terms(self.formula.body), self.formula.link
        return self.terms(), None

    def guarded(self, said: Statement) -> tuple[str | None, list[str]]:
        """What a guard holds, or None for the prediction, and the limits that it has."""
        x = sample_rows(self.columns, self.formula.inputs)
        held = self.formula.evaluate(x, said.subject)
        ends = [end for end in (said.low, said.high) if end is not None]
        limits = [self.literal(round_to(end, limit_digits(end, held))) for end in ends]
        if not isinstance(said.subject, Input):
            return None if said.subject is None else self.print(said.subject), limits
        if (column := self.columns[said.subject.index]).kind == "time":
            is_long = self.view.units.get(said.subject.index) == "years"
            dates = (date_text(end, column, with_time=not is_long) for end in ends)
            limits = [self.date(d) if d else text for d, text in zip(dates, limits, strict=True)]
        return self.column(column), limits

    def column(self, column: Column) -> str:
        own = self.name(column.reads)
        for step in column.filters:
            if step.name == "is":
                own = self.level(own, column.levels[step.sizes[0]])
            else:
                own = self.call(step.name, own, *step.arguments)
        return own if column.derived is None else self.call(column.derived, own)

    def table_name(self, table: ByLevel) -> str:
        return self.indexed(self.name(table.name or ""), self.column(self.columns[table.index]))

    def offset_name(self, index: int) -> str:
        return self.indexed(self.name("offset"), self.column(self.columns[index]))

    def keeps_name(self, function: str) -> bool:
        """Other functions are spelled out. One that uses its argument twice is shorter by name."""
        uses = list(walk(spelled_out(Call(function, Input(0))))).count(Input(0))
        return self.as_typed or function == self.formula.link or uses > 1

    def value(self, value: float) -> str:
        """One of the formula's numbers with its sign, rounded as it is in the formula."""
        return self.literal(math.copysign(self._shown(value), value))

    def _text(self, node: Node) -> str:
        return self.signed(self._piece(node))

    def _shown(self, value: float) -> float:
        if self.rounded is None:
            return abs(value)
        return self.rounded.get(abs(value)) or round_to(abs(value), SHORT_DIGITS)

    def _plain(self, node: Node) -> Node:
        """The node with only what every reader knows, unless its author chose otherwise."""
        match node:
            case Call(function) if not self.keeps_name(function):
                return spelled_out(node)
            case ByLevel(index, values) if not self.named and len(values) <= MOST_LEVELS_INLINE:
                own = ((k, v) for k, v in enumerate(values) if v != Fitted(0.0))
                return Sum(tuple(Product((v, Level(index, k))) for k, v in own))
        return node

    def _shorthand(self, node: Node) -> Piece | None:
        if not children(node):
            return None
        if (call := as_clock(node, self.columns) or as_call(node, self.definitions)) is None:
            return None
        name, arguments = call
        self.called.add(name)
        return Piece(self.call(name, *map(self._text, arguments)))

    def _parts(self, node: Sum | Product) -> list[Node | Piece]:
        """The terms or factors, with each run that is a shorthand printed as one."""
        lengths = sorted({2, *(len(children(own.body)) for own in self.definitions)} - {0, 1})
        rest, parts = children(node), list[Node | Piece]()
        while rest:
            runs = ((n, self._shorthand(type(node)(rest[:n]))) for n in reversed(lengths))
            length, piece = next(((n, piece) for n, piece in runs if piece), (1, None))
            parts.append(piece or rest[0])
            rest = rest[length:]
        return parts

    def _terms(self, node: Node | Piece) -> list[Piece]:
        if not isinstance(node, Piece) and isinstance(node := self._plain(node), Sum):
            return [piece for term in self._parts(node) for piece in self._terms(term)]
        piece = node if isinstance(node, Piece) else self._piece(node)
        return [] if piece.text == self.number(0.0).text else [piece]

    def _piece(self, node: Node) -> Piece:
        if shorthand := self._shorthand(node):
            return shorthand
        match node := self._plain(node):
            case Input(index):
                return Piece(self.column(self.columns[index]))
            case Ref(index):
                return Piece(self.name(self.formula.constants[index].name or ""))
            case Level(index, code):
                column = self.columns[index]
                return Piece(self.level(self.column(column), column.levels[code]))
            case ByLevel():
                return Piece(self.table_name(node))
            case Offset(index):
                return Piece(self.offset_name(index))
            case Sum():
                return self.sum_of(self._terms(node))
            case Softmax(scores):
                return Piece(self.call("softmax", *map(self._text, scores)))
            case Call(function, argument) if function == STEP:
                return Piece(self._comparison(argument))
            case Call(function, argument):
                return Piece(self.call(function, self._text(argument)))
            case Clamp(argument, low, high):
                function = "min" if low is None else "max" if high is None else "clip"
                limits = (self.value(limit) for limit in (low, high) if limit is not None)
                return Piece(self.call(function, self._text(argument), *limits))
        ratio = _Ratio()
        self._gather(node, ratio, divides=False)
        above: list[Piece] = []
        below: list[Piece] = []
        for factor, divides in ratio.factors:
            if self.as_typed and below and not divides:
                above, below = [self.ratio_of(above, below)], []
            (below if divides else above).append(factor)
        return replace(self.ratio_of(above, below), negative=ratio.negative)

    def _comparison(self, argument: Node) -> str:
        """`argument > 0`, with the first input and the terms of its sign on the left."""
        terms = argument.terms if isinstance(argument, Sum) else (argument,)
        varying = [self._piece(term) for term in terms if inputs_of(term)]
        flipped = bool(varying) and varying[0].negative
        left = [replace(p, negative=False) for p in varying if p.negative == flipped]
        right = [replace(p, negative=False) for p in varying if p.negative != flipped]
        fixed = [term if flipped else negated(term) for term in terms if not inputs_of(term)]
        # A cut between whole numbers reads better as 2.5 than as 5/2.
        cuts = [
            Fitted(t.value) if isinstance(t, Number) and t.value % 1 == 0.5 else t for t in fixed
        ]
        limit = self.signed(self.sum_of(right + [p for term in cuts for p in self._terms(term)]))
        for index in inputs_of(argument):
            column, is_dated = self.columns[index], len(fixed) == 1 and not right
            if column.kind == "time" and is_dated and left == [self._piece(Input(index))]:
                limit = self._dated(fixed[0], column) or limit
        return self.comparison(self.signed(self.sum_of(left)), "<" if flipped else ">", limit)

    def _dated(self, node: Node, column: Column) -> str | None:
        if not isinstance(node, Number):
            return None
        hours = math.copysign(self._shown(node.value), node.value)
        is_whole = round(3600 * hours) / 3600 == hours
        return self.date(text) if is_whole and (text := date_text(hours, column)) else None

    def _gather(self, node: Node | Piece, ratio: _Ratio, divides: bool) -> None:
        """List the node's factors, each above or below the line."""
        match node if isinstance(node, Piece) else self._plain(node):
            case Product() as product:
                parts = self._parts(product)
                if not self.as_typed:
                    parts.sort(key=lambda part: not isinstance(part, Number))
                for part in parts:
                    self._gather(part, ratio, divides)
            case Number() as number:
                ratio.negative ^= number.value < 0
                ratio.factors += ((p, divides != below) for p, below in self._number(number))
            case Power(base, exponent):
                raised, is_number = self._piece(exponent), isinstance(exponent, Number)
                if raised.negative and is_number:
                    raised, divides = replace(raised, negative=False), not divides
                if raised == self.number(1.0):
                    self._gather(base, ratio, divides)
                elif is_number and not self.as_typed and raised in self._halves:
                    ratio.factors.append((Piece(self.call("sqrt", self._text(base))), divides))
                else:
                    piece = Piece(self.power(self._piece(base), raised), POWER)
                    ratio.factors.append((piece, divides))
            case _:
                piece = node if isinstance(node, Piece) else self._piece(node)
                ratio.negative ^= piece.negative
                ratio.factors.append((replace(piece, negative=False), divides))

    @property
    def _halves(self) -> tuple[Piece, Piece]:
        return self._piece(Number(0.5)), self._piece(Fitted(0.5))

    def _number(self, number: Number) -> list[tuple[Piece, bool]]:
        """A magnitude's factors, each with whether it divides. A factor of 1 is left out."""
        size, is_fixed = float(abs(number.value)), not isinstance(number, Fitted)
        if is_fixed and self.as_typed and float(f"{size:.{TYPED_DIGITS}g}") == size:
            return [(self.number(size), False)] * (size != 1)
        if not (is_fixed and math.isfinite(size) and (simple := simple_value(size))):
            return [(self.number(self._shown(size)), False)] * (self._shown(size) != 1)
        factors = [(self.number(float(simple.numerator)), False)] * (simple.numerator != 1)
        factors += [(self.pi(), False)] * (simple.pi_power > 0)
        factors += [(self.number(float(simple.denominator)), True)] * (simple.denominator != 1)
        return factors + [(self.pi(), True)] * (simple.pi_power < 0)
