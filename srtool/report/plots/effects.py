"""What each constituent and each input does to the prediction."""

import numpy as np
import pandas as pd

from srtool.errors import SrtoolError
from srtool.interpret.explanation import Explanation
from srtool.interpret.responses import is_logarithmic
from srtool.report.plots.canvas import (
    DATA,
    FORMULA,
    INK,
    MOST_DOTS,
    Plot,
    along,
    input_label,
    label_decades,
    plain,
    target_label,
)
from srtool.report.plots.cycles import phase_plot
from srtool.report.wording import with_unit

MOST_CONSTITUENTS, MOST_LEVELS = 20, 12
SHADES = ("#c3d7f0", "#7ba6dc", FORMULA)


def spreads(explanation: Explanation) -> Plot:
    """The ranges that hold each constituent's output on 50, 80 and 95% of the rows."""
    label = with_unit("output", explanation.model.target_unit)
    return _ranges(explanation, explanation.spreads(), "mean", label, "of rows")


def effects(explanation: Explanation) -> Plot:
    """Each constituent's effect, with its 50, 80 and 95% confidence intervals."""
    intervals = explanation.confidence_intervals().query("figure == 'effect'")
    label = with_unit("effect", explanation.model.target_unit)
    return _ranges(explanation, intervals, "effect", label, "confidence")


def response(explanation: Explanation, name: str) -> Plot:
    """The mean prediction along one input. Each dot is that curve plus a row's residual."""
    curve, column = explanation.response(name), explanation.column(name)
    rows = explanation.sample.at_most(MOST_DOTS // 2)
    positions, predictions = curve["position"].to_numpy(), curve["prediction"].to_numpy()
    values = rows.x[:, explanation.index_of(name)]
    if np.isnan(values).any():
        raise SrtoolError(f"{name!r} is not an input of the formula, and has missing cells")
    plot = Plot(input_label(column), target_label(explanation.model))
    heights = None if rows.y is None else np.interp(values, positions, predictions) + rows.residual
    if column.kind == "category":
        values = values + np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
        plot.panel.hlines(
            predictions, positions - 0.35, positions + 0.35, FORMULA, label="formula", zorder=3
        )
        shown = positions[:: -(-len(positions) // MOST_LEVELS)]
        levels = [plain([*column.levels, "unseen"][int(code)], 14) for code in shown]
        slant = {"rotation": 40, "ha": "right"} if sum(map(len, levels)) > 36 else {}
        plot.panel.set_xticks(shown, levels, minor=False, **slant)
    else:
        if column.kind == "number" and is_logarithmic(values):
            plot.panel.set_xscale("log")
            label_decades(plot.panel.xaxis, values.max() / values.min())
        values, positions = (along(plot.panel, column, a) for a in (values, positions))
        plot.panel.plot(positions, predictions, color=FORMULA, lw=1.8, label="formula", zorder=3)
        if (curve["high"] - curve["low"]).max() > 0.02 * np.ptp(predictions):
            low, high = curve["low"], curve["high"]
            plot.panel.fill_between(
                positions, low, high, label="range", color=FORMULA, alpha=0.2, lw=0, zorder=2.5
            )
    if heights is not None:
        plot.dots(values, heights, label="data")
    plot.key()
    return plot


def slopes(explanation: Explanation, name: str) -> Plot:
    """The formula's slope along one input beside the data's, folded if the data has a cycle."""
    found, column = explanation.comparison(name), explanation.column(name)
    positions = found.x[:, found.index]
    label = f"slope per {'hour' if column.origin else column.unit or 'unit'}"
    if found.period and np.ptp(positions) > 8 * found.period:
        # The period read from the data is a little off, which many turns would smear.
        fitted = explanation.cycles.query("input == @name")["period"]
        period = next((p for p in fitted if abs(p / found.period - 1) < 0.01), found.period)
        plot, positions = phase_plot(column, period, label), positions % period
    else:
        plot = Plot(input_label(column), label)
        if column.kind == "number" and len(positions) and is_logarithmic(positions):
            plot.panel.set_xscale("log")
            label_decades(plot.panel.xaxis, positions.max() / positions.min())
        positions = along(plot.panel, column, positions)
    if found.reason is None:
        plot.dots(positions, found.data, DATA, label="from the data alone", ms=3.6)
    plot.dots(positions, found.formula, FORMULA, label="formula", ms=3.2)
    plot.panel.axhline(0, color=INK, lw=0.8)
    plot.key()
    return plot


def _ranges(
    explanation: Explanation, ranges: pd.DataFrame, centre: str, label: str, meaning: str
) -> Plot:
    table = explanation.contributions.nlargest(MOST_CONSTITUENTS, "effect").sort_index()
    plot = Plot(label, height=1.2 + 0.3 * max(len(table), 2))
    axes, places = plot.panel, np.arange(len(table))
    axes.use_sticky_edges = False
    levels = sorted(set(ranges["level"]), reverse=True)
    for level, shade in zip(levels, SHADES, strict=False):
        part = ranges[ranges["level"] == level].set_index("constituent").loc[table.index]
        name = f"{level:.0%}" + f" {meaning}" * (level == levels[-1])
        axes.barh(places, part["high"] - part["low"], 0.5, part["low"], color=shade, label=name)
    axes.plot(table[centre], places, "o", ms=4.5, mfc="white", mec=INK, mew=0.8)
    axes.axvline(0, color=INK, lw=0.8)
    names = [
        plain(f"{', '.join(inputs)}", 18) + f"  ({n})" for n, inputs in table["inputs"].items()
    ]
    axes.set_yticks(places, names)
    axes.set_ylim(max(len(table), 1) - 0.4, -0.6)
    axes.grid(False, axis="y")
    if levels:
        plot.key()
    return plot
