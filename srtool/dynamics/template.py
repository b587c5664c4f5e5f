"""A system's equations, perhaps with holes: as typed, or as a search without a formula assumes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from srtool.columns import Column
from srtool.dynamics.terms import renumbered, term
from srtool.errors import SrtoolError
from srtool.formula.definitions import Definition
from srtool.formula.expression import Input, Node, Number, Ref, Sum, add, children, rewrite
from srtool.formula.formula import Constant, Formula
from srtool.formula.grammar import Parser
from srtool.formula.printing.names import name_text
from srtool.formula.tokens import tokenise
from srtool.table.names import distinct_names

Fills = tuple[tuple[Formula, ...], ...]

_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`"""
_NAME = rf"\(\s*(?:{_QUOTED}|\w+)\s*\)|\w+"
_SQUARED = r"(?:(?:\^|\*\*)?2|²)"
_DERIVATIVE = re.compile(rf"\bd({_SQUARED})?({_NAME})\s*/\s*d({_NAME})(?(1){_SQUARED})")


@dataclass(frozen=True)
class Template:
    """`rates` is the sum of the states' rates, over one table of constants.

    Hole k is the input `variables + k`, and `holes` has the variables that each may use.
    """

    rates: Formula
    variables: int
    holes: tuple[tuple[int, ...], ...] = ()

    @property
    def linear(self) -> Fills:
        return tuple((term(Number(1.0)), *(term(Input(k)) for k in hole)) for hole in self.holes)

    def filled(self, fills: Fills) -> Formula:
        """The template's own constants come first, and then each term's, in order."""
        constants, sums = list(self.rates.constants), []
        for terms in fills:
            parts = []
            for own in terms:
                parts.append(renumbered(own.expression, len(constants)))
                constants += own.constants
            sums.append(add(*parts))

        def fill(node: Node) -> Node:
            if isinstance(node, Input) and node.index >= self.variables:
                return sums[node.index - self.variables]
            return add(*node.terms) if isinstance(node, Sum) else node

        rates = tuple(rewrite(rate, fill) for rate in children(self.rates.expression))
        return Formula(Sum(rates), tuple(constants))


def open_template(measured: int, drives: int, order: int) -> Template:
    """Any function of the states and the driving inputs gives each state's highest derivative."""
    states = measured * order
    variables = states + drives + 1
    rates = [*range(measured, states), *range(variables, variables + measured)]
    holes = (tuple(range(variables - 1)),) * measured
    return Template(Formula(Sum(tuple(map(Input, rates)))), variables, holes)


def velocity_name(state: str, taken: Collection[str]) -> str:
    return distinct_names([*taken, f"{state}_rate"])[-1]


def is_system(texts: Sequence[str]) -> bool:
    return any(_left_side(text) for text in texts)


@dataclass(frozen=True)
class Equations:
    """The right side of each state's equation, as typed, and the name under which time was."""

    sides: dict[str, str]
    time: str

    @classmethod
    def read(cls, texts: Sequence[str], taken: Collection[str]) -> "Equations":
        """An equation of second order becomes two, with the state's rate as a hidden state."""
        lines = [line for text in texts for line in re.findall(rf"(?:{_QUOTED}|[^;\n])+", text)]
        sides: dict[str, str] = {}
        rates, times = {}, set()
        for line in filter(str.strip, lines):
            if (left := _left_side(line)) is None:
                raise SrtoolError(f"write each equation as d(x)/d(t) = ..., not {line.strip()!r}")
            if (state := _unquoted(left[2])) in sides:
                raise SrtoolError(f"the state {state!r} has two equations")
            times.add(_unquoted(left[3]))
            if left[1]:
                rates[state] = velocity_name(state, taken)
                sides[state], state = name_text(rates[state]), rates[state]
            sides[state] = line.strip()[left.end() :].strip()[1:].strip()
        if len(times) > 1:
            raise SrtoolError(f"the equations differ in their time: {', '.join(sorted(times))}")

        def rate(match: re.Match[str]) -> str:
            name = None if match[1] else rates.get(_unquoted(match[2]))
            return name_text(name) if name and _unquoted(match[3]) in times else match[0]

        return cls({state: _DERIVATIVE.sub(rate, side) for state, side in sides.items()}, *times)

    @property
    def names(self) -> set[str]:
        tokens = (token for side in self.sides.values() for token in tokenise(side))
        return {token.text for token in tokens if token.kind in ("name", "quoted")}

    def template(
        self,
        columns: Sequence[Column],
        declared: Collection[str],
        definitions: Sequence[Definition],
        left_out: Collection[str] = (),
    ) -> Template:
        constants: dict[str, int] = {}
        holes: dict[str, tuple[int, ...]] = {}
        rates = []
        for side in self.sides.values():
            parser = Parser(side, columns, declared, left_out=left_out, definitions=definitions)
            parser.constants, parser.holes = constants, holes
            parser.positions.setdefault(self.time, len(columns) - 1)
            rates.append(parser.read())
        names = [name for name in constants if name not in holes]
        nodes: dict[Node, Node] = {Ref(constants[name]): Ref(k) for k, name in enumerate(names)}
        nodes |= {Ref(constants[name]): Input(len(columns) + k) for k, name in enumerate(holes)}
        whole = rewrite(Sum(tuple(rates)), lambda node: nodes.get(node, node))
        own = tuple(Constant(1.0, name) for name in names)
        return Template(Formula(whole, own), len(columns), tuple(holes.values()))


def _left_side(line: str) -> re.Match[str] | None:
    match = _DERIVATIVE.match(line := line.strip())
    return match if match and line[match.end() :].lstrip().startswith("=") else None


def _unquoted(text: str) -> str:
    return tokenise(text[1:-1])[0].text if text.startswith("(") else text
