"""Rows with a cell far from all the others, such as a wind speed of 1,048."""

import numpy as np
import pandas as pd

from srtool.fitting.problem import Problem
from srtool.search import far_values
from srtool.table.names import counted

MOST_LISTED = 3


def stray_notice(problem: Problem, numbers: np.ndarray) -> str | None:
    """Point out the far-off inputs of rows that stayed in the fit, whose `numbers` are given."""
    columns = {
        column.name: values
        for column, values in zip(problem.columns, problem.x.T, strict=True)
        if column.kind == "number" and column.derived is None
    }
    cells = [
        f"row {numbers[row]:,} ({name!r} is {values[row]:.6g})"
        for name, values in columns.items()
        for row in np.flatnonzero(far_values(values))
    ]
    if not cells:
        return None
    more = f", and {len(cells) - MOST_LISTED:,} more" * (len(cells) > MOST_LISTED)
    return f"Far from the other rows, but kept: {', '.join(cells[:MOST_LISTED])}{more}."


def outlier_notice(kept: Problem, far: Problem, outliers: pd.DataFrame, target: str) -> str:
    """Name each row by its index, and by the cell that lies farthest from the kept rows.

    `far` and `outliers` are the same rows, encoded and as in the table.
    """
    names = [column.reads for column in kept.columns] + [target]
    low = np.append(kept.x.min(axis=0), kept.y.min())
    high = np.append(kept.x.max(axis=0), kept.y.max())
    shown = outliers.iloc[:MOST_LISTED]
    cells = np.column_stack([far.x, far.y])[:MOST_LISTED]
    beyond = np.maximum(low - cells, cells - high) / np.where(high > low, high - low, np.inf)
    described = []
    for number, distances in zip(shown.index, np.nan_to_num(beyond), strict=True):
        is_far = distances.max() > 0.25
        name = names[int(np.argmax(distances))] if is_far else target
        cell = shown.at[number, name]
        value = f"{cell:.6g}" if isinstance(cell, float | np.floating) else cell
        why = "" if is_far else ", far from its prediction"
        described.append(f"row {number:,} ({name!r} is {value}{why})")
    if more := len(outliers) - len(shown):
        described.append(f"and {more:,} more")
    count = counted(len(outliers), "outlier")
    return f"Left {count} out of the fit: {', '.join(described)}."
