"""Spectra, and the shape of one cycle."""

import numpy as np

from srtool.columns import Column
from srtool.formula.printing.text import period_text
from srtool.interpret.explanation import Explanation
from srtool.report.names import Names
from srtool.report.plots.canvas import DATA, FORMULA, RESIDUAL, Plot, extent
from srtool.report.wording import joined, with_unit

BANDS = 250
LENGTHS_OF_TIME = {
    **{"1 s": 1 / 3600, "10 s": 1 / 360, "1 min": 1 / 60, "10 min": 1 / 6, "1 h": 1.0, "6 h": 6.0},
    **{"1 day": 24.0, "1 week": 168.0, "1 month": 730.5, "1 year": 8766.0, "10 years": 87_660.0},
    "100 years": 876_600.0,
}


def spectrum(explanation: Explanation, name: str) -> Plot:
    """The amplitudes of the data, the formula and the residual by period, with missed peaks."""
    table = explanation.spectrum(name)
    column, _ = explanation.sample.axis(explanation.index_of(name))
    low, high = table["period"].min(), table["period"].max()
    # A band shows its highest amplitude, so that no narrow peak is lost.
    bands = table.groupby((np.log(table["period"] / low) * BANDS // np.log(high / low)).to_numpy())
    periods, tops = bands["period"].mean(), bands.max().drop(columns="period")

    names = Names(explanation.model)
    plot = Plot(
        with_unit(f"period in {names[name].label}", None if column.origin else names[name].unit),
        with_unit("amplitude", names.unit),
    )
    top = tops.to_numpy().max() or 1.0
    floor = np.clip(np.quantile(tops.to_numpy(), 0.1) / 2, top / 3000, top / 20)
    plot.x.logarithmic = plot.y.logarithmic = True
    plot.x.limits, plot.y.limits = (low, high), (floor, 2 * top)
    if "data" in tops:
        plot.band(periods, floor / 2, tops["data"], DATA, opacity=0.4, label="data")
    plot.line(periods, tops["formula"], FORMULA, 0.9, label="formula")
    if "residual" in tops:
        plot.line(periods, tops["residual"], RESIDUAL, 0.7, label="residual")
    if len(missed := explanation.missed_peaks[explanation.missed_peaks["input"] == name]):
        plot.dots(missed["period"], 1.45 * missed["amplitude"], RESIDUAL, label="missed")
    if column.origin:
        lengths = [(hours, text) for text, hours in LENGTHS_OF_TIME.items() if low <= hours <= high]
        if len(lengths) < 2:
            lengths = [(hours, period_text(hours, column)) for hours in np.geomspace(low, high, 4)]
        plot.x.ticks = dict(lengths[:: 1 + (len(lengths) > 6)])
    highest = table.set_index("period").idxmax().items()
    peaks = (f"at {period_text(period, column)} in the {kind}" for kind, period in highest)
    plot.summary = f"The highest peak is {joined(peaks)}."
    return plot


def folded(explanation: Explanation, name: str, period: float) -> Plot:
    """The means of the data and of the formula at each phase of a period."""
    table, names = explanation.folded(name, period), Names(explanation.model)
    plot = phase_plot(names, explanation.column(name), period, f"mean {names.outcome}")
    plot.summary = f"The formula's mean runs {extent(table['formula'], names.unit)}."
    if "data" in table:
        plot.dots(table["phase"].to_numpy(), table["data"].to_numpy(), label="data")
    plot.line(table["phase"], table["formula"], label="formula")
    return plot


def phase_plot(names: Names, column: Column, period: float, y_label: str) -> Plot:
    """An empty plot whose x axis is an input modulo a period."""
    # A timestamp's origin is a midnight, so its phase in a day is the clock's time.
    if column.origin and abs(period - 24) < 1e-3:
        plot = Plot("time of day", y_label)
        plot.x.ticks = {hour: f"{hour:02}:00" for hour in range(0, 25, 6)}
    else:
        plot = Plot(
            f"phase of {period_text(period, column)} in {names[column.name].label}", y_label
        )
        plot.x.ticks = {period * n / 4: f"{25 * n}%" for n in range(5)}
    plot.x.limits = -0.02 * period, 1.02 * period
    return plot
