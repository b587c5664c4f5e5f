"""Which rows are censored: those whose event did not come, and those beyond a detection limit."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from srtool.censored import censoring
from srtool.columns import Column, level_key, level_name
from srtool.errors import SrtoolError
from srtool.likelihoods import Likelihood, Outcome, family_named
from srtool.model.events import CENSORED_WORDS, EVENT_WORDS, Events
from srtool.pipeline.declaration import BadOptionError
from srtool.pipeline.options import Options, Roles
from srtool.table import find_column, match_column
from srtool.table.names import counted, listed

_FEWEST_TO_MATCH, _MOST_VALUES = 8, 20
_WITH_LIMITS = {
    "auto": "censored",
    "normal": "censored",
    "relative": "censored-relative",
    "amount": "censored-relative",
}


class Censored(NamedTuple):
    outcome: Outcome
    family: Likelihood
    notices: list[str]
    events: Events | None = None


def split_event(text: str, names: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """The column in `COLUMN[=VALUE,...]`, and the values."""
    name, equals, values = text.rpartition("=")
    if not equals or match_column(names, text):
        return find_column(names, text), ()
    return find_column(names, name.strip("= ")), tuple(map(level_name, values.split(",")))


def read_limits(cells: pd.Series, options: Options, has_sigma: bool) -> Censored:
    y, sides, name = cells.to_numpy(dtype=float), censoring(cells), cells.name
    chosen = _WITH_LIMITS.get(options.family, options.family)
    has_limits = f"the target {name!r} has detection limits"
    if chosen not in _WITH_LIMITS.values():
        raise SrtoolError(f"{has_limits}, so its family must be normal or relative")
    if has_sigma or options.denominator is not None:
        raise SrtoolError(f"{has_limits}, and takes no error bars, exposure or trials")
    if sides.all():
        raise SrtoolError(f"{has_limits} on every row, and no measured value")
    if demand := (family := family_named(chosen)).objection(y):
        raise SrtoolError(f"for relative errors, every value of {name!r} must be {demand}")
    counts = {"below": np.sum(sides < 0), "above": np.sum(sides > 0)}
    said = " and ".join(f"{counted(int(n), 'row')} {word}" for word, n in counts.items() if n)
    notice = f"{name!r} has {said} a detection limit. These are fitted as censored there."
    return Censored(Outcome(y, censored=sides), family, [notice])


def read_events(rows: pd.DataFrame, name: str, roles: Roles, options: Options) -> Censored:
    """`rows` have passed `without_empty_spans`."""
    assert roles.event is not None
    family = family_named("hazards" if options.family == "auto" else options.family)
    if not family.has_events:
        raise SrtoolError(
            "for a time to an event, the family must be hazards, weibull, lognormal or loglogistic"
        )
    if roles.sigma is not None or options.denominator is not None:
        raise SrtoolError("a time to an event takes no error bars, exposure or trials")
    cells, times = rows[roles.event].map(level_name), rows[name].astype(float)
    values = _event_values(roles.event, sorted(cells.unique()), roles.event_values)
    if not (times > 0).any():
        raise SrtoolError(f"every time in {name!r} is 0")
    if options.at is not None and options.at > times.max():
        raise BadOptionError("at", f"must not lie beyond the last time, {times.max():g}")
    others = tuple(sorted(set(cells) - set(values)))
    least, last = float(times[times > 0].min()), float(times.max())
    events = Events(roles.event, values, others, roles.entry, least, last)
    outcome = events.outcome(rows, Column(name))
    assert outcome.censored is not None
    if outcome.censored.all():
        raise SrtoolError(f"there are no events: every time in {name!r} is only a limit")
    if not np.ptp(outcome.y[outcome.censored == 0]):
        raise SrtoolError(f"a baseline needs events at two times or more, but {name!r} has one")
    count = int(np.sum(outcome.censored == 0))
    notice = f"The event is {roles.event!r} = {listed(values)}, in {counted(count, 'row')}."
    if others:
        rest = counted(len(rows) - count, "row")
        notice += f" The other {rest} ({listed(others)}) count as censored."
    zeros = f"A time of 0, in {counted(np.sum(times == 0), 'row')}, counts as {least / 2:g}."
    is_plain = is_bool_dtype(rows[roles.event]) and not roles.event_values
    notices = [notice] * (not is_plain) + [zeros] * bool(times.min() == 0)
    return Censored(outcome, family, notices, events)


def _event_values(name: str, present: list[str], asked: Sequence[str]) -> tuple[str, ...]:
    by_key = {level_key(value): value for value in present}
    if lacking := [value for value in asked if level_key(value) not in by_key]:
        raise SrtoolError(
            f"there are no events with {name!r} = {lacking[0]!r}; it has {listed(present)}"
        )
    if asked:
        return tuple(dict.fromkeys(by_key[level_key(value)] for value in asked))
    yes, no = (by_key.keys() & words for words in (EVENT_WORDS, CENSORED_WORDS))
    if len(no) == len(by_key):
        raise SrtoolError(f"there are no events: every row has {name!r} = {listed(present)}")
    # Of 1 and 2, either may be the event.
    if len(by_key) == 2 and (len(no) == 1 or yes - {"1"}) and len(yes) < 2:
        return (by_key[(yes or by_key.keys() - no).pop()],)
    if len(yes) == len(by_key):
        return tuple(present)
    raise SrtoolError(
        f"{name!r} has the values {listed(present)}; "
        f"name the one that is the event, as in --event {name}={present[-1]}"
    )


def giving_away(frame: pd.DataFrame, event: str, offered: Iterable[str]) -> list[str]:
    """The columns that only repeat how a row's follow-up ended, such as the cause of death.

    Their values part the endings into sets, with no value found in two of these.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    endings, kinds = pd.factorize(frame[event])

    def tells(cells: pd.Series) -> bool:
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        if len(values) > min(_MOST_VALUES, len(cells) / _FEWEST_TO_MATCH):
            return False
        size = len(kinds) + len(values)
        links = coo_array((np.ones(len(codes)), (endings, len(kinds) + codes)), (size, size))
        sets = connected_components(links, directed=False)[1][endings]
        # No column can match so many of each set by chance.
        return bool(np.sum(np.bincount(sets) >= _FEWEST_TO_MATCH) > 1)

    return [name for name in offered if tells(frame[name])]


def without_empty_spans(
    frame: pd.DataFrame, name: str, entry: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """Check the times, and skip the rows that left as they entered."""
    for column in filter(None, (name, entry)):
        if not is_numeric_dtype(cells := frame[column]):
            raise SrtoolError(f"the times in {column!r} must be numbers")
        if (bad := cells.astype(float) < 0).any():
            row = bad.idxmax()
            raise SrtoolError(
                f"a time in {column!r} cannot be negative; row {row:,} has {cells[row]:g}"
            )
    if (censoring(frame[name]) < 0).any():
        raise SrtoolError(f"a time in {name!r} cannot be written as below a limit")
    if entry is None:
        return frame, []
    starts, ends = frame[entry].astype(float), frame[name].astype(float)
    if (bad := starts > ends).any():
        row = bad.idxmax()
        raise SrtoolError(
            f"a row cannot enter after its exit; row {row:,} has {entry!r} = {starts[row]:g} "
            f"and {name!r} = {ends[row]:g}"
        )
    empty = (starts == ends) & (ends > 0)
    notice = f"Skipped {counted(empty.sum(), 'row')} whose exit is at the time of entry."
    return frame[~empty], [notice] * bool(empty.any())
