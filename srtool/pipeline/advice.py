"""What a result suggests about the table."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from srtool.columns import own_names
from srtool.fitting.problem import Problem
from srtool.formula.expression import Input, inputs_of
from srtool.formula.formula import Formula
from srtool.likelihoods import r_squared
from srtool.model.model import Model

NEARLY_EVERYTHING = 0.98
MOST_ROWS, MOST_INPUTS = 2000, 12


def dominant_inputs(model: Model, problem: Problem) -> tuple[list[str], float] | None:
    """One or two inputs that explain nearly everything while others were offered, and their R².

    They may be a law, or just be computed from the target. Only the user can tell.
    """
    if not model.is_searched or len(model.classes) > 2 or len(own_names(model.columns)) < 2:
        return None
    if not model.family.estimates_target:
        return None
    rows = problem.sample(MOST_ROWS)
    prediction = model.formula.evaluate(rows.x)
    is_tame = np.abs(rows.y - prediction) <= np.ptp(prediction)
    if not model.formula.inputs or not is_tame.any():
        return None
    rows = rows.take(np.flatnonzero(is_tame))
    found = [
        (len(inputs), -r2, sorted(inputs))
        for entry in model.front[: model.chosen + 1]
        if min(entry.train_r2, entry.validation_r2 or 1.0) >= NEARLY_EVERYTHING
        for inputs, r2 in _parts(entry.formula, rows)
        if len(inputs) < len(model.columns) and r2 >= NEARLY_EVERYTHING
    ]
    if not found:
        return None
    _, negated, inputs = min(found)
    return own_names(model.columns, inputs), -negated


def _parts(formula: Formula, rows: Problem) -> Iterator[tuple[set[int], float]]:
    """For each input and pair, the R² of the constituents that need no other, scaled anew."""
    terms = [(inputs_of(term), formula.evaluate(rows.x, term)) for term in formula.constituents]
    terms = [(inputs, values) for inputs, values in terms if 0 < np.ptp(values) < np.inf]
    terms.sort(key=lambda term: -np.ptp(term[1]))
    strongest = list(dict.fromkeys(i for inputs, _ in terms for i in sorted(inputs)))[:MOST_INPUTS]
    root = np.sqrt(rows.weights)
    for pair in map(set, combinations_with_replacement(strongest, 2)):
        if own := [(v - v.mean()) / np.ptp(v) for inputs, v in terms if inputs <= pair]:
            design = np.column_stack([np.ones(len(root)), *own])
            aim = formula.evaluate(rows.x, formula.body) if formula.link else rows.y
            fit = design @ np.linalg.lstsq(design * root[:, None], aim * root)[0]
            mean = Formula(formula.wrap(Input(0))).evaluate(fit[:, None])
            yield pair, r_squared(rows.y, mean, rows.weights)
