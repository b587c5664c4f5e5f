"""The fitted curve and its bands, on rows made up around a typical one."""

from typing import Any

import numpy as np
import pandas as pd

from srtool.columns import UNSEEN, encode
from srtool.errors import SrtoolError
from srtool.formula.expression import Input
from srtool.formula.formula import Formula
from srtool.interpret.contrasts import QUANTILES, cells, typical_value
from srtool.interpret.intervals import limits
from srtool.interpret.responses import positions_along
from srtool.interpret.sample import Sample
from srtool.model.bands import curve_band

CONFIDENCE, PREDICTION = 0.95, 0.9
MOST_LINES, FEW_VALUES = 24, 6


def group_of(sample: Sample) -> int | None:
    """The input whose groups have curves of their own: by their constants, or by an offset."""
    if sample.fitted_by is not None:
        return sample.fitted_by
    offsets = sample.model.formula.offsets
    return max(offsets, key=lambda offset: float(np.std(offset.values))).index if offsets else None


def curve(sample: Sample, frame: pd.DataFrame, along: int, second: int | None) -> pd.DataFrame:
    """The prediction along one input, on a `line` for each of a few values of a second.

    `lower` and `upper` hold 90% of new rows, and `confidence_lower` and `confidence_upper` hold the
    curve itself with 95% confidence. A band that cannot be given is NaN.
    """
    model = sample.model
    if model.columns[along].kind == "category" or sample.has_softmax:
        raise SrtoolError("a curve needs a numeric input, and at most two classes")
    positions = positions_along(sample, along)
    lines = np.full(1, np.nan) if second is None else _lines(sample, second)
    table = pd.DataFrame(
        {"line": lines.repeat(len(positions)), "position": np.tile(positions, len(lines))}
    )
    moved = {along: table["position"].to_numpy(), second: table["line"].to_numpy()}
    terms = model.formula.term_inputs
    # A group keeps its own values of the other inputs, such as a subject's weight.
    is_group = second is not None and second == group_of(sample)
    own = [sample.take(sample.x[:, second] == line) if is_group else sample for line in lines]

    def typical(index: int) -> Any:
        # No one group is typical, but a new one is.
        if index == group_of(sample) and (index == sample.fitted_by or index not in terms):
            return UNSEEN if model.columns[index].kind == "category" else np.nan
        values = {rows: typical_value(model.columns[index], rows.x[:, index]) for rows in set(own)}
        return np.repeat([values[rows] for rows in own], len(positions))

    rows = pd.DataFrame(
        {
            column.name: cells(column, moved[index] if index in moved else typical(index))
            for index, column in enumerate(model.columns)
            if column.source is None
        }
    )
    if model.denominator not in rows.columns and model.denominator is not None:
        rows[model.denominator] = np.median(model.denominators(frame)[sample.rows])
    table["prediction"] = model.expected(rows)
    table["lower"], table["upper"] = limits(model, rows, PREDICTION) or (np.nan, np.nan)
    table["confidence_lower"], table["confidence_upper"] = _confidence(sample, rows)
    return table


def _lines(sample: Sample, index: int) -> np.ndarray:
    """The commonest levels, all of a few values, or a low, a middle and a high one."""
    values, counts = np.unique(sample.x[np.isfinite(sample.x[:, index]), index], return_counts=True)
    if sample.model.columns[index].kind == "category" or index == group_of(sample):
        return np.sort(values[np.argsort(-counts * (values >= 0), kind="stable")[:MOST_LINES]])
    if len(values) <= FEW_VALUES:
        return values
    return np.unique(np.quantile(sample.x[:, index], QUANTILES, method="nearest"))


def _confidence(sample: Sample, rows: pd.DataFrame) -> tuple[Any, Any]:
    """By the delta method on the link's scale, so that the band holds only possible values."""
    model, formula = sample.model, sample.model.formula
    x = encode(rows, model.columns, formula.inputs)
    if model.estimates and model.estimates.scatter:
        return curve_band(model.estimates, x, CONFIDENCE)
    if sample.wald is None:
        return np.nan, np.nan
    margin = sample.wald.margins(lambda changed: changed.evaluate(x, changed.body), CONFIDENCE)
    body = formula.evaluate(x, formula.body)
    mean = Formula(formula.wrap(Input(0)), formula.constants)
    return mean.evaluate((body - margin)[:, None]), mean.evaluate((body + margin)[:, None])
