"""The rows below the header, without those that are not data.

Whole columns are searched for rows that stand out, and only those are looked at one by one.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srtool.errors import SrtoolError
from srtool.table.cells.rows import VALUES, Block, Look, Row, as_mask, look_of, matches
from srtool.table.formats.aligned import column_spans, place
from srtool.table.layout.shape import Layout
from srtool.table.layout.summaries import SUMMARY, is_summary, means_and_spreads
from srtool.table.names import counted, listed

_TWO_NUMBERS = r"^-?[\d.,]+ +-?(\d{1,2}|\d{4,})([.,]\d+)?$|^-?\d+[.,]\d+ +-?[\d.,]+$"


class Verdict(Enum):
    DATA = 0
    BLANK = 1
    NOTE = 2  # a title, footer, total or repeated header
    DAMAGED = 3  # data whose cells cannot be matched to columns


class Body:
    """Yields blocks of data rows. A damaged row keeps its place, in the block's `ragged`."""

    def __init__(
        self, layout: Layout, columns: int, keep_empty_rows: bool, levels: Collection[str]
    ) -> None:
        """`levels` are those that a model knows: a row that starts with one is no total."""
        self._levels = levels
        self._layout, self._columns, self._keep_empty_rows = layout, columns, keep_empty_rows
        self.width = max(len(layout.shape), columns)
        self._spans = column_spans(layout.sample, len(layout.shape))
        self._above = {tuple(filter(None, row.cells)) for row in layout.titles + layout.labels}
        self._names = {cell for row in layout.labels for cell in row.cells if cell}
        # The best-filled column of values: where it has none, a row may be something else.
        filled = {
            n: sum(
                look_of(row.cells[n]) is look for row in layout.sample[:50] if n < len(row.cells)
            )
            for n, look in enumerate(layout.shape[:50])
            if look in VALUES
        }
        self._key = max(filled, key=filled.__getitem__, default=0)
        short = sum(len(row.cells) < columns for row in layout.sample)
        self._trims_rows = short > max(2, len(layout.sample) / 20) and not layout.sample[0].text
        self._notes: list[int] = []
        self._damaged: list[int] = []
        self._next_table: int | None = None
        self._rows = 0

    def clean(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            block = self._cleaned(block)
            self._rows += len(block.lines)
            if len(self._damaged) > max(3, self._rows / 5):
                raise SrtoolError(
                    f"many rows do not have {counted(self._columns, 'field')}, first on line "
                    f"{self._damaged[0]}; check --delimiter, and that cells with one are quoted"
                )
            if len(block.lines):
                yield block
            if self._next_table:
                return

    def notices(self) -> list[str]:
        notices = []
        if self._notes:
            notices.append(
                f"Skipped {counted(len(self._notes), 'line')} of notes, totals or repeated "
                f"headers: line {listed(self._notes)}."
            )
        if self._damaged:
            notices.append(
                f"Skipped {counted(len(self._damaged), 'row')} with shifted, missing or extra "
                f"fields: line {listed(self._damaged)}."
            )
        if line := self._next_table:
            notices.append(f"Stopped at another table; --header-row {line} reads that one.")
        return notices

    def _cleaned(self, block: Block) -> Block:
        keep = np.ones(len(block.lines), dtype=bool)
        damaged: dict[int, Row] = {}
        placed: dict[int, list[str]] = {}
        shifted = self._shifted(block)
        statistics = means_and_spreads(block, self._layout.shape, self._levels)
        for n in np.flatnonzero(self._suspects(block) | shifted | statistics).tolist():
            row = block.row(n)
            if self._starts_table(block, n):
                self._next_table, keep[n:] = row.line, False
                break
            if n in block.ragged and (cells := self._by_position(row)):
                row.cells = placed[n] = cells
            verdict = Verdict.DAMAGED if shifted[n] else self._judge(row, block, n)
            verdict = Verdict.NOTE if statistics[n] else verdict
            keep[n] = verdict in (Verdict.DATA, Verdict.DAMAGED)
            if verdict is Verdict.NOTE:
                self._notes.append(row.line)
            elif verdict is Verdict.DAMAGED:
                self._damaged.append(row.line)
                damaged[n] = row
        columns = block.columns[: self._columns]
        if placed:
            mask = np.isin(np.arange(len(keep)), list(placed))
            fixes = zip(columns, zip(*placed.values(), strict=True), strict=False)
            columns = [pc.replace_with_mask(old, mask, pa.array(new)) for old, new in fixes]
        if not keep.all():
            columns = [column.filter(pa.array(keep)) for column in columns]
        position = np.cumsum(keep) - 1
        return Block(columns, block.lines[keep], {int(position[n]): r for n, r in damaged.items()})

    def _suspects(self, block: Block) -> np.ndarray:
        first, key = block.columns[0], block.columns[self._key]
        if self._layout.shape[self._key] in VALUES:
            suspects = ~matches(key, r"^[<>]?[-+.]?\d|^\w{3,9},? \d")
        else:
            suspects = as_mask(pc.is_in(key, pa.array(["", *self._names])))
        if self._layout.shape[0] in VALUES:
            suspects |= matches(first, r"^[#%/!]|^\pL[^\d]*$")
            if len(block.columns) > 4:  # the corner of a plate
                suspects |= as_mask(pc.and_(pc.equal(first, ""), pc.equal(block.columns[1], "1")))
        else:
            suspects |= matches(first, SUMMARY)
        for unnamed in block.columns[self._columns :]:
            suspects |= as_mask(pc.not_equal(unnamed, ""))
        suspects[list(block.ragged)] = True
        return suspects

    def _shifted(self, block: Block) -> np.ndarray:
        """Rows where a lost delimiter left two numbers in one cell, and the last cell empty."""
        shifted = np.zeros(len(block.lines), dtype=bool)
        short = np.flatnonzero(as_mask(pc.equal(block.columns[self._columns - 1], "")))
        for column, look in zip(block.columns, self._layout.shape, strict=False):
            if look is Look.NUMBER and len(short):
                shifted[short] |= matches(column.take(short), _TWO_NUMBERS)
        return shifted

    def _by_position(self, row: Row) -> list[str] | None:
        """A line of aligned text with empty cells, or with blanks inside its text."""
        if not row.text or not row.cells or self._layout.is_comment(row):
            return None
        shape, cells = self._layout.shape, row.cells
        readings = [place(row.text, self._spans) if self._spans else None]
        extra = len(cells) - len(shape)
        if extra > 0 and shape.count(Look.WORD) == 1:
            n = shape.index(Look.WORD)
            text = " ".join(cells[n : n + extra + 1])
            if look_of(cells[n]) is Look.WORD:
                readings.append([*cells[:n], text, *cells[n + extra + 1 :]])
        if extra > 0 and shape[-1] is not Look.WORD and look_of(cells[len(shape)]) is Look.WORD:
            readings.append(cells[: len(shape)])  # a remark after the last value
        if extra < 0:  # in fields of a fixed width, a minus sign may take the only blank
            parted = re.sub(r"(?<=\d)(?=-\d*\.\d)", " ", row.text).split()
            readings.insert(0, parted if len(parted) == len(shape) else None)
        for reading in filter(None, readings):
            right, wrong = self._layout.agreement(Row(row.line, reading))
            if right and not wrong:
                return reading + [""] * (self.width - len(reading))
        return None

    def _judge(self, row: Row, block: Block, position: int) -> Verdict:
        layout = self._layout
        filled = tuple(filter(None, row.cells))
        if not filled:
            is_row = len(row.cells) >= self._columns
            if self._columns == 1:  # an empty line is then an empty cell, unless it ends the file
                is_row = pc.any(pc.not_equal(block.columns[0][position:], "")).as_py()
            return Verdict.DATA if is_row and self._keep_empty_rows else Verdict.BLANK
        if (
            filled in self._above
            or layout.is_comment(row)
            or is_summary(block, position, layout.shape, self._levels)
        ):
            return Verdict.NOTE
        if re.fullmatch(r"[-=_*+`:]{3,}", "".join(filled)) and len(filled) < self._columns:
            return Verdict.BLANK
        right, wrong = layout.agreement(row)
        has_values = any(look in VALUES for look in layout.shape)
        if row.filled_width > self._columns or len(row.cells) < self._columns:
            is_wordy = has_values and wrong >= right and re.search(r"[^\W\d]{2}", " ".join(filled))
            if is_wordy and (not right or len(filled) <= self._columns):
                return Verdict.NOTE
            absent = layout.shape[len(row.cells) : self._columns]
            lacks_values = any(look in VALUES for look in absent)
            is_whole = len(row.cells) < self._columns and (self._trims_rows or not lacks_values)
            return Verdict.DATA if is_whole and not wrong else Verdict.DAMAGED
        if has_values and not right and 2 * len(filled) <= self._columns:
            is_sentence = len(filled) == 1 and re.search(r": |\w \w+ \w", filled[0])
            return Verdict.NOTE if wrong or is_sentence else Verdict.DATA
        return Verdict.DATA

    def _starts_table(self, block: Block, position: int) -> bool:
        """Whether a row is a different header, with rows of its own."""
        row = block.row(position)
        names = tuple(filter(None, row.cells))
        if len(set(names)) < max(2, len(names)) or names in self._above or row.is_comment:
            return False
        earlier = (block.row(n) for n in range(max(0, position - 2), position))
        is_apart = any(not any(above.cells) for above in earlier)
        is_counting = names == tuple(str(n + 1) for n in range(max(len(names), 4)))
        if is_apart and is_counting and not row.cells[0]:  # the columns of a plate
            return True
        if position + 1 == len(block.lines) or any(look_of(n) is not Look.WORD for n in names):
            return False
        below = block.row(position + 1)
        has_width = below.filled_width <= row.filled_width <= len(below.cells)
        if not has_width or not any(look_of(cell) in VALUES for cell in below.cells):
            return False
        if self._layout.agreement(row)[1] < 2 and not self._names.intersection(names):
            return False
        if is_apart:
            return True
        if self._names.intersection(names):
            raise SrtoolError(f"the columns change on line {row.line}; split the file there")
        return False
