"""Text cut into cells, at a delimiter or at runs of blanks."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from srtool.errors import SrtoolError
from srtool.table.cells.rows import Block, Row
from srtool.table.conventions import Conventions
from srtool.table.formats.dialect import sniff_delimiter, split_aligned
from srtool.table.formats.source import count_lines, detect_encoding
from srtool.table.options import ALIGNED, DELIMITERS, ReadOptions

BLOCK_CHARACTERS = 4_000_000
_BLOCK_LINES = 200_000
_HEAD_CHARACTERS = 400_000


class TextGrid:
    def __init__(self, stream: IO[bytes], options: ReadOptions, saved: Conventions) -> None:
        self._stream = stream
        self.row_count = count_lines(stream)
        fallback = ReadOptions(encoding=saved.encoding).encoding
        self._encoding = options.encoding or detect_encoding(stream, fallback)
        if not self._encoding.lower().startswith("utf"):
            saved.encoding = options.encoding or saved.encoding
        lines = self._first_lines(1000 + (options.header_row or 0))
        if len(re.findall(r"[\x01-\x08\x0e-\x19]", "".join(lines)[:2000])) > 20:
            raise SrtoolError("this is not a text table, a workbook or a Parquet file")
        if re.match(r'\s*(<[?!a-zA-Z][^,;\t]*>|\[?\s*\{\s*"|%PDF)', "".join(lines[:5])):
            raise SrtoolError("this is markup, JSON or PDF, not a table; save it as CSV")
        start = max((options.header_row or 1) - 1, 0)
        unusual = saved.delimiter if saved.delimiter not in DELIMITERS.values() else None
        self.delimiter: str | None = options.delimiter or sniff_delimiter(lines[start:], unusual)
        named = {mark: name for name, mark in DELIMITERS.items()}
        self.description = f"{named.get(self.delimiter, repr(self.delimiter))}-separated"
        if not options.encoding and not self._encoding.startswith("utf"):
            self.description += f", as {self._encoding} text (see --encoding)"

    def head(self, lines: int) -> list[Row]:
        first = self._first_lines(lines)
        with self._text() as text:
            return list(self._rows(first, islice(_lines(text), len(first), None), 1))

    def blocks(self, first_line: int, width: int) -> Iterator[Block]:
        with self._text() as text:
            line = 1 + sum(1 for _ in islice(text, first_line - 1))
            while chunk := _tidy(text.read(BLOCK_CHARACTERS) + text.readline()):
                block = self._regular_block(chunk, line, width)
                if block is not None:
                    yield block
                    line += len(block.lines)
                    continue
                rows = self._rows(io.StringIO(chunk).readlines(), _lines(text), line)
                while some := list(islice(rows, min(_BLOCK_LINES, BLOCK_CHARACTERS // width))):
                    yield Block.of_rows(some, width)
                line = self._next_line

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        self._stream.seek(0)
        text = io.TextIOWrapper(self._stream, self._encoding)
        try:
            yield text
        except UnicodeError:
            raise SrtoolError(f"this is not {self._encoding} text; give its --encoding") from None
        finally:
            if not self._stream.closed:
                text.detach()

    def _first_lines(self, count: int) -> list[str]:
        lines: list[str] = []
        size = 0
        with self._text() as text:
            for line in islice(_lines(text), count):
                lines.append(line)
                size += len(line)
                if size > _HEAD_CHARACTERS * count / 1000 and len(lines) >= 12:
                    break
        return lines

    def _regular_block(self, chunk: str, line: int, width: int) -> Block | None:
        """The fast path, for a stretch in which every line is one row of the right width."""
        last_line = chunk[chunk.rfind("\n", 0, -1) + 1 :]
        spaced_quote = '"' in chunk and f'{self.delimiter} "' in chunk
        if self.delimiter == ALIGNED or spaced_quote or last_line.count('"') % 2:
            return None
        names = [str(n) for n in range(width)]
        data = chunk.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data) + 1
                ),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != chunk.count("\n") + (not chunk.endswith("\n")):
            return None
        columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
        return Block(columns, np.arange(line, line + len(table)))

    def _rows(self, lines: list[str], more: Iterable[str], first: int) -> Iterator[Row]:
        """The rows that start in `lines`. A quoted cell may run on into `more`."""
        self._next_line = first + len(lines)
        if self.delimiter == ALIGNED:
            for n, line in enumerate(lines):
                yield Row(first + n, split_aligned(line), line)
            return
        dialect: dict = {"delimiter": self.delimiter, "skipinitialspace": True}
        reader = csv.reader(chain(lines, more), **dialect)
        while (start := reader.line_num) < len(lines):
            try:
                cells = next(reader)
                spans_lines = reader.line_num > start + 1 or (cells and cells[-1].endswith("\n"))
                if spans_lines and reader.line_num <= len(lines):
                    # An open quote swallows the rows after it; only a strict reading notices.
                    next(csv.reader(lines[start : reader.line_num], strict=True, **dialect))
            except csv.Error:
                raise SrtoolError(
                    f"line {first + start} has a quote that is never closed, or a huge cell"
                ) from None
            yield Row(first + start, [cell.strip() for cell in cells])
        self._next_line = first + reader.line_num


def _lines(text: IO[str]) -> Iterator[str]:
    return map(_tidy, iter(text.readline, ""))


def _tidy(text: str) -> str:
    """Without byte-order marks, padding NULs and the end mark of DOS."""
    return text.replace("\ufeff", "").replace("\0", "").replace("\x1a", "")
