"""From a model's description to its fit, by Fisher scoring from the constants' starting values."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite

import numpy as np

from srtool.fitting.problem import Problem
from srtool.formula.expression import Ref
from srtool.formula.formula import Constant, Formula
from srtool.inference.arrow import Objective, descend
from srtool.inference.bounds import Bounds
from srtool.inference.mixed import fit_mixed
from srtool.inference.predictors import Predictor, parts_of
from srtool.inference.result import Fit
from srtool.inference.rows import GroupRows
from srtool.inference.separation import is_separated
from srtool.inference.spec import Spec

# A prior's weight depends on the dispersion, and that on the fit. The two agree after few rounds.
_MOST_ROUNDS = 8


def fit(spec: Spec, problem: Problem, steps: int = 200, tolerance: float = 1e-13) -> Fit:
    """The nearest optimum. With no `steps`, the constants stay as they are, and only get errors.

    The descent ends when a step gains less than the share `tolerance` of the loss. If the model has
    no value on some rows wherever it goes, the fit's `loss` is infinite.

    Separated classes are fitted again from the start, with Firth's penalty.
    """
    objective, start = objective_of(spec, problem)
    if not steps:
        return Fit(objective, start, spec.dispersion, spec.order)
    found = _descended(spec, objective, start, steps, tolerance)
    if spec.prior is not None or not is_separated(found):
        return found
    penalised = _descended(spec, replace(objective, is_penalised=True), start, steps, 1e-11)
    # A chance that is best at 0 stays there, and needs no penalty to be finite.
    return found if is_separated(penalised) else penalised


def _descended(
    spec: Spec, objective: Objective, values: np.ndarray, steps: int, tolerance: float
) -> Fit:
    if spec.pooled:
        known = spec.dispersion or (None if objective.rows.problem.family.has_dispersion else 1.0)
        mixed = fit_mixed(objective, values, known)
        return Fit(mixed.objective, mixed.values, spec.dispersion, spec.order, mixed)
    for _ in range(_MOST_ROUNDS):
        values = _onto_bounds(objective, descend(objective, values, steps, tolerance)[1])
        found = Fit(objective, values, spec.dispersion, spec.order)
        if spec.prior is None or not abs(found.dispersion / objective.dispersion - 1) > 0.01:
            break
        objective = replace(objective, dispersion=max(found.dispersion, objective.rows.rounding))
    return found


def objective_of(spec: Spec, problem: Problem) -> tuple[Objective, np.ndarray]:
    """What is to be made least, and the values to start from, as groups by constants."""
    problem = replace(problem, family=spec.likelihood or problem.family)
    given = spec.predictors if isinstance(spec.predictors, Sequence) else [spec.predictors]
    predictors = [*given, *_shape_predictors(given, problem)]
    sizes = np.array([len(problem.y)])
    if spec.by is not None:
        sizes = np.unique(problem.x[:, spec.by], return_counts=True)[1]
        problem = problem.take(np.argsort(problem.x[:, spec.by], kind="stable"))
    rows = GroupRows(predictors, problem, sizes)
    size = len(rows.free)
    values = np.tile([float(constant.value) for constant in rows.constants], (len(rows), 1))
    if spec.start is not None:
        values[:, : np.shape(spec.start)[-1]] = spec.start
    varies = rows.free & (spec.by is None or np.isin(np.arange(size), list(spec.varies)))
    bounds = (spec.bounds or Bounds.none(size)).padded(size)
    prior = spec.prior.padded(size) if spec.prior else None
    objective = Objective(rows, varies, bounds, prior, spec.dispersion or 1.0)
    if prior is not None and spec.dispersion is None and problem.family.has_dispersion:
        first = rows.pearson(values) / rows.counts.sum()
        objective = replace(objective, dispersion=max(first, rows.rounding))
    return objective, values


def _shape_predictors(given: Sequence[Formula | Predictor], problem: Problem) -> list[Formula]:
    family = problem.family
    done = len(list(parts_of(given, family.link)))
    if not (names := family.parameters[done:]):
        return []
    shape = family.shape or family.start(problem.outcome, problem.weights)[1:]
    pairs = zip(shape[done - 1 :], names, strict=True)
    return [Formula(Ref(0), (Constant(float(value), name),)) for value, name in pairs]


def _onto_bounds(objective: Objective, values: np.ndarray) -> np.ndarray:
    """A descent stops just short of a bound. Go all the way, where that does as well."""
    free = objective.rows.free
    for index in np.flatnonzero(free & objective.bounds.matrix.any(axis=0)).tolist():
        for end in filter(isfinite, objective.bounds.ends(values, index, free)):
            trial = np.where(np.arange(values.shape[1]) == index, end, values)
            with np.errstate(invalid="ignore"):
                rises = objective.losses(trial) - objective.losses(values) * (1 + 1e-12)
            is_as_good = (rises if objective.varies[index] else rises.sum(keepdims=True)) <= 0
            values = np.where(is_as_good[:, None], trial, values)
    return values
