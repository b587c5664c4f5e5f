"""Which rows a search works on: a tally's cases, no copies, and of a long table a subset."""

from dataclasses import replace

import numpy as np
import pandas as pd

from srtool.fitting.problem import Problem

SEARCH_ROWS = {"quick": 1000, "normal": 2000, "thorough": 8000}
_ROWS_A_LEVEL = 8
_MOST_CASES = 200_000


def as_cases(problem: Problem) -> tuple[Problem, np.ndarray]:
    """The table with one row for each independent case, and which of its rows each one is.

    Where equal inputs often differ in their targets, equal rows are chance, and a whole weight
    counts cases. Elsewhere equal rows are copies, and a weight says only how much a case matters.
    So a table gives the same cases whether its rows are repeated or weighted.
    """
    rows, counts = np.arange(len(problem.y)), problem.counts
    if counts is None and len(pd.unique(problem.y)) == len(rows):
        return problem, rows
    settings = pd.util.hash_pandas_object(pd.DataFrame(problem.x, copy=False), index=False)
    others = {"y": problem.y, "sigma": problem.sigma, "censored": problem.censored}
    cells = pd.DataFrame({"x": settings.to_numpy(), "entry": problem.entry, **others})
    codes, distinct = pd.factorize(pd.util.hash_pandas_object(cells, index=False), sort=True)
    first = np.unique(codes, return_index=True)[1]
    totals = np.bincount(codes, counts)
    varied = len(distinct) - settings.nunique()
    is_tally = varied > np.count_nonzero(totals > 1) / 4
    if is_tally and not (totals % 1).any() and (counts is None or len(distinct) == len(rows)):
        if totals.sum() > _MOST_CASES and counts is None:
            return problem, rows
        rows = first.repeat(np.ceil(totals * min(_MOST_CASES / totals.sum(), 1)).astype(int))
        return replace(problem.take(rows), counts=None), rows
    if is_tally or len(distinct) > 0.9 * len(rows):
        return problem, rows
    rows = np.sort(first)
    return replace(problem.take(rows), counts=1.0 * totals[codes[rows]]), rows


def search_subset(problem: Problem, most: int, seed: int) -> np.ndarray:
    """At most `most` rows: each input's extremes, some of every level, and the rest by lot.

    Rows drawn by lot, unlike every k-th, cannot hide a cycle or fake one.
    """
    if len(problem.y) <= most:
        return np.arange(len(problem.y))
    shuffled = np.random.default_rng(seed).permutation(len(problem.y))
    wanted = []
    for index, column in enumerate(problem.columns):
        values = problem.x[:, index]
        if column.is_group:
            continue
        if column.kind == "category":
            codes = values[shuffled]
            by_level = np.argsort(codes, kind="stable")
            rank = np.arange(len(codes)) - np.searchsorted(codes[by_level], codes[by_level])
            wanted += shuffled[by_level[rank < _ROWS_A_LEVEL]].tolist()
        else:
            wanted += [int(values.argmin()), int(values.argmax())]
    rows = dict.fromkeys([*wanted[: most // 4], *shuffled[:most].tolist()])
    return np.sort(list(rows)[:most])
