"""Cells as CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA_START = r"^[=+\-@\t\r]"
_HARMLESS = r"^[-+]+$|^[-+][\d.,' ]+([eE][-+]?\d+)?%?$|^-(?i:inf)$"  # numbers and missing marks


def csv_lines(columns: Iterable[pa.Array]) -> bytes:
    """UTF-8 lines with commas. Missing cells are empty."""
    lines = pc.binary_join_element_wise(*map(_fields, columns), ",")
    return "\n".join([*lines.to_pylist(), ""]).encode()


def _fields(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    cells = column.cast(pa.string()).fill_null("")
    if not pa.types.is_string(column.type):
        return cells
    if pc.match_substring_regex(cells, r"[^\d.\-]|.-").true_count == 0:  # only plain numbers
        return cells
    # A spreadsheet would run such a cell; a leading apostrophe keeps it text.
    is_formula = pc.and_not(
        pc.match_substring_regex(cells, _FORMULA_START), pc.match_substring_regex(cells, _HARMLESS)
    )
    cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    # Semicolons and tabs are quoted too, since some spreadsheets split at them.
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, '[",;\t\r\n]'), quoted, cells)
