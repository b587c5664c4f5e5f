"""An adjusted effect beside the crude one."""

import numpy as np

from srtool.model.effect import Effect
from srtool.report.plots.canvas import DATA, FORMULA, Plot


def adjusted_effect(effect: Effect, unit: str | None = None) -> Plot:
    """Each with its interval, and a line where there would be no effect."""
    is_ratio = effect.measure != "difference"
    plot = Plot(effect.measure + (f" ({unit})" if unit and not is_ratio else ""), height=330)
    plot.y.ticks, plot.y.limits = {1.0: "adjusted", 0.0: "crude"}, (-0.6, 1.6)
    plot.x.logarithmic = is_ratio
    for height, own, colour in ((1, effect, FORMULA), (0, effect.crude, DATA)):
        if np.isfinite([own.lower, own.upper]).all() and (own.lower > 0 or not is_ratio):
            plot.line([own.lower, own.upper], [height, height], colour, 2.5)
            plot.dots(own.value, height, colour, size=9, opacity=1.0)
    plot.line([float(is_ratio)] * 2, plot.y.limits, DATA, 0.8, dashed=True)
    plot.summary = f"Adjusted: {effect.text}. Crude: {effect.crude.text}."
    return plot
