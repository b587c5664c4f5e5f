"""Where rows differ from those that a formula was fitted to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from srtool.columns import UNSEEN, Column
from srtool.formula.formula import Formula


def row_flags(
    formula: Formula, columns: Sequence[Column], frame: pd.DataFrame, x: np.ndarray
) -> dict[tuple[str, str], np.ndarray]:
    """The rows that have each problem, by its name and its column's. `x` is `frame`, encoded."""
    flags: dict[tuple[str, str], np.ndarray] = {}
    in_terms = formula.term_inputs
    for index in formula.inputs:
        column, cells = columns[index], x[:, index]
        gaps = column.gaps(frame[column.reads]) if column.reads in frame else np.isnan(cells)
        found = {"missing": gaps}
        if index in in_terms and column.kind == "category":
            found["new level"] = (cells == UNSEEN) & ~gaps
        elif index in in_terms:
            found["out of range"] = (cells < column.low) | (cells > column.high)
        if keys := [key for o in formula.offsets if o.index == index for key in o.keys]:
            found["new group"] = ~np.isin(cells, keys) & ~gaps
        flags |= {(word, column.reads): rows for word, rows in found.items() if rows.any()}
    return flags
