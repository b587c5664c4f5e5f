"""What the formats with names and types share. Their tables need no search for a layout."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srtool.errors import SrtoolError
from srtool.table.cells.rows import Block


@dataclass
class TypedTable:
    """`orders` (the levels of ordered categories) and `units` are by the column's position.

    `index` names the columns that were the index of a pandas frame.
    """

    description: str
    names: list[str]
    row_count: int
    blocks: Iterator[Block]
    orders: dict[int, list[str]] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)
    index: list[str] = field(default_factory=list)


def as_cells(column: pa.Array) -> pa.Array:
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
        if pa.types.is_timestamp(kind):
            raise SrtoolError(f"a column has the unknown time zone {kind.tz!r}") from None
        return pa.repeat("", len(column))
