"""Which trials a table calls for: rows like its own, new groups, and the end of a series."""

from dataclasses import replace

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.expression import ByLevel, walk
from srtool.formula.formula import Formula
from srtool.pipeline.options import Options
from srtool.pipeline.validation.folds import (
    FEW_VALUES,
    FOLDS,
    FORECAST_SHARE,
    Units,
    expanded,
    find_units,
    plan_folds,
    plan_forecast,
    record_order,
    record_place,
)
from srtool.pipeline.validation.trial import Trial
from srtool.search.settings import Found

# The fields of an entry that hold the trials' scores.
MAIN, NEW_GROUPS, FORECAST = "validation", "new_groups", "forecast"

# Choosing a form costs each constant about four rows' variance. With this many rows a constant,
# that is under 2% of the loss, and not worth a search in every fold.
PLENTY_OF_ROWS = 200
# With fewer rows, a fit would miss a fifth of them too much, so there are twice the folds.
SMALL_TABLE = 25
# A share of the variance that only rounding leaves.
EXACT = 1e-20


def plan_trials(options: Options, problem: Problem, found: Found) -> dict[str, Trial]:
    """The main one comes first. It holds out the user's groups, or else single rows."""
    problem, origins = expanded(replace(problem, family=found.family))
    outliers = np.flatnonzero(np.isin(origins, found.outliers))
    found = replace(found, outliers=tuple(outliers.tolist()))
    main = _cross_validation(options, problem, found, find_units(problem, problem.groups))
    others, purpose = {}, "" if problem.groups is None else "new groups: "
    index = _grouping_input(found.front[found.chosen].formula)
    place = record_place(problem, found)
    if place is not None and not (index is not None and _is_stacked(problem, found, index)):
        others[FORECAST] = _forecast(options, problem, found, place)
        purpose = purpose or "filling gaps: "
    if index is not None and problem.groups is None and options.searches and options.by is None:
        units = find_units(problem, problem.x[:, index], f"groups by {problem.columns[index].name}")
        others[NEW_GROUPS] = _cross_validation(options, problem, found, units)
        purpose = "new rows of known groups: "
    return {MAIN: replace(main, description=purpose + main.description), **others}


def _grouping_input(formula: Formula) -> int | None:
    """The one with the largest offsets, or else one with a constant for each of many levels."""
    if formula.offsets:
        return max(formula.offsets, key=lambda offset: float(np.std(offset.values))).index
    tables = (node for node in walk(formula.expression) if isinstance(node, ByLevel))
    return next((table.index for table in tables if len(table.values) > FEW_VALUES), None)


def _is_stacked(problem: Problem, found: Found, index: int) -> bool:
    """Whether the rows only list groups one after another, by names that imply no order.

    The last rows are then no future, but new groups.
    """
    cells = problem.x[:, index]
    is_named = problem.columns[index].kind == "category" or index in found.labels
    is_in_runs = len(np.flatnonzero(np.diff(cells))) < len(np.unique(cells))
    return record_order(problem, found) is None and is_named and is_in_runs


def _cross_validation(options: Options, problem: Problem, found: Found, units: Units) -> Trial:
    count = FOLDS if len(problem.y) >= SMALL_TABLE else 2 * FOLDS
    try:
        folds, description = plan_folds(units, np.random.default_rng(options.random_state), count)
    except SrtoolError as error:
        return Trial("held-out rows", problem, found, obstacle=str(error))
    refits = options.searches and options.by is None and _is_beyond_luck(problem, found, units)
    # A training score includes what the known groups share, so it says nothing of new ones.
    corrected = options.searches and units.kind == "rows"
    return Trial(description, problem, found, folds, units, refits, corrected)


def _forecast(options: Options, problem: Problem, found: Found, place: np.ndarray) -> Trial:
    """A form that saw the end of the record may owe any gain to that, so the search is rerun."""
    order = record_order(problem, found)
    along = "" if order is None else f" by {problem.columns[order].name}"
    description = f"the last {FORECAST_SHARE:.0%} of the rows{along}"
    try:
        fold = plan_forecast(problem, place, np.random.default_rng(options.random_state))
    except SrtoolError as error:
        return Trial(description, problem, found, obstacle=str(error))
    return Trial(description, problem, found, [fold])


def _is_beyond_luck(problem: Problem, found: Found, units: Units) -> bool:
    """Whether the forms owe next to nothing to luck, and a refit can repeat all the rest."""
    formulas, chosen = [entry.formula for entry in found.front], found.front[found.chosen].formula
    if any(f.offsets for f in formulas) or chosen.evaluate(problem.x[:1]).ndim > 1:
        return False
    size = max(formula.size for formula in formulas)
    is_exact = len(np.unique(problem.y)) > 3 * size and problem.unexplained(chosen) < EXACT
    return is_exact or units.count >= PLENTY_OF_ROWS * size
