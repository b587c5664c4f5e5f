"""Cells before they have a type: rows, blocks of rows, and what a cell looks like."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srtool.censored import LIMIT_SIGN
from srtool.columns import MISSING_MARKS
from srtool.table.cells.dates import looks_like_time

# A footnote mark after a number, or a statistics office's break, estimated, provisional, revised.
REMARK = r"(?<=\d)(?: ?(?:[*#†‡]{1,3}|\[\w\w?\]|\([a-z1-9]\))| [bepr]{1,3}|[pr]|,[A-Z])"
_NUMBER = re.compile(
    f"(?:{LIMIT_SIGN})?"
    r"[-+−($€£¥]{0,2}[.,]?\d(?:[\d.,'’]|\s\d{3})*(?:[eEdD][-+]?\d+)?"
    rf"(?:\s?[-)%€]?|{REMARK})"
)
# Rules, and what spreadsheets, instruments and laboratories write in place of a reading.
_NO_CONTENT = re.compile(
    r"[-=_*+.:|~ ]*|[-+]?inf(inity)?|#[A-Z/0]+[!?]|[<>] ?[a-z]{2,4}|b(lo?q|ql|dl)|(?-i:ND)"
    r"|n\.[ad]\.?|undetermined|no c[tq]|ovrflw",
    re.I,
)


class Look(Enum):
    EMPTY = 0
    NUMBER = 1
    TIME = 2
    WORD = 3


VALUES = (Look.NUMBER, Look.TIME)


@lru_cache(maxsize=4096)
def look_of(cell: str) -> Look:
    if len(cell) > 60:
        return Look.WORD if cell.strip("-=_* ") else Look.EMPTY
    if cell in MISSING_MARKS or _NO_CONTENT.fullmatch(cell):
        return Look.EMPTY
    if looks_like_time(cell):
        return Look.TIME
    return Look.NUMBER if _NUMBER.fullmatch(cell) else Look.WORD


@dataclass
class Row:
    line: int  # counted from 1
    cells: list[str]  # without outer spaces
    text: str = ""  # the line itself, where the position of a cell matters

    @property
    def filled_width(self) -> int:
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)

    @property
    def is_comment(self) -> bool:
        first = self.cells[0] if self.cells else ""
        return first.startswith(("#", "%", "//", "!")) and look_of(first) is Look.WORD


@dataclass
class Block:
    """Consecutive rows, by column. A row of another width is cut or padded: see `ragged`."""

    columns: list[pa.Array]
    lines: np.ndarray
    ragged: dict[int, Row] = field(default_factory=dict)

    @classmethod
    def of_rows(cls, rows: Sequence[Row], width: int) -> "Block":
        ragged = {n: row for n, row in enumerate(rows) if len(row.cells) != width}
        even = [row.cells for row in rows]
        for n, row in ragged.items():
            even[n] = (row.cells + [""] * width)[:width]
        cells = pa.array(even, pa.list_(pa.string())).flatten()
        columns = [cells.take(np.arange(n, len(cells), width)) for n in range(width)]
        return cls(columns, np.array([row.line for row in rows], dtype=np.int64), ragged)

    @property
    def is_ragged(self) -> np.ndarray:
        return np.isin(np.arange(len(self.lines)), list(self.ragged))

    def row(self, position: int) -> Row:
        if position in self.ragged:
            return self.ragged[position]
        return Row(int(self.lines[position]), [column[position].as_py() for column in self.columns])


class Grid(Protocol):
    """A text file or a sheet, cut into cells."""

    delimiter: str | None
    description: str
    row_count: int

    def head(self, lines: int) -> list[Row]: ...

    def blocks(self, first_line: int, width: int) -> Iterator[Block]: ...


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Which cells contain an RE2 pattern."""
    return as_mask(pc.match_substring_regex(cells, pattern))


def as_mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def distinct(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """The different cells, and each row's index among them: -1 where it has none."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy()
