"""A table as runs: the times, the driving inputs, and each measurement of a state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from srtool.columns import Column, describe_columns, level_name
from srtool.errors import SrtoolError
from srtool.inference import Bounds
from srtool.model.simulation import time_text
from srtool.table import censoring, find_column, select_columns
from srtool.table.names import listed
from srtool.table.time_names import directions, is_measured, names_time

Array = np.ndarray

FEWEST_TIMES = 5
MOST_STATES = 12
# Runs times states: the fit is cubic in them.
MOST_STARTS = 500


@dataclass(frozen=True, eq=False)
class Runs:
    """A *row* is one time of one run, and run k has the rows from `ends[k]` to `ends[k + 1]`.

    The `columns` are the states, the driving inputs and the time; `drives` has the last two, for
    each row. Each measurement `y` is of one `state` in one `row`. A hidden state has none.
    They are sorted by state, then by row. The `known` starts are runs by states, with NaN for those
    that are to be fitted. Every fit keeps the constants within the `bounds`.
    """

    columns: tuple[Column, ...]
    drives: Array
    ends: Array
    labels: tuple[str, ...]
    row: Array
    state: Array
    y: Array
    known: Array | None = None
    bounds: Bounds | None = None

    @property
    def states(self) -> int:
        return len(self.columns) - self.drives.shape[1]

    @property
    def times(self) -> Array:
        return self.drives[:, -1]

    @property
    def spans(self) -> list[slice]:
        return [slice(*pair) for pair in pairwise(self.ends)]

    @cached_property
    def measured(self) -> list[int]:
        return np.unique(self.state).tolist()

    @cached_property
    def values(self) -> Array:
        """Rows by states, with the mean of any replicates, and NaN where there is no value."""
        sums, counts = np.zeros((2, len(self.drives), self.states))
        np.add.at(sums, (self.row, self.state), self.y)
        np.add.at(counts, (self.row, self.state), 1)
        return sums / np.where(counts, counts, np.nan)

    @cached_property
    def sizes(self) -> Array:
        """Each state's standard deviation. A hidden one gets the largest."""
        sizes = np.zeros(self.states)
        sizes[self.measured] = [self.y[self.state == state].std() for state in self.measured]
        return np.where(sizes > 0, sizes, sizes.max() or 1.0)

    def explained(self, fitted: Array, among: Array | slice = slice(None)) -> float:
        """The R² of a value for each measurement, averaged over the states."""
        table = pd.DataFrame({"y": self.y, "error": (self.y - fitted) ** 2, "state": self.state})
        spread = table.groupby("state")["y"].transform("var", ddof=0)
        shares = (table["error"].fillna(np.inf) / spread)[among].groupby(table["state"]).mean()
        return float(1 - shares.mean())

    def prepared(self) -> "Runs | None":
        """With known starts, if a first row has a state at exactly 0: such a row is usually what
        was put into the experiment, and no measurement.
        """
        first = self.values[self.ends[:-1]]
        known = np.where((first == 0).any(axis=1, keepdims=True), first, np.nan)
        is_start = np.isin(self.row, self.ends[:-1][(first == 0).any(axis=1)])
        if self.known is not None:
            known = np.where(np.isnan(self.known), known, self.known)
        kept = {name: getattr(self, name)[~is_start] for name in ("row", "state", "y")}
        return replace(self, known=known, **kept) if is_start.any() else None

    def thinned(self, most: int) -> "Runs":
        """About `most` rows: each run's ends, and an even share of each state's measurements."""
        if (step := -(-len(self.times) // most)) == 1:
            return self
        rank = np.arange(len(self.y)) - np.searchsorted(self.state, self.state)
        rows = np.unique([*self.row[rank % step == 0], *self.ends[:-1], *(self.ends[1:] - 1)])
        kept = np.isin(self.row, rows)
        row, ends = np.searchsorted(rows, self.row[kept]), np.searchsorted(rows, self.ends)
        return replace(
            self,
            drives=self.drives[rows],
            ends=ends,
            row=row,
            state=self.state[kept],
            y=self.y[kept],
        )

    def with_hidden(self, names: Sequence[str]) -> "Runs":
        own, others = self.columns[: self.states], self.columns[self.states :]
        return replace(self, columns=(*own, *map(Column, names), *others))


def find_time(frame: pd.DataFrame, states: Sequence[str], by: str | None) -> str:
    """Of the timestamps and the columns named like a time, the one that moves on most often within
    the runs; or else one that rises. A mere count of the rows comes last.
    """
    runs, ranks = pd.factorize(frame[by])[0] if by else np.zeros(len(frame)), {}
    for name, cells in frame.drop(columns=[*states, by], errors="ignore").items():
        is_stamp, name = is_datetime64_any_dtype(cells), str(name)
        if not (is_stamp or is_numeric_dtype(cells)) or not len(signs := directions(cells, runs)):
            continue
        is_named = names_time(name, ["age"]) and not is_measured(name, signs)
        is_count = any(cells.tolist() == list(range(k, k + len(cells))) for k in (0, 1))
        if is_stamp or is_named or np.sum(signs > 0) > 0.7 * (cells.count() - 1):
            ranks[name] = is_stamp or is_named, abs(signs.sum()), is_stamp, not is_count
    if not ranks:
        raise SrtoolError("no column looks like the time; name one with --time")
    return max(ranks, key=ranks.__getitem__)


def find_drives(
    frame: pd.DataFrame,
    time: str,
    taken: Sequence[str],
    asked: Sequence[str],
    exclude: Sequence[str],
) -> tuple[list[str], list[str]]:
    """The driving inputs, and notices about the columns that are left out."""
    asked = [name for a in asked if (name := find_column(frame.columns, a)) != time]
    if both := [name for name in asked if name in taken]:
        raise SrtoolError(f"{listed(both)} cannot be a driving input and also be in other use")
    parts = [part for part, whole in frame.attrs.get("joined", {}).items() if whole == time]
    table = frame.assign(**{time: describe_columns(frame, [time])[0].encode(frame[time])})
    chosen = select_columns(table, time, asked, [*exclude, *parts], keep=taken, required=())
    inputs = [name for name in chosen.inputs if name not in taken]
    if text := [name for name in inputs if not is_numeric_dtype(frame[name])]:
        chosen.notices.append(f"Left out {listed(text)} (not numbers). --by names the runs.")
    return [name for name in inputs if name not in text], chosen.notices


def describe_variables(
    frame: pd.DataFrame, states: Sequence[str], drives: Sequence[str], time: str
) -> tuple[Column, ...]:
    """A state that the table lacks is hidden."""
    if len(states) > MOST_STATES:
        raise SrtoolError(f"there are {len(states)} states, and the limit is {MOST_STATES}")
    own = [name for name in (*states, *drives, time) if name in frame.columns]
    columns = {c.name: replace(c, fill=None) for c in describe_columns(frame, own)}
    for name, column in columns.items():
        if column.kind != "number" and (name, column.kind) != (time, "time"):
            raise SrtoolError(f"column {name!r} must hold numbers")
        count = int(np.isfinite(column.encode(frame[name])).sum())
        if name not in drives and count < FEWEST_TIMES:
            raise SrtoolError(
                f"too few points: {name!r} has {count}, and a fit needs {FEWEST_TIMES}"
            )
    return tuple(columns.get(name, Column(name)) for name in (*states, *drives, time))


def read_runs(
    frame: pd.DataFrame, columns: Sequence[Column], states: int, by: str | None = None
) -> Runs:
    """A run with one time shows no change, and is skipped. So is a row with no time, and a cell
    that holds only a limit, such as <0.05.
    """
    lacking = np.full(len(frame), np.nan)
    x = np.column_stack([c.encode(frame[c.name]) if c.name in frame else lacking for c in columns])
    if by is not None and frame[by][np.isfinite(x[:, -1])].hasnans:
        raise SrtoolError(f"some rows have no value in {by!r}, so their run is unknown")
    for index, column in enumerate(columns[:states]):
        if column.name in frame:
            x[censoring(frame[column.name]) != 0, index] = np.nan
    codes, levels = pd.factorize(frame[by]) if by else (np.zeros(len(frame)), [""])
    if len(levels) * states > MOST_STARTS:
        raise SrtoolError(
            f"there are {len(levels):,} runs, and the limit is {MOST_STARTS // states}"
        )
    drives, labels, ends, parts = [], [], [0], []
    for code, level in enumerate(map(level_name, levels)):
        own = x[(codes == code) & np.isfinite(x[:, -1])]
        where = f" in the run {level!r}" if by else ""
        if len(back := np.flatnonzero(np.diff(own[:, -1]) < 0)):
            before, after = (time_text(columns[-1], t) for t in own[back[0] : back[0] + 2, -1])
            raise SrtoolError(
                f"{columns[-1].name!r} runs backwards{where}, from {before} to {after}; sort the"
                " rows, or name the column of the runs with --by, or of the time with --time"
            )
        row, state = np.nonzero(np.isfinite(own[:, :states]))
        if not len(row) or own[row[0], -1] == own[row[-1], -1]:
            continue
        times = np.unique(own[:, -1])
        # An input steps where two rows have one time, so its earlier value holds until just then.
        moves = abs(np.diff(own[:, states:], axis=0)) > 0
        is_step = moves.any(axis=1) & ~moves[:, -1]
        steps = np.flatnonzero(np.isin(times[1:], own[1:, -1][is_step]))
        times = np.union1d(times, times[steps + 1] - 1e-6 * np.diff(times)[steps])
        times = times[times <= own[row[-1], -1]]
        known = []
        for column, cells in zip(columns[states:], own.T[states:], strict=True):
            if not (filled := np.isfinite(cells)).any():
                raise SrtoolError(f"the driving input {column.name!r} has no value{where}")
            known.append(np.interp(times, own[filled, -1], cells[filled]))
        drives.append(np.column_stack([*known[:-1], times]))
        parts.append((ends[-1] + np.searchsorted(times, own[row, -1]), state, own[row, state]))
        labels.append(level)
        ends.append(ends[-1] + len(times))
    if not parts:
        raise SrtoolError("too few points: no run has measurements at two different times")
    row, state, y = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(state, kind="stable")
    measurements = row[order], state[order], y[order]
    return Runs(tuple(columns), np.vstack(drives), np.array(ends), tuple(labels), *measurements)


def check_changes(runs: Runs) -> None:
    for state in runs.measured:
        if not any(
            len(set(v[np.isfinite(v)])) > 1 for v in np.split(runs.values[:, state], runs.ends)
        ):
            name = runs.columns[state].name
            raise SrtoolError(f"the state {name!r} is constant, so it has no equation to find")
