"""Time that is spread over several columns, and years that are pieced together."""

import re

import numpy as np
import pyarrow as pa

from srtool.table.cells import matches
from srtool.table.dates import COMPACT_MONTH, COMPACT_STAMP
from srtool.table.names import words_of
from srtool.table.timestamps import DAY, Stamps

TYPICAL_YEAR = 2001  # any year without a leap day
_HOUR = r"hours?|hr|hh|hora|heure|stunde"
_PARTS = {
    "year": r"year|yr|yy|yyyy|jahr|ano|año|année",
    "month": r"month|mo|mon|mnth|mm|monat|mes|mês|mois",
    "day": r"day|dy|dd|tag|dia|día|jour",
    "day of year": r"doy|day of year|yday",
    "hour": _HOUR,
    "minute": r"minutes?|min|mn|mi|mm",
    "second": r"seconds?|sec|ss",
}
_RANGES = {
    "year": (1600, 2200),
    "month": (1, 12),
    "day": (1, 31),
    "day of year": (1, 366),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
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


def clock_of_numbers(name: str, values: np.ndarray) -> np.ndarray | None:
    """Seconds since midnight, from a column of hours (13) or of hours and minutes (1330)."""
    known = values[~np.isnan(values)]
    zone = "utc|gmt|lst|local"
    pattern = rf"(({zone}) )?(time|hhmm|hrmn|{_HOUR.replace('s?', '')})( ({zone}|hhmm|ending))?"
    if not re.fullmatch(pattern, " ".join(words_of(name))) or not len(known) or np.any(known % 1):
        return None
    if known.min() >= 0 and known.max() <= 24 and not {"hhmm", "hrmn"} & set(words_of(name)):
        return values * 3600
    # Durations run past 59 in their last two digits; clock readings never do.
    if known.min() >= 0 and 100 <= known.max() <= 2400 and np.all(known % 100 < 60):
        return values // 100 * 3600 + values % 100 * 60
    return None


def stamps_of_parts(
    numbers: dict[str, np.ndarray], is_monthly: bool = False
) -> tuple[Stamps, list[str]] | None:
    """Stamps from columns such as year, month, day and hour, and the columns they came from.

    A year and a month are enough in a record with one row a month, or one known to be monthly.
    """
    found: dict[str, str] = {}
    for name, values in numbers.items():
        words = " ".join(words_of(name))
        for part in (p for p in _PARTS if p not in found and re.fullmatch(_PARTS[p], words)):
            low, high = _RANGES[part]
            known = values[~np.isnan(values)]
            if len(known) and low <= known.min() and known.max() <= high and not np.any(known % 1):
                found[part] = name
                break
    wanted = ["year", "month", "day"] if "day" in found else ["year", "day of year"]
    if set(found) == {"year", "month"}:
        days = _first_day((numbers[found["year"]] - 1970) * 12 + numbers[found["month"]] - 1)
        known = days[~np.isnan(days)]
        if is_monthly or len(np.unique(known)) == len(known) >= 24:
            return Stamps.of_seconds(days * DAY), [found["year"], found["month"]]
    if not all(part in found for part in wanted):
        return None
    seconds = np.zeros(len(numbers[found["year"]]))
    for part, length in (("hour", 3600), ("minute", 60), ("second", 1)):
        if part not in found:
            break
        wanted.append(part)
        seconds += numbers[found[part]] * length
    months = (numbers[found["year"]] - 1970) * 12
    if "month" in wanted:
        months += numbers[found["month"]] - 1
    days = _first_day(months) + numbers[found.get("day") or found["day of year"]] - 1
    days[days >= _first_day(months + (1 if "month" in wanted else 12))] = np.nan
    stamps = Stamps(days, seconds, np.full(len(days), np.nan), "hour" in wanted)
    return stamps, [found[part] for part in wanted]


def are_months(days: np.ndarray) -> bool:
    return np.array_equal(days, _first_day(_month(days)), equal_nan=True)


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
