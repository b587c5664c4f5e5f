"""Keep filled gaps from bending a precise formula.

A filled cell is a guess, so its row carries the error of that guess. Where the other rows are much
more precise, a search would spend its terms on that error. The formula is then sought on the rows
that have its inputs, and the filled rows decide only what a gap adds.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf, log

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import refit_to
from srtool.formula.expression import Call, Input, Node, Ref, add, multiply
from srtool.formula.formula import Constant, Formula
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
    entries, rows = [], problem.take(guessed)
    for entry in again.front:
        own = _with_gap_terms(entry.formula, flags, rows, most_terms)
        r2 = fitted.r_squared(own.evaluate(fitted.x))
        entries.append(replace(entry, formula=own, train_r2=r2))
    chosen = entries[again.chosen]
    deviance = again.family.losses(problem.outcome, chosen.formula.evaluate(problem.x))
    is_noisier = (
        NOISIER * np.delete(deviance, [*outliers, *guessed]).mean() < deviance[filled].mean()
    )
    if not is_noisier or _knows_the_gaps_better(formula, chosen.formula, rows, fitted):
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


def _knows_the_gaps_better(
    bent: Formula, unbent: Formula, guessed: Problem, fitted: Problem
) -> bool:
    """By more than its further constants could gain from the noise of the `guessed` rows."""
    gain = len(guessed.y) * np.log(_deviance(unbent, guessed) / _deviance(bent, guessed))
    price = (bent.size - unbent.size) * _price(guessed, 1)
    return fitted.unexplained(unbent) - fitted.unexplained(bent) > MOST_LOST and gain > price


def _with_gap_terms(
    formula: Formula, flags: list[int], guessed: Problem, most_terms: int | None
) -> Formula:
    """For each kind of gap, what its rows clearly call for: a constant, or a line in the input
    that best stands in for the missing one.
    """
    for flag in flags:
        room = inf if most_terms is None else most_terms - len(formula.constituents)
        level: list[Node] = [Input(flag)]
        offers = [(level, _price(guessed, 1))] * (room > 0)
        others = _stand_ins(formula, guessed.take(np.flatnonzero(guessed.x[:, flag])))
        if others and room > 1:
            line = [*level, multiply(Input(flag), Input(others[0]))]
            offers.append((line, _price(guessed, 1) + _price(guessed, len(others))))
        scored = [(_deviance(formula, guessed), formula)]
        for terms, price in offers:
            trial = _plus(formula, terms, guessed)
            penalty = np.exp(price / max(len(guessed.y) - 1 - len(terms), 1))
            scored.append((_deviance(trial, guessed) * penalty, trial))
        formula = min(scored, key=lambda pair: pair[0])[1]
    return formula


def _stand_ins(formula: Formula, rows: Problem) -> list[int]:
    """The numbers that vary over these rows, led by the one that goes most with their errors."""
    numbers = (i for i, column in enumerate(rows.columns) if column.kind == "number")
    varying = [index for index in numbers if len(np.unique(rows.x[:, index])) > 1]
    errors = rows.y - formula.evaluate(rows.x)
    return sorted(varying, key=lambda index: -abs(np.corrcoef(rows.x[:, index], errors)[0, 1]))


def _plus(formula: Formula, terms: list[Node], rows: Problem) -> Formula:
    """Only the new coefficients are fitted."""
    # The new terms may leave the range within which the outer guards held the prediction.
    body = add(formula.body, *(multiply(Ref(formula.size + k), t) for k, t in enumerate(terms)))
    expression = body if formula.link is None else Call(formula.link, body)
    held = (replace(constant, frozen=True) for constant in formula.constants)
    trial = refit_to(Formula(expression, (*held, *[Constant(0.0)] * len(terms))), rows)[0]
    return Formula(expression, (*formula.constants, *trial.constants[-len(terms) :]))


def _price(rows: Problem, choices: int) -> float:
    """Of one constant and the choice of its term, in twice the log likelihood."""
    return 2 + log(len(rows.y)) + 2 * log(choices)


def _deviance(formula: Formula, rows: Problem) -> float:
    return rows.weights @ rows.family.losses(rows.outcome, formula.evaluate(rows.x))
