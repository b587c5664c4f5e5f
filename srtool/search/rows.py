"""Which rows a search works on: of a long table, only a subset."""

import numpy as np

from srtool.fitting.problem import Problem

SEARCH_ROWS = {"quick": 1000, "normal": 2000, "thorough": 8000}
_ROWS_A_LEVEL = 8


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
