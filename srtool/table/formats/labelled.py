"""The files of Stata, SPSS and SAS, which label their values and declare the missing ones."""

import re
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from srtool.columns import level_name
from srtool.errors import SrtoolError
from srtool.table import limits
from srtool.table.cells.rows import Block
from srtool.table.conventions import Conventions, saved_for
from srtool.table.formats.typed import TypedTable, as_cells

# How each kind of file starts, its program, and pyreadstat's function for it.
_FORMATS = [
    (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "Stata", "read_dta"),
    (rb"\$FL[23]", "SPSS", "read_sav"),
    (rb"\0{12}\xc2\xea\x81\x60", "SAS", "read_sas7bdat"),
    (rb"HEADER RECORD\*{7}LIB", "SAS", "read_xport"),
]


def labelled_format(start: bytes) -> tuple[str, str] | None:
    return next(((name, read) for magic, name, read in _FORMATS if re.match(magic, start)), None)


def open_labelled(stream: IO[bytes], program: str, function: str, saved: Conventions) -> TypedTable:
    """A column whose values all have labels is a category. One with a few stays numbers."""
    frame, facts = _read(stream, program, function)
    columns, orders = [], {}
    for position, (name, cells) in enumerate(frame.items()):
        labels: Mapping[Any, str] = facts.variable_value_labels.get(name, {})
        values = cells.dropna().unique() if labels else []
        is_labelled = all(value in labels for value in values)
        if labels and (saved_for(name, saved.kinds) or "text" * is_labelled) == "text":
            levels = {v: labels.get(v, "").strip() or level_name(v) for v in sorted(values)}
            cells, saved.kinds[name] = cells.map(levels).astype(object), "text"
            if facts.variable_measure.get(name) == "ordinal":
                orders[position] = list(dict.fromkeys(levels.values()))
        columns.append(as_cells(pa.array(cells, from_pandas=True)))
    blocks = [Block(columns, np.arange(1, len(frame) + 1))] if len(frame) else []
    return TypedTable(f"from {program}", list(frame), len(frame), iter(blocks), orders)


def _read(stream: IO[bytes], program: str, function: str) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    read = getattr(pyreadstat, function)
    try:
        facts = read(stream, metadataonly=True)[1]
        rows = facts.number_rows or 0  # some files do not say
        most = min(limits.MAX_ROWS, limits.MAX_CELLS // max(facts.number_columns, 1))
        limits.check_limit(rows, most, "rows of this width")
        stream.seek(0)
        return read(stream)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as e:
        raise SrtoolError(f"the {program} file cannot be read ({e})") from None
