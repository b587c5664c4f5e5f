"""The shape of the formula along one input, or along one cycle."""

import numpy as np
import pandas as pd

from srtool.formula.cycles import cycles
from srtool.interpret.sample import Sample

POSITIONS, POSITIONS_PER_TURN, MOST_POSITIONS = 300, 16, 6000
BACKGROUND_ROWS = 150
MOST_PHASES = 24


def is_logarithmic(values: np.ndarray) -> bool:
    """Whether the values span decades, and crowd at the low end of a linear scale."""
    return bool(0 < 30 * values.min() < values.max() and np.median(values) < values.max() / 5)


def response(sample: Sample, index: int) -> pd.DataFrame:
    """The partial dependence. A category's `position` is the code of its level.

    Other inputs may change the curve's shape: `low` and `high` hold it for 90% of their values,
    with each curve moved to the same mean.
    """
    formula, values = sample.model.formula, sample.x[:, index]
    if sample.model.columns[index].kind == "category":
        positions = np.unique(values)
    else:
        space = np.geomspace if is_logarithmic(values) else np.linspace
        turns = [np.ptp(values) / c.period for c in cycles(formula) if c.input == index]
        count = np.clip(POSITIONS_PER_TURN * max(turns, default=0), POSITIONS, MOST_POSITIONS)
        positions = space(values.min(), values.max(), int(count))
    others = sample.at_most(BACKGROUND_ROWS)
    x = np.tile(others.x, (len(positions), 1))
    x[:, index] = np.repeat(positions, len(others))
    outputs = np.ma.masked_invalid(formula.evaluate(x).reshape(len(positions), -1))
    means = np.ma.filled(np.ma.average(outputs, axis=1, weights=others.counts), np.nan)
    shapes = (outputs - outputs.mean(axis=0) + np.nanmean(means)).filled(np.nan)
    low, high = np.quantile(shapes, [0.05, 0.95], axis=1)
    return pd.DataFrame({"position": positions, "prediction": means, "low": low, "high": high})


def folded(sample: Sample, index: int, period: float) -> pd.DataFrame:
    """`phase` is the mean of the input modulo the period, in its encoded unit."""
    phase = sample.x[:, index] % period
    bins = int(np.clip(len(sample) // 8, 4, MOST_PHASES))
    # Regular readings lie on the bins' edges, where rounding must not split them.
    codes = (phase / period * bins + 1e-6).astype(int)
    series = {"phase": phase, "formula": sample.prediction}
    if sample.y is not None:
        series["data"] = sample.y
    totals = np.bincount(codes, sample.weights)
    filled = totals > 0
    return pd.DataFrame(
        {
            name: np.bincount(codes, sample.weights * values)[filled] / totals[filled]
            for name, values in series.items()
        }
    )
