"""What the user knows, from names and text to the search's `Constraints`."""

import math
import re
from collections.abc import Callable, Sequence

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.formula import Formula
from srtool.pipeline.options import Options
from srtool.search.settings import Constraints

HOURS_IN = {"s": 1 / 3600, "min": 1 / 60, "h": 1.0, "d": 24.0, "w": 168.0, "y": 8766.0}


def split_period(text: str) -> tuple[str | None, str]:
    """`NAME=PERIOD` or `PERIOD`. A name may itself hold an equals sign."""
    name, equals, period = text.rpartition("=")
    return (name if equals else None), period


def build_constraints(options: Options, columns: Sequence[Column]) -> Constraints:
    """The options' names must be spelled as the columns' are."""
    positions = {column.name: index for index, column in enumerate(columns)}
    periods = tuple(dict.fromkeys(_period(text, columns) for text in options.periods))
    if periods and "sin" not in options.functions:
        raise SrtoolError("a period needs sin among the functions")
    rising = [positions[name] for name in options.increasing]
    falling = [positions[name] for name in options.decreasing]
    admits = _is_monotone(columns, rising, falling) if rising or falling else None
    # A formula shows the column of groups only if some constant differs between them.
    exposure = None if options.effect == options.by else options.effect
    kept = dict.fromkeys([*options.require, *filter(None, [exposure])])
    required = tuple(positions[name] for name in kept)
    return Constraints(options.functions, required, periods, admits, options.strict_units)


def _is_monotone(
    columns: Sequence[Column], rising: list[int], falling: list[int]
) -> Callable[[Formula], bool]:
    """A timestamp's weekday and day of the month are columns of their own, but go round with it."""
    from srtool.formula.bounds.monotone import monotone_check

    is_proved = monotone_check(columns, rising, falling)
    times = {columns[index].name for index in rising + falling if columns[index].kind == "time"}
    calendar = {i for i, column in enumerate(columns) if column.derived and column.reads in times}
    return lambda formula: calendar.isdisjoint(formula.inputs) and is_proved(formula)


def _period(text: str, columns: Sequence[Column]) -> tuple[int, float]:
    name, length = split_period(text)
    match = re.fullmatch(rf"\s*(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*({'|'.join(HOURS_IN)})?\s*", length)
    number = float(match[1] + (match[2] or "")) if match else 0.0
    if not match or not 0 < number < math.inf:
        raise SrtoolError(
            f"cannot read the period {length!r}; give a positive number, "
            f"with one of the units {', '.join(HOURS_IN)} for a timestamp"
        )
    index = _cycling_input(name, length, columns)
    column, unit = columns[index], match[3]
    if column.kind == "category":
        raise SrtoolError(f"column {column.name!r} holds categories, so it has no cycles")
    if unit and column.kind == "number":
        raise SrtoolError(
            f"column {column.name!r} holds plain numbers; "
            f"give the period in the same unit, without {unit!r}"
        )
    return index, number * HOURS_IN[unit or "h"]


def _cycling_input(name: str | None, length: str, columns: Sequence[Column]) -> int:
    if name is not None:
        return [column.name for column in columns].index(name)
    times = [i for i, column in enumerate(columns) if column.kind in ("time", "time_of_day")]
    candidates = times or [i for i, column in enumerate(columns) if column.kind == "number"]
    if not times and length.strip()[-1].isalpha():
        raise SrtoolError(f"the period {length} needs a timestamp, and no input is one")
    if len(candidates) != 1:
        raise SrtoolError(f"say which input has the period {length}: write NAME={length}")
    return candidates[0]
