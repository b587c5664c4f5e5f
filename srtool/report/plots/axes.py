"""An axis: where a value lies along it, and which values it labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any

import numpy as np
import pandas as pd

from srtool.columns import Column
from srtool.interpret.responses import is_logarithmic
from srtool.report.wording import number

MOST_STEPS = 6
MARGIN = 0.04
# The blank of a logarithmic axis lies this share of its decades below the least other value.
BLANK_GAP = 0.15
# Steps of the calendar in pandas' words, each with its length in hours and the form of its labels.
CALENDAR = [
    *((f"{n}s", n / 3600, "%H:%M:%S") for n in (1, 5, 15)),
    *((f"{n}min", n / 60, "%H:%M") for n in (1, 2, 5, 15, 30)),
    *((f"{n}h", n, "%H:%M") for n in (1, 3, 6, 12)),
    *((f"{n}D", 24 * n, "%d %b") for n in (1, 2, 4, 7, 14)),
    *((f"{n}MS", 730 * n, "%b %Y") for n in (1, 2, 3, 6)),
    *((f"{n}YS", 8766 * n, "%Y") for n in (1, 2, 5, 10, 20, 50, 100, 500)),
]


@dataclass
class Axis:
    """It spans what is drawn, but for the `limits` that are set, and chooses any `ticks` not given.

    A logarithmic one shows zero at the value `blank`, if it has one. A timestamp is in hours since
    the `origin`. An axis of `whole` numbers labels no others.
    """

    title: str = ""
    logarithmic: bool = False
    limits: tuple[float | None, float | None] = (None, None)
    ticks: dict[float, str] | None = None
    whole: bool = False
    blank: float | None = None
    origin: str | None = None

    def suit(self, values: np.ndarray, column: Column | None = None) -> None:
        """Take the scale that these values ask for, and that of the input that they are of."""
        values = values[np.isfinite(values)]
        if column and column.kind == "time":
            self.origin = column.origin
        elif column and column.kind == "time_of_day":
            self.ticks = {hour: str(hour) for hour in range(0, 25, 6)}
        elif len(values) and is_logarithmic(values, blank=column is not None):
            low, high = values[values > 0].min(), values.max()
            self.blank = None if values.all() else low * (low / high) ** BLANK_GAP
            margin = (high / low) ** MARGIN
            self.logarithmic, self.limits = True, ((self.blank or low) / margin, high * margin)

    def scaled(self, values: Any) -> np.ndarray:
        values = np.asarray(values, dtype=float)
        if not self.logarithmic:
            return values
        return np.log10(np.maximum(np.where(values == 0, self.blank or 0.0, values), 1e-300))

    def ends(self, drawn: Sequence[np.ndarray]) -> tuple[float, float]:
        """On the axis's own scale."""
        values = np.concatenate([np.empty(0), *drawn])
        values = self.scaled(values[np.isfinite(values) & ((values > 0) | (not self.logarithmic))])
        given = [float(self.scaled(end)) for end in self.limits if end is not None]
        values = np.r_[values, given] if len(values) or given else np.zeros(1)
        low, high = values.min(), values.max()
        is_flat = high - low <= 1e-12 * abs(high)
        margin = (abs(high) or 1.0) / 10 if is_flat else MARGIN * (high - low)
        low, high = (
            own if end is None else float(self.scaled(end))
            for own, end in zip((low - margin, high + margin), self.limits, strict=True)
        )
        return low, high if high != low else low + margin

    def labels(self, ends: tuple[float, float], most: int = MOST_STEPS) -> dict[float, str]:
        low, high = sorted(ends)
        if self.ticks is not None:
            ticks = self.ticks
        elif self.origin is not None:
            ticks = _dates(pd.Timestamp(self.origin).tz_localize(None), low, high, most)
        elif self.logarithmic and high - low > 1:
            stride, steps = ceil((high - low) / most), (1, 2, 5) if high - low < 2.2 else (1,)
            powers = range(floor(low / stride) * stride, ceil(high) + 1, stride)
            ticks = {s * 10.0**p: number(s * 10.0**p) for p in powers for s in steps}
        else:
            first, last = (10**low, 10**high) if self.logarithmic else (low, high)
            least = max((last - first) / most, 1.0 * self.whole)
            step = next(u for s in (1, 2, 5, 10) if (u := s * 10.0 ** floor(log10(least))) >= least)
            values = step * np.arange(ceil(first / step), floor(last / step) + 1)
            ticks = {value: number(value, 12) for value in values.tolist()}
        if self.blank:
            # Near the blank, a label would pass for the blank's.
            least = self.blank * 10 ** ((high - low) * BLANK_GAP / 1.6)
            ticks = {0.0: "0", **{value: text for value, text in ticks.items() if value > least}}
        return {value: text for value, text in ticks.items() if low <= self.scaled(value) <= high}


def _dates(origin: pd.Timestamp, low: float, high: float, most: int) -> dict[float, str]:
    step, hours, form = next((s for s in CALENDAR if s[1] * most >= high - low), CALENDAR[-1])
    first, last = (origin.as_unit("s") + np.timedelta64(round(3600 * h), "s") for h in (low, high))
    start = first.normalize() if hours >= 24 else first.floor(step)
    if hours > 700:
        start = start.replace(year=start.year - start.year % max(int(hours // 8766), 1), month=1)
    stamps = pd.date_range(start.replace(day=1) if hours > 700 else start, last, freq=step)
    midnight = "%d %b" if hours < 24 else form
    return {
        (stamp - origin).total_seconds() / 3600: stamp.strftime(
            midnight if stamp == stamp.normalize() else form
        )
        for stamp in stamps
    }
