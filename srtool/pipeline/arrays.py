"""The estimator's arguments as one typed table, like the one that the reader makes of a file."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_float_dtype, is_numeric_dtype
from sklearn.utils import check_array, column_or_1d

from srtool.censored import has_limits, with_limits
from srtool.clocks import as_stamps
from srtool.errors import SrtoolError
from srtool.frames import as_pandas
from srtool.pipeline.task import Roles
from srtool.table.names import listed

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean")


def typed_inputs(frame: pd.DataFrame) -> pd.DataFrame:
    """With text for names, real types for columns of objects, and infinite cells as missing."""
    frame = frame.rename(columns=str).reset_index(drop=True)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise SrtoolError(f"more than one column is named {listed(repeated)}")
    for name in frame.select_dtypes(exclude="number"):
        cells = frame[name]
        if (numbers := with_limits(cells)) is not cells:
            frame[name] = numbers
            frame.attrs["censored"] = frame.attrs.get("censored", {}) | numbers.attrs["censored"]
    for name in frame.columns[frame.dtypes == "object"]:
        kind = infer_dtype(frame[name], skipna=True)
        if kind in _NUMBERS:
            frame[name] = frame[name].to_numpy(dtype=float, na_value=np.nan)
        elif kind in ("date", "datetime"):
            frame[name] = as_stamps(frame[name])
    for name, cells in frame.items():
        if is_float_dtype(cells) and (is_infinite := np.isinf(cells)).any():
            frame[name] = cells.mask(is_infinite)
    return frame


def table_of_arrays(
    inputs: pd.DataFrame,
    y: Any,
    sample_weight: Any,
    sigma: Any,
    groups: Any,
    labels: bool = False,
    events: tuple[pd.Series, Any] | None = None,
) -> tuple[pd.DataFrame, Roles]:
    """Every column of numbers is kept as an input: the caller chose to pass it.

    With `labels`, `y` keeps its type, which may be text. `events` are the column of events, and
    the times of entry or None.
    """
    y, sample_weight, sigma, groups = map(as_pandas, (y, sample_weight, sigma, groups))
    added: dict[str, Any] = {}

    def add(name: str, values: Any) -> str:
        if values.shape != (len(inputs),):
            raise SrtoolError(f"X has {len(inputs)} rows, but {name} has the shape {values.shape}")
        while name in inputs.columns or name in added:
            name += "_"
        added[name] = values
        return name

    target = _target(y, labels)
    numeric = inputs.dtypes.map(is_numeric_dtype).astype(bool) & inputs.notna().any()
    roles = Roles(
        target=add(str(target.name), target.array),
        keep=list(inputs.columns[numeric]),
        weight=None if sample_weight is None else add("sample_weight", _numbers(sample_weight)),
        sigma=None if sigma is None else add("sigma", _numbers(sigma)),
        group=None if groups is None else add("groups", np.asarray(groups)),
    )
    if events is not None:
        event, entry = events
        entry = None if entry is None else add("entry", _numbers(as_pandas(entry)))
        roles = replace(roles, event=add(str(event.name), event.to_numpy()), entry=entry)
    table = pd.concat([inputs, pd.DataFrame(added)], axis="columns")
    limits = {roles.target: target.attrs["limits"]} if target.attrs["limits"] else {}
    table.attrs = {**inputs.attrs, "censored": inputs.attrs.get("censored", {}) | limits}
    table.attrs["settled"] = [*inputs.attrs.get("settled", ()), *added]  # they hold no codes
    return table, roles


def target_frame(y: Any, name: str, labels: bool) -> pd.DataFrame:
    """A table with `y` as its one column, read as for a fit."""
    target = _target(as_pandas(y), labels)
    frame = pd.DataFrame({name: target.array})
    frame.attrs["censored"] = {name: target.attrs["limits"]}
    return frame


def _target(y: Any, labels: bool) -> pd.Series:
    """An ordered category stays one. `attrs["limits"]` has the limits of censored cells."""
    cells = pd.Series(column_or_1d(y, warn=True))
    given = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y
    label = getattr(given, "name", None)
    limits = getattr(given, "attrs", {}).get("censored", {}).get(label)
    if getattr(getattr(given, "dtype", None), "ordered", False):
        cells = pd.Series(given)
    elif labels:
        cells = cells if has_limits(cells) else typed_inputs(cells.to_frame("y"))["y"]
    else:
        cells = with_limits(cells)
        limits = limits or cells.attrs.get("censored", {}).get(None)
        cells = pd.Series(np.where(np.isinf(numbers := _numbers(cells)), np.nan, numbers))
    cells = cells.rename(label if isinstance(label, str) and label else "y")
    cells.attrs = {"limits": limits}
    return cells


def _numbers(values: Any) -> np.ndarray:
    return check_array(values, dtype=float, ensure_2d=False, ensure_all_finite=False)
