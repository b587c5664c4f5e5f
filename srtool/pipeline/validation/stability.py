"""Repeat the search on resampled rows, and count how often each input and constituent returns.

Rows are drawn without replacement, in whole units. A bootstrap's repeated rows would defeat the
leave-one-out loss that the search selects by.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.formula import Formula
from srtool.model.records import Stability
from srtool.model.shapes import Shapes
from srtool.pipeline.method import Method
from srtool.pipeline.validation.folds import expanded, find_units, record_place, subsample
from srtool.search.settings import Found

REPEATS, SHARE_OF_UNITS, BLOCKS = 20, 0.7, 10
# Whatever the chosen formula lacks is listed only if it comes back at least this often.
WORTH_LISTING = 0.25


def measure_stability(
    method: Method, problem: Problem, found: Found, report: Callable[[float], None]
) -> Stability:
    chosen, problem = found.front[found.chosen].formula, expanded(problem)[0]
    groups, kind = problem.groups, "groups"
    if groups is None and (place := record_place(problem, found)) is not None:
        # Neighbours share their noise, so dropping single rows would hardly change a series.
        groups, kind = np.searchsorted(np.sort(place), place) * BLOCKS // len(place), "blocks"
    units = find_units(problem, groups, kind)
    if units.count * (1 - SHARE_OF_UNITS) < 1:
        raise SrtoolError(f"there are too few {units.kind} to resample")

    def resampled(number: int) -> Formula:
        rng = np.random.default_rng([method.options.random_state, number])
        rows = subsample(units, SHARE_OF_UNITS, rng)
        again = method.rerun(problem.take(rows), seed=int(rng.integers(2**31)))
        return again.front[again.chosen].formula

    works = [partial(resampled, number) for number in range(REPEATS)]
    formulas = list(method.repeat(works, report))

    def shares(parts_of: Callable[[Formula], list[str]]) -> dict[str, float]:
        own = parts_of(chosen)
        counts = Counter(dict.fromkeys(own, 0))
        counts.update(part for formula in formulas for part in parts_of(formula))
        return {
            part: count / REPEATS
            for part, count in counts.most_common()
            if part in own or count >= WORTH_LISTING * REPEATS
        }

    inputs = shares(lambda formula: [problem.columns[index].name for index in formula.inputs])
    return Stability(REPEATS, inputs, shares(Shapes(problem.columns).of))
