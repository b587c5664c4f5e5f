"""The one criterion: how many nats it takes to state a formula, and then the rows given it.

That *description length* is minus the logarithm of the formula's posterior probability:

    misfit      minus the log likelihood, with all its constants, so that families compare
    occam       the Occam factor of the constants, by Laplace's approximation to the evidence
    structure   the code length of the expression, which is its prior

A `Fit` gives the first two as its `log_evidence`, by group too. Here they come straight from a
formula, which is quicker.
"""

from math import inf, log
from typing import NamedTuple

import numpy as np

from srtool.fitting.problem import Problem
from srtool.fitting.refit import jacobian
from srtool.formula.expression import (
    ByLevel,
    Call,
    Clamp,
    Input,
    Level,
    Number,
    Offset,
    Power,
    Ref,
    Sum,
    inputs_of,
    walk,
)
from srtool.formula.formula import Formula
from srtool.inference.dependence import Noise, estimate_noise, series_of
from srtool.inference.evidence import occam
from srtool.likelihoods import LINKS

# A relative error below this is rounding.
EXACT = 1e-11
# In nats. The functions and numbers that laws use most are the cheapest to name.
_FUNCTION_LENGTHS = {"sqrt": 1.0, "inverse": 1.0, "exp": 2.0, "log": 2.5}
_NUMBER_LENGTHS = {1.0: 0.5, 2.0: 1.0, 0.5: 1.5, 3.0: 2.0, 1.5: 2.5}
_OTHER_FUNCTION, _OTHER_NUMBER, _CONSTANT, _TIE = 3.0, 4.0, 1.5, 2.5


class Length(NamedTuple):
    """The three parts, in nats. An exact formula leaves nothing but rounding."""

    misfit: float
    occam: float
    structure: float
    is_exact: bool = False

    @property
    def nats(self) -> float:
        return self.misfit + self.occam + self.structure


@np.errstate(all="ignore")
def description_length(formula: Formula, problem: Problem, order: int | None = None) -> Length:
    """Of a fitted formula, under the problem's family. The shorter is the better.

    Lengths on the same rows compare, whatever their families. `order` is the input along which
    errors may be alike, as they may within the problem's groups. The length is infinite if some
    row is impossible.
    """
    family, prediction = problem.family, formula.evaluate(problem.x)
    rows, free = len(problem.y), len(formula.free)
    counts = np.ones(rows) if problem.counts is None else problem.counts
    counts = counts / counts.mean() if family.has_dispersion else counts
    outcome, eta = problem.outcome, family.predictors(prediction)
    weights = counts * outcome.precision
    deviance = float(weights @ family.losses(outcome, prediction))
    if not deviance < inf or rows <= free:
        return Length(inf, 0.0, 0.0)
    response, information = family.working(outcome, eta[0])
    # These turn a change in the formula's value into standard deviations, at a dispersion of 1.
    roots = np.sqrt(weights * information)
    per_value = np.nan_to_num(roots / LINKS[family.link].slope(prediction), posinf=0)
    dispersion, rounding = 1.0, 0.0
    if family.has_dispersion:
        rounding = EXACT**2 * float(np.mean((per_value * prediction) ** 2)) + 1e-300
        dispersion = max(deviance / (rows - free), rounding)
    is_exact = dispersion == rounding
    misfit = -float(counts @ family.log_density(outcome, eta, dispersion))
    slopes = jacobian(formula, problem.x) * (per_value / np.sqrt(dispersion))[:, None]
    if is_exact:
        misfit -= deviance / (2 * dispersion)
    elif noise := _shared_noise(np.nan_to_num(roots * (response - eta[0])), problem, order):
        misfit -= noise.gain / 2
        slopes *= np.sqrt(min(noise.rows / rows, 1))
    price = occam(formula.values[formula.free], slopes, rows) + len(family.shape) * log(rows) / 2
    for node in walk(formula.expression):
        if isinstance(node, Offset):
            price += _occam_of_offsets(node, problem, roots**2 / dispersion)
    misfit = misfit if np.isfinite(misfit) else inf
    return Length(misfit, price, code_length(formula, problem), is_exact)


def code_length(formula: Formula, problem: Problem) -> float:
    """The nats that state the expression, without the values of its free constants.

    Guards and the family's own link are free, as the search does not choose them.
    """
    # A level is in the target's unit, and so is seldom a round number.
    nats, used = _OTHER_NUMBER * any(isinstance(t, Number) for t in formula.terms), set()
    is_linked = formula.link is not None and formula.link == LINKS[problem.family.link].function
    mention = 1 + log(len(problem.columns))
    for node in walk(formula.body if is_linked else formula.expression):
        match node:
            case Input() | ByLevel() | Offset():
                nats += mention
            case Level(index):
                nats += mention + log(max(len(problem.columns[index].levels) - 1, 1))
            case Power(_, exponent) if inputs_of(exponent):
                nats += _OTHER_FUNCTION
            case Ref(index):
                is_tie, is_frozen = index in used, formula.constants[index].frozen
                nats += 0.5 if is_frozen else _TIE if is_tie else _CONSTANT
                used.add(index)
            case Number(value):
                nats += _NUMBER_LENGTHS.get(abs(value), _OTHER_NUMBER)
            case Power():
                nats += 0.5
            case Sum(terms):
                nats += len(terms) - 1
            case Call("step"):
                # Its place has no slope, and is one of the gaps between rows.
                nats += _OTHER_FUNCTION + log(len(problem.y))
            case Call(function):
                nats += _FUNCTION_LENGTHS.get(function, _OTHER_FUNCTION)
            case Clamp(guard=False):
                nats += _OTHER_FUNCTION
    return nats


def _shared_noise(errors: np.ndarray, problem: Problem, order: int | None) -> Noise | None:
    """Along a series, or else within the problem's groups."""
    errors = errors / np.abs(errors).max()
    if series := series_of(problem, order, np.array([len(errors)]), errors):
        return estimate_noise(errors[series[0]], series[1])
    if problem.groups is None:
        return None
    rows = np.argsort(problem.groups, kind="stable")
    return estimate_noise(errors[rows], np.where(np.diff(problem.groups[rows], append=-1), inf, 0))


def _occam_of_offsets(offset: Offset, problem: Problem, information: np.ndarray) -> float:
    """Their prior is normal, with the variance that makes their shrunken values likeliest."""
    groups = np.searchsorted(offset.keys, problem.x[:, offset.index]).clip(0, len(offset.keys) - 1)
    is_known = np.take(offset.keys, groups) == problem.x[:, offset.index]
    precisions = np.bincount(groups, information * is_known, len(offset.keys))
    squares = np.square(offset.values)
    variance = squares.mean() + 1e-300
    for _ in range(10):  # of expectation–maximisation
        variance = np.mean(squares + variance / (1 + variance * precisions))
    nats = np.log1p(variance * precisions).sum() + squares.sum() / variance
    return float(nats + log(len(squares))) / 2
