"""A column of cells as timestamps.

Even a million stamps have few different dates and times of day, so each is parsed once.
"""

import datetime
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from srtool.errors import SrtoolError
from srtool.table.cells.dates import (
    NO_DAY,
    SHORT_MONTH,
    STAMP,
    Clock,
    date_fields,
    day_number,
    parse_clock,
)
from srtool.table.cells.rows import as_mask, distinct, matches
from srtool.table.missing_codes import find_suspects
from srtool.table.options import DATE_ORDERS

DAY = 86400
_DAY_OF_2040 = 25567
_SERIAL_OF_1970 = 25569  # spreadsheets count days from the end of 1899
_REWRITES = [
    (r"^(.{8,}\d:\d\d) - .{8,}\d:\d\d$", r"\1"),  # an interval counts from its start
    (r"(:\d\d.*) \([\pL ]+\)$", r"\1"),  # 10:00 GMT+0100 (Central European Time)
    (r"^(\d{8})[T:_ ]?(\d\d)(\d\d)(\d\d)(Z?)$", r"\1 \2:\3:\4\5"),
    (r"^(\d{8})[T:_ ]?(\d\d)(\d\d)(Z?)$", r"\1 \2:\3\4"),
    (r"^(\d{8})[T:_ ]?(\d\d)$", r"\1 \2:00"),
    (r"^(.*\d) (\d\d?:\d\d(?::\d\d)?(?: [A-Z]+)?) (\d{4})$", r"\1 \3 \2"),  # Jan 5 10:00:00 2024
    (r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? (.*\d{4}.*)$", r"\2 \1"),  # 10:00 5/1/2024
]


@dataclass
class Stamps:
    """Dates and times of day, kept apart so that 24:00 still belongs to its date."""

    days: np.ndarray  # since 1970; NaN where missing
    seconds: np.ndarray
    offsets: np.ndarray  # seconds east of UTC; NaN where the file gives none
    has_clock: bool = True
    flags: Counter[str] = field(default_factory=Counter)  # cells that are not times

    @classmethod
    def of_seconds(cls, seconds: np.ndarray, offset: float = np.nan) -> "Stamps":
        days = np.floor(seconds / DAY)
        return cls(days, seconds - days * DAY, np.full(len(days), offset, dtype=float))

    def to_series(self, name: str, origin: str | None) -> pd.Series:
        """Where the offset changes with the season, all rows get the clock of standard time.

        With a model's `origin` they get its clock, and stay as written if either has no offset.
        """
        is_known = ~np.isnan(self.days + self.seconds)
        seconds, offsets = self.seconds[is_known], self.offsets[is_known]
        offset = None if origin is None else pd.Timestamp(origin).utcoffset()
        if origin is None and not np.isnan(offsets).all():
            if np.any(np.isnan(offsets) & (seconds > 0)):  # some programs leave out midnight
                raise SrtoolError(
                    f"only some times in {name!r} have a UTC offset; give all or none"
                )
            offset = datetime.timedelta(seconds=np.nanmin(offsets))
        zone = None if offset is None else datetime.timezone(offset)
        if offset is not None:
            seconds = seconds + np.nan_to_num(offset.total_seconds() - offsets)
        micros = self.days[is_known].astype(np.int64) * DAY * 10**6
        times = np.full(len(is_known), np.datetime64("NaT"), dtype="datetime64[us]")
        times[is_known] = (micros + np.round(seconds * 1e6).astype(np.int64)).view(times.dtype)
        return pd.Series(times).dt.tz_localize(zone)


class DateColumn:
    """Cells that hold dates, whose order of day, month and year may still be open."""

    def __init__(self, name: str, cells: pa.Array, origin: str | None = None) -> None:
        """`origin` is that of the model's column, if there is one."""
        self.name, self._cells, self._origin = name, cells, origin
        self._stamps = _parse_iso(cells)
        self._dates: list[str] = []
        self._fields: list[dict[str, str] | None] = []
        if self._stamps is not None:
            return
        for pattern, rewritten in _REWRITES:
            if pc.any(pc.match_substring_regex(cells.drop_null()[:100], pattern)).as_py():
                cells = pc.replace_substring_regex(cells, pattern, rewritten)
        if origin or _are_short_months(cells):
            cells = pc.replace_substring_regex(cells, SHORT_MONTH, r"1 \1 \2")
        parts = pc.extract_regex(cells, STAMP)
        self._dates, self._index = distinct(pc.struct_field(parts, "date"))
        self._fields = [date_fields(text, compact=True) for text in self._dates]
        self._clocks = pc.struct_field(parts, "clock")

    def orders(self) -> list[str]:
        """The orders that the cells allow; none if their spelling needs no order."""
        is_open = [n for n, fields in enumerate(self._fields) if fields and "a" in fields]
        if not is_open:
            return []
        days = {
            order: np.array([day_number(self._fields[n], order) for n in is_open])
            for order in DATE_ORDERS
        }
        valid = {order: days[order] != NO_DAY for order in DATE_ORDERS}
        most = max(valid[order].sum() for order in DATE_ORDERS)
        orders = [order for order in DATE_ORDERS if valid[order].sum() == most]
        day_first, month_first = valid["dmy"] & ~valid["mdy"], valid["mdy"] & ~valid["dmy"]
        if day_first.any() and month_first.any() and orders != ["ymd"]:
            both = [self._dates[is_open[rows.argmax()]] for rows in (day_first, month_first)]
            raise SrtoolError(
                f"{self.name!r} has the day first in {both[0]!r} and the month first in "
                f"{both[1]!r}; correct the file, or choose with --date-format dmy or mdy"
            )
        if "ymd" in orders and len(orders) > 1 and len(is_open) > 2:
            # 28/05/24, 29/05/24: steps of a day are believable, and steps of a year are not.
            step = {order: np.median(np.abs(np.diff(days[order]))) for order in orders}
            least = min(step[order] for order in orders if order != "ymd")
            if step["ymd"] > 5 * least:
                orders.remove("ymd")
            elif least > 50 * step["ymd"]:
                orders = ["ymd"]
        if all(np.array_equal(days[order], days[orders[0]]) for order in orders[1:]):
            return orders if len(orders) == 1 else []
        return orders

    def example(self) -> str:
        """A date that reads differently with the day first and with the month first."""
        dates = [(t, f) for t, f in zip(self._dates, self._fields, strict=True) if f and "a" in f]
        return next((t for t, f in dates if int(f["a"]) != int(f["b"])), dates[0][0])

    def stamps(self, order: str) -> Stamps:
        if self._stamps is not None:
            return self._stamps
        numbers = np.array([*(day_number(fields, order) for fields in self._fields), NO_DAY])
        wraps = np.any(numbers > _DAY_OF_2040) and np.any((numbers > NO_DAY) & (numbers < -3650))
        if wraps if self._origin is None else self._origin < "1950":
            # Years of two digits that run through 49 and 50 do not jump back a century there.
            numbers[:-1] = [day_number(fields, order, pivot=30) for fields in self._fields]
        days = np.where(numbers == NO_DAY, np.nan, numbers)[self._index]
        is_bare = as_mask(pc.equal(self._clocks, ""))
        seconds, offsets = parse_clocks(self._clocks, bare=True)
        seconds[is_bare] = 0
        days[~(seconds <= DAY + 1)] = np.nan
        has_clock = bool(np.any(~is_bare & ~np.isnan(days)))
        return Stamps(days, seconds, offsets, has_clock, unread(self._cells, days))


def parse_clocks(cells: pa.Array, bare: bool) -> tuple[np.ndarray, np.ndarray]:
    """Seconds since midnight and UTC offsets, NaN where a cell has none."""
    texts, index = distinct(cells)
    clocks = [parse_clock(text, bare) or Clock(np.nan, None) for text in [*texts, ""]]
    if any(text.upper().endswith("CDT") for text in texts):  # CDT shows what CST is
        central = {"CST": -6 * 3600, "CDT": -5 * 3600}
        for n, text in enumerate(texts):
            clocks[n] = clocks[n]._replace(offset=central.get(text[-3:].upper()))
    seconds, offsets = np.array(clocks, dtype=float).T
    return seconds[index], offsets[index]


def unread(cells: pa.Array, values: np.ndarray) -> Counter[str]:
    return Counter(cells.filter(pa.array(np.isnan(values))).drop_null().to_pylist())


def parse_with_pattern(cells: pa.Array, pattern: str) -> Stamps | None:
    """Stamps by a strptime pattern, if nearly all cells follow it."""

    def parse(text: str) -> tuple[float, float]:
        try:
            time = datetime.datetime.strptime(text, pattern)
        except (ValueError, re.error):
            return np.nan, np.nan
        offset = time.utcoffset()
        seconds = (time.replace(tzinfo=None) - datetime.datetime(1970, 1, 1)).total_seconds()
        return seconds, np.nan if offset is None else offset.total_seconds()

    if all(np.isnan(parse(text)[0]) for text in cells.drop_null()[:20].to_pylist()):
        return None
    texts, index = distinct(cells)
    seconds, offsets = np.array([*map(parse, texts), (np.nan, np.nan)])[index].T
    stamps = Stamps.of_seconds(seconds)
    stamps.offsets, stamps.flags = offsets, unread(cells, seconds)
    stamps.has_clock = bool(re.search("%[HIXc]", pattern))
    return stamps if stamps.flags.total() <= (len(cells) - cells.null_count) / 10 else None


def stamps_of_numbers(values: np.ndarray, is_date: bool) -> tuple[Stamps, str] | None:
    """Unix times or spreadsheet day numbers, and which they were.

    A column that is merely called "time" may count seconds from any start, so its numbers must
    be unmistakable.
    """
    codes = [code for suspect in find_suspects(values) for code in suspect.values if code < 0]
    values = np.where(np.isin(values, codes), np.nan, values)
    known = values[~np.isnan(values)]
    if not len(known):
        return None
    low, high = known.min(), known.max()
    for per_second in (1, 1e3, 1e6, 1e9):
        if (3e8 if is_date else 1e9) <= low / per_second and high / per_second < 2.5e9:
            return Stamps.of_seconds(values / per_second, offset=0), "Unix time"
    if low >= 20_000 and high < 60_000:
        minutes = known * 1440
        is_on_minutes = np.abs(minutes - minutes.round()).max() < 0.01
        if is_date or (is_on_minutes and np.any(np.abs(known - known.round(3)) > 1e-6)):
            stamps = Stamps.of_seconds(np.round((values - _SERIAL_OF_1970) * DAY))
            stamps.has_clock = bool(np.any(known % 1))
            return stamps, "spreadsheet day numbers"
    return None


def _are_short_months(cells: pa.Array) -> bool:
    """Whether Jan-24 is a month: days would differ in their number more often than in the name."""
    first = cells.drop_null()[:2000]
    if not matches(first, SHORT_MONTH).all():
        return False
    texts = distinct(first)[0]
    steps = [a[:-2] != b[:-2] for a, b in pairwise(texts)]
    return 2 * sum(steps) >= len(steps)


def _parse_iso(cells: pa.Array) -> Stamps | None:
    """The fast path, for ISO 8601 without offsets."""
    try:
        times = cells.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    dates = times.astype("datetime64[D]")
    days = (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    seconds = (times - dates) / np.timedelta64(1, "s")
    has_clock = (pc.max(pc.binary_length(cells)).as_py() or 0) > len("2024-01-31")
    return Stamps(days, seconds, np.full(len(days), np.nan), has_clock)
