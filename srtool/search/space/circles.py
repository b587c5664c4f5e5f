"""Inputs that go round: a direction, an hour of the day, a weekday, a day of the year."""

import re
from math import tau

import numpy as np

from srtool.columns import Column
from srtool.formula.unit_equations import unit_of

_TURNS = {360.0: ("deg", "degree", "degrees", "°", "º"), tau: ("rad", "radian", "radians")}
_USUAL_PERIODS = (tau, 7.0, 12.0, 24.0, 52.0, 360.0, 365.25)
# Values that leave more of a circle empty cannot show that its ends meet.
_LEAST_SHARE_SEEN = 0.9
_NAMES = re.compile("hour|^hr|day|^do[wy]$|week|month|dir|angle|phase|azimuth|bearing", re.I)
_CLOSE, _FEWEST_VALUES = 0.015, 24


def circle_of(column: Column, values: np.ndarray, given: list[float]) -> tuple[float, bool]:
    """The period that the values fill, or 0, and whether it is known rather than only possible.

    `given` are the periods that the user named for this input.
    """
    low, high = float(values.min()), float(values.max())
    step = 0.0 if np.any(values % 1) else 1.0

    def fills(period: float) -> bool:
        return _LEAST_SHARE_SEEN * period <= high - low + step and high - low <= 1.001 * period

    known = [*given, *[24.0] * (column.kind == "time_of_day")]
    usual = [p for p in _USUAL_PERIODS if fills(p) and -0.51 * p <= low <= 1 + 0.1 * p]
    known += [p for p in usual if p in _TURNS and unit_of(column) in _TURNS[p]]
    if period := next(filter(fills, known), 0.0):
        return period, True
    # Whole numbers count days or hours, and a turn of 2π does not end on one.
    usual = [p for p in usual if not (step and p == tau)] if column.kind == "number" else []
    if not _NAMES.search(column.name):
        # Ratings run from 1 to 7 and ages to about 24, so without a name the match must be close.
        has_detail = len(np.unique(values)) >= _FEWEST_VALUES
        usual = [p for p in usual if has_detail and abs((high - low + step) / p - 1) < _CLOSE]
    return min(usual, key=lambda p: abs(high - low + step - p), default=0.0), False
