"""The model's prediction intervals on a sample's rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from srtool.errors import SrtoolError
from srtool.interpret.sample import MANY_ROWS, Sample
from srtool.model.model import Model

LEVELS = (0.5, 0.8, 0.9, 0.95)


def limits(model: Model, rows: pd.DataFrame, level: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's interval on the formula's scale; None if the model cannot say.

    A class has none: its interval is for the risk, which no row shows. Nor does a censored row.
    """
    if model.labels or not model.family.estimates_target:
        return None
    try:
        lower, upper = model.predict_interval(rows, level)
    except SrtoolError:
        return None
    if not np.isfinite(upper).any():
        return None
    sizes = model.denominators(rows)
    return lower / sizes, upper / sizes


def coverage(sample: Sample, frame: pd.DataFrame, levels: Sequence[float] = LEVELS) -> pd.DataFrame:
    """The median half width, those that 5% and 95% of the rows stay below, the median reach
    `below` and `above` the prediction, and the share of the rows inside.
    """
    sample, rows = sample.at_most(MANY_ROWS), []
    cells = frame.iloc[sample.rows]
    for level in levels:
        if (found := limits(sample.model, cells, level)) is None:
            continue
        known = np.isfinite(found[1])
        lower, upper, some = found[0][known], found[1][known], sample.take(known)
        inside = np.nan
        if some.y is not None:
            inside = np.average((lower <= some.y) & (some.y <= upper), weights=some.counts)
        reaches = np.median([some.prediction - lower, upper - some.prediction], axis=1)
        rows.append((level, *np.quantile((upper - lower) / 2, [0.5, 0.05, 0.95]), *reaches, inside))
    names = ["level", "half_width", "narrow", "wide", "below", "above", "covered"]
    return pd.DataFrame(rows, columns=names)
