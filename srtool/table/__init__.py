"""A user's file becomes typed columns.

The steps, in order: `source` opens the bytes, `delimited` and `workbook` cut them into cells,
`layout` and `header` find the table among them, `body` sets aside what is not data, and
`column_types` turns cells into numbers, timestamps and text. `reader` joins the steps, and
`selection` picks the target and the inputs.
"""

from srtool.censored import censoring
from srtool.table.daylight import with_daylight_saving
from srtool.table.names import find_column, match_column, respelled
from srtool.table.options import ReadOptions
from srtool.table.reader import Batch, Table, TableStream, load_table, read_table
from srtool.table.selection import Selection, select_columns
from srtool.table.several import load_tables

__all__ = [
    "Batch",
    "ReadOptions",
    "Selection",
    "Table",
    "TableStream",
    "censoring",
    "find_column",
    "load_table",
    "load_tables",
    "match_column",
    "read_table",
    "respelled",
    "select_columns",
    "with_daylight_saving",
]
