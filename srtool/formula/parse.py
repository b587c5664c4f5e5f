"""Read what a user types: a formula, an equation, or a function of their own. See `grammar`."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.calls import calls
from srtool.formula.definitions import Definition
from srtool.formula.expression import Input, Node, inputs_of
from srtool.formula.formula import Constant, Formula
from srtool.formula.grammar import DERIVED, Parser, listed_inputs
from srtool.formula.printing.names import name_text
from srtool.formula.shorthands import solved
from srtool.formula.tokens import Token, error_at, tokenise

__all__ = [
    "Definition",
    "Equation",
    "named_target",
    "parse_definition",
    "parse_definitions",
    "parse_equation",
    "parse_formula",
]


@dataclass(frozen=True)
class Equation:
    """`left(target) = right`, and so `target = back(right)`. Both are None for a bare target.

    `holes` has the inputs of each constant that stands for an unknown function.
    """

    right: Formula
    left: Definition | None = None
    back: Definition | None = None
    holes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)


def parse_equation(
    text: str,
    columns: Sequence[Column],
    start: Mapping[str, float] | None = None,
    *,
    target: str | None = None,
    left_out: Collection[str] = (),
    definitions: Sequence[Definition] = (),
) -> Equation:
    """Any name that is no column's becomes a free constant, valued from `start` or else 1.

    The `target` and the table's `left_out` columns are refused by name. The text may begin with
    `target =`, or with a function of the target, as in `log(target) =`.
    """
    start = dict(start or {})
    parser = Parser(text, columns, start, target, left_out, definitions)
    before = _left_side(parser.tokens)
    left, back = _scales(text, before, target, definitions) or (None, None)
    expression = parser.read(len(before) + 1 if before else 0)
    for name, value in start.items():
        if name not in parser.constants and name not in parser.tables:
            known = ", ".join(parser.constants) or "none"
            raise SrtoolError(
                f"{name!r} has a starting value but is no constant (these are: {known})"
            )
        if not math.isfinite(value):
            raise SrtoolError(f"the starting value of {name!r} must be a finite number")
    constants = tuple(
        Constant(float(start.get(name, start.get(name.partition("[")[0], 1.0))), name)
        for name in parser.constants
    )
    formula = Formula(expression, constants)
    if len(constants) > 1 and not (formula.inputs or parser.holes):
        raise SrtoolError(f"the formula uses no column; the inputs are {listed_inputs(columns)}")
    return Equation(formula, left, back, parser.holes)


def parse_formula(
    text: str,
    columns: Sequence[Column],
    start: Mapping[str, float] | None = None,
    *,
    target: str | None = None,
    left_out: Collection[str] = (),
    definitions: Sequence[Definition] = (),
) -> Formula:
    """As `parse_equation`, for a formula that gives the target itself."""
    equation = parse_equation(
        text, columns, start, target=target, left_out=left_out, definitions=definitions
    )
    if equation.left is not None:
        raise error_at(text, 0, "only the target itself may stand before the = sign here")
    return equation.right


def named_target(text: str, names: Collection[str]) -> str | None:
    """The column among `names` that stands before the = sign."""
    before = _left_side(tokenise(text))
    for token, following in zip(before, [*before[1:], None], strict=False):
        is_call = token.kind == "name" and following is not None and following.text == "("
        if token.kind in ("name", "quoted") and token.text in names and not is_call:
            return token.text
    return None


def parse_definition(text: str, earlier: Sequence[Definition] = ()) -> Definition:
    """A function of one argument, as in `sat(u) = u/(1 + abs(u))`. It may use `earlier` ones."""
    head = _left_side(tokenise(text))
    if [token.text if token.kind == "sign" else token.kind for token in head] != _HEAD:
        raise error_at(text, 0, "define a function as in sat(u) = u/(1 + abs(u))")
    name, argument = head[0].text, head[2].text
    if name in calls(earlier) or name in DERIVED:
        raise error_at(text, head[0].position, f"{name} is a function already; rename it")
    body = _closed(text, argument, earlier, start=len(head) + 1)
    if not inputs_of(body):
        raise error_at(text, head[2].position, f"the function does not use {argument}")
    return Definition(name, body)


def parse_definitions(texts: Iterable[str]) -> tuple[Definition, ...]:
    found: tuple[Definition, ...] = ()
    for text in texts:
        found += (parse_definition(text, found),)
    return found


_HEAD = ["name", "(", "name", ")"]


def _left_side(tokens: Sequence[Token]) -> Sequence[Token]:
    signs = [token.text if token.kind == "sign" else "" for token in tokens]
    return tokens[: signs.index("=")] if "=" in signs else []


def _scales(
    text: str, before: Sequence[Token], target: str | None, definitions: Sequence[Definition]
) -> tuple[Definition, ...]:
    if not before:
        return ()
    if target is None or named_target(text, [target]) is None:
        sign = next(token for token in tokenise(text) if token.position > before[-1].position)
        if any(token.text == "[" for token in before):
            raise error_at(text, sign.position, 'test a level with ==, as in [sex == "male"]')
        raise error_at(text, before[0].position, "write only what follows the = sign")
    left = _closed(text, target, definitions, until="=")
    if left == Input(0):
        return ()
    if (back := solved(left, Input(0))) is None:
        problem = f"this side cannot be solved for {name_text(target)}; try log, sqrt or a power"
        raise error_at(text, before[0].position, problem)
    return Definition("left", left), Definition("back", back)


def _closed(
    text: str,
    name: str,
    definitions: Sequence[Definition],
    start: int = 0,
    until: str | None = None,
) -> Node:
    """An expression in one name, which is its `Input(0)`, and numbers."""
    words = {token.text for token in tokenise(text)} - {"e"}
    parser = Parser(text, [Column(name)], words, definitions=definitions)
    node = parser.read(start, until)
    if parser.constants:
        other = next(iter(parser.constants))
        place = next(token.position for token in parser.tokens[start:] if token.text == other)
        raise error_at(text, place, f"only {name_text(name)} and numbers may stand here")
    return node
