"""What counts as one independent case, where rows are equal or have weights.

In a discrete table equal rows are chance, and a whole weight counts cases. Elsewhere equal rows are
copies, and a weight says only how much a case matters. So a table has the same cases whether its
rows are repeated or weighted.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from srtool.fitting.problem import Problem

# A column with this many values or fewer is discrete.
_FEW_VALUES = 12
# A longer tally is dealt in parts that each count for several cases.
_MOST_CASES = 20_000


def as_cases(problem: Problem) -> tuple[Problem, np.ndarray]:
    """A row for each case, and the row of the table that each came from."""
    rows = np.arange(len(problem.y))
    if problem.counts is None and len(pd.unique(problem.y)) == len(rows):
        return problem, rows
    others = problem.y, problem.sigma, problem.censored, problem.entry, problem.groups
    codes = row_codes(*problem.x.T, *(a for a in others if a is not None))
    first, totals = np.unique(codes, return_index=True)[1], np.bincount(codes, problem.counts)
    if not is_discrete(problem):
        # A few equal rows may be chance, and are harmless.
        if len(first) > 0.9 * len(rows):
            return problem, rows
        rows = np.sort(first)
        return replace(problem.take(rows), counts=1.0 * totals[codes[rows]]), rows
    # A frequency table lists each combination once, or once for each level of a column that was
    # left out. A survey's respondents come as they happen to, and its weights count no cases.
    repeats = np.bincount(codes)
    is_survey = problem.counts is not None and np.mean(repeats == repeats.max()) <= 0.5
    if is_survey or np.any(totals % 1) or len(rows) > _MOST_CASES:
        return problem, rows
    parts = np.ceil(totals / max(totals.sum() / _MOST_CASES, 1)).astype(int)
    rows = first.repeat(parts)
    counts = None if (parts == totals).all() else (totals / parts).repeat(parts)
    return replace(problem.take(rows), counts=counts), rows


def is_discrete(problem: Problem) -> bool:
    """Whether every column takes few values, or the inputs and the target often repeat without
    each other.
    """
    numbers = (x for x, c in zip(problem.x.T, problem.columns, strict=True) if c.kind != "category")
    targets = len(pd.unique(problem.y))
    if targets <= _FEW_VALUES and all(len(pd.unique(x)) <= _FEW_VALUES for x in numbers):
        return True
    settings = row_codes(*problem.x.T)
    distinct = row_codes(settings, problem.y).max() + 1
    return max(settings.max() + 1, targets) < 0.8 * distinct


def row_codes(*columns: np.ndarray) -> np.ndarray:
    """A number from 0 for each distinct row, whatever the order of the rows."""
    table = pd.DataFrame(dict(enumerate(columns)), dtype=float, copy=False)
    hashes = pd.util.hash_pandas_object(table, index=False)
    return pd.factorize(hashes, sort=True)[0]
