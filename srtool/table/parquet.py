"""A Parquet file, in blocks. Its names and types need no guessing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from srtool.errors import SrtoolError
from srtool.table import limits
from srtool.table.cells import Block


class ParquetTable:
    def __init__(self, stream: IO[bytes]) -> None:
        with _refusing_damage():
            self._file = pyarrow.parquet.ParquetFile(stream)
            self.names: list[str] = self._file.schema_arrow.names
            facts = self._file.metadata
            size = sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
        self.row_count: int = facts.num_rows
        limits.check_limit(self.row_count, limits.MAX_ROWS, "rows")
        limits.check_limit(size, limits.MAX_BYTES, "bytes, unpacked")

    def blocks(self) -> Iterator[Block]:
        line = size = 1
        with _refusing_damage():
            for batch in self._file.iter_batches(max(1000, 1_000_000 // len(self.names))):
                batch.validate(full=True)
                size += batch.nbytes
                limits.check_limit(size, limits.MAX_BYTES, "bytes, unpacked")
                yield Block(list(map(_cells, batch.columns)), np.arange(line, line + len(batch)))
                line += len(batch)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError):
        raise SrtoolError("the Parquet file is damaged or cut short") from None


def _cells(column: pa.Array) -> pa.Array:
    """Numbers stay numbers; all else goes the way of text, so that one set of rules holds."""
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return column
    if pa.types.is_decimal(kind):
        return column.cast(pa.float64())
    if pa.types.is_duration(kind):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    try:
        return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records and raw bytes
        return pa.repeat("", len(column))
