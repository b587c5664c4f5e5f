"""How well probabilities tell classes apart, and whether they can be taken at their word."""

from collections.abc import Sequence

import numpy as np

from srtool.errors import SrtoolError
from srtool.interpret.explanation import Explanation
from srtool.model.records import ClassChecks, Curve
from srtool.report.names import Names
from srtool.report.plots.canvas import COLOURS, INK, Plot
from srtool.report.scores import class_checks
from srtool.report.wording import number


def roc(explanation: Explanation) -> Plot:
    """The share of a class that is found, against that of the others that is taken for it."""
    curves = _checks(explanation).roc
    plot = _square(explanation, curves, "false positive rate", "true positive rate")
    areas = ", ".join(number(np.trapezoid(curve.y, curve.x)) for curve in curves)
    plot.summary = f"The area under the curve is {areas}."
    return plot


def calibration(explanation: Explanation) -> Plot:
    """How often a class occurs, among rows that were given about the same probability of it."""
    curves = _checks(explanation).calibration
    plot = _square(explanation, curves, "predicted probability", "observed share")
    for curve, colour in zip(curves, COLOURS, strict=False):
        plot.dots(curve.x, curve.y, colour)
    worst = max(np.abs(np.subtract(curve.x, curve.y)).max(initial=0) for curve in curves)
    plot.summary = f"The two differ by {number(worst, 2)} at most."
    return plot


def _checks(explanation: Explanation) -> ClassChecks:
    if (checks := class_checks(explanation)) is None:
        raise SrtoolError("this plot needs a model of classes, and rows whose class is known")
    return checks


def _square(explanation: Explanation, curves: Sequence[Curve], x: str, y: str) -> Plot:
    plot, labels = Plot(x, y), Names(explanation.model).classes[-len(curves) :]
    plot.line([0, 1], [0, 1], INK, 0.8)
    for curve, label, colour in zip(curves, labels, COLOURS, strict=False):
        plot.line(curve.x, curve.y, colour, 1.6, label=label if len(curves) > 1 else None)
    return plot
