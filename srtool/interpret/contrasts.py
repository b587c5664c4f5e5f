"""The values of an input between which its effect is given, in the terminal and in the report."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from srtool.columns import UNSEEN, Column
from srtool.formula.expression import Node
from srtool.formula.printing.digits import number_text, round_to
from srtool.formula.shorthands import HOURS_IN
from srtool.model.model import Model

# A low, a middle and a high value of an input.
QUANTILES = (0.1, 0.5, 0.9)
ROUNDING = 1e-7
# A ratio whose logarithm is nearer to 0 than this would print as 1.00.
_LEAST_SHOWN = 0.005


class Contrast(NamedTuple):
    """The outcome `after` less that `before`, over the `length` of the step between them."""

    before: float
    after: float
    length: float = 1.0
    is_slope: bool = False
    doubling: bool = False


@np.errstate(all="ignore")
def contrasts(
    model: Model, outcome: Node, index: int, observed: np.ndarray, others: np.ndarray
) -> list[Contrast]:
    """One slope, if that holds for all the input's `observed` values and on all the `others` rows.
    Otherwise each level against a reference, or a low and a high value against the median.
    """
    column, known = model.columns[index], observed[np.isfinite(observed)]
    if column.kind == "category":
        if not len(known := known[known != UNSEEN]):
            return []
        values, counts = np.unique(known, return_counts=True)
        # Papers on times to an event and on ordered outcomes measure from the first level.
        is_first = column.is_ordered or model.family.needs_intercept
        base = values[0 if is_first else counts.argmax()]
        return [Contrast(base, value) for value in values if value != base]
    if len(values := np.unique(known)) <= 2 and column.origin is None:
        return [Contrast(values[0], value) for value in values[1:]]
    probes = np.unique(np.quantile(values, np.linspace(0, 1, 9)))
    x = np.tile(others, (len(probes), 1))
    x[:, index] = probes.repeat(len(others))
    rises = np.diff(model.formula.evaluate(x, outcome).reshape(len(probes), -1), axis=0)
    for doubling, places in ((False, probes), (True, np.log2(probes))):
        slopes = rises / np.diff(places)[:, None]
        is_known = len(slopes) and np.isfinite(places).all()
        if is_known and np.ptp(slopes, axis=0).max() <= ROUNDING * np.abs(slopes).max():
            return [Contrast(probes[0], probes[-1], np.ptp(places), True, doubling)]
    low, middle, high = round_quantiles(known)
    ends = {low, high} - {middle} or {values[0], values[-1]} - {middle}
    return [Contrast(middle, end) for end in sorted(ends)]


def step(
    column: Column, unit: str | None, doubling: bool, log_ratio: float | None
) -> tuple[float, str]:
    """The size of step for which a slope is given, and its words. It is a rise of 1, unless that is
    beyond the input, or the slope is a `log_ratio` too slight to show.
    """
    span, size = column.high - column.low, 1.0
    if doubling:
        is_wide = column.high > 4 * column.low
        return (size, "each doubling") if is_wide else (math.log2(1.1), "each rise of 10%")
    if column.origin is not None:
        lengths = {"hours": 1.0, **HOURS_IN}
        fitting = (name for name, hours in lengths.items() if 3 * hours <= span)
        unit = max(fitting, key=lengths.__getitem__, default="seconds")
        return lengths[unit], f"each {unit[:-1]}"
    is_slight = log_ratio is not None and (abs(log_ratio) < _LEAST_SHOWN or span < 2)
    if span and (span < 1 or is_slight):
        size = 10.0 ** math.floor(math.log10(span / 2))
    unit = "percentage point" + "s" * (size != 1) if unit == "%" else unit
    return size, " ".join(filter(None, ["each rise of", number_text(round_to(size, 1)), unit]))


def typical_value(column: Column, values: np.ndarray) -> float:
    """An input's commonest level, or its median."""
    values = values[values >= 0] if column.kind == "category" else values[np.isfinite(values)]
    if not len(values):
        return column.low
    if column.kind == "category":
        return float(np.bincount(values.astype(int)).argmax())
    return float(np.quantile(values, 0.5, method="lower"))


def round_quantiles(values: np.ndarray) -> list[float]:
    """With no more digits than tell them apart, so that they are exact as they are printed."""
    found = np.quantile(values, QUANTILES, method="nearest").tolist()
    is_close = (found[2] - found[0] or np.inf) * np.array([0.02, 0.01, 0.02])
    return [
        next(r for n in range(2, 18) if abs((r := round_to(v, n)) - v) <= min(most, abs(v) / 20))
        for v, most in zip(found, is_close, strict=True)
    ]


def cells(column: Column, values: Any) -> Any:
    """Encoded values as a table would hold them."""
    if column.kind == "category":
        levels = np.array([*column.levels, "an unseen level"], dtype=object)
        return levels[np.asarray(values, dtype=int)]
    if column.origin is None:
        return values
    start = pd.Timestamp(column.origin).tz_localize(None).to_datetime64()
    return start + np.rint(column.on_wall_clock(values) * 3.6e9).astype("timedelta64[us]")


def value_text(column: Column, value: float) -> str:
    if column.kind == "time":
        return f"{pd.Timestamp(cells(column, value)):%Y-%m-%d %H:%M}"
    return str(cells(column, value)) if column.kind == "category" else number_text(float(value))
