"""What the page calls the columns and their levels: in sentences, in mathematics and on axes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

from srtool.columns import Column, level_name
from srtool.formula.printing.printer import Printer
from srtool.formula.printing.text import printable
from srtool.model.model import Model
from srtool.model.terms import is_inside
from srtool.table import are_units

AnyPrinter = TypeVar("AnyPrinter", bound=Printer)
LONGEST_SYMBOL = 14
_BRACKETS = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]\s*$")


@dataclass(frozen=True)
class Name:
    """`label` is the name without its unit or a long aside, and `symbol` is never long."""

    full: str
    label: str
    symbol: str
    unit: str | None
    levels: tuple[str, ...]

    @property
    def has_aside(self) -> bool:
        """Whether the full name says more than the label and the unit."""
        rest = self.full.removeprefix(self.label).strip("()[] ")
        return rest not in ("", self.unit)

    def level(self, code: float) -> str:
        return [*self.levels, "unseen"][int(code)]

    @property
    def titled(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


class Names:
    """Labels and symbols are unique among a model's columns and target. All text is printable."""

    def __init__(self, model: Model) -> None:
        target = Column(model.target, unit=model.target_unit)
        columns = model.spelled_out().columns
        self.model, self._names = model, _names((*columns, target))
        self.target = self[model.target]

    def __getitem__(self, name: str) -> Name:
        return self._names[name]

    def label(self, name: str) -> str:
        return self._names[name].label if name in self._names else printable(name)

    def column(self, name: str) -> Column:
        return next(column for column in self.model.columns if column.name == name)

    def level(self, name: str, level: str) -> str:
        """Of a number, `level` is a value as text."""
        if (column := self.column(name)).kind != "category":
            return " ".join(filter(None, [level, self[name].unit]))
        return dict(zip(column.levels, self[name].levels, strict=True)).get(level, printable(level))

    def title(self, column: Column) -> str:
        name = self[column.name]
        return f"{name.label} (hour of day)" if column.kind == "time_of_day" else name.titled

    def slope_unit(self, name: str) -> str | None:
        per = "hour" if self.column(name).origin else self[name].unit
        return per and f"{self.unit or ''} per {per}".strip()

    def within(self, text: str) -> str:
        """Text that names columns in full, with their labels instead."""
        long = [name for name in self._names if name in text and self.label(name) != name]
        for name in sorted(long, key=len, reverse=True):
            text = text.replace(name, self.label(name))
        return printable(text)

    def several(self, names: Sequence[str]) -> str:
        """Which inputs a term reads, in few letters."""
        symbols = [self[name].symbol for name in names]
        if len(symbols) > 2:
            return f"{len(symbols)} inputs"
        return ", ".join(symbols)

    @property
    def columns(self) -> tuple[Column, ...]:
        """The model's columns under their symbols, for printing."""
        return tuple(
            replace(
                column,
                name=self[column.name].symbol,
                levels=self[column.name].levels,
                source=column.source and self[column.source].symbol,
            )
            for column in self.model.columns
        )

    def printer(self, kind: type[AnyPrinter], named: bool) -> AnyPrinter:
        """For the model's formula, in symbols and with the user's own functions by name."""
        return kind(
            self.model.formula, self.columns, named=named, definitions=self.model.definitions
        )

    @property
    def classes(self) -> list[str]:
        return _labels([level_name(label) for label in self.model.labels])

    @property
    def unit(self) -> str | None:
        """That of the formula's value."""
        model = self.model
        return None if model.classes or model.denominator or model.events else self.target.unit

    @property
    def outcome(self) -> str:
        """What the formula's value is, with its unit."""
        if self.model.events or self.model.levels:
            return self.model.value_name
        if len(self.model.classes) == 2:
            return f"probability of {self.event}"
        if self.model.classes:
            return "probability"
        if self.model.denominator:
            return f"rate of {self.target.label} per {self.label(self.model.denominator)}"
        return self.target.titled

    @property
    def subject(self) -> str:
        """What an effect is on, with its verb."""
        if self.model.family.needs_intercept:
            word = self.ratio.removesuffix(" ratio")
            return "the odds of a higher level are" if word == "odds" else f"the {word} is"
        if self.model.formula.link == "logistic":
            return f"the odds of {self.event if self.model.classes else self.target.label} are"
        is_plain = not (self.model.classes or self.model.denominator)
        return f"predicted {self.target.label} is" if is_plain else f"the {self.outcome} is"

    @property
    def ratio(self) -> str:
        """What an effect is called if it is a ratio."""
        if self.model.formula.link == "logistic" or self.model.classes:
            return "odds ratio"
        return self.model.family.ratio or "ratio"

    @property
    def event(self) -> str:
        """The second of two classes."""
        return f"{self.target.label} = {self.classes[-1]}"

    @property
    def sum_unit(self) -> str | None:
        """That of the sum of terms."""
        link = self.model.formula.link
        if is_inside(self.model.formula):
            return "inside the formula"
        return self.unit if link is None else "log odds" if link == "logistic" else "log scale"


@lru_cache(maxsize=4)
def _names(columns: tuple[Column, ...]) -> dict[str, Name]:
    own = [column for column in columns if column.source is None]
    labels = _labels([column.name for column in own])
    symbols = _numbered([_abbreviation(label) for label in labels])
    names = {
        column.name: Name(printable(column.name), label, symbol, _unit(column), ())
        for column, label, symbol in zip(own, labels, symbols, strict=True)
    }
    for column in columns:
        if column.source is not None:
            source, function = names[column.source], column.name.partition("(")[0]
            label, symbol = (f"{function}({name})" for name in (source.label, source.symbol))
            names[column.name] = Name(printable(column.name), label, symbol, None, ())
        names[column.name] = replace(names[column.name], levels=tuple(_labels(column.levels)))
    return names


def _unit(column: Column) -> str | None:
    """The column's unit, or the one in brackets at the end of its name."""
    unit = column.unit
    if not unit and column.kind == "number" and (found := _BRACKETS.search(column.name)):
        words = found[1].partition(",")[0].split()
        unit = " ".join(words) if words and found.start() and _is_unit(words[0]) else None
    return printable(unit) if unit else None


def _is_unit(text: str) -> bool:
    return are_units([text]) or are_units([f"{text}s"])


def _labels(texts: Sequence[str]) -> list[str]:
    """Without the brackets at their ends, where that leaves them unlike each other."""
    short = list(map(_without_brackets, texts))
    uses = Counter([*short, *(text for text, s in zip(texts, short, strict=True) if text != s)])
    return [printable(s if uses[s] == 1 else text) for text, s in zip(texts, short, strict=True)]


def _without_brackets(text: str) -> str:
    is_long = len(text) > LONGEST_SYMBOL
    while (found := _BRACKETS.search(text)) and found.start():
        # What stands in the brackets of log(x) is no aside.
        is_call = text[: found.start(1) - 1].isalpha() and text[: found.start()].islower()
        if not _is_unit(found[1]) and (is_call or not is_long):
            break
        text = text[: found.start()]
    return text


def _abbreviation(label: str) -> str:
    if len(label) <= LONGEST_SYMBOL:
        return label
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)) or [label]
    if len(words) == 1:
        return words[0][:5]
    return "".join(word if word.isdigit() else word[0].upper() for word in words)[:5]


def _numbered(symbols: list[str]) -> list[str]:
    """Equal symbols are told apart by a subscript."""
    uses, seen = Counter(symbols), Counter[str]()
    subscripts = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
    numbered = []
    for symbol in symbols:
        seen[symbol] += 1
        numbered.append(symbol + str(seen[symbol]).translate(subscripts) * (uses[symbol] > 1))
    return numbered
