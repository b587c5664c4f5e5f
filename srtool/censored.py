"""Cells such as `<0.05` and `>1000`, of which only a limit is known.

Such a cell holds its limit, and `attrs["censored"]` lists each column's limits. So the mark
follows the value through any choice or order of rows. Where a limit is also a measured value of
its column, the censored cells hold the next float beyond it.
"""

import numpy as np
import pandas as pd

LIMIT_SIGN = r"(?:[<>]=?|[≤≥⩽⩾≦≧＜＞]) ?"
_BELOW = tuple("<≤⩽≦＜")


def censoring(cells: pd.Series) -> np.ndarray:
    """For each row of a table's column: -1 if left-censored, +1 if right-censored, else 0.

    Examples
    --------
    >>> censoring(parse_limits(pd.Series(["0.3", "<0.05", ">9"], name="lead"))).tolist()
    [0, -1, 1]
    """
    sides = np.zeros(len(cells), dtype=np.int8)
    if limits := cells.attrs.get("censored", {}).get(cells.name):
        sides[cells.isin(limits["left"]).to_numpy()] = -1
        sides[cells.isin(limits["right"]).to_numpy()] = 1
    return sides


def mark_censored(values: np.ndarray, sides: np.ndarray) -> dict[str, list[float]]:
    """A column's entry in `attrs["censored"]`. Limits that tie are moved, in `values` itself."""
    limits = {}
    for word, side in (("left", -1), ("right", 1)):
        rows = (sides == side) & ~np.isnan(values)
        tied = rows & np.isin(values, np.intersect1d(values[rows], values[~rows]))
        values[tied] = np.nextafter(values[tied], side * np.inf)
        limits[word] = np.unique(values[rows]).tolist()
    return limits


def side_of(sign: str) -> int:
    return -1 if sign.startswith(_BELOW) else int(bool(sign))


def has_limits(cells: pd.Series) -> bool:
    is_text = pd.api.types.infer_dtype(cells) in ("string", "mixed", "mixed-integer")
    return is_text and bool(cells.astype("string").str.match(rf"\s*{LIMIT_SIGN}").any())


def parse_limits(cells: pd.Series) -> pd.Series:
    """Text from Python as numbers, some of them limits. Any other text is a ValueError."""
    parts = cells.astype("string").str.strip().str.extract(f"^({LIMIT_SIGN})?(.*)$")
    values = np.array(parts[1].replace("", None).to_numpy(dtype=float, na_value=np.nan))
    limits = mark_censored(values, parts[0].fillna("").map(side_of).to_numpy())
    numbers = pd.Series(values, cells.index, name=cells.name)
    numbers.attrs = {**cells.attrs, "censored": {cells.name: limits}}
    return numbers


def with_limits(cells: pd.Series) -> pd.Series:
    """Text that is numbers and limits, with some of each, as numbers. All else is unchanged."""
    if not has_limits(cells):
        return cells
    try:
        numbers = parse_limits(cells)
    except ValueError:
        return cells
    return numbers if numbers[censoring(numbers) == 0].notna().any() else cells
