"""Find a table's clock: the column that tells the time, and the step between its rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from srtool.columns import describe_columns
from srtool.errors import SrtoolError
from srtool.model.forecasting.clock import DAY, YEAR, Clock
from srtool.table import summer_time_zone
from srtool.table.names import distinct_names, words_of

_CALENDAR_WORD = re.compile(r"(second|minute|hour|day|week|month|quarter|year)s?")
_TIME_WORD = re.compile(rf"t|ds|time\w*|steps?|periods?|{_CALENDAR_WORD.pattern}")
# The steps that loggers are set to, in seconds.
_ROUND_STEPS = np.array([n for n in range(1, 3601) if 3600 % n == 0] + [*range(5400, 86_400, 1800)])


def find_clock(frame: pd.DataFrame, names: Sequence[str], series: np.ndarray) -> Clock:
    """From the finest timestamps among these columns, or else numbers that count the time."""
    if stamps := [name for name in names if is_datetime64_any_dtype(frame[name])]:
        name = max(stamps, key=lambda name: frame[name].nunique())
        dated = frame[name].notna().to_numpy()
        return _dated_clock(frame[name][dated], series[dated])
    clocks = (
        _counting_clock(frame[name], series) for name in names if is_numeric_dtype(frame[name])
    )
    found = [clock for clock in clocks if clock is not None]
    rows = Clock(distinct_names([*frame.columns, "step"])[-1])
    return max(found, key=lambda clock: names_time(clock.column), default=rows)


def names_time(name: str) -> bool:
    return any(map(_TIME_WORD.fullmatch, words_of(name)))


def _gaps(times: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Between each series' distinct times."""
    order = np.lexsort([times, series])
    gaps = np.diff(times[order])[np.diff(series[order]) == 0]
    return gaps[gaps > 0]


def _usual(gaps: np.ndarray) -> float:
    """Most rows may be missing, and the others a little early or late."""
    short = np.quantile(gaps, 0.25, method="lower")
    return float(np.median(gaps[np.rint(gaps / short) == 1]))


def _counting_clock(cells: pd.Series, series: np.ndarray) -> Clock | None:
    """Numbers on even steps that seldom repeat, and that rise or are named as a time."""
    times = cells.to_numpy(dtype=float, na_value=np.nan)
    series, times = series[np.isfinite(times)], times[np.isfinite(times)]
    gaps = _gaps(times, series)
    is_rising = not (pd.Series(times).groupby(series).diff() <= 0).any()
    if is_rising:
        is_clock = len(times) == len(cells) or names_time(str(cells.name))
    else:
        is_clock = names_time(str(cells.name)) and not _goes_round(str(cells.name), times, series)
    if not is_clock or len(gaps) < 2:
        return None
    counts = np.maximum(np.rint(gaps / (step := _usual(gaps))), 1)
    if counts.mean() > 2 or np.mean(np.abs(gaps / step - counts) < 0.15) < 0.9:
        return None
    step = float(f"{gaps.sum() / counts.sum():.12g}")
    return Clock(str(cells.name), "number", step, repr(float(times.max())))


def _goes_round(name: str, times: np.ndarray, series: np.ndarray) -> bool:
    """As an hour or a month does, or stands still as a year does beside them."""
    pairs = pd.DataFrame({"series": series, "time": times})
    repeats = pairs.duplicated().mean() > 0.1 and len(np.unique(times)) <= 60
    return bool(repeats) and any(map(_CALENDAR_WORD.fullmatch, words_of(name)))


def _dated_clock(stamps: pd.Series, series: np.ndarray) -> Clock:
    name, last = str(stamps.name), stamps.max()
    seconds = (stamps - last).dt.total_seconds().to_numpy()
    if not len(gaps := _gaps(seconds, series)):
        raise SrtoolError(f"no series has two different times in {name!r}, so there is no history")
    step, zone = _usual(gaps), getattr(last.tz, "key", None)
    if step < 0.9 * DAY or (step < 3 * DAY and abs(step / DAY - round(step / DAY)) > 0.1):
        nearest = _ROUND_STEPS[np.abs(_ROUND_STEPS - step).argmin()]
        is_exact = np.mean(gaps == step) > 0.5
        step = float(nearest) if abs(nearest / step - 1) < 0.05 and not is_exact else step
        if last.tz is None:
            (wall,) = describe_columns(stamps.to_frame(), [name])
            zone = summer_time_zone(wall.encode(stamps), wall)
        # The last stamp may itself be early or late.
        late = np.median((seconds[seconds > -100 * step] + step / 2) % step - step / 2)
        anchor = last + pd.Timedelta(seconds=round(late) if step >= 1 else 0)
        return Clock(name, "seconds", step, anchor.isoformat(), zone)
    clock = Clock(name, "days", float(round(step / DAY)), last.isoformat(), zone)
    days = (stamps - (last - last.normalize())).dt.tz_localize(None).dt.round("D")
    months = round(12 * step / YEAR)
    if months and abs(step - months * YEAR / 12) < 3 * DAY and (gaps % (7 * DAY) > DAY / 2).any():
        anchor = stamps[days.dt.day == days.dt.day.mode().max()].max().isoformat()
        month_end = bool(days.dt.is_month_end.mean() > 0.5)
        return replace(clock, unit="months", step=float(months), anchor=anchor, month_end=month_end)
    if clock.step == 1 and days.nunique() >= 15:
        used = np.bincount(days.dt.day_of_week, minlength=7) > 0
        return replace(clock, weekdays="".join(str(int(day)) for day in used))
    return clock
