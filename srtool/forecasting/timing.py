"""Find a table's clock: the column that tells the time, and the step between its rows."""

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
from srtool.table.time_names import CALENDAR_WORD, directions, is_measured, names_time

# The steps that loggers are set to, in seconds.
_ROUND_STEPS = np.array([n for n in range(1, 3601) if 3600 % n == 0] + [*range(5400, 86_400, 1800)])


def find_clock(frame: pd.DataFrame, names: Sequence[str], series: np.ndarray) -> Clock:
    """From the finest timestamps among these columns, or else numbers that count the time."""
    if stamps := [name for name in names if is_datetime64_any_dtype(frame[name])]:
        name = max(stamps, key=lambda name: frame[name].nunique())
        dated = frame[name].notna().to_numpy()
        return _dated_clock(frame[name][dated], series[dated])
    numbers = {n: directions(frame[n], series) for n in names if is_numeric_dtype(frame[n])}
    clocks = (_counting_clock(frame[name], series, signs) for name, signs in numbers.items())
    if found := [clock for clock in clocks if clock is not None]:
        return max(found, key=lambda c: (names_time(c.column), numbers[c.column].sum()))
    for name, signs in numbers.items():
        if names_time(name) and len(signs) > 1 and (signs < 0).all():
            raise SrtoolError(
                f"{name!r} falls down the table, and no column gives each row's time; put the "
                "oldest row first, or --exclude the column if it is no time"
            )
    return Clock(distinct_names([*frame.columns, "step"])[-1])


def _gaps(times: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Between each series' distinct times, and the time at which each ends."""
    order = np.lexsort([times, series])
    gaps = np.diff(times[order])
    is_gap = (np.diff(series[order]) == 0) & (gaps > 0)
    return gaps[is_gap], times[order][1:][is_gap]


def _usual(gaps: np.ndarray) -> float:
    """Most rows may be missing, and the others a little early or late."""
    short = np.quantile(gaps, 0.25, method="lower")
    return float(np.median(gaps[np.rint(gaps / short) == 1]))


def _counting_clock(cells: pd.Series, series: np.ndarray, signs: np.ndarray) -> Clock | None:
    """Numbers on even steps that seldom repeat, and that rise or are named as a time."""
    times = cells.to_numpy(dtype=float, na_value=np.nan)
    series, times = series[np.isfinite(times)], times[np.isfinite(times)]
    name, (gaps, ends) = str(cells.name), _gaps(times, series)
    if len(signs) == len(times) - len(np.unique(series)) and (signs > 0).all():
        is_clock = len(times) == len(cells) or names_time(name)
    elif pd.DataFrame({"series": series, "time": times}).duplicated().mean() > 0.1:
        is_clock = names_time(name) and not (_goes_round(name, times) or is_measured(name, signs))
    else:
        is_clock = names_time(name)
    if not is_clock or len(gaps) < 2:
        return None
    counts = np.maximum(np.rint(gaps / (step := _usual(gaps))), 1)
    is_even = np.abs(gaps / step - counts) < 0.15
    if counts.mean() > 2 or is_even.mean() < 0.9:
        return None
    step = float(f"{gaps[is_even].sum() / counts[is_even].sum():.12g}")
    return Clock(name, "number", step, repr(float(ends[is_even].max())))


def _goes_round(name: str, times: np.ndarray) -> bool:
    """As an hour or a month does, or stands still as a year does beside them."""
    return len(np.unique(times)) <= 60 and any(map(CALENDAR_WORD.fullmatch, words_of(name)))


def _dated_clock(stamps: pd.Series, series: np.ndarray) -> Clock:
    name, last = str(stamps.name), stamps.max()
    seconds = (stamps - last).dt.total_seconds().to_numpy()
    if not len(gaps := _gaps(seconds, series)[0]):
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
    used = np.bincount(days.dt.day_of_week, minlength=7) > 0
    if clock.step < 7 and days.nunique() >= 15 and not used.all():
        return replace(clock, step=1.0, weekdays="".join(str(int(day)) for day in used))
    return clock
