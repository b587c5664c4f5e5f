"""What a printed formula leaves unsaid: what its symbols stand for, its tables and its functions.

Each part is in the markup of the printer that is given, but for the words and levels.
"""

from collections.abc import Iterator
from itertools import pairwise
from statistics import pstdev

from srtool.columns import Column
from srtool.formula.expression import ByLevel, Call, Input, Node, Number, Product, children, walk
from srtool.formula.formula import Formula, value_of
from srtool.formula.primitives import is_primitive, spelled_out
from srtool.formula.printing.digits import number_text, round_to
from srtool.formula.printing.printer import Printer
from srtool.formula.printing.times import time_meaning
from srtool.formula.shorthands import as_clock


def meanings(printer: Printer, gaps: bool = True) -> list[tuple[str, str]]:
    """Symbols that are not just a column's cells, each with words that go on from it."""
    found = []
    clocks = dict.fromkeys(_clocks(printer.view.of(), printer.columns))
    for index in printer.formula.term_inputs:
        column = printer.columns[index]
        name = printer.column(column)
        if column.derived == "missing" and gaps:
            found.append((name, "is 1 where that cell is missing, and else 0"))
        elif column.kind in ("time", "time_of_day"):
            found += (
                (
                    name if unit == "hours" else printer.call(unit, name),
                    f"is {time_meaning(column, unit)}",
                )
                for position, unit in clocks
                if position == index
            )
        if gaps and column.kind != "category" and column.fill is not None:
            found.append((name, f"counts as {number_text(column.fill)} where it is missing"))
    for index in dict.fromkeys(offset.index for offset in printer.formula.offsets):
        own = [offset for offset in printer.formula.offsets if offset.index == index]
        groups = len({key for offset in own for key in offset.keys})
        size = round_to(pstdev([v for offset in own for v in offset.values] or [0.0], 0.0), 2)
        words = f"is typically ±{number_text(size)} for {groups:,} known groups, and 0 for others"
        found.append((printer.offset_name(index), words))
    return found


def tables(printer: Printer) -> Iterator[tuple[ByLevel, str, list[tuple[str | None, str]]]]:
    """Each table by level, its name, and its levels with their values. None is any other level."""
    for table in dict.fromkeys(n for n in walk(printer.view.of()) if isinstance(n, ByLevel)):
        levels = [*printer.columns[table.index].levels, None]
        values = [printer.value(value_of(Formula(table), part)) for part in children(table)]
        yield table, printer.table_name(table), list(zip(levels, values, strict=True))


def functions(printer: Printer) -> list[tuple[str, str]]:
    """Each function that is printed by a name that a reader may not know, and its definition."""
    calls = (node for node in walk(printer.view.of(named=True)) if isinstance(node, Call))
    names = dict.fromkeys(call.function for call in calls if not is_primitive(call.function))
    if printer.definitions:
        printer.print()  # which notes those that are called
    bodies = {n: spelled_out(Call(n, Input(0))) for n in names if printer.keeps_name(n)}
    bodies |= {own.name: own.body for own in printer.definitions if own.name in printer.called}
    return [
        (
            printer.call(name, printer.name("u")),
            type(printer)(Formula(body), [Column("u")], exact=True).print(),
        )
        for name, body in bodies.items()
    ]


def _clocks(node: Node, columns: tuple[Column, ...]) -> Iterator[tuple[int, str]]:
    """Each use of an input, with the unit that it is counted in if it is a timestamp."""
    if isinstance(node, Input):
        yield node.index, "hours"
    for part, following in pairwise([*children(node), Number(1.0)]):
        if isinstance(node, Product) and (clock := as_clock(Product((part, following)), columns)):
            yield clock[1][0].index, clock[0]
        else:
            yield from _clocks(part, columns)
