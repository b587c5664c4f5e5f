"""Functions whose source is copied into exported Python modules, so they use only these imports."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy

from srtool.columns import MISSING_MARKS, level_key, level_name


def is_missing(cell: Any) -> bool:
    return not isinstance(cell, str) and str(cell) in ("None", "nan", "NaT", "<NA>")


def erf(values: Any) -> numpy.ndarray:
    import math

    return numpy.vectorize(math.erf, otypes=[float])(values)


def has_digits(cell: Any) -> bool:
    """A cell without any is a gap. One that has some but cannot be read is an error."""
    return any(map(str.isdigit, str(cell)))


def number(cell: Any) -> float:
    text = str(cell).strip().lstrip("<>=\u2264\u2265 ").lower()  # <0.05 counts as its limit
    return float(text) if has_digits(text) else {"false": 0.0, "true": 1.0}.get(text, numpy.nan)


def numbers(cells: Any, gaps: Sequence[float] = ()) -> numpy.ndarray:
    cells = numpy.atleast_1d(cells)
    if cells.dtype.kind in "OU":
        cells = numpy.array([number(cell) for cell in cells])
    cells = cells.astype(float)
    return numpy.where(numpy.isfinite(cells) & ~numpy.isin(cells, gaps), cells, numpy.nan)


def codes(cells: Any, levels: Sequence[str], others: dict[str, Any]) -> numpy.ndarray:
    """The position of each cell's level, or -1 for a level that training lacked."""
    exact = dict.fromkeys(MISSING_MARKS) | {level: n for n, level in enumerate(levels)} | others
    loose: dict[str, int] = {}
    for code, key in enumerate(map(level_key, levels)):
        loose[key] = -1 if key in loose else code
    cells = numpy.atleast_1d(numpy.asarray(cells, dtype=object))
    names = [None if is_missing(cell) else level_name(cell) for cell in cells]
    found = [n if n is None else exact.get(n, loose.get(level_key(n), -1)) for n in names]
    return numpy.array(found, dtype=float)


def pick(positions: numpy.ndarray, values: Sequence[float]) -> numpy.ndarray:
    """The value of each level. The last is that of a level that training lacked."""
    return numpy.array(values)[numpy.nan_to_num(positions).astype(int)]


def offset(cells: numpy.ndarray, keys: Sequence[float], values: Sequence[float]) -> numpy.ndarray:
    """The value of each cell's group, or 0 for a new or blank one."""
    known = dict(zip(keys, values, strict=True))
    return numpy.array([known.get(cell, 0.0) for cell in cells.tolist()])


def hours(cells: Any, origin: str) -> numpy.ndarray:
    """Hours since the origin, from timestamps or ISO text. Offsets count if both sides have one."""
    start = datetime.fromisoformat(origin)
    clock_start = start.replace(tzinfo=None)
    cells = numpy.atleast_1d(cells)
    if cells.dtype.kind == "M":
        return (cells - numpy.datetime64(clock_start)) / numpy.timedelta64(1, "h")
    found = numpy.full(len(cells), numpy.nan)
    for row, cell in enumerate(cells):
        if has_digits(cell):
            stamp = datetime.fromisoformat(str(cell).strip())
            zoned = stamp.tzinfo and start.tzinfo
            since = stamp - start if zoned else stamp.replace(tzinfo=None) - clock_start
            found[row] = since.total_seconds() / 3600
    return found


def standard_time(time: numpy.ndarray, changeovers: Sequence[float]) -> numpy.ndarray:
    return time - numpy.searchsorted(changeovers, time, side="right") % 2


def weekday(time: numpy.ndarray, first_day: int) -> numpy.ndarray:
    """0 for Monday. `time` is in hours from `first_day`, which is 0 for Thursday 1970-01-01."""
    return (numpy.floor(time / 24) + first_day + 3) % 7


def day_of_month(time: numpy.ndarray, first_day: int) -> numpy.ndarray:
    """0 for the first. `time` is in hours from `first_day`, which is 0 for 1970-01-01."""
    days = (numpy.floor(time / 24) + first_day).astype("datetime64[D]")
    return (days - days.astype("datetime64[M]")) / numpy.timedelta64(1, "D")
