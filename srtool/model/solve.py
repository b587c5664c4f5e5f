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
from srtool.likelihoods import Likelihood
from srtool.model.bands import is_new_group, row_band
from srtool.model.estimates import Estimates
from srtool.model.intervals import check_level, prediction_interval
from srtool.model.quantiles import distribution_of
from srtool.model.records import Entry

OUTSIDE = "outside the training range"
MISSING = "a cell is missing"
CENSORED = "no solution: the target is known only by a limit"
NEW_GROUP = "new group: read off the common curve"
_ROWS_AT_ONCE = 20_000
# Only so many curves are followed on the fine grid. Its points are kept where one of them turns or
# ends, and at this stride between those.
_FOLLOWED, _STRIDE = 32, 48
_NO_GROUP = -1e300  # equal gaps must be equal rows, and this is no key of an offset

_PLACES = "on a plateau of", "above", "in a jump of", "below"
_NOTES = np.array(
    [
        "",
        OUTSIDE,
        *(f"no solution: {place} the curve" for place in _PLACES),
    ],
    dtype=object,
)

# Of encoded rows, with the denominator as a last column.
Function = Callable[[np.ndarray], np.ndarray]


def solve(
    entry: Entry,
    family: Likelihood,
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
        if entry.centiles is not None or not family.estimates_target:
            check_level(level)
            found = distribution_of(entry, family, lambda f: f.evaluate(x), sizes)
            return np.array([found.quantile((1 + side * level) / 2) for side in (-1, 1)])
        if estimates is not None:
            limits = np.array(row_band(estimates, x, level, sizes))
            if np.isnan(limits).any():  # a chance of 0 or 1 has no scatter
                mean = formula.evaluate(x, expression)
                limits = np.where(np.isin(mean, family.support), mean, limits)
            # The band is continuous, but within half a count of none or of all it holds that.
            if family.is_whole or family.support[1] == 1:
                half = np.where(family.is_whole | (sizes > 1), 0.5 / sizes, 0)
                for edge in filter(np.isfinite, family.support):
                    limits[np.abs(limits - edge) < half] = edge
            return limits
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
    if estimates is not None:
        is_new = is_new_group(estimates, x) & np.isfinite(y)
        notes[is_new] = [f"{note}; {NEW_GROUP}".removeprefix("; ") for note in notes[is_new]]
    limits = [] if level is None else ["lower", "upper"]
    names = [column.name + "_" * (column.name in (*limits, "note")), *limits]
    return pd.DataFrame({**dict(zip(names, numbers, strict=False)), "note": notes})


def solve_notices(notes: Mapping[str, int], rows: int) -> list[str]:
    """`notes` counts the rows that have each note."""
    kinds = {
        "no solution": "No solution",
        "several": "Several solutions",
        OUTSIDE: "Outside the training range",
        MISSING: "A cell is missing",
        NEW_GROUP: "A group that the fit did not have",
    }
    counts = {
        text: sum(n for note, n in notes.items() if kind in note) for kind, text in kinds.items()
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
        self.index, self.curve, self.band = index, curve, band
        self.fine, self.low, self.high = _grid(column), column.low, column.high

    @np.errstate(all="ignore")
    def solve(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x[:, self.index] = 0.0
        which = pd.DataFrame(x).groupby(list(range(x.shape[1])), sort=False).ngroup().to_numpy()
        distinct = x[np.unique(which, return_index=True)[1]]
        grid = self._pruned(distinct[:: -(-len(distinct) // _FOLLOWED)])
        curves = self._continued(grid, self._along(self.curve, distinct, grid))
        gaps = curves[which] - y[:, None]
        # A level stretch is an asymptote that rounding has reached, or else has no one solution.
        is_level = ((gaps[:, 1:] == 0) & (gaps[:, :-1] == 0)).any(axis=1)
        is_above = gaps > 0
        crosses = (is_above[:, 1:] != is_above[:, :-1]) & np.isfinite(gaps[:, 1:] + gaps[:, :-1])
        row, cell = np.nonzero(crosses & ~is_level[:, None])

        def gap(places: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return self.curve(self._placed(x[rows], places)) - y[rows]

        roots = _zeros(gap, grid[cell], grid[cell + 1], row, 1e-13)
        # A pole or a step changes the sign too.
        is_root = np.abs(gap(roots, row)) <= 1e-6 * np.abs(gaps[row, cell + 1] - gaps[row, cell])
        slack = 1e-9 * (self.high - self.low)
        is_inside = is_root & (roots >= self.low - slack) & (roots <= self.high + slack)
        inside = np.bincount(row[is_inside], minlength=len(y))
        kept = is_inside | (is_root & (inside[row] == 0))
        row, roots = row[kept], roots[kept]
        counts, numbers = np.bincount(row, minlength=len(y)), np.full((3, len(y)), np.nan)
        numbers[0, row] = np.where(counts[row] == 1, roots, np.nan)
        if self.band is not None:
            anchors, unsolved = numbers[0].copy(), counts == 0
            anchors[unsolved] = grid[np.fmin(np.abs(gaps[unsolved]), np.inf).argmin(axis=1)]
            limits = self._along(self.band, distinct, grid) + 0 * curves
            is_out = ~((limits[0, which] <= y[:, None]) & (y[:, None] <= limits[1, which]))
            numbers[1:] = self._interval(x, y, anchors, grid, is_out)
        cases = [
            (counts == 1) & (inside == 1),
            counts == 1,
            is_level,
            ~is_above.any(axis=1),
            (gaps < 0).any(axis=1),
        ]
        notes = _NOTES[np.select(cases, range(5), 5)]
        for several in np.flatnonzero(counts > 1):
            own = roots[np.searchsorted(row, several) :][: counts[several]]
            listed = " or ".join(f"{root:.6g}" for root in own[:6]) + " or more" * (len(own) > 6)
            notes[several] = f"several solutions: {listed}"
        return numbers, notes

    def _placed(self, x: np.ndarray, places: np.ndarray) -> np.ndarray:
        x[:, self.index] = places
        return x

    def _along(self, function: Function, x: np.ndarray, grid: np.ndarray) -> np.ndarray:
        """Its last axes are rows by the grid's points."""
        found = function(self._placed(x.T.repeat(len(grid), axis=1).T, np.tile(grid, len(x))))
        return found.reshape(*found.shape[:-1], len(x), len(grid))

    def _pruned(self, x: np.ndarray) -> np.ndarray:
        """Points of the fine grid, between which these rows' curves and bands go one way."""
        fine = self.fine
        lines = curves = self._continued(fine, self._along(self.curve, x, fine))
        if self.band is not None:
            lines = np.vstack([curves, *(self._along(self.band, x, fine) + 0 * curves)])
        rises = np.diff(lines)
        ways = np.where(np.abs(rises) <= 1e-9 * np.abs(lines[:, 1:]), 0, np.sign(rises))
        changes = np.diff(np.nan_to_num(ways, nan=2), prepend=3, append=3).any(axis=0)
        is_kept = (np.convolve(changes, np.ones(3), "same") > 0) | np.isin(
            fine, (self.low, self.high)
        )
        is_kept[::_STRIDE] = True
        return fine[is_kept]

    def _continued(self, grid: np.ndarray, curves: np.ndarray) -> np.ndarray:
        """Beyond the training range, a curve counts only until it turns, or passes a pole."""
        first, last = np.searchsorted(grid, [self.low, self.high])
        for part in (curves[:, first + 1 :: -1], curves[:, last - 1 :]):
            rises, slack = np.diff(part), 1e-12 * np.abs(part[:, 1:])
            rose, fell, ended = (
                np.logical_or.accumulate(seen, axis=1)
                for seen in (rises > slack, rises < -slack, ~np.isfinite(rises))
            )
            part[:, 1:][(rose & fell) | ended] = np.nan
        return curves

    def _interval(
        self,
        x: np.ndarray,
        y: np.ndarray,
        anchors: np.ndarray,
        grid: np.ndarray,
        is_out: np.ndarray,
    ) -> np.ndarray:
        """The stretch about each anchor within which the band covers the measurement."""

        def excess(places: np.ndarray, rows: np.ndarray) -> np.ndarray:
            assert self.band is not None
            lower, upper = self.band(self._placed(x[rows], places))
            beyond = np.nan_to_num(np.maximum(lower - y[rows], y[rows] - upper), nan=1e100)
            # A count on its limit is covered, and the edge lies further on.
            return np.where(beyond == 0, -1e-9 * (upper - lower) - 1e-300, beyond)

        is_covered, ends = excess(anchors, np.arange(len(y))) < 0, np.full((2, len(y)), np.nan)
        for end, side in zip(ends, (-1, 1), strict=True):
            points = grid[::side]
            stops = is_out[:, ::side] & (side * points > side * anchors[:, None])
            end[is_covered] = side * np.inf
            rows = np.flatnonzero(is_covered & stops.any(axis=1))
            cell = stops[rows].argmax(axis=1)
            inner = side * np.maximum(side * points[np.maximum(cell - 1, 0)], side * anchors[rows])
            # Where the curve has ended, the band may still cover the next point.
            is_end = ~(excess(points[cell], rows) > 0) | ~np.isfinite(
                self.curve(self._placed(x[rows], points[cell]))
            )
            end[rows[is_end]] = inner[is_end]
            rows, inner, outer = rows[~is_end], inner[~is_end], points[cell[~is_end]]
            end[rows] = _zeros(excess, inner, outer, rows, 1e-8)
        return ends


def _zeros(
    function: Callable, first: np.ndarray, second: np.ndarray, rows: np.ndarray, precision: float
) -> np.ndarray:
    """For each of the rows, a place between the two at which the function changes its sign."""
    from scipy.optimize.elementwise import find_root

    ends = np.minimum(first, second), np.maximum(first, second)
    tolerances = {"xrtol": precision, "fatol": 0.0}
    return find_root(function, ends, args=(rows,), tolerances=tolerances, maxiter=100).x
