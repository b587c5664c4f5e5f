"""The predictions beside the data."""

import numpy as np

from srtool.interpret.explanation import Explanation
from srtool.report.plots.canvas import (
    DATA,
    FORMULA,
    INK,
    MOST_DOTS,
    RESIDUAL,
    Plot,
    along,
    input_label,
    target_label,
)

DETAIL_ROWS, MOST_DETAIL_ROWS, DETAIL_TURNS = 150, 1500, 7
INTERVAL_LEVEL = 0.9


def observed(explanation: Explanation) -> Plot:
    """Predicted against observed."""
    rows, label = explanation.sample.at_most(MOST_DOTS), target_label(explanation.model)
    plot, target = Plot(f"observed {label}", f"predicted {label}"), rows.prediction + rows.residual
    plot.dots(target, rows.prediction, FORMULA)
    ends = [target.min(), target.max()]
    plot.panel.plot(ends, ends, color=INK, lw=0.8)
    return plot


def residuals(explanation: Explanation) -> Plot:
    """Observed less predicted, against predicted."""
    rows = explanation.sample.at_most(MOST_DOTS)
    plot = Plot(f"predicted {target_label(explanation.model)}", "observed − predicted")
    plot.dots(rows.prediction, rows.residual, RESIDUAL)
    plot.panel.axhline(0, color=INK, lw=0.8)
    return plot


def record(explanation: Explanation, name: str) -> Plot:
    """The data and the predictions along the whole of one input."""
    rows = explanation.sample.at_most(MOST_DOTS)
    column, positions = rows.axis(explanation.index_of(name))
    plot = Plot(input_label(column), target_label(explanation.model))
    positions = along(plot.panel, column, positions)
    if rows.y is not None:
        plot.dots(positions, rows.y, label="data")
    plot.dots(positions, rows.prediction, FORMULA, label="formula")
    plot.key()
    return plot


def record_detail(explanation: Explanation, name: str) -> Plot:
    """The rows in the middle of one input, with the 90% prediction interval if there is one."""
    sample, index = explanation.sample, explanation.index_of(name)
    column, positions = sample.axis(index)
    order, count = np.argsort(positions, kind="stable"), min(DETAIL_ROWS, len(sample))
    periods = explanation.cycles.query("input == @name and repeats > 2 * @DETAIL_TURNS")["period"]
    if len(periods):
        reach = DETAIL_TURNS * periods.iloc[0] / 2
        count = max(
            count, int((np.abs(positions - positions[order[len(order) // 2]]) < reach).sum())
        )
    start = (len(order) - count) // 2
    rows = sample.take(order[start : start + count]).at_most(MOST_DETAIL_ROWS)

    plot = Plot(input_label(column), target_label(explanation.model))
    positions = along(plot.panel, column, rows.axis(index)[1])
    if rows.y is not None:
        plot.dots(positions, rows.y, DATA, label="data", alpha=0.9, ms=3)
    plot.panel.plot(positions, rows.prediction, color=FORMULA, lw=1.3, label="formula")
    if (reaches := explanation.half_widths(rows, INTERVAL_LEVEL)) is not None:
        band = rows.prediction - reaches, rows.prediction + reaches
        label = f"{INTERVAL_LEVEL:.0%} interval"
        plot.panel.fill_between(positions, *band, color=FORMULA, alpha=0.13, lw=0, label=label)
    plot.key()
    return plot
