"""How a spreadsheet formula reads a cell of the user's own sheet, as srtool read it from the file.

A sheet holds `75%` as 0.75, a time of day as a share of the day, and TRUE as no number at all.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from srtool.columns import MISSING_MARKS, UNSEEN, Column, level_key
from srtool.formula.printing.digits import number_text
from srtool.formula.printing.names import quoted
from srtool.model.export.notes import cell_note
from srtool.model.export.subject import other_spellings

MAX_TEXT = 255
# Spreadsheets disagree on the dates before March 1900.
EARLIEST_ORIGIN = datetime(1904, 1, 1)


@dataclass
class Cell:
    """The cell of one input. `clock` is the place of a date's time of day, if that is apart."""

    column: Column
    place: str
    reading: Mapping[str, Any]
    clock: str | None = None

    @property
    def note(self) -> str:
        if self._is_clock:
            return f"{quoted(self.column.name)}, as the spreadsheet's own times of day"
        note = cell_note(self.column, "the spreadsheet's own dates and times")
        if self.column.origin and (origin := datetime.fromisoformat(self.column.origin)).tzinfo:
            note += f", on the clock UTC{origin:%z}"
        return note + "; write them with the % sign" * (self._unit == "%")

    @property
    def is_filled(self) -> str:
        if self.column.kind == "category":
            return f"NOT({self._is_blank})"
        is_number = f"ISNUMBER({self._number})"
        if not self.column.codes:
            return is_number
        others = ",".join(f"{self._number}<>{literal(code)}" for code in self.column.codes)
        return f"IF({is_number},AND({others}),FALSE)"

    @property
    def demand(self) -> str | None:
        """What must hold for a result. A stamp that the sheet left as text is no gap to fill."""
        if self.column.fill is None:
            return self.is_filled
        if self.column.origin is None:
            return None
        is_mark = _among(f"TRIM({self.place})", sorted(MISSING_MARKS))
        return f"OR({self.is_filled},NOT(ISTEXT({self.place})),{is_mark})"

    @property
    def value(self) -> str:
        """The encoded number, as one operand. A category has `has_level` instead."""
        column = self.column
        value = self._number if column.origin is None else self._hours
        if self._is_clock or self._unit == "%":
            # Rounded, so that 57% is 57 exactly, and on the right side of a threshold.
            value = f"ROUND({value}*{24 if self._is_clock else 100},12)"
        if column.fill is None:
            return value
        if column.origin is None and not column.codes:
            return f"IFERROR({value},{literal(column.fill)})"
        return f"IF({self.is_filled},{value},{literal(column.fill)})"

    def derived(self, column: Column) -> str:
        if column.derived == "missing":
            return f"IF({self.is_filled},0,1)"
        date = self._stamp
        day = f"WEEKDAY({date},3)" if column.derived == "weekday" else f"(DAY({date})-1)"
        return day if column.fill is None else f"IF({self.is_filled},{day},{literal(column.fill)})"

    def has_level(self, code: int) -> str:
        column, trimmed = self.column, f"TRIM({self.place})"
        if code == UNSEEN:
            known = [text for code in range(len(column.levels)) for text in self._spellings(code)]
            blank = "" if column.fill == UNSEEN else f",{self._is_blank}"
            return f"NOT(OR({_among(f'LOWER({trimmed})', known)}{blank}))"
        level = column.levels[code]
        if self._keys[level_key(level)] == 1:
            test = _among(f"LOWER({trimmed})", self._spellings(code))
        else:
            # TRIM also closes up spaces inside a text.
            test = _among(self.place if "  " in level else trimmed, [level])
        return f"OR({test},{self._is_blank})" if code == column.fill else test

    @cached_property
    def _keys(self) -> Counter[str]:
        return Counter(map(level_key, self.column.levels))

    @cached_property
    def _others(self) -> dict[str, int | None]:
        return other_spellings(self.column, self.reading)

    def _spellings(self, code: int) -> list[str]:
        others = (text for text, other in self._others.items() if other == code)
        return [re.sub(" +", " ", text).lower() for text in (self.column.levels[code], *others)]

    @property
    def _is_blank(self) -> str:
        codes = (text for text, code in self._others.items() if code is None)
        marks = sorted(MISSING_MARKS.difference(self.column.levels).union(codes))
        return _among(f"TRIM({self.place})", marks)

    @property
    def _is_clock(self) -> bool:
        return self.reading.get("kinds", {}).get(self.column.name) == "clock"

    @property
    def _unit(self) -> str | None:
        """The unit that the file had in its cells."""
        return self.reading.get("cell_units", {}).get(self.column.name)

    @property
    def _number(self) -> str:
        """An error for a gap. `12 kg`, `<0.05`, `+0151,1` and often `3.5` are text to a sheet."""
        marks = [self._unit] if self._unit and self._unit != "%" else []
        marks += "<>=≤≥" * (self.column.name in self.reading.get("censored", ()))
        bare = self.place
        if self.column.name in self.reading.get("flagged", ()):
            bare = f'LEFT({bare},FIND(",",{bare}&",")-1)'
        for mark in marks:
            bare = f'SUBSTITUTE({bare},{_text(mark)},"")'
        if bare != self.place:
            bare = f"IF(ISTEXT({self.place}),VALUE(TRIM({bare})),{self.place})"
        return f'IF({self.place}="",NA(),{bare}+0)'

    @property
    def _stamp(self) -> str:
        return self.place if self.clock is None else f"{self.place}+{self.clock}"

    @property
    def _hours(self) -> str:
        origin = datetime.fromisoformat(self.column.origin or "").replace(tzinfo=None)
        day = max(origin, EARLIEST_ORIGIN).replace(hour=0, minute=0, second=0, microsecond=0)
        # A sheet's dates are exact only to a microsecond, which could put midnight in another day.
        hours = f"ROUND(({self._stamp}-DATE({day.year},{day.month},{day.day}))*86400,4)/3600"
        if day != origin:
            hours += f"{(day - origin) / timedelta(hours=1):+}"
        if changeovers := ",".join(map(literal, self.column.changeovers)):
            hours += f"-MOD(IFERROR(MATCH({hours},{{{changeovers}}},1),0),2)"
        return f"MOD({hours},24)" if self.column.kind == "time_of_day" else f"({hours})"


def literal(value: float) -> str:
    return number_text(float(value)).upper()


def _among(text: str, options: Collection[str]) -> str:
    """Whether the text is exactly one of the options. MATCH would read * and ? as wildcards."""
    if len(options) == 1:
        return f"EXACT({text},{_text(*options)})"
    bar = "¦" if any("|" in option for option in options) else "|"
    return f'ISNUMBER(FIND("{bar}"&{text}&"{bar}",{_text(bar + bar.join(options) + bar)}))'


def _text(text: str) -> str:
    """A string expression on one line, in pieces that are each within the limit."""
    pieces = re.findall(rf"[\x00-\x1f]|[^\x00-\x1f]{{1,{MAX_TEXT // 2}}}", text) or [""]
    return "&".join(
        f"CHAR({ord(piece)})" if piece and piece < " " else '"' + piece.replace('"', '""') + '"'
        for piece in pieces
    )
