"""What stands under a formula: what its symbols mean, its tables of values and its guards."""

from collections.abc import Iterator, Sequence

from srtool.columns import own_names
from srtool.formula.expression import Call, Clamp, Level, Node, walk
from srtool.formula.primitives import STEP
from srtool.formula.printing.notes import functions, meanings, tables
from srtool.formula.printing.text import TextPrinter, guard_lines
from srtool.formula.printing.units import unit_lines
from srtool.formula.unit_equations import unit_in
from srtool.model.model import Model
from srtool.model.summary import chance_lines
from srtool.report.names import Names
from srtool.report.wording import joined, with_unit

FEW_GROUPS = 7
GUARDS = (
    "Guards keep the formula from running wild beyond the data. They change no training row: past "
    "a limit, the limit itself is used."
)
BRACKETS = "Square brackets are 1 where what they say is true, and else 0."
SOFTMAX = "The probability of a class is exp(score), over the sum of that for all the classes."


class _WordPrinter(TextPrinter):
    def name(self, name: str) -> str:
        return name


def conditions(model: Model) -> Iterator[str]:
    yield from chance_lines(model)
    yield from notation([model])
    yield from level_values(model)


def guards(model: Model) -> Iterator[str]:
    """And the units of the formula's numbers."""
    target_unit = model.target_unit or unit_in(model.target)
    if units := unit_lines(model.formula, Names(model).columns, target_unit):
        yield f"Numbers with their {' '.join(map(str.strip, units))}."
    if limits := guard_lines(model.formula, Names(model).columns, model.classes):
        yield f"{GUARDS} Here {'; '.join(limits)}."


def symbols(models: Sequence[Model]) -> Iterator[tuple[str, str]]:
    """The columns in the formulas of one front that go by a shorter name or have a unit."""
    model, names = models[0], Names(models[0])
    used = own_names(model.columns, {index for m in models for index in m.formula.inputs})
    for name in (names[own] for own in (model.target, model.denominator, *used) if own):
        if name.symbol != name.label or name.has_aside:
            unit = None if (name.unit or "") in name.full else name.unit
            yield name.symbol, with_unit(name.full, unit)
        elif name.unit:
            yield name.symbol, f"in {name.unit}"


def notation(models: Sequence[Model]) -> list[str]:
    lines: list[str] = []
    for printer in map(_printer, models):
        nodes = list(walk(printer.view.of(named=True)))
        lines += (f"{symbol} {words}." for symbol, words in meanings(printer))
        lines += (f"{call} is {definition}." for call, definition in functions(printer))
        lines += [BRACKETS] * any(map(_is_switch, nodes))
        lines += ["clip(u, a, b) is u held between a and b."] * any(map(_is_clip, nodes))
    return list(dict.fromkeys(lines + [SOFTMAX] * (len(models[0].classes) > 2)))


def level_values(model: Model) -> Iterator[str]:
    """A fit to many groups leaves them to its table of estimates."""
    for _, name, values in tables(_printer(model)):
        if len(values) <= FEW_GROUPS or not (model.estimates and model.estimates.groups):
            alike: dict[str, list[str]] = {}
            for level, value in values:
                alike.setdefault(value.replace("-", "−"), []).append(level or "any other")
            cells = (f"{value} for {joined(own, len(own))}" for value, own in alike.items())
            yield f"{name} is {'; '.join(cells)}."


def _is_switch(node: Node) -> bool:
    return isinstance(node, Level) or (isinstance(node, Call) and node.function == STEP)


def _is_clip(node: Node) -> bool:
    return isinstance(node, Clamp) and None not in (node.low, node.high)


def _printer(model: Model) -> TextPrinter:
    return Names(model).printer(_WordPrinter, named=True)
