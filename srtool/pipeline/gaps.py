"""Keep filled gaps from bending a precise formula.

A filled cell is a guess, so its row carries the error of that guess. Where the other rows are much
more precise, a search would spend its terms on that error. The formula is then sought on the rows
that have its inputs, and the filled rows decide only what a gap adds.
"""

from collections.abc import Callable
from dataclasses import replace
from math import log

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.expression import Call, Input, Ref, add, multiply
from srtool.formula.formula import Constant, Formula
from srtool.model.records import Entry
from srtool.search.settings import Found

PRECISE = 0.9
FEWEST_ROWS = 20
# How many times the other rows' deviance the filled rows must have, to be kept from the search.
NOISIER = 3.0
# The share of all rows' deviance that may be given up for the unbent formula.
MOST_LOST = 0.03
# A column with fewer gaps has no flag, so they are known only by their value.
UNFLAGGED = 4


def around_gaps(
    search: Callable[[Problem], Found], problem: Problem, most_terms: int | None
) -> Found:
    found = search(problem)
    formula = found.front[found.chosen].formula
    filled, flags = _filled_rows(problem, formula)
    whole = np.flatnonzero(~filled)
    if not filled.any() or len(whole) < max(FEWEST_ROWS, len(filled) / 3) or found.stop_reason:
        return found
    measured = problem.take(whole)
    if (
        found.family.explained(measured.outcome, formula.evaluate(measured.x), measured.weights)
        < PRECISE
    ):
        return found

    again = search(measured)
    problem = replace(problem, family=again.family)
    if again.stop_reason or again.family.objection(problem.y):
        return found
    outliers = whole[list(again.outliers)]
    fitted, guessed = problem.without(outliers), np.flatnonzero(filled)
    entries = []
    for entry in again.front:
        room = None if most_terms is None else max(most_terms - len(entry.formula.constituents), 0)
        entries.append(_with_gap_terms(entry, flags[:room], problem.take(guessed), fitted))
    chosen = entries[again.chosen]
    deviance = again.family.losses(problem.outcome, chosen.formula.evaluate(problem.x))
    is_noisier = (
        NOISIER * np.delete(deviance, [*outliers, *guessed]).mean() < deviance[filled].mean()
    )
    loss = fitted.unexplained(chosen.formula) - fitted.unexplained(formula)
    if not (is_noisier and loss < MOST_LOST):
        return found
    amended = replace(again, front=tuple(entries), outliers=tuple(outliers.tolist()))
    return amended.with_choice(chosen)


def _filled_rows(problem: Problem, formula: Formula) -> tuple[np.ndarray, list[int]]:
    """The rows with a gap in a number that the formula uses, and the columns that flag those."""
    x, filled, own = problem.x, np.zeros(len(problem.y), dtype=bool), []
    flags = [i for i, c in enumerate(problem.columns) if c.derived == "missing" and x[:, i].any()]
    for index in formula.inputs:
        column = problem.columns[index]
        if column.kind == "number" and column.fill is not None:
            at_fill = x[:, index] == column.fill
            # Columns with the same gaps share one flag.
            matching = [flag for flag in flags if at_fill[x[:, flag] > 0].all()]
            own += matching
            filled |= at_fill if at_fill.sum() <= UNFLAGGED else x[:, matching].any(axis=1)
    return filled, list(dict.fromkeys(own))


def _with_gap_terms(entry: Entry, flags: list[int], guessed: Problem, fitted: Problem) -> Entry:
    """Add a constant for each kind of gap that the `guessed` rows clearly call for."""
    formula, rows = entry.formula, len(guessed.y)
    for flag in flags:
        # The new term may leave the range within which the outer guards held the prediction.
        body = add(formula.body, multiply(Ref(formula.size), Input(flag)))
        expression = body if formula.link is None else Call(formula.link, body)
        held = (replace(constant, frozen=True) for constant in formula.constants)
        trial, after = refit_to(Formula(expression, (*held, Constant(0.0))), guessed)
        before = guessed.weights @ guessed.family.losses(
            guessed.outcome, formula.evaluate(guessed.x)
        )
        if after < before * np.exp(-(2 + log(rows)) / max(rows - 2, 1)):
            formula = Formula(expression, (*formula.constants, trial.constants[-1]))
    r2 = fitted.r_squared(formula.evaluate(fitted.x))
    return replace(entry, formula=formula, train_r2=r2)
