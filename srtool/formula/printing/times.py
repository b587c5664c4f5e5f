"""Time in print: the unit that suits a record, periods, and dates."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from srtool.columns import Column
from srtool.formula.cycles import cycles
from srtool.formula.formula import Formula
from srtool.formula.printing.digits import rounded_text
from srtool.formula.printing.names import printable
from srtool.formula.shorthands import HOURS_IN

# Each unit's length in hours, and the period in hours from which it is used.
TIME_UNITS = (("d", 24.0, 72.0), ("h", 1.0, 0.9995), ("min", 1 / 60, 1 / 60), ("s", 1 / 3600, 0.0))
# The shortest record and the shortest cycle, in hours, that are counted in each unit.
_SUITS = {
    "years": (1.9 * HOURS_IN["years"], 55 * 24.0),
    "days": (7 * 24.0, 3 * 24.0),
    "hours": (3.0, 1.0),
    "minutes": (1 / 12, 1 / 60),
    "seconds": (0.0, 0.0),
}


def suitable_units(formula: Formula, columns: Sequence[Column]) -> dict[int, str]:
    """The unit of each timestamp that is better not counted in hours."""
    found = {}
    for index in formula.inputs:
        if columns[index].kind == "time" and (span := columns[index].high - columns[index].low):
            periods = [cycle.period for cycle in cycles(formula) if cycle.input == index]
            shortest = min([span, *periods])
            found[index] = next(u for u, (a, b) in _SUITS.items() if span >= a and shortest >= b)
    return {index: unit for index, unit in found.items() if unit in HOURS_IN}


def time_meaning(column: Column, unit: str = "hours") -> str:
    origin = datetime.fromisoformat(column.origin or "")
    clock = "" if column.zone is None else f", in the standard time of {printable(column.zone)}"
    if column.kind == "time":
        return f"{unit} since {origin.isoformat(sep=' ', timespec='minutes')}{clock}"
    offset = f" (UTC{origin:%z})" if origin.tzinfo else ""
    return f"the hour of the day, from 0 up to 24{offset}{clock}"


def date_text(hours: float, column: Column, with_time: bool = True) -> str | None:
    """An encoded time on the column's own clock, to the second, if a calendar has it."""
    hours = float(column.on_wall_clock(hours))
    origin = datetime.fromisoformat(column.origin or "").replace(tzinfo=None)
    try:
        stamp = origin + timedelta(seconds=round(3600 * hours))
    except OverflowError:
        return None
    stamp = stamp if with_time else stamp.replace(hour=0, minute=0, second=0)
    return stamp.isoformat(sep=" ").removesuffix(":00").removesuffix(" 00:00")


def period_text(period: float, column: Column) -> str:
    """A period, given in the column's encoded unit, in plain units: "24.0 h" or "365.2 d"."""
    unit = column.unit
    if column.kind in ("time", "time_of_day"):
        unit, length, _ = next((u for u in TIME_UNITS if period >= u[2]), TIME_UNITS[-1])
        period /= length
    text = rounded_text(period, 4)
    if text.isdigit() and len(text) < 4:
        text += ".0"
    return f"{text} {printable(unit)}" if unit else text
