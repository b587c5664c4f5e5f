"""A table of how far the interval reaches, for the page's script to interpolate in.

The intervals of a grouped fit, or of a typed formula on few rows, are not formulas: they come from
the constants' covariance and from the quantiles of distributions.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.interpret.contrasts import cells
from srtool.interpret.curves import PREDICTION
from srtool.model.model import Model

MOST_CELLS, MOST_KNOTS, FEWEST_KNOTS = 20_000, 161, 5
# How far the table goes beyond each end of the training range, as shares of it.
BEYOND = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0])


def reach_table(model: Model, columns: Sequence[Column]) -> dict[str, Any] | None:
    """The `knots` of each of the `inputs`, and on their grid each limit less the prediction.

    None if the model has no interval, or too many inputs for a grid.
    """
    numbers = sum(column.kind != "category" for column in columns)
    levels = prod(len(column.levels) + 1 for column in columns if column.kind == "category")
    count = min(int((MOST_CELLS / levels) ** (1 / max(numbers, 1))), MOST_KNOTS)
    if count < FEWEST_KNOTS:
        return None
    knots = [_knots(column, count) for column in columns]
    grid = (axis.ravel() for axis in np.meshgrid(*knots, indexing="ij"))
    rows = pd.DataFrame(
        {column.name: cells(column, values) for column, values in zip(columns, grid, strict=True)},
        index=range(prod(map(len, knots))),
    )
    try:
        limits = np.array(model.predict_interval(rows, PREDICTION))
    except SrtoolError:
        return None
    reaches = limits - model.expected(rows) * model.denominators(rows)
    return {
        "inputs": [column.name for column in columns],
        "knots": [values.tolist() for values in knots],
        "reaches": [[float(f"{reach:.4g}") for reach in side] for side in reaches],
    }


def _knots(column: Column, count: int) -> np.ndarray:
    """The level after the last is an unseen one."""
    if column.kind == "category":
        return np.arange(len(column.levels) + 1)
    low, high = column.low, column.high
    # Curves bend most near the low end, and all the more over decades.
    inside = low + (high - low) * np.linspace(0, 1, count) ** 2
    if 0 < 30 * low < high:
        inside = np.geomspace(low, high, count)
    beyond = (high - low) * BEYOND if count > 50 else np.empty(0)
    return np.unique(np.r_[low - beyond, inside, high + beyond])
