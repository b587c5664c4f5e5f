"""The predictions beside the data."""

import numpy as np

from srtool.interpret.curves import CONFIDENCE, FEW_VALUES, PREDICTION
from srtool.interpret.explanation import Explanation
from srtool.interpret.responses import is_logarithmic
from srtool.interpret.sample import Sample
from srtool.report.names import Names
from srtool.report.plots.canvas import (
    COLOURS,
    DATA,
    FORMULA,
    INK,
    MOST_DOTS,
    RESIDUAL,
    Plot,
    extent,
)
from srtool.report.wording import number, score
from srtool.table.names import counted

DETAIL_ROWS, MOST_DETAIL_ROWS, DETAIL_TURNS = 150, 1500, 7


def curve(explanation: Explanation, name: str, second: str | None = None) -> Plot:
    """The data with the fitted curve and its bands, and a line for a few values of a second input.

    Each row has the colour of the line that it is nearest to in that input.
    """
    names, column = Names(explanation.model), explanation.column(name)
    table, rows = explanation.curve(name, second), _with_cell(explanation, name).at_most(MOST_DOTS)
    plot = Plot(names.title(column), names.outcome)
    plot.x.suit(values := rows.x[:, explanation.index_of(name)], column)
    lines = list(table.groupby("line", dropna=False))
    nearest, are_levels = np.zeros(len(rows)), True
    if second is not None:
        other = rows.x[:, explanation.index_of(second)]
        gaps = np.abs(other[:, None] - table["line"].unique())
        are_levels = explanation.column(second).kind == "category" or len(set(other)) <= len(lines)
        nearest = np.where(are_levels & (gaps.min(axis=1) > 0), -1, gaps.argmin(axis=1))
    if rows.y is not None:
        if _spans_decades(rows):
            plot.y.suit(np.r_[rows.y, rows.prediction])
        for place in np.unique(nearest).astype(int):
            own, colour = (
                nearest == place,
                COLOURS[place] if second and 0 <= place < len(COLOURS) else DATA,
            )
            label = None if second else "data"
            plot.dots(values[own], rows.y[own], colour, among=len(rows), label=label)
    for place, ((value, line), colour) in enumerate(zip(lines, COLOURS, strict=False)):
        x, label = (
            line["position"],
            _line_label(explanation, second, value) if second else "formula",
        )
        plot.line(x, line["prediction"], colour, 0.5 if len(line) > 500 else 1.8, label=label)
        # More bands than these would hide each other.
        is_middle = place == (len(lines) - 1) // 2
        if len(lines) <= FEW_VALUES:
            label = f"{CONFIDENCE:.0%} confidence" if is_middle else None
            ends = line["confidence_lower"], line["confidence_upper"]
            plot.band(x, *ends, colour, opacity=0.3, label=label)
        if len(lines) <= 2 or (is_middle and not are_levels):
            label = f"{PREDICTION:.0%} of new rows" if is_middle else None
            plot.band(x, line["lower"], line["upper"], colour, opacity=0.12, label=label)
    plot.summary = f"The fitted curve runs {extent(table['prediction'], names.unit)}."
    return plot


def by_group(explanation: Explanation, name: str, group: str) -> list[Plot]:
    """For each of the largest groups, its curve along one input over its rows, on common axes."""
    names, column = Names(explanation.model), explanation.column(name)
    table, rows = explanation.curve(name, group), _with_cell(explanation, name)
    values, codes = (rows.x[:, explanation.index_of(own)] for own in (name, group))
    heights = np.r_[table["prediction"], [] if rows.y is None else rows.y]
    found = []
    for code, line in table.groupby("line"):
        plot = Plot(names.title(column), names.outcome, height=400, width=520)
        plot.x.suit(values, column)
        plot.y.limits = plot.y.ends([heights])
        if rows.y is not None:
            own = np.flatnonzero(codes == code)[: MOST_DOTS // 10]
            plot.dots(values[own], rows.y[own], INK, among=10 * len(own))
        plot.band(line["position"], line["confidence_lower"], line["confidence_upper"], opacity=0.2)
        plot.line(line["position"], line["prediction"], label=_line_label(explanation, group, code))
        plot.summary = f"The curve runs {extent(line['prediction'], names.unit)}."
        found.append(plot)
    return found


def observed(explanation: Explanation) -> Plot:
    """Predicted against observed."""
    rows, label = explanation.sample.at_most(MOST_DOTS), Names(explanation.model).outcome
    plot, target = Plot(f"observed {label}", f"predicted {label}"), rows.prediction + rows.residual
    if _spans_decades(rows):
        for axis in (plot.x, plot.y):
            axis.suit(np.r_[target, rows.prediction])
    plot.dots(target, rows.prediction, FORMULA)
    ends = [target.min(), target.max()]
    plot.line(ends, ends, INK, 0.8)
    plot.summary = f"{counted(len(rows), 'row')}, with R² {score(explanation.sample.r2)}."
    return plot


def residuals(explanation: Explanation) -> Plot:
    """Observed less predicted, against predicted: in the family's own measure of the noise."""
    rows, model = explanation.sample.at_most(MOST_DOTS), explanation.model
    label, misses = "observed − predicted", rows.residual
    if not model.family.is_quadratic and np.ptp(model.family.variance(rows.prediction)):
        label = "Pearson residual"
        noise = np.sqrt(np.maximum(model.family.variance(rows.prediction), 1e-300))
        misses = misses / noise / (rows.sigma if model.denominator else 1)
    plot = Plot(f"predicted {Names(model).outcome}", label)
    if _spans_decades(rows):
        plot.x.suit(rows.prediction)
    plot.dots(rows.prediction, misses, RESIDUAL)
    plot.rule(y=0)
    plot.summary = f"The residuals run {extent(misses)}, half of them {_middle_half(misses)}."
    return plot


def record(explanation: Explanation, name: str) -> Plot:
    """The data and the predictions along the whole of one input."""
    rows, names = explanation.sample.at_most(MOST_DOTS), Names(explanation.model)
    column, positions = rows.axis(explanation.index_of(name))
    plot = Plot(names.title(column), names.outcome)
    plot.x.suit(positions, column)
    if rows.y is not None:
        plot.dots(positions, rows.y, label="data")
    plot.dots(positions, rows.prediction, FORMULA, label="formula")
    plot.summary = f"The predictions run {extent(rows.prediction, names.unit)}."
    return plot


def record_detail(explanation: Explanation, name: str) -> Plot:
    """An unbroken stretch near the middle of one input, with the 90% prediction interval."""
    sample, index, names = explanation.sample, explanation.index_of(name), Names(explanation.model)
    column, positions = sample.axis(index)
    order = np.argsort(positions, kind="stable")
    positions, count = positions[order], DETAIL_ROWS
    cycles = explanation.cycles
    periods = cycles["period"][(cycles["input"] == name) & (cycles["repeats"] > 2 * DETAIL_TURNS)]
    if len(periods):
        reach = DETAIL_TURNS * periods.min() / 2
        count = max(count, int((np.abs(positions - np.median(positions)) < reach).sum()))
    count = len(sample) if len(sample) <= 2 * DETAIL_ROWS else count
    spans = positions[count - 1 :] - positions[: len(sample) - count + 1]
    starts = np.flatnonzero(spans <= 1.1 * np.quantile(spans, 0.25))
    start = starts[np.abs(starts - len(spans) / 2).argmin()]
    rows = sample.take(order[start : start + count]).at_most(MOST_DETAIL_ROWS)

    plot = Plot(names.title(column), names.outcome)
    plot.x.suit(positions := rows.axis(index)[1], column)
    if rows.y is not None:
        plot.dots(positions, rows.y, DATA, label="data", opacity=0.9, size=3)
    plot.line(positions, rows.prediction, size=1.3, label="formula")
    if limits := explanation.limits(rows, PREDICTION):
        plot.band(positions, *limits, label=f"{PREDICTION:.0%} of new rows")
    plot.summary = f"On {counted(len(rows), 'row')}, the formula runs {extent(rows.prediction)}."
    return plot


def _spans_decades(rows: Sample) -> bool:
    return rows.y is not None and rows.prediction.min() > 0 and is_logarithmic(rows.y)


def _with_cell(explanation: Explanation, name: str) -> Sample:
    """A row whose gap was filled has no place along the input."""
    sample = explanation.sample
    return sample.take(explanation.frame[name].notna().to_numpy()[sample.rows])


def _line_label(explanation: Explanation, name: str, value: float) -> str:
    own = Names(explanation.model)[name]
    if explanation.column(name).kind == "category":
        label = own.level(value)
        return f"{own.symbol} {label}" if label[:1].isdigit() else label
    return f"{own.symbol} {number(value, 6)}"


def _middle_half(values: np.ndarray) -> str:
    return extent(np.quantile(values, [0.25, 0.75]))
