"""What the exports to code share: exact expressions, safe names, and a formula in steps."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date, datetime

from srtool.columns import UNSEEN, Column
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
)
from srtool.formula.formula import Formula, value_of
from srtool.formula.primitives import STEP, is_primitive, spelled_out
from srtool.formula.printing.guard_places import input_guards
from srtool.model.export.subject import Subject, source_of

RESULT = "result"


class CodePrinter(ABC):
    """Prints nodes with numbers that read back as the same doubles.

    `variables` stand for the inputs, by position. A node in `known` is printed as the variable
    that already holds it.
    """

    comma = ", "

    def __init__(self, formula: Formula, variables: Mapping[int, str]) -> None:
        self.formula = formula
        self.variables = variables
        self.known: dict[Node, str] = {}

    @abstractmethod
    def function(self, name: str) -> str:
        """The language's name for a primitive, or for `max`, `min`, `pow`, `floor` or `isnan`."""

    @abstractmethod
    def table(self, index: int, values: Sequence[float], unseen: float) -> str:
        """The value at the code of a categorical input."""

    def offset(self, node: Offset) -> str:
        keys, values = self.literals(*node.keys), self.literals(*node.values)
        return f"offset({self.variables[node.index]}, [{keys}], [{values}])"

    def choice(self, condition: str, then: str, otherwise: str) -> str:
        return f"({condition} ? {then} : {otherwise})"

    def has_level(self, index: int, code: int) -> str:
        return f"{self.variables[index]} == {code}"

    def standard_time(self, hours: str, changeovers: Sequence[float]) -> str:
        return f"standard_time({hours}, [{self.literals(*changeovers)}])"

    def is_gap(self, variable: str) -> str:
        return f"{self.function('isnan')}({variable})"

    def literal(self, value: float) -> str:
        return repr(float(value))

    def literals(self, *values: float) -> str:
        return self.comma.join(map(self.literal, values))

    def call(self, name: str, *arguments: str) -> str:
        return f"{self.function(name)}({self.comma.join(arguments)})"

    def text(self, node: Node) -> str:
        if node in self.known:
            return self.known[node]
        one, zero = self.literal(1), self.literal(0)
        match node:
            case Number() | Ref():
                return self.literal(value_of(self.formula, node))
            case Input(index):
                return self.variables[index]
            case Level(index, code, share):
                if share:
                    zero = self.choice(self.has_level(index, UNSEEN), self.literal(share), zero)
                return self.choice(self.has_level(index, code), one, zero)
            case ByLevel(index, values, unseen):
                *seen, other = (value_of(self.formula, value) for value in (*values, unseen))
                return self.table(index, seen, other)
            case Offset():
                return self.offset(node) if node.keys else zero
            case Sum(terms):
                first, *rest = map(self.text, terms)
                return first + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in rest)
            case Power(base, exponent) if exponent != Number(-1.0):
                return self.call("pow", self.text(base), self.text(exponent))
            case Power():
                return self._product((node,))
            case Product(factors):
                return self._product(factors)
            case Call(function, argument) if function == STEP:
                return self.choice(f"{self.text(argument)} > 0", one, zero)
            case Call(function, argument) if is_primitive(function):
                return self.call(function, self.text(argument))
            case Call():
                return self.text(spelled_out(node))
        assert isinstance(node, Clamp)
        held = self.text(node.argument)
        for function, limit in (("max", node.low), ("min", node.high)):
            if limit is not None and math.isfinite(limit):
                held = self.call(function, held, self.literal(limit))
        return held

    def _product(self, factors: Sequence[Node]) -> str:
        text = self.literal(1)
        for factor in factors:
            if isinstance(factor, Power) and factor.exponent == Number(-1.0):
                text += f"/{self._operand(factor.base)}"
            elif text == self.literal(1) and isinstance(factor, Number | Ref):
                text = self.text(factor)
            elif text in (self.literal(1), self.literal(-1)):
                text = "-" * (text[0] == "-") + self._operand(factor)
            else:
                text += f"*{self._operand(factor)}"
        return text

    def _operand(self, node: Node) -> str:
        text = self.text(node)
        while node not in self.known and (inner := _stands_for(node)):
            node = inner
        is_arithmetic = isinstance(node, Sum | Product) or (
            isinstance(node, Power) and node.exponent == Number(-1.0)
        )
        return f"({text})" if text[0] == "-" or (is_arithmetic and node not in self.known) else text


def _stands_for(node: Node) -> Node | None:
    if isinstance(node, Clamp) and not any(
        limit is not None and math.isfinite(limit) for limit in (node.low, node.high)
    ):
        return node.argument
    return spelled_out(node) if isinstance(node, Call) and not is_primitive(node.function) else None


def variable_names(subject: Subject) -> dict[int, str]:
    """A variable for each input. The numbered prefix keeps it apart from any reserved word."""
    return {
        index: "_".join([f"x{number}", *re.findall("[A-Za-z0-9]+", column.name[:24])])
        for number, (index, column) in enumerate((subject.read | subject.derived).items(), 1)
    }


def result_names(subject: Subject) -> list[str]:
    """The variable that `assignments` fills, or those for the scores of several classes."""
    if isinstance(subject.formula.expression, Softmax):
        return [f"score{number}" for number, _ in enumerate(subject.parts, 1)]
    return [RESULT]


def assignments(subject: Subject, printer: CodePrinter) -> list[str]:
    """Statements that guard the inputs, then add up each result term by term, and finish it."""
    statements = []
    for index, guard in input_guards(subject.formula).items():
        statements.append(f"{printer.variables[index]} = {printer.text(guard)}")
        printer.known[guard] = printer.variables[index]
    for name, (body, whole) in zip(result_names(subject), subject.parts, strict=True):
        first, *rest = map(printer.text, body.terms if isinstance(body, Sum) else (body,))
        statements += [f"{name} = {first}", *(f"{name} += {term}" for term in rest)]
        if whole != body:
            printer.known[body] = name
            statements.append(f"{name} = {printer.text(whole)}")
            del printer.known[body]
    return statements


def derivations(
    printer: CodePrinter, read: Mapping[int, Column], derived: Mapping[int, Column]
) -> list[tuple[int, str]]:
    """Each derived input from the cells, whose gaps are then filled, by position."""
    variables, found = printer.variables, []
    for index, column in derived.items():
        source = variables[source_of(column, read)]
        if column.derived == "missing":
            found.append((index, printer.choice(printer.is_gap(source), "1.0", "0.0")))
        else:
            found.append((index, f"{column.derived}({source}, {first_day(column)})"))
    for index, column in read.items():
        variable = variables[index]
        if column.changeovers:
            found.append((index, printer.standard_time(variable, column.changeovers)))
        if column.kind == "time_of_day":
            found.append((index, f"{variable} - 24*{printer.call('floor', f'{variable}/24')}"))
    for index, column in {**read, **derived}.items():
        if column.fill is not None and column.derived != "missing":
            fill, variable = printer.literal(column.fill), variables[index]
            found.append((index, printer.choice(printer.is_gap(variable), fill, variable)))
    return found


def first_day(column: Column) -> int:
    """The date of a timestamp's origin, in days since 1970."""
    return (datetime.fromisoformat(column.origin or "").date() - date(1970, 1, 1)).days
