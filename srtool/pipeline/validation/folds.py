"""Which rows are held out together.

A *unit* is a set of rows that never straddles a split: a group, a block of a series, or the copies
of one row. A *fold* is one split into training and held-out units.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from srtool.errors import SrtoolError
from srtool.fitting.cases import as_cases, is_discrete, row_codes
from srtool.fitting.problem import Problem
from srtool.fitting.series import time_input
from srtool.search.settings import Found

FOLDS = 5
FORECAST_SHARE = 0.2
FEWEST_TRAINING_ROWS = 3
# Once this many rows, in this many units, have been held out, more would hardly move a score.
ENOUGH_ROWS, ENOUGH_UNITS = 10_000, 20
MOST_TRAINING_ROWS, MOST_HELD_OUT_ROWS = 200_000, 50_000
# A column with no more values than a rating scale or the months have is discrete.
FEW_VALUES = 12


@dataclass(frozen=True, eq=False)
class Fold:
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Units:
    """`codes` numbers each row's unit from 0.

    `classes` has each row's class, if folds should share them evenly.
    """

    codes: np.ndarray
    kind: str
    classes: np.ndarray | None = None

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1


def record_order(problem: Problem, found: Found) -> int | None:
    """The input that makes the table a series: the one that the search found, or its time."""
    return found.order if found.order is not None else time_input(problem)


def record_place(problem: Problem, found: Found) -> np.ndarray | None:
    """Where each row lies along the series, if the table is one."""
    order = record_order(problem, found)
    return problem.position if order is None else problem.x[:, order]


def expanded(problem: Problem) -> tuple[Problem, np.ndarray]:
    """A frequency table as the rows that it counts, and the row that each came from.

    Holding out a whole cell would leave only the other outcomes to learn from.
    """
    # Its expanded form gets the same order of rows, and so the same folds.
    is_tally = problem.position is None and len(problem.y) <= ENOUGH_ROWS and is_discrete(problem)
    return as_cases(problem) if is_tally else (problem, np.arange(len(problem.y)))


def find_units(problem: Problem, groups: np.ndarray | None = None, kind: str = "groups") -> Units:
    """The `groups`, or else single rows. Either way a row stays with its copies, if it can."""
    codes = np.arange(len(problem.y)) if groups is None else pd.factorize(groups)[0]
    is_unique = len(pd.unique(problem.y)) == len(problem.y)
    if not is_unique and not is_discrete(problem):
        joined = _join(codes, row_codes(*problem.x.T, problem.y))
        if joined.max() + 1 >= min(codes.max() + 1, FOLDS):
            codes = joined
    classes = problem.y if problem.family.has_classes else None
    return Units(codes, "rows" if groups is None else kind, classes)


def plan_folds(
    units: Units, rng: np.random.Generator, count: int = FOLDS
) -> tuple[list[Fold], str]:
    """The folds to run, and a description of them."""
    count = min(count, units.count)
    if count < 2:
        raise SrtoolError("the rows cannot be split: they form one group")
    fold_of_unit = _deal(units, count, rng)
    folds, held_rows, held_units = [], 0, 0
    for number in range(count):
        held = (fold_of_unit == number)[units.codes]
        folds.append(_fold(~held, held, rng))
        held_rows += int(held.sum())
        held_units += int((fold_of_unit == number).sum())
        if held_rows >= ENOUGH_ROWS and held_units >= ENOUGH_UNITS:
            break
    what = f"whole {units.kind}"
    if units.kind == "rows":
        what = "shuffled rows" + ", stratified by class" * (units.classes is not None)
    how_many = f"{count} folds" if len(folds) == count else f"{len(folds)} of {count} folds"
    return folds, f"{how_many} of {what}"


def plan_forecast(problem: Problem, place: np.ndarray, rng: np.random.Generator) -> Fold:
    """Train on the record's start and hold out its end, with each group on one side."""
    test = place > np.quantile(place, 1 - FORECAST_SHARE, method="lower")
    train = ~test
    if problem.groups is not None and test.any():
        groups = np.unique(problem.groups, return_inverse=True)[1]
        late, size = np.bincount(groups, test), np.bincount(groups)
        latest = np.argsort(-late / size, kind="stable")
        taken = np.searchsorted(np.cumsum(late[latest]), late.sum() / 3) + 1
        held = np.isin(groups, latest[:taken]) | (late == size)[groups]
        train, test = train & ~held, test & held
    if test.sum() < 2:
        raise SrtoolError("the end of the record has too few rows")
    return _fold(train, test, rng)


def subsample(units: Units, share: float, rng: np.random.Generator) -> np.ndarray:
    """The rows of a random share of the units."""
    kept = rng.permutation(units.count) < np.ceil(share * units.count)
    return at_most(np.flatnonzero(kept[units.codes]), MOST_TRAINING_ROWS, rng)


def at_most(rows: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))


def _fold(train: np.ndarray, test: np.ndarray, rng: np.random.Generator) -> Fold:
    if train.sum() < FEWEST_TRAINING_ROWS:
        raise SrtoolError("too few rows are left once some are held out")
    return Fold(
        at_most(np.flatnonzero(train), MOST_TRAINING_ROWS, rng),
        at_most(np.flatnonzero(test), MOST_HELD_OUT_ROWS, rng),
    )


def _deal(units: Units, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each unit's fold. They are dealt class by class and from large to small, so that the folds
    are alike in both, and even two rows of one class never share a fold.
    """
    sizes = np.bincount(units.codes)
    keys = [rng.random(units.count), -sizes]
    if units.classes is not None:
        keys.append(np.bincount(units.codes, units.classes) / sizes)
    folds = np.empty(units.count, dtype=int)
    folds[np.lexsort(keys)] = np.arange(units.count) % count
    return folds


def _join(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Codes that are equal wherever either kind of code is."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    labels = connected_components(links, directed=False)[1][first]
    return np.unique(labels, return_inverse=True)[1]
