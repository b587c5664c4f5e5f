"""The order of a target's levels."""

from collections.abc import Sequence

import pandas as pd
from pandas.api.types import is_numeric_dtype

from srtool.censored import censoring
from srtool.columns import describe_columns, level_key, level_name
from srtool.errors import SrtoolError
from srtool.model.classes import Label
from srtool.table.names import listed

# Each has a cut point to fit. A longer scale does as well as a number.
MOST_LEVELS = 30


def ordered_levels(cells: pd.Series, order: Sequence[str]) -> tuple[tuple[Label, ...], list[str]]:
    """The levels that the cells have, from the lowest up, and a notice of any that they lack.

    One text for the `order` is parted at its commas.
    """
    name = str(cells.name)
    if (count := cells.nunique()) > MOST_LEVELS:
        raise SrtoolError(
            f"the target {name!r} has {count:,} values; ordered levels can be {MOST_LEVELS} at most"
        )
    column = describe_columns(cells.to_frame(name), [name], categorical=[name])[0]
    values = pd.Series(cells.dropna().unique().tolist())
    # A level such as ">2" is a word.
    values = values.astype(str) if censoring(cells).any() else values
    levels, notices = list(column.levels), []
    if order:
        words = [w.strip() for w in (order[0].split(",") if len(order) == 1 else order)]
        places = {level_key(level_name(word)): place for place, word in enumerate(words)}
        if len(places) < len(words):
            raise SrtoolError(f"the order names a level twice: {listed(words, MOST_LEVELS)}")
        if lacking := [level for level in levels if level_key(level) not in places]:
            raise SrtoolError(f"the order lacks {listed(lacking)}, which the target {name!r} has")
        levels.sort(key=lambda level: places[level_key(level)])
        if len(present := set(map(level_key, levels))) < len(levels):
            raise SrtoolError(f"the target {name!r} spells a level in two ways: {listed(levels)}")
        if unused := [word for word in words if level_key(level_name(word)) not in present]:
            notices.append(f"No row has {listed(unused)} in {name!r}, so no prediction does.")
    elif not (column.is_ordered or is_numeric_dtype(values)):
        raise SrtoolError(
            f"the target {name!r} has the levels {listed(levels)}; "
            "give their order, from the lowest up, with --order"
        )
    if len(levels) == 1:
        raise SrtoolError(f"the target {name!r} has only one level, {levels[0]!r}")
    is_numeric = values.dtype.kind in "iuf"
    return tuple(map(float, levels) if is_numeric else levels), notices
