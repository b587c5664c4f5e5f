"""Forecasts from Python."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from srtool.errors import SrtoolError, warn
from srtool.forecasting.run import fit_forecast
from srtool.forecasting.task import prepare_task
from srtool.frames import as_pandas
from srtool.model.forecasting.clock import typed_times
from srtool.pipeline.declaration import listed
from srtool.pipeline.options import Roles, checked_options
from srtool.table.names import distinct_names


class SymbolicForecaster(BaseEstimator):
    """Find a short formula for the next values of a series, as `srtool fit --horizon` does.

    Parameters
    ----------
    horizon : int, str or timedelta, default=1
        How far to forecast: a number of steps, or a span such as "24h".
    known : str, int or a sequence of them, optional
        The columns of `X` whose future values will be supplied. Others enter only by their past.
    by : str, optional
        The column of `X` that names each row's series.
    periods : number, str or a sequence of them, optional
        The seasons, in steps or as spans. By default they are found.
    formula : str, optional
        Fit this, such as "a*lag(y, 1) + b", in place of a search.
    effort : {"quick", "normal", "thorough"}, default="normal"
        Allows 8, 12 or 20 constants.
    max_terms : int, optional
        Allows this many instead.
    random_state : int, default=0

    Attributes
    ----------
    model_ : srtool.Model
        The formula, its scores from rolling origins, and the end of each series.

    Examples
    --------
    >>> months = pd.date_range("2020-01", periods=48, freq="MS")
    >>> sales = pd.Series(np.tile([5.0, 3, 4, 8], 12) + np.arange(48), months)
    >>> SymbolicForecaster(horizon=2).fit(sales).predict().round().tolist()
    [53.0, 52.0]
    """

    def __init__(
        self,
        horizon: Any = 1,
        *,
        known: str | int | Sequence[str | int] | None = None,
        by: str | None = None,
        periods: Any = None,
        formula: str | None = None,
        effort: str = "normal",
        max_terms: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.horizon = horizon
        self.known = known
        self.by = by
        self.periods = periods
        self.formula = formula
        self.effort = effort
        self.max_terms = max_terms
        self.random_state = random_state

    def fit(self, y: Any, X: Any = None) -> Self:
        """`y` is a Series, whose index tells the time, or an array of evenly spaced values.

        The levels of a MultiIndex count as columns, so `by` may name one.
        `X` has a row for each value, and may go on with the known inputs' future.
        """
        y, inputs = as_pandas(y), _as_table(X)
        if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
            y = y.iloc[:, 0]
        self._index = y.index[:0] if isinstance(y, pd.Series) else None
        if not isinstance(y, pd.Series):
            if np.ndim(y) == 0 or np.size(y) != len(y):
                raise SrtoolError(
                    f"y must be one series of values, but has the shape {np.shape(y)}"
                )
            y = pd.Series(
                np.ravel(y), index=inputs.index[: len(y)] if len(inputs) >= len(y) else None
            )
        target = distinct_names([*inputs, "y" if y.name is None else str(y.name)])[-1]
        table = _joined(y.rename(target), inputs)
        options = self.get_params()
        horizon, known = options.pop("horizon"), options.pop("known")
        if hasattr(horizon, "total_seconds"):
            horizon = f"{horizon.total_seconds():f}s"
        known = [] if known is None else listed(known)
        by_place = dict(enumerate(inputs.columns))
        names = [by_place.get(k, f"x{k}") if isinstance(k, int) else k for k in known]
        task = prepare_task(table, Roles(target), checked_options(**options), str(horizon), names)
        self.model_ = fit_forecast(task, logging.getLogger("srtool").warning)
        warn(self.model_.notices, stacklevel=2)
        return self

    def predict(self, X: Any = None) -> pd.Series | np.ndarray:
        """The next values: a Series by time if `y` was one. `X` has the known inputs' future."""
        return self._like_y(self.forecast(X=X, level=None), "prediction")

    def predict_interval(self, X: Any = None, level: float = 0.9) -> tuple[Any, Any]:
        """The lower and upper limits that hold each next value with probability `level`."""
        table = self.forecast(X=X, level=level)
        return self._like_y(table, "lower"), self._like_y(table, "upper")

    def forecast(self, y: Any = None, X: Any = None, level: float | None = 0.9) -> pd.DataFrame:
        """The table of `srtool forecast`. With newer values `y`, it goes on from those."""
        check_is_fitted(self)
        model, recent = self.model_, _as_table(X)
        if y is not None:
            values = y if isinstance(y := as_pandas(y), pd.Series) else pd.Series(np.ravel(y))
            recent = _joined(values.rename(model.target), recent)
        elif recent.empty or not model.known:
            recent = None
        else:
            recent = _with_index(recent, recent.index) if _names_rows(recent.index) else recent
        if recent is not None:
            stamps = recent.select_dtypes(["datetime", "datetimetz"]).columns
            if len(stamps) and model.clock.has_dates and model.clock.column not in recent:
                recent = recent.rename(columns={stamps[0]: model.clock.column})
            recent = recent.filter(model.table_names).reset_index(drop=True)
        table = model.next_steps(recent, level)
        warn(table.attrs["notices"], stacklevel=2)
        return table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, for `srtool.load` and the commands."""
        check_is_fitted(self)
        self.model_.save(path)

    def _like_y(self, table: pd.DataFrame, name: str) -> pd.Series | np.ndarray:
        if self._index is None and self.by is None:
            return table[name].to_numpy()
        values = table.set_index(list(table.columns[: 1 + (self.by is not None)]))[name]
        if isinstance(self._index, pd.PeriodIndex) and self.by is None:
            values = values.to_period(self._index.freq)
        return values.rename(self.model_.target)


def _as_table(X: Any) -> pd.DataFrame:
    if (X := as_pandas(X)) is None:
        return pd.DataFrame()
    is_named = isinstance(X, pd.DataFrame) or (isinstance(X, pd.Series) and X.name is not None)
    return _with_dates(pd.DataFrame(X).rename(columns=str if is_named else "x{}".format))


def _with_dates(table: pd.DataFrame) -> pd.DataFrame:
    """With timestamps for what stands for them in the index or in a column."""
    index = table.index
    if not isinstance(index, pd.MultiIndex):
        index = pd.Index(_dates(index.to_series()).array, name=index.name)
    columns = {name: _dates(cells).array for name, cells in table.items()}
    return table.assign(**columns).set_axis(index)


def _dates(cells: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(cells := as_pandas(cells))
    if kind == "string" and cells.dropna().str.match(r"\d{4}-\d\d").all():
        with suppress(ValueError):
            return pd.to_datetime(cells, format="ISO8601")
    return typed_times(cells) if kind in ("date", "datetime") else cells


def _names_rows(index: pd.Index) -> bool:
    """Other indices are mostly what a filter or a sort has left."""
    return index.dtype.kind == "M" or index.nlevels > 1 or index.name is not None


def _with_index(table: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    for level, name in enumerate(index.names):
        if name is None or str(name) not in table:
            name = distinct_names([*table, "time" if name is None else str(name)])[-1]
            table[name] = _dates(index.get_level_values(level).to_series()).array
    return table


def _joined(y: pd.Series, inputs: pd.DataFrame) -> pd.DataFrame:
    """Matched by index if both name their rows, and otherwise by position."""
    table = _with_dates(y.infer_objects().to_frame())
    index = table.index
    if _names_rows(index) and _names_rows(inputs.index) and not index.equals(inputs.index):
        if index.dtype.kind != inputs.index.dtype.kind:
            raise SrtoolError(
                "the indices of y and X are of different kinds, and cannot be matched"
            )
        try:
            table = table.join(inputs, how="outer")
        except (TypeError, ValueError) as error:
            raise SrtoolError(f"the indices of y and X cannot be matched: {error}") from None
        return _with_index(table, table.index)
    if 0 < len(inputs) < len(y):
        raise SrtoolError(f"X has {len(inputs):,} rows, but y has {len(y):,}")
    table = pd.concat([table.reset_index(drop=True), inputs.reset_index(drop=True)], axis=1)
    if len(inputs) > len(y) or (len(inputs) and not _names_rows(index)):
        index = inputs.index
    is_count = inputs.empty and index.dtype.kind in "if" and not index.equals(table.index)
    return _with_index(table, index) if _names_rows(index) or is_count else table
