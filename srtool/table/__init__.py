"""A user's file becomes typed columns.

The steps, in order: `formats` cuts a file into cells, `layout` finds the table among them, and
`column_types` turns them into numbers and levels (with `cells`) and timestamps (with `times`).
`reader` joins the steps, and `selection` picks the target and the inputs.
"""

from srtool.censored import censoring
from srtool.table.cells.units import are_units
from srtool.table.code_evidence import without_codes
from srtool.table.names import find_column, match_column, respelled
from srtool.table.options import ReadOptions
from srtool.table.reader import Batch, Table, TableStream, load_table, read_table
from srtool.table.selection import Selection, find_target, select_columns
from srtool.table.several import load_tables
from srtool.table.times.daylight import summer_time_zone, with_daylight_saving

__all__ = [
    "Batch",
    "ReadOptions",
    "Selection",
    "Table",
    "TableStream",
    "are_units",
    "censoring",
    "find_column",
    "find_target",
    "load_table",
    "load_tables",
    "match_column",
    "read_table",
    "respelled",
    "select_columns",
    "summer_time_zone",
    "with_daylight_saving",
    "without_codes",
]
