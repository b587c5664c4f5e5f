"""What an export says about its inputs. Users' text is quoted and never breaks a line."""

from srtool.columns import UNSEEN, Column, level_name
from srtool.formula.printing.digits import number_text
from srtool.formula.printing.names import printable, quoted
from srtool.formula.printing.times import time_meaning
from srtool.model.model import Model

MOST_LISTED = 40


def target_note(model: Model) -> str:
    classes = [quoted(level_name(label)) for label in model.spelled_out().classes]
    if len(classes) > 2:
        return f"Gives the probabilities that {quoted(model.target)} is {', '.join(classes)}."
    if classes:
        return f"Gives the probability that {quoted(model.target)} is {classes[1]}."
    if model.events is not None:
        return "Gives the risk: the higher, the sooner. `srtool export --survival` gives the curve."
    return f"Predicts {_titled(model.target, model.target_unit)}."


def column_note(column: Column, codes: bool = True) -> str:
    """The column's name, and the number that stands for it. Many levels are listed for `codes`."""
    if column.derived == "missing":
        return f"{quoted(column.name)}, 1 where {quoted(column.reads)} is missing and else 0"
    if column.kind == "category" and not codes and len(column.levels) > MOST_LISTED:
        return f"{quoted(column.name)}, one of {len(column.levels):,} levels"
    if column.kind == "category":
        pairs = ", ".join(f"{code} for {quoted(level)}" for code, level in enumerate(column.levels))
        return f"{quoted(column.name)} as a code: {pairs}, {UNSEEN} for any other level"
    note = _titled(column.name, column.unit)
    if column.kind != "number":
        note += f" as {time_meaning(column)}"
    # A denominator has no range.
    if column.low or column.high:
        note += f", trained on {number_text(column.low)} to {number_text(column.high)}"
    return note if column.fill is None else f"{note}; a gap counts as {number_text(column.fill)}"


def cell_note(column: Column, stamps: str = "a Date or ISO text") -> str:
    """For an export that reads the cells themselves."""
    if len(column.levels) > MOST_LISTED:
        return column_note(column, codes=False)
    if column.kind == "category":
        return f"{quoted(column.name)}, one of {', '.join(map(quoted, column.levels))}"
    return column_note(column) if column.kind == "number" else f"{quoted(column.name)}, as {stamps}"


def _titled(name: str, unit: str | None) -> str:
    return quoted(name) + (f" ({printable(unit)})" if unit else "")
