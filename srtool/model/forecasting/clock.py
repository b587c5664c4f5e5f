"""The even steps on which a series lies, so that a lag is a span of time and not of rows."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from srtool.clocks import as_stamps
from srtool.errors import SrtoolError

DAY, YEAR = 86_400.0, 365.25 * 86_400
_SECONDS = {
    **dict.fromkeys(["s", "sec", "second"], 1.0),
    **dict.fromkeys(["min", "minute"], 60.0),
    **dict.fromkeys(["h", "hr", "hour"], 3600.0),
    **dict.fromkeys(["d", "day"], DAY),
    **dict.fromkeys(["w", "wk", "week"], 7 * DAY),
    **dict.fromkeys(["mo", "month"], YEAR / 12),
    **dict.fromkeys(["q", "quarter"], YEAR / 4),
    **dict.fromkeys(["y", "yr", "year"], YEAR),
}
_SPAN = re.compile(r"\s*(\d{1,12}\.?\d*|\.\d+)\s*([a-z]*)\s*")


@dataclass(frozen=True)
class Clock:
    """Position 0 is at `anchor`, and each position is `step` of the `unit` after the one before.

    With the unit "rows" the table has no times, and `column` is only a name for the count. Days
    count only those of the week, from Monday, that are 1 in `weekdays`. Months keep the anchor's
    day, or their last if `month_end`. Times with no offset are on the wall clock of `zone`, if any.
    """

    column: str
    unit: Literal["rows", "number", "seconds", "days", "months"] = "rows"
    step: float = 1.0
    anchor: str = "0"
    zone: str | None = None
    weekdays: str = "1111111"
    month_end: bool = False

    @property
    def has_dates(self) -> bool:
        return self.unit not in ("rows", "number")

    @property
    def seconds(self) -> float:
        """A step's average length."""
        unit = {"days": 7 * DAY / self.weekdays.count("1"), "months": YEAR / 12}
        return self.step * unit.get(self.unit, 1.0)

    @property
    def step_text(self) -> str:
        if not self.has_dates:
            return "1 row" if self.unit == "rows" else f"{self.step:g}"
        if "0" in self.weekdays:
            return "1 business day"
        units = ("year", "month", "week", "day", "hour", "minute")
        whole = (u for u in units if round(self.seconds / _SECONDS[u], 9) % 1 == 0)
        count = self.seconds / _SECONDS[unit := next(whole, "second")]
        return f"{count:g} {unit}{'s' * (round(count, 9) != 1)}"

    def steps_in(self, span: str, what: str) -> float:
        """A bare number counts steps. Otherwise a span is such as `24h` or `3 months`."""
        match = _SPAN.fullmatch(span.lower())
        word = match[2].removesuffix("s" * (len(match[2]) > 2)) if match else ""
        if not match or not float(match[1]) or word not in ("", "step", *_SECONDS):
            raise SrtoolError(
                f"{what} must be a number of steps above 0, or a span such as 90min, 24h, 7d, 2w, "
                f"6mo or 1y, not {span!r}"
            )
        if word in ("", "step"):
            return float(match[1])
        if not self.has_dates:
            raise SrtoolError(f"{what} {span!r} needs a column of timestamps; give a number")
        # Where weekends have no rows, three days are three rows, and a week is five.
        is_daily = self.unit == "days" and _SECONDS[word] == DAY
        return float(match[1]) * (1 / self.step if is_daily else _SECONDS[word] / self.seconds)

    def whole_steps_in(self, span: str, what: str) -> int:
        steps = self.steps_in(span, what)
        if steps < 0.9 or (abs(steps - round(steps)) > 0.1 and not span.strip()[-1].isalpha()):
            raise SrtoolError(f"{what} {span!r} is no whole number of steps of {self.step_text}")
        return round(steps)

    def positions(self, cells: pd.Series, series: np.ndarray) -> np.ndarray:
        """The nearest step to each time, or NaN for a day that the clock skips."""
        if self.has_dates != pd.api.types.is_datetime64_any_dtype(cells := typed_times(cells)):
            held = "timestamps" if self.has_dates else "numbers"
            raise SrtoolError(f"column {self.column!r} must hold {held}, as in the fit")
        if not self.has_dates:
            return np.rint((cells.to_numpy(dtype=float) - float(self.anchor)) / self.step)
        anchor, stamps = self._anchor, self.instants(cells, series)
        if self.unit == "seconds":
            return np.rint((stamps - anchor).total_seconds().to_numpy() / self.step)
        # To the nearest day, since summer time moves a stamp by an hour.
        stamps, anchor = stamps.tz_localize(None), anchor.tz_localize(None)
        days = (stamps - (anchor - anchor.normalize())).round("D")
        if self.unit == "months":
            months = 12 * (days.year - anchor.year) + days.month - anchor.month
            # A first of the month that falls a little early belongs to the month after.
            return np.rint((months + (days.day - anchor.day) / 31).to_numpy() / self.step)
        dates = days.to_numpy().astype("M8[D]")
        counts = np.busday_count(anchor.date(), dates, self.weekdays) / self.step
        return np.where(np.is_busday(dates, self.weekdays), np.rint(counts), np.nan)

    def instants(self, cells: pd.Series, series: np.ndarray) -> pd.DatetimeIndex:
        """On the anchor's clock. Of two rows in the hour that comes twice, summer's is first."""
        stamps, zone = pd.DatetimeIndex(cells), self._anchor.tz
        if stamps.tz is not None:
            return stamps.tz_convert(zone) if zone else stamps.tz_localize(None)
        is_first = ~pd.MultiIndex.from_arrays([series, stamps]).duplicated()
        return stamps.tz_localize(zone, ambiguous=is_first, nonexistent="NaT")

    def times(self, positions: np.ndarray) -> pd.Series:
        counts = np.asarray(positions) * self.step
        if not self.has_dates:
            numbers = np.round(float(self.anchor) + counts, 12)
            return pd.Series(numbers.astype(int) if (numbers % 1 == 0).all() else numbers)
        anchor, given = self._anchor, pd.Timestamp(self.anchor)
        if self.unit == "seconds":
            stamps = pd.Series(anchor + pd.to_timedelta(np.rint(counts * 1e6).astype(int), "us"))
            return stamps if given.tz else stamps.dt.tz_localize(None)
        wall, counts = anchor.tz_localize(None), counts.astype(int)
        days: Any = np.busday_offset(wall.date(), counts, "forward", self.weekdays)
        if self.unit == "months":
            months = np.datetime64(wall.date(), "M") + counts
            last = (months + 1).astype("M8[D]") - 1
            days = (
                last if self.month_end else np.minimum(months.astype("M8[D]") + wall.day - 1, last)
            )
        stamps = pd.Series(days.astype("M8[us]")) + (wall - wall.normalize())
        return stamps.dt.tz_localize(anchor.tz, np.ones(len(stamps), bool), "shift_forward")

    @property
    def _anchor(self) -> pd.Timestamp:
        anchor = pd.Timestamp(self.anchor)
        if self.zone is None:
            return anchor
        return anchor.tz_convert(self.zone) if anchor.tz else anchor.tz_localize(self.zone, True)


def typed_times(cells: pd.Series) -> pd.Series:
    """Periods, and objects that are dates, as timestamps."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp()
    if pd.api.types.infer_dtype(cells) in ("date", "datetime"):
        return as_stamps(cells)
    if pd.api.types.is_datetime64_any_dtype(cells) or pd.api.types.is_numeric_dtype(cells):
        return cells
    raise SrtoolError(f"column {cells.name!r} holds text, but must hold times")
