"""A spreadsheet cell formula, with a note on which column goes where."""

from collections.abc import Sequence

from srtool.errors import SrtoolError
from srtool.formula.expression import Node, Offset, Softmax
from srtool.formula.printing.names import quoted
from srtool.model.export.code import CodePrinter
from srtool.model.export.finite import without_infinities
from srtool.model.export.notes import target_note
from srtool.model.export.sheet_cells import Cell, literal
from srtool.model.export.subject import Subject, source_of
from srtool.model.model import Model

MAX_CHARACTERS = 8192
ROW = 2
NAMES = {"log": "LN", "pow": "POWER"}


class _ExcelPrinter(CodePrinter):
    comma = ","

    def __init__(self, subject: Subject, cells: dict[int, Cell]) -> None:
        self.cells, self.columns = cells, subject.columns
        self.values = {index: cell.value for index, cell in cells.items()}
        for index, column in subject.derived.items():
            self.values[index] = cells[source_of(column, subject.read)].derived(column)
        super().__init__(subject.formula, self.values)

    def finite(self, node: Node) -> str:
        return self.text(without_infinities(self.formula, node))

    def function(self, name: str) -> str:
        return NAMES.get(name, name.upper())

    def literal(self, value: float) -> str:
        return literal(value)

    def choice(self, condition: str, then: str, otherwise: str) -> str:
        return self.call("if", condition, then, otherwise)

    def has_level(self, index: int, code: int) -> str:
        if index in self.cells:
            return self.cells[index].has_level(code)
        return f"{self.values[index]}={code}"

    def offset_cells(self, node: Offset) -> list[str]:
        """Formulas that add up to the offset, each short enough for a cell."""
        is_category = self.columns[node.index].kind == "category"
        parts = ["0"]
        for key, value in zip(node.keys, node.values, strict=True):
            test = f"{self.values[node.index]}={literal(key)}"
            test = self.has_level(node.index, int(key)) if is_category else test
            term = "+" + self.choice(test, literal(value), "0")
            if len(parts[-1] + term) > MAX_CHARACTERS // 2:
                parts.append("0")
            parts[-1] += term
        if is_category or node.index not in self.cells:
            return parts
        return [self.choice(self.cells[node.index].is_filled, part, "0") for part in parts]

    def table(self, index: int, values: Sequence[float], unseen: float) -> str:
        steps = (
            self.choice(self.has_level(index, code), literal(value - unseen), "0")
            for code, value in enumerate(values)
            if value != unseen
        )
        return f"({'+'.join([literal(unseen), *steps])})"


def cell_formula(model: Model) -> str:
    """The formula on the first line, and the note below it. Tabs part the line's cells, if the
    formula needs more than one."""
    subject = Subject.of(model)
    places = (f"{_letters(position)}{ROW}" for position in range(16_384))
    cells = {i: Cell(column, next(places), model.reading) for i, column in subject.read.items()}
    notes = [f"Column {_column(cell.place)}: {cell.note}" for cell in cells.values()]
    for cell in cells.values():
        if clock := model.reading.get("clocks", {}).get(cell.column.name):
            cell.clock = next(places)
            notes.append(f"Column {_column(cell.clock)}: {quoted(clock)}, as the times of day")
    results = [next(places) for _ in subject.parts]
    printer = _ExcelPrinter(subject, cells)
    # An empty cell would count as 0, or be passed over by MAX and MIN.
    needed = (cell for cell in cells.values() if cell.column.name in subject.required)
    filled = ",".join(filter(None, (cell.demand for cell in needed)))

    working = {}
    for index, cell in cells.items():
        # Too long to repeat wherever the formula uses the time.
        if cell.column.zone is not None:
            working[place := next(places)] = cell.value
            printer.values[index] = place
    for offset in subject.formula.offsets:
        parts = {next(places): part for part in printer.offset_cells(offset)}
        working |= parts
        printer.known[offset] = f"SUM({next(iter(parts))}:{next(reversed(parts))})"
    if isinstance(subject.formula.expression, Softmax):
        scores = {next(places): printer.finite(whole) for _, whole in subject.parts}
        working |= scores
        values = [f"1/({'+'.join(f'EXP(MIN({b}-{a},700))' for b in scores)})" for a in scores]
    else:
        values = [printer.finite(subject.formula.expression)]
    formulas = [
        f"IF(AND({filled}),{v},NA())" if filled else v for v in (*values, *working.values())
    ]
    if (length := max(map(len, formulas))) >= MAX_CHARACTERS:
        raise SrtoolError(
            f"the formula has {length:,} characters, and a cell holds {MAX_CHARACTERS:,};"
            " pick a smaller one with --size"
        )
    paste = f"Paste the first line into {results[0]} and fill down."
    if working:
        paste += f" It fills {len(formulas)} cells; from {next(iter(working))} on they are working."
    line = "\t".join(f"={formula}" for formula in formulas)
    return "\n".join([line, "", target_note(model), paste, *notes]) + "\n"


def _column(place: str) -> str:
    return place.removesuffix(str(ROW))


def _letters(position: int) -> str:
    before, last = divmod(position, 26)
    return (_letters(before - 1) if before else "") + chr(ord("A") + last)
