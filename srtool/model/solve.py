"""Read an unknown input off a fitted curve, from the target that was measured.

The interval holds every value of the input whose prediction interval covers the measurement, so it
has that interval's level. It is lopsided where the curve bends, and open where the curve is flat.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from srtool.columns import Column
from srtool.errors import SrtoolError
from srtool.formula.expression import Softmax, without_guards
from srtool.formula.formula import Formula
from srtool.model.bands import row_band
from srtool.model.estimates import Estimates
from srtool.model.intervals import prediction_interval
from srtool.model.records import Entry

OUTSIDE = "outside the training range"
MISSING = "a cell is missing"
_ROWS_AT_ONCE = 1000
_HALVINGS = 50
_NO_GROUP = -1e300  # equal gaps must be equal rows, and this is no key of an offset

# Of encoded rows, with the denominator as a last column.
Function = Callable[[np.ndarray], np.ndarray]


def solve(
    entry: Entry,
    estimates: Estimates | None,
    unknown: tuple[int, Column],
    x: np.ndarray,
    y: np.ndarray,
    level: float | None = None,
) -> pd.DataFrame:
    """The `unknown` input for each row, with `lower` and `upper` limits at a `level`, and a `note`.

    `x` are encoded rows with the denominator as a last column, and `y` is NaN where a row lacks a
    cell.
    """
    (index, column), formula = unknown, entry.formula
    # A typed form is trusted as far as it has a value, and that is where its range ends.
    expression = without_guards(formula.expression) if estimates else formula.expression

    def band(x: np.ndarray) -> np.ndarray:
        assert level is not None
        x, sizes = x[:, :-1], x[:, -1]
        if estimates is not None:
            return np.array(row_band(estimates, x, level, sizes))
        mean = formula.evaluate(x)
        return (
            prediction_interval(entry.spread, level, mean, lambda f: f.evaluate(x), sizes) / sizes
        )

    solver = _Solver(
        column, index, lambda x: formula.evaluate(x, expression), None if level is None else band
    )
    numbers, notes = np.full((3, len(y)), np.nan), np.full(len(y), MISSING, dtype=object)
    whole = np.flatnonzero(np.isfinite(y))
    for start in range(0, len(whole), _ROWS_AT_ONCE):
        part = whole[start : start + _ROWS_AT_ONCE]
        numbers[:, part], notes[part] = solver.solve(np.nan_to_num(x[part], nan=_NO_GROUP), y[part])
    names = [column.name] if level is None else [column.name, "lower", "upper"]
    return pd.DataFrame({**dict(zip(names, numbers, strict=False)), "note": notes})


def solve_notices(notes: Mapping[str, int], rows: int) -> list[str]:
    """`notes` counts the rows that have each note."""
    kinds = {
        "no solution": "No solution",
        "several": "Several solutions",
        OUTSIDE: "Outside the training range",
        MISSING: "A cell is missing",
    }
    counts = {
        text: sum(n for note, n in notes.items() if note.startswith(kind))
        for kind, text in kinds.items()
    }
    return [
        f"{text}: {count:,} of {rows:,} rows; see the note column."
        for text, count in counts.items()
        if count
    ]


def unknown_input(formula: Formula, all_columns: Sequence[Column], name: str) -> int:
    if isinstance(formula.expression, Softmax):
        raise SrtoolError("a model of three or more classes has no one curve to solve")
    columns = {i: all_columns[i] for i in formula.term_inputs}
    numeric = {c.name: i for i, c in columns.items() if c.kind == "number" and c.derived is None}
    if name not in numeric:
        known = ", ".join(map(repr, numeric)) or "none"
        raise SrtoolError(f"{name!r} is no numeric input of the formula (these are: {known})")
    return numeric[name]


def _grid(column: Column) -> np.ndarray:
    """Fine within the training range, on a linear and a logarithmic scale, and far beyond it."""
    low, high = column.low, column.high
    beyond = (high - low or 1.0) * np.geomspace(1e-3, 1e4, 70)
    parts = [np.linspace(low, high, 400), low - beyond, high + beyond]
    if low >= 0 and high > 0:
        parts += [np.geomspace(1e-12 * high, high, 200), np.zeros(1)]
    return np.unique(np.concatenate(parts))


class _Solver:
    def __init__(self, column: Column, index: int, curve: Function, band: Function | None) -> None:
        self.index, self.curve, self.band, self.grid = index, curve, band, _grid(column)
        self.first, self.last = np.searchsorted(self.grid, [column.low, column.high])

    def solve(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, list[str]]:
        x[:, self.index] = 0.0
        distinct, which = np.unique(x, axis=0, return_inverse=True)
        along = self._placed(
            distinct.repeat(len(self.grid), axis=0), np.tile(self.grid, len(distinct))
        )
        curves = self._continued(self.curve(along).reshape(len(distinct), -1))[which]
        gaps = curves - y[:, None]
        is_above = gaps > 0
        crosses = (is_above[:, 1:] != is_above[:, :-1]) & np.isfinite(gaps[:, 1:] + gaps[:, :-1])
        row, cell = np.nonzero(crosses)

        def on_side(places: np.ndarray) -> np.ndarray:
            return (self.curve(self._placed(x[row], places)) > y[row]) == is_above[row, cell]

        roots = _edge(on_side, self.grid[cell], self.grid[cell + 1])
        # A pole or a step changes the sign too.
        jump = np.abs(gaps[row, cell + 1] - gaps[row, cell])
        is_root = np.abs(self.curve(self._placed(x[row], roots)) - y[row]) <= 1e-3 * jump
        slack = 1e-9 * (self.grid[self.last] - self.grid[self.first])
        is_inside = (
            is_root
            & (roots >= self.grid[self.first] - slack)
            & (roots <= self.grid[self.last] + slack)
        )
        counts = np.bincount(row[is_inside], minlength=len(y))
        kept = is_inside | (is_root & (counts[row] == 0))
        found = np.split(roots[kept], np.searchsorted(row[kept], np.arange(1, len(y))))
        numbers = np.full((3, len(y)), np.nan)
        numbers[0] = [each[0] if len(each) == 1 else np.nan for each in found]
        if self.band is not None:
            nearest = self.grid[np.nan_to_num(np.abs(gaps), nan=np.inf).argmin(axis=1)]
            limits = self.band(along).reshape(2, len(distinct), -1)[:, which]
            anchors = np.where([not len(each) for each in found], nearest, numbers[0])
            numbers[1:] = self._interval(x, y, anchors, limits + 0 * curves)
        return numbers, list(map(_note, found, counts, gaps))

    def _placed(self, x: np.ndarray, places: np.ndarray) -> np.ndarray:
        x = x.copy()
        x[:, self.index] = places
        return x

    def _continued(self, curves: np.ndarray) -> np.ndarray:
        """Beyond the training range, a curve counts only until it turns, or passes a pole."""
        with np.errstate(invalid="ignore"):
            for part in (curves[:, self.first + 1 :: -1], curves[:, self.last - 1 :]):
                rises = np.diff(part)
                slack = 1e-12 * np.abs(part[:, 1:])
                turned = (np.maximum.accumulate(rises - slack, axis=1) > 0) & (
                    np.minimum.accumulate(rises + slack, axis=1) < 0
                )
                part[:, 1:][np.maximum.accumulate(turned | ~np.isfinite(rises), axis=1)] = np.nan
        return curves

    def _interval(
        self, x: np.ndarray, y: np.ndarray, anchors: np.ndarray, limits: np.ndarray
    ) -> list[np.ndarray]:
        """The stretch about each anchor within which the band covers the measurement."""

        def covers(places: np.ndarray) -> np.ndarray:
            assert self.band is not None
            lower, upper = self.band(self._placed(x, places))
            return (lower <= y) & (y <= upper)

        is_out = ~((limits[0] <= y[:, None]) & (y[:, None] <= limits[1]))
        ends = []
        for side in (-1, 1):
            grid = self.grid[::side]
            stops = is_out[:, ::side] & (side * grid > side * anchors[:, None])
            cell = stops.argmax(axis=1)
            inner = np.where(side * grid[cell - 1] > side * anchors, grid[cell - 1], anchors)
            end = np.where(stops.any(axis=1), _edge(covers, inner, grid[cell]), side * np.inf)
            ends.append(np.where(covers(anchors), end, np.nan))
        return ends


def _edge(
    holds: Callable[[np.ndarray], np.ndarray], inner: np.ndarray, outer: np.ndarray
) -> np.ndarray:
    """The last place, from `inner` towards `outer`, at which something still holds."""
    for _ in range(_HALVINGS):
        middle = (inner + outer) / 2
        still = holds(middle)
        inner, outer = np.where(still, middle, inner), np.where(still, outer, middle)
    return inner


def _note(roots: np.ndarray, inside: int, gaps: np.ndarray) -> str:
    if len(roots) > 1:
        return (
            "several solutions: "
            + " or ".join(f"{root:.6g}" for root in roots[:6])
            + " or more" * (len(roots) > 6)
        )
    if len(roots) == 1:
        return "" if inside else OUTSIDE
    if not (gaps > 0).any():
        return "no solution: above the curve"
    return (
        "no solution: in a jump of the curve"
        if (gaps < 0).any()
        else "no solution: below the curve"
    )
