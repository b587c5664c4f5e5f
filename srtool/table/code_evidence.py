"""Whether a suspect number is a missing code or a measurement, by what the target does there.

If it is a code, the true values are like any others, and so is the target in those rows. If it is
a measurement, the target goes on from the end of its relation to the column: flat, as a logarithm,
or straight. The ratio of these two likelihoods updates the odds that the column alone gives.

The *witness* is the target, with or without what the other columns explain of it. Where no target
is known, or the suspect is in the target, it is the column that is most closely related.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from srtool.censored import censoring
from srtool.table.missing_codes import Suspect, find_suspects
from srtool.table.names import counted, listed

_MOST_ROWS = 5000  # of each kind; more would not change the answer
_MOST_LEVELS = 10
# Rows that share a value share other things too, so their mean may be off by this share of a
# standard deviation, and the logarithm of their variance by twice as much.
_SHARED = 0.2
_NO_EVIDENCE = (np.inf, 0.0)


@np.errstate(over="ignore", invalid="ignore")
def without_codes(
    frame: pd.DataFrame, target: str | None = None, kept: Collection[str | None] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """The table with gaps for its codes, which `attrs["codes"]` then lists, and notices.

    The columns in `kept` and in `attrs["settled"]` stay as they are.
    """
    settled = {*kept, *frame.attrs.get("settled", ())}
    numeric = [name for name, kind in frame.dtypes.items() if kind.kind in "iuf"]
    suspects = {
        name: found for name in numeric if name not in settled and (found := _suspects(frame[name]))
    }
    if not suspects:
        return frame, []
    order = np.random.default_rng(0).permutation(len(frame))
    masked = frame.copy(deep=False)
    for name, found in suspects.items():
        masked[name] = frame[name].mask(frame[name].isin([v for s in found for v in s.values]))
    cleaned, codes = frame.copy(deep=False), dict(frame.attrs.get("codes", {}))
    cells: dict[float, dict[str, int]] = {}
    for name, found in suspects.items():
        rest = order[masked[name].notna().to_numpy()[order]][:_MOST_ROWS]
        for values, log_odds in found:
            there = order[frame[name].isin(values).to_numpy()[order]][:_MOST_ROWS]
            sample = masked.iloc[np.r_[rest, there]]
            if log_odds + _log_ratio(sample, name, target, len(rest), values[0]) > 0:
                for value in values:
                    cells.setdefault(value, {})[name] = int((frame[name] == value).sum())
                cleaned[name] = cleaned[name].mask(frame[name].isin(values))
                codes[name] = sorted({*codes.get(name, ()), *values})
    cleaned.attrs["codes"] = codes
    return cleaned, code_notices(cells)


def code_notices(cells: Mapping[float, Mapping[str, int]]) -> list[str]:
    """`cells` counts, for each code, its cells in each column."""
    return [
        f"Read {code:.12g} as missing in {listed(counts, 3)} "
        f"({counted(sum(counts.values()), 'cell')}); --missing none keeps such numbers."
        for code, counts in cells.items()
    ]


def _suspects(cells: pd.Series) -> list[Suspect]:
    values = cells.to_numpy(dtype=float, na_value=np.nan)
    is_limit = censoring(cells) != 0
    return find_suspects(values[~is_limit] if is_limit.any() else values)


def _log_ratio(sample: pd.DataFrame, name: str, target: str | None, n: int, value: float) -> float:
    """For a code against a measurement. The sample's rows after the first `n` hold the suspect."""
    x = sample[name].to_numpy(dtype=float, na_value=np.nan)[:n]
    others = sample.drop(columns=name)

    def weighed(witnesses: Iterable[np.ndarray]) -> tuple[float, float]:
        return min((_weigh(x, y[:n], value, y[n:]) for y in witnesses), default=_NO_EVIDENCE)

    if target not in others:
        target = min(others, key=lambda other: weighed(_as_numbers(others[other])), default=None)
    return 0.0 if target is None else weighed(_witnesses(others, target, n))[1]


def _witnesses(others: pd.DataFrame, target: str, n: int) -> Iterator[np.ndarray]:
    inputs = [v for _, cells in others.drop(columns=target).items() for v in _as_numbers(cells)]
    ranks = (pd.Series(values).rank(pct=True).fillna(0.5) for values in inputs)
    design = np.column_stack([np.ones(len(others)), *ranks])
    for y in _as_numbers(others[target]):
        yield y
        known = np.flatnonzero(np.isfinite(y[:n]))
        if 10 * design.shape[1] <= len(known):
            yield y - design @ np.linalg.lstsq(design[known], y[known])[0]


def _as_numbers(cells: pd.Series) -> list[np.ndarray]:
    """A column of numbers, or an indicator for each common level."""
    if cells.dtype.kind in "biuf":
        return [cells.to_numpy(dtype=float, na_value=np.nan)]
    counts = cells.value_counts()
    levels = counts.index[counts > 0] if np.count_nonzero(counts) <= _MOST_LEVELS else []
    return [np.where(cells.isna(), np.nan, cells.isin([level])) for level in levels]


def _weigh(x: np.ndarray, y: np.ndarray, value: float, there: np.ndarray) -> tuple[float, float]:
    """The share of `y` that `x` leaves unexplained, and the log ratio of the witnesses `there`."""
    x, y, there = x[np.isfinite(y)], y[np.isfinite(y)], there[np.isfinite(there)]
    if not len(there) or len(y) < 4 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return _NO_EVIDENCE
    y, there = (y - y.mean()) / y.std(), (there - y.mean()) / y.std()
    edge = x.max() if value > x.max() else x.min()
    rank = pd.Series(x).rank(pct=True).to_numpy() - 0.5
    curve = np.vander(rank, 3)
    fitted = curve @ np.linalg.lstsq(curve, y)[0]
    # No relation is taken to hold more exactly than to a hundredth of the spread.
    noise = np.sum((y - fitted) ** 2) / (len(y) - 3) + 1e-4
    start, start_error = fitted[x == edge][0], noise * 9 / len(y)

    spread, gap = np.ptp(x), value - edge
    position = (x - x.mean()) / spread
    slope, slope_error = position @ y / (position @ position), noise / (position @ position)
    steps = np.array([0, np.sign(gap) * np.log1p(abs(gap) / spread), gap / spread])
    shared = 1 / len(there) + _SHARED**2
    # An extrapolation may be off by half its length.
    variances = noise * shared + start_error + steps**2 * (slope_error + slope**2 / 4)
    real = np.logaddexp.reduce(_log_t(there.mean() - start - slope * steps, variances)) - np.log(3)
    ratio = _log_t(there.mean(), shared) - real
    if len(there) > 2 and (scatter := there.var(ddof=1)) > 0:
        error = 2 / (len(there) - 1) + (2 * _SHARED) ** 2
        ratio += _log_t(np.log(scatter), error) - _log_t(np.log(scatter / noise), error)
    return float(noise), float(ratio)


def _log_t(offset: np.ndarray | float, variance: np.ndarray | float) -> np.ndarray:
    """Student's log density with 4 degrees of freedom, but for a constant."""
    return -2.5 * np.log1p(offset**2 / (4 * variance)) - np.log(variance) / 2
