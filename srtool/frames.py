"""Rows from any library, as pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from srtool.errors import SrtoolError


def as_pandas(data: Any) -> Any:
    """Any DataFrame or Series as pandas', and masked cells as missing. All else is unchanged."""
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    if data is None or isinstance(data, np.ndarray | list):
        return data
    if not isinstance(data, pd.DataFrame | pd.Series):
        import narwhals.stable.v2 as narwhals

        found = narwhals.from_native(data, pass_through=True, allow_series=True)
        if isinstance(found, narwhals.LazyFrame):
            found = found.collect()
        if not isinstance(found, narwhals.DataFrame | narwhals.Series):
            return data
        data = found.to_pandas()
    if isinstance(data, pd.Series):
        return _plain(data)
    for position in np.flatnonzero(list(map(_is_unusual, data.dtypes))).tolist():
        cells, data = data.iloc[:, position], data.copy(deep=False)
        data.isetitem(position, _plain(cells))
        if cells.dtype.kind == "m":
            data.attrs["units"] = {**data.attrs.get("units", {}), str(cells.name): "s"}
    return data


def _is_unusual(kind: Any) -> bool:
    return isinstance(kind, pd.ArrowDtype | pd.PeriodDtype) or kind.kind == "m"


def _plain(cells: pd.Series) -> pd.Series:
    """Arrow's types as NumPy's, a period as its start, and a duration in seconds."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        import pyarrow as pa

        plain = pa.array(cells).to_pandas(date_as_object=False)
        plain.attrs = cells.attrs
        cells = plain.set_axis(cells.index).rename(cells.name)
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp()
    return cells.dt.total_seconds() if cells.dtype.kind == "m" else cells


def as_frame(rows: Any, names: Sequence[str]) -> pd.DataFrame:
    """A table keeps its own names, as text. An array must have one column for each of `names`."""
    rows = as_pandas(rows)
    if isinstance(rows, pd.DataFrame):
        return rows.rename(columns=str)
    array = np.asarray(rows)
    if array.ndim != 2 or array.shape[1] != len(names):
        raise SrtoolError(f"expected rows of {len(names)} inputs, got {array.shape}")
    return pd.DataFrame(array, columns=list(names))
