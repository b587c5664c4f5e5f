"""Whether a risk parts the rows by their survival, and whether its chances are right."""

import numpy as np

from srtool.errors import SrtoolError
from srtool.interpret.explanation import Explanation
from srtool.report.clinical import Judged, judged
from srtool.report.names import Names
from srtool.report.plots.canvas import COLOURS, FORMULA, INK, Plot
from srtool.report.wording import joined, number, percent


def risk_groups(explanation: Explanation, found: Judged | None = None) -> Plot:
    """Each risk group's Kaplan-Meier curve with its 95% limits, and its mean predicted curve."""
    found = found or _judged(explanation)
    plot, ends = Plot(Names(explanation.model).target.titled, "share with no event"), []
    for name, group, colour in zip(found.group_names, found.clinical.groups, COLOURS, strict=False):
        seen = group.observed
        steps = np.repeat(seen.x, 2)[1:]
        middle, lower, upper = (np.repeat(y, 2)[:-1] for y in (seen.y, seen.lower, seen.upper))
        plot.band(steps, lower, upper, colour, opacity=0.1)
        plot.line(steps, middle, colour, label=name)
        plot.line(seen.x, group.predicted, colour, 1.2, dashed=True)
        ends.append(f"{percent(seen.y[-1])} at {number(seen.x[-1])} for {name}")
    plot.y.limits = 0, 1.02
    plot.summary = f"The curves end at {joined(ends)}."
    return plot


def calibration_in_time(explanation: Explanation, found: Judged | None = None) -> Plot:
    """The share with an event by one time, among rows that were given about the same chance."""
    clinical = (found or _judged(explanation)).clinical
    assert clinical.calibration is not None
    seen = clinical.calibration
    x, y, high, low = 1 - np.array([seen.x, seen.y, seen.lower, seen.upper])
    plot = Plot(f"predicted chance of the event by {clinical.time:g}", "observed share")
    top = min(1.05 * max(x.max(), high.max()), 1.0)
    plot.line([0, top], [0, top], INK, 0.8)
    for at, *ends in zip(x, low, high, strict=True):
        plot.line([at, at], ends, FORMULA, 1.2)
    plot.dots(x, y, FORMULA)
    plot.summary = f"The two differ by {number(np.abs(x - y).max(), 2)} at most."
    return plot


def _judged(explanation: Explanation) -> Judged:
    if (found := judged(explanation)) is None or not found.clinical.groups:
        raise SrtoolError("this plot needs a model of the time to an event, and rows with events")
    return found
