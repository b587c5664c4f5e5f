"""One sheet of a spreadsheet workbook, as cells of text."""

import datetime
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import numpy as np
from python_calamine import (
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from srtool.errors import SrtoolError
from srtool.table import limits
from srtool.table.cells.numbers import AMBIGUOUS
from srtool.table.cells.rows import Block, Look, Row, look_of
from srtool.table.conventions import Conventions
from srtool.table.names import listed, match_column

_BLOCK_ROWS = 50_000
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si\b[^<>]*(?:/>|>.*?(?:</(?:\w+:)?si>|\Z))", re.S)
_USE_OF_TEXT = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")


class SheetGrid:
    delimiter: str | None = None

    def __init__(self, stream: IO[bytes], sheet: str | int | None, saved: Conventions) -> None:
        limits.check_limit(stream.seek(0, os.SEEK_END), limits.MAX_WORKBOOK_BYTES, "bytes")
        with _refusing_damage():
            if zipfile.is_zipfile(stream):
                _check_size(zipfile.ZipFile(stream))
            stream.seek(0)
            book = CalamineWorkbook.from_filelike(stream)
            if sheet is not None:
                saved.sheet = _find_sheet(book.sheet_names, sheet)
            name = saved.sheet if saved.sheet in book.sheet_names else _sheet_with_data(book)
            try:
                self._sheet = book.get_sheet_by_name(name, load_merged_cells=True)
                self._merged = self._sheet.merged_cell_ranges
            except MergedCellsNotSupported:
                self._sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                self._merged = []
        self.row_count = self._sheet.height
        self.description = f"from sheet {name!r}"
        if sheet is None and len(book.sheet_names) > 1:
            self.description += f" of {len(book.sheet_names)} (--sheet picks another)"

    def head(self, lines: int) -> list[Row]:
        return list(islice(_rows(self._sheet), lines))

    def blocks(self, first_line: int, width: int) -> Iterator[Block]:
        rows = self._unmerged(islice(_rows(self._sheet), first_line - 1, None))
        while some := list(islice(rows, _BLOCK_ROWS)):
            yield Block.of_rows(some, width)

    def _unmerged(self, rows: Iterator[Row]) -> Iterator[Row]:
        """A cell that is merged down its column belongs to each of those rows."""
        starting: dict[int, list[tuple[int, int]]] = {}
        margin = (self._sheet.start or (0, 0))[1]  # rows leave out the empty columns before it
        for (top, left), (bottom, right) in self._merged:
            if left == right:
                starting.setdefault(top + 1, []).append((left - margin, bottom + 1))
        held: dict[int, tuple[str, int]] = {}
        repeated = 0
        for row in rows:
            held = {n: (cell, last) for n, (cell, last) in held.items() if last >= row.line}
            for n, (cell, _) in held.items() if any(row.cells) else ():
                row.cells[n] = cell
            for n, last in starting.get(row.line, ()):
                if 0 <= n < len(row.cells):
                    held[n] = row.cells[n], last
                    sizes = np.array([[len(row.cells[n])], [last - row.line + 1]])
                    limits.check_repeats(repeated := repeated + limits.repeated_bytes(*sizes))
            yield row


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (SrtoolError, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # a panic in calamine's Rust code is not an Exception
        cause = " ".join(str(error).split())[:80]
        raise SrtoolError(f"this is not a workbook that can be read ({cause})") from None


def _check_size(archive: zipfile.ZipFile) -> None:
    """Calamine holds a sheet's whole rectangle, so one far-off cell can cost gigabytes.

    So can one long text, of which it makes a copy for every cell that has it.
    """
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_limit(unpacked, limits.MAX_WORKBOOK_BYTES, "bytes in a workbook, unpacked")
    stores = [name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")]
    texts = (m for name in stores[:1] for m in _SHARED_TEXT.finditer(archive.read(name)))
    lengths = np.fromiter((text.end() - text.start() for text in texts), int)
    uses = np.zeros_like(lengths)
    for name in archive.namelist():
        if not re.search(r"worksheets/[^/]+\.xml$", name):
            continue
        height = width = 0
        with archive.open(name) as sheet:
            while chunk := sheet.read(1 << 22):
                filled = re.findall(rb'c r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>', chunk)
                for letters in {letters for letters, _ in filled}:
                    number = sum((c - 64) * 26**n for n, c in enumerate(reversed(letters)))
                    width = max(width, number)
                height = max([height, *(int(row) for _, row in filled)])
                limits.check_limit(width * height, limits.MAX_WORKBOOK_CELLS, "cells in a sheet")
                used = np.array(_USE_OF_TEXT.findall(chunk), dtype=int)
                np.add.at(uses, used[used < len(uses)], 1)
                limits.check_repeats(limits.repeated_bytes(lengths, uses))


def _find_sheet(names: list[str], asked: str | int) -> str:
    if isinstance(asked, str) and (name := match_column(names, asked)) is not None:
        return name
    if str(asked) in map(str, range(1, len(names) + 1)):
        return names[int(asked) - 1]
    raise SrtoolError(f"there is no sheet {asked!r}; the sheets are {listed(names, 12)}")


def _sheet_with_data(book: CalamineWorkbook) -> str:
    """The first visible sheet, passing over covers and notes, which have few numbers."""
    numbers = {
        sheet.name: sum(
            look_of(cell) is Look.NUMBER
            for row in islice(
                _rows(book.get_sheet_by_name(sheet.name, load_merged_cells=False)), 100
            )
            for cell in row.cells
        )
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    }
    if not numbers:
        raise SrtoolError("the workbook has no visible sheet; name one with --sheet")
    enough = min(max(numbers.values()) / 4, 20)
    return next(name for name, count in numbers.items() if count >= enough)


def _rows(sheet: Any) -> Iterator[Row]:
    if sheet.start is None:
        return
    with _refusing_damage():
        for number, values in enumerate(sheet.iter_rows(), 1):
            yield Row(number, [_as_text(value) for value in values])


def _as_text(value: object) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A stored 1.234 must not be taken for 1234, whatever the sheet's text cells suggest.
        return text + "0" if re.search(AMBIGUOUS, text) else text
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        return f"{int(minutes // 60)}:{int(minutes % 60):02}:{seconds:06.3f}"
    return str(value).strip()
