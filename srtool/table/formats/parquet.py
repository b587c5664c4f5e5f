"""A Parquet file, in blocks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from srtool.errors import SrtoolError
from srtool.table import limits
from srtool.table.cells.rows import Block
from srtool.table.formats.typed import TypedTable, as_cells

_DELTA_TEXT = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}
_ROW_NUMBERS = re.compile(r"__index_level_\d+__")


def open_parquet(stream: IO[bytes]) -> TypedTable:
    with _refusing_damage():
        plain = pyarrow.parquet.ParquetFile(stream)
        facts, schema = plain.metadata, plain.schema_arrow
        groups = [facts.row_group(n) for n in range(facts.num_row_groups)]
        chunks = [group.column(n) for group in groups for n in range(facts.num_columns)]
        # As dictionaries, repeated texts can be measured before they take up memory. Text in a
        # delta encoding cannot be read so, and comes a few rows at a time.
        delta = {c.path_in_schema for c in chunks if _DELTA_TEXT.intersection(c.encodings)}
        others = list({chunk.path_in_schema for chunk in chunks} - delta)
        file = pyarrow.parquet.ParquetFile(stream, metadata=facts, read_dictionary=others)
        of_pandas = schema.pandas_metadata or {}
    stored = sum(group.total_byte_size for group in groups)
    limits.check_limit(facts.num_rows, limits.MAX_ROWS, "rows")
    limits.check_limit(stored, limits.MAX_BYTES, "bytes, unpacked")
    kept = [
        position
        for position, field in enumerate(schema)
        if not (_ROW_NUMBERS.fullmatch(field.name) and pa.types.is_integer(field.type))
    ]
    fields = [schema.field(position) for position in kept]
    by_name = {column.get("field_name"): column for column in of_pandas.get("columns", [])}
    described = [by_name.get(field.name, {}) for field in fields]
    kinds = [str(column.get("numpy_type")) for column in described]
    orders: dict[int, list[str]] = {
        n: []
        for n, (field, column) in enumerate(zip(fields, described, strict=True))
        if getattr(field.type, "ordered", False) or (column.get("metadata") or {}).get("ordered")
    }

    def blocks() -> Iterator[Block]:
        line, size, repeated = 1, 0, -stored
        rows = max(1000, 0 if delta else 1_000_000 // max(facts.num_columns, 1))
        with _refusing_damage():
            for batch in file.iter_batches(rows):
                batch.validate(full=True)
                repeated += sum(map(_repeated_bytes, batch.columns))
                limits.check_repeats(repeated)
                columns = list(map(_cells, batch.select(kept).columns, kinds))
                for n, levels in orders.items():
                    columns[n] = columns[n].cast(pa.string())
                    levels[:] = _levels(batch.column(kept[n]), levels)
                size += sum(column.nbytes for column in columns)
                limits.check_limit(size, limits.MAX_BYTES, "bytes, unpacked")
                yield Block(columns, np.arange(line, line + len(batch)))
                line += len(batch)

    units = {n: "s" for n, field in enumerate(fields) if pa.types.is_duration(field.type)}
    names, index = [field.name for field in fields], map(str, of_pandas.get("index_columns", []))
    return TypedTable("from Parquet", names, facts.num_rows, blocks(), orders, units, list(index))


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


def _cells(column: pa.Array, pandas_type: str) -> pa.Array:
    if period := re.fullmatch(r"period\[(.+)\]", pandas_type):  # stored as a count since 1970
        counts = getattr(column, "storage", column).fill_null(pd.NaT.value).to_numpy()
        column = pa.array(pd.PeriodIndex.from_ordinals(counts, freq=period[1]).to_timestamp())
    return as_cells(column)


def _levels(column: pa.Array, earlier: list[str]) -> list[str]:
    """Parquet keeps the order of texts only. Other levels are in the order of their values."""
    if pa.types.is_dictionary(column.type):
        return list(filter(None, dict.fromkeys(earlier + as_cells(column.dictionary).to_pylist())))
    values = pa.concat_arrays([pa.array(earlier, pa.string()).cast(column.type), column])
    return values.drop_null().unique().sort().cast(pa.string()).to_pylist()
