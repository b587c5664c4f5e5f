"""A centile chart, and whether the rows fall between its lines as often as they should."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from srtool.columns import own_names
from srtool.interpret.bins import quantile_bins
from srtool.interpret.contrasts import cells, typical_value
from srtool.interpret.explanation import Explanation
from srtool.interpret.responses import positions_along
from srtool.report.names import Names
from srtool.report.plots.canvas import FORMULA, INK, MOST_DOTS, Plot, extent
from srtool.report.wording import joined

CENTILES = {"3rd": 0.03, "10th": 0.1, "25th": 0.25, "50th": 0.5}
CENTILES |= {"75th": 0.75, "90th": 0.9, "97th": 0.97}
MOST_CHARTS, PARTS = 4, 5


class Layout(NamedTuple):
    """The input to draw `along`, any whose few values get a chart `each`, and the `others`."""

    along: int
    each: int | None
    others: list[int]


def layout(explanation: Explanation) -> Layout | None:
    """None if the table lacks an input of the centiles, or none of them is a number."""
    model, x = explanation.model, explanation.sample.x
    if model.entry.centiles is None:
        return None
    used = [index for formula in model.entry.formulas for index in formula.term_inputs]
    read = own_names(model.columns, used)
    if not set(read) <= set(explanation.frame.columns):
        return None
    ranked = dict.fromkeys(n for n in (*explanation.influence.index, *read) if n in read)
    inputs = list(map(explanation.index_of, ranked))
    few = [index for index in inputs if len(np.unique(x[:, index])) <= MOST_CHARTS]
    numbers = [index for index in inputs if model.columns[index].kind != "category"]
    if not numbers:
        return None
    along = min(numbers, key=few.__contains__)
    each = next((index for index in few if index != along), None)
    return Layout(along, each, [index for index in inputs if index not in (along, each)])


def centile_charts(explanation: Explanation, plan: Layout) -> list[tuple[Plot, str]]:
    """With their captions. Rows are drawn only if the lines are their own centiles."""
    model, sample, names = explanation.model, explanation.sample, Names(explanation.model)
    column, found = model.columns[plan.along], []
    held = joined([names.label(model.columns[index].name) for index in plan.others])
    for value in [np.nan] if plan.each is None else np.unique(sample.x[:, plan.each]):
        rows, caption = sample, f"The {joined(CENTILES, 7)} centiles"
        if plan.each is not None:
            rows, own = sample.take(sample.x[:, plan.each] == value), model.columns[plan.each]
            caption += f", where {names.label(own.name)} is {_level(explanation, plan.each, value)}"
        positions = positions_along(rows, plan.along)
        grid = {
            c.name: cells(c, positions if i == plan.along else typical_value(c, rows.x[:, i]))
            for i, c in enumerate(model.columns)
            if c.source is None
        }
        lines = model.predict_quantiles(pd.DataFrame(grid), list(CENTILES.values()))
        plot = Plot(names.title(column), names.outcome)
        plot.x.suit(sample.x[:, plan.along], column)
        if rows.y is not None and not plan.others:
            some = rows.at_most(MOST_DOTS)
            plot.dots(some.x[:, plan.along], some.y)
        for line, level in zip(lines.T, CENTILES.values(), strict=True):
            is_outer = level in (0.03, 0.97)
            label = "3rd and 97th" if is_outer else "median" if level == 0.5 else None
            plot.line(
                positions, line, INK if is_outer else FORMULA, 1.8 if label else 0.8, label=label
            )
        plot.summary = f"The median runs {extent(lines[:, len(CENTILES) // 2], names.unit)}."
        found.append((plot, caption + f", at a typical {held}" * bool(held) + "."))
    return found


def z_scores(explanation: Explanation, plan: Layout) -> Plot:
    """Each row's z-score along the chart's input."""
    rows, column = explanation.sample.at_most(MOST_DOTS), explanation.model.columns[plan.along]
    scores = explanation.model.z_scores(explanation.frame.iloc[rows.rows])
    plot = Plot(Names(explanation.model).title(column), "z")
    plot.x.suit(rows.x[:, plan.along], column)
    plot.dots(rows.x[:, plan.along], scores)
    for level in (0.03, 0.5, 0.97):
        plot.rule(y=ndtri(level))
    plot.summary = f"The z-scores run {extent(scores)}."
    return plot


def centile_shares(explanation: Explanation, plan: Layout) -> pd.DataFrame:
    """In each fifth of the chart's input, the share of the rows beyond the outer centiles."""
    sample = explanation.sample
    scores = explanation.model.z_scores(explanation.frame.iloc[sample.rows])
    values, found = sample.x[:, plan.along], []
    for own in quantile_bins(values, sample.counts, PARTS):
        ends = (_level(explanation, plan.along, end) for end in np.quantile(values[own], [0, 1]))
        beyond = scores[own] < ndtri(0.03), scores[own] > ndtri(0.97)
        shares = np.average(beyond, axis=1, weights=sample.counts[own])
        found.append((" to ".join(dict.fromkeys(ends)), len(own), *shares))
    return pd.DataFrame(found, columns=["span", "rows", "below", "above"])


def _level(explanation: Explanation, index: int, value: float) -> str:
    column = explanation.model.columns[index]
    if column.kind == "category":
        return Names(explanation.model)[column.name].level(value)
    return (
        f"{pd.Timestamp(cells(column, value)):%Y-%m-%d}"
        if column.kind == "time"
        else f"{value:.4g}"
    )
