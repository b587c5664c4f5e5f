"""Whether a table is a series: by an input that tells the time, or by the order of its rows.

Neighbours in a table that is merely sorted are alike too, but leave nothing to memorise. So the
order of the rows counts only where an input and the errors of a linear fit both wander along it.
"""

import re
from dataclasses import replace

import numpy as np

from srtool.fitting.problem import Problem

FEWEST_ROWS = 20
# Neighbours are alike from this correlation up.
ALIKE = 0.5
SAMPLE_ROWS, MOST_INPUTS = 10_000, 30


def with_row_order(problem: Problem) -> Problem:
    """The problem with its `position`, if its rows drift and no input tells their time."""
    if problem.groups is not None or time_input(problem) is not None or not _drifts(problem):
        return problem
    return replace(problem, position=np.arange(len(problem.y), dtype=float))


def time_input(problem: Problem) -> int | None:
    """The input that makes the table a series, whatever its errors: a timestamp, or years."""
    kinds = [column.kind for column in problem.columns]
    if "time" in kinds:
        return kinds.index("time")
    for index, column in enumerate(problem.columns):
        values = problem.x[:, index]
        if column.kind != "number" or not 1500 <= values.min() < values.max() <= 2200:
            continue
        steps = np.diff(np.unique(values))
        step = np.median(steps)
        if len(steps) < FEWEST_ROWS or np.mean(np.abs(steps - step) < 0.3 * step) < 0.8:
            continue
        is_named = re.search(r"year|yr|time|date", column.name, re.IGNORECASE)
        is_calendar = np.isclose(1 / step, (12, 52, 365), rtol=0.05).any()
        if is_calendar or (is_named and (step < 0.9 or len(steps) + 1 == len(values))):
            return index
    return None


def _drifts(problem: Problem) -> bool:
    """Whether an input and the errors both wander from row to row, in a table not merely sorted."""
    head = problem.take(np.arange(min(len(problem.y), SAMPLE_ROWS)))
    # A row that is written out several times stands for a weight, and is no run.
    head = head.take(np.append(True, np.diff(head.x, axis=0).any(axis=1) | (np.diff(head.y) != 0)))
    y, x = head.y, _numbers(head)
    if (
        len(y) < 2 * FEWEST_ROWS
        or not _wanders(y)
        or np.count_nonzero(np.diff(y)) < FEWEST_ROWS / 2
    ):
        return False
    y, runs = _scaled(y), np.zeros(len(y), dtype=int)
    for values in head.x.T:
        steps = np.sign(np.diff(values))
        if steps.any() and not _wanders(values):
            # The search follows a sorted input itself. Within its ties, the rows may still drift.
            if np.mean(steps != 0) > 0.2 and abs(steps.mean()) > 0.9 * np.mean(steps != 0):
                return False
            runs[1:] += np.cumsum(steps != 0) if np.mean(steps != 0) <= 0.2 else 0
    runs = np.unique(runs, return_inverse=True)[1]

    def within(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(runs, values) / np.bincount(runs))[runs]

    centred = list(map(within, x.T))
    alike = (values for values, own in zip(x.T, centred, strict=True) if _correlation(own) > ALIKE)
    if not any(_wanders(values) and not _holds_settings(values) for values in alike):
        return False
    left = _left_by_a_line(within(y), np.column_stack([np.zeros(len(y)), *centred]))
    return left.std() > 1e-6 and _correlation(left) > ALIKE


def _wanders(values: np.ndarray) -> bool:
    """Whether it goes both ways, unlike a sorted column or a sweep that starts again and again."""
    steps = np.diff(values)
    return bool(min(np.sum(steps > 0), np.sum(steps < 0)) > 0.2 * np.count_nonzero(steps))


def _holds_settings(values: np.ndarray) -> bool:
    """Whether it only scatters between jumps, as it does in a table sorted by setting or kind."""
    lag = max(4, len(values) // 50)
    near, far = np.abs(np.diff(values)), np.abs(values[lag:] - values[:-lag])
    trembles = np.median(near[near > 0]) < 0.2 * np.sqrt(np.mean(near**2))
    return bool(trembles or np.quantile(far, 0.6) < 1.25 * np.quantile(near, 0.6))


def _correlation(values: np.ndarray) -> float:
    """Of each row with the next."""
    values = values - values.mean()
    return float(values[1:] @ values[:-1] / (values @ values or 1.0))


def _left_by_a_line(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    design = np.column_stack([np.ones(len(y)), x])
    return y - design @ np.linalg.lstsq(design.T @ design, design.T @ y)[0]


def _numbers(problem: Problem) -> np.ndarray:
    """The first numeric inputs that vary, standardised."""
    numeric = (problem.x[:, i] for i, c in enumerate(problem.columns) if c.kind == "number")
    varying = [values for values in numeric if np.ptp(values)][:MOST_INPUTS]
    return np.array([_scaled(values) for values in varying]).reshape(-1, len(problem.y)).T


def _scaled(values: np.ndarray) -> np.ndarray:
    values = (values - values[0]) / np.ptp(values)
    return (values - values.mean()) / values.std()
