"""Rows with a cell far from all the others, such as a wind speed of 1,048."""

import numpy as np
import pandas as pd

from srtool.formula.formula import Formula
from srtool.search.problem import Problem
from srtool.table.encoding import encode
from srtool.table.names import counted

MOST_LISTED = 3
# How many widths of the range seen so far a cell may lie beyond it.
FARTHEST = 3.0


def far_beyond(known: Problem, x: np.ndarray, y: np.ndarray, formula: Formula) -> np.ndarray:
    """Which further rows lie far outside the known ones, and are not what the formula predicts."""
    numbers = [index for index in formula.inputs if known.columns[index].kind != "category"]
    cells = np.column_stack([x[:, numbers], y])
    seen = np.column_stack([known.x[:, numbers], known.y])
    low, high = seen.min(axis=0), seen.max(axis=0)
    reach = FARTHEST * (high - low)
    far = ((cells < low - reach) | (cells > high + reach)).any(axis=1)
    return far & ~(np.abs(formula.evaluate(x) - y) <= np.ptp(known.y))


def wild_notice(kept: Problem, wild: pd.DataFrame, target: str) -> str:
    """Name each row by its index, and by the cell that lies farthest from the kept rows."""
    names = [column.name for column in kept.columns] + [target]
    low = np.append(kept.x.min(axis=0), kept.y.min())
    high = np.append(kept.x.max(axis=0), kept.y.max())
    shown = wild.iloc[:MOST_LISTED]
    cells = np.column_stack([encode(shown, kept.columns), shown[target].to_numpy(dtype=float)])
    beyond = np.maximum(low - cells, cells - high) / np.where(high > low, high - low, np.inf)
    described = []
    for number, distances in zip(shown.index, np.nan_to_num(beyond), strict=True):
        name = names[int(np.argmax(distances))] if distances.max() > 0.25 else target
        cell = shown.at[number, name]
        value = f"{cell:.6g}" if isinstance(cell, float | np.floating) else cell
        described.append(f"row {number:,} ({name!r} is {value})")
    if more := len(wild) - len(shown):
        described.append(f"and {more:,} more")
    count = counted(len(wild), "wild row")
    return f"Left {count} out of the fit and its scores: {', '.join(described)}."
