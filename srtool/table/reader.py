"""The one reader behind every command: a whole table, or a stream of batches."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.table import limits
from srtool.table.cells.rows import Block, Grid, Look
from srtool.table.code_evidence import without_codes
from srtool.table.column_types import Cells, ColumnTypes
from srtool.table.conventions import Conventions
from srtool.table.formats import epw
from srtool.table.formats.delimited import TextGrid
from srtool.table.formats.labelled import labelled_format, open_labelled
from srtool.table.formats.source import first_bytes, open_bytes, unpacked
from srtool.table.formats.typed import TypedTable
from srtool.table.layout.body import Body
from srtool.table.layout.header import read_header
from srtool.table.layout.shape import find_layout
from srtool.table.names import counted, distinct_names
from srtool.table.options import ReadOptions
from srtool.table.times.time_columns import order_notices

Source = str | os.PathLike[str]
_NO_OPTIONS = ReadOptions()


class Trained(Protocol):
    """A model, as far as reading a file for it goes."""

    @property
    def reading(self) -> dict[str, Any]: ...

    @property
    def columns(self) -> tuple[Column, ...]: ...


@dataclass
class Table:
    """Typed columns, with what was assumed to get them.

    A column of times of day, or a part of a date, stays beside the timestamp that it went into;
    `frame.attrs["joined"]` maps it to that timestamp's name.
    """

    frame: pd.DataFrame
    notices: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    conventions: dict[str, Any] = field(default_factory=dict)

    @property
    def group(self) -> str | None:
        """The column that says which file a row came from, if there were several."""
        return self.conventions.get("file_column")


@dataclass
class Batch:
    """Some rows, typed and as the file has them. A damaged row is all missing in `frame`."""

    frame: pd.DataFrame
    cells: dict[str, pa.Array]
    damaged: np.ndarray


def read_table(path: Source, *, model: Trained | None = None, **options: Any) -> pd.DataFrame:
    """Read a CSV, TSV, aligned text, Excel or Parquet file as numbers, timestamps and categories.

    The options are those of `ReadOptions`. With a `model`, the file is read as `srtool predict`
    would read it. Raises `SrtoolError` if the file is ambiguous.
    """
    known = () if model is None else (model.reading, model.columns)
    return load_table(path, ReadOptions(**options), *known).frame


def load_table(
    source: Source,
    options: ReadOptions = _NO_OPTIONS,
    conventions: dict[str, Any] | None = None,
    trained: Iterable[Column] = (),
    target_follows: bool = False,
) -> Table:
    """Read all of a file, or of standard input for "-": as for a model, given its two fields.

    If the `target_follows`, numbers that may be missing codes stay, for the fit to judge.
    """
    with _opened(source, options, conventions, trained, keep_empty_rows=False) as file:
        limits.check_limit(file.row_count * len(file.names), limits.MAX_CELLS, "cells")
        pieces: list[list[Cells]] = [[] for _ in file.names]
        for block in file.blocks:
            for column, piece in zip(pieces, file.types.with_numbers(block), strict=True):
                column.append(piece)
        if not pieces[0]:
            raise SrtoolError("there are no rows of data")
        columns = [_joined(pieces.pop(0)) for _ in file.names]
        has_totals = _ends_in_totals(columns)
        frame = file.frame([column[:-1] for column in columns] if has_totals else columns)
    size = f"{counted(len(frame), 'row')} of {counted(len(file.names), 'column')}"
    notices = [f"Read {size}, {file.description}.", *file.notices(), *order_notices(frame)]
    if has_totals:
        notices.append("Skipped the last row, which holds totals.")
    if not target_follows:
        frame, about_codes = without_codes(frame)
        notices += about_codes
    saved = file.types.conventions
    saved.codes |= frame.attrs["codes"]
    return Table(frame, notices, file.types.units, saved.to_json())


class TableStream:
    """A file in batches, so that memory does not grow with its length. Empty rows are kept.

    If only some columns are `needed`, a doubt about another one does not stop the reading.
    """

    def __init__(
        self,
        source: Source,
        options: ReadOptions = _NO_OPTIONS,
        conventions: dict[str, Any] | None = None,
        trained: Iterable[Column] = (),
        needed: Iterable[str] | None = None,
    ) -> None:
        self._opening = (source, options, conventions, trained)
        self._needed = needed
        self.notices: list[str] = []  # complete after the last batch

    def __iter__(self) -> Iterator[Batch]:
        with _opened(*self._opening, keep_empty_rows=True) as file:
            if self._needed is not None:
                file.types.need_only(self._needed)
            for block in file.blocks:
                frame = file.frame(file.types.with_numbers(block))
                cells = dict(zip(file.names, block.columns, strict=True))
                yield Batch(frame, cells, block.is_ragged)
            self.notices = file.notices()


class _File:
    """An open file whose table has been found."""

    def __init__(
        self,
        stream: IO[bytes],
        label: str,
        options: ReadOptions,
        saved: Conventions,
        keep_empty_rows: bool,
    ) -> None:
        self._label = label
        self._index: list[str] = []
        self._notices: list[str] = []
        self._body: Body | None = None
        # The readers of Parquet and of workbooks are imported only for such files.
        start = first_bytes(stream)
        if start.startswith(b"PAR1\x15"):
            from srtool.table.formats.parquet import open_parquet

            self._take(open_parquet(unpacked(stream, limits.MAX_BYTES)), options, saved)
            return
        if kind := labelled_format(start):
            table = open_labelled(unpacked(stream, limits.MAX_BYTES), *kind, saved)
            self._take(table, options, saved)
            return
        grid: Grid
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from srtool.table.formats.workbook import SheetGrid

            grid = SheetGrid(unpacked(stream, limits.MAX_WORKBOOK_BYTES), options.sheet, saved)
        else:
            grid = TextGrid(stream, options, saved)
        self._find_table(grid, options, saved, keep_empty_rows)

    def _take(self, table: TypedTable, options: ReadOptions, saved: Conventions) -> None:
        if options.names and len(options.names) != len(table.names):
            raise SrtoolError(f"--names needs {counted(len(table.names), 'name')}")
        self.names = distinct_names(options.names or [name.strip() for name in table.names])
        limits.check_limit(len(self.names), limits.MAX_COLUMNS, "columns")
        self.description, self.row_count = table.description, table.row_count
        self.blocks, self._index = table.blocks, table.index
        self.types = ColumnTypes(self.names, options, saved, None)
        self.types.orders = {self.names[n]: levels for n, levels in table.orders.items()}
        self.types.units = {self.names[n]: unit for n, unit in table.units.items()}

    def _find_table(
        self, grid: Grid, options: ReadOptions, saved: Conventions, keep_empty_rows: bool
    ) -> None:
        rows = grid.head(1000 + (options.header_row or saved.header_row or 0))
        there = [row.cells[: row.filled_width] for row in rows if row.line == saved.header_row]
        if options.header_row is None and there == [saved.header]:
            options = replace(options, header_row=saved.header_row)
        weather = None if options.header_row else epw.with_names(rows)
        layout = find_layout(weather or rows, epw.HEADER_LINE if weather else options.header_row)
        header = read_header(layout, options, saved)
        if options.header_row:
            saved.header_row, saved.header = options.header_row, header.written
        if options.names:
            saved.names, saved.header = header.names, header.written
        if weather:
            self._notices.append("This is an EPW file, with the format's names, units and codes.")
        elif layout.titles or header.skipped:
            top = header.line or layout.first_line
            below = "the header" if header.line else "the data"
            self._notices.append(f"Skipped {counted(top - 1, 'line')} above {below} on line {top}.")
        if not header.written and header.names != saved.names:
            self._notices.append(
                "Found no header, so the columns are numbered; --names names them."
            )
        if header.units:
            self._notices.append("Took the units from the line below the header.")
        # A table may stand to the right of an empty margin.
        margin = 0
        while header.written and not (header.written[margin] or options.names):
            if layout.shape[margin] is not Look.EMPTY:
                break
            margin += 1
        self.names = header.names[margin:]
        self.description, self.row_count = grid.description, grid.row_count
        levels = {level for column in saved.columns.values() for level in column.levels}
        self._body = Body(layout, len(header.names), keep_empty_rows, levels)
        blocks = self._body.clean(grid.blocks(layout.first_line, self._body.width))
        self.blocks = (Block(b.columns[margin:], b.lines, b.ragged) for b in blocks)
        self.types = ColumnTypes(self.names, options, saved, grid.delimiter)
        self.types.units.update(epw.UNITS if weather else header.units)
        self.types.lowest_codes = epw.LOWEST_CODES if weather else {}

    def frame(self, columns: list[Cells]) -> pd.DataFrame:
        frame = self.types.frame(columns)
        frame.attrs["index"] = self._index
        if (name := self.types.conventions.file_column) and name not in frame:
            frame[name] = self._label
        return frame

    def notices(self) -> list[str]:
        return self._notices + (self._body.notices() if self._body else []) + self.types.notices()


@contextmanager
def _opened(
    source: Source,
    options: ReadOptions,
    conventions: dict[str, Any] | None,
    trained: Iterable[Column],
    keep_empty_rows: bool,
) -> Iterator[_File]:
    """The open file. Errors in reading it say which file it is."""
    saved = Conventions.from_json(conventions, trained)
    name = "standard input" if source == "-" else os.fspath(source)
    try:
        with open_bytes(source) as stream:
            yield _File(stream, file_label(source), options, saved, keep_empty_rows)
    except SrtoolError as error:
        raise SrtoolError(f"{name}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise SrtoolError(f"{name}: {error.strerror}") from None


def file_label(source: Source) -> str:
    return Path(os.fspath(source).removesuffix(".gz")).stem


def _joined(pieces: list[Cells]) -> Cells:
    """One column. A numeric one may begin with blocks that were empty, and so still cells."""
    if all(isinstance(piece, pa.Array) for piece in pieces):
        return pa.concat_arrays(pieces)
    return np.concatenate(
        [p if isinstance(p, np.ndarray) else np.full(len(p), np.nan) for p in pieces]
    )


def _ends_in_totals(columns: list[Cells]) -> bool:
    """Whether the last row sums the others, whatever it is labelled."""
    numbers = [column for column in columns if isinstance(column, np.ndarray)]
    filled = [values for values in numbers if len(values) > 5 and np.nan_to_num(values[-1]) != 0]
    with np.errstate(over="ignore", invalid="ignore"):
        sums = [v for v in filled if np.isclose(np.nansum(v[:-1]), v[-1], rtol=1e-6, atol=0)]
    # Small counts, and a series that doubles, add up by chance.
    is_telling = any(len(np.unique(v)) > 5 and v[-1] != 2 * v[-2] for v in sums)
    return is_telling and len(sums) > len(filled) / 2
