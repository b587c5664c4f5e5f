"""What an export is made from: a formula that alone gives `predict`, and the cells it reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from srtool.columns import UNSEEN, Column, level_name, own_names
from srtool.formula.expression import Node, Softmax
from srtool.formula.formula import Formula
from srtool.model.model import Model


@dataclass(frozen=True)
class Subject:
    """`formula` and `columns` hold any denominator, unlike the `model`'s own."""

    model: Model
    formula: Formula
    columns: tuple[Column, ...]

    @classmethod
    def of(cls, model: Model) -> "Subject":
        whole = model.spelled_out()
        return cls(model, whole.formula, whole.filled_columns(whole.formula))

    @cached_property
    def read(self) -> dict[int, Column]:
        """The user's own columns that the formula needs, by position."""
        return read_columns(self.columns, self.formula.inputs)

    @cached_property
    def required(self) -> list[str]:
        """Their names, less those that only give offsets."""
        return own_names(self.columns, self.formula.term_inputs)

    @cached_property
    def derived(self) -> dict[int, Column]:
        return {i: self.columns[i] for i in self.formula.inputs if self.columns[i].derived}

    @property
    def parts(self) -> list[tuple[Node, Node]]:
        """The sum of terms and the whole around it: once, or for each score of several classes."""
        if isinstance(whole := self.formula.expression, Softmax) and not self.model.levels:
            return [(Formula(score).body, score) for score in whole.scores]
        wholes = whole.scores if isinstance(whole, Softmax) else (whole,)
        return [(self.model.formula.body, each) for each in wholes]


def read_columns(columns: Sequence[Column], needed: Iterable[int]) -> dict[int, Column]:
    names = own_names(columns, needed)
    return {i: c for i, c in enumerate(columns) if c.source is None and c.name in names}


def source_of(column: Column, read: Mapping[int, Column]) -> int:
    return next(index for index, own in read.items() if own.name == column.source)


def other_spellings(column: Column, reading: Mapping[str, Any]) -> dict[str, int | None]:
    """The texts that stand for a level without being its name, and with None those for a gap."""
    texts = [text for text in ("False", "True", "0", "1") if text not in column.levels]
    codes = replace(column, fill=None, codes=()).encode(pd.Series(texts, dtype=object))
    found: dict[str, int | None] = {
        text: int(code) for text, code in zip(texts, codes, strict=True) if code != UNSEEN
    }
    marks = (mark for mark in reading.get("missing", ()) if mark != "none")
    return found | dict.fromkeys(map(level_name, (*column.codes, *marks)))
