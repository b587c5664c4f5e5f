"""The shape of the formula along one input, or along one cycle."""

import numpy as np
import pandas as pd

from srtool.formula.cycles import cycles
from srtool.interpret.sample import Sample

POSITIONS, POSITIONS_PER_TURN, MOST_POSITIONS = 200, 10, 4000
BACKGROUND_ROWS = 150
MOST_PHASES = MOST_DOSES = 24


def is_logarithmic(values: np.ndarray, blank: bool = False) -> bool:
    """Whether the values span decades, and crowd at the low end of a linear scale.

    The few doses of an experiment may have a `blank` among them: a dose of zero.
    """
    if blank and values.min() == 0 and 3 < len(doses := np.unique(values)) <= MOST_DOSES:
        values = doses[1:]
    return bool(0 < 30 * values.min() < values.max() and np.median(values) < values.max() / 5)


def turns_along(sample: Sample, index: int) -> float:
    """How often the formula's fastest cycle in an input comes round over the rows."""
    periods = [cycle.period for cycle in cycles(sample.model.formula) if cycle.input == index]
    return float(np.ptp(sample.x[:, index]) / min(periods, default=np.inf))


def positions_along(sample: Sample, index: int) -> np.ndarray:
    """Enough values over an input's range to draw the formula."""
    column, values = sample.model.columns[index], sample.x[:, index]
    if column.kind == "category" or len(pd.unique(values)) <= 2:
        return np.unique(values)
    count = int(np.clip(POSITIONS_PER_TURN * turns_along(sample, index), POSITIONS, MOST_POSITIONS))
    if not is_logarithmic(values, blank=True):
        return np.linspace(values.min(), values.max(), count)
    return np.union1d(values.min(), np.geomspace(values[values > 0].min(), values.max(), count))


def response(sample: Sample, index: int) -> pd.DataFrame:
    """The partial dependence. A category's `position` is the code of its level.

    Other inputs may change the curve's shape: `low` and `high` hold it for 90% of their values,
    with each curve moved to the same mean.
    """
    positions, others = positions_along(sample, index), sample.at_most(BACKGROUND_ROWS)
    x = np.tile(others.x, (len(positions), 1))
    x[:, index] = np.repeat(positions, len(others))
    outputs = np.ma.masked_invalid(sample.model.formula.evaluate(x).reshape(len(positions), -1))
    means = np.ma.filled(np.ma.average(outputs, axis=1, weights=others.counts), np.nan)
    shapes = (outputs - outputs.mean(axis=0) + np.nanmean(means)).filled(np.nan)
    low, high = np.quantile(shapes, [0.05, 0.95], axis=1).clip(outputs.min(), outputs.max())
    return pd.DataFrame({"position": positions, "prediction": means, "low": low, "high": high})


def partial_residuals(rows: Sample, values: np.ndarray, curve: pd.DataFrame) -> np.ndarray:
    """Where each row would lie if the other inputs were averaged out of it."""
    means = np.interp(values, curve["position"], curve["prediction"])
    if rows.model.formula.link == "exp":
        return means * (1 + rows.residual / rows.prediction)
    return (means + rows.residual).clip(*rows.model.family.support)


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
