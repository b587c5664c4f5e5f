"""Series on even steps, laid end to end, and a formula run forward on them.

An *origin* is the place of the first value that a forecast has not seen.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from srtool.columns import Column, Filter
from srtool.model.forecasting.filters import KINDS, blank_steps, look_back, run_filter

Array = np.ndarray
Key = tuple[str, tuple[Filter, ...]]
# The most numbers of one column that the windows around several origins hold at once.
_WINDOW_CELLS = 500_000


@dataclass(frozen=True)
class Persistence:
    """After its last value, an input returns to its `mean`. The `rate` is its autocorrelation."""

    mean: float
    rate: float
    is_known: bool = False

    def filled(self, values: Array, is_start: Array) -> Array:
        if not (gaps := np.isnan(values)).any():
            return values
        places = np.arange(len(values))
        last = np.maximum.accumulate(np.where(~gaps | is_start, places, 0))
        away = np.nan_to_num(values[last] - self.mean)
        return np.where(gaps, self.mean + away * self.rate ** (places - last), values)


@dataclass(frozen=True, eq=False)
class Panel:
    """`values` has each source column. The target's gaps are NaN, and the inputs' are filled.

    `ages` count the steps since the start of each value's series, and `series` number these.
    `extremes` has each series' least and greatest value in the fit, of which only the end is here.
    """

    target: str
    values: Mapping[str, Array]
    ages: Array
    series: Array
    inputs: Mapping[str, Persistence] = field(default_factory=dict)
    extremes: Array | None = None
    _filtered: dict[Key, Array] = field(default_factory=dict, init=False)

    @property
    def y(self) -> Array:
        return self.values[self.target]

    @cached_property
    def starts(self) -> Array:
        return np.flatnonzero(self.ages == 0)

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.starts, append=len(self.ages))

    def take(self, places: Array | slice) -> "Panel":
        values = {name: column[places] for name, column in self.values.items()}
        return replace(self, values=values, ages=self.ages[places], series=self.series[places])

    def one(self, number: int) -> "Panel":
        return self.take(slice(self.starts[number], self.starts[number] + self.lengths[number]))

    def with_target(self, y: Array) -> "Panel":
        return replace(self, values={**self.values, self.target: y})

    def column(self, source: str, filters: tuple[Filter, ...] = (), keep: bool = True) -> Array:
        if not filters:
            return self.values[source]
        if (out := self._filtered.get((source, filters))) is None:
            out = np.zeros(len(self.ages))
            self._run((source, filters), out, np.array([0]), np.array([len(out)]))
            if keep:
                self._filtered[source, filters] = out
        return out

    def matrix(self, columns: Sequence[Column], places: Array | slice = slice(None)) -> Array:
        return np.array([self.column(c.reads, c.filters)[places] for c in columns]).T

    def trailing_sums(self, values: Array, places: Array, length: int) -> Array:
        """The sum and count of each series' finite values, over `length` steps to each place."""
        counts = np.isfinite(values)
        sums = np.pad([np.where(counts, values, 0), counts], ((0, 0), (1, 0))).cumsum(axis=1)
        return sums[:, places + 1] - sums[:, places + 1 - np.minimum(length, self.ages[places] + 1)]

    def ahead(self, column: Column, origins: Array, horizon: int) -> Array:
        """Origins by steps: the column with the true target, but inputs as the origin knew them."""
        if (held := self.inputs.get(column.reads)) is None or held.is_known:
            values = self.column(column.reads, column.filters, keep=False)
            return values.take(origins[:, None] + np.arange(horizon), mode="clip")
        window, before = self._around([column], origins, horizon)
        return window.column(column.reads, column.filters).reshape(len(origins), -1)[:, before:]

    def bridged(self, columns: Sequence[Column], step: Callable[[Array, Array], Array]) -> "Panel":
        """With each gap in the target filled, in turn, by `step(columns' values, series)`."""
        if not np.isnan(self.y).any():
            return self
        filled = self.with_target(self.y.copy())
        filled.matrix(columns, slice(0))
        filled._fill(columns, step, self.starts, self.lengths, self._limits)
        return filled

    def forecasts(
        self,
        columns: Sequence[Column],
        step: Callable[[Array, Array], Array],
        origins: Array,
        horizon: int,
    ) -> Array:
        """Origins by steps. The target must have no gap before an origin."""
        width = horizon + max(look_back(f) for c in columns for f in (*c.filters, Filter("log")))
        parts = []
        for some in np.array_split(origins, 1 + len(origins) * width // _WINDOW_CELLS):
            window, before = self._around(columns, some, horizon, self.target)
            size = before + horizon
            limits = np.repeat(self._limits[:, some - 1], size, axis=1)
            starts = np.arange(len(some)) * size + before
            window._fill(columns, step, starts, np.full(len(some), horizon), limits)
            parts.append(window.y.reshape(-1, size)[:, before:])
        return np.vstack(parts)

    @cached_property
    def _limits(self) -> Array:
        """No forecast lies further from the values before it than twice their range."""
        by_series = pd.Series(self.y).groupby(self.series)
        low, high = (ends.ffill().to_numpy() for ends in (by_series.cummin(), by_series.cummax()))
        if self.extremes is not None:
            least, greatest = self.extremes[self.series].T
            low, high = np.fmin(low, least), np.fmax(high, greatest)
        margin = 2 * (high - low)
        return np.array(
            [np.where(low < 0, low - margin, np.maximum(low - margin, low / 100)), high + margin]
        )

    def _around(
        self, columns: Sequence[Column], origins: Array, horizon: int, *hidden: str
    ) -> tuple["Panel", int]:
        """A window for each origin, without what it could not know; and the steps before it."""
        before = max((look_back(f) for c in columns for f in c.filters), default=1)
        offsets = np.arange(-before, horizon)
        places = np.clip(origins[:, None] + offsets, 0, len(self.ages) - 1).ravel()
        is_ahead = np.tile(offsets >= 0, len(origins))
        values = {
            name: self.values[name][places] for name in {*(c.reads for c in columns), *hidden}
        }
        for name, cells in values.items():
            if name in hidden:
                cells[is_ahead] = np.nan
            elif name in self.inputs and not (held := self.inputs[name]).is_known:
                values[name] = held.filled(np.where(is_ahead, np.nan, cells), np.array(False))
        ages = (self.ages[origins - 1, None] + 1 + offsets).ravel()
        window = Panel(self.target, values, ages, np.repeat(self.series[origins - 1], len(offsets)))
        starts = np.arange(len(origins)) * len(offsets) + before
        for key in _with_parents(columns):
            window._filtered[key] = out = self.column(*key)[places]
            window._run(key, out, starts, starts + horizon)
        return window, before

    def _fill(
        self,
        columns: Sequence[Column],
        step: Callable[[Array, Array], Array],
        starts: Array,
        lengths: Array,
        limits: Array,
    ) -> None:
        """Each round fills the next gap of every range, and brings the filters up to it."""
        keys = [key for key in _with_parents(columns) if key[0] == self.target]

        def update(first: Array, stops: Array) -> None:
            for key in keys:
                self._run(key, self._filtered[key], first, stops)

        gaps, reached = np.flatnonzero(np.isnan(self.y)), starts.copy()
        owners = np.searchsorted(starts, gaps, side="right") - 1
        ranks = np.arange(len(gaps)) - np.searchsorted(owners, owners)
        for turn in np.split(np.argsort(ranks, kind="stable"), np.bincount(ranks).cumsum()[:-1]):
            places, own = gaps[turn], owners[turn]
            update(reached[own], places + 1)
            values = step(self.matrix(columns, places), self.series[places])
            # Where the formula has no value, the series stands still.
            values = np.where(np.isnan(values), self.y[places - 1], values)
            self.y[places], reached[own] = np.clip(values, *limits[:, places]), places
        update(reached, starts + lengths)

    def _run(self, key: Key, out: Array, starts: Array, stops: Array) -> None:
        source, (*inner, last) = key
        x = self.column(source, tuple(inner))
        if last.name in KINDS:
            sizes, blank = (last.sizes[0], last.sizes[-1]), blank_steps(inner)
            _RUN_FILTER(KINDS.index(last.name), *sizes, x, out, self.ages, blank, starts, stops)
            return
        lengths = stops - starts
        places = np.repeat(stops - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        with np.errstate(all="ignore"):
            cells = x[places]
            out[places] = cells == last.sizes[0] if last.sizes else getattr(np, last.name)(cells)


def _with_parents(columns: Iterable[Column]) -> list[Key]:
    """Each filtered column after those that it is made from."""
    keys = ((c.reads, c.filters[: k + 1]) for c in columns for k in range(len(c.filters)))
    return list(dict.fromkeys(keys))


class _CompiledWhenDue:
    """`run_filter`, in plain Python until that has taken about as long as numba takes to load."""

    def __init__(self) -> None:
        self.steps_left = 200_000

    def __call__(self, *arguments: Any) -> None:
        if self.steps_left >= 0:
            *_, starts, stops = arguments
            self.steps_left -= int(np.sum(stops - starts))
        if self.steps_left < 0:
            return self._compiled(*arguments)
        with np.errstate(all="ignore"):
            return run_filter(*arguments)

    @cached_property
    def _compiled(self) -> Callable[..., None]:
        import numba

        compiled = numba.njit(run_filter, nogil=True)
        with suppress(RuntimeError):  # there may be nowhere to write
            compiled.enable_caching()
        return compiled


_RUN_FILTER = _CompiledWhenDue()
