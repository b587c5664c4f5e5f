"""What each constituent and each input does to the prediction."""

import numpy as np
import pandas as pd

from srtool.errors import SrtoolError
from srtool.interpret.explanation import Explanation
from srtool.interpret.responses import partial_residuals
from srtool.report.names import Names
from srtool.report.plots.canvas import COLOURS, DATA, FORMULA, INK, MOST_DOTS, Plot, extent, plain
from srtool.report.plots.cycles import phase_plot
from srtool.report.wording import number, with_unit

MOST_CONSTITUENTS, MOST_LEVELS = 20, 12
SHADES = ("#c3d7f0", "#7ba6dc", FORMULA)


def spreads(explanation: Explanation) -> Plot:
    """The ranges that hold each constituent's output on 50, 80 and 95% of the rows."""
    return _ranges(explanation, explanation.spreads(), "mean", "output", "of rows")


def effects(explanation: Explanation) -> Plot:
    """Each constituent's effect, with its 50, 80 and 95% confidence intervals."""
    intervals = explanation.confidence_intervals()
    intervals = intervals[intervals["figure"] == "effect"]
    return _ranges(explanation, intervals, "effect", "effect", "confidence")


def response(explanation: Explanation, name: str, raw: bool = False) -> Plot:
    """The mean prediction along one input, over the partial residuals or the `raw` data.

    A partial residual is that curve with a row's residual.
    """
    column, names = explanation.column(name), Names(explanation.model)
    rows = explanation.sample.at_most(MOST_DOTS // 2)
    values = rows.x[:, explanation.index_of(name)]
    if np.isnan(values).any():
        raise SrtoolError(f"{name!r} is not an input of the formula, and has missing cells")
    table = explanation.response(name)
    curves = [c for _, c in table.groupby("class", sort=False)] if rows.has_softmax else [table]
    lines = dict(zip(names.classes if rows.has_softmax else ["formula"], curves, strict=True))
    heights = None
    if rows.y is not None and not rows.model.classes and rows.model.family.estimates_target:
        heights = rows.y if raw else partial_residuals(rows, values, table)
    dots = "data" if raw else "partial residuals"
    if column.kind == "category":
        return _by_level(explanation, name, values, heights, dots, lines)
    plot = Plot(names.title(column), names.outcome)
    plot.x.suit(values, column)
    if heights is not None:
        if not explanation.model.family.is_quadratic:
            plot.y.suit(heights)
        plot.dots(values, heights, label=dots)
    for (label, curve), colour in zip(lines.items(), COLOURS, strict=False):
        plot.line(curve["position"], curve["prediction"], colour, label=label)
    varies = (table["high"] - table["low"]).max() > 0.02 * np.ptp(table["prediction"])
    if varies and not rows.has_softmax:
        plot.band(table["position"], table["low"], table["high"], label="range", opacity=0.2)
    first, last = curves[-1]["prediction"].iloc[[0, -1]]
    plot.summary = (
        f"It runs {extent(table['prediction'], names.unit)}, "
        f"starting at {number(first)} and ending at {number(last)}."
    )
    return plot


def slopes(explanation: Explanation, name: str) -> Plot:
    """The formula's slope along one input beside the data's, folded if the data has a cycle."""
    found, column = explanation.comparison(name), explanation.column(name)
    positions, names = found.x[:, found.index], Names(explanation.model)
    label = with_unit("slope", names.slope_unit(name))
    if found.period and np.ptp(positions) > 8 * found.period:
        # The period read from the data is a little off, which many turns would smear.
        fitted = explanation.cycles["period"][explanation.cycles["input"] == name]
        period = next((p for p in fitted if abs(p / found.period - 1) < 0.01), found.period)
        plot, positions = phase_plot(names, column, period, label), positions % period
    else:
        plot = Plot(names.title(column), label)
        plot.x.suit(positions, column)
    plot.summary = f"The formula's slope runs {extent(found.formula)}."
    if found.reason is None:
        plot.dots(positions, found.data, DATA, label="from the data alone", size=4.4)
        plot.summary += f" The data's runs {extent(found.data)}."
    plot.dots(positions, found.formula, FORMULA, label="formula", size=3)
    plot.rule(y=0)
    return plot


def _by_level(
    explanation: Explanation,
    name: str,
    values: np.ndarray,
    heights: np.ndarray | None,
    dots: str,
    curves: dict[str, pd.DataFrame],
) -> Plot:
    """A line of the plot for each level. Of many, those that differ most come first, and the rest
    share the last line.
    """
    names, index = Names(explanation.model), explanation.index_of(name)
    codes, counts = np.unique(explanation.sample.x[:, index], return_counts=True)
    means = np.column_stack([curve["prediction"] for curve in curves.values()])
    order = np.arange(len(codes))
    if len(codes) > MOST_LEVELS:
        gaps = np.abs(means - np.median(means, axis=0)).max(axis=1)
        order = np.lexsort((-counts, -(gaps / (gaps.max() or 1)).round(6)))
    lines = np.minimum(np.argsort(order), MOST_LEVELS - 1)
    labels = list(map(names[name].level, codes[order[:MOST_LEVELS]]))
    if len(codes) > MOST_LEVELS:
        labels[-1] = f"{len(codes) - MOST_LEVELS + 1:,} other levels"
    plot = _listing(names.outcome, names[name].label, labels)
    if heights is not None:
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
        plot.dots(heights, lines[np.searchsorted(codes, values)] + jitter, label=dots)
    for own, label, colour in zip(means.T, curves, COLOURS, strict=False):
        shown = np.bincount(lines, own * counts) / np.bincount(lines, counts)
        heads = np.arange(len(labels))[:, None] + [-0.38, 0.38, np.nan]
        plot.line(shown.repeat(3), heads.ravel(), colour, 2.2, label=label)
    listed = (f"{label}: {number(mean)}" for label, mean in zip(labels, shown, strict=True))
    plot.summary = "; ".join(listed) + "."
    return plot


def _ranges(
    explanation: Explanation, ranges: pd.DataFrame, centre: str, label: str, meaning: str
) -> Plot:
    table = explanation.contributions.nlargest(MOST_CONSTITUENTS, "effect").sort_index()
    names, lines = Names(explanation.model), np.arange(len(table))
    labels = [f"({n}) {names.several(inputs)}" for n, inputs in table["inputs"].items()]
    plot = _listing(with_unit(label, names.sum_unit), "", labels)
    levels = sorted(set(ranges["level"]), reverse=True)
    for level, shade in zip(levels, SHADES, strict=False):
        part = ranges[ranges["level"] == level].set_index("constituent").loc[table.index]
        ends = np.c_[part["low"], part["high"], np.full(len(part), np.nan)].ravel()
        key = f"{level:.0%}" + f" {meaning}" * (level == levels[-1])
        plot.line(ends, lines.repeat(3), shade, 10, label=key)
    plot.rule(x=0)
    for colour, size in ((INK, 5.5), ("white", 3.8)):
        plot.dots(table[centre], lines, colour, size=size, opacity=1, on_top=True)
    listed = (f"{text}: {number(value)}" for text, value in zip(labels, table[centre], strict=True))
    plot.summary = f"The {centre} of each constituent is {'; '.join(listed)}."
    return plot


def _listing(x_label: str, y_label: str, labels: list[str]) -> Plot:
    """An empty plot with a line for each label, from the top."""
    plot = Plot(x_label, y_label, height=220 + 48 * max(len(labels), 4))
    plot.y.ticks = dict(enumerate(map(plain, labels)))
    plot.y.limits = max(len(labels), 1) - 0.4, -0.6
    return plot
