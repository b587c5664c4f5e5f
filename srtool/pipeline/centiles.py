"""Formulas for how the target spreads about its mean, as in the LMS method and GAMLSS.

The predictors take turns. A first mean leaves errors, whose sizes give a formula for the standard
deviation. That weighs the rows while the mean is found in the usual way. The final errors then give
the standard deviation again, and the skew. Each turn is an ordinary search, and the constants of
the spread, skew and tails are fitted together under the sinh-arcsinh likelihood.
"""

from dataclasses import replace
from itertools import product
from math import pi, sqrt

import numpy as np

from srtool.errors import SrtoolError
from srtool.fitting.problem import Problem
from srtool.formula.cycles import cycles
from srtool.formula.expression import Call, Clamp, Number, Ref, rewrite, without_offsets
from srtool.formula.formula import Constant, Formula
from srtool.formula.printing.digits import round_to
from srtool.formula.printing.rounding import with_digits
from srtool.formula.simplify import with_numbers
from srtool.inference import Fit, Spec, fit
from srtool.likelihoods import NORMAL, family_named
from srtool.likelihoods.sinh_arcsinh import Bend, SinhArcsinh
from srtool.model.model import Model
from srtool.model.records import Centiles, Entry
from srtool.pipeline.method import Method
from srtool.search import with_guards
from srtool.search.settings import Constraints

FEWEST_ROWS = 20
# More rows than these would hardly move a centile.
_FITTED_ROWS = 20_000
# Of the mean size. An exact hit has no gamma density.
_LEAST_SIZE = 1e-3
_HELD, _FREE = (Formula(Ref(0), (Constant(0.0, frozen=frozen),)) for frozen in (True, False))
# At 0 the tails have no slope to follow.
_LONG = _FREE.with_values([0.3])
_KURTOSES = list(product((_HELD, _FREE), (_HELD, _LONG)))
# A skew at its limit has no information, and its step would be endless.
_LEAST_INFORMATION = 0.01


def weighted_by_spread(method: Method, problem: Problem) -> Problem:
    """The problem with each row's standard deviation for its error bar."""
    if problem.censored is not None:
        raise SrtoolError("a formula for the spread needs a target that is never censored")
    if method.given and any(candidate.left is not None for candidate in method.given.candidates):
        raise SrtoolError(
            "a formula for the spread needs the target alone on the left side, as it spreads about "
            "the mean; to work on another scale, make that a column of the table"
        )
    if len(problem.y) < FEWEST_ROWS:
        raise SrtoolError(f"a formula for the spread needs {FEWEST_ROWS} rows or more")
    quick = replace(method, options=replace(method.options, effort="quick"))
    first = quick.run(problem)
    kept = problem.without(first.outliers)
    mean = first.front[first.chosen].formula
    sd = _searched(quick, _sizes(_errors(mean, kept)), mean).evaluate(problem.x)
    return replace(problem, sigma=np.maximum(sd, _LEAST_SIZE * np.median(sd)))


def with_centiles(model: Model, method: Method, rows: Problem) -> Model:
    """The chosen formula's errors decide the forms, which are then fitted to each formula's."""
    errors = _errors(model.formula, rows)
    sd = _searched(method, _sizes(errors), model.formula)
    body = sd.body if sd.link == "exp" else Call("log", sd.expression)
    log_sd = Formula(body, sd.constants).unguarded()
    shapes = [(skew, *kurtosis) for skew in (_HELD, _FREE) for kurtosis in _KURTOSES]
    best = max((_fitted(errors, log_sd, *shape) for shape in shapes), key=_evidence)
    if (skew := _searched(method, _working_skew(best), model.formula)).inputs:
        rivals = (_fitted(errors, best.formulas[1], skew.unguarded(), *each) for each in _KURTOSES)
        best = max(best, *rivals, key=_evidence)
    front = (_entry(entry, rows, best) for entry in model.front)
    return replace(model, front=tuple(front))


def _errors(mean: Formula, rows: Problem) -> Problem:
    """About the population's mean, which has no offsets. A formula misses new rows by more than
    those that it was fitted to, by the factor of Akaike's final prediction error.
    """
    errors = rows.y - mean.evaluate(rows.x, without_offsets(mean.expression))
    if not np.abs(errors).max() > 1e-12 * np.abs(rows.y).max():
        raise SrtoolError("the formula matches every row, so the target has no spread")
    share = min(len(mean.free) / len(errors), 0.5)
    errors = errors * sqrt((1 + share) / (1 - share))
    return replace(rows, y=errors, sigma=None, family=NORMAL).sample(_FITTED_ROWS)


def _sizes(errors: Problem) -> Problem:
    """If errors are normal, the mean of these is their standard deviation."""
    sizes = sqrt(pi / 2) * np.abs(errors.y)
    return replace(errors, y=sizes + _LEAST_SIZE * sizes.mean(), family=family_named("relative"))


def _working_skew(found: Fit) -> Problem:
    """One step of Fisher scoring for the skew, whose information is the same in every row."""
    rows = found.rows.problem
    score = rows.family.score(rows.outcome, found.eta)[2]
    step = score / max(np.mean(score**2), _LEAST_INFORMATION)
    return replace(rows, y=Bend.of(found.eta).skew + step, family=NORMAL, unit=None)


def _searched(method: Method, problem: Problem, mean: Formula) -> Formula:
    """It may have a cycle only if the `mean` has one."""
    functions = (name for name in method.constraints.functions if name != "sin" or cycles(mean))
    found = replace(method.plain, constraints=Constraints(tuple(functions))).run(problem)
    formula = found.front[found.chosen].formula
    # Offsets that were a factor of their own leave one of 1.
    one = Call("exp", Number(0.0))
    bare = rewrite(without_offsets(formula.expression), lambda n: Number(1.0) if n == one else n)
    return with_numbers(formula.with_expression(bare), {})


def _fitted(errors: Problem, log_sd: Formula, *shape: Formula) -> Fit:
    return fit(Spec([_HELD, log_sd, *shape], SinhArcsinh()), errors, 50, 1e-6)


def _evidence(found: Fit) -> float:
    return found.log_evidence


def _entry(entry: Entry, rows: Problem, best: Fit) -> Entry:
    errors = _errors(entry.formula, rows)
    found = _fitted(errors, *best.formulas[1:])
    _, log_sd, skew, *_ = found.formulas
    match log_sd.expression:
        case Call("log", argument):
            sd = Formula(argument, log_sd.constants)
        case body:
            sd = Formula(Call("exp", body), log_sd.constants)
    sd, skew = with_guards(sd, _sizes(errors)), with_guards(skew, _working_skew(found))
    if sd.inputs:  # no extrapolation should make a row certain
        floor = round_to(float(sd.evaluate(errors.x).min()) / 2, 1)
        sd = Formula(Clamp(sd.expression, floor, None), sd.constants)
    sd, skew = (with_digits(formula, rows.columns, errors.x) for formula in (sd, skew))
    bend = Bend.of(found.eta)
    return replace(entry, centiles=Centiles(sd, skew, bend.shoulders, round(bend.tails, 8)))


def with_dispersions(model: Model, rows: Problem) -> Model:
    """Where nothing better describes a formula's errors, its quantiles are its family's."""
    family, rows = model.family, rows.sample(_FITTED_ROWS)
    if not family.has_dispersion:
        return model
    # Error bars say nothing of a new row, but its exposure does.
    precision = rows.outcome.precision if model.denominator else 1.0
    front = []
    for entry in model.front:
        mean, share = entry.formula.evaluate(rows.x), len(entry.formula.free) / len(rows.y)
        if entry.spread is None and entry.centiles is None and share < 1:
            squares = precision * (rows.y - mean) ** 2 / np.maximum(family.variance(mean), 1e-300)
            dispersion = np.average(squares, weights=rows.counts) * (1 + share) / (1 - share)
            entry = replace(entry, dispersion=float(dispersion))
        front.append(entry)
    return replace(model, front=tuple(front))
