"""Time that is spread over several columns, and years that are pieced together."""

import re
from itertools import takewhile

import numpy as np
import pyarrow as pa

from srtool.table.cells.dates import COMPACT_MONTH, COMPACT_STAMP
from srtool.table.cells.rows import matches
from srtool.table.names import words_of
from srtool.table.times.timestamps import DAY, Stamps

TYPICAL_YEAR = 2001  # any year without a leap day
_HOUR = r"hours?|hr|hh|hora|heure|stunde"
# Each part of a timestamp: its names, and its lowest and highest value.
PARTS = {
    "year": (r"year|yr|yy|yyyy|jahr|ano|año|année", 1600, 2200),
    "month": (r"month|mo|mon|mnth|mm|monat|mes|mês|mois", 1, 12),
    "day": (r"day|dy|dd|tag|dia|día|jour", 1, 31),
    "day of year": (r"doy|day of year|yday", 1, 366),
    "hour": (_HOUR, 0, 24),
    "minute": (r"minutes?|min|mn|mi|mm", 0, 59),
    "end minute": (r"end minute", 0, 60),  # within the hour that ends at `hour`
    "second": (r"seconds?|sec|ss", 0, 60),
}


def names_date(name: str) -> bool:
    words = r"date|datetime|timestamp|datum|fecha|epoch|unix\w*|(yyyy|aaaa|jjjj)mm\w*|dt"
    return any(re.fullmatch(words, word) for word in words_of(name))


def names_time(name: str) -> bool:
    words = rf"time|ts|zeit|uhrzeit|hhmm|{_HOUR}"
    return any(re.fullmatch(words, word) for word in words_of(name))


def are_compact_stamps(name: str, cells: pa.Array) -> bool:
    """Whether digits spell dates. Without a name that says so, many must, and all in order."""
    is_stamp = matches(cells, COMPACT_STAMP)
    if names_date(name) or {"month", "period"} & set(words_of(name)):
        is_stamp |= matches(cells, COMPACT_MONTH)
    elif not names_time(name):
        texts = cells.to_pylist() if is_stamp.all() else []
        return len({text[:8] for text in texts}) > 12 and texts == sorted(texts)
    return bool(is_stamp.mean() > 0.9)


def is_hhmm(name: str, values: np.ndarray) -> bool | None:
    """Whether a column has hours and minutes (1330), or hours (13); None if it is no clock."""
    known = values[~np.isnan(values)]
    zone = "utc|gmt|lst|local"
    pattern = rf"(({zone}) )?(time|hhmm|hrmn|{_HOUR.replace('s?', '')})( ({zone}|hhmm|ending))?"
    if not re.fullmatch(pattern, " ".join(words_of(name))) or not len(known) or np.any(known % 1):
        return None
    if known.min() >= 0 and known.max() <= 24 and not {"hhmm", "hrmn"} & set(words_of(name)):
        return None if np.ptp(known) == 24 else False  # a clock has 0 or 24, and a time course both
    # Durations run past 59 in their last two digits; clock readings never do.
    return bool(known.min() >= 0 and 100 <= known.max() <= 2400 and all(known % 100 < 60)) or None


def clock_of_numbers(values: np.ndarray, hhmm: bool) -> np.ndarray:
    """Seconds since midnight."""
    seconds = values // 100 * 3600 + values % 100 * 60 if hhmm else values * 3600
    return np.where((seconds >= 0) & (seconds <= DAY), seconds, np.nan)


def find_parts(numbers: dict[str, np.ndarray], is_monthly: bool) -> dict[str, str]:
    """Which columns hold the year, the month, the day and so on; none if they make no date.

    A year and a month are enough in a record with one row a month, or one known to be monthly.
    """
    found: dict[str, str] = {}
    for name, values in numbers.items():
        words = " ".join(words_of(name))
        for part in (p for p in PARTS if p not in found and re.fullmatch(PARTS[p][0], words)):
            known = values[~np.isnan(values)]
            if len(known) and _is_valid(part, known).all():
                found[part] = name
                break
    if set(found) == {"year", "month"}:
        months = numbers[found["year"]] * 12 + numbers[found["month"]]
        known = months[~np.isnan(months)]
        return found if is_monthly or len(np.unique(known)) == len(known) >= 24 else {}
    date = ["year", "month", "day"] if "day" in found else ["year", "day of year"]
    clock = ["hour", "end minute" if "end minute" in found else "minute", "second"]
    wanted = [*date, *takewhile(found.__contains__, clock)]
    return {part: found[part] for part in wanted} if set(date) <= set(found) else {}


def stamps_of_parts(parts: dict[str, np.ndarray]) -> Stamps:
    months = (parts["year"] - 1970) * 12 + parts.get("month", 1) - 1
    days = _first_day(months) + parts.get("day", parts.get("day of year", 1)) - 1
    is_valid = np.all([_is_valid(part, values) for part, values in parts.items()], axis=0)
    days[~is_valid | (days >= _first_day(months + (1 if "month" in parts else 12)))] = np.nan
    early = (60 - parts.get("end minute", 0)) % 60
    minutes = 60 * parts.get("hour", 0) + parts.get("minute", 0) - early
    seconds = np.zeros(len(days)) + 60 * minutes + parts.get("second", 0)
    return Stamps(days, seconds, np.full(len(days), np.nan), "hour" in parts)


def _is_valid(part: str, values: np.ndarray) -> np.ndarray:
    _, low, high = PARTS[part]
    return (low <= values) & (values <= high) & (values % 1 == 0)


def is_typical_year(days: np.ndarray) -> bool:
    """Whether each month of one year was taken from a year of its own."""
    days = days[~np.isnan(days)]
    months, first, counts = np.unique(_month(days), return_index=True, return_counts=True)
    # A month's last midnight may be written as the next month's first.
    is_whole = counts >= 28
    if is_whole.sum() < 2 or counts[is_whole].sum() < 0.98 * len(days):
        return False
    months = months[is_whole][np.argsort(first[is_whole])]
    if len(set(months % 12)) < len(months) or np.diff(np.sort(months)).max() < 11:
        return False
    runs_as_calendar = np.all(np.diff(months % 12) == 1) and np.any(np.diff(months) < 0)
    return bool(runs_as_calendar or (len(months) == 12 and len(set(months // 12)) >= 3))


def into_typical_year(days: np.ndarray) -> np.ndarray:
    months = _month(days)
    return _first_day((TYPICAL_YEAR - 1970) * 12 + months % 12) + days - _first_day(months)


def _month(days: np.ndarray) -> np.ndarray:
    """Months since 1970."""
    months = np.nan_to_num(days).astype("datetime64[D]").astype("datetime64[M]")
    return np.where(np.isnan(days), np.nan, months.astype(np.int64))


def _first_day(months: np.ndarray) -> np.ndarray:
    days = np.nan_to_num(months).astype("datetime64[M]").astype("datetime64[D]")
    return np.where(np.isnan(months), np.nan, days.astype(np.int64))
