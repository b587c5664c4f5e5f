"""A user's own formula, read by a closed grammar. The text is never evaluated.

sum     = product {("+" | "-") product}
product = signed {("*" | "/") signed}
signed  = {"+" | "-"} atom [("**" | "^") signed]
atom    = number | name | quoted name | function "(" sum {"," sum} ")" | "(" sum ")"
        | "[" column "==" level "]" | "[" sum (">" | "<" | ">=" | "<=") sum "]"
        | name "[" column "]" | "?" name "(" [column {"," column} | "..."] ")"

`name[column]` is a constant with a value for each level. A column may be a derived one, such as
`weekday(time)`. `?f(x, z)` is a hole: an unknown function of those inputs, or of all. It is read as
a constant named `?f`, for a search to replace.

Square brackets may also stand for round ones, as they do in print.
"""

import math
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from itertools import islice

import pandas as pd

from srtool.columns import Column, level_key, level_name
from srtool.errors import SrtoolError
from srtool.formula.calls import COMPARISONS, calls
from srtool.formula.definitions import Definition
from srtool.formula.expression import (
    ByLevel,
    Call,
    Input,
    Level,
    Node,
    Number,
    Power,
    Product,
    Ref,
    add,
    children,
    inputs_of,
    inverted,
    multiply,
    negated,
    walk,
)
from srtool.formula.near_names import near_column
from srtool.formula.printing.names import column_text, name_text, quoted
from srtool.formula.shorthands import CLOCKS
from srtool.formula.tokens import Token, error_at, tokenise

MAX_CHARACTERS = 20_000
MAX_NODES = 10_000
MAX_DEPTH = 50
MAX_CONSTANTS = 100
CLOSING = {"(": ")", "[": "]"}
# What each derived column is made from.
DERIVED = {
    "missing": "an input of numbers with gaps of its own",
    "weekday": "a timestamp whose rows cover every day of several weeks",
    "day_of_month": "a timestamp whose rows cover every day of several months",
}


def listed_inputs(columns: Sequence[Column]) -> str:
    return ", ".join(column_text(c) for c in columns[:12]) + (", ..." * (len(columns) > 12))


def _depth(node: Node) -> int:
    return 1 + max(map(_depth, children(node)), default=0)


class Parser:
    """`constants` gains each name that is no column's, with its position.

    `declared` names are constants however much they look like a column's. The `target` and the
    `left_out` columns are refused by name, so that neither becomes a constant by mistake.
    """

    def __init__(
        self,
        text: str,
        columns: Sequence[Column],
        declared: Collection[str] = (),
        target: str | None = None,
        left_out: Collection[str] = (),
        definitions: Sequence[Definition] = (),
    ) -> None:
        if len(text) > MAX_CHARACTERS:
            raise SrtoolError(f"the formula is over the limit of {MAX_CHARACTERS:,} characters")
        self.calls = calls(definitions)
        self.text = text
        self.tokens = tokenise(text)
        self.next = 0
        self.nesting = 0
        self.columns = columns
        self.positions = {column.name: index for index, column in enumerate(columns)}
        self.declared = declared
        self.target = target
        self.refused = dict.fromkeys(left_out, "is a column that was left out of the inputs")
        if target is not None:
            self.refused[target] = "is the target, so it cannot be an input too"
        self.named = {token.text for token in self.tokens if token.kind in ("name", "quoted")}
        self.constants: dict[str, int] = {}
        self.tables: dict[str, int] = {}
        self.holes: dict[str, tuple[int, ...]] = {}

    def read(self, start: int = 0, until: str | None = None) -> Node:
        """The expression from the token at `start` up to the sign `until`, or else to the end."""
        self.next = start
        node = self._sum()
        if not (self._at(until) if until else self.tokens[self.next].kind == "end"):
            raise self._unexpected("an operator")
        return self._within_limits(node, self.tokens[start])

    def _error(self, token: Token, problem: str) -> SrtoolError:
        return error_at(self.text, token.position, problem)

    def _unexpected(self, wanted: str) -> SrtoolError:
        token = self.tokens[self.next]
        if token.kind in ("name", "quoted", "number") or self._at("("):
            return self._error(token, f"expected {wanted}; write * to multiply, and quote names")
        if self._at(*COMPARISONS):
            return self._error(token, "write a comparison in square brackets, as in [x > x0]")
        found = "the formula ends" if token.kind == "end" else f"found {token.text!r}"
        return self._error(token, f"expected {wanted}, but {found}")

    def _within_limits(self, node: Node, token: Token) -> Node:
        if sum(1 for _ in islice(walk(node), MAX_NODES + 1)) > MAX_NODES:
            raise self._error(token, f"this is over the limit of {MAX_NODES:,} operations")
        if _depth(node) > MAX_DEPTH:
            raise self._error(token, f"this is nested more than {MAX_DEPTH} deep")
        return node

    def _at(self, *signs: str, ahead: int = 0) -> bool:
        token = self.tokens[min(self.next + ahead, len(self.tokens) - 1)]
        return token.kind == "sign" and token.text in signs

    def _take(self, *signs: str) -> str | None:
        return self._advance().text if self._at(*signs) else None

    def _advance(self) -> Token:
        token = self.tokens[self.next]
        self.next += token.kind != "end"
        return token

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise self._unexpected(repr(sign))

    def _sum(self) -> Node:
        terms = [self._product()]
        while sign := self._take("+", "-"):
            terms.append(self._product() if sign == "+" else negated(self._product()))
        return add(*terms)

    def _product(self) -> Node:
        factors = [self._signed()]
        while sign := self._take("*", "/"):
            factors.append(self._signed() if sign == "*" else inverted(self._signed()))
        return multiply(*factors)

    def _signed(self) -> Node:
        negative = False
        while sign := self._take("+", "-"):
            negative ^= sign == "-"
        token = self.tokens[self.next]
        self.nesting += 1
        if self.nesting > MAX_DEPTH:
            raise self._error(token, f"this is nested more than {MAX_DEPTH} deep")
        euler = token.kind == "name" and token.text == "e" and self._at("**", ahead=1)
        if euler and not {*self.positions, *self.declared, *self.refused} & {"e"}:
            self.next += 2
            node: Node = Call("exp", self._signed())
        else:
            node = self._atom()
            if self._take("**"):
                node = Power(node, self._signed())
        self.nesting -= 1
        return negated(node) if negative else node

    def _atom(self) -> Node:
        if self._at("[") and self._at("==", ahead=1 + self._column_length(ahead=1)):
            self._advance()
            return self._level()
        if self._take("?"):
            return self._hole()
        if bracket := self._take(*CLOSING):
            node = self._sum()
            if sign := self._take(*COMPARISONS):
                node = COMPARISONS[sign](node, self._date_of(node) or self._sum())
            self._expect(CLOSING[bracket])
            return node
        if self.tokens[self.next].kind in ("sign", "end"):
            raise self._unexpected("a number, a name or '('")
        token = self.tokens[self.next]
        is_known = token.text in self.positions or token.text in self.refused
        is_call = self._at("(", ahead=1) or (self._at("[", ahead=1) and token.text in self.calls)
        if (
            token.kind == "quoted"
            or self._column_length() > 1
            or (token.kind == "name" and is_known and not is_call)
        ):
            column = self.columns[index := self._column()]
            if column.kind == "category":
                example = f"[{column_text(column)} == {quoted(column.levels[0])}]"
                by_level = f"c[{column_text(column)}] for a constant with a value for each level"
                raise self._error(
                    token, f"this column holds categories; write {example}, or {by_level}"
                )
            return Input(index)
        self._advance()
        if token.kind == "number":
            if math.isinf(value := float(token.text)):
                raise self._error(token, "this number is too large")
            return Number(value)
        if is_call:
            return self._call(token)
        if self._take("["):
            return self._by_level(token)
        return Number(math.pi) if token.text in ("pi", "π") else self._constant(token)

    def _call(self, token: Token) -> Node:
        if token.text in ("lag", "diff", "ewm", "seasonal") and token.text not in self.calls:
            raise self._error(token, f"{token.text}(...) is for a forecast, and needs --horizon")
        if token.text not in self.calls:
            close = get_close_matches(token.text.lower(), self.calls, n=1, cutoff=0.8)
            advice = f"did you mean {close[0]}?" if close else "write * to multiply, or use one of"
            known = "" if close else " " + ", ".join(sorted(self.calls))
            raise self._error(token, f"{token.text!r} is not a function; {advice}{known}")
        closing = CLOSING[self._advance().text]
        arguments = [self._sum()]
        while self._take(","):
            arguments.append(self._sum())
        self._expect(closing)
        count, build = self.calls[token.text]
        if len(arguments) != count:
            raise self._error(
                token, f"{token.text} takes {count} argument(s), not {len(arguments)}"
            )
        if token.text in ("hours", *CLOCKS) and not any(
            self.columns[index].kind == "time" for index in inputs_of(arguments[0])
        ):
            raise self._error(token, f"{token.text}(...) takes a timestamp")
        return self._within_limits(build(*arguments), token)

    def _hole(self) -> Node:
        if (token := self._advance()).kind != "name" or not self._take("("):
            raise self._error(token, "write a hole with a name and its inputs, as in ?f(x, z)")
        if self._take("...") or self._at(")"):
            inputs = [*range(len(self.columns))]
        else:
            inputs = [self._column()]
            while self._take(","):
                inputs.append(self._column())
        self._expect(")")
        name, distinct = f"?{token.text}", tuple(dict.fromkeys(inputs))
        if self.holes.setdefault(name, distinct) != distinct:
            raise self._error(token, f"the hole {name} must have the same inputs everywhere")
        return Ref(self.constants.setdefault(name, len(self.constants)))

    def _column_length(self, ahead: int = 0) -> int:
        """How many tokens a column's name would take from here: four for a derived one."""
        word = self.tokens[min(self.next + ahead, len(self.tokens) - 1)]
        is_call = self._at("(", ahead=ahead + 1) and self._at(")", ahead=ahead + 3)
        return 4 if is_call and word.kind == "name" and word.text in DERIVED else 1

    def _column(self) -> int:
        length, token = self._column_length(), self.tokens[self.next]
        if length > 1:
            source = self.tokens[self.next + 2].text
            self.next += length
            for index, column in enumerate(self.columns):
                if (column.derived, column.source) == (token.text, source):
                    return index
            need = DERIVED[token.text]
            raise self._error(token, f"{token.text}(...) takes {need}, which {source!r} is not")
        self._advance()
        if token.text in self.positions:
            return self.positions[token.text]
        if token.text in self.refused:
            raise self._error(token, f"{token.text!r} {self.refused[token.text]}")
        near = near_column(token.text, self.positions, ())
        advice = (
            f"did you mean {name_text(near)}?" if near else f"use {listed_inputs(self.columns)}"
        )
        raise self._error(token, f"there is no input {token.text!r}; {advice}")

    def _category(self) -> int:
        token = self.tokens[self.next]
        if self.columns[index := self._column()].kind != "category":
            raise self._error(token, "only a column of categories has levels")
        return index

    def _level(self) -> Node:
        levels = self.columns[index := self._category()].levels
        self._expect("==")
        token = self.tokens[self.next]
        text = (self._take("-") or "") + self._advance().text
        alike = [level for level in levels if level_key(level) == level_key(level_name(text))]
        if text not in levels and len(alike) != 1:
            known = ", ".join(map(quoted, levels[:12]))
            raise self._error(token, f"the column has no such level; its levels include {known}")
        self._expect("]")
        return Level(index, levels.index(text if text in levels else alike[0]))

    def _by_level(self, token: Token) -> Node:
        index = self._category()
        self._expect("]")
        if self.tables.setdefault(token.text, index) != index or token.text in self.constants:
            raise self._error(token, f"{token.text!r} already names another constant")
        names = (f"{token.text}[{level}]" for level in self.columns[index].levels)
        values = tuple(Ref(self.constants.setdefault(name, len(self.constants))) for name in names)
        mean = Product((Number(1 / len(values)), add(*values)))
        return ByLevel(index, values, mean, token.text)

    def _date_of(self, node: Node) -> Node | None:
        """A quoted date that a timestamp is compared with, in the timestamp's hours."""
        token = self.tokens[self.next]
        if not isinstance(node, Input) or token.kind != "quoted" or token.text in self.positions:
            return None
        if (column := self.columns[node.index]).kind != "time":
            return None
        try:
            stamp = pd.Series([pd.Timestamp.fromisoformat(self._advance().text)])
        except ValueError:
            raise self._error(token, 'write a date as "2024-01-31" or "2024-01-31 18:30"') from None
        return Number(float(column.encode(stamp)[0]))

    def _constant(self, token: Token) -> Node:
        name = token.text
        if name not in self.declared and name not in self.constants:
            if name in self.calls:
                raise self._error(token, f"{name} is a function; write {name}(...)")
            columns = [*self.positions, *(c for c in self.refused if c != self.target)]
            if near := near_column(name, columns, self.named):
                raise self._error(
                    token,
                    f"{name!r} is no column; did you mean {name_text(near)}? If it is a constant,"
                    " rename it or give it a starting value",
                )
        if name in self.tables:
            raise self._error(token, f"{name!r} already names a constant by level")
        plain = sum("[" not in known for known in self.constants)
        if plain == MAX_CONSTANTS and name not in self.constants:
            raise self._error(token, f"the limit is {MAX_CONSTANTS} constants")
        return Ref(self.constants.setdefault(name, len(self.constants)))
