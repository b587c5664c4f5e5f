"""A table's dates and times of day, brought together as timestamps."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from srtool.errors import SrtoolError
from srtool.table.cells.dates import COMPACT_MONTH, COMPACT_STAMP
from srtool.table.cells.numbers import parse_numbers
from srtool.table.cells.rows import matches
from srtool.table.conventions import Conventions, saved_for
from srtool.table.names import counted, listed, match_column
from srtool.table.options import DATE_ORDERS
from srtool.table.times import date_parts as calendar
from srtool.table.times.timestamps import (
    DAY,
    DateColumn,
    Stamps,
    parse_clocks,
    parse_with_pattern,
    stamps_of_numbers,
    unread,
)

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class TimeColumns:
    def __init__(self, date_format: str | None, conventions: Conventions) -> None:
        self._conventions = conventions
        self._given_order = _order_in(date_format or "")
        if date_format and date_format not in DATE_ORDERS:
            conventions.date_format = date_format
        self._is_given = date_format is not None
        self._is_first_file = set(conventions.kinds.values()) <= {"text"}
        self._orders: dict[str, str] = {}
        self.notices: dict[str, None] = {}  # in order, and once however many blocks there are
        self.flags: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def follows_pattern(self, cells: pa.Array) -> bool:
        pattern = self._conventions.date_format
        return pattern is not None and parse_with_pattern(cells, pattern) is not None

    def are_stamps(self, name: str, cells: pa.Array) -> bool:
        column = DateColumn(name, cells)
        read = np.any([~np.isnan(column.stamps(order).days) for order in DATE_ORDERS], axis=0)
        return bool(read.mean() >= 0.7)

    def convert(self, columns: dict[str, Any]) -> dict[str, str]:
        """Replace the time columns' cells. Returns which columns went into which timestamp.

        Such a column stays, so that the others keep their numbers.
        """
        stamps = self._stamps(columns)
        clocks = {}
        for name, cells in columns.items():
            if self._conventions.kinds.get(name) == "clock":
                clocks[name] = parse_clocks(cells.cast(pa.string()), bare=True)
                columns[name] = clocks[name][0] / 3600
                self.flags[name].update(unread(cells, columns[name]))
        joined = self._join_clocks(stamps, clocks, columns)
        for name in clocks.keys() - joined.keys():
            self._note(f"Read {name!r} as hours, since no date goes with it.")
        numbers = {n: v for n, v in columns.items() if isinstance(v, np.ndarray)}
        if not stamps and (parts := self._parts(numbers)):
            name = "timestamp" + "_" * any(n.lower() == "timestamp" for n in columns)
            stamps[name] = calendar.stamps_of_parts({p: numbers[n] for p, n in parts.items()})
            joined.update(dict.fromkeys(parts.values(), name))
            self._note(f"Made the column {name!r} from {listed(parts.values(), 6)}.")
        for name, column in stamps.items():
            self._fold_typical_year(name, column)
            columns[name] = column.to_series(name, self._origin(name))
            self.flags[name].update(column.flags)
            offsets = np.unique(column.offsets[~np.isnan(column.offsets)])
            if len(offsets) > 1 and self._origin(name) is None:
                self._note(f"The UTC offset in {name!r} changes; all rows use the smallest.")
        return joined

    def _parts(self, numbers: dict[str, np.ndarray]) -> dict[str, str]:
        """The columns of the year, the month and so on: those of the fit, if the file has them."""
        saved = self._conventions
        parts = {part: match_column(numbers, name) or "" for part, name in saved.parts.items()}
        if "year" not in parts or not all(parts.values()) or parts.keys() - calendar.PARTS.keys():
            parts = calendar.find_parts(numbers, saved.monthly)
        if parts and "hour" in saved.parts and "hour" not in parts:
            raise SrtoolError(f"the column {saved.parts['hour']!r}, with the hour, is missing")
        saved.parts = parts
        return parts

    def _origin(self, name: str) -> str | None:
        column = self._conventions.columns.get(name)
        return None if column is None else column.origin

    def _stamps(self, columns: dict[str, Any]) -> dict[str, Stamps]:
        stamps: dict[str, Stamps] = {}
        dates = []
        for name, cells in columns.items():
            column: Stamps | DateColumn | None = None
            if isinstance(cells, pa.Array) and self._conventions.kinds.get(name) == "time":
                column = self._read_dates(name, cells.cast(pa.string()))
            elif isinstance(cells, np.ndarray) and self._is_first_file:
                is_date = calendar.names_date(name)
                was_number = name in self._conventions.columns and not self._origin(name)
                if (is_date or calendar.names_time(name)) and not was_number:
                    column = self._read_counts(name, cells, is_date)
            if isinstance(column, DateColumn):
                dates.append(column)
            elif column is not None:
                stamps[name] = column
        allowed = [[self._given_order] if self._given_order else c.orders() for c in dates]
        proven = {orders[0] for orders in allowed if len(orders) == 1}
        for column, orders in zip(dates, allowed, strict=True):
            stamps[column.name] = column.stamps(self._order(column, orders, proven))
        return {name: stamps[name] for name in columns if name in stamps}

    def _read_dates(self, name: str, cells: pa.Array) -> Stamps | DateColumn:
        pattern = self._conventions.date_format
        if pattern and (stamps := parse_with_pattern(cells, pattern)):
            return stamps
        first = cells.drop_null()[:20]
        is_compact = matches(first, f"{COMPACT_STAMP}|{COMPACT_MONTH}").all()
        is_count = not parse_numbers(first).flags and not is_compact
        if is_count and (stamps := self._read_counts(name, parse_numbers(cells).values, True)):
            return stamps
        return DateColumn(name, cells, self._origin(name))

    def _read_counts(self, name: str, values: np.ndarray, is_date: bool) -> Stamps | None:
        if (found := stamps_of_numbers(values, is_date)) is None:
            return None
        self._conventions.kinds[name] = "time"
        self._note(f"Read {name!r} as {found[1]}.")
        return found[0]

    def _order(self, column: DateColumn, orders: list[str], proven: set[str]) -> str:
        if not orders:
            return "dmy"
        hints = [
            orders[0] if len(orders) == 1 else None,
            _order_in(column.name),
            min(proven) if len(proven) == 1 else None,
            "dmy" if len(orders) > 1 and "." in column.example() else None,  # never month first
            self._conventions.date_order,
        ]
        order = next((hint for hint in hints if hint and hint in orders), None)
        if order is None:
            raise SrtoolError(
                f"dates such as {column.example()!r} in {column.name!r} may have the "
                f"{' or the '.join(_ORDER_NAMES[order] for order in orders)}; "
                f"say which with --date-format {' or '.join(orders)}"
            )
        if self._orders.setdefault(column.name, order) != order:
            raise SrtoolError(
                f"later dates in {column.name!r} have the {_ORDER_NAMES[order]}, unlike those "
                f"before them; say which is right with --date-format {order}"
            )
        self._conventions.date_order = order
        if not self._is_given:
            self._note(f"Read the dates in {column.name!r} with the {_ORDER_NAMES[order]}.")
        return order

    def _join_clocks(
        self,
        stamps: dict[str, Stamps],
        clocks: dict[str, tuple[np.ndarray, np.ndarray]],
        columns: dict[str, Any],
    ) -> dict[str, str]:
        joined: dict[str, str] = {}
        names = list(columns)
        for date, column in stamps.items():
            saved = saved_for(date, self._conventions.clocks)
            if np.any(column.seconds > 0) or (column.has_clock and not (clocks or saved)):
                continue
            position = names.index(date)
            beside = names[position + 1 : position + 2] + names[max(position - 1, 0) : position]
            if saved is not None:
                match = match_column(names, saved)
                if match is None and not column.has_clock:
                    raise SrtoolError(f"the column {saved!r}, with the time of day, is missing")
                nearby = [match] if match else []
            else:
                nearby = beside + [name for name in names if name not in beside] * (
                    len(stamps) == 1
                )
            for name in nearby:
                clock = clocks.get(name)
                if clock and not (saved or name in beside or calendar.names_time(name)):
                    continue
                if clock and not saved and _is_measurement(name, clock[0]):
                    continue
                has_repeats = len(np.unique(column.days)) < len(column.days) / 2
                may_be_clock = saved or (has_repeats and self._is_first_file)
                if clock is None and may_be_clock and isinstance(columns[name], np.ndarray):
                    hhmm = saved_for(name, self._conventions.hhmm)
                    hhmm = calendar.is_hhmm(name, columns[name]) if hhmm is None else hhmm
                    if hhmm is not None:
                        self._conventions.hhmm[name] = hhmm
                        clock = calendar.clock_of_numbers(columns[name], hhmm), column.offsets
                if clock and name not in joined:
                    column.seconds = clock[0]
                    column.offsets = column.offsets if np.isnan(clock[1]).all() else clock[1]
                    joined[name], self._conventions.clocks[date] = date, name
                    self._note(f"Joined the time of day in {name!r} to the date in {date!r}.")
                    break
        return joined

    def _fold_typical_year(self, name: str, column: Stamps) -> None:
        folded = self._conventions.typical_year
        if self._is_first_file and name not in folded and calendar.is_typical_year(column.days):
            folded.append(name)
        if match_column(folded, name) is not None:
            column.days = calendar.into_typical_year(column.days)
            self._note(
                f"{name!r} is a typical year, with months from different years; "
                f"all its dates were moved to {calendar.TYPICAL_YEAR}."
            )

    def _note(self, notice: str) -> None:
        self.notices[notice] = None


def order_notices(frame: pd.DataFrame) -> list[str]:
    """What is irregular about the table's first timestamp."""
    name = next((name for name, kind in frame.dtypes.items() if kind.kind == "M"), None)
    if name is None:
        return []
    times, faults = frame[name].dropna(), []
    if not (times.is_monotonic_increasing or times.is_monotonic_decreasing):
        faults.append("is not in order")
    if not times.is_unique:
        faults.append(f"repeats an earlier time in {counted(times.duplicated().sum(), 'row')}")
    return [f"{name!r} {' and '.join(faults)}; all rows are kept."] if faults else []


def _is_measurement(name: str, seconds: np.ndarray) -> bool:
    """A day's length or its sunrise is something measured, not when the row was taken."""
    words = r"duration|elapsed|length|sunrise|sunset|pace|lap|finish"
    return bool(np.any(seconds > DAY) or re.search(words, name, re.I))


def _order_in(text: str) -> str | None:
    """The order that 'dmy', '%d/%m/%Y' or a name such as 'Date (MM/DD/YYYY)' spells out."""
    if text in DATE_ORDERS:
        return text
    fields = re.findall(r"%-?([dmyY])", text)
    if spelled := re.search(r"(?i)\b([dmy])\1{0,3}[-/.]([dmy])\2?[-/.]([dmy])", text):
        fields = list(spelled.groups())
    order = "".join(fields).lower()
    return order if order in DATE_ORDERS else None
