"""Typed columns to the numbers that a formula sees.

A number is itself. A timestamp is hours since its column's origin. A time of day is the hour of
a timestamp, from 0 up to 24. A category is the position of its level, or -1 for an unseen one.
A missing cell is its column's fill value, or NaN if the column had no gap in training. A model
then predicts from the column's typical value.

A derived column is worked out from the cells of another, its source: whether a cell is missing,
or a timestamp's weekday or day of the month. To a search it is an ordinary number or category.
"""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from srtool.censored import censoring, has_limits, parse_limits
from srtool.clocks import as_stamps, on_clock, summer_changeovers
from srtool.errors import SrtoolError
from srtool.units import convert, same_unit

UNSEEN = -1
MAX_LEVELS = 1000
MISSING_LEVEL = "(missing)"
# What programs write for "no value".
MISSING_MARKS = frozenset(
    ["", "?", "--", "---", "----", "-----", "------", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaT"]
) | {"NaN", "nan", "NAN", "null", "NULL", "\\N"}
HOUR = pd.Timedelta(hours=1)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
DAYS_OF_MONTH = tuple(str(day) for day in range(1, 32))
# Levels whose order everyone knows.
_SCALES = (
    ("no", "yes"),
    ("false", "true"),
    ("absent", "present"),
    ("control", "placebo", "treated", "treatment"),
    ("none", "low", "mild", "small", "medium", "moderate", "high", "severe", "large"),
    tuple(day.casefold() for day in WEEKDAYS),
)
LARGEST = 1e100
_FEWEST_REPEATS = 4  # of a gap or a calendar day, for its effect to be told from chance


@dataclass(frozen=True)
class Filter:
    """One step from a series to a column of its past. See `model.forecasting.filters`."""

    name: Literal["is", "log", "sqrt", "diff", "lag", "mean", "ewm", "seasonal"]
    sizes: tuple[int, ...] = ()

    @property
    def arguments(self) -> list[str]:
        """As they are printed after the series."""
        return [] if (self.name, self.sizes) == ("diff", (1,)) else list(map(str, self.sizes))


@dataclass(frozen=True)
class Column:
    """One input. `low` and `high` are its encoded training range.

    `origin` is an ISO timestamp, with the offset of the training data's clock if it had one.
    With a `zone`, stamps are in local time, and that zone's summer time is undone. A category's
    `fill` is the position of its last level, `MISSING_LEVEL`. `codes` are numbers that mean
    "missing". `file_unit` is what the training table called the unit, if the user gave another.
    A column that `is_group` may only give offsets: it is no input for terms, baselines or effects.
    `typical` stands in for a gap in a prediction, if training had no gap to give a `fill`.
    The levels of a category that `is_ordered` are in their natural order.
    In a forecast, `filters` make a column from the past of its source, innermost first.
    """

    name: str
    kind: Literal["number", "time", "time_of_day", "category"] = "number"
    low: float = 0.0
    high: float = 0.0
    levels: tuple[str, ...] = ()
    origin: str | None = None
    unit: str | None = None
    fill: float | None = None
    source: str | None = None
    derived: Literal["missing", "weekday", "day_of_month"] | None = None
    zone: str | None = None
    codes: tuple[float, ...] = ()
    file_unit: str | None = None
    is_group: bool = False
    typical: float | None = None
    is_ordered: bool = False
    filters: tuple[Filter, ...] = ()

    @property
    def reads(self) -> str:
        """The name of the user's column that holds the cells."""
        return self.name if self.source is None else self.source

    @property
    def changeovers(self) -> tuple[float, ...]:
        """The hours on the wall clock from which it is summer time, standard time, summer time…"""
        return () if self.zone is None else summer_changeovers(self.zone, pd.Timestamp(self.origin))

    @property
    def always_filled(self) -> "Column":
        return self if self.fill is not None else replace(self, fill=self.typical)

    def on_wall_clock(self, hours: Any) -> Any:
        """Encoded hours, with summer time put back."""
        return hours + np.searchsorted(self.changeovers, hours, side="right") % 2

    def gaps(self, cells: pd.Series) -> np.ndarray:
        return np.isnan(self._encode(cells))

    def encode(self, cells: pd.Series) -> np.ndarray:
        numbers = self._encode(cells)
        return numbers if self.fill is None else np.where(np.isnan(numbers), self.fill, numbers)

    def _encode(self, cells: pd.Series) -> np.ndarray:
        if self.derived == "missing":
            return np.isnan(self._numbers(cells)).astype(float)
        if self.derived is not None:
            return self._calendar(cells)
        if self.kind == "category":
            return self._positions(cells)
        if self.kind == "number":
            return self._numbers(cells)
        hours = self._hours(cells)
        hours = hours - np.searchsorted(self.changeovers, hours, side="right") % 2
        return hours % 24 if self.kind == "time_of_day" else hours

    def _positions(self, cells: pd.Series) -> np.ndarray:
        """Another spelling of a level is that level, unless it could be either of two."""
        exact = {level: code for code, level in enumerate(self.levels)}
        for word, digit in (("False", "0"), ("True", "1")):  # a file's TRUE is read as 1
            if (word in exact) != (digit in exact):
                exact[word] = exact[digit] = exact.get(word, exact.get(digit, UNSEEN))
        loose: dict[str, int] = {}
        for code, key in enumerate(map(level_key, self.levels)):
            loose[key] = UNSEEN if key in loose else code

        def position(name: str) -> float:
            if name in exact:
                return exact[name]
            return np.nan if name in MISSING_MARKS else loose.get(level_key(name), UNSEEN)

        codes, names = _factorise(cells.mask(cells.isin(self.codes)) if self.codes else cells)
        return np.array([*map(position, names), np.nan])[codes]

    def _calendar(self, cells: pd.Series) -> np.ndarray:
        start = pd.Timestamp(self.origin).tz_localize(None)
        days = start + pd.to_timedelta(self._hours(cells) // 24, unit="D")
        return np.asarray(days.day_of_week if self.derived == "weekday" else days.day - 1, float)

    def _numbers(self, cells: pd.Series) -> np.ndarray:
        if pd.api.types.is_datetime64_any_dtype(cells):
            raise SrtoolError(
                f"column {self.reads!r} holds timestamps, but held numbers in the fit"
            )
        try:
            cells = parse_limits(cells) if has_limits(cells) else cells
            numbers = cells.to_numpy(dtype=float, na_value=np.nan)
        except (TypeError, ValueError):
            raise SrtoolError(
                f"column {self.reads!r} holds text, but held numbers in the fit"
            ) from None
        numbers = np.where(np.isfinite(numbers) & ~np.isin(numbers, self.codes), numbers, np.nan)
        unit = cells.attrs.get("units", {}).get(cells.name)
        if self.file_unit and same_unit(unit, self.file_unit):
            return numbers
        return convert(numbers, unit, self.unit, self.reads)

    def _hours(self, cells: pd.Series) -> np.ndarray:
        if cells.isna().all():
            return np.full(len(cells), np.nan)
        origin = pd.Timestamp(self.origin)
        try:
            if pd.api.types.is_numeric_dtype(cells):
                raise ValueError
            if not pd.api.types.is_datetime64_any_dtype(cells):
                cells = on_clock(cells, origin.tz)
        except (TypeError, ValueError):
            raise SrtoolError(
                f"column {self.reads!r} must hold timestamps, as in the fit"
            ) from None
        # A stamp without an offset is read on the same clock as the other side.
        if cells.dt.tz is None or origin.tz is None:
            cells, origin = cells.dt.tz_localize(None), origin.tz_localize(None)
        return ((cells - origin) / HOUR).to_numpy(dtype=float, na_value=np.nan)


def describe_columns(
    frame: pd.DataFrame,
    names: Sequence[str],
    *,
    time_of_day: Collection[str] = (),
    categorical: Collection[str] = (),
    groups: Collection[str] = (),
    units: Mapping[str, str] | None = None,
) -> tuple[Column, ...]:
    """Learn how to encode the named columns, their ranges, and what stands in for their gaps.

    `groups` become categories that only give offsets. A gap in one is an unseen level.
    """
    described = []
    for name in names:
        column = _describe(name, frame[name], name in time_of_day, name in (*categorical, *groups))
        numbers = column.encode(frame[name])
        if (gaps := np.isnan(numbers)).all():
            raise SrtoolError(f"column {name!r} is empty")
        if name in groups:
            column = replace(column, is_group=True, fill=float(UNSEEN))
        elif gaps.any() and column.kind == "category":
            levels = tuple(dict.fromkeys([*column.levels, MISSING_LEVEL]))
            column = replace(column, levels=levels, fill=float(levels.index(MISSING_LEVEL)))
        elif gaps.any():
            # A value that occurs, so that it is short to print and a code stays a code.
            column = replace(column, fill=float(np.nanquantile(numbers, 0.5, method="lower")))
        written = frame.attrs.get("units", {}).get(name)
        unit = (units or {}).get(name, written)
        codes = tuple(frame.attrs.get("codes", {}).get(name, ()))
        column = replace(
            column, unit=unit, file_unit=None if unit == written else written, codes=codes
        )
        described.append(with_range(column, frame))
    return tuple(described)


def check_magnitudes(columns: Iterable[Column]) -> None:
    """A fit in the table's own units multiplies its numbers, and the products must be floats."""
    for column in columns:
        size = max(abs(column.low), abs(column.high))
        if LARGEST < size < np.inf:
            raise SrtoolError(
                f"{column.name!r} has values beyond {LARGEST:g}; give it a larger unit"
            )
        if 0 < size < 1 / LARGEST:
            raise SrtoolError(
                f"{column.name!r} stays below {1 / LARGEST:g}; give it a smaller unit"
            )


def with_derived(frame: pd.DataFrame, columns: Sequence[Column]) -> tuple[Column, ...]:
    """The columns, followed by those derived from them that the rows show often enough."""
    derived, seen_gaps = [], set()
    for column in columns:
        name, cells = column.name, frame[column.name]
        if column.is_group:
            continue
        if column.kind == "number" and column.fill is not None:
            flag = Column(f"missing({name})", source=name, derived="missing", codes=column.codes)
            gaps = flag.encode(cells).astype(bool)
            if gaps.sum() >= _FEWEST_REPEATS and gaps.tobytes() not in seen_gaps:
                seen_gaps.add(gaps.tobytes())
                derived.append(flag)
        elif column.kind == "time" and column.fill is None:
            derived += _calendar_columns(column, cells)
    taken = set(frame.columns)
    return (*columns, *(with_range(c, frame) for c in derived if c.name not in taken))


def own_names(columns: Sequence[Column], positions: Iterable[int] | None = None) -> list[str]:
    """The user's columns that these columns read, once each and in the columns' order."""
    chosen = columns if positions is None else [columns[index] for index in positions]
    read = {column.reads for column in chosen}
    return [name for name in dict.fromkeys(c.reads for c in columns) if name in read]


def encode(
    frame: pd.DataFrame, columns: Sequence[Column], needed: Collection[int] | None = None
) -> np.ndarray:
    """Rows by columns, matched by name. A column that is not `needed` is left as NaN."""
    positions = range(len(columns)) if needed is None else needed
    if missing := [name for name in own_names(columns, positions) if name not in frame.columns]:
        raise SrtoolError(f"the data lacks the column(s) {', '.join(map(repr, missing))}")
    x = np.full((len(frame), len(columns)), np.nan, order="F")
    for index in positions:
        x[:, index] = columns[index].encode(frame[columns[index].reads])
    return x


def sorted_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """As numbers if they all are, and else as text."""
    levels = sorted(levels)
    with suppress(ValueError):
        levels = sorted(levels, key=float)
    return tuple(levels)


def group_names(column: Column, keys: Iterable[float]) -> list[str]:
    """What a table calls the groups that have these encoded values."""
    if column.kind == "category":
        return [column.levels[int(key)] for key in keys]
    if column.kind == "time":
        start = pd.Timestamp(column.origin)
        return [str((start + key * HOUR).round("s")).removesuffix(" 00:00:00") for key in keys]
    return [level_name(float(key)) for key in keys]


def level_name(cell: Any) -> str:
    """One spelling for a level, so that 1, 1.0 and "1.0" are the same."""
    text = str(cell).strip()
    whole, _, decimals = text.partition(".")
    if whole.removeprefix("-").isdigit() and not decimals.strip("0"):
        return whole
    return text


def level_key(level: str) -> str:
    """What the spellings of a level share: they may differ in case, spacing or a last point."""
    return " ".join(unicodedata.normalize("NFKC", level).casefold().split()).removesuffix(".")


def _factorise(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, values = pd.factorize(cells)
    names = [level_name(value) for value in values]
    sides = censoring(cells)
    for code, side in set(zip(codes[sides != 0], sides[sides != 0], strict=True)):
        names[code] = f"{'<' if side < 0 else '>'}{values[code]:.12g}"
    return codes, names


def with_range(column: Column, frame: pd.DataFrame) -> Column:
    numbers = column.encode(frame[column.reads])
    typical = UNSEEN if column.kind == "category" else np.quantile(numbers, 0.5, method="lower")
    low, high = float(numbers.min()), float(numbers.max())
    return replace(column, low=low, high=high, typical=float(typical))


def _calendar_columns(time: Column, cells: pd.Series) -> list[Column]:
    days = np.unique(time.encode(cells) // 24)
    # In a weekly or monthly record, the calendar says only when the readings were taken.
    if len(days) < 2 or np.median(np.diff(days)) >= 7:
        return []
    base = Column(time.name, "category", origin=time.origin, source=time.name)
    calendar = (
        replace(base, name=f"weekday({time.name})", levels=WEEKDAYS, derived="weekday"),
        replace(
            base, name=f"day_of_month({time.name})", levels=DAYS_OF_MONTH, derived="day_of_month"
        ),
    )
    return [column for column in calendar if len(days) >= _FEWEST_REPEATS * len(column.levels)]


def _describe(name: str, cells: pd.Series, time_of_day: bool, categorical: bool) -> Column:
    if categorical:
        return _category(name, cells, 100 * MAX_LEVELS)  # such as one level for each subject
    kind = pd.api.types.infer_dtype(cells, skipna=True)
    if kind in ("date", "datetime"):
        cells = as_stamps(cells)
    if pd.api.types.is_datetime64_any_dtype(cells):
        origin = cells.min().normalize().isoformat()
        return Column(name, "time_of_day" if time_of_day else "time", origin=origin)
    if time_of_day:
        raise SrtoolError(f"column {name!r} holds no timestamps, so it has no time of day")
    if kind in ("timedelta", "timedelta64", "complex"):
        raise SrtoolError(f"column {name!r} holds {kind} values; convert it to plain numbers")
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"):
        return Column(name)
    return _category(name, cells, MAX_LEVELS)


def _category(name: str, cells: pd.Series, most: int) -> Column:
    levels = sorted(set(_factorise(cells)[1]))
    if len(levels) > most:
        raise SrtoolError(f"column {name!r} has {len(levels):,} levels; the limit is {most:,}")
    scales: Iterable[Sequence[str]] = _SCALES
    if getattr(cells.dtype, "ordered", False):
        scales = [[level_name(level).casefold() for level in cells.cat.categories]]
    for scale in scales:
        places = {word: place for place, word in enumerate(scale)}
        if all(level.casefold() in places for level in levels):
            levels.sort(key=lambda level: places[level.casefold()])
            return Column(name, "category", levels=tuple(levels), is_ordered=True)
    return Column(name, "category", levels=sorted_levels(levels))
