"""How much each constituent and each input adds to the prediction.

Two kinds of interval are kept apart. The *spread* of a constituent is the range of its output over
the rows, and does not shrink with more data. The *uncertainty* of a figure comes from that of the
constants, and does. Under a link, constituents add up on its scale: to log odds, or to a logarithm.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from srtool.formula.expression import inputs_of
from srtool.formula.formula import Formula
from srtool.formula.printing.text import node_text
from srtool.interpret.sample import FEW_ROWS, MOST_ROWS, Sample, deviation
from srtool.model.model import Model
from srtool.model.terms import inner_sum, is_inside

LEVELS = (0.5, 0.8, 0.95)
FIGURES = ("effect", "share", "mean", "percent")
# A percentage of the mean prediction needs a mean of at least this many standard deviations.
LEAST_MEAN = 0.5


def contributions(sample: Sample) -> pd.DataFrame:
    """One row a constituent, numbered from 1 in the formula's order.

    `effect` is the standard deviation of its output and `mean` its mean, in the target's units.
    `share` is its covariance with the prediction over the prediction's variance: the shares sum to
    1. `percent` is its mean as a percentage of the mean prediction, or NaN where that is near
    zero. Each has a standard error in `<figure>_error`, on the rows of the fit.
    """
    formula, columns = sample.model.formula, sample.model.columns
    figures = _figures(formula, sample)
    errors = np.full_like(figures, np.nan)
    if sample.wald and len(figures):
        some = sample.at_most(FEW_ROWS)
        errors = sample.wald.errors(lambda changed: _figures(changed, some))
    if not has_percentages(sample):
        figures[:, -1] = errors[:, -1] = np.nan
    parts = sample.constituents.values()
    return pd.DataFrame(
        {
            "text": [node_text(formula, part, columns) for part in parts],
            "inputs": [[columns[i].name for i in sorted(inputs_of(part))] for part in parts],
            **dict(zip(FIGURES, figures.T, strict=True)),
            **{f"{name}_error": error for name, error in zip(FIGURES, errors.T, strict=True)},
        },
        index=pd.RangeIndex(1, len(parts) + 1, name="constituent"),
    )


def adds_up_to_target(model: Model) -> bool:
    return model.family.estimates_target and not (model.formula.link or is_inside(model.formula))


def has_percentages(sample: Sample) -> bool:
    if not adds_up_to_target(sample.model) or sample.has_softmax:
        return False
    mean = np.average(sample.prediction, weights=sample.counts)
    return bool(abs(mean) > LEAST_MEAN * deviation(sample.prediction, sample.counts))


def spreads(sample: Sample, levels: Sequence[float] = LEVELS) -> pd.DataFrame:
    """The central range that holds each constituent's output on a share `level` of the rows.

    `low` and `high` are in the target's units, and the others are percentages of the mean
    prediction.
    """
    sample = sample.at_most(MOST_ROWS)
    formula, rows = sample.model.formula, []
    percent = np.nan
    if has_percentages(sample):
        percent = 100 / np.average(sample.prediction, weights=sample.counts)
    tails = [((1 - level) / 2, (1 + level) / 2) for level in levels]
    for number, part in sample.constituents.items():
        output = formula.evaluate(sample.x, part)
        ends = np.quantile(output, tails, weights=sample.counts, method="inverted_cdf")
        for level, pair in zip(levels, ends, strict=True):
            rows.append((number, level, *pair, *np.sort(pair * percent)))
    names = ["constituent", "level", "low", "high", "percent_low", "percent_high"]
    return pd.DataFrame(rows, columns=names)


def confidence_intervals(
    sample: Sample, table: pd.DataFrame, levels: Sequence[float] = LEVELS
) -> pd.DataFrame:
    """The uncertainty of each figure in a `contributions` table, at each confidence level."""
    rows = []
    for level, reach in [(n, sample.wald.critical_value(n)) for n in levels] if sample.wald else []:
        for number, row in table.iterrows():
            for name in FIGURES:
                width = reach * row[f"{name}_error"]
                rows.append((number, name, level, row[name], row[name] - width, row[name] + width))
    return pd.DataFrame(rows, columns=["constituent", "figure", "level", "estimate", "low", "high"])


def _figures(formula: Formula, sample: Sample) -> np.ndarray:
    figures = np.empty((len(sample.constituents), len(FIGURES)))
    if not len(figures):
        return figures
    total, weights = (
        formula.evaluate(sample.x, inner_sum(formula)),
        sample.counts / sample.counts.sum(),
    )
    centre, spread = weights @ total, deviation(total, weights)
    with np.errstate(all="ignore"):
        standard = (total - centre) / spread
        for row, part in zip(figures, sample.constituents.values(), strict=True):
            output = formula.evaluate(sample.x, part)
            mean = weights @ output
            share = weights @ ((output - mean) * standard) / spread
            row[:] = deviation(output, weights), share, mean, 100 * mean / centre
    return figures
