"""A model whose formula gives the next value of a series from those before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from srtool.columns import Column, Filter
from srtool.errors import SrtoolError
from srtool.formula.printing.names import column_text
from srtool.frames import as_pandas
from srtool.model.checks import demand
from srtool.model.forecasting.clock import Clock
from srtool.model.forecasting.filters import KINDS, MEANINGS
from srtool.model.forecasting.panel import Panel, Persistence
from srtool.model.forecasting.rows import (
    as_panel,
    observed_ends,
    on_every_step,
    read_record,
    without_empty_series,
    without_spikes,
)
from srtool.model.intervals import prediction_interval
from srtool.model.model import Model
from srtool.table.names import counted, distinct_names, listed

Array = np.ndarray
Scale = Literal["plain", "sqrt", "log"]
# There and back.
SCALES: dict[Scale, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "plain": (lambda y: y, lambda z: z),
    "sqrt": (np.sqrt, lambda z: np.maximum(z, 0) ** 2),
    "log": (np.log, np.exp),
}
FORMULA, LAST_VALUE, SEASONAL_NAIVE = "formula", "last value", "seasonal naive"
# The size of recent errors is taken over one window and over this many.
WINDOWS = 8
# At the last step, the share of that size which comes from sums of errors over a horizon.
_FAR = 0.7
# Rows without times overlap the saved ones if they repeat this many of the last.
_OVERLAP = 12
# What lies further back than this many steps is dropped, rather than bridged to the latest rows.
_LONGEST_BRIDGE = 20_000


@dataclass(frozen=True)
class Series:
    """The end of one series, by column from the position `start`, and its own constants.

    `extremes` are the target's least and greatest value over the whole series.
    """

    label: str
    start: int
    values: dict[str, tuple[float, ...]]
    constants: tuple[float, ...] = ()
    extremes: tuple[float, ...] = ()


@dataclass(frozen=True)
class RollingScores:
    """For each method, the `measure` of its errors at each step, from origins that no fit saw."""

    measure: str = "MAE"
    origins: int = 0
    errors: dict[str, tuple[float, ...]] = field(default_factory=dict)

    def overall(self, method: str) -> float:
        return float(np.nanmean(self.errors[method]))


@dataclass(frozen=True)
class ForecastModel(Model):
    """What `srtool fit --horizon` saves. `next_steps` forecasts with it.

    `target_columns` say how to read the target, the time and then the `inputs`. The `method` is
    the formula that was found, or else a naive forecast. An error `k` steps ahead, on the model's
    `scale`, is about `widths[k]` times the one-step errors of the last `window` steps. No value
    from more than `memory` steps ago matters.

    Examples
    --------
    >>> import srtool
    >>> model = srtool.SymbolicForecaster(horizon=3).fit([1.0, 5, 2, 4] * 10).model_
    >>> model.next_steps()["prediction"].round(2).tolist()
    [1.0, 5.0, 2.0]
    """

    horizon: int = 1
    clock: Clock = field(default_factory=lambda: Clock("step"))
    by: str | None = None
    inputs: dict[str, Persistence] = field(default_factory=dict)
    method: str = FORMULA
    season: int | None = None
    scale: Scale = "plain"
    is_count: bool = False
    window: int = 24
    memory: int = 1
    widths: tuple[float, ...] = ()
    rolling: RollingScores = field(default_factory=RollingScores)
    series: tuple[Series, ...] = ()

    @property
    def known(self) -> list[str]:
        """The inputs whose future values a forecast needs."""
        return [name for name, held in self.inputs.items() if held.is_known]

    @property
    def table_names(self) -> list[str]:
        return [*(column.name for column in self.target_columns), *filter(None, [self.by])]

    def next_steps(self, recent: Any = None, level: float | None = 0.9) -> pd.DataFrame:
        """The `prediction`, `lower` and `upper` at each time of the horizon, for each series.

        `recent` is a table of newer rows, with the columns of the fit. Those of its rows that have
        no target give the known inputs' future. `attrs["notices"]` says what was done with it.
        """
        record, notices = self.record(recent)
        ends = observed_ends(record, self.target)
        latest = observed_ends(
            record.dropna(subset=self.target).groupby(level=0).tail(self.memory), self.target
        )
        first = np.maximum(latest["first"], ends["last"] + 1 - max(self.memory, _LONGEST_BRIDGE))
        record = on_every_step(record, first, ends["last"] + self.horizon)
        # The oldest value that matters may be a gap.
        record = record[record[self.target].notna().groupby(level=0).cummax()]
        panel, labels = self.panel(record), list(ends.index)
        origins = panel.starts + panel.lengths - self.horizon
        if short := list(ends.index[panel.lengths - self.horizon < max(self.season or 0, 5)]):
            which = f"the series {listed(short)}" if self.by else "these rows"
            notices.append(f"The history of {which} is too short for a sound forecast or interval.")
        ahead = record.iloc[(origins[:, None] + np.arange(self.horizon)).ravel()]
        times = self.clock.times(ahead.index.get_level_values(1))
        for name in self.known:
            if (lacking := ahead[name].isna().to_numpy()).any():
                raise SrtoolError(
                    f"{name!r} is known ahead, but has no value at {times[lacking.argmax()]};"
                    f" add rows for the next {self.horizon:,} steps, with no {self.target!r}"
                )
        middle, sizes = self.from_origins(panel, labels, origins)
        results = {"prediction": middle}
        if level is not None:
            results["lower"], results["upper"] = self.limits(middle, sizes, level)
        keys = {self.by: np.repeat(labels, self.horizon)} if self.by else {}
        keys[self.clock.column] = times
        names = distinct_names([*results, *keys])[len(results) :]
        table = pd.DataFrame(dict(zip(names, keys.values(), strict=True)))
        table = table.assign(**{name: values.ravel() for name, values in results.items()})
        table.attrs["notices"] = notices
        return table

    def outputs(self, rows: Any = None) -> dict[str, Array]:
        return {"prediction": self.next_steps(rows, None)["prediction"].to_numpy()}

    def predict(self, rows: Any = None) -> Array:
        """The `prediction` of `next_steps`."""
        return self.outputs(rows)["prediction"]

    def predict_interval(self, rows: Any = None, level: float = 0.9) -> tuple[Array, Array]:
        """The limits of `next_steps`."""
        table = self.next_steps(rows, level)
        return table["lower"].to_numpy(), table["upper"].to_numpy()

    def from_origins(
        self, panel: Panel, labels: Sequence[str], origins: Array
    ) -> tuple[Array, Array]:
        """As origins by steps: the forecasts, and the size of such errors before each origin."""
        step, there = self.step(labels), SCALES[self.scale][0]
        filled = panel.bridged(self.columns, step)
        with np.errstate(all="ignore"):
            errors = there(panel.y) - there(step(filled.matrix(self.columns), panel.series))
        # Until a cycle has passed, the errors are those of a formula that knows no season.
        is_early = panel.ages < np.minimum((self.season or 0) + 1, panel.lengths[panel.series] // 3)
        errors[is_early | (panel.ages == 0)] = np.nan

        def size(errors: Array, length: int) -> Array:
            total, count = panel.trailing_sums(np.abs(errors), origins - 1, length)
            return total / np.where(count, count, np.nan)

        latest, usual = size(errors, self.window), size(errors, WINDOWS * self.window)
        near = (np.where(np.isnan(latest), usual, latest) + usual) / 2
        # Errors that run the same way add up over the horizon.
        runs, counts = panel.trailing_sums(errors, np.arange(len(errors)), self.horizon)
        far = size(runs / np.sqrt(np.where(counts, counts, np.nan)), WINDOWS * self.window)
        shares = _FAR * np.log(np.arange(1, self.horizon + 1)) / np.log(max(self.horizon, 2))
        sizes = np.outer(near, 1 - shares) + np.outer(far, shares)
        return filled.forecasts(self.columns, step, origins, self.horizon), sizes

    def limits(self, middle: Array, sizes: Array, level: float) -> tuple[Array, Array]:
        there, back = SCALES[self.scale]
        scale = np.maximum.accumulate(sizes * self.widths, axis=1).ravel()
        found = prediction_interval(
            self.entry.spread, level, there(middle).ravel(), lambda _: scale
        )
        lower, upper = (back(limit).reshape(middle.shape) for limit in found)
        if self.target_columns[0].low >= 0:
            lower = np.where(middle >= 0, np.maximum(lower, 0), lower)
        if self.is_count:
            near = middle.round(6)
            below, above = np.floor(near), np.ceil(near)
            return np.minimum(lower.round(), below), np.maximum(upper.round(), above)
        return np.minimum(lower, middle), np.maximum(upper, middle)

    def panel(self, record: pd.DataFrame) -> Panel:
        panel = as_panel(record, self.target, self.inputs, self.clock, self.target_columns[1])
        saved = {series.label: series.extremes for series in self.series}
        extremes = [saved.get(label) or (np.nan, np.nan) for label in record.index.unique(0)]
        return replace(panel, extremes=np.array(extremes))

    def record(self, recent: Any = None) -> tuple[pd.DataFrame, list[str]]:
        """The saved ends of the series, joined to the `recent` rows of those that have any."""
        lengths = [len(series.values[self.target]) for series in self.series]
        labels = np.repeat(np.array([series.label for series in self.series], object), lengths)
        steps = [
            series.start + np.arange(n) for series, n in zip(self.series, lengths, strict=True)
        ]
        names = [self.target, *self.inputs]
        cells = {name: np.concatenate([s.values[name] for s in self.series]) for name in names}
        saved = pd.DataFrame(cells, pd.MultiIndex.from_arrays([labels, np.concatenate(steps)]))
        if recent is None:
            return saved, []
        new, notices = self._read(as_pandas(recent), saved)
        # Rows that end earlier than the saved ones must not see those.
        last = observed_ends(new, self.target)["last"].reindex(labels).fillna(np.inf).to_numpy()
        saved.loc[np.concatenate(steps) > last, self.target] = np.nan
        record = new.combine_first(saved[saved.index.isin(new.index.unique(0), level=0)])
        record, said = without_empty_series(record.sort_index(), self.target)
        if not self.known:
            record, about_spikes = without_spikes(record, self.target)
            said += about_spikes
        return record, notices + said

    def check(self) -> None:
        super().check()
        names = [self.target, *self.inputs]
        sources = {*names, self.clock.column}
        demand([c.name for c in self.target_columns[2:]] == names[1:], "an input has no column")
        demand(len(self.target_columns) > 1 and self.clock.step > 0, "the clock is not valid")
        demand(0 < self.horizon == len(self.widths), "the widths do not match the horizon")
        for column in self.columns:
            demand(column.reads in sources, "a column is made from nothing that is saved")
            for step in (step for step in column.filters if step.name in KINDS):
                wanted = 1 + MEANINGS[step.name][0].count(",")
                demand(len(step.sizes) == wanted and min(step.sizes) > 0, "a filter has no size")
        for series in self.series:
            is_whole = len({len(series.values.get(name, ())) for name in names} - {0}) == 1
            demand(is_whole and series.values.keys() == set(names), "a series lacks values")
            demand(len(series.constants) in (0, self.formula.size), "a series lacks constants")
            demand(len(series.extremes) in (0, 2), "a series lacks its range")

    def _read(self, recent: Any, saved: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        if not isinstance(recent, pd.DataFrame):
            recent = pd.DataFrame({self.target: recent})
        frame = recent.rename(columns=str)
        if (
            self.clock.has_dates
            and self.clock.column not in frame
            and frame.index.dtype.kind != "i"
        ):
            frame = frame.assign(**{self.clock.column: frame.index})
        target, _, *inputs = self.target_columns
        # A column that the model does not know may be the time, under another name.
        is_timed = self.clock.unit != "rows" and bool(
            self.clock.column in frame or set(frame) - set(self.table_names)
        )
        needed = [self.by, self.clock.column if is_timed else None]
        if not (self.known and self.target not in frame):
            needed += [self.target, *(name for name in self.inputs if name not in self.known)]
        if absent := [name for name in needed if name is not None and name not in frame]:
            raise SrtoolError(f"the recent rows lack the column(s) {listed(absent)}")
        clock = self.clock if is_timed else Clock(self.clock.column)
        given = [column for column in (target, *inputs) if column.name in frame]
        new, notices = read_record(frame, clock, given, self.by)
        new = new.reindex(columns=saved.columns)
        if new.empty:
            raise SrtoolError("there are no recent rows")
        y = new[self.target]
        if self.scale != "plain" and (y < 0).any():
            raise SrtoolError(
                f"{self.target!r} falls to {y.min():g}, but the formula takes its {self.scale}; "
                "fit again with these rows"
            )
        if self.scale == "log" and (y == 0).any():
            notices.append(f"Bridged {counted((y == 0).sum(), 'zero')}, which has no logarithm.")
            new[self.target] = y.mask(y == 0)
        if not is_timed:
            shifts = {k: _shift(own, saved[self.target]) for k, own in y.groupby(level=0)}
            labels, positions = (new.index.get_level_values(k) for k in (0, 1))
            new.index = pd.MultiIndex.from_arrays([labels, positions + labels.map(shifts)])
        return new, notices

    def step(self, labels: Sequence[str]) -> Callable[[Array, Array], Array]:
        """The formula for rows of these series, each with its own constants."""
        own = {series.label: series.constants for series in self.series}
        if not any(own.values()):
            return lambda x, _: self.formula.evaluate(x)
        if (new := [label for label in labels if label not in own]) and not self._is_unitless:
            raise SrtoolError(f"the model has no level and scale for {listed(new)}; fit again")
        table = np.array([own.get(label) or self.formula.values for label in labels])
        formula = self.formula.with_constants_as_inputs(len(self.columns))
        return lambda x, series: formula.evaluate(np.hstack([x, table[series]]))

    @property
    def _is_unitless(self) -> bool:
        """Whether the formula suits a series of any size: twice its past gives twice as much."""
        rising = np.linspace(1, 2, 5)
        values = {c.name: rising for c in self.target_columns}
        panel = Panel(self.target, values, np.arange(5), np.zeros(5, int))
        once, twice = (
            self.formula.evaluate(panel.with_target(k * rising).matrix(self.columns))
            for k in (1, 2)
        )
        return bool(np.allclose(2 * once, twice))


def past_column(source: Column, *filters: Filter) -> Column:
    """The column that these filters make of the source, named as it is printed."""
    if not filters:
        return source
    made = Column(source.name, source=source.name, levels=source.levels, filters=filters)
    return replace(made, name=column_text(made))


def _shift(new: pd.Series, saved: pd.Series) -> int:
    """Where rows with no times begin: after the saved values, unless they repeat their end."""
    label = new.index[0][0]
    if label not in saved.index:
        return 0
    own = saved[label].loc[: saved[label].last_valid_index()]
    end, follows = own.to_numpy()[-_OVERLAP:], int(own.index[-1]) + 1
    if len(new) < len(end):
        return follows
    windows = sliding_window_view(new.to_numpy(), len(end))
    same = (np.isclose(windows, end, 1e-9, 0) | np.isnan(end)).all(axis=1)
    return follows - (len(end) + int(np.flatnonzero(same)[-1])) if same.any() else follows
