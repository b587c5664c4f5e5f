"""The model's prediction intervals on a sample's rows."""

import numpy as np
import pandas as pd

from srtool.errors import SrtoolError
from srtool.interpret.sample import Sample

LEVELS = (0.5, 0.8, 0.9, 0.95)
ROWS = 50_000


def half_widths(sample: Sample, frame: pd.DataFrame, level: float) -> np.ndarray | None:
    """How far each row's interval reaches to each side; None if the model cannot say."""
    try:
        lower, upper = sample.model.predict_interval(frame.iloc[sample.rows], level)
    except SrtoolError:
        return None
    return (upper - lower) / 2 if np.isfinite(upper).any() else None


def coverage(sample: Sample, frame: pd.DataFrame) -> pd.DataFrame:
    """The median half width, those that 5% and 95% of the rows stay below, and the share inside."""
    sample, rows = sample.at_most(ROWS), []
    for level in LEVELS:
        if (reach := half_widths(sample, frame, level)) is None:
            continue
        known = np.isfinite(reach)
        inside = np.nan
        if sample.y is not None:
            hits = np.abs(sample.residual) <= reach
            inside = np.average(hits[known], weights=sample.counts[known])
        rows.append((level, *np.quantile(reach[known], [0.5, 0.05, 0.95]), inside))
    return pd.DataFrame(rows, columns=["level", "half_width", "narrow", "wide", "covered"])
