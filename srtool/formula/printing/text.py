"""A formula as text that a scientist reads, and that `parse.py` reads back."""

import math
from collections.abc import Sequence

from srtool.columns import Column, group_names, level_name
from srtool.formula.cycles import true_cycles
from srtool.formula.definitions import Definition
from srtool.formula.expression import Clamp, Input, Node, Ref, Softmax, walk
from srtool.formula.formula import Formula
from srtool.formula.printing.digits import SHORT_DIGITS, number_text, rounded_text
from srtool.formula.printing.guard_places import Statement, stated
from srtool.formula.printing.names import column_text, name_text, printable, quoted
from srtool.formula.printing.notes import functions, meanings, tables
from srtool.formula.printing.printer import POWER, PRODUCT, Piece, Printer
from srtool.formula.printing.times import TIME_UNITS, period_text, time_meaning

__all__ = [
    "TIME_UNITS",
    "TextPrinter",
    "formula_lines",
    "formula_text",
    "guard_lines",
    "name_text",
    "node_text",
    "note_lines",
    "offset_lines",
    "period_text",
    "printable",
    "quoted",
    "time_meaning",
]

WIDEST_INDENT = 24
WIDTH = 100
MOST_TERM_LINES, MOST_TABLE_LINES = 10, 4  # of a brief formula
GUARDS_EXPLAINED = "(guards change no training row: beyond a limit, the limit itself is used)"

Labels = Sequence[str | float]


def formula_text(formula: Formula, columns: Sequence[Column]) -> str:
    """The formula on one line, less the guards that `guard_lines` states."""
    return TextPrinter(formula, columns).print()


def node_text(formula: Formula, node: Node, columns: Sequence[Column]) -> str:
    """One part of the formula, as it stands in `formula_lines` but with every number."""
    return TextPrinter(formula, columns).print(node)


def formula_lines(
    formula: Formula,
    columns: Sequence[Column],
    target: str,
    *,
    classes: Labels = (),
    denominator: str | None = None,
    definitions: Sequence[Definition] = (),
    brief: bool = False,
) -> list[str]:
    """For a terminal: a typed formula as typed, any other with a term a line, and then notes.

    If `brief`, a long formula fills its lines, and the guards and the values of gaps are left out.
    """
    printer = TextPrinter(formula, columns, named=True, definitions=definitions)
    name = name_text(target)
    if isinstance(whole := formula.expression, Softmax):
        labels = class_labels(classes, len(whole.scores))
        lines = [
            line
            for label, score in zip(labels, whole.scores, strict=True)
            for line in _equation(f"score({quoted(label)})", printer.terms(score), fill=brief)
        ]
        lines += ["", f"P({name} == k) is exp(score(k)), over the sum of that for all classes"]
    else:
        if classes:
            name = f"P({name} == {quoted(level_name(classes[-1]))})"
        elif denominator is not None:
            name += f"/{name_text(denominator)}"
        lines = [f"{name} = {printer.print()}"] if printer.as_typed else []
        if not lines or len(lines[0]) > WIDTH:
            lines = _equation(name, *_outermost(printer), fill=brief)
    guards = [] if brief else [f"guard: {line}" for line in guard_lines(formula, columns, classes)]
    notes = [
        *note_lines(formula, columns, definitions, brief),
        *cycle_lines(formula, columns),
        *guards,
        *[GUARDS_EXPLAINED] * bool(guards),
    ]
    return [*lines, *[""] * bool(notes), *notes]


def note_lines(
    formula: Formula,
    columns: Sequence[Column],
    definitions: Sequence[Definition] = (),
    brief: bool = False,
) -> list[str]:
    """What the symbols stand for, and the tables by level whose values have no names."""
    printer = TextPrinter(formula, columns, named=True, definitions=definitions)
    lines = []
    listed_apart = {
        name
        for table, name in printer.view.tables.items()
        if any(isinstance(n, Ref) and formula.constants[n.index].name for n in walk(table))
    }
    for table, name, values in tables(printer):
        if table.name not in listed_apart:
            cells = [f"{'any other' if k is None else quoted(k)}: {value}" for k, value in values]
            rows = _in_columns(cells)
            if brief and len(rows) > MOST_TABLE_LINES:
                lines.append(f"{name} has a value for each of {len(cells) - 1:,} levels")
            else:
                lines += [f"{name} is", *rows]
    lines += (f"{call} is {definition}" for call, definition in functions(printer))
    return lines + [f"{symbol} {words}" for symbol, words in meanings(printer, gaps=not brief)]


def offset_lines(formula: Formula, columns: Sequence[Column]) -> list[str]:
    """Every group's offset."""
    lines = []
    for offset in formula.offsets:
        pairs = zip(group_names(columns[offset.index], offset.keys), offset.values, strict=True)
        cells = [f"{quoted(name)}: {rounded_text(v, SHORT_DIGITS)}" for name, v in pairs]
        title = f"{node_text(formula, offset, columns)} is"
        lines += [title, *_in_columns([*cells, "any other: 0"])]
    return lines


def guard_lines(formula: Formula, columns: Sequence[Column], classes: Labels = ()) -> list[str]:
    """The guards that `formula_text` leaves out and that can matter, in words."""
    printer = TextPrinter(formula, columns, named=True)
    return [_guard_line(printer, said, classes) for said in stated(printer.view.lifted)]


def cycle_lines(formula: Formula, columns: Sequence[Column]) -> list[str]:
    periods: dict[int, dict[str, None]] = {}
    for cycle in sorted(true_cycles(formula, columns), key=lambda c: (c.input, c.period)):
        periods.setdefault(cycle.input, {})[period_text(cycle.period, columns[cycle.input])] = None
    return [
        f"{'cycles' if len(found) > 1 else 'cycle'} in {column_text(columns[index])}: "
        + ", ".join(found)
        for index, found in periods.items()
    ]


def class_labels(classes: Labels, count: int) -> list[str]:
    return [level_name(label) for label in classes or range(1, count + 1)]


class TextPrinter(Printer):
    def name(self, name: str) -> str:
        return name_text(name)

    def level(self, column: str, level: str) -> str:
        return f"[{column} == {quoted(level)}]"

    def number(self, magnitude: float) -> Piece:
        return Piece(number_text(magnitude))

    def pi(self) -> Piece:
        taken = any(column.name == "pi" for column in self.columns)
        return self.number(math.pi) if taken else Piece("pi")

    def brackets(self, text: str) -> str:
        return f"({text})"

    def product(self, factors: list[Piece]) -> str:
        return "*".join(self.bound(factor, PRODUCT) for factor in factors)

    def fraction(self, above: Piece, below: Piece) -> str:
        return f"{self.bound(above, PRODUCT)}/{self.bound(below, POWER)}"

    def power(self, base: Piece, exponent: Piece) -> str:
        return f"{self.operand(base)}**{self.operand(exponent)}"

    def call(self, function: str, *arguments: str) -> str:
        return f"{function}({', '.join(arguments)})"

    def comparison(self, left: str, sign: str, right: str) -> str:
        return f"[{left} {sign} {right}]"

    def indexed(self, name: str, column: str) -> str:
        return f"{name}[{column}]"


def _outermost(printer: TextPrinter) -> tuple[list[str], tuple[str, str]]:
    """The terms, and the text before and after them: of a link, or of a floor."""
    terms, link = printer.linked_terms()
    match printer.view.of(named=True):
        case Clamp(_, float(low), None) if isinstance(floor := printer.formula.body, Clamp):
            return printer.terms(floor.argument), ("max(", f", {printer.value(low)})")
    return terms, (f"{link}(", ")") if link else ("", "")


def _equation(
    left: str, terms: list[str], around: tuple[str, str] = ("", ""), fill: bool = False
) -> list[str]:
    head = f"{left} = {around[0]}"
    indent = " " * (len(head) - 2 if len(left) < WIDEST_INDENT else 4)
    lines = [head + terms[0]]
    for term in terms[1:]:
        if fill and len(terms) > MOST_TERM_LINES and len(lines[-1] + term) < WIDTH - 5:
            lines[-1] += f" {term}"
        else:
            lines.append(indent + term)
    return [*lines[:-1], lines[-1] + around[1]]


def _in_columns(cells: list[str]) -> list[str]:
    width = max(map(len, cells)) + 3
    count = max(WIDTH // width, 1)
    rows = (cells[start : start + count] for start in range(0, len(cells), count))
    return ["  " + "".join(cell.ljust(width) for cell in row).rstrip() for row in rows]


def _guard_line(printer: TextPrinter, said: Statement, classes: Labels) -> str:
    subject, limits = printer.guarded(said)
    sides = "at or below", "at or above"
    if isinstance(said.subject, Input) and printer.columns[said.subject.index].kind == "time":
        sides, limits = ("at or before", "at or after"), [limit.strip('"') for limit in limits]
    side = sides[0] if said.low is None else sides[1] if said.high is None else "between"
    names = [quoted(level_name(classes[k] if classes else k + 1)) for k in said.scores]
    scores = f"for {' and '.join(names)}" if names else ""
    subject = subject or ("the score" if names else "the prediction")
    words = subject, "is held", side, " and ".join(limits), said.place, scores
    return " ".join(filter(None, words))
