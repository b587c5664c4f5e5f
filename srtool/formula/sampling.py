"""Rows that stand in for the training rows, which a model does not keep."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from srtool.columns import Column

SAMPLE_ROWS = 256


def sample_rows(
    columns: Sequence[Column], inputs: Sequence[int], rows: int = SAMPLE_ROWS
) -> np.ndarray:
    """Fixed rows that fill the inputs' training ranges, ends included."""
    x = np.zeros((rows, max(inputs, default=-1) + 1))
    for place, index in enumerate(inputs):
        column, (share, order) = columns[index], _lots(place, rows)
        cells = column.low * (1 - share) + column.high * share
        if column.kind == "category":
            cells = np.arange(float(rows)) % max(len(column.levels), 1)
        elif column.derived == "missing":
            cells = np.arange(float(rows)) % 2
        elif 0 < 100 * column.low < column.high:
            cells[::2] = column.low ** (1 - share[::2]) * column.high ** share[::2]
        x[:, index] = cells[order]
    return x


@lru_cache(maxsize=256)
def _lots(seed: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Rising shares of a range, and an order to put them in."""
    random = np.random.default_rng(seed)
    shares = np.linspace(-0.03, 1.03, rows) + random.uniform(-1, 1, rows) / rows
    return shares.clip(0, 1), random.permutation(rows)
