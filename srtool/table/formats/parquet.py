"""A Parquet file, in blocks. Its names and types need no guessing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from srtool.errors import SrtoolError
from srtool.table import limits
from srtool.table.cells.rows import Block

_DELTA_TEXT = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
_ROW_NUMBERS = re.compile(r"__index_level_\d+__")


class ParquetTable:
    """`index` names the columns that were the index of a pandas frame.

    `orders` has the levels of each ordered category, by position. They come with the blocks.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        with _refusing_damage():
            facts = pyarrow.parquet.read_metadata(stream)
            groups = [facts.row_group(n) for n in range(facts.num_row_groups)]
            chunks = [group.column(n) for group in groups for n in range(facts.num_columns)]
            # As dictionaries, repeated texts can be measured before they take up memory. Text in
            # a delta encoding cannot be read so, and comes a few rows at a time.
            delta = {c.path_in_schema for c in chunks if _DELTA_TEXT.intersection(c.encodings)}
            others = list({chunk.path_in_schema for chunk in chunks} - delta)
            self._file = pyarrow.parquet.ParquetFile(stream, read_dictionary=others)
            self._batch_rows = max(1000, 0 if delta else 1_000_000 // max(facts.num_columns, 1))
            self._stored = sum(group.total_byte_size for group in groups)
            schema = self._file.schema_arrow
            self.index = list(map(str, (schema.pandas_metadata or {}).get("index_columns", [])))
        self._kept = [
            position
            for position, field in enumerate(schema)
            if not (_ROW_NUMBERS.fullmatch(field.name) and pa.types.is_integer(field.type))
        ]
        self.names: list[str] = [schema.field(position).name for position in self._kept]
        described = (schema.pandas_metadata or {}).get("columns", [])
        ordered = {
            c.get("field_name") for c in described if (c.get("metadata") or {}).get("ordered")
        }
        stored = pyarrow.parquet.ParquetFile(stream, metadata=facts).schema_arrow
        ordered |= {field.name for field in stored if getattr(field.type, "ordered", False)}
        self.orders: dict[int, list[str]] = {
            n: [] for n, name in enumerate(self.names) if name in ordered
        }
        self.row_count: int = facts.num_rows
        limits.check_limit(self.row_count, limits.MAX_ROWS, "rows")
        limits.check_limit(self._stored, limits.MAX_BYTES, "bytes, unpacked")

    def blocks(self) -> Iterator[Block]:
        line, size, repeated = 1, 0, -self._stored
        with _refusing_damage():
            for batch in self._file.iter_batches(self._batch_rows):
                batch.validate(full=True)
                repeated += sum(map(_repeated_bytes, batch.columns))
                limits.check_repeats(repeated)
                columns = [_cells(batch.column(position)) for position in self._kept]
                for n, levels in self.orders.items():
                    columns[n] = columns[n].cast(pa.string())
                    levels[:] = _levels(batch.column(self._kept[n]), levels)
                size += sum(column.nbytes for column in columns)
                limits.check_limit(size, limits.MAX_BYTES, "bytes, unpacked")
                yield Block(columns, np.arange(line, line + len(batch)))
                line += len(batch)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except SrtoolError:
        raise
    except (pa.ArrowException, OSError, ValueError):
        raise SrtoolError("the Parquet file is damaged or cut short") from None


def _repeated_bytes(column: pa.Array) -> int:
    if not pa.types.is_dictionary(column.type):
        return max(column.nbytes - limits.LONG_TEXT * len(column), 0)
    lengths = pc.binary_length(column.dictionary).to_numpy()
    uses = np.bincount(column.indices.drop_null().to_numpy(), minlength=len(lengths))
    return limits.repeated_bytes(lengths, uses)


def _levels(column: pa.Array, earlier: list[str]) -> list[str]:
    """Parquet keeps the order of texts only. Other levels are in the order of their values."""
    if pa.types.is_dictionary(column.type):
        return list(filter(None, dict.fromkeys(earlier + _cells(column.dictionary).to_pylist())))
    values = pa.concat_arrays([pa.array(earlier, pa.string()).cast(column.type), column])
    return values.drop_null().unique().sort().cast(pa.string()).to_pylist()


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
